"""Figures that compare policies and recommenders, each drawn from one result table."""

from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsim.plots.layout import Panels, create_panels, describe_runs, draw_legend, escape_text
from recsim.plots.series import (
    GRAY,
    MARKERS,
    REFERENCE_LINE,
    assign_styles,
    compute_positions,
    draw_lines,
    draw_points,
    iterate_series,
    plot_panels,
)
from recsim.plots.xue import GINI, LONG_TERM_SCORE, RANKING_SCORE, plot_curves

LONG_TERM_RECALL = "Long-term Recall@20"


def plot_policies(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot both long-term Ranking Scores against the hit rate of the first ten steps, per policy and seed.

    A hit is a recommendation of one of the user's probe items. Once the user has such an item, rs ranks it last, and
    rs_classic excludes it.

    Parameters
    ----------
    table
        The result of `long_term`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return plot_panels(
        assign_styles(table, table["policy"]),
        ax,
        title=f"{describe_runs(table)}: one point per seed; lower right is better",
        x={"hit_rate_today": "Hit rate over the first ten steps"},
        y={"rs": f"{LONG_TERM_SCORE} (rs)", "rs_classic": "Its standard form (rs_classic)"},
        draw=draw_points,
    )


def plot_recommenders(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot each recommender's long-term Ranking Score and Gini coefficient under each policy, and those at step 0.

    Parameters
    ----------
    table
        The result of `long_term` for several recommenders.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    table = assign_styles(table.rename(columns={"recommender": "row"}), table["policy"])
    return plot_panels(
        table,
        ax,
        title=f"{describe_runs(table)}: recommenders in the long term, one point per seed",
        x={"rs": RANKING_SCORE, "gini": GINI},
        y={"row": ""},
        draw=_draw_changes,
        height=1.4 + 0.5 * table["row"].nunique(),
        share_y=True,
        ymargin=0.1,
    )


def _draw_changes(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Draw each run's `x` as a point, and its value at step 0 as a tick."""
    draw_points(ax, table, x, y)
    ax.scatter(table[f"{x}_start"], compute_positions(ax.yaxis, table, y), s=80, c=GRAY, marker="|", label="step 0")


def plot_reliance(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the long-term Ranking Score and Gini coefficient against the probability of following the recommender.

    Parameters
    ----------
    table
        The results of `long_term` for several values of `reliance`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return plot_panels(
        assign_styles(table, table["policy"]),
        ax,
        title=f"{describe_runs(table)}: mean and range over {table['seed'].nunique()} seeds",
        x={"reliance": "Probability of following the recommender"},
        y={"rs": LONG_TERM_SCORE, "gini": "Long-term Gini coefficient"},
        references={"rs": (table["rs_start"].mean(), "step 0"), "gini": (table["gini_start"].mean(), "step 0")},
    )


def plot_lorenz(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot Lorenz curves of item degrees. The further below the diagonal, the more links concentrate on few items.

    The recommender first runs without reranking, and then under each policy for the same number of steps.

    Parameters
    ----------
    table
        The results of `recsim.lorenz`, each labelled in the column `curve`.
    ax
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
    """
    title = f"{describe_runs(table)}: Lorenz curves without reranking, then under each policy (seed 0)"
    [ax] = create_panels(ax, title, "Fraction of items, least popular first", "Fraction of links")
    ax.plot([0, 1], [0, 1], label="equal degrees", **REFERENCE_LINE)
    draw_lines(ax, assign_styles(table, table["curve"]), "items", "links")
    return draw_legend([ax])


def plot_recovery(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the Ranking Score and the Gini coefficient when each policy starts after a run without reranking.

    Parameters
    ----------
    table
        The result of `aggregation.summarize_curves`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return plot_curves(table, ax, title_suffix=", after a late policy change")


def plot_metrics(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot each policy's long-term Ranking Score and Recall@20, and its hit rate over the first ten steps.

    A hit is a recommendation of one of the user's probe items.

    Parameters
    ----------
    table
        The result of `long_term` with the metric `recall`.
    ax
        Three Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    metrics = {
        "rs": f"{LONG_TERM_SCORE}\n(lower is better)",
        "recall": f"{LONG_TERM_RECALL}\n(higher is better)",
        "hit_rate_today": "Hit rate, first ten steps\n(higher is better)",
    }
    table = table.assign(row=table["policy"].str.replace("Control: .*", "Control", regex=True))
    title = f"{describe_runs(table.drop(columns='recommender'))}: {table['steps'].max()} steps, one point per seed"
    table = assign_styles(table, table["policy"])
    return plot_panels(table, ax, title, metrics, {"row": ""}, draw_points, height=2.8, share_y=True, ymargin=0.1)


def plot_tradeoff(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot long-term Recall@20 against the Gini coefficient and the Ranking Score, for each recommender and policy.

    A line joins one recommender's ARL(n) in order of n. Slots are the recommendations per user and step.

    Parameters
    ----------
    table
        The results of `long_term` with the metric `recall`, for each number of `slots`.
    ax
        One Axes for each number of slots, and one more. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    means = table.groupby(["slots", "recommender", "policy"], sort=False, as_index=False)[
        ["n", "gini", "rs", "recall"]
    ].mean()
    means = assign_styles(means, means["recommender"])
    means.loc[means.groupby("recommender")["n"].transform("count") == 0, "color"] = "black"  # the control has no line
    markers = dict(zip(means["policy"].unique(), cycle(MARKERS)))
    title = f"{describe_runs(table)}: means over {table['seed'].nunique()} seeds; upper left is better"
    views = [*((slots, "gini") for slots in means["slots"].unique()), (means["slots"].max(), "rs")]
    xlabels = [LONG_TERM_SCORE if x == "rs" else "Long-term Gini coefficient" for _, x in views]
    headings = [f"Slots: {slots}" for slots, _ in views]
    panels = create_panels(ax, title, xlabels, LONG_TERM_RECALL, headings, 4.2, share_y=True)
    for panel, (slots, x) in zip(panels, views, strict=True):
        rows = means[means["slots"] == slots]
        for curve, style in iterate_series(rows.dropna(subset="n").sort_values("n", kind="stable")):
            style.update(marker="", linewidth=1)
            panel.plot(curve[x], curve["recall"], **style)
        for policy, points in rows.groupby("policy", sort=False):
            panel.scatter(points[x], points["recall"], s=24, c=points["color"], marker=markers[policy])
            panel.scatter([], [], s=24, c="black", marker=markers[policy], label=escape_text(policy))
    return draw_legend(panels)


def plot_social_drift(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot each policy's long-term Ranking Score and Recall@20 under social influence, preference drift and controls.

    Parameters
    ----------
    table
        The results of `long_term` with the metric `recall`, for several audiences.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return plot_panels(
        assign_styles(table, table["policy"]),
        ax,
        f"{describe_runs(table.drop(columns='recommender'))}: audiences in the long term, one point per seed",
        {"rs": LONG_TERM_SCORE, "recall": LONG_TERM_RECALL},
        {"audience": ""},
        draw_points,
        height=1.4 + 0.5 * table["audience"].nunique(),
        share_y=True,
    )
