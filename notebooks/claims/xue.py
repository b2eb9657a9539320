"""The claims of Xue et al. (2019), judged by their own metrics.

Each claim decorates the function that judges it, whose docstring cites the paper's section. Intervals are 95%,
over seeds, and paired where two runs are compared. Where the paper says only "little" or "stable", the bound is ours.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

from claims.correlation import compute_spearman
from claims.rule import (
    Claim,
    MissingRunError,
    Question,
    Result,
    Verdict,
    combine_results,
    judge_interval,
    select_by_seed,
)
from recsim.experiments.aggregation import pivot_by_seed
from recsim.experiments.optimal_n import select_optimal_n, summarize_optimal_n
from recsim.io.datasets import NAMES, read_paper_table
from recsim.stats import compute_gain, compute_interval

AUTHOR = "Xue et al."
TOLERANCE = 0.02  # a Ranking Score within this relative distance of another is as good
PAPER_TABLE = read_paper_table()
MAIN_NETWORKS = ("movielens", "netflix")  # the networks of the paper's main text
CLAIMS: list[Claim] = []


def register_claim[F: Callable[..., Result]](
    question: Question,
    table: str,
    figure: str,
    text: str,
    stated: str,
    rule: str,
    on: Iterable[str] = ("movielens",),
    steps: int = 500,
    **arguments: object,
) -> Callable[[F], F]:
    """Return a decorator that adds a claim per network in `on`. The function gets the `table` and the `arguments`."""

    def register_function(function: F) -> F:
        evaluate = partial(function, **arguments)
        CLAIMS.extend(
            Claim(AUTHOR, question, text, stated, rule, table, figure, (name,), evaluate, {"steps": steps})
            for name in on
        )
        return function

    return register_function


@register_claim(
    Question.ACCURACY,
    "long_term",
    "curves",
    "ARL(300) improves mass diffusion's long-term Ranking Score by 38%",
    "38%",
    "gain over steps 250–500 within 5 points of 38%",
)
def judge_headline_gain(table: pd.DataFrame) -> Result:
    """Section 4.1."""
    return _judge_gain(table, 300, low=0.33, high=0.43)


@register_claim(
    Question.ACCURACY,
    "long_term",
    "curves",
    "Mass diffusion loses accuracy as the network evolves",
    "it falls",
    "rs over steps 250–500 above rs at step 0",
)
def judge_accuracy_decay(table: pd.DataFrame) -> Result:
    """Section 5."""
    return _judge_change(table, "rs", 1, low=0)


@register_claim(
    Question.ACCURACY,
    "long_term",
    "curves",
    "ARL(20) and ARL(1000) gain little",
    "“not obvious”",
    "each gain above 0 and under half of 38%",
)
def judge_small_gains(table: pd.DataFrame) -> Result:
    """Section 4.1."""
    return combine_results({f"n = {n}": _judge_gain(table, n, low=0, high=0.19) for n in (20, 1000)})


@register_claim(
    Question.ACCURACY,
    "long_term",
    "curves",
    "The curves tend to be stable after step 250",
    "stable",
    "each rs moves under 5% from steps 250–300 to 450–500",
)
def judge_stability(table: pd.DataFrame) -> Result:
    """Section 4.1."""
    drifts = {
        n: select_by_seed(table, "rs_late", n) / select_by_seed(table, "rs_middle", n) - 1 for n in (1, 20, 300, 1000)
    }
    return combine_results(
        {f"n = {n}": judge_interval(compute_interval(drift), -0.05, 0.05, "+.1%") for n, drift in drifts.items()}
    )


@register_claim(
    Question.ACCURACY,
    "n_sweep",
    "n_sweep",
    "Some n improves the long-term Ranking Score",
    "improves",
    "gain at our best n above 0, corrected for the number of n tried",
    on=NAMES,
)
def judge_best_gain(table: pd.DataFrame) -> Result:
    """Section 4.3, and the supplement's part on each network."""
    best = select_optimal_n(table)
    return combine_results({f"n = {best.n}": judge_interval(best.gain_interval, low=0, spec=".1%")})


