"""Numba kernels that score, rank and select items, and update links.

Kernels validate nothing and draw no random numbers. Numba's cache does not detect edits to a callee in another file,
so a kernel calls only kernels of its own file, and the vector instructions of `simd`.
"""
