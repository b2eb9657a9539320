"""Reciprocal-rank metrics, as exact expectations over ties and over sampled candidates."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
lazy from scipy.special import comb


def compute_user_metrics(
    scores: NDArray, targets: sparse.csr_matrix, is_candidate: NDArray[np.bool_]
) -> tuple[NDArray, NDArray]:
    """Return each user's reciprocal rank and probabilities of ranks 1 to 5.

    Each argument is users × businesses. Every user has a target, and every target is a candidate.
    """
    rows, columns = targets.nonzero()
    target_scores, starts = scores[rows, columns], targets.indptr[:-1]
    negative_scores = np.where(is_candidate, scores, np.nan)  # NaN sorts last
    negative_scores[rows, columns] = np.nan
    negative_scores.sort(axis=1)
    user_pairs = list(zip(negative_scores, np.split(target_scores, starts[1:]), strict=True))
    lower, not_higher = (
        np.concatenate([negatives.searchsorted(values, side) for negatives, values in user_pairs])
        for side in ("left", "right")
    )
    target_counts = np.diff(targets.indptr)
    higher, tied = (np.count_nonzero(is_candidate, axis=1) - target_counts)[rows] - not_higher, not_higher - lower
    best = np.lexsort((-target_scores, rows))[starts]
    best_counts = np.bincount(rows[target_scores == target_scores[best][rows]])
    reciprocal_ranks = np.vectorize(compute_reciprocal_rank)(higher[best], tied[best] + best_counts, best_counts)
    probability_sums = np.add.reduceat(compute_rank_probabilities(higher, tied, lower), starts)
    return reciprocal_ranks, probability_sums / target_counts[:, None]


@lru_cache(maxsize=100_000)
def compute_reciprocal_rank(higher_count: int, tied_count: int, target_count: int) -> float:
    """Return the expected 1 / rank of the first target, with `target_count` targets among `tied_count` tied items.

    >>> compute_reciprocal_rank(higher_count=1, tied_count=2, target_count=1) == (1 / 2 + 1 / 3) / 2
    True
    """
    miss_counts = np.arange(tied_count - target_count + 1.0)
    hit_rates = target_count / (tied_count - miss_counts)
    return float(np.sum(np.cumprod(np.append(1, 1 - hit_rates[:-1])) * hit_rates / (higher_count + miss_counts + 1)))


def compute_rank_probabilities(higher: NDArray, tied: NDArray, lower: NDArray) -> NDArray:
    """Return each target's probabilities of ranks 1 to 5 among four negatives, sampled without replacement.

    The arguments count the negatives that score higher, the same and lower. If there are under four, all are taken.

    >>> compute_rank_probabilities(np.array([1]), np.array([1]), np.array([2]))
    array([[0. , 0.5, 0.5, 0. , 0. ]])
    """
    sample_size = np.minimum(higher + tied + lower, 4)
    frequencies = np.zeros((len(higher), 5))
    for higher_count in range(5):
        for tied_count in range(5 - higher_count):
            lower_count = sample_size - higher_count - tied_count
            combinations = comb(higher, higher_count) * comb(tied, tied_count) * comb(lower, lower_count)
            frequencies[:, higher_count : higher_count + tied_count + 1] += combinations[:, None] / (tied_count + 1)
    return frequencies / frequencies.sum(axis=1, keepdims=True)
