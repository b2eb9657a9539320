"""Aggregation of a sweep's rows over steps and over seeds."""

import pandas as pd

from recsim.simulation.metrics import METRIC_NAMES
from recsim.simulation.recommenders import Diffusion
from recsim.stats import compute_gain, compute_interval
from recsim.validation import check_range

# Fractions of a run's length. Of 500 steps, these are 0–50, 250–300, 450–500 and the last.
RS_WINDOWS = frozendict(rs_early=(0, 0.1), rs_middle=(0.5, 0.6), rs_late=(0.9, 1), rs_last=(1, 1))
INITIAL_METRICS = ["rs", "rs_classic", "gini", "hit_rate"]
LONG_TERM_COLUMNS = {"steps", *(f"{name}_start" for name in INITIAL_METRICS), "hit_rate_today", *RS_WINDOWS}


def long_term(runs: pd.DataFrame, since: float = 0.9) -> pd.DataFrame:
    """Average each run's metrics over its last steps.

    Parameters
    ----------
    runs
        A table from `sweep` or `simulate`. An added column is kept if it is constant within each run, and otherwise
        averaged if it is numeric.
    since
        The fraction of each run after which to average. The default covers steps 450–500 of 500.

    Returns
    -------
    DataFrame
        A row for each run. Further columns are `steps`; `rs`, `rs_classic`, `gini` and `hit_rate` at the first step
        (suffix `_start`); `hit_rate_today`, over the first ten steps; and `rs` over the first tenth (`rs_early`), the
        sixth tenth (`rs_middle`), the last tenth (`rs_late`) and at the last step (`rs_last`).
    """
    since, runs = check_range(since, "since", min_value=0, max_value=1), runs.reset_index(drop=True)
    run_ids = _assign_run_ids(runs, _find_key_columns(runs))
    step = runs["step"] - runs["step"].groupby(run_ids).transform("min")
    step_count = step.groupby(run_ids).transform("max")
    for name in LONG_TERM_COLUMNS.intersection(runs):
        if name != "steps" or not runs[name].eq(step_count).all():  # runs may be labelled with their own length
            raise ValueError(f"runs has a column {name!r}, which long_term also creates; rename yours")
    other_columns = runs.drop(columns=["step", *METRIC_NAMES], errors="ignore")
    constants = [name for name in other_columns if runs[name].groupby(run_ids).nunique(dropna=False).max() == 1]
    metrics = list(runs.drop(columns=["step", *constants]).select_dtypes(["number", "bool"]))

    def compute_means(columns: str | list[str], is_included: pd.Series) -> pd.DataFrame:
        return runs.loc[is_included, columns].groupby(run_ids).mean()

    def select_window(start: float, stop: float) -> pd.Series:
        return step.between((start * step_count).round(), (stop * step_count).round())

    table = runs[constants].assign(steps=step_count).groupby(run_ids).first()
    table = table.join(compute_means(metrics, select_window(since, 1)))
    table = table.join(compute_means(INITIAL_METRICS, step == 0).add_suffix("_start"))
    window_means = {name: compute_means("rs", select_window(*bounds)) for name, bounds in RS_WINDOWS.items()}
    return table.assign(hit_rate_today=compute_means("hit_rate", step < 10), **window_means)


def summarize_curves(runs: pd.DataFrame, by: str = "policy") -> pd.DataFrame:
    """Aggregate runs over seeds.

    Parameters
    ----------
    runs
        A table from `sweep`.
    by
        The column that names a curve. Any other column that distinguishes curves is appended to the name.

    Returns
    -------
    DataFrame
        A row for each `curve` and `step`, with the mean, minimum (`_low`) and maximum (`_high`) of `rs` and `gini`,
        and the mean `chance`. It names the `recommender` unless that is mass diffusion, and then also the `policy` if
        there are several recommenders.
    """
    runs = runs.reset_index(drop=True)
    curve = runs[by]
    for name in _find_key_columns(runs):
        if name != "seed" and runs[name].groupby(curve).nunique(dropna=False).max() > 1:
            curve = curve.astype(str) + f", {name} " + runs[name].map(str)
    functions = {"": "mean", "_low": "min", "_high": "max"}
    columns = {name + suffix: (name, function) for name in ("rs", "gini") for suffix, function in functions.items()}
    columns |= {"chance": ("chance", "mean"), "seeds": ("step", "size")}
    recommenders = set(runs.get("recommender", ()))
    if recommenders - {str(Diffusion())}:
        columns["recommender"] = "recommender", "first"
    if len(recommenders) > 1:
        columns["policy"] = "policy", "first"
    return runs.assign(curve=curve).groupby(["curve", "step"], sort=False).agg(**columns).reset_index()


def _find_key_columns(runs: pd.DataFrame) -> list[str]:
    """Return the columns that identify a run: those of `sweep`, and as few others as are needed."""
    options = ["recommender", "policy", "seed", "audience", "slots", "reliance", "refit_every"]
    keys = [name for name in options if name in runs]
    duplicate_count = runs.duplicated([*keys, "step"]).sum()
    other_columns = runs.drop(columns=[*keys, "step", *METRIC_NAMES], errors="ignore")
    for name in sorted(other_columns, key=lambda name: runs[name].nunique()) if duplicate_count else ():
        remaining_count = runs.duplicated([*keys, name, "step"]).sum()
        # A column that changes at every step also removes the duplicates, but by making each row a run.
        keeps_runs = _assign_run_ids(runs, [*keys, name]).value_counts().min() > 1 or runs["step"].nunique() == 1
        if remaining_count < duplicate_count and keeps_runs:
            keys, duplicate_count = [*keys, name], remaining_count
    if duplicate_count:
        raise ValueError("runs has different runs with the same labels; add a column that distinguishes them")
    return keys


def _assign_run_ids(runs: pd.DataFrame, keys: list[str]) -> pd.Series:
    return runs.groupby(keys, sort=False, dropna=False).ngroup() if keys else pd.Series(0, runs.index)


def pivot_by_seed(table: pd.DataFrame, measure: str, of: str = "n") -> pd.DataFrame:
    """Return one metric of a `long_term` table, with a row for each seed and a column for each value of column `of`.

    Runs without that hyperparameter are dropped.
    """
    table = table[["seed", of, measure]].dropna(subset=of)
    if table.duplicated(["seed", of]).any():
        raise ValueError(f"table has several runs for one {of} and seed; filter it to one recommender, for example")
    if of == "n":
        table = table.astype({"n": int})  # missing values made the column float
    return table.pivot(index="seed", columns=of, values=measure)[table[of].unique()]


def summarize_gains(table: pd.DataFrame, of: str = "policy") -> pd.DataFrame:
    """Format mean metrics and gains for display.

    Parameters
    ----------
    table
        A table from `long_term`.
    of
        The column to compare by. Gains are relative to its first value, and paired by seed.
    """
    rs, classic, hit_rate = (pivot_by_seed(table, name, of) for name in ("rs", "rs_classic", "hit_rate_today"))
    intervals = {
        "rs": [f"{compute_interval(rs[label]):.3f}" for label in rs],
        "gain": [f"{compute_gain(rs[label], rs.iloc[:, 0]):.1%}" for label in rs],
        "gain by rs_classic": [f"{compute_gain(classic[label], classic.iloc[:, 0]):.1%}" for label in rs],
    }
    means = table.groupby(of, sort=False)[["rs_classic", "held", "gini"]].mean().assign(hit_rate_today=hit_rate.mean())
    return pd.DataFrame(intervals, index=rs.columns).join(means.round(3))
