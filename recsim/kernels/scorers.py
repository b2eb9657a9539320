"""The `Scorer` that the simulation loop calls, and its construction from the scoring kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recsim.data.network import Network, make_read_only
from recsim.kernels import csr, scoring
from recsim.kernels.scoring import WeightedGraph
from recsim.kernels.selection import ScoreBatch, make_dense_batch, unpack_scores
from recsim.kernels.simd import HALF_WIDTH, TILE_WIDTH, WIDTH

DEFAULT_BATCH_SIZE = 64  # users
MAX_CACHED_SCORES = 2**17  # the scores of a batch that fit in the L2 cache
MAX_PACKED_SIZE = 2**20  # users × items of a packed batch, most of which is never accessed


@dataclass(frozen=True, eq=False)
class Scorer:
    """A fitted recommender. The loop calls `score_batch`; calling the scorer itself returns a users × items array."""

    score_batch: Callable[[NDArray], ScoreBatch]
    user_count: int
    batch_size: int = DEFAULT_BATCH_SIZE
    is_nonnegative: bool = True  # whether no score can be negative

    def __call__(self, users: ArrayLike) -> NDArray:
        user_indices = np.asarray(users, None if np.size(users) else int)
        if user_indices.ndim != 1:
            raise ValueError(f"users must be a one-dimensional array of indices, got shape {user_indices.shape}")
        # Indexing checks the bounds, which the kernels do not.
        return unpack_scores(self.score_batch(make_read_only(_get_range(self.user_count)[user_indices])))


_get_range = lru_cache(maxsize=1)(np.arange)


def build_diffusion_scorer(network: Network, a: float, b: float, c: float) -> Scorer:
    """Return the scorer of A·diag(k^-a)·Aᵀ·diag(d^-b)·A·diag(k^-c), for item degrees k and user degrees d.

    The exponents are in [0, 2]. The algorithm is selected from the links alone.
    """
    graph = build_weighted_graph(network, a, b, c)
    costs = scoring.estimate_costs(graph)
    build_scorer = (_build_user_scorer, _build_item_scorer, _build_path_scorer)[costs.index(min(costs))]
    return build_scorer(graph, network.n_users, network.n_items)


def build_item_model_scorer(network: Network, fit_weights: Callable[[NDArray], None]) -> Scorer:
    """Return the scorer of A·W, where `fit_weights` overwrites the dense matrix AᵀA with W."""
    graph, item_count = build_weighted_graph(network, 0, 0, 0), network.n_items
    zeros = np.zeros(item_count**2 + 2 * WIDTH, np.float32)
    item_matrix = scoring.build_item_matrix(graph, np.full(item_count, item_count), zeros)
    fit_weights(item_matrix[0][: item_count**2].reshape(item_count, item_count))
    return Scorer(partial(_sum_item_rows, graph, item_matrix), network.n_users, is_nonnegative=False)


def build_weighted_graph(network: Network, a: float, b: float, c: float) -> WeightedGraph:
    """Return the kernels' input for the exponents of `build_diffusion_scorer`."""
    item_degrees = csr.count_links(network.indices, network.n_items)
    item_indptr, user_indices = csr.transpose_links(network.indptr, network.indices, item_degrees)
    return WeightedGraph(
        network.indptr,
        network.indices,
        item_indptr,
        user_indices,
        _compute_weights(item_degrees, a),
        _compute_weights(network.user_degrees, b),
        _compute_weights(item_degrees, c),
    )


def _build_user_scorer(graph: WeightedGraph, user_count: int, item_count: int) -> Scorer:
    users_by_degree = np.argsort(graph.indptr[1:] - graph.indptr[:-1])
    items, columns, stored_count = scoring.pack_items(graph.item_indptr)

    def score_batch(users: NDArray) -> ScoreBatch:
        scores = np.empty((len(users) + -len(users) % TILE_WIDTH, item_count), np.float32)
        scoring.score_through_users(graph, users_by_degree, users, items[:stored_count], scores)
        batch = make_dense_batch(scores[: len(users)])
        if stored_count == item_count:
            return batch
        stored_counts = np.int64(stored_count).repeat(len(users))
        return ScoreBatch(batch.scores, items[None], stored_counts, batch.candidate_counts, columns)

    return Scorer(score_batch, user_count, _choose_batch_size(stored_count, item_count))


def _build_item_scorer(graph: WeightedGraph, user_count: int, item_count: int) -> Scorer:
    widths = scoring.compute_row_widths(graph)
    item_matrix = scoring.build_item_matrix(graph, widths, np.zeros(widths.sum() + 2 * WIDTH, np.float32))
    return Scorer(partial(_sum_item_rows, graph, item_matrix), user_count, _choose_batch_size(item_count, item_count))


def _sum_item_rows(graph: WeightedGraph, item_matrix: tuple, users: NDArray) -> ScoreBatch:
    item_count = len(graph.source_item_weights)
    scores = np.empty(len(users) * item_count + WIDTH, np.float32)
    scoring.score_through_items(graph, item_matrix, users, scores)
    return make_dense_batch(scores[:-WIDTH].reshape(len(users), item_count))


def _build_path_scorer(graph: WeightedGraph, user_count: int, item_count: int) -> Scorer:
    def score_batch(users: NDArray) -> ScoreBatch:
        scores, items, stored_counts = scoring.score_along_paths(graph, users)
        return ScoreBatch(scores, items, stored_counts, np.int64(item_count).repeat(len(users)))

    return Scorer(score_batch, user_count, max(8, MAX_PACKED_SIZE // max(item_count, 1)))


def _choose_batch_size(stored_count: int, item_count: int) -> int:
    """Larger batches have less Python overhead, until their scores exceed the cache."""
    user_count = min(MAX_CACHED_SCORES // max(stored_count, 1), MAX_PACKED_SIZE // max(item_count, 1))
    return HALF_WIDTH * max(2, user_count // HALF_WIDTH)


def _compute_weights(degrees: NDArray, exponent: float) -> NDArray[np.float32]:
    return _build_power_table(exponent, 1 << int(degrees.max(initial=0)).bit_length()).take(degrees)


@lru_cache(maxsize=32)
def _build_power_table(exponent: float, size: int) -> NDArray[np.float32]:
    # Rounding to float32 removes the last bit of a float64 power, which varies by processor.
    # A node of degree 0 is on no path, so its weight is never used.
    return (np.maximum(np.arange(size), 1.0) ** -exponent).astype(np.float32)
