"""Our own findings, from methods that the papers did not use. These rows have no verdict."""

from functools import partial

import pandas as pd

from claims.correlation import correlate_with_density
from claims.rule import Claim, MissingRunError, Question, Result, format_parts, format_ratios, select_by_seed
from recsim import MMR, Diffusion, EpsilonGreedy, Popularity, Proportional
from recsim.experiments import optimal_n
from recsim.io.datasets import DATED, NAMES
from recsim.simulation.plugins import get_label
from recsim.stats import Interval, compute_gain, compute_interval


def compare_conventions(table: pd.DataFrame) -> Result:
    """Report ARL(300)'s gain under each convention for ranking acquired probe links."""
    gains = {
        reading: compute_gain(select_by_seed(rows, "rs", 300), select_by_seed(rows, "rs", 1))
        for reading, rows in table.groupby("reading", sort=False)
    }
    return Result(format_parts(gains, ".1%"))


def compare_hit_rates(table: pd.DataFrame) -> Result:
    """Report the hit rate of the first ten steps under ARL(1) and ARL(300)."""
    baseline, arl = select_by_seed(table, "hit_rate_today", 1), select_by_seed(table, "hit_rate_today", 300)
    return Result(f"{baseline.mean():.1%} → {arl.mean():.1%}, a loss of {compute_gain(arl, baseline):.1%}")


def describe_correlation(table: pd.DataFrame, column: str) -> Result:
    """Report the correlation of n* with density over the values of `column`."""
    parts = {}
    for row in correlate_with_density(optimal_n.summarize_optimal_n(table, column)).itertuples():
        statistics = f"ρ = {row.rho:.2f}, p = {row.p:.3f}" if pd.notna(row.rho) else "no correlation can be given"
        parts[f"{row.networks} ({row.size})"] = statistics
    return Result(format_parts(parts))


def compare_proportional(table: pd.DataFrame) -> Result:
    """Report the gain over the best ARL of `Proportional()`, and of the same policy on popularity scores."""
    paper_runs, control_runs = table[table["as_in_paper"]], table[table["recommender"] == get_label(Popularity())]
    if paper_runs.empty or control_runs.empty:
        raise MissingRunError("the table lacks the runs of the paper's model or those of the control")
    arl_runs = paper_runs.dropna(subset="n").drop_duplicates(["n", "seed"])
    n = arl_runs.groupby("n")["rs"].mean().idxmin()
    gains = {}
    for name, runs in {"Proportional()": paper_runs, "the control": control_runs}.items():
        for metric in ("rs", "rs_classic"):
            scores = select_by_seed(runs, metric, Proportional().balance, "balance")
            gains[f"{name}, {metric}"] = compute_gain(scores, select_by_seed(arl_runs, metric, n))
    return Result(f"against ARL({n:g}); {format_parts(gains, '.1%')}")


def compare_replays(table: pd.DataFrame) -> Result:
    """Report the recall ÷ mass diffusion's of the best policies in the paper's model, and of the controls."""
    ratios = table.groupby("setting")["ratio"].agg(format_ratios)
    return Result(format_parts(ratios[["ARL(300)", "Proportional", "bestsellers", "recent bestsellers"]]))


def compare_advice(table: pd.DataFrame) -> Result:
    """Report the recall ÷ mass diffusion's of the candidates that `recsim.advise` selects."""
    latest = table[table["cut"] == "latest"].set_index("dataset")
    highest, balanced = (latest.loc[latest[f"chosen_as_{goal}"], "ratio"] for goal in ("most_found", "balanced"))
    control = latest.loc[latest["setting"] == "recent bestsellers", "ratio"]
    parts = {"most found": highest, "balanced": balanced, "most found ÷ recent bestsellers": highest / control}
    return Result(format_parts({name: format_ratios(ratios) for name, ratios in parts.items()}))


def select_control(table: pd.DataFrame, metric: str) -> pd.Series:
    """Return each seed's `metric` for the control, which is `Proportional()` on popularity scores."""
    return select_by_seed(table, metric, Proportional().balance, "balance")


def compute_change(values: pd.Series, baseline: pd.Series) -> Interval:
    """Return mean(values) / mean(baseline) - 1, with its interval."""
    gain = compute_gain(values, baseline)
    return Interval(-gain.value, -gain.high, -gain.low)


def compare_recall(table: pd.DataFrame) -> Result:
    """Report the long-term Recall@20 of ARL(20), ARL(300) and the control, and its change from ARL(1)'s."""
    baseline = select_by_seed(table, "recall", 1)
    recalls = {f"ARL({n})": select_by_seed(table, "recall", n) for n in (20, 300)}
    recalls["the control"] = select_control(table, "recall")
    parts = {f"plain, after {table['steps'].iloc[0]} steps": f"{compute_interval(baseline):.3f}"}
    for name, recall in recalls.items():
        parts[name] = f"{recall.mean():.3f}, a change of {compute_change(recall, baseline):+.1%}"
    return Result(format_parts(parts))


