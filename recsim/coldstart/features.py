"""The features of the learned ranker. docs/cold-start.md defines each.

A lift is the log of a smoothed ratio: a group's visit rate to the whole town's. It is 0 where there is no data.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from recsim.coldstart.matrices import build_binary_matrix, normalize_rows
from recsim.coldstart.methods import fit_diffusion
from recsim.coldstart.town import DAY, Town

PERSONAL_FEATURES = ("scene", "categories", "nearby", "diffusion", "friends", "friends_of_friends")
FEATURES = (
    *("popularity", "standing", "pace", "surge", "opening", "stars", "first_timers", "regulars"),
    *PERSONAL_FEATURES,
)
PRIOR_REVIEW_COUNT = 5  # Means and lifts are smoothed with this many pseudo-reviews at the town's mean.
KM_PER_DEGREE = 111.2

type Columns = NDArray | slice  # business indices, or slice(None) for all


def build_feature_extractor(train: Town) -> Callable[..., dict[str, NDArray]]:
    """Return a function that maps user indices and their rows of `known_friends` to the `FEATURES`.

    Each feature is users × businesses, or one row if it is the same for all those users. A third argument selects
    the businesses by index.
    """
    deduplicated = replace(train, reviews=train.reviews.drop_duplicates(["user_index", "business_index"]))
    age_days = ((train.cutoff - deduplicated.reviews.date) / DAY).to_numpy()
    decay_weights = 0.5 ** (age_days / 365)
    business_features = compute_business_features(deduplicated, age_days, decay_weights)
    indices = deduplicated.reviews.user_index, deduplicated.reviews.business_index
    decayed_visits = sparse.csr_matrix((decay_weights.astype(np.float32), indices), train.visits.shape)
    compute_category_lift = _build_lift_function(decayed_visits.sqrt(), train.categories)
    compute_location_lift = _build_lift_function(decayed_visits.sqrt(), _assign_grid_cells(train))

    score_diffusion = fit_diffusion(train)
    user_degrees = np.diff(train.visits.indptr).astype(np.float32)
    visit_rates = (train.reviewer_counts + 1) / np.float32(train.visits.nnz)
    decayed_visit_rates = ((deduplicated.per_place(decay_weights) + 0.3) / decay_weights.sum()).astype(np.float32)
    second_hop_weights = normalize_rows(train.known_friends)
    ones = np.ones((len(train.businesses), 1), np.float32)
    visit_weights = normalize_rows(decayed_visits, user_degrees)
    business_features["popularity"] = np.log(train.last_year.reviewer_counts + 0.5)

    def extract_features(
        user_indices: NDArray, friends: sparse.csr_matrix, columns: Columns = slice(None)
    ) -> dict[str, NDArray]:
        friend_counts = np.diff(friends.indptr).astype(np.float32)
        friend_weights = normalize_rows(friends, np.sqrt(friend_counts))  # n friends weigh as much as √n own reviews
        degrees = user_degrees[user_indices, None]
        mass = score_diffusion(user_indices)[:, columns] if degrees.any() else np.float32(0)
        indirect_visits = friend_weights @ second_hop_weights @ visit_weights
        indirect_ratios = _densify_columns(indirect_visits, columns) / decayed_visit_rates[columns]
        return {name: values[columns] for name, values in business_features.items()} | {
            "scene": (np.log1p(friend_counts)[:, None] - 1) * business_features["regulars"][columns],
            "categories": compute_category_lift(user_indices, friend_weights, columns),
            "nearby": compute_location_lift(user_indices, friend_weights, columns),
            "diffusion": np.log((mass / visit_rates[columns] + 2) / (degrees + 2)),
            "friends": _densify_columns((friends @ train.visits).log1p(), columns),
            "friends_of_friends": np.log((indirect_ratios + 0.5) / (indirect_visits @ ones + 0.5)),
        }

    return extract_features


def compute_business_features(town: Town, age_days: NDArray, decay_weights: NDArray) -> dict[str, NDArray]:
    """Return the features that depend only on a business's reviews, given each review's age and weight."""
    reviews = town.reviews
    oldest_review_ages = pd.Series(age_days).groupby(reviews.business_index.to_numpy()).max()
    business_ages = oldest_review_ages.reindex(range(len(town.businesses))).to_numpy()
    decayed_counts = town.per_place(decay_weights)

    def compute_log_rate(half_life: int) -> NDArray:
        """Return the log of the decayed review count, divided by the fraction of the window since opening."""
        exposure = np.nan_to_num(1 - 0.5 ** ((business_ages + 20) / half_life), nan=1)
        return np.log((town.per_place(0.5 ** (age_days / half_life)) + 0.3) / exposure)

    def compute_centered_mean(review_values: pd.Series) -> NDArray:
        """Return each business's smoothed mean of `review_values`, minus the town's mean."""
        deviations = np.asarray(review_values, float) - np.average(review_values, weights=decay_weights)
        return town.per_place(decay_weights * deviations) / (decayed_counts + PRIOR_REVIEW_COUNT)

    dates_by_user = reviews.groupby("user_index").date
    is_first_month = reviews.date < dates_by_user.transform("min") + 30 * DAY
    first_month_rate = np.average(is_first_month, weights=decay_weights)
    features = {
        "standing": np.log(decayed_counts + 0.3),
        "pace": compute_log_rate(120),
        "surge": compute_log_rate(30),
        "opening": compute_log_rate(120) * np.nan_to_num(0.5 ** (business_ages / 180)),
        "stars": compute_centered_mean(reviews.stars) / (reviews.stars.std(ddof=0) or 1) * np.log1p(decayed_counts),
        "first_timers": np.log1p(compute_centered_mean(is_first_month) / first_month_rate),
        "regulars": compute_centered_mean(np.log(dates_by_user.transform("size"))),
    }
    return {name: values.astype(np.float32) for name, values in features.items()}


def _build_lift_function(
    visits: sparse.csr_matrix, groups: sparse.csr_matrix
) -> Callable[[NDArray, sparse.csr_matrix, Columns], NDArray]:
    """Return a function for the lift of users and their friends at each business's groups: categories or grid cells."""
    group_weights = normalize_rows(groups)
    has_no_group = (np.diff(groups.indptr) == 0)[:, None]
    group_counts = visits @ group_weights
    affinities = normalize_rows(group_counts)
    base_rates = np.asarray(group_counts.sum(axis=0) + np.float32(0.1) * group_weights.sum(axis=0))
    base_rates /= base_rates.sum()

    def compute_lift(user_indices: NDArray, friend_weights: sparse.csr_matrix, columns: Columns) -> NDArray:
        counts = (group_counts[user_indices] + friend_weights @ affinities).toarray()
        ratios = (counts / base_rates + PRIOR_REVIEW_COUNT) / (counts.sum(axis=1, keepdims=True) + PRIOR_REVIEW_COUNT)
        weights = group_weights if isinstance(columns, slice) else group_weights[columns]
        return np.log(weights @ ratios.T + has_no_group[columns]).T.copy()

    return compute_lift


