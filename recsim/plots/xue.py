"""The figures of Xue et al. (2019), each drawn from one result table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsim.experiments import aggregation, optimal_n
from recsim.io import datasets
from recsim.plots.layout import Panels, create_panels, describe_runs, draw_legend, escape_text
from recsim.plots.series import (
    COLORS,
    GRAY,
    HIGHLIGHT,
    REFERENCE_LINE,
    assign_styles,
    draw_lines,
    draw_points,
    plot_panels,
)
from recsim.stats import compute_gain

RANKING_SCORE = "Ranking Score (lower is better)"
LONG_TERM_SCORE = "Long-term Ranking Score"
GINI = "Gini coefficient of item degrees"
DENSITY = "Density: links ÷ (users × items)"
LINK_STYLES: dict[str, dict[str, Any]] = {
    "kept": {"color": GRAY, "linewidth": 1},
    "dropped": {"color": COLORS[3], "linewidth": 2, "linestyle": "--"},
    "gained": {"color": COLORS[2], "linewidth": 2},
}


def plot_toy(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot a toy network, one user's ranked list, and the network one step later.

    Parameters
    ----------
    table
        The `toy` table: `user`, `item`, `fate` (kept, dropped or gained), and `score` for one user's items.
    ax
        Three Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    ranking = table.dropna(subset="score").sort_values("score")
    before, middle, after = create_panels(
        ax,
        title="One step on a synthetic toy network",
        xlabel=["", "Score", ""],
        ylabel="",
        heading=[
            "Step 0: dashed links are removed",
            f"{ranking['user'].iloc[0]}'s list: ARL selects green",
            "Step 1: green links are new",
        ],
        xmargin=0.4,
    )
    _draw_network(before, table, ["kept", "dropped"])
    _draw_network(after, table, ["kept", "gained"])
    colors = np.where(ranking["fate"] == "gained", COLORS[2], "#BBBBBB")
    bars = middle.barh(ranking["item"].map(escape_text), ranking["score"], color=colors)
    middle.bar_label(bars, fmt="%.3f", padding=2)
    return middle.figure.figure


def _draw_network(ax: Axes, table: pd.DataFrame, fates: list[str]) -> None:
    """Draw the users on the left, the items on the right, and the links whose `fate` is one of `fates`."""
    ranks = table[["user", "item"]].rank(method="dense")
    positions = (1 - ranks) / (ranks.max() - 1)
    for x, side, marker, alignment in ((0, "user", "o", "right"), (1, "item", "s", "left")):
        for name, y in positions[side].groupby(table[side]).first().items():
            ax.plot(x, y, marker, color=COLORS[x], markersize=9, zorder=3)
            ax.text(1.3 * x - 0.15, y, escape_text(name), ha=alignment, va="center")
    for fate in fates:
        ax.plot([0, 1], positions[table["fate"] == fate].T, **LINK_STYLES[fate])
    ax.set_axis_off()


def plot_degrees(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the fraction of users, and of items, with at least each degree.

    Parameters
    ----------
    table
        The `degrees` table: `dataset`, `side` (users or items), `degree` and `count`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    table = assign_styles(table, table["dataset"].map(datasets.get_title)).sort_values("degree", ascending=False)
    counts = table.groupby(["dataset", "side"])["count"]
    tails = table.assign(fraction=counts.cumsum() / counts.transform("sum")).query("degree > 0")
    panels = create_panels(
        ax,
        "Degree distributions",
        ["User degree", "Item degree"],
        "Fraction with at least that degree",
        xscale="log",
        yscale="log",
    )
    for panel, side in zip(panels, ("users", "items"), strict=True):
        draw_lines(panel, tails[tails["side"] == side].sort_values("style_index"), "degree", "fraction")
        panel.minorticks_off()  # log axes have many, which are slow to draw
    return draw_legend(panels)


def plot_curves(table: pd.DataFrame, ax: Panels = None, title_suffix: str = "") -> Figure:
    """Plot the Ranking Score at each step, and the Gini coefficient, which rises as links concentrate on few items.

    ARL(n=1) is the recommender without reranking. Chance is the score of a recommender that ranks at random.

    Parameters
    ----------
    table
        The result of `aggregation.summarize_curves`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.
    title_suffix
        Text that follows the data set's name in the title.

    Returns
    -------
    Figure
    """
    return plot_panels(
        assign_styles(table, table["curve"]),
        ax,
        title=f"{describe_runs(table)}{title_suffix}: mean and range over {table['seeds'].max()} seeds",
        x={"step": "Step"},
        y={"rs": RANKING_SCORE, "gini": GINI},
        references={"rs": (table["chance"].iloc[0], f"chance at step {table['step'].iloc[0]}")},
    )


def plot_nth_items(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the degree of the item at rank n, and its similarity to the item at rank 1.

    Parameters
    ----------
    table
        The `nth_items` table: `n`, `jaccard` and `degree`, with one row per n and seed.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return plot_panels(
        assign_styles(table[table["n"] > 1], "mean and range over seeds"),
        ax,
        title=f"{describe_runs(table)}: the item at rank n, at step 0",
        x={"n": "n"},
        y={"jaccard": "Jaccard index with the item at rank 1", "degree": "Degree"},
        references={"jaccard": (0, ""), "degree": (0, "")},
    )


def plot_short_term(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the increase in the Ranking Score at step 0 when ARL(n) reranks the recommender's list.

    Parameters
    ----------
    table
        The `short_term` table: `n`, `seed`, `rs_own` and `rs_swapped`.
    ax
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
    """
    # Paired by seed, since two seeds may differ by far more than the two lists do.
    table = table.assign(increase=table["rs_swapped"] / table["rs_own"] - 1)
    return plot_panels(
        assign_styles(table, "ranks 1 and n swapped"),
        ax,
        title=f"{describe_runs(table)}: step 0, mean and range over {table['seed'].nunique()} seeds",
        x={"n": "n"},
        y={"increase": "Increase in Ranking Score\n(lower is better)"},
        references={"increase": (0, f"the recommender's own list, at {table['rs_own'].mean():.3f}")}
        | ({"n": (300, "the paper's n = 300")} if describe_runs(table) == datasets.get_title("movielens") else {}),
    )