def compare_recommenders(table: pd.DataFrame, parameter: str, value: float) -> Result:
    """Report, with five slots, the effect on each recommender of the policy whose `parameter` equals `value`."""
    table = table[table["slots"] == 5]
    parts = {}
    for recommender, runs in table.groupby("recommender", sort=False):
        is_control = recommender == get_label(Popularity())
        baseline_runs = table[table["recommender"] == get_label(Diffusion())] if is_control else runs
        rs, recall = (
            select_control(runs, metric) if is_control else select_by_seed(runs, metric, value, parameter)
            for metric in ("rs", "recall")
        )
        gain = compute_gain(rs, select_by_seed(baseline_runs, "rs", 1))
        change = compute_change(recall, select_by_seed(baseline_runs, "recall", 1))
        name = "the control" if is_control else recommender.partition("(")[0].strip()
        parts[name] = f"gain {gain:.0%}, Recall@20 {change:+.0%}"
    return Result(format_parts(parts))


def compare_audiences(table: pd.DataFrame, audiences: tuple[str, ...]) -> Result:
    """Report the gain of ARL(100) and of the control over the plain recommender, with each of `audiences`."""
    parts = {}
    for audience in audiences:
        runs = table[table["audience"] == audience]
        baseline = select_by_seed(runs, "rs", 1)
        gain = compute_gain(select_by_seed(runs, "rs", 100), baseline)
        parts[audience] = f"{gain:.1%}, the control {compute_gain(select_control(runs, 'rs'), baseline):.1%}"
    return Result(format_parts(parts))


_create_finding = partial(Claim, author="recsim", stated="", datasets=("movielens",))
SPEARMAN_RULE = "Spearman's ρ with its exact p, over all and over those whose n* is identified"
RECALL_RULE = "later links found in ten rounds of five offers; geometric mean and range over the logs"

CLAIMS = [
    _create_finding(
        question=Question.SCORE,
        text="The size of ARL(300)'s gain, by where held probe links are ranked",
        rule="gain over steps 250–500",
        table="readings",
        figure="readings",
        evaluate=compare_conventions,
    ),
    _create_finding(
        question=Question.COST,
        text="The hit rate of the plain recommender, and of ARL(300)",
        rule="share of the items served in the first ten steps that are probe links",
        table="long_term",
        figure="metrics",
        evaluate=compare_hit_rates,
    ),
    _create_finding(
        question=Question.DENSITY,
        text="How well seven networks show that n* rises with density",
        rule=SPEARMAN_RULE,
        table="n_sweep",
        figure="sparsity",
        datasets=tuple(NAMES),
        evaluate=partial(describe_correlation, column="dataset"),
    ),
    _create_finding(
        question=Question.DENSITY,
        text="n* against density when one network is thinned",
        rule=SPEARMAN_RULE,
        table="thinning",
        figure="thinning",
        evaluate=partial(describe_correlation, column="share"),
    ),
    *(
        _create_finding(
            question=Question.POLICIES,
            text="The gain of Proportional() over the best ARL, beside a control that ignores the user",
            rule="gain over steps 450–500 with users who take every item; the control draws from bestsellers' scores",
            table="policies",
            figure="policies",
            datasets=(name,),
            evaluate=compare_proportional,
        )
        for name in ("movielens", "netflix", "epinions", "douban")
    ),
    _create_finding(
        question=Question.OTHER_METRICS,
        text="ARL's effect on Recall@20 with mass diffusion, beside a control that ignores the user",
        rule="mean over the last tenth of the steps; the control is Proportional() on bestsellers' scores",
        table="metrics",
        figure="metrics",
        evaluate=compare_recall,
        conditions={},  # the result states its number of steps
    ),
    *(
        _create_finding(
            question=Question.OTHER_METRICS,
            text=f"The effect of {name} on each recommender, beside a control that ignores the user",
            rule="gain in rs and change in Recall@20 from the plain recommender, over steps 18–20 with five slots "
            "and a fit every fourth step; the control is compared with plain mass diffusion",
            table="tradeoff",
            figure="tradeoff",
            evaluate=partial(compare_recommenders, parameter=parameter, value=value),
            conditions={"profile": "paper"},
        )
        for name, parameter, value in [
            ("ARL(300)", "n", 300),
            ("MMR", "relevance_weight", MMR().relevance_weight),
            ("EpsilonGreedy", "epsilon", EpsilonGreedy().epsilon),
        ]
    ),
    *(
        _create_finding(
            question=Question.SOCIAL_DRIFT,
            text=f"The gain of ARL(100) under {audiences[0]}, and without it",
            rule="gain over steps 135–150 in our own user model, on the active users who have an active friend; "
            "the control is Proportional() on bestsellers' scores",
            table="social_drift",
            figure="social_drift",
            datasets=("santa-barbara",),
            evaluate=partial(compare_audiences, audiences=audiences),
            conditions={"steps": 150},
        )
        for audiences in [
            ("social influence", "permuted friends", "no influence"),
            ("preference drift", "fixed preferences", "relative preference drift", "fixed relative preferences"),
        ]
    ),
    *(
        _create_finding(
            question=Question.SELECTIVE_USERS,
            text=text,
            rule=RECALL_RULE,
            table=table,
            figure=table,
            datasets=tuple(DATED),
            evaluate=evaluate,
        )
        for text, table, evaluate in [
            (
                "What the paper's winners and the controls find, as a ratio to mass diffusion",
                "audiences",
                compare_replays,
            ),
            (
                "What the settings that recsim.advise chooses find, as a ratio to mass diffusion",
                "advice",
                compare_advice,
            ),
        ]
    ),
]
