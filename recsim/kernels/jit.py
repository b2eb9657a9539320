"""The Numba decorators that all kernels use."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import njit


def compile_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use, without the GIL, and cache it on disk if there is a writable directory."""
    try:
        return njit(nogil=True, error_model="numpy", cache=True, **options)(function)
    except RuntimeError:
        return njit(nogil=True, error_model="numpy", **options)(function)


# A kernel that allocates no array needs no reference counts, which cost more than the work on a short row.
# `_nrt` is not a public option, but Numba's own library uses it for the same purpose.
compile_without_allocation: Callable[..., Any] = partial(compile_kernel, _nrt=False)
compile_inline: Callable[..., Any] = njit(inline="always")
