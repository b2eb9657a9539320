"""The figures of the published tables, and their export."""

import os
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from recsim import paths, plots, results
from recsim.experiments import optimal_n
from recsim.plots.series import GRAY


def read_published(name, datasets=("", "movielens", "santa-barbara")):
    candidates = [paths.RESULTS / f"{results.get_file_stem(name, dataset)}.csv" for dataset in datasets]
    return results.read(next(path for path in candidates if path.exists()))


def get_artists(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


@pytest.mark.parametrize("name", plots.FIGURES)
def test_plot_with_or_without_ax_changes_only_its_panels(name):
    table, rc_params = read_published(name), matplotlib.rcParams.copy()
    plot = getattr(plots, f"plot_{name}")
    assert plot is plots.FIGURES[name]
    drawn, users_figure = plot(table), Figure()
    users_figure.suptitle("Mine")
    assert drawn.figure is plt.gcf()
    if isinstance(drawn, Axes):
        ax = users_figure.subplots()
        assert plot(table, ax=ax) is ax
    else:
        assert plot(table, ax=users_figure.subplots(1, len(drawn.axes))) is users_figure
    assert all(ax.has_data() for ax in users_figure.axes)
    assert users_figure.get_suptitle() == "Mine"
    assert list(users_figure.get_size_inches()) == list(Figure().get_size_inches())
    assert all(matplotlib.rcParams[key] == rc_params[key] for key in rc_params if key != "backend")
    assert table.equals(read_published(name))
    plots.close_figure(drawn)
    assert plt.get_fignums() == []


@pytest.mark.slow
@pytest.mark.parametrize("name", plots.FIGURES)
def test_plot_with_invalid_math_in_labels_renders_them_as_text(name):
    table = read_published(name)
    for column in {"dataset", "town", "curve", "policy", "recommender", "setting", "reading", "user"} & set(table):
        table[column] = "$x^$ " + table[column]
    plots.FIGURES[name](table).figure.draw_without_rendering()
    assert all(ax.has_data() for ax in plt.gcf().axes)


@pytest.mark.parametrize("release", ["33e58f5", "5b07ba4"])
def test_plot_policies_with_format_1_table_draws_each_run(release):
    (path,) = (Path(__file__).parents[1] / "cli" / "format-1" / release).glob("tables/policies_*.csv")
    table = results.read(path)
    points = np.concatenate([line.get_xydata() for line in plots.plot_policies(table).axes[0].lines])
    assert sorted(points.tolist()) == sorted(table[["hit_rate_today", "rs"]].to_numpy().tolist())


def test_plot_n_sweep_with_seeds_draws_mean_and_range():
    table = read_published("n_sweep")
    ax, scores = plots.plot_n_sweep(table), table.groupby("n")["rs"]
    assert ax.lines[0].get_ydata() == pytest.approx(scores.mean().to_numpy())
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert np.unique(band.round(8)) == pytest.approx(np.unique([scores.min(), scores.max()]))


def test_plot_curves_with_bounds_draws_them_as_band():
    table = read_published("curves").query("curve == 'ARL(n=300)'")
    ax = plots.plot_curves(table).axes[1]
    assert ax.lines[0].get_xydata().tolist() == table[["step", "gini"]].to_numpy().tolist()
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*table["gini_low"], *table["gini_high"]}


def test_plot_short_term_with_two_seeds_pairs_them():
    table = pd.DataFrame({"n": 5, "seed": [0, 1], "rs_own": [0.1, 0.4], "rs_swapped": [0.11, 0.48]})
    assert plots.plot_short_term(table).lines[0].get_ydata() == pytest.approx([0.15])


def test_plot_readings_with_one_seed_draws_point_without_interval():
    table = pd.DataFrame({"reading": "first", "n": [1, 20], "seed": 0, "rs": [0.4, 0.3]})
    ax = plots.plot_readings(table)
    assert ax.lines[0].get_xdata() == pytest.approx([0.25])
    assert np.isfinite(ax.get_xlim()).all()


def test_plot_degrees_with_repeated_index_draws_tail_fractions():
    counts = pd.DataFrame({"degree": [0, 1, 3], "count": [1, 2, 1], "dataset": "shop"})
    figure = plots.plot_degrees(pd.concat([counts.assign(side="users"), counts.assign(side="items")]))
    assert [ax.lines[0].get_xydata().tolist() for ax in figure.axes] == [[[1, 0.75], [3, 0.25]]] * 2


def test_plot_thinning_with_unidentified_optimum_circles_it():
    table = read_published("thinning")
    (optimum,) = optimal_n.summarize_optimal_n(table, "share").query("not identified").itertuples()
    assert optimum.low == optimum.high
    circles = get_artists(plots.plot_thinning(table).axes[1])["n* is not identified"]
    assert circles.get_offsets().tolist() == [pytest.approx([optimum.density, optimum.n_star])]


def test_plot_advice_with_cutoffs_shares_scale_and_marks_selection_and_controls():
    table = read_published("advice", ["ciao"])
    left, right = plots.plot_advice(table).axes
    assert left.get_ylim() == right.get_ylim()
    assert right.get_ylim()[1] > table.query("cut == 'latest'")["ratio_high"].max()
    selected = table.query("cut == 'latest' and chosen_as_most_found")[["exposure_gini", "ratio"]]
    assert get_artists(right)["selected for the highest recall"].get_offsets().tolist() == selected.to_numpy().tolist()
    series = {label: line for label, line in get_artists(right).items() if not label.startswith("selected")}
    gray_labels = {label for label, line in series.items() if to_hex(line.get_color()) == GRAY}
    assert gray_labels == set(table.query("kind == 'control'")["setting"])


