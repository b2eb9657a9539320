"""Figures of the result tables. No other part of recsim imports Matplotlib.

`plot_<name>(table, ax=None)`, also listed as `FIGURES[name]`, draws the table of that name on a pyplot figure. It
returns the Axes, or the Figure if there can be several panels. The description in its docstring is the caption.

Figures use your `rcParams`, and `ax` takes one Axes for each panel. If a table crosses several recommenders with
several policies, the variable with more values gets the color, and the other the line style and marker. Beyond ten
curves, colors repeat with other styles.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any

from recsim import results
from recsim.plots.export import close_figure, encode_figure, save, show_inline
from recsim.plots.layout import update_legend
from recsim.plots.policies import (
    plot_lorenz,
    plot_metrics,
    plot_policies,
    plot_recommenders,
    plot_recovery,
    plot_reliance,
    plot_social_drift,
    plot_tradeoff,
)
from recsim.plots.replay import plot_advice, plot_audiences
from recsim.plots.tey import (
    plot_cold_start_alpha,
    plot_cold_start_friends,
    plot_cold_start_methods,
    plot_cold_start_parts,
    plot_cold_start_spread,
    plot_cold_start_towns,
    plot_cold_start_years,
)
from recsim.plots.xue import (
    plot_curves,
    plot_degrees,
    plot_hybrid,
    plot_n_by_step,
    plot_n_sweep,
    plot_nth_items,
    plot_readings,
    plot_short_term,
    plot_sparsity,
    plot_thinning,
    plot_toy,
)

__all__ = [
    "FIGURES",
    "close_figure",
    "encode_figure",
    "get_caption",
    "get_file_stem",
    "get_paper_reference",
    "plot_advice",
    "plot_audiences",
    "plot_cold_start_alpha",
    "plot_cold_start_friends",
    "plot_cold_start_methods",
    "plot_cold_start_parts",
    "plot_cold_start_spread",
    "plot_cold_start_towns",
    "plot_cold_start_years",
    "plot_curves",
    "plot_degrees",
    "plot_hybrid",
    "plot_lorenz",
    "plot_metrics",
    "plot_n_by_step",
    "plot_n_sweep",
    "plot_nth_items",
    "plot_policies",
    "plot_policy_curves",
    "plot_readings",
    "plot_recommenders",
    "plot_recovery",
    "plot_reliance",
    "plot_short_term",
    "plot_social_drift",
    "plot_sparsity",
    "plot_thinning",
    "plot_toy",
    "plot_tradeoff",
    "save",
    "show_inline",
    "update_legend",
]

plot_policy_curves = plot_curves

FIGURES: dict[str, Callable[..., Any]] = {
    "toy": plot_toy,
    "degrees": plot_degrees,
    "curves": plot_curves,
    "nth_items": plot_nth_items,
    "short_term": plot_short_term,
    "readings": plot_readings,
    "hybrid": plot_hybrid,
    "n_sweep": plot_n_sweep,
    "n_by_step": plot_n_by_step,
    "sparsity": plot_sparsity,
    "thinning": plot_thinning,
    "cold_start_methods": plot_cold_start_methods,
    "cold_start_alpha": plot_cold_start_alpha,
    "cold_start_parts": plot_cold_start_parts,
    "cold_start_friends": plot_cold_start_friends,
    "cold_start_years": plot_cold_start_years,
    "cold_start_spread": plot_cold_start_spread,
    "cold_start_towns": plot_cold_start_towns,
    "policies": plot_policies,
    "policy_curves": plot_policy_curves,
    "recommenders": plot_recommenders,
    "reliance": plot_reliance,
    "lorenz": plot_lorenz,
    "recovery": plot_recovery,
    "advice": plot_advice,
    "audiences": plot_audiences,
    "metrics": plot_metrics,
    "tradeoff": plot_tradeoff,
    "social_drift": plot_social_drift,
}

# The figure or table of Xue et al. that each (table name, data set) corresponds to.
PAPER_FIGURES = {
    ("toy", ""): "fig01",
    ("sparsity", ""): "table2",
    ("curves", "movielens"): "fig02a-03a",
    ("curves", "netflix"): "fig02b-03b",
    ("n_sweep", "movielens"): "fig04a",
    ("n_sweep", "netflix"): "fig04b",
    ("n_by_step", "movielens"): "fig05a",
    ("n_by_step", "netflix"): "fig05b",
    **{("nth_items", dataset): "fig02cd" for dataset in ("movielens", "netflix")},
    **{("hybrid", dataset): "fig03c" for dataset in ("movielens", "netflix")},
    **{
        (name, dataset): f"fig{number:02}{panels}"
        for number, dataset in enumerate(["delicious", "amazon", "stackexchange", "epinions", "douban"], start=6)
        for name, panels in {"curves": "ab", "n_sweep": "c", "n_by_step": "d"}.items()
    },
}


def get_file_stem(name: str, dataset: str = "") -> str:
    """Return a figure's file name without the suffix: its table's, prefixed with the paper that it belongs to.

    Parameters
    ----------
    name
        A key of `FIGURES`.
    dataset
        The data set's name, or "" for a table that covers several.

    Returns
    -------
    str

    Examples
    --------
    >>> get_file_stem("n_sweep", "netflix")
    'xue-fig04b_n_sweep_netflix'
    """
    stem = results.get_file_stem(name, dataset)
    if (name, dataset) in PAPER_FIGURES:
        return f"xue-{PAPER_FIGURES[name, dataset]}_{stem}"
    return f"tey_{stem}" if name.startswith("cold_start_") else stem


def get_caption(name: str) -> str:
    """Return a figure's caption, which is also its alternative text.

    Parameters
    ----------
    name
        A key of `FIGURES`.

    Returns
    -------
    str

    Examples
    --------
    >>> get_caption("n_sweep")
    'The long-term Ranking Score of ARL(n) against n. Its minimum is at n*.'
    """
    description = (inspect.getdoc(FIGURES[name]) or name).partition("\nParameters\n")[0]
    caption = " ".join(description.removeprefix("Plot ").split())
    return caption[0].upper() + caption[1:]


def get_paper_reference(name: str, dataset: str = "") -> str:
    """Return the figure or table of Xue et al. that a figure corresponds to.

    Parameters
    ----------
    name
        A key of `FIGURES`.
    dataset
        The data set's name, or "" for a table that covers several.

    Returns
    -------
    str
        The reference, or "" if the paper has no such figure.

    Examples
    --------
    >>> get_paper_reference("curves", "movielens"), get_paper_reference("curves", "douban")
    ('Figure 2a and Figure 3a', 'Figure 10a–b')
    """
    identifier = PAPER_FIGURES.get((name, dataset), "")
    kind = "Table" if identifier.startswith("table") else "Figure"
    parts = re.findall(r"(\d+)([a-d]*)", identifier)
    return " and ".join(f"{kind} {int(number)}{'–'.join(panels)}" for number, panels in parts)