@register_claim(
    Question.ACCURACY,
    "n_sweep",
    "n_sweep",
    "Every n beats mass diffusion",
    "all n to 1,000",
    "the least gain above 0",
    on=["epinions"],
)
def judge_least_gain(table: pd.DataFrame) -> Result:
    """The supplement, on Figure 9c."""
    candidates = table.query("1 < n <= 1000")
    if candidates.empty:
        raise MissingRunError("the table has no run with n from 2 to 1,000")
    baseline = select_by_seed(table, "rs", 1)
    worst_n = min(candidates["n"].unique(), key=lambda n: compute_gain(select_by_seed(table, "rs", n), baseline).low)
    return combine_results({f"the least, at n = {worst_n}": _judge_gain(table, worst_n, low=0)})


@register_claim(
    Question.ACCURACY,
    "long_term",
    "n_sweep",
    "ARL(20) improves the long-term Ranking Score",
    "improves",
    "gain over steps 250–500 above 0",
    on=["delicious"],
)
def judge_delicious_gain(table: pd.DataFrame) -> Result:
    """The supplement, on Figure 6a."""
    return _judge_gain(table, 20, low=0)


@register_claim(
    Question.ACCURACY,
    "long_term",
    "curves",
    "Mass diffusion's Ranking Score improves over time",
    "slightly lower",
    "rs over steps 250–500 under rs at step 0",
    on=["delicious"],
)
def judge_delicious_improvement(table: pd.DataFrame) -> Result:
    """The supplement, on Figure 6a."""
    return _judge_change(table, "rs", 1, high=0)


@register_claim(
    Question.SCORE,
    "readings",
    "readings",
    "Using the paper's score for the usual one does not change which method wins",
    "“doesn’t matter”",
    "ARL(300)'s gain above 0 under both rs and rs_classic",
)
def judge_both_scores(table: pd.DataFrame) -> Result:
    """Section 3.2.1."""
    readings = {"rs": "last (rs)", "rs_classic": "left out (rs_classic)"}
    return combine_results(
        {name: _judge_gain(table[table["reading"] == reading], 300, low=0) for name, reading in readings.items()}
    )


@register_claim(
    Question.COST,
    "short_term",
    "short_term",
    "Short-term accuracy is not sacrificed",
    "no loss",
    "ARL(300) raises rs at step 0 by under 2%; inconclusive if that depends on the list, as the paper names none",
)
def judge_short_term_accuracy(table: pd.DataFrame) -> Result:
    """Section 1. Section 4.2 takes the Ranking Score of the first step for short-term accuracy."""
    own, swapped = select_by_seed(table, "rs_own", 300), select_by_seed(table, "rs_swapped", 300)
    rise = judge_interval(compute_interval(swapped / own - 1), high=TOLERANCE, spec="+.1%")
    ours = f"recommender's own list: {own.mean():.3f}, unchanged; swapped list: {swapped.mean():.3f}, {rise.ours}"
    # ARL acts after the recommender has made its list, so on that list the claim holds by construction.
    return Result(ours, Verdict.REPRODUCED if rise.verdict is Verdict.REPRODUCED else Verdict.INCONCLUSIVE)


@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL(300) keeps the Gini coefficient level",
    "as at the start",
    "change from step 0 within ±0.05",
    on=MAIN_NETWORKS,
)
def judge_constant_gini(table: pd.DataFrame) -> Result:
    """Section 4.1, on Figure 3a–b."""
    return _judge_change(table, "gini", 300, low=-0.05, high=0.05)


@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "Mass diffusion and ARL(20) raise the Gini coefficient; ARL(1000) lowers it",
    "up, up, down",
    "each change from step 0 beyond 0.05 in that direction",
    on=MAIN_NETWORKS,
)
def judge_gini_changes(table: pd.DataFrame) -> Result:
    """Section 4.1, on Figure 3a–b."""
    rises = {f"n = {n}": _judge_change(table, "gini", n, low=0.05) for n in (1, 20)}
    return combine_results(rises | {"n = 1000": _judge_change(table, "gini", 1000, high=-0.05)})


ANY_N_RULE = "Gini under mass diffusion's for some n, corrected for their number"
ONE_N_RULE = "Gini under mass diffusion's"


