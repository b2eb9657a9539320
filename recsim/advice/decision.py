"""The outcome of model selection, as data from which the advice's text is rendered."""

from enum import Enum, StrEnum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsim.data.network import Network

# Values of the table's `setting` column.
CURRENT, NEVER_REFITTED, RANDOM = "current", "never refitted", "random offers"
BESTSELLERS, RECENT_BESTSELLERS = "bestsellers", "recent bestsellers"
MIN_TEST_USERS = 200
GINI_TOLERANCE = 0.005  # by which the balanced candidate's exposure_gini may exceed the current one's in the test


class Objective(StrEnum):
    MOST_FOUND = auto()  # the highest recall
    BALANCED = auto()  # the highest recall without a higher exposure Gini than the current candidate's


class Verdict(Enum):
    """The overall result of the test at the latest cutoff. The first that applies holds."""

    NO_CUTOFF = auto()
    TOO_FEW_ITEMS = auto()
    TOO_FEW_USERS = auto()
    NO_EARLIER_CUTOFF = auto()
    ADVISED = auto()
    CONTROL_IS_BETTER = auto()
    KEEP_CURRENT = auto()


class Decision(NamedTuple):
    verdict: Verdict
    test_results: pd.DataFrame  # indexed by candidate name
    advised_names: dict[Objective, str]  # CURRENT where no candidate passed
    rejected_names: list[str]  # selected, but advised for no objective
    better_control_names: list[str]  # not selected, but with a significantly higher recall than any advised candidate


def make_decision(test_results: pd.DataFrame, selected_names: list[str], is_temporal: bool) -> Decision:
    """Advise, for each objective, the selected candidate with the highest test recall among those that pass its test.

    A candidate that passes for BALANCED also passes for MOST_FOUND, so the latter never has the lower recall.
    """
    obstacles = {
        Verdict.NO_CUTOFF: not is_temporal,
        Verdict.TOO_FEW_ITEMS: test_results["found"][RANDOM] > 0.5,
        Verdict.TOO_FEW_USERS: test_results["users"][CURRENT] < MIN_TEST_USERS,
        Verdict.NO_EARLIER_CUTOFF: not selected_names,
    }
    is_selected, is_conclusive = test_results.index.isin(selected_names), not any(obstacles.values())
    passed = test_results[
        (is_conclusive & is_selected & (test_results["ratio_low"] > 1)) | (test_results.index == CURRENT)
    ]
    is_balanced = passed["exposure_gini"] <= passed["exposure_gini"][CURRENT] + GINI_TOLERANCE
    advised = {
        Objective.MOST_FOUND: passed["found"].idxmax(),
        Objective.BALANCED: passed["found"][is_balanced].idxmax(),
    }
    is_better = is_conclusive & ~is_selected & (test_results["ratio_low"] > passed["ratio"].max())
    conditions = obstacles | {
        Verdict.ADVISED: advised[Objective.MOST_FOUND] != CURRENT,
        Verdict.CONTROL_IS_BETTER: is_better.any(),
    }
    return Decision(
        verdict=next((verdict for verdict, holds in conditions.items() if holds), Verdict.KEEP_CURRENT),
        test_results=test_results,
        advised_names=advised,
        rejected_names=[name for name in test_results.index[is_selected] if name not in (CURRENT, *advised.values())],
        better_control_names=list(test_results.index[is_better]),
    )


def count_later_rows(net: Network, cutoff: Any, excluded_indices: NDArray) -> pd.Series:
    """Count the unfiltered source rows from `cutoff` on, each under the first kind that applies."""
    rows, training = net.to_rows(), net.keep(net.times < cutoff)
    users, items = rows.loc[rows["time"] >= cutoff, ["user_index", "item_index"]].to_numpy().T
    masks = {
        "guest": users < 0,
        "excluded item": np.isin(items, excluded_indices),
        "new user": training.user_degrees[users] == 0,
        "new item": training.item_degrees[items] == 0,
        "repeat": np.ravel(training.links[users, items]) > 0,
        "tested": np.ones(len(users), bool),
    }
    return pd.Series(np.bincount(np.argmax(list(masks.values()), axis=0), minlength=len(masks)), masks, name="rows")
