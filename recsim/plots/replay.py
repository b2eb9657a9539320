"""Figures of offline replays against users' later interactions, each drawn from one result table."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsim.plots.layout import Panels, create_panels, describe_runs, draw_legend, escape_text
from recsim.plots.series import (
    GRAY,
    HIGHLIGHT,
    REFERENCE_LINE,
    assign_styles,
    compute_positions,
    draw_points,
    plot_panels,
)

SELECTIONS = {
    "chosen_as_most_found": ("selected for the highest recall", "o"),
    "chosen_as_balanced": ("selected for recall at no higher Gini", "s"),
}
# Expands the axis near 1: random recommendations have a Gini coefficient near 0, and most others one near 1.
GINI_SCALE = (lambda gini: -np.log(np.maximum(1.05 - gini, 1e-9)), lambda position: 1.05 - np.exp(-position))
GINI_TICKS = [0, 0.4, 0.6, 0.8, 0.9, 0.95, 1]


def plot_advice(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot each candidate's recall of users' later interactions against the Gini coefficient of its item exposure.

    With timestamps, candidates are selected at earlier cutoffs and tested at the latest. Controls are gray. The dotted
    lines cross at the baseline, and a gray line joins Blend's values of crowd.

    Parameters
    ----------
    table
        The `table` of the result of `recsim.advise`.
    ax
        Two Axes, or one if the table has no earlier cutoffs. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    # The candidates of one fitted Blend differ only in `crowd`, and form one series.
    labels = table["setting"].where(table["crowd"].isna(), table["recommender"] + " with Blend, by crowd")
    table = assign_styles(table.drop(columns=["recommender", "policy"]), labels)
    table["color"] = table["kind"].map({"current": "black", "control": GRAY}).fillna(table["color"])
    is_validation = table["cut"].str.startswith("earlier")
    candidates = table[is_validation].groupby(
        ["label", "color", "style_index", "setting", "kind", *SELECTIONS], sort=False, as_index=False
    )
    splits = (
        {"Validation: mean of earlier cutoffs": candidates[["exposure_gini", "ratio"]].mean()}
        if is_validation.any()
        else {}
    )
    test_heading = "Random split: no advice" if table["cut"].eq("random").any() else "Test: latest cutoff, 95% CI"
    splits[test_heading] = table[~is_validation]

    title = f"{describe_runs(table)}: recall against exposure; upper left is better"
    axis_labels = "Gini of item exposure\n(nonlinear scale; lower is more even)", "Recall ÷ the current recommender's"
    panels = create_panels(ax, title, *axis_labels, heading=list(splits), height=4.2, share_y=True)
    for panel, rows in zip(panels, splits.values(), strict=True):
        _draw_candidates(panel, rows)
    return draw_legend(panels).figure


def _draw_candidates(ax: Axes, rows: pd.DataFrame) -> None:
    """Draw the candidates of one split, mark the selected ones, and draw crosshairs through the current one."""
    for _, series in rows.sort_values("exposure_gini").groupby("label"):
        ax.plot(series["exposure_gini"], series["ratio"], color="#BBBBBB", zorder=0)
    draw_points(ax, rows, "exposure_gini", "ratio")
    for column, (label, marker) in SELECTIONS.items():
        if rows[column].any():
            ax.scatter("exposure_gini", "ratio", data=rows[rows[column]], marker=marker, label=label, **HIGHLIGHT)
    ax.axhline(1, zorder=0, **REFERENCE_LINE)
    ax.axvline(rows.loc[rows["kind"] == "current", "exposure_gini"].item(), zorder=0, **REFERENCE_LINE)
    ax.set_xscale("function", functions=GINI_SCALE)
    ax.set(xticks=GINI_TICKS, xticklabels=GINI_TICKS, xlim=(-0.1, 1.005))


def plot_audiences(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the long-term Ranking Score with obedient users, and the recall and exposure with selective users.

    Obedient users accept every recommendation, and selective users only items that they chose later in the log.
    Exposure is the distribution of recommendations over the items.

    Parameters
    ----------
    table
        The `audiences` table: `setting`, `kind`, `rs`, `ratio` (of recall) and `exposure_gini`. Its first row is
        the baseline.
    ax
        Three Axes to draw on. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    title = f"{describe_runs(table)}: the same candidates under two user models"
    metrics = {
        "rs": "Long-term Ranking Score\n(lower is better)",
        "ratio": "Recall ÷ baseline's\n(higher is better)",
        "exposure_gini": "Gini of exposure\n(lower is more even)",
    }
    return plot_panels(
        assign_styles(table, table["kind"]),
        ax,
        title,
        metrics,
        {"setting": ""},
        _draw_bars,
        references={metric: (table[metric].iloc[0], table["setting"].iloc[0]) for metric in metrics},
        heading=["Obedient users", "Selective users", "Selective users"],
        height=1.4 + 0.25 * len(table),
        share_y=True,
    )


def _draw_bars(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Draw one horizontal bar per row, in its series' color."""
    positions = compute_positions(ax.yaxis, table, y)
    ax.barh(positions, table[x], color=table["color"], label=table["label"].map(escape_text).tolist())
