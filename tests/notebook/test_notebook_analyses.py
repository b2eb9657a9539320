"""The analyses that are defined in notebooks, executed from their own cells."""

import ast
import shlex
from dataclasses import replace
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from networks import TOY, from_text, make_random_network

import recsim
from recsim import paths, plots, results
from recsim.cli import main
from recsim.cli.plan import Job


def load_definitions(name):
    """Return a notebook's imports and functions, and its VARIANTS or PAIR if it has them."""
    statements = ast.parse(Job(name, "", "").read_code()).body
    definition_types = ast.Import | ast.ImportFrom | ast.FunctionDef
    body = [
        node
        for node in statements
        if isinstance(node, definition_types) or ast.unparse(node).startswith(("VARIANTS", "PAIR"))
    ]
    namespace = {}
    exec(ast.unparse(ast.Module(body)), namespace)
    return SimpleNamespace(**namespace)


def execute_cell(name, text, **namespace):
    """Execute the one cell of a notebook that contains `text`, and return the namespace."""
    cells = nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", 4).cells
    (source,) = (cell.source for cell in cells if cell.cell_type == "code" and text in cell.source)
    namespace |= vars(load_definitions(name))
    exec(source, namespace)
    return SimpleNamespace(**namespace)


def read_published(name):
    return results.find("", [(name, "movielens")])[0][0]


def compute_variants(state):
    return {name: metric(state) for name, metric in load_definitions("04_ranking_score").VARIANTS.items()}


@pytest.fixture(scope="module")
def nth_item():
    return load_definitions("03b_nth_item")


def test_compute_jaccard_toy_network_matches_hand_calculation(nth_item):
    assert nth_item.compute_jaccard(TOY, [0, 0, 0, 1], [0, 2, 4, 2]).tolist() == [1, 1 / 3, 0, 1 / 2]


def test_select_nth_items_tied_scores_never_repeat_the_first_item(nth_item):
    # No two items share a user, so all scores are tied.
    _, items = nth_item.select_nth_items(recsim.Network.from_matrix(np.eye(40)), [2, 30], seed=0)
    assert len(items) == 36
    assert not items[[2, 30]].eq(items[1], axis="index").any(axis=None)


@pytest.mark.parametrize(
    ("probe_items", "n", "expected"),
    [("C", 1, 0.2), ("C", 3, 0.6), ("D", 3, 0.2), ("E", 3, 0.4), ("C", 9, 0.6), ("CD", 3, 0.4)],
)
def test_compute_swapped_rs_toy_network_matches_hand_calculation(nth_item, probe_items, n, expected):
    # Ann's list is C, E, D, of five items.
    state = recsim.final_state(TOY, steps=0, probe=from_text(Ann=probe_items))
    items = pd.DataFrame({1: [2], 3: [3], 9: [3]})
    assert nth_item.compute_swapped_rs(state, items, n)["rs_swapped"] == pytest.approx(expected)


def test_variants_toy_network_match_hand_calculation():
    # Ann's list is C, E, D. Her probe links are A, which she has collected, and E.
    state = recsim.final_state(TOY, steps=0, probe=from_text(Ann="E"))
    probe = recsim.Network.from_matrix([[1, 0, 0, 0, 1]] + [[0] * 5] * 3, TOY.users, TOY.items)
    values = compute_variants(replace(state, probe=probe, ranks=np.array([0.0, 2.0])))
    assert list(values.values()) == pytest.approx([0.65, 0.65, 0.65, 0.6, 2 / 3, 0.3])


def test_variants_evolved_network_include_the_two_recorded_metrics():
    state = recsim.final_state(make_random_network(users=300), steps=9)
    values = compute_variants(state)
    assert state.measures["held"] > 0
    assert values["last (rs)"] == pytest.approx(state.measures["rs"])
    assert values["left out (rs_classic)"] == pytest.approx(state.measures["rs_classic"])


@pytest.mark.slow
def test_nth_item_metrics_movielens_equal_the_published_tables(nth_item, require_dataset):
    require_dataset("movielens")
    state, items = nth_item.select_nth_items(recsim.load("movielens"), [300], seed=4)
    row = read_published("nth_items").merge(read_published("short_term")).query("n == 300 and seed == 4").iloc[0]
    metrics = nth_item.describe_nth_item(state, items, 300) | nth_item.compute_swapped_rs(state, items, 300)
    assert metrics == pytest.approx(row[list(metrics)].to_dict(), rel=1e-5)


def test_evolution_summary_policy_without_n_is_named(capsys):
    long_term = pd.DataFrame({"policy": ["ARL(n=1)", "Proportional(balance=2.0)"], "rs": [0.4, 0.3], "seed": 0})
    long_term = long_term.assign(rs_start=0.1, gini_start=0.7, dataset="toy", recommender="mine")
    execute_cell("03_evolution", "idxmin", long_term=long_term)
    assert "Proportional(balance=2.0) has the lowest long-term rs, and gains 25.0%" in capsys.readouterr().out


@pytest.mark.slow
def test_tour_added_curve_joins_the_legend():
    tour = execute_cell("01_tour", "plots.update_legend")
    legend = tour.ax.get_legend() or tour.ax.figure.legends[0]
    assert "rs_classic" in [text.get_text() for text in legend.get_texts()]
    assert tour.ax.lines[-1].get_ydata().tolist() == tour.n_sweep.groupby("n")["rs_classic"].mean().tolist()
    plots.close_figure(tour.ax)


def test_evaluate_orders_toy_log_matches_hand_calculation():
    # User 0 bought item 0 on two days, item 1 most often and latest, and item 2 like both other users.
    rows = [(0, 0, "01"), (0, 0, "02"), (0, 2, "01"), (1, 2, "01"), (2, 2, "01"), (0, 1, "03")]
    rows += [(0, 1, "03 10:00"), (0, 1, "03 11:00"), (0, 0, "05"), (0, 0, "06"), (1, 2, "05"), (1, 0, "05")]
    rows = pd.DataFrame(rows, columns=["user_index", "item_index", "time"])
    rows["time"] = pd.to_datetime("2024-01-" + rows["time"], format="ISO8601")
    recall = load_definitions("11_own_data").evaluate_orders(rows, pd.Timestamp("2024-01-05"), k=1)["recall"]
    assert recall.iloc[1:].to_dict() == {"latest purchase": 0.5, "purchase days": 1, "customers of the item": 0.5}


def test_format_command_is_parsed_back_to_its_options():
    options = {"user": "Who's it", "time": False, "header": False, "drop_missing": True, "sheet": None, "k": 5}
    candidate = SimpleNamespace(recommender=recsim.EASE(), policy=recsim.Blend(0.3))
    command = load_definitions("11_own_data").format_command(candidate, "-my $hop.csv", options, "top.csv")
    actual = vars(main.build_parser().parse_args(shlex.split(command)[1:]))
    expected = options | {
        "dataset": "-my $hop.csv",
        "recommender": repr(recsim.EASE()),
        "policy": repr(recsim.Blend(0.3)),
    }
    assert expected.items() <= actual.items()
