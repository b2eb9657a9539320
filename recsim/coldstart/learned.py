"""A linear softmax ranker, fitted to each town on the two years before the cutoff."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recsim import softmax
from recsim.coldstart.features import FEATURES, PERSONAL_FEATURES, build_feature_extractor
from recsim.coldstart.matrices import normalize_rows
from recsim.coldstart.methods import Scorer
from recsim.coldstart.town import YEAR, Town

PRIOR_WEIGHTS = np.array([name == "popularity" for name in FEATURES], float)
RIDGE_PENALTY = 20.0
WINDOW_COUNT = 2
MAX_TRAINING_USERS = 2000  # per window
BATCH_SIZE = 64  # training users, who share one pool
POOL_SIZE = 4096  # businesses, from which each user's negative samples are drawn
NEGATIVE_SAMPLE_COUNT = 200


@dataclass(frozen=True)
class Learned:
    """A linear ranker: score(u, p) = Σ weight × feature(u, p).

    Users with history and newcomers have separate weights, fitted to predict each of the last two years from the
    reviews before it. A ridge penalty shrinks them towards popularity, which is the result without training data.

    If under a third of the reviews precede one of those years, it starts after the first third instead. This is the
    only method that scores a newcomer without refitting.
    """

    def __call__(self, train: Town) -> Scorer:
        ranker = Ranker(train)
        return lambda user_indices: ranker(user_indices)["score"]

    def fit_components(self, train: Town) -> Ranker:
        """Return a scorer that also gives the weighted features. Both weight vectors are fitted eagerly."""
        return Ranker(train, {is_newcomer: fit_weights(train, is_newcomer) for is_newcomer in (False, True)})


class Ranker:
    """The scorer of `Learned`. `weights` maps is_newcomer to a weight vector; a missing one is fitted on first use."""

    def __init__(self, train: Town, weights: dict[bool, NDArray] | None = None) -> None:
        self._train = train
        self._weights = weights or {}
        self._town = train.with_newcomer([])  # The last user, who has no reviews, is a placeholder for any newcomer.
        self._extract_features = build_feature_extractor(self._town)

    def __call__(self, user_indices: NDArray) -> dict[str, NDArray]:
        return self._score_components(np.asarray(user_indices), self._town.known_friends[user_indices])

    def score_newcomer(self, friend_ids: Iterable[str]) -> dict[str, NDArray]:
        """Return the score components of a user who has these friends and no reviews, without refitting."""
        friends = self._town.build_user_row(friend_ids).multiply(self._town.has_history) > 0
        return self._score_components(np.array([len(self._train.users)]), friends.tocsr().astype(np.float32))

    def _score_components(self, user_indices: NDArray, friends: sparse.csr_matrix) -> dict[str, NDArray]:
        """Return the score and each weighted feature."""
        features = self._extract_features(user_indices, friends)
        newcomer_flags = (~self._town.has_history[user_indices]).tolist()
        if len(set(newcomer_flags)) == 1:
            newcomer_flags = newcomer_flags[:1]  # Broadcasting then keeps each business feature to one row.
        for is_newcomer in set(newcomer_flags) - set(self._weights):
            self._weights[is_newcomer] = fit_weights(self._train, is_newcomer)
        weights = np.array([self._weights[is_newcomer] for is_newcomer in newcomer_flags], np.float32)
        terms = {name: weights[:, [column]] * features[name] for column, name in enumerate(FEATURES)}
        return {"score": reduce(np.add, terms.values()), **terms}


def fit_weights(train: Town, is_newcomer: bool) -> NDArray:
    """Return the weights of `FEATURES` that maximize the penalized likelihood of the last windows' first reviews."""
    batches: list[tuple[NDArray, ...]] = []
    for _ in range(WINDOW_COUNT):
        # At least a third of the reviews precede the window, which shortens it in a town with a short history.
        window_start = max(train.cutoff - YEAR, train.reviews.date.iloc[len(train.reviews) // 3])
        train, targets = train.split(window_start, train.cutoff)
        if train.reviews.empty:
            break
        batches += _iter_training_batches(train, targets, is_newcomer)
    if not batches:
        return PRIOR_WEIGHTS
    positives, negatives, offsets, counts = zip(*batches, strict=True)
    return softmax.fit_softmax(
        np.sum(positives, 0), np.hstack(negatives), np.vstack(offsets), np.hstack(counts), PRIOR_WEIGHTS, RIDGE_PENALTY
    )


def _iter_training_batches(train: Town, targets: sparse.csr_matrix, is_newcomer: bool) -> Iterator[tuple[NDArray, ...]]:
    """Yield the first four arguments of `softmax.fit_softmax` for each batch of one window's users.

    Businesses without a training review are excluded, because their presence in the catalogue leaks the future.
    """
    is_reviewed = train.reviewer_counts > 0
    targets = (targets.multiply(is_reviewed) > 0).tocsr()
    target_counts = np.diff(targets.indptr)
    user_indices = np.flatnonzero((train.has_history != is_newcomer) & (target_counts > 0))
    if not len(user_indices):
        return
    rng = np.random.RandomState(0)
    user_indices = np.sort(rng.permutation(user_indices)[:MAX_TRAINING_USERS])
    extract_features = build_feature_extractor(train)

    # The top of a ranking dominates the reciprocal rank, so targets and negative samples are weighted by the square
    # root of their popularity. A user's weight is the square root of their target count, scaled to a mean of 1.
    popularity = train.last_year.reviewer_counts + 0.5
    target_weights = normalize_rows(targets[user_indices], np.sqrt(target_counts[user_indices]))
    target_weights = target_weights.multiply(np.sqrt(popularity)).tocsr()
    target_weights *= len(user_indices) / target_weights.sum()

    item_prior = popularity**1.5 * is_reviewed
    for start in range(0, len(user_indices), BATCH_SIZE):
        batch, positives = user_indices[start : start + BATCH_SIZE], target_weights[start : start + BATCH_SIZE].tocoo()
        # Features are computed only for a sampled pool and the targets, so their cost does not grow with the catalogue.
        uniforms = (1 - rng.random_sample(len(popularity))).astype(np.float32)
        (pool,), (pool_offsets,) = sample_by_priority(item_prior[None], uniforms, POOL_SIZE)
        features = extract_features(batch, train.known_friends[batch], np.append(pool, positives.col))
        personal_sums = reduce(np.add, (features[name] for name in PERSONAL_FEATURES))
        sampling_weights = item_prior[pool] * np.exp(personal_sums[:, : len(pool)] / 2)
        sampling_weights[train.visits[batch][:, pool].nonzero()] = 0
        samples, offsets = sample_by_priority(sampling_weights, uniforms[pool], NEGATIVE_SAMPLE_COUNT)
        # Both stages use the same uniforms, so the inclusion probability is the lower of the two.
        np.maximum(offsets, pool_offsets[samples], out=offsets, where=np.isfinite(offsets))
        matrices = [np.broadcast_to(features[name], personal_sums.shape) for name in FEATURES]
        target_columns = len(pool) + np.arange(positives.nnz)
        yield (
            np.array([matrix[positives.row, target_columns] @ positives.data for matrix in matrices], float),
            np.array([np.take_along_axis(matrix, samples, axis=1) for matrix in matrices]),
            offsets + np.log(popularity[pool[samples]]) / 2,
            np.bincount(positives.row, positives.data),
        )


def sample_by_priority(weights: NDArray, uniforms: NDArray, sample_size: int) -> tuple[NDArray, NDArray]:
    """Draw `sample_size` columns for each row of `weights` by priority sampling, given one uniform in (0, 1] a column.

    Return their indices, and minus the log of their inclusion probabilities, or -inf where the weight is 0.
    """
    priorities = weights / uniforms
    if weights.shape[1] <= sample_size:
        samples, thresholds = np.indices(weights.shape)[1], np.zeros(1)
    else:
        order = np.argpartition(priorities, -sample_size - 1, axis=1)
        samples = order[:, -sample_size:]
        thresholds = np.take_along_axis(priorities, order[:, [-sample_size - 1]], axis=1)
    sample_weights = np.take_along_axis(weights, samples, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return samples, np.where(sample_weights > 0, np.log(np.maximum(thresholds / sample_weights, 1)), -np.inf)
