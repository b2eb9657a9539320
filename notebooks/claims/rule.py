"""The definition of a claim, and the rule that turns a confidence interval into a verdict."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from math import inf, isclose
from typing import NamedTuple

import pandas as pd
from scipy.stats import gmean

from recsim.experiments import aggregation
from recsim.stats import Interval


class Verdict(StrEnum):
    """The outcome of a row. The first three are in order from best to worst."""

    REPRODUCED = "reproduced"
    INCONCLUSIVE = "inconclusive"
    NOT_REPRODUCED = "not reproduced"
    NOT_RUN = "not run"
    FINDING = "our finding"  # a result that neither paper states


class Question(StrEnum):
    """The groups of rows, in display order."""

    ACCURACY = "Does ARL improve long-term accuracy?"
    SCORE = "Does it matter how the Ranking Score is read?"
    COST = "What does ARL cost in the short term?"
    DIVERSITY = "Does ARL keep the items diverse?"
    BEST_N = "Which n is best?"
    DENSITY = "Does the best n rise with density?"
    HYBRID = "Which hybrid is best in the long term?"
    POLICIES = "What do other policies score in the paper's model?"
    OTHER_METRICS = "Does it hold by other metrics, and for other recommenders?"
    SOCIAL_DRIFT = "Does it hold under social influence and preference drift?"
    SELECTIVE_USERS = "Does it hold for users with taste?"
    FRIENDS = "Do friends help at a cold start?"


class Result(NamedTuple):
    """Our measurement, formatted for display, and its verdict."""

    ours: str
    verdict: Verdict = Verdict.FINDING


class MissingRunError(Exception):
    """The tables lack a run that a claim needs. Any other exception in a claim's code is a bug, and propagates."""


class Claim(NamedTuple):
    """A row of the claims table. `evaluate` gets the result `table` of each of the `datasets`, concatenated."""

    author: str  # "Xue et al.", "Tey et al.", or "recsim" for our own finding
    question: Question
    text: str
    stated: str  # the value in the paper
    rule: str
    table: str
    figure: str  # the key in `plots.FIGURES` of the figure that shows the result
    datasets: tuple[str, ...]
    evaluate: Callable[[pd.DataFrame], Result]
    conditions: Mapping[str, object] = frozendict(steps=500)  # the required value of each column, if the table has it


def judge_interval(interval: Interval, low: float = -inf, high: float = inf, spec: str = ".3f") -> Result:
    """Compare a confidence interval with the range in which a claim holds.

    Parameters
    ----------
    interval
        An estimate and its bounds.
    low, high
        The open range in which the claim holds.
    spec
        The format specification for the numbers.

    Returns
    -------
    Result
        Reproduced if `interval` lies inside the range, not reproduced if it lies outside, and otherwise inconclusive.
        An interval of zero width is inconclusive too, since identical seeds give no estimate of the variance.

    Examples
    --------
    >>> print(*judge_interval(Interval(0.37, 0.35, 0.39), 0.33, 0.43, ".0%"))
    37% [35%, 39%] reproduced
    """
    if isclose(interval.low, interval.high, abs_tol=1e-12):
        return Result(f"{interval.value:{spec}} in every seed", Verdict.INCONCLUSIVE)
    if low < interval.low and interval.high < high:
        return Result(f"{interval:{spec}}", Verdict.REPRODUCED)
    is_outside = interval.high <= low or interval.low >= high
    return Result(f"{interval:{spec}}", Verdict.NOT_REPRODUCED if is_outside else Verdict.INCONCLUSIVE)


def combine_results(parts: dict[str, Result], require_all: bool = True) -> Result:
    """Combine a claim's named parts. The verdict is their worst if `require_all`, and otherwise their best."""
    verdicts = sorted((part.verdict for part in parts.values()), key=list(Verdict).index)
    return Result(format_parts({name: part.ours for name, part in parts.items()}), verdicts[-1 if require_all else 0])


def format_parts(parts: Mapping[str, object], spec: str = "") -> str:
    """Join named values as `name: value; name: value`, with the format specification `spec`."""
    return "; ".join(f"{name}: {value:{spec}}" for name, value in parts.items())


def format_ratios(ratios: pd.Series) -> str:
    """Format the geometric mean and range of ratios from several data sets, which differ by more than their CIs.

    >>> format_ratios(pd.Series([1, 4]))
    '2.00× (1.00 to 4.00)'
    """
    return f"{gmean(ratios):.2f}× ({ratios.min():.2f} to {ratios.max():.2f})"


def select_by_seed(table: pd.DataFrame, metric: str, value: float, parameter: str = "n") -> pd.Series:
    """Return each seed's `metric` in the runs whose `parameter` equals `value`."""
    runs = table[table[parameter] == value]
    if runs.empty:
        raise MissingRunError(f"the table has no run with {parameter} = {value:g}")
    return aggregation.pivot_by_seed(runs, metric, parameter).iloc[:, 0]
