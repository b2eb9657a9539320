"""Mass diffusion and ARL(n)'s selection, implemented on other libraries as an experienced user would write them.

A peer is `fit(links) -> score`, where `score` returns a dense or a sparse matrix. Its time excludes the probe ranks,
the metrics, the rewiring and random tie-breaking, all of which recsim's times include.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import similaripy
from numpy.typing import NDArray
from scipy import sparse

import recsim

Score = Callable[[sparse.csr_matrix], Any]  # takes some users' rows of the link matrix
MAX_ITEMS, MAX_PAIRS = 13_000, 5e7  # for an items × items matrix, dense and sparse
RNG = np.random.default_rng(0)


def normalize_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """Return `matrix` with each row divided by its number of entries."""
    degrees = np.diff(matrix.indptr)
    weights = np.repeat(1 / np.maximum(degrees, 1).astype(np.float32), degrees)
    return sparse.csr_matrix((weights, matrix.indices, matrix.indptr), matrix.shape)


def fit_dense_by_users(links: sparse.csr_matrix) -> Score:
    to_users, to_items = normalize_rows(links.T.tocsr()).T, normalize_rows(links).T
    return lambda rows: np.ascontiguousarray((to_items @ (to_users @ rows.T.toarray(order="C"))).T)


def fit_dense_by_items(links: sparse.csr_matrix) -> Score:
    matrix = (normalize_rows(links.T.tocsr()) @ normalize_rows(links)).toarray()
    return lambda rows: rows @ matrix


def fit_sparse_by_users(links: sparse.csr_matrix) -> Score:
    to_users, to_items = normalize_rows(links.T.tocsr()), normalize_rows(links)
    return lambda rows: rows @ to_users @ to_items


def fit_sparse_by_items(links: sparse.csr_matrix) -> Score:
    matrix = normalize_rows(links.T.tocsr()) @ normalize_rows(links)
    return lambda rows: rows @ matrix


def fit_p3alpha(links: sparse.csr_matrix) -> Score:
    """Mass diffusion is similaripy's P3α with α = 1 and no pruning."""
    n_items = links.shape[1]
    matrix = similaripy.p3alpha(links.T.tocsr(), k=n_items, alpha=1, verbose=False, num_threads=1, format_output="csr")
    if matrix.nnz > 0.05 * n_items**2:
        matrix = matrix.toarray()
    return lambda rows: rows @ matrix


PEERS = {
    "SciPy, through users": fit_dense_by_users,
    "SciPy, through items": fit_dense_by_items,
    "SciPy, sparse": fit_sparse_by_users,
    "SciPy, sparse items": fit_sparse_by_items,
    "similaripy": fit_p3alpha,
}


def list_feasible_peers(network: recsim.Network) -> list[str]:
    """Return the peers whose items × items matrix, if they have one, is within MAX_ITEMS and MAX_PAIRS."""
    too_large = {"SciPy, through items", "similaripy"} if network.n_items > MAX_ITEMS else set()
    if min(np.square(network.user_degrees, dtype=float).sum(), network.n_items**2) > MAX_PAIRS:
        too_large.add("SciPy, sparse items")
    return [peer for peer in PEERS if peer not in too_large]


def select_items(scores: Any, rows: sparse.csr_matrix, n: int) -> NDArray:
    """Return each user's item at rank `n`. With sparse scores, a user with under `n` positive ones gets any item."""
    if not sparse.issparse(scores):
        scores[np.repeat(np.arange(len(scores)), np.diff(rows.indptr)), rows.indices] = -np.inf
        if n == 1:
            return scores.argmax(axis=1)
        has_many_zeros = (scores[:8] == 0).mean() > 0.4  # long ties make a partition far slower than a sort
        ordered = np.sort(scores, axis=1) if has_many_zeros else np.partition(scores, -n, axis=1)
        return (scores == ordered[:, [-n]]).argmax(axis=1)
    selected_items = RNG.integers(scores.shape[1], size=scores.shape[0])
    eligible_users = np.flatnonzero(np.diff(scores.indptr) - np.diff(rows.indptr) >= n)
    if n == 1 or len(eligible_users):
        scores = scores - scores.multiply(rows)
    if n > 1:
        for user in eligible_users:
            start, stop = scores.indptr[user : user + 2]
            selected_items[user] = scores.indices[start + scores.data[start:stop].argpartition(-n)[-n]]
        return selected_items
    starts, sizes = scores.indptr[eligible_users], np.diff(scores.indptr)[eligible_users]
    best_offsets = np.flatnonzero(scores.data == np.repeat(np.maximum.reduceat(scores.data, starts), sizes))
    selected_items[eligible_users] = scores.indices[best_offsets[np.searchsorted(best_offsets, starts)]]
    return selected_items


def check_peer(peer: str, score: Score, state: recsim.State) -> None:
    """Assert that the peer reproduces the state's Ranking Score, and selects each user's top-scored item."""
    users = np.flatnonzero(state.probe.user_degrees)
    rows, probe_rows = state.network.links[users], state.probe.links[users]
    peer_scores = score(rows)
    scores = np.where(rows.toarray(), -np.inf, peer_scores.toarray() if sparse.issparse(peer_scores) else peer_scores)
    mean_ranks = []
    for row, probe_row in zip(scores, probe_rows, strict=True):
        ranks = [((row > value).sum() + (row >= value).sum() + 1) / 2 for value in row[probe_row.indices]]
        mean_ranks.append(np.mean(ranks))
    np.testing.assert_allclose(np.mean(mean_ranks) / scores.shape[1], state.measures["rs"], atol=2e-4, err_msg=peer)
    selected_scores, max_scores = scores[np.arange(len(users)), select_items(peer_scores, rows, 1)], scores.max(axis=1)
    np.testing.assert_array_equal(selected_scores[max_scores > 0], max_scores[max_scores > 0], err_msg=peer)


def fit_peer(peer: str, links: sparse.csr_matrix) -> tuple[Score, float]:
    """Return the peer's `score` function, and the CPU seconds of its fit."""
    start_time = time.process_time()
    return PEERS[peer](links), time.process_time() - start_time


def time_selection(score: Score, links: sparse.csr_matrix, n: int, batch_size: int, max_seconds: float) -> float:
    """Return the CPU seconds to score and select for all users, extrapolated after `max_seconds`."""
    users, user_count = np.random.RandomState(0).permutation(links.shape[0]), 0
    start_time = time.process_time()
    while user_count < len(users) and time.process_time() - start_time < max_seconds:
        rows = links if batch_size >= len(users) else links[users[user_count : user_count + batch_size]]
        select_items(score(rows), rows, n)
        user_count += rows.shape[0]
    return (time.process_time() - start_time) * len(users) / user_count