def test_plot_metrics_with_seeds_draws_each_metric_in_its_panel():
    table = read_published("metrics")
    for ax, metric in zip(plots.plot_metrics(table).axes, ["rs", "recall", "hit_rate_today"], strict=True):
        assert get_artists(ax)["ARL(n=300)"].get_xdata().tolist() == table.query("n == 300")[metric].tolist()


def test_plot_sparsity_with_published_table_shows_the_verdicts_correlations():
    verdicts = read_published("claims").query("figure == 'sparsity' and by != 'recsim'")["ours"]
    for ax, ours in zip(plots.plot_sparsity(read_published("sparsity")).axes, verdicts, strict=True):
        assert ax.get_title().endswith(ours.partition(",")[0])


def test_plot_tradeoff_with_two_slot_counts_draws_each_mean_in_its_panel():
    table = read_published("tradeoff")
    for ax, (slots, x) in zip(plots.plot_tradeoff(table).axes, [(1, "gini"), (5, "gini"), (5, "rs")], strict=True):
        runs = table[table["slots"] == slots]
        means = runs.groupby(["recommender", "policy"])[[x, "recall"]].mean()
        points = np.array([point for collection in ax.collections for point in collection.get_offsets().tolist()])
        assert points[points[:, 0].argsort()] == pytest.approx(means.sort_values(x).to_numpy())
        expected = runs.query("recommender == 'ItemCF()'").groupby("n")["recall"].mean()
        assert get_artists(ax)["ItemCF()"].get_ydata() == pytest.approx(expected.to_numpy())


def test_plot_cold_start_methods_with_one_test_draws_intervals_and_baseline():
    table, ax = read_published("cold_start_methods").query("test == 'scenario 2'"), Figure().subplots()
    assert plots.plot_cold_start_methods(table, [ax]) is ax.figure
    assert ax.lines[0].get_xdata().tolist() == table["mrr"].tolist()
    intervals = [segment[:, 0].tolist() for segment in ax.collections[0].get_segments()]
    assert intervals == table[["mrr_low", "mrr_high"]].to_numpy().tolist()
    assert get_artists(ax)["popularity"].get_xdata()[0] == table.query("method == 'popularity'")["mrr"].item()


@pytest.mark.parametrize("name", ["methods", "alpha", "parts", "friends", "years", "spread"])
def test_plot_cold_start_with_one_town_names_town_and_tests(name):
    figure = plots.FIGURES[f"cold_start_{name}"](read_published(f"cold_start_{name}"))
    assert figure.get_suptitle().startswith("Santa Barbara: ")
    assert [ax.get_title()[:10] for ax in figure.axes[:2]] == ["Scenario 1", "Scenario 2"]


@pytest.mark.parametrize(("name", "metric"), [("cold_start_methods", "mrr"), ("cold_start_towns", "mrr_ratio")])
def test_plot_cold_start_without_intervals_shows_every_point(name, metric):
    table = read_published(name).assign(**{f"{metric}_low": np.nan, f"{metric}_high": np.nan})
    assert all(ax.get_xlim()[1] > table[metric].max() for ax in plots.FIGURES[name](table).axes)


def test_plot_cold_start_with_saved_numeric_town_name_keeps_its_text(tmp_path):
    path = tmp_path / "cold_start_methods.csv"
    path.write_bytes(results.encode_table(read_published("cold_start_methods").assign(town="02134")))
    assert plots.plot_cold_start_methods(results.read(path)).get_suptitle().startswith("02134: ")


def test_plot_curves_with_too_few_axes_raises():
    with pytest.raises(ValueError, match="2 panels, got 1"):
        plots.plot_curves(read_published("curves"), ax=Figure().subplots())


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("v1.2.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_save_with_suffix_writes_that_format(tmp_path, name, start):
    figure = Figure(figsize=(1, 1))
    for directory, drawn in {"axes": figure.subplots(), "figure": figure}.items():
        plots.save(drawn, str(tmp_path / directory / name))
        assert [path.read_bytes()[: len(start)] for path in (tmp_path / directory).iterdir()] == [start]


@pytest.mark.parametrize("name", ["figure", "table.csv"])
def test_save_with_invalid_suffix_raises_and_keeps_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=r"not supported.*pdf"):
        plots.save(Figure(), tmp_path / name)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("file_format", ["png", "pdf"])
def test_encode_figure_after_redrawing_returns_same_bytes(file_format):
    first, second = (plots.encode_figure(plots.plot_lorenz(read_published("lorenz")), file_format) for _ in range(2))
    assert first == second


@pytest.mark.slow
def test_plots_without_display_draws_and_keeps_rc_params():
    code = """
import matplotlib
expected = matplotlib.rcParams.copy()
from recsim import plots, results
assert plots.encode_figure(plots.plot_toy(results.find("", [("toy", "")])[0][0]), "pdf")
assert all(matplotlib.rcParams[key] == expected[key] for key in expected if key != "backend")
"""
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "MPLBACKEND"}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0