@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL can improve diversity",
    "no n named",
    f"{ANY_N_RULE}; these n are ours",
    on=["douban"],
    n_values=(20, 400, 1000),
)
@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL(470) improves diversity",
    "lower",
    ONE_N_RULE,
    on=["epinions"],
    n_values=(470,),
)
@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL(150) improves diversity",
    "lower",
    ONE_N_RULE,
    on=["stackexchange"],
    n_values=(150,),
)
@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL can improve diversity",
    "no n named",
    ANY_N_RULE,
    on=["delicious"],
    n_values=(20, 100, 300),
)
@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL can improve diversity",
    "no n named",
    ANY_N_RULE,
    on=["netflix"],
    n_values=(20, 300, 1000),
)
def judge_lower_gini(table: pd.DataFrame, n_values: tuple[int, ...]) -> Result:
    """Section 4.1, and the supplement on Figures 6b to 10b."""
    changes = {n: select_by_seed(table, "gini", n) - select_by_seed(table, "gini", 1) for n in n_values}
    intervals = {f"n = {n}": compute_interval(change, 0.05 / len(n_values)) for n, change in changes.items()}
    parts = {name: judge_interval(interval, high=0, spec="+.3f") for name, interval in intervals.items()}
    return combine_results(parts, require_all=False)


@register_claim(
    Question.DIVERSITY,
    "long_term",
    "curves",
    "ARL(30) barely improves diversity",
    "“not obvious”",
    "Gini under mass diffusion's, by less than 0.05",
    on=["amazon"],
)
def judge_slightly_lower_gini(table: pd.DataFrame) -> Result:
    """The supplement, on Figure 7b."""
    return judge_interval(
        compute_interval(select_by_seed(table, "gini", 30) - select_by_seed(table, "gini", 1)), -0.05, 0, "+.3f"
    )


def judge_stated_n(table: pd.DataFrame, n: int) -> Result:
    """Table 2."""
    best, excess = select_optimal_n(table), _judge_excess(table, "rs", n)
    ours = f"{best.n} ({best.low}–{best.high}); rs at {n} is {excess.ours}"
    return _require_identified(table, Result(ours, excess.verdict))


for name, n in PAPER_TABLE["n_star"][list(NAMES)].items():
    register_claim(
        Question.BEST_N,
        "n_sweep",
        "n_sweep",
        "The best n is the paper's n*",
        str(n),
        "rs at that n under 2% above the best other n's, and n* identified",
        on=[name],
        n=n,
    )(judge_stated_n)


@register_claim(
    Question.BEST_N,
    "n_sweep",
    "n_sweep",
    "The n around n* do nearly as well",
    "“robust”",
    "rs at n* ± 50 under 2% above rs at n*, and n* identified",
    on=MAIN_NETWORKS,
)
def judge_robustness(table: pd.DataFrame) -> Result:
    """Section 4.3."""
    best = select_optimal_n(table).n
    return _require_identified(
        table, combine_results({f"n = {n}": _judge_excess(table, "rs", n) for n in (max(best - 50, 1), best + 50)})
    )


@register_claim(
    Question.BEST_N,
    "n_sweep",
    "n_by_step",
    "The best n rises with the step, then settles",
    "rises, settles",
    "best n higher over steps 450–500 than 0–50, n* costs under 2% over steps 250–300, and n* identified",
    on=[*MAIN_NETWORKS, "stackexchange"],
)
def judge_best_n_trend(table: pd.DataFrame) -> Result:
    """Section 4.3, on Figure 5, and the supplement on Figure 8d."""
    rise = pivot_by_seed(table, "rs_late").idxmin(axis=1) - pivot_by_seed(table, "rs_early").idxmin(axis=1)
    parts = {
        "rise": judge_interval(compute_interval(rise), low=0, spec="+.0f"),
        "cost": _judge_excess(table, "rs_middle", select_optimal_n(table).n),
    }
    return _require_identified(table, combine_results(parts))


@register_claim(
    Question.BEST_N,
    "nth_items",
    "nth_items",
    "A later item is less like the first, and less popular",
    "it falls",
    "the Jaccard index and the degree each fall from n = 20 to n = 1,000",
    on=MAIN_NETWORKS,
)
def judge_lower_ranks(table: pd.DataFrame) -> Result:
    """Section 4.1, on Figure 2c–d."""
    falls = {
        metric: compute_gain(select_by_seed(table, metric, 1000), select_by_seed(table, metric, 20))
        for metric in ("jaccard", "degree")
    }
    return combine_results(
        {f"fall in {metric}": judge_interval(fall, low=0, spec=".1%") for metric, fall in falls.items()}
    )


def judge_stated_correlation(_: pd.DataFrame) -> Result:
    """Table 3, from the numbers in Table 2."""
    rho, _p = compute_spearman(PAPER_TABLE["density"], PAPER_TABLE["n_star"])
    return Result(f"ρ = {rho:.2f}", Verdict.REPRODUCED if abs(rho - 0.75) < 0.005 else Verdict.NOT_REPRODUCED)


