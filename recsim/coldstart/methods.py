"""The baselines, and a reconstruction of the method of Tey et al. (2021).

A method is `fit(train) -> score`. `train` is the town before the cutoff, and `score(user_indices)` returns an array
of users × businesses. A method may also have `fit_components(train)`, whose scorer returns a dict of named arrays.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from recsim import validation
from recsim.coldstart.matrices import build_binary_matrix, normalize_rows
from recsim.coldstart.town import DAY, Town
from recsim.simulation.recommenders import Diffusion

type Scorer = Callable[[NDArray], NDArray]
type ComponentScorer = Callable[[NDArray], dict[str, NDArray]]
type Method = Callable[[Town], Scorer]

MUTUAL_FRIEND_WEIGHT = 0.125
SECOND_HOP_WEIGHT = 0.5
NO_CATEGORIES_NOTE = "no business has a category, so tey runs without its interest term"


def fit_random(train: Town) -> Scorer:
    """Score all businesses equally. The metrics average over ties, so this is the mean of all random rankings."""
    return _build_constant_scorer(np.zeros(len(train.businesses), np.float32))


def fit_popularity(train: Town) -> Scorer:
    """Score a business by its number of reviewers in the year before the cutoff."""
    return _build_constant_scorer(train.last_year.reviewer_counts)


def fit_recent(train: Town) -> Scorer:
    """Score a business by its reviewers, each decayed with a half-life of 90 days from their latest review."""
    latest = train.reviews.drop_duplicates(["user_index", "business_index"], keep="last")
    decay_weights = 0.5 ** ((train.cutoff - latest.date) / (90 * DAY))
    return _build_constant_scorer(np.bincount(latest.business_index, decay_weights, len(train.businesses)))


def fit_diffusion(train: Town) -> Scorer:
    """Score by mass diffusion over all training reviews. A user without reviews scores 0 everywhere."""
    return Diffusion()(train.visits)


@dataclass(frozen=True)
class Tey:
    """A reconstruction of Tey et al. (2021), fitted to the year before the cutoff.

    score(u, p) = (u's mean interest in p's categories) × (α·P(p) + (1 − α)·F(p))

    Only the interests (equations 2 and 3) are the authors' formulas. docs/cold-start.md defines the other terms.

    Parameters
    ----------
    alpha
        The weight of popularity P against friends' visits F, in [0, 1].
    interests
        If False, every interest is 1.
    friend_weights
        If False, all friends have the same weight.
    popularity, friend_visits, friends_of_friends, sentinels
        If False, that term is 0.
    """

    alpha: float = 0.5
    interests: bool = True
    friend_weights: bool = True
    popularity: bool = True
    friend_visits: bool = True
    friends_of_friends: bool = True
    sentinels: bool = True

    def __post_init__(self) -> None:
        validation.check_range(self.alpha, "alpha", min_value=0, max_value=1)

    def __call__(self, train: Town) -> Scorer:
        score_components = self.fit_components(train)
        return lambda user_indices: score_components(user_indices)["score"]

    def fit_components(self, train: Town) -> ComponentScorer:
        """Return a scorer that also gives the components. The score is `interest` times the sum of the others."""
        if self.interests and not train.has_categories:
            warnings.warn(f"{train.name}: {NO_CATEGORIES_NOTE}", stacklevel=2)
        year = train.last_year
        alpha, beta = float(self.alpha), 1 - float(self.alpha)
        second_hop_weight = SECOND_HOP_WEIGHT * self.friends_of_friends
        mean_stars = year.per_place(year.reviews.stars) / np.maximum(year.per_place(), 1)
        popularity = year.reviewer_counts * mean_stars
        popularity_term = (self.alpha * self.popularity * popularity / (popularity.max() or 1)).astype(np.float32)
        interests = compute_interests(year)
        mean_interests = np.asarray(interests.sum(axis=0), np.float32) / max(int(year.has_history.sum()), 1)
        category_weights = normalize_rows(year.categories)
        is_sentinel = find_sentinels(train) & self.sentinels
        new_business_visits = year.visits.multiply(train.is_new).tocsr()

        def score_components(user_indices: NDArray) -> dict[str, NDArray]:
            direct, mutual, indirect = compute_neighborhoods(train, user_indices)
            interest = np.ones((len(user_indices), 1), np.float32)
            if self.interests and train.has_categories:
                # A user without reviews takes the friends' interests (equation 3), or else the town's mean.
                friend_weights = direct + MUTUAL_FRIEND_WEIGHT * self.friend_weights * mutual
                neighbor_weights = normalize_rows(friend_weights.multiply(year.has_history))
                neighbor_weights += second_hop_weight * normalize_rows(indirect.multiply(year.has_history))
                fallback = _fill_empty_rows(normalize_rows(neighbor_weights @ interests), mean_interests)
                interest = (category_weights @ _fill_empty_rows(interests[user_indices], fallback).T).T
            sentinel_weights = normalize_rows((direct + second_hop_weight * indirect.sign()).multiply(is_sentinel))
            friend_fractions = normalize_rows(direct, train.friend_counts[user_indices])
            terms = {
                "popularity": popularity_term,
                "sentinels": (alpha * sentinel_weights @ new_business_visits).toarray(),
                "friends": (beta * self.friend_visits * friend_fractions @ year.visits).toarray(),
                "friends_of_friends": (beta * second_hop_weight * normalize_rows(indirect) @ year.visits).toarray(),
            }
            return {"score": reduce(np.add, terms.values()) * interest, "interest": interest} | terms

        return score_components


def compute_interests(town: Town) -> sparse.csr_matrix:
    """Return equation 2 as users × categories: a user's review count in each category, normalized to sum to 1."""
    indices = town.reviews.user_index, town.reviews.business_index
    review_counts = sparse.csr_matrix((np.ones(len(town.reviews), np.float32), indices), shape=town.visits.shape)
    return normalize_rows(review_counts @ town.categories)


