"""The `MMR` policy, which diversifies a user's recommendations."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import Network
from recsim.kernels import scoring, selection
from recsim.kernels.scorers import build_weighted_graph
from recsim.kernels.selection import NO_ITEM, ScoreBatch
from recsim.simulation.policy_interface import BatchContext, BatchPolicy
from recsim.validation import check_range

MAX_CACHED_SIMILARITIES = 2**24


@dataclass(frozen=True)
class MMR(BatchPolicy):
    """Maximal marginal relevance, of Carbonell and Goldstein (1998).

    The first slot gets the top item. Each later one gets the highest w × score / |the user's best score| − (1 − w) ×
    the item's maximum cosine similarity, in the current network, to an item of an earlier slot.

    Parameters
    ----------
    relevance_weight
        w, in [0, 1]. 1 is the plain recommender.
    """

    relevance_weight: float = 0.7

    def __post_init__(self) -> None:
        weight = check_range(self.relevance_weight, "relevance_weight", min_value=0, max_value=1)
        object.__setattr__(self, "relevance_weight", weight)

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        scores = selection.unpack_scores(batch)
        best_scores = np.maximum(np.abs(scores.max(axis=1)), 1e10 * np.finfo(scores.dtype).tiny)
        ones, similarities = np.ones(scores.shape[1], np.float32), np.zeros(scores.shape, np.float32)
        relevances, user_factors = scores.copy(), self.relevance_weight / best_scores
        selection.rescale_scores(
            selection.make_dense_batch(relevances), user_factors, ones, 0 * ones, np.float32(-np.inf)
        )
        new_items: Iterable[NDArray] = [] if context.selected_items is None else np.transpose(context.selected_items)
        selected_items = np.full(context.draws.shape, NO_ITEM)
        for slot in range(min(context.draws.shape[1], batch.candidate_counts.max(initial=0))):
            for items in new_items:
                get_similarities = _build_similarity_lookup(context.network)
                np.maximum(
                    similarities,
                    np.array([get_similarities(max(item, 0)) for item in items.tolist()]),
                    out=similarities,
                )
                scores = relevances - (1 - self.relevance_weight) * similarities
            slot_batch = selection.make_dense_batch(scores, np.maximum(batch.candidate_counts - slot, 0))
            items = selection.select_by_rank(slot_batch, 1, 1, context.draws[:, slot, None].copy())[:, 0]
            selected_items[:, slot], new_items = items, [items]
            relevances[np.arange(len(scores)), items] = -np.inf
        return selected_items


@lru_cache(maxsize=1)
def _build_similarity_lookup(network: Network) -> Callable[[int], NDArray]:
    """Return a memoised function from an item to its cosine similarity with every item."""
    graph = build_weighted_graph(network, 0.5, 0, 0.5)
    items = range(network.n_items)  # indexing it checks the bounds, which the kernel does not
    return lru_cache(MAX_CACHED_SIMILARITIES // len(items))(lambda item: scoring.compute_item_row(graph, items[item]))
