"""Accuracy and diversity metrics from the recommender literature, for `measures=`. Each is a function of a state.

Every simulation also reports these columns. A metric with nothing to average is NaN.

`rs`
    The Ranking Score of Xue et al. (2019): rank ÷ item count, averaged over each user's probe links and then over the
    users who have any. Probe links that are now in the network tie for the last ranks. Lower is better.
`rs_classic`
    Rank ÷ the user's candidate count, averaged over the probe links that are not now in the network. Chance is 0.5.
`chance`
    The `rs` of a constant scorer on the same network.
`held`
    The fraction of probe links that are now in the network. Under `Selective()`, this is the cumulative recall.
`hit_rate`
    The fraction of this step's recommendations that are probe links.
`gini`
    The Gini coefficient of all item degrees, including zeros.
`coverage`
    The fraction of items with a link.
`retained`
    The fraction of training links that are still in the network.
`exposure_gini`
    The Gini coefficient, over all items, of the recommendation counts of earlier steps. NaN at step 0.
`offered`
    The fraction of items that were recommended in earlier steps.

The metrics below change no run. Their last digit may depend on the processor.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsim.simulation.metrics import compute_mean
from recsim.simulation.state import State
from recsim.validation import check_integer

MAX_PAIR_COUNT = 2**22  # user pairs that `Homogenization` compares at a time


@dataclass(frozen=True)
class Recall:
    """The fraction of a user's relevant items that rank in the top k, averaged over the users who have any.

    The ranking is the recommender's, before the policy is applied. The relevant items are the user's probe links that
    are not now in the network. Ties count by their expectation, so a constant scorer gets chance.

    Parameters
    ----------
    k
        The cutoff rank.

    Examples
    --------
    >>> import recsim
    >>> training, probe = map(recsim.Network.from_matrix, ([[1, 0, 0], [1, 1, 0]], [[0, 1, 1], [0, 0, 0]]))
    >>> Recall(k=1)(recsim.final_state(training, steps=0, probe=probe))
    0.5
    """

    k: int = 20

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", check_integer(self.k, "k", min_value=1))

    def __call__(self, state: State) -> float:
        hit_counts, relevant_counts = _sum_expected_gains(state, np.arange(min(self.k, state.network.n_items) + 1.0))
        return compute_mean(hit_counts / relevant_counts)


@dataclass(frozen=True)
class NDCG:
    """Normalised discounted cumulative gain in the top k, with binary relevance and the discount 1 / log₂(rank + 1).

    The ranking, relevant items, ties and average are those of `Recall`.

    Parameters
    ----------
    k
        The cutoff rank. A user's ideal ranking has min(k, their number of relevant items) hits.
    """

    k: int = 20

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", check_integer(self.k, "k", min_value=1))

    def __call__(self, state: State) -> float:
        k = min(self.k, state.network.n_items)
        cumulative_discounts = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        gains, relevant_counts = _sum_expected_gains(state, cumulative_discounts)
        return compute_mean(gains / cumulative_discounts[np.minimum(relevant_counts, k)])


def _sum_expected_gains(state: State, cumulative_gains: NDArray) -> tuple[NDArray, NDArray]:
    """Return the expected total gain and the relevant item count of each user who has a relevant item.

    `cumulative_gains[r]` is the total gain of ranks 1 to r. Ranks past its end gain nothing.
    """
    is_relevant = state.ranks > 0
    users, tie_counts = state.probe.user_indices[is_relevant], state.tie_counts[is_relevant]
    higher_counts = (state.ranks[is_relevant] - (tie_counts + 1) / 2).astype(int)
    gains = cumulative_gains.take(higher_counts + tie_counts, mode="clip") - cumulative_gains.take(
        higher_counts, mode="clip"
    )
    relevant_counts = np.bincount(users)
    return np.bincount(users, gains / tie_counts)[relevant_counts > 0], relevant_counts[relevant_counts > 0]


@dataclass(frozen=True)
class Novelty:
    """The mean self-information of the step's recommendations, in bits: −log₂(max(degree, 1) / user count).

    Zhou et al. (2010).
    """

    def __call__(self, state: State) -> float:
        degrees = state.network.item_degrees[state.recommendations.items]
        return compute_mean(np.log2(state.network.n_users / np.maximum(degrees, 1)))


@dataclass(frozen=True)
class InterUserDiversity:
    """One minus the mean fraction of their slots in which two users' recommendations have an item in common.

    Zhou et al. (2010).
    """

    def __call__(self, state: State) -> float:
        user_count = np.count_nonzero(state.recommendations.slots == 1)
        if user_count < 2:
            return np.nan
        item_counts = np.bincount(state.recommendations.items)
        return float(1 - item_counts @ (item_counts - 1) / (user_count * (user_count - 1) * state.config.slots))


@dataclass(frozen=True)
class Homogenization:
    """The mean Jaccard index of a user's links with those of their most similar user. Users without links are omitted.

    After Chaney et al. (2018), without their baseline. Its time grows with the pairs of users who share an item, so
    use `measure_every=` or `sample=` on a large network.
    """

    def __call__(self, state: State) -> float:
        links, degrees = state.network.links, state.network.user_degrees
        users, transposed_links = np.flatnonzero(state.is_sampled & (degrees > 0)), links.T.tocsr()
        maxima = []
        for batch in np.array_split(users, len(users) * len(degrees) // MAX_PAIR_COUNT + 1):
            overlaps = links[batch] @ transposed_links  # sparse, and each row has at least its own user
            rows = np.repeat(batch, np.diff(overlaps.indptr))
            jaccard_indices = overlaps.data / (degrees[rows] + degrees[overlaps.indices] - overlaps.data)
            maxima.append(np.maximum.reduceat(jaccard_indices * (rows != overlaps.indices), overlaps.indptr[:-1]))
        return compute_mean(np.concatenate(maxima))
