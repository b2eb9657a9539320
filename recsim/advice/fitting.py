"""Fitting of `Blend` and `LinearRanker` to the probe links of temporal splits, by softmax regression."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import make_read_only
from recsim.data.rng import Stream, make_rng
from recsim.kernels.scorers import DEFAULT_BATCH_SIZE
from recsim.kernels.selection import make_dense_batch, unpack_scores
from recsim.simulation.adapters import build_components
from recsim.simulation.ages import Ages
from recsim.simulation.blend import Blend, compute_item_features
from recsim.simulation.ranker import MIN_AFFINITY, LinearRanker, RankerFeatures
from recsim.simulation.state import Checkpoint
from recsim.softmax import fit_softmax

MAX_USERS, NEGATIVE_SAMPLE_COUNT, REGULARIZATION = 3000, 200, 20.0  # users for each split; samples for each user
PRIOR_AFFINITY_WEIGHT, MIN_AFFINITY_WEIGHT = 0.45, 0.1  # of log(lift + 2); the other weights are divided by it
SHORTLIST_LENGTH, RANKER_REGULARIZATION = 200, 50.0


def fit_blend(splits: Iterable[Checkpoint]) -> Blend:
    """Return the `Blend` that best predicts each split's probe links from its recommender's scores."""
    positive_sums, negative_samples, offsets, choice_counts = zip(*map(_build_blend_data, splits), strict=True)
    *item_weights, affinity_weight = fit_softmax(
        np.sum(positive_sums, axis=0),
        np.hstack(negative_samples),
        np.vstack(offsets),
        np.concatenate(choice_counts),
        PRIOR_AFFINITY_WEIGHT * np.append(Blend().exponents, 1),
        REGULARIZATION,
    )
    exponents = np.array(item_weights) / max(affinity_weight, MIN_AFFINITY_WEIGHT)
    # Rounding removes the digits that vary by processor. Adding 0.0 turns -0.0 into 0.0.
    return Blend(1.0, *(round(float(exponent), 2) + 0.0 for exponent in exponents))


def _sample_probe_users(split: Checkpoint, rng: np.random.RandomState) -> NDArray:
    return np.sort(rng.permutation(np.flatnonzero(split.probe.user_degrees))[:MAX_USERS])


def _build_blend_data(split: Checkpoint) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Return one split's data for `fit_softmax`. The features are the item prior's four, then log(lift + 2)."""
    training, ages, rng = split.training, Ages(split.training), make_rng(split.config.seed, Stream.NEGATIVE_SAMPLES)
    users = _sample_probe_users(split, rng)
    training_links, probe_links = training.links[users], split.probe.links[users]
    sampling_weights = (ages.recent_degrees(0.1) + 0.1) ** 0.75  # popular items are the informative negatives
    probabilities = sampling_weights / sampling_weights.sum()
    negative_items = rng.choice(training.n_items, (len(users), NEGATIVE_SAMPLE_COUNT), p=probabilities)

    score = build_components(split).fit_scorer(training)
    positive_log_affinity, negative_affinities = 0.0, np.empty(negative_items.shape)
    for rows in np.array_split(np.arange(len(users)), len(users) // DEFAULT_BATCH_SIZE + 1):
        affinities = score(users[rows])
        Blend().check_signs(affinities)
        affinities[training_links[rows].nonzero()] = -np.inf
        Blend(crowd=0).rescore_items(make_dense_batch(affinities), users[rows], ages)
        positive_log_affinity += np.log(affinities[probe_links[rows].nonzero()]).sum(dtype=float)
        negative_affinities[rows] = np.take_along_axis(affinities, negative_items[rows], axis=1)

    is_linked = negative_affinities == -np.inf
    is_linked[is_linked.all(axis=1)] = False  # each user needs at least one negative sample
    item_features = compute_item_features(ages)
    return (
        np.append(item_features[:, probe_links.indices].sum(axis=1), positive_log_affinity),
        np.concatenate([item_features[:, negative_items], [np.log(np.maximum(negative_affinities, 1))]]),
        np.where(is_linked, -np.inf, -np.log(sampling_weights[negative_items])),
        np.diff(probe_links.indptr),
    )


def fit_ranker(splits: Sequence[Checkpoint]) -> LinearRanker:
    """Return the `LinearRanker` that best predicts the probe links among each user's top items under the default one.

    That shortlist puts the weight on the top of the ranking. Few probe links leave the parameters near the defaults.
    """
    length = min(SHORTLIST_LENGTH, *(split.training.n_items for split in splits))
    batches = [batch for split in splits for batch in _build_ranker_data(split, length)]
    features, offsets, is_relevant = (np.concatenate(arrays, axis=-2) for arrays in zip(*batches, strict=True))
    parameters = fit_softmax(
        features[:, is_relevant].sum(axis=1, dtype=float),
        features,
        offsets,
        is_relevant.sum(axis=1),
        np.append(LinearRanker().weights, LinearRanker().slopes),
        RANKER_REGULARIZATION,
    )
    return LinearRanker(*(parameters.round(2) + 0.0).reshape(2, -1).tolist())


def _build_ranker_data(split: Checkpoint, length: int) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
    """Yield batches of shortlists that contain a probe link: their features, softmax offsets and relevance."""
    training_links, probe_links, ages = split.training.links, split.probe.links, Ages(split.training).values
    score, ranker_features = LinearRanker()(split.training, ages), RankerFeatures(split.training, ages)
    probe_users = _sample_probe_users(split, make_rng(split.config.seed, Stream.USERS))
    for users in np.array_split(make_read_only(probe_users), len(probe_users) // DEFAULT_BATCH_SIZE + 1):
        scores = score(users)
        scores[training_links[users].nonzero()] = -np.inf
        items = np.argpartition(scores, -length)[:, -length:]
        select_items = partial(np.take_along_axis, indices=items, axis=1)
        affinities = [select_items(unpack_scores(batch)) for batch in ranker_features.compute_affinities(users)]
        features = np.array([*ranker_features.item_features[:, items], *np.maximum(affinities, MIN_AFFINITY)])
        features = np.vstack([features, features * ranker_features.centered_log_degrees[users, None]])
        offsets, is_relevant = np.minimum(select_items(scores), 0), select_items(probe_links[users].toarray()) > 0
        rows = is_relevant.any(axis=1)
        yield features[:, rows], offsets[rows], is_relevant[rows]
