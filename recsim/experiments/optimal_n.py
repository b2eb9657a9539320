"""The search for n*, the optimal n of ARL, and the comparison of policies by Ranking Score."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from recsim.data.network import Network
from recsim.experiments.aggregation import long_term, pivot_by_seed
from recsim.experiments.sweep import list_seeds, sweep
from recsim.simulation import evolution
from recsim.simulation.audiences import Obedient
from recsim.simulation.config import SimulationConfig
from recsim.simulation.policies import ARL
from recsim.stats import Interval, compute_gain, compute_interval

TOLERANCE = 0.02  # a mean rs within this fraction of the minimum counts as equally good


class Inconclusive(StrEnum):
    """Why the lowest Ranking Score is not significantly better."""

    ONE_SEED = "one seed allows no test"
    NO_VARIANCE = "seeds that all agree allow no test"
    BASELINE = "it does not significantly beat the plain recommender"
    CHANCE = "it does not significantly beat chance"
    SMALL_GAIN = "the plain recommender is within 2% of it"


@dataclass(frozen=True, repr=False)
class OptimalN:
    """n*, the range of n that are within 2% of it, and its gain over the plain recommender."""

    n: int
    low: int
    high: int
    gain_interval: Interval  # 95%, with a Bonferroni correction for the number of n
    reason: Inconclusive | None  # why n* is not identified
    table: pd.DataFrame = field(compare=False)  # a row for each n and seed
    runs: pd.DataFrame | None = field(default=None, compare=False)  # a row for each n, seed and step

    @property
    def gain(self) -> float:
        return self.gain_interval.value

    @property
    def identified(self) -> bool:
        return self.reason is None

    def __repr__(self) -> str:
        optimum = f"n = {self.n} (within 2%: {self.low} to {self.high}), with a gain of {self.gain_interval:.1%}"
        if self.reason:
            return f"n* is not identified: {self.reason}. The lowest mean rs was at {optimum}."
        if self.n == self.table["n"].max():
            return f"n* is at {optimum}. That is the largest n tried, so n* may lie beyond it."
        return f"n* is at {optimum}."


def optimal_n(
    net: Network,
    seeds: int | Iterable[int] = 10,
    steps: int = 500,
    n_values: Iterable[int] | None = None,
    recommender: Any = None,
    **options: Any,
) -> OptimalN:
    """Find the n whose ARL(n) has the lowest mean `rs` over the last tenth of the steps.

    Parameters
    ----------
    net
        The network.
    seeds, steps, recommender, **options
        As in `sweep`.
    n_values
        The n to try, besides 1. By default, the search covers `n_grid(net)`, extends it while its last n is the best,
        and then refines around the best with a fifth of the stride.
    """
    if not isinstance(net, Network):
        raise TypeError(f"net must be a Network, got {type(net).__name__}")
    if not evolution.initialize_run(net, options.get("probe"), SimulationConfig()).probe.n_links:
        raise ValueError(f"probe has none of the {net.n_links} links, so there is no Ranking Score to compare")
    seeds = list_seeds(seeds)
    evaluated_n: set[int] = set()
    sweeps: list[pd.DataFrame] = []

    def extend_search(values: Iterable[int]) -> OptimalN:
        if new_n := sorted({ARL(n).n for n in values} - evaluated_n):
            sweeps.append(sweep(net, [ARL(n) for n in new_n], recommender, seeds, steps, **options))
            evaluated_n.update(new_n)
        runs = pd.concat(sweeps).sort_values("n", kind="stable", ignore_index=True)
        return replace(select_optimal_n(long_term(runs)), runs=runs)

    if n_values is not None:
        return extend_search([1, *n_values])
    stride, max_n = _compute_stride(net), net.n_items - max(int(net.user_degrees.min()), 1)
    best = extend_search(n_grid(net))
    while best.n == max(evaluated_n) and best.n < max_n:
        best = extend_search([min(best.n + stride, max_n)])
    fine_grid = best.n // stride * stride + np.arange(-5, 6) * stride // 5
    return extend_search(n for n in fine_grid.tolist() if 1 <= n <= max_n)


def n_grid(net: Network, points: int = 20) -> list[int]:
    """Return 1 and evenly spaced values of n: up to 1,000 for catalogues like the paper's, and scaled for others.

    Parameters
    ----------
    net
        The network, of which only the item count matters.
    points
        The maximum number of values after 1.

    Notes
    -----
    The grid is scaled in proportion for a catalogue of under 1,500 or over 4,000 items.
    """
    max_n = 20 * _compute_stride(net)
    return sorted({1} | {max(1, min(max_n * index // points, net.n_items - 1)) for index in range(1, points + 1)})


def _compute_stride(net: Network) -> int:
    # The paper's stride is 50, on catalogues of 1,500 to 4,000 items.
    return max(1, round(50 * net.n_items / min(max(net.n_items, 1500), 4000)))


def select_optimal_n(table: pd.DataFrame) -> OptimalN:
    """Return n* from a `long_term` table of ARL runs that includes n = 1."""
    _check_audience(table)
    rs = pivot_by_seed(table, "rs").sort_index(axis=1)
    n, near_optimal = int(rs.mean().idxmin()), rs.columns[rs.mean() <= (1 + TOLERANCE) * rs.mean().min()]
    gain = compute_gain(rs[n], rs[1], 0.05 / max(rs.shape[1] - 1, 1))
    reason = _test_significance(table, "n", n, baseline=1) or (Inconclusive.SMALL_GAIN if 1 in near_optimal else None)
    return OptimalN(n, int(near_optimal.min()), int(near_optimal.max()), gain, reason, table)


def best_policy(table: pd.DataFrame) -> str:
    """Describe the policy with the lowest Ranking Score, for users who accept every recommendation.

    This does not predict what real users would choose; `advise` tests that.

    Parameters
    ----------
    table
        A table from `long_term`. Its first policy is the baseline.
    """
    _check_audience(table)
    rs, hit_rates = pivot_by_seed(table, "rs", "policy"), pivot_by_seed(table, "hit_rate_today", "policy").mean()
    if rs.isna().all(axis=None):
        raise ValueError("table has no Ranking Score to compare, because its runs have no probe links")
    baseline, best = rs.columns[0], rs.mean().idxmin()
    text = (
        f"If users accept every recommendation, {best} has the lowest long-term Ranking Score, {rs[best].mean():.3f}."
    )
    if best != baseline:
        reason = _test_significance(table, "policy", best, baseline)
        text += f" That is {compute_gain(rs[best], rs[baseline]):.1%} lower than that of {baseline}"
        text += f", but {reason}." if reason else "."
        text += f" Its hit rate over the first ten steps is {hit_rates[best]:.2%}, against {hit_rates[baseline]:.2%}."
    return f"{text} This does not say what real users would choose; recsim.advise tests that."


def _check_audience(table: pd.DataFrame) -> None:
    if "audience" in table and not table["audience"].isin([str(Obedient(True)), str(Obedient(False))]).all():
        raise ValueError(
            "rs cannot compare policies for users who reject recommendations: it ranks every accepted probe link last, "
            "so it favours the policy with the lowest recall. Compare `held`, or use recsim.advise"
        )


def _test_significance(table: pd.DataFrame, of: str, best: object, baseline: object) -> Inconclusive | None:
    """Test `best` against `baseline` and chance: one-sided paired t-tests at 5%, with a Bonferroni correction."""
    rs, chance = (pivot_by_seed(table, name, of) for name in ("rs", "chance"))
    if len(rs) < 2:
        return Inconclusive.ONE_SEED
    if (rs[best] - rs[baseline]).nunique() == 1 and best != baseline:
        return Inconclusive.NO_VARIANCE
    for reason, reference in {Inconclusive.BASELINE: rs[baseline], Inconclusive.CHANCE: chance[best]}.items():
        if not compute_interval(reference - rs[best], alpha=0.1 / max(rs.shape[1] - 1, 1)).low > 0:
            return reason
    return None


def summarize_optimal_n(table: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return a row of n* for each value of column `by`, from `long_term` tables that have a `density` column."""
    rows = []
    for key, group in table.groupby(by, sort=False):
        best = select_optimal_n(group)
        optimum = {"n_star": best.n, "low": best.low, "high": best.high, "gain": best.gain}
        rows.append({by: key, "density": group["density"].iloc[0], **optimum, "identified": best.identified})
    return pd.DataFrame(rows).sort_values("density", ignore_index=True)