def _densify_columns(matrix: sparse.csr_matrix, columns: Columns) -> NDArray:
    """Return `matrix[:, columns]` as an array. Slicing a sparse matrix copies it, which slows a single user's list."""
    return (matrix if isinstance(columns, slice) else matrix[:, columns]).toarray()


def _assign_grid_cells(town: Town) -> sparse.csr_matrix:
    """Return businesses × grid cells of 1 km and 4 km. A second grid, shifted by half a cell, smooths the edges."""
    latitude, longitude = town.businesses[["latitude", "longitude"]].to_numpy().T
    rows = np.flatnonzero(np.isfinite(latitude + longitude))
    # The longitude scale is fixed for each degree of latitude, so that a business's cells depend on no other business.
    positions_km = KM_PER_DEGREE * np.column_stack([latitude, longitude * np.cos(np.radians(latitude.round()))])[rows]
    grids = []
    for size_km, shift in product((1, 4), (0, 0.5)):
        cell_ids = np.floor(positions_km / size_km + shift) @ [100_000, 1]  # A parallel has about 40,000 cells at most.
        cells, cell_indices = np.unique(cell_ids, return_inverse=True)
        grids.append(build_binary_matrix(rows, cell_indices, (len(latitude), len(cells))))
    return sparse.hstack(grids, format="csr")
