"""Draw the series of a tidy table as lines or points, each in a distinct combination of color and style."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.ticker import MultipleLocator

from recsim.plots.layout import Panels, create_panels, draw_legend, escape_text, wrap_text

# Colorblind-safe: six colors of Okabe and Ito, three of Tol, and a brown. Black is left for the user's own curves.
COLORS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255", "#8C510A"]
GRAY = "#666666"
PERCENT_COLUMNS = {"hit_rate_today", "gain", "increase"}
LINE_STYLES = ["-", "--", ":", "-.", (0, (8, 2)), (0, (2, 1)), (0, (8, 1.5, 2.5, 1.5))]
MARKERS = "os^DvPX<>*"
REFERENCE_LINE: dict[str, Any] = {"color": GRAY, "linestyle": ":"}
HIGHLIGHT: dict[str, Any] = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.8, "s": 130}


def assign_styles(table: pd.DataFrame, labels: pd.Series | str) -> pd.DataFrame:
    """Return `table` with one series per label, defined by the new columns `label`, `color` and `style_index`.

    A label that covers several recommenders is split by recommender. If the series cross policies with recommenders,
    the variable with more values gets the color, and the other the style. No pair of color and style repeats.
    """
    table = table.assign(label=labels).astype({"label": str})
    if "recommender" in table and table.groupby("label")["recommender"].nunique().max() > 1:
        table["label"] += ", " + table["recommender"].astype(str)
    series = table.drop_duplicates("label").set_index("label")
    value_counts = series.filter(["policy", "recommender"]).nunique().sort_values(ascending=False, kind="stable")
    if value_counts.between(2, len(series) - 1).sum() == 2:
        color_column, style_column = value_counts.index
        # Series that differ only in a third variable, such as the audience, get different colors.
        occurrence = series.groupby([color_column, style_column], dropna=False).cumcount()
        color_keys = series.groupby([color_column, occurrence], sort=False, dropna=False).ngroup()
        cycles, color_indices = divmod(color_keys, len(COLORS))
        style_indices = series[style_column].factorize()[0] + cycles * value_counts[style_column]
    else:
        cycles, color_indices = divmod(pd.Series(range(len(series)), series.index), len(COLORS))
        style_indices = color_indices + cycles
    colors = color_indices.map(COLORS.__getitem__)
    return table.assign(color=table["label"].map(colors), style_index=table["label"].map(style_indices))


def iterate_series(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Yield the rows of each series of a table from `assign_styles`, with its options for `Axes.plot`."""
    for (label, color, index), rows in table.groupby(["label", "color", "style_index"], sort=False):
        yield (
            rows,
            {
                "label": escape_text(label),
                "color": color,
                "linestyle": LINE_STYLES[index] if index < len(LINE_STYLES) else (0, (5, 1.5, *(1, 1.5) * (index - 5))),
                "marker": MARKERS[index] if index < len(MARKERS) else f"${index}$",
                "markersize": 4.5,
            },
        )


def draw_lines(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Draw each series' mean `y` against `x`, in a band from `<y>_low` to `<y>_high`, or else over the range of `y`."""
    low, high = (f"{y}_low", f"{y}_high") if f"{y}_low" in table else (y, y)
    for rows, style in iterate_series(table):
        curve = rows.groupby(x).agg(mean=(y, "mean"), low=(low, "min"), high=(high, "max"))
        # Markers would hide the line style of a curve with many points.
        style["marker"] = style["marker"] if table[x].nunique() < 40 else ""
        ax.plot(curve["mean"], **style)
        ax.fill_between(curve.index, curve["low"], curve["high"], color=style["color"], alpha=0.2, linewidth=0)


def draw_points(ax: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """Draw each series' rows as points, with an interval where `x` or `y` has `_low` and `_high` columns."""
    table = table.assign(**{x: compute_positions(ax.xaxis, table, x), y: compute_positions(ax.yaxis, table, y)})
    for rows, style in iterate_series(table):
        style["linestyle"] = ""
        ax.plot(rows[x], rows[y], **style)
        for value, position, draw_intervals in ((x, y, ax.hlines), (y, x, ax.vlines)):
            if f"{value}_low" in rows:
                draw_intervals(rows[position], rows[f"{value}_low"], rows[f"{value}_high"], colors=style["color"])


def compute_positions(axis: Axis, table: pd.DataFrame, column: str) -> pd.Series:
    """Return each row's coordinate on `axis`. Text values become categories, whose series are set side by side."""
    if pd.api.types.is_numeric_dtype(table[column]):
        return table[column]
    categories = table[column].map(wrap_text).map(escape_text).to_numpy()
    axis.update_units(categories)
    axis.set_inverted(isinstance(axis, YAxis))
    axis.set_minor_locator(MultipleLocator(1, offset=0.5))  # with grid lines, which separate the categories
    axis.set_tick_params("minor", length=0, gridOn=True, grid_color="0.92")
    style_indices = table.groupby(column)["style_index"]
    offsets = (style_indices.rank(method="dense") - 0.5) / style_indices.transform("nunique") - 0.5
    return axis.convert_units(categories) + 0.7 * offsets


def plot_panels(
    table: pd.DataFrame,
    ax: Panels,
    title: str,
    x: dict[str, str],
    y: dict[str, str],
    draw: Callable[[Axes, pd.DataFrame, str, str], None] = draw_lines,
    references: Mapping[str, tuple[float, str]] = frozendict(),
    **options: Any,
) -> Any:
    """Plot one panel per column of `x` or `y`, which map columns to axis labels, and return as `draw_legend` does.

    `references` maps a column to the value and label of a reference line. `options` go to `create_panels`.
    """
    panels = create_panels(ax, title, list(x.values()), list(y.values()), **options)
    for panel, (x_column, y_column) in zip(panels, product(x, y), strict=True):
        draw(panel, table, x_column, y_column)
        for column, axis, draw_reference in (
            (x_column, panel.xaxis, panel.axvline),
            (y_column, panel.yaxis, panel.axhline),
        ):
            if column in PERCENT_COLUMNS:
                axis.set_major_formatter(lambda fraction, _: f"{100 * fraction:zg}%")
            if column in references:
                draw_reference(references[column][0], label=escape_text(references[column][1]), **REFERENCE_LINE)
    return draw_legend(panels)
