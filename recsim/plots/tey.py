"""The cold-start figures, each drawn from one result table. Intervals are 95% bootstrap intervals over users."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from recsim.coldstart.methods import NO_CATEGORIES_NOTE
from recsim.plots.layout import Panels, create_panels, draw_legend
from recsim.plots.series import REFERENCE_LINE, assign_styles, draw_points

MRR_RATIO = "mrr_ratio", "MRR ÷ popularity's, 95% CI"
METHOD_LABELS = {
    "learned": "learned (ours)",
    "tey": "tey (reconstructed)",
    "recent": "recent popularity",
    "ceiling": "test year's popularity (ceiling)",
}
INDIRECT_PARTS = "both indirect parts"
TEST_HEADINGS = {
    "scenario 1": "Scenario 1: with history",
    "scenario 2": "Scenario 2: new users",
    "new places": "New businesses only",
}


def plot_cold_start_methods(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot each method's mean reciprocal rank (MRR) of the best-ranked business that a user reviews later.

    Parameters
    ----------
    table
        The `cold_start_methods` table, with one row per `test` and `method`.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return _plot_tests(
        assign_styles(table, ""),
        ax,
        title="mean reciprocal rank among all candidates",
        x=("mrr", "MRR, 95% CI"),
        y=("method", ""),
        xlim=(0, 1.05 * table[["mrr", "mrr_high"]].max(axis=None)),
    )


def plot_cold_start_alpha(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the reconstructed method's MRR ÷ popularity's, as α moves its weight from friends to popularity.

    Parameters
    ----------
    table
        The `cold_start_alpha` table, with one row per `test` and `alpha`.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return _plot_tests(
        assign_styles(table, ""),
        ax,
        title="the reconstructed method by α",
        x=("alpha", "α (0: friends, 1: popularity)"),
        y=MRR_RATIO,
    )


def plot_cold_start_parts(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the reconstructed method's MRR with each component ÷ without it. The table holds the inverse ratios.

    Parameters
    ----------
    table
        The `cold_start_parts` table, with one row per `test` and `method`.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    table = table[table["method"] != "tey"]
    gains = table.assign(
        method=table["method"].str.removeprefix("without "),
        mrr_ratio=1 / table["mrr_ratio"],
        mrr_ratio_low=1 / table["mrr_ratio_high"],
        mrr_ratio_high=1 / table["mrr_ratio_low"],
    )
    is_claim = gains["method"] == INDIRECT_PARTS
    return _plot_tests(
        assign_styles(gains, is_claim.map({False: "one component", True: "friends of friends and sentinels together"})),
        ax,
        title="gain from each component of the reconstructed method; above 1, it helps",
        x=("mrr_ratio", "MRR with ÷ without,\n95% CI"),
        y=("method", ""),
        baseline="no effect",
    )


def plot_cold_start_friends(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the two social methods' MRR ÷ popularity's, by the user's number of friends with history.

    Parameters
    ----------
    table
        The `cold_start_friends` table, with one row per `test`, `friends` and `method`.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return _plot_gains(table, ax, "gain over popularity by number of friends", table["friends"], "Friends with history")


def plot_cold_start_years(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the two social methods' MRR ÷ popularity's, by the year of the cutoff.

    Parameters
    ----------
    table
        The `cold_start_years` table, with one row per `test`, `cut` and `method`.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    return _plot_gains(table, ax, "gain over popularity by year", table["cut"].str[:4], "Cutoff year")


def plot_cold_start_spread(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot the MRR of the 20 users in each table of Tey et al., and the range of our MRR over samples of 20 users.

    Parameters
    ----------
    table
        The `cold_start_spread` table: `town`, `test`, `table` and `mean`, and `low` and `high` for our methods.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    table = table.sort_values("low", key=pd.isna, kind="stable")  # the paper's rows go last
    is_paper = table["low"].isna()
    table = table.assign(
        method=table["table"].mask(is_paper, "the paper's tables"), mean_low=table["low"], mean_high=table["high"]
    )
    return _plot_tests(
        assign_styles(table, is_paper.map({False: "ours", True: "Tey et al."})),
        ax,
        title="95% of our means of 20 users, and the paper's (other data and protocol)",
        x=("mean", "MRR (ours: one target among five)"),
        y=("method", ""),
        xlim=(0.2, 1),
    )


def plot_cold_start_towns(table: pd.DataFrame, ax: Panels = None) -> Figure:
    """Plot each method's MRR ÷ popularity's, by town and year. Right of the dotted line is better than popularity.

    Parameters
    ----------
    table
        The `cold_start_towns` table, with one row per `town`, `cut`, `test` and `method`.
    ax
        One Axes for each value of `test`. By default, a new pyplot figure is created.

    Returns
    -------
    Figure
    """
    table = _assign_method_styles(table[table["method"] != "popularity"])
    table["row"] = table["town"] + " " + table["cut"].str[:4]
    return _plot_tests(
        table,
        ax,
        title="every method by cutoff year",
        x=MRR_RATIO,
        y=("row", ""),
        height=1.5 + table["row"].nunique() / 2,
        xlim=(-0.05, 1.05 * table[["mrr_ratio", "mrr_ratio_high"]].max(axis=None)),
        ymargin=0.02,
    )


def _plot_tests(
    table: pd.DataFrame,
    ax: Panels,
    title: str,
    x: tuple[str, str],
    y: tuple[str, str],
    baseline: str = "popularity",
    **options: Any,
) -> Figure:
    """Plot one panel per `test`. `x` and `y` are each a column and its axis label; see `create_panels` for `options`.

    A reference line marks the value of the method `baseline`, which is 1 if the table has no row for it.
    """
    tests = dict(list(table.groupby("test", sort=False)))
    headings = [TEST_HEADINGS.get(test, test) + _format_sample_size(rows) for test, rows in tests.items()]
    title = f"{', '.join(table['town'].unique())}: {title}"
    if towns := [row.town for row in table.itertuples() if NO_CATEGORIES_NOTE in str(getattr(row, "note", ""))]:
        title += f"; tey ran without categories in {', '.join(dict.fromkeys(towns))}"
    panels = create_panels(ax, title, x[1], y[1], headings, share_y=True, **options)
    for panel, rows in zip(panels, tests.values(), strict=True):
        draw_points(panel, rows.replace({"method": METHOD_LABELS}), x[0], y[0])
        for row in rows[rows["method"] == INDIRECT_PARTS].itertuples():  # the value that a claim quotes
            point = (max(row.mrr_ratio, row.mrr_ratio_high), panel.yaxis.convert_units(INDIRECT_PARTS))
            panel.annotate(f"{row.mrr_ratio:.3f}", point, (8, 0), textcoords="offset points", va="center")
        metric, draw_reference = (x[0], panel.axvline) if f"{x[0]}_low" in rows else (y[0], panel.axhline)
        draw_reference(rows.set_index("method")[metric].get(baseline, 1), label=baseline, **REFERENCE_LINE)
    return draw_legend(panels).figure


def _format_sample_size(rows: pd.DataFrame) -> str:
    """Return a second line for a panel's heading if all of its rows have the same sample size, else ""."""
    return f"\n({rows['users'].iloc[0]:,} users)" if "users" in rows and rows["users"].nunique() == 1 else ""


def _assign_method_styles(table: pd.DataFrame) -> pd.DataFrame:
    """Make one series per method, with `learned` and `tey` first, so that they look the same in every figure."""
    table = table.sort_values("method", key=lambda methods: methods.map({"learned": 0, "tey": 1}), kind="stable")
    return assign_styles(table, table["method"].replace(METHOD_LABELS))


def _plot_gains(table: pd.DataFrame, ax: Panels, title: str, groups: pd.Series, xlabel: str) -> Figure:
    """Plot the MRR of `tey` and `learned` ÷ popularity's, for each value of `groups`."""
    table = table.assign(group=groups.astype(str) + table["users"].map("\n({:,})".format))
    table = _assign_method_styles(table[table["method"].isin(["tey", "learned"])])
    return _plot_tests(table, ax, title, ("group", f"{xlabel} (users)"), MRR_RATIO)
