"""Panels, titles and legends."""

import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure

from recsim.io import datasets
from recsim.simulation.plugins import get_label
from recsim.simulation.recommenders import Diffusion

FIGURE_ID = "recsim"  # the gid of a figure that `create_panels` created, as opposed to a user's
USER_COLORS = ["black", "#E7298A", "#999999"]  # for curves that a user adds; no series has these colors
PANEL_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": plt.cycler(color=USER_COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# With a given y, Matplotlib does not measure every tick label to position the title at each draw.
TITLE_STYLE: dict[str, Any] = {"fontsize": "medium", "y": 1}

type Panels = Axes | Sequence[Axes] | np.ndarray | None
type Labels = str | Sequence[str]


def create_panels(
    ax: Panels,
    title: str,
    xlabel: Labels,
    ylabel: Labels,
    heading: Labels = "",
    height: float = 3.6,
    share_y: bool = False,
    **properties: Any,
) -> list[Axes]:
    """Return a labelled row of panels: the user's `ax`, or those of a new pyplot figure that is `height` inches high.

    Each of `xlabel`, `ylabel` and `heading` is one string for all panels, or a sequence with one string per panel.
    `properties` are passed to each panel's `set`.
    """
    labels = list(np.broadcast(xlabel, ylabel, heading))
    if ax is None:
        figure = plt.figure(figsize=(6.6 if len(labels) == 1 else 8, height), layout="constrained", gid=FIGURE_ID)
        with plt.rc_context(PANEL_STYLE):
            ax = figure.subplots(1, len(labels))
    panels = list(np.ravel(np.asarray(ax)))
    if len(panels) != len(labels):
        raise ValueError(f"ax must hold one Axes for each of the {len(labels)} panels, got {len(panels)}")
    for panel, (x, y, panel_heading) in zip(panels, labels, strict=True):
        panel.set(xlabel=x, ylabel=y, **properties)
        panel.set_title(escape_text(panel_heading), **TITLE_STYLE)
        panel.legend_panels = panels  # the panels that share one legend
        if share_y and panel is not panels[0]:
            panel.sharey(panels[0])
            panel.tick_params(labelleft=False)
            panel.set_ylabel("")
    title = escape_text(wrap_text(title, 105))
    if len(panels) == 1 and not heading:
        panels[0].set_title(title, wrap=True, **TITLE_STYLE)
    elif panels[0].figure.get_gid() == FIGURE_ID:
        panels[0].figure.suptitle(title, fontsize="medium", wrap=True)
    else:  # the user's figure may hold other plots, so the title goes above the first panel's heading
        panels[0].set_title(title + "\n" * len(panels[0].get_title().splitlines()), fontsize="medium", loc="left")
    return panels


def update_legend(drawn: Figure | Axes, **options: Any) -> None:
    """Rebuild a figure's legend, so that it includes the labelled curves that were added to any of its panels.

    The legend goes below the panels, and a figure that recsim created grows to hold it. A user's own figure keeps its
    size, and gets constrained layout unless it holds other plots. If it does, and has no layout engine, the legend
    goes inside the first panel.

    Parameters
    ----------
    drawn
        The result of a `plot_*` function, or one of its panels.
    **options
        Passed to Matplotlib's `legend`, for example `fontsize` or `ncols`.

    Examples
    --------
    >>> from recsim import plots, results
    >>> (table,), origin = results.find("", [("n_sweep", "movielens")])
    >>> ax = plots.plot_n_sweep(table)
    >>> lines = ax.plot(table.groupby("n")["rs_classic"].mean(), label="rs_classic")
    >>> plots.update_legend(ax)
    >>> ax.get_legend().get_texts()[-1].get_text()
    'rs_classic'
    >>> plots.close_figure(ax)
    """
    axes = [drawn] if isinstance(drawn, Axes) else drawn.axes
    # Other plots in a user's figure keep their legends, unless recsim drew none of `axes`.
    groups = {tuple(ax.legend_panels) for ax in axes if hasattr(ax, "legend_panels")}
    for panels in groups or {(ax,) for ax in axes}:
        draw_legend(panels, **options)


def draw_legend(panels: Sequence[Axes], **options: Any) -> Any:
    """Replace the legends of `panels` with one that lists each label once. Return the only panel, or the figure."""
    figure: Any = panels[0].get_figure(root=True)
    fills_figure = figure.get_gid() == FIGURE_ID or len(figure.axes) == len(panels)
    if fills_figure:
        figure.set_layout_engine("constrained")  # makes room for a legend outside the panels
    parent = figure if fills_figure and len(panels) > 1 else panels[0]
    if parent is figure:
        options = {"loc": "outside lower center", "frameon": False, **options}
    elif figure.get_layout_engine() and "loc" not in options:
        options = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 5.6, "frameon": False, **options}
    handles = {
        label if is_math_text(label) else wrap_text(label): handle
        for panel in panels
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    options = {"fontsize": "small", "handlelength": 3, "columnspacing": 1.6, **options}

    old_legends = list(filter(None, [*getattr(parent, "legends", []), *(panel.get_legend() for panel in panels)]))
    old_height = sum(legend.get_window_extent().height for legend in old_legends)
    single_column = parent.legend(handles.values(), handles, **options | {"ncols": 1})  # only to measure its width
    column_count = max(1, int(parent.bbox.width / (single_column.get_window_extent().width + 0.12 * figure.dpi)))
    for legend in [*old_legends, single_column]:
        legend.remove()
    legend = parent.legend(handles.values(), handles, **{"ncols": column_count} | options)
    if figure.get_gid() == FIGURE_ID:
        figure.set_figheight(figure.get_figheight() + (legend.get_window_extent().height - old_height) / figure.dpi)
    return figure if len(panels) > 1 else panels[0]


def escape_text(text: object) -> str:
    """Escape a user's text, so that Matplotlib neither parses `$` as math nor hides a label that starts with `_`."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def wrap_text(text: object, line_length: int = 42) -> str:
    """Break `text` into lines of at most `line_length` characters."""
    return textwrap.fill(str(text), line_length, replace_whitespace=False)


def describe_runs(table: pd.DataFrame) -> str:
    """Return the title of a table's data set, and its recommenders unless they are mass diffusion or more than two."""
    title = datasets.get_title(table["dataset"].iloc[0]) if "dataset" in table else "Network"
    recommenders = [str(label) for label in table["recommender"].unique()] if "recommender" in table else []
    is_named = len(recommenders) in (1, 2) and recommenders != [get_label(Diffusion())]
    return f"{title}, {' and '.join(recommenders)}" if is_named else title
