"""Series styles, titles and legends of figures with many curves, long labels or a user's additions."""

from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.legend import Legend

from recsim import plots
from recsim.plots.series import assign_styles, iterate_series


def build_curves(policies=("ARL(n=1)", "ARL(n=2)"), recommenders=("mine",), audiences=("",)):
    """Return one curve per combination, with the columns of `summarize_curves`, `long_term` and `lorenz`."""
    rows = product(recommenders, policies, audiences, range(2))
    table = pd.DataFrame(rows, columns=["recommender", "policy", "audience", "step"])
    curve = table["policy"] + (", " + table["recommender"] if len(recommenders) > 1 else "") + table["audience"]
    values = dict.fromkeys(["rs", "rs_classic", "rs_start", "gini", "gini_start", "links"], table.index / len(table))
    x = dict.fromkeys(["items", "reliance", "hit_rate_today"], table["step"])
    return table.assign(curve=curve, chance=0.5, seeds=1, seed=0, **values, **x)


def get_legend_labels(drawn):
    (legend,) = drawn.figure.findobj(Legend)
    return [text.get_text() for text in legend.get_texts()]


def assert_legend_inside_figure(drawn):
    figure = drawn.figure
    figure.draw_without_rendering()
    (legend,) = figure.findobj(Legend)
    assert all(figure.bbox.contains(*corner) for corner in legend.get_window_extent().corners())


@pytest.mark.parametrize("name", ["curves", "policies", "reliance", "lorenz"])
def test_plot_with_two_recommenders_and_five_policies_uses_color_and_style(name):
    table = build_curves("abcde", ["first", "second"])
    lines = {line.get_label(): line for line in plots.FIGURES[name](table).figure.axes[0].lines}
    colors = [[lines[f"{policy}, {model}"].get_color() for policy in "abcde"] for model in ("first", "second")]
    assert colors[0] == colors[1]
    assert len(set(colors[0])) == 5
    get_style = plt.Line2D.get_marker if name == "policies" else plt.Line2D.get_linestyle
    first, second = ({get_style(lines[f"{policy}, {model}"]) for policy in "abcde"} for model in ("first", "second"))
    assert len(first) == len(second) == 1
    assert first != second


@given(st.integers(1, 25), st.integers(1, 12), st.integers(1, 2), st.booleans())
def test_assign_styles_with_many_curves_repeats_no_pair(policy_count, recommender_count, audience_count, is_format_1):
    counts = {"p": policy_count, "r": recommender_count, "a": audience_count}
    table = build_curves(*([f"{prefix}{index}" for index in range(count)] for prefix, count in counts.items()))
    table = table.drop(columns=["policy", "recommender"] if is_format_1 else [])
    styles = [style for _, style in iterate_series(assign_styles(table, table["curve"]))]
    for key in ("linestyle", "marker"):
        assert len({(style["color"], style[key]) for style in styles}) == table["curve"].nunique()


@pytest.mark.parametrize(("recommender", "title"), [("mine", "Network, mine:"), ("Diffusion(heat=0.0)", "Network:")])
def test_plot_curves_with_one_recommender_names_it_unless_mass_diffusion(recommender, title):
    figure = plots.plot_curves(build_curves(recommenders=[recommender]).drop(columns="policy"))
    assert figure.get_suptitle().startswith(title)


@pytest.mark.parametrize("name", ["curves", "lorenz"])
@pytest.mark.parametrize(
    ("label", "count"), [("W" * 300, 4), ("a long policy name " * 4, 10), ("n", 40)], ids=["word", "words", "many"]
)
def test_plot_with_long_or_many_labels_clips_none_and_keeps_panel_height(name, label, count):
    policies = [f"{label}{index}" for index in range(count)]
    drawn = plots.FIGURES[name](build_curves(policies))
    assert_legend_inside_figure(drawn)
    labels = {"".join(text.split()) for text in get_legend_labels(drawn)}
    assert labels >= {policy.replace(" ", "") for policy in policies}
    assert drawn.figure.axes[0].bbox.height / drawn.figure.dpi > 2.3


def test_plot_lorenz_with_special_characters_shows_labels_as_text():
    ax = plots.plot_lorenz(build_curves(["_mine", "$x^$"]).assign(dataset="$y_$"))
    assert get_legend_labels(ax)[1:] == [" _mine", r"\$x^\$"]
    assert plots.encode_figure(ax, "png")[0].startswith(b"\x89PNG")


@pytest.mark.parametrize("layout", ["recsim", "constrained", None])
@pytest.mark.parametrize(("name", "panel_count"), [("lorenz", 1), ("curves", 2)])
def test_update_legend_after_adding_curve_lists_it_once(name, panel_count, layout):
    ax = None if layout == "recsim" else plt.subplots(1, panel_count, layout=layout)[1]
    drawn = plots.FIGURES[name](build_curves(), ax=ax)
    expected, last_panel = [*get_legend_labels(drawn), "my curve"], drawn.figure.axes[-1]
    last_panel.plot([0, 1], [0, 1], label="my curve")
    heights = []
    for target in (drawn, last_panel, drawn.figure):
        plots.update_legend(target)
        assert get_legend_labels(drawn) == expected
        heights.append(drawn.figure.get_figheight())
    assert heights == pytest.approx([heights[0]] * 3)
    assert_legend_inside_figure(drawn)


def test_plot_lorenz_with_added_curve_gives_it_an_unused_color():
    ax = plots.plot_lorenz(build_curves("abcdefghijkl"))
    used_colors = {line.get_color() for line in ax.lines}
    assert ax.plot([0, 1])[0].get_color() not in used_colors


def test_update_legend_in_figure_with_other_plots_keeps_their_legends():
    figure, (ax, other) = plt.subplots(1, 2)
    other.plot([0, 1], label="other")
    other_legend = other.legend()
    plots.plot_lorenz(build_curves(), ax=ax).plot([0, 1], label="my curve")
    plots.update_legend(figure, title="Policy")
    assert other.get_legend() is other_legend
    assert figure.get_layout_engine() is None
    assert ax.get_legend().get_title().get_text() == "Policy"
    assert [text.get_text() for text in ax.get_legend().get_texts()][-2:] == ["ARL(n=2)", "my curve"]
