"""The claim of Tey et al. (2021), and our findings on cold start: on Santa Barbara, and over several towns and years.

Their data and ranking protocol are not available, so their MRR cannot be judged by its own metric, and ours is listed
as a finding. Intervals are 95%, from a bootstrap over users, and paired where two methods are compared.
"""

from functools import partial

import pandas as pd

from claims.rule import Claim, Question, Result, format_parts, format_ratios, judge_interval
from recsim.stats import Interval

SCENARIOS = {"scenario 1": "users with history", "scenario 2": "new users"}


def _get_ratio(table: pd.DataFrame, test: str, method: str) -> Interval:
    """Return a method's MRR ÷ the baseline's in one test."""
    row = table.set_index(["test", "method"]).loc[test, method]
    return Interval(*row[["mrr_ratio", "mrr_ratio_low", "mrr_ratio_high"]])


def _compute_indirect_gain(table: pd.DataFrame, test: str) -> Interval:
    """Return the MRR with friends of friends and sentinel friends ÷ that without them. The table holds its inverse."""
    without = _get_ratio(table, test, "without both indirect parts")
    return Interval(1 / without.value, 1 / without.high, 1 / without.low)


def judge_new_businesses(table: pd.DataFrame) -> Result:
    """Judge the claim in the paper's abstract."""
    return judge_interval(_compute_indirect_gain(table, "new places"), low=1)


def describe_new_users(table: pd.DataFrame) -> Result:
    """Report the effect of the indirect friends for new users."""
    return Result(f"{_compute_indirect_gain(table, 'scenario 2'):.3f}")


def describe_small_samples(table: pd.DataFrame, test: str) -> Result:
    """Report our MRR over samples of 20 users, and the range of the paper's tables."""
    rows = table[table["test"] == test].set_index("table")
    ours, stated = Interval(*rows.loc["tey", ["mean", "low", "high"]]), rows.loc[rows["low"].isna(), "mean"]
    return Result(f"{ours:.2f}; the paper's tables: {stated.min():.2f}–{stated.max():.2f}")


def compare_with_popularity(table: pd.DataFrame, method: str) -> Result:
    """Report a method's MRR ÷ popularity's in each scenario."""
    return Result(format_parts({users: _get_ratio(table, test, method) for test, users in SCENARIOS.items()}, ".2f"))


def compare_towns(table: pd.DataFrame) -> Result:
    """Report each method's MRR ÷ popularity's over all towns and cutoffs."""
    names = {"learned": "our learned ranker", "tey": "Tey et al., reconstructed", "recent": "recent popularity"}
    names["ceiling"] = "the test year's own popularity, as a ceiling"
    ratios = table.groupby(["method", "test"])["mrr_ratio"].agg(format_ratios)
    parts = {
        name: ", ".join(f"{ratios[method, test]} for {users}" for test, users in SCENARIOS.items())
        for method, name in names.items()
    }
    return Result(format_parts(parts))


_create_finding = partial(
    Claim,
    author="recsim",
    question=Question.FRIENDS,
    stated="",
    datasets=("santa-barbara",),
    conditions={"cut": "2017-01-01"},
)
INDIRECT_RULE = "our reconstruction's mrr with them ÷ without them"

CLAIMS = [
    _create_finding(
        author="Tey et al.",
        text="Friends of friends and sentinel friends improve accuracy for new places",
        stated="an improvement",
        rule=f"{INDIRECT_RULE} is above 1",
        table="cold_start_parts",
        figure="cold_start_parts",
        evaluate=judge_new_businesses,
    ),
    _create_finding(
        text="What those indirect friends do for new users",
        rule=INDIRECT_RULE,
        table="cold_start_parts",
        figure="cold_start_parts",
        evaluate=describe_new_users,
    ),
    *(
        _create_finding(
            text=f"Our reconstruction's MRR for 20 {users}",
            rule="the mean and central 95% of means of 20, for one target among five; "
            "the paper's data and protocol differ",
            table="cold_start_spread",
            figure="cold_start_spread",
            evaluate=partial(describe_small_samples, test=test),
        )
        for test, users in SCENARIOS.items()
    ),
    *(
        _create_finding(
            text=f"Our {name} against popularity",
            rule="mrr ÷ popularity's",
            table="cold_start_methods",
            figure="cold_start_methods",
            evaluate=partial(compare_with_popularity, method=method),
        )
        for method, name in {"tey": "reconstruction of Tey et al.", "learned": "learned ranker"}.items()
    ),
    *(
        _create_finding(
            text=f"The methods and a control against popularity, in {towns}",
            rule="mrr ÷ popularity's; geometric mean and range over the towns and years",
            table="cold_start_towns",
            figure="cold_start_towns",
            datasets=(dataset,),  # one table holds all the towns of a group
            conditions={},
            evaluate=compare_towns,
        )
        for dataset, towns in {
            "held-out": "two held-out towns",
            "": "the towns that our ranker was designed on",
        }.items()
    ),
]
