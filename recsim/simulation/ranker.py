"""The `LinearRanker` recommender: a log-linear model of item trends and collaborative affinities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recsim.data.network import Network
from recsim.kernels import selection
from recsim.kernels.scorers import Scorer, build_diffusion_scorer
from recsim.kernels.selection import ScoreBatch
from recsim.kernels.simd import HALF_WIDTH
from recsim.simulation.blend import SMOOTHING
from recsim.simulation.recommenders import Links, to_network
from recsim.validation import check_range

HALF_LIVES = (0.01, 0.03, 0.1, 0.3, np.inf)  # the last gives the plain degree
SEGMENT_LENGTH = 10  # consecutive links of one user
ITEM_FEATURE_COUNT, FEATURE_COUNT = 7, 9
MIN_AFFINITY = np.log(np.float32(SMOOTHING))  # of an item with lift 0


@dataclass(frozen=True)
class LinearRanker:
    """A log-linear ranker of item trends and collaborative affinities. The network needs times.

    An item's score is exp(Σ (weight + slope × (log d − 2)) × feature), for the user's degree d, scaled so that the
    user's highest is 1. The nine features are the logarithms of:

    - the item's recent degree + 0.1, at half-lives 0.01, 0.03, 0.1, 0.3 and ∞;
    - the same at half-life 0.1, with each link divided by the square root of its user's degree;
    - the age of its first link + 0.01;
    - its lift + 2, as in `Blend`, under diffusion with a = b = ½ from all of the user's links;
    - the same from the user's latest 10 links, through segments of 10 consecutive links in place of users.

    Parameters
    ----------
    weights, slopes
        A number for each feature, which `advise` fits to a log. The defaults are the means over six public logs.

    Notes
    -----
    The features are computed on the current network. The ranker scores every item for every user, and needs the memory
    of two diffusion recommenders.
    """

    weights: Sequence[float] = (0.08, 0.24, 0.13, 0.18, 0.24, 0.22, -0.24, 0.85, 0.06)
    slopes: Sequence[float] = (-0.01, 0.02, 0.05, 0.07, -0.03, -0.1, 0.01, 0.32, -0.01)

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if np.shape(values) != (FEATURE_COUNT,):
                raise ValueError(f"{name} must be a sequence of {FEATURE_COUNT} numbers, got {values!r}")
            object.__setattr__(self, name, tuple(check_range(x, name, min_value=-100, max_value=100) for x in values))

    def __call__(self, links: Links, ages: NDArray) -> Scorer:
        """Fit to `links`, whose ages are in the order of its CSR arrays."""
        features = RankerFeatures(to_network(links), ages)
        weights, slopes = np.array([self.weights, self.slopes], np.float32)[..., None]
        item_terms, item_slopes = (
            (w[:ITEM_FEATURE_COUNT] * features.item_features).sum(axis=0) for w in (weights, slopes)
        )

        def score_batch(users: NDArray) -> ScoreBatch:
            logits = features.centered_log_degrees[users, None] * item_slopes
            logits += item_terms
            affinity_weights = (weights + slopes * features.centered_log_degrees[users])[ITEM_FEATURE_COUNT:]
            for user_weights, affinities in zip(affinity_weights, features.compute_affinities(users), strict=True):
                selection.add_weighted_scores(logits, affinities, user_weights, MIN_AFFINITY)
            logits -= logits.max(axis=1, keepdims=True)
            return selection.make_dense_batch(np.exp(logits, out=logits))

        return Scorer(score_batch, len(features.centered_log_degrees), HALF_WIDTH)  # small batches stay in the cache


class RankerFeatures:
    """The inputs of `LinearRanker`: `item_features` (features × items), and the users' log degrees and affinities."""

    def __init__(self, network: Network, ages: NDArray) -> None:
        self._network, self._user_degrees, item_count = network, network.user_degrees, network.n_items
        self.centered_log_degrees = (np.log(np.maximum(self._user_degrees, 1)) - 2).astype(np.float32)
        first_link_ages = np.zeros(item_count)
        np.maximum.at(first_link_ages, network.indices, ages)
        link_weights = [np.exp2(-ages / half_life) for half_life in HALF_LIVES]
        link_weights.append(np.exp2(-ages / 0.1) / np.sqrt(self._user_degrees[network.user_indices]))
        degrees = [np.bincount(network.indices, weights, item_count) + 0.1 for weights in link_weights]
        self.item_features = np.log([*degrees, first_link_ages + 0.01]).astype(np.float32)
        self._item_factors = (network.n_links / np.maximum(network.item_degrees, 1)).astype(np.float32)
        self._item_offsets = np.full_like(self._item_factors, SMOOTHING)
        self._scorers = [build_diffusion_scorer(n, 0.5, 0.5, 0) for n in (network, _split_histories(network, ages))]

    def compute_affinities(self, users: NDArray) -> Iterator[ScoreBatch]:
        """Yield log(lift + 2) for each scorer. A user's own items have lift 0, and so do omitted ones."""
        for scorer in self._scorers:
            batch = scorer.score_batch(users)
            selection.mask_items(batch, users, self._network.indptr, self._network.indices)
            user_factors = self._user_degrees[users] / np.maximum(selection.sum_positive_scores(batch), 1e-20)
            selection.rescale_scores(
                batch, user_factors.astype(np.float32), self._item_factors, self._item_offsets, np.float32(0)
            )
            stored = batch.scores[:, : batch.stored_counts.max(initial=0)]
            with np.errstate(invalid="ignore"):  # the end of a shorter packed row is not initialised
                np.log(np.maximum(stored, SMOOTHING, out=stored), out=stored)
            yield batch


def _split_histories(network: Network, ages: NDArray) -> Network:
    """Return a network with a row for each segment of a user's links by age. Row u is user u's latest segment."""
    users = network.user_indices
    order = np.lexsort((ages, users))
    positions = np.arange(network.n_links) - network.indptr[users]
    is_latest, is_segment_start = positions < SEGMENT_LENGTH, positions % SEGMENT_LENGTH == 0
    rows = np.where(is_latest, users, network.n_users - 1 + np.cumsum(is_segment_start & ~is_latest))
    shape = max(network.n_users, rows.max(initial=0) + 1), network.n_items
    return to_network(sparse.csr_matrix((np.ones(len(rows), bool), (rows, network.indices[order])), shape))