def judge_density_correlation(table: pd.DataFrame) -> Result:
    """Section 4.3, and the supplement, which calls the correlation strong and gives no p."""
    optima = summarize_optimal_n(table, "dataset")
    rho, _p = compute_spearman(optima["density"], optima["n_star"])
    ours = f"ρ = {rho:.2f}, with {optima['identified'].sum()} of the {len(optima)} n* identified"
    if rho > 0.5:
        return Result(ours, Verdict.REPRODUCED)
    return Result(ours, Verdict.NOT_REPRODUCED if rho <= 0 else Verdict.INCONCLUSIVE)


CLAIMS += [
    Claim(
        AUTHOR,
        Question.DENSITY,
        "The paper's n* and densities have a Spearman correlation of 0.75",
        "0.75",
        "ρ rounds to 0.75",
        "",
        "sparsity",
        (),
        judge_stated_correlation,
    ),
    Claim(
        AUTHOR,
        Question.DENSITY,
        "n* rises with density",
        "ρ = 0.75",
        "Spearman's ρ over the seven above 0.5; not reproduced if it is 0 or less",
        "n_sweep",
        "sparsity",
        tuple(NAMES),
        judge_density_correlation,
    ),
]


@register_claim(
    Question.HYBRID,
    "hybrid",
    "hybrid",
    "The hybrid's best λ is 1 in the long term",
    "1",
    "rs at step 800 under 2% above the best other λ's",
    metric="rs_last",
    heat=1.0,
    steps=800,
)
@register_claim(
    Question.HYBRID,
    "hybrid",
    "hybrid",
    "The hybrid's best λ is 0.8 in the short term",
    "0.8",
    "rs at step 0 under 2% above the best other λ's",
    metric="rs_start",
    heat=0.8,
    steps=800,
)
def judge_stated_heat(table: pd.DataFrame, metric: str, heat: float) -> Result:
    """Section 4.2. As there, the best λ is that of the mean over seeds."""
    best, excess = table.groupby("heat")[metric].mean().idxmin(), _judge_excess(table, metric, heat, parameter="heat")
    return Result(f"{best:g}; rs at {heat:g} is {excess.ours}", excess.verdict)


@register_claim(
    Question.HYBRID,
    "hybrid",
    "hybrid",
    "The hybrid's best λ moves toward heat conduction",
    "+0.2",
    "the seeds' best λ is higher at step 800 than at step 0",
    steps=800,
)
def judge_heat_trend(table: pd.DataFrame) -> Result:
    """Section 4.2."""
    first, last = (pivot_by_seed(table, metric, "heat").idxmin(axis=1) for metric in ("rs_start", "rs_last"))
    return judge_interval(compute_interval(last - first), low=0, spec="+.2f")


def _judge_gain(table: pd.DataFrame, n: int, **bounds: float) -> Result:
    """Judge the gain in rs of ARL(n) over ARL(1)."""
    return judge_interval(
        compute_gain(select_by_seed(table, "rs", n), select_by_seed(table, "rs", 1)), **bounds, spec=".1%"
    )


def _judge_change(table: pd.DataFrame, metric: str, n: int, **bounds: float) -> Result:
    """Judge the change in `metric` from step 0 under ARL(n)."""
    return judge_interval(
        compute_interval(select_by_seed(table, metric, n) - select_by_seed(table, f"{metric}_start", n)),
        **bounds,
        spec="+.3f",
    )


def _judge_excess(table: pd.DataFrame, metric: str, value: float, parameter: str = "n") -> Result:
    """Judge whether `metric` at `parameter` = `value`, interpolated, is within TOLERANCE of the best other value's."""
    rs = pivot_by_seed(table, metric, parameter).sort_index(axis=1)
    others = rs.drop(columns=value, errors="ignore")
    if others.empty or not rs.columns.min() <= value <= rs.columns.max():
        raise MissingRunError(f"the table's runs do not bracket {parameter} = {value:g}")
    interpolated = rs.apply(lambda seed: np.interp(value, rs.columns, seed), axis=1)
    return judge_interval(
        compute_interval(interpolated / others[others.mean().idxmin()] - 1), high=TOLERANCE, spec="+.1%"
    )


def _require_identified(table: pd.DataFrame, result: Result) -> Result:
    """Return `result`, made inconclusive unless n* is identified."""
    if select_optimal_n(table).identified:
        return result
    return Result(f"{result.ours}; n* is not identified", Verdict.INCONCLUSIVE)
