"""The two test scenarios of Tey et al. (2021): select users and targets, rank them, and aggregate the metrics."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from recsim import stats, validation
from recsim.coldstart.learned import Learned
from recsim.coldstart.matrices import split_batches
from recsim.coldstart.methods import (
    NO_CATEGORIES_NOTE,
    Method,
    Tey,
    check_scores,
    fit_diffusion,
    fit_popularity,
    fit_random,
    fit_recent,
)
from recsim.coldstart.metrics import compute_user_metrics
from recsim.coldstart.town import DAY, Date, Town, describe_date_outliers

type Methods = Mapping[str, Method] | Sequence[str] | None

TEST_DAYS = 356  # The paper's test period runs from 1 January to 22 December.
MIN_BOOTSTRAP_USERS = 10
RANK_COLUMNS = [f"rank_{rank}_of_5" for rank in range(1, 6)]
METHODS: Mapping[str, Method] = {
    "random": fit_random,
    "popularity": fit_popularity,
    "diffusion": fit_diffusion,
    "tey": Tey(),
    "learned": Learned(),
    "recent": fit_recent,
}


class NoEligibleUsersError(ValueError):
    """The town has no user to test at this cutoff."""


def evaluate(town: Town, scenario: int = 1, methods: Methods = None, *, seed: int = 0, **options: Any) -> pd.DataFrame:
    """Return each method's mean reciprocal ranks and their ratios to popularity's: `summarise(rank(...))`.

    Parameters
    ----------
    town, scenario, methods
        As for `rank`.
    seed
        The seed of the bootstrap.
    **options
        `cut`, `days` and `new_places`, as for `rank`.

    Returns
    -------
    DataFrame
        One row per method, as from `summarise`.
    """
    return summarise(rank(town, scenario, methods, **options), seed)


def rank(
    town: Town,
    scenario: int = 1,
    methods: Methods = None,
    *,
    cut: Date = "2017-01-01",
    days: int = TEST_DAYS,
    new_places: bool = False,
) -> pd.DataFrame:
    """Measure how each method ranks the businesses that each eligible user first reviews in the test period.

    Parameters
    ----------
    town
        The town, with both its training and its test reviews.
    scenario
        1 tests users with a review in the year before `cut`, and 2 users with no review before it.
    methods
        Names in `METHODS`, or `{label: method}`. None means all of `METHODS`. Popularity is always included.
    cut
        The cutoff. Methods see only the reviews before it.
    days
        The length of the test period, which starts at `cut`.
    new_places
        Whether to rank only the businesses that had no review until 90 days before `cut`.

    Returns
    -------
    DataFrame
        One row per method and user. `mrr` and `mrr_of_5` are exact expectations, and `rank_1_of_5` to `rank_5_of_5`
        are probabilities. `note` repeats the warnings: date outliers, a short test period, or no categories.

    Raises
    ------
    NoEligibleUsersError
        If there is no training review or no user to test.
    """
    scenario = validation.check_integer(scenario, "scenario", min_value=1, max_value=2)
    days = validation.check_integer(days, "days", min_value=1, max_value=36500)
    cutoff = validation.check_timestamp(cut, "cut")
    train, targets = town.split(cutoff, cutoff + days * DAY)
    is_included = train.is_new if new_places else np.ones(len(town.businesses), bool)
    targets = (targets.multiply(is_included) > 0).tocsr()
    is_eligible = train.last_year.has_history if scenario == 1 else ~train.has_history
    user_indices = np.flatnonzero(is_eligible & (np.diff(targets.indptr) > 0))
    if train.reviews.empty or not len(user_indices):
        history = "a review in the year before it" if scenario == 1 else "no review before it"
        raise NoEligibleUsersError(
            f"{town.source} has no eligible user for scenario {scenario} at cut={cutoff:%Y-%m-%d}. The test needs "
            f"training reviews, and a user with {history} and a first review of a {'new ' * new_places}business in the "
            f"next {days} days. The reviews run from {town.reviews.date.min():%Y-%m-%d} to "
            f"{town.reviews.date.max():%Y-%m-%d}; choose another cut="
        )

    notes = _check_test_period(town, cutoff, days)
    frames = []
    for label, method in ({"popularity": fit_popularity} | resolve_methods(methods)).items():
        score, batch_metrics = method(train), []
        for batch in split_batches(user_indices, len(town.businesses)):
            is_candidate = is_included & (train.visits[batch].toarray() == 0)
            scores = check_scores(score(batch), label, is_candidate.shape)
            batch_metrics.append(compute_user_metrics(scores, targets[batch], is_candidate))
        reciprocal_ranks, rank_probabilities = map(np.concatenate, zip(*batch_metrics, strict=True))
        lacks_categories = isinstance(method, Tey) and method.interests and not train.has_categories
        columns = {
            "town": town.name,
            "method": label,
            "user": town.users[user_indices],
            "friends_with_history": np.diff(train.known_friends.indptr)[user_indices],
            "mrr": reciprocal_ranks,
            "mrr_of_5": rank_probabilities @ (1 / np.arange(1, 6)),
            **dict(zip(RANK_COLUMNS, rank_probabilities.T, strict=True)),
            "note": "; ".join([*notes, NO_CATEGORIES_NOTE] if lacks_categories else notes),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def summarise(ranks: pd.DataFrame, seed: int = 0, baseline: str = "popularity") -> pd.DataFrame:
    """Average each method's metrics over users, with paired 95% bootstrap intervals.

    Parameters
    ----------
    ranks
        Rows of one result of `rank`. Every method must have the same users.
    seed
        The seed of the bootstrap.
    baseline
        The method whose means are the denominators of `mrr_ratio` and `mrr_of_5_ratio`.

    Returns
    -------
    DataFrame
        One row per method. Each metric has `_low` and `_high` bounds, which are NaN for under ten users.
    """
    labels = list(ranks.method.unique())
    if baseline not in labels:
        raise ValueError(f"baseline must be one of the methods in ranks, {labels}, got {baseline!r}")
    if ranks.town.nunique() > 1 or ranks.duplicated(["method", "user"]).any():
        raise ValueError("ranks has several towns or a duplicate (method, user) pair; summarise each test separately")
    wide = ranks.pivot(index="user", columns="method", values=["mrr", "mrr_of_5"])
    for (_, label), missing_count in wide.isna().sum().items():
        if missing_count:
            raise ValueError(f"method {label!r} lacks {missing_count} of the {len(wide)} users; keep only shared users")

    rng = np.random.RandomState(validation.check_seed(seed))
    resampled = pd.DataFrame(stats.bootstrap_means(wide.to_numpy(), rng), columns=wide.columns)
    if len(wide) < MIN_BOOTSTRAP_USERS:
        resampled *= np.nan
    table = pd.DataFrame({"users": len(wide)}, index=pd.Index(labels, name="method"))
    for suffix, metric in product(("", "_ratio"), ("mrr", "mrr_of_5")):
        means, samples = wide[metric].mean(), resampled[metric]
        if suffix:
            means, samples = means / means[baseline], samples.div(samples[baseline], axis=0)
        table[f"{metric}{suffix}"] = means
        table[[f"{metric}{suffix}_low", f"{metric}{suffix}_high"]] = samples.quantile([0.025, 0.975]).T
    table["town"] = ranks.town.iloc[0]
    if "note" in ranks:
        table["note"] = ranks.groupby("method").note.first()
    return table.reset_index()


def resolve_methods(methods: Methods) -> dict[str, Method]:
    """Return `methods` as `{label: method}`. None means all built-in methods."""
    if methods is None or isinstance(methods, Mapping):
        return dict(METHODS if methods is None else methods)
    names: list = list(methods) if pd.api.types.is_list_like(methods) else [methods]
    if unknown_names := [name for name in names if name not in METHODS]:
        raise ValueError(f"unknown method {unknown_names[0]!r}; choose from {list(METHODS)} or pass {{label: method}}")
    return {name: METHODS[name] for name in names}


def _check_test_period(town: Town, cutoff: pd.Timestamp, days: int) -> list[str]:
    """Warn of ignored date outliers, and of data that end before the test period does. Return the messages."""
    ignored_dates = town.date_outliers[town.date_outliers >= cutoff + days * DAY]
    notes = [describe_date_outliers(ignored_dates)] if len(ignored_dates) else []
    data_end = town.reviews.date.drop(ignored_dates.index).max().normalize() + DAY
    if (covered_days := (data_end - cutoff).days) < days:
        notes.append(f"the data end {covered_days} days into the {days} that are tested")
    for note in notes:
        warnings.warn(f"{town.name}: {note}", stacklevel=3)
    return notes