def plot_readings(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot ARL's gain under each convention for ranking the probe links that a user already has.

    Parameters
    ----------
    table
        The `readings` table: `reading`, `n`, `seed` and `rs`.
    ax
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
    """
    n = table["n"].max()
    groups = table.groupby(list(table.filter(["reading", "recommender"])), sort=False)
    scores = [aggregation.pivot_by_seed(rows, "rs") for _, rows in groups]
    gains = pd.DataFrame([compute_gain(rs[n], rs[1]) for rs in scores], columns=["gain", "gain_low", "gain_high"])
    gains = assign_styles(gains.join(groups.size().reset_index(name="run_count")), "mean and 95% CI")
    is_headline = describe_runs(table) == datasets.get_title("movielens") and n == 300
    panel = plot_panels(
        gains,
        ax,
        title=f"{describe_runs(table)}: the gain under each ranking convention",
        x={"gain": f"Gain of ARL({n}) over ARL(1)"},
        y={"reading": "Rank of acquired probe links"},
        draw=draw_points,
        references={"gain": (0.38, "the paper's 38%")} if is_headline else {},
    )
    panel.axvline(0, color="black", linewidth=0.6)
    return panel


def plot_hybrid(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the hybrid's Ranking Score against λ, at the first step and at the last.

    Parameters
    ----------
    table
        The result of `long_term` for a sweep over `Diffusion(heat)`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    first_heat, last_heat = table.groupby("heat")[["rs_start", "rs_last"]].mean().idxmin()
    table = table.drop(columns="recommender")
    return plot_panels(
        assign_styles(table, f"mean and range over {table['seed'].nunique()} seeds"),
        ax,
        title=f"{describe_runs(table)}: the hybrid",
        x={"heat": "λ (0: mass diffusion, 1: heat conduction)"},
        y={"rs_start": RANKING_SCORE, "rs_last": RANKING_SCORE},
        heading=[f"Step 0: best at λ = {first_heat:g}", f"Step {table['steps'].max()}: best at λ = {last_heat:g}"],
    )


def plot_n_sweep(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the long-term Ranking Score of ARL(n) against n. Its minimum is at n*.

    Parameters
    ----------
    table
        The result of `long_term` for a sweep over `ARL(n)` that includes n = 1.
    ax
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
    """
    best = optimal_n.select_optimal_n(table)
    outcome = f"n* = {best.n}" if best.identified else "n* is not identified"
    [ax] = create_panels(ax, f"{describe_runs(table)}: {outcome}", "n", LONG_TERM_SCORE)
    draw_lines(ax, assign_styles(table, f"mean and range over {table['seed'].nunique()} seeds"), "n", "rs")
    ax.plot(table.groupby("n")["chance"].mean(), label="chance on the evolved network", **REFERENCE_LINE)
    ax.axhline(table.query("n == 1")["rs"].mean(), color=COLORS[1], linestyle="--", label="no reranking, ARL(1)")
    ax.axvspan(best.low, best.high, color=COLORS[2], alpha=0.12, linewidth=0, label="within 2% of the best")
    if "dataset" in table and table["dataset"].iloc[0] in datasets.NAMES:
        paper_n = datasets.read_paper_table().loc[table["dataset"].iloc[0], "n_star"]
        ax.axvline(paper_n, color=COLORS[3], linestyle="-.", label="the paper's n*")
    return draw_legend([ax])


def plot_n_by_step(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Plot the n whose ARL(n) has the lowest Ranking Score, at each step.

    Parameters
    ----------
    table
        The `n_by_step` table: `step`, `n`, `low`, `high`, `n_star` and `identified`.
    ax
        The Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Axes
    """
    [ax] = create_panels(ax, f"{describe_runs(table)}: the n with the lowest mean Ranking Score", "Step", "n")
    ax.scatter("step", "n", data=table, color=COLORS[0], s=5, linewidth=0, label="best n at that step")
    ax.fill_between("step", "low", "high", data=table, color=COLORS[0], alpha=0.15, lw=0, label="score within 2%")
    label = "long-term n*" if table["identified"].iloc[0] else "long-term best (not identified)"
    ax.axhline(table["n_star"].iloc[0], color=COLORS[1], linestyle="--", label=label)
    return draw_legend([ax])


def plot_sparsity(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the paper's n* and ours against each network's density, with Spearman's ρ.

    Stack Exchange stands in for Stack Overflow.

    Parameters
    ----------
    table
        The result of `optimal_n.summarize_optimal_n` by `dataset`, with the column `paper_n_star`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    paper_rho, our_rho = table[["density", "paper_n_star", "n_star"]].corr("spearman")["density"].iloc[1:]
    left, right = create_panels(
        ax,
        title="n* on seven networks (ours are stand-ins, except MovieLens)",
        xlabel=DENSITY,
        ylabel="n*",
        heading=[f"The paper's: ρ = {paper_rho:.2f}", f"Ours, with the range within 2%: ρ = {our_rho:.2f}"],
        share_y=True,
    )
    table = assign_styles(table, table["dataset"].replace(dict(datasets.NAMES)))
    paper = table.drop(columns=["low", "high"]).assign(n_star=table["paper_n_star"], identified=True)
    for panel, optima in (left, paper), (right, table):
        _draw_optima(panel, optima, [0.002, 0.005, 0.01, 0.02])
    return draw_legend([left, right])


def plot_thinning(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the long-term Ranking Score against n, and n* against density, as one network's links are subsampled.

    Parameters
    ----------
    table
        The results of `long_term` for sweeps over `ARL(n)`, with the columns `share` and `density`.
    ax
        Two Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    left, right = create_panels(
        ax, f"{describe_runs(table)}, thinned", ["n", DENSITY], [LONG_TERM_SCORE, "n*, with the range within 2%"]
    )
    optima = optimal_n.summarize_optimal_n(table, "share").sort_values("share", ascending=False)
    optima = assign_styles(optima, optima["share"].map(lambda share: f"{100 * share:g}% of links"))
    means = table.groupby(["share", "n"], as_index=False)["rs"].mean()
    draw_lines(left, optima.merge(means, on="share"), "n", "rs")
    _draw_optima(right, optima, optima["density"].tolist())
    return draw_legend([left, right])


def _draw_optima(ax: Axes, optima: pd.DataFrame, ticks: list[float]) -> None:
    """Draw each n* and its range against density, on a log scale with `ticks`. Circle those that are not identified."""
    draw_points(ax, optima.rename(columns={"low": "n_star_low", "high": "n_star_high"}), "density", "n_star")
    ax.scatter("density", "n_star", data=optima[~optima["identified"]], label="n* is not identified", **HIGHLIGHT)
    ax.set(xscale="log", xticks=ticks, xticklabels=[f"{tick:.2g}" for tick in ticks], xmargin=0.1, ymargin=0.08)
    ax.minorticks_off()
