"""Sparse-matrix helpers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

MIN_BATCH_SIZE = 64  # users
MAX_BATCH_SCORES = 2**19  # users × businesses


def build_binary_matrix(rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> sparse.csr_matrix:
    """Return a float32 matrix with a 1 at each (row, column). A repeated pair counts once."""
    return sparse.csr_matrix((np.ones(np.size(rows), bool), (rows, columns)), shape=shape).astype(np.float32)


def normalize_rows(matrix: sparse.csr_matrix, totals: NDArray | None = None) -> sparse.csr_matrix:
    """Divide each row by its entry in `totals`, by default the row's sum. Empty rows stay empty."""
    totals = np.asarray(matrix.sum(axis=1)).ravel() if totals is None else totals
    normalized = matrix.tocsr().astype(np.float32)
    normalized.data /= np.repeat(np.where(totals > 0, totals, 1), np.diff(normalized.indptr))
    return normalized


def split_batches(user_indices: NDArray, business_count: int) -> list[NDArray]:
    """Split `user_indices` into batches, which bounds the size of a dense users × businesses array."""
    batch_size = max(MIN_BATCH_SIZE, MAX_BATCH_SCORES // business_count)
    return [user_indices[start : start + batch_size] for start in range(0, len(user_indices), batch_size)]