def compute_neighborhoods(train: Town, user_indices: NDArray) -> tuple[sparse.csr_matrix, ...]:
    """Return the users' rows of friends, of mutual-friend counts with friends, and of those with non-friends.

    Only users with a training review count, so that nothing leaks from users who appear after the cutoff.
    """
    direct = train.known_friends[user_indices]
    path_counts = direct @ train.known_friends
    mutual = path_counts.multiply(direct)
    self_paths = path_counts.multiply(build_binary_matrix(np.arange(len(user_indices)), user_indices, direct.shape))
    return direct, mutual, path_counts - (mutual + self_paths)


def find_sentinels(train: Town) -> NDArray[np.bool_]:
    """Return which users were among the first three reviewers of two or more businesses in the last year."""
    first_reviews = train.reviews.drop_duplicates(["user_index", "business_index"])
    is_early = first_reviews.groupby("business_index").date.rank(method="min") <= 3
    is_recent = first_reviews.index.isin(train.last_year.reviews.index)
    return np.bincount(first_reviews.user_index[is_early & is_recent], minlength=len(train.users)) >= 2


def check_scores(scores: ArrayLike, label: str, shape: tuple[int, int]) -> NDArray:
    """Return `scores` as floats. Raise ValueError if they have another shape or contain NaN."""
    scores = np.asarray(scores)
    if scores.shape != shape or np.isnan(scores.max()):
        raise ValueError(f"method {label!r} must return an array of shape {shape} without NaN, got {scores.shape}")
    return scores.astype(np.result_type(scores, np.float32), copy=False)


def _fill_empty_rows(matrix: sparse.csr_matrix, fallback: NDArray) -> NDArray:
    """Return `matrix` as a dense array, with each all-zero row taken from `fallback`."""
    rows = matrix.toarray()
    return np.where(rows.any(axis=1, keepdims=True), rows, fallback)


def _build_constant_scorer(scores: NDArray) -> Scorer:
    """Return a scorer that gives every user the same `scores`."""
    return lambda user_indices: np.broadcast_to(scores, (len(user_indices), len(scores)))
