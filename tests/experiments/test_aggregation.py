"""Aggregation and n*, on synthetic tables with known answers."""

import numpy as np
import pandas as pd
import pytest
from networks import make_random_network

import recsim
from recsim.experiments import aggregation, optimal_n
from recsim.simulation.metrics import METRIC_NAMES


def make_runs(rs_by_n, seeds=range(5), steps=10, noise=1e-4):
    rng = np.random.RandomState(0)
    rows = [(f"ARL(n={n})", n, seed, rs + rng.normal(0, noise)) for n, rs in rs_by_n.items() for seed in seeds]
    runs = pd.DataFrame(rows, columns=["policy", "n", "seed", "rs"])
    runs = runs.merge(pd.Series(range(steps + 1), name="step"), "cross")
    return runs.assign(**{name: 0.5 for name in METRIC_NAMES if name != "rs"})


def make_rising_runs(steps=10, seeds=(0, 1)):
    return make_runs({1: 0}, seeds, steps).assign(rs=lambda runs: runs["step"] + runs["seed"] / 4)


def find_optimum(rs_by_n, **options):
    return optimal_n.select_optimal_n(recsim.long_term(make_runs(rs_by_n, **options)))


def test_long_term_windows_match_paper():
    runs = make_runs({1: 0}, [0], 500).assign(rs=lambda runs: runs["step"], hit_rate=lambda runs: runs["step"])
    expected = {"rs": 475, "rs_start": 0, "rs_early": 25, "rs_middle": 275, "rs_last": 500, "hit_rate_today": 4.5}
    assert recsim.long_term(runs).loc[0, list(expected)].to_dict() == expected
    assert recsim.long_term(runs, since=0.5)["rs"][0] == 375


def test_long_term_runs_with_same_labels_raise():
    runs = make_runs({1: 0.3})
    with pytest.raises(ValueError, match="same labels"):
        recsim.long_term(pd.concat([runs, runs]))


def test_long_term_single_curve_gives_one_row():
    curve = recsim.simulate(make_random_network(), steps=10)
    assert recsim.long_term(curve)["rs"].tolist() == [curve["rs"][9:].mean()]


def test_long_term_added_columns_are_averaged_or_kept():
    runs = make_rising_runs().assign(double=lambda t: 2 * t["rs"], is_late=lambda t: t["step"] > 9, shop="a")
    runs["text"] = runs["step"].astype(str)
    table = recsim.long_term(runs.sample(frac=1, random_state=0)).sort_values("seed")
    assert table[["double", "is_late", "shop"]].to_numpy().tolist() == [[19, 0.5, "a"], [19.5, 0.5, "a"]]
    two_shops = pd.concat([runs, runs.assign(shop="b", rs=0, double=1.0)])
    assert recsim.long_term(two_shops)["rs"].tolist() == [9.5, 9.75, 0, 0]
    with pytest.raises(ValueError, match="same labels"):
        recsim.long_term(two_shops.drop(columns="shop"))


def test_long_term_uses_each_runs_own_steps():
    resumed = make_rising_runs(10, [2]).assign(step=lambda runs: runs["step"] + 50)
    table = recsim.long_term(pd.concat([make_rising_runs(100, [0]), make_rising_runs(10, [1]), resumed]))
    assert table[["steps", "rs", "rs_start"]].to_numpy().tolist() == [[100, 95, 0], [10, 9.75, 0.25], [10, 10, 0.5]]


@pytest.mark.parametrize("since", [90, -0.1, "0.5"])
def test_long_term_since_not_fraction_raises(since):
    with pytest.raises(ValueError, match=r"since must be a number in \[0, 1\]"):
        recsim.long_term(make_rising_runs(), since)


def test_long_term_column_name_conflict_raises():
    runs = make_runs({1: 0.4}, [0])
    assert set(recsim.long_term(runs)) - set(runs) == aggregation.LONG_TERM_COLUMNS
    for name in aggregation.LONG_TERM_COLUMNS:
        with pytest.raises(ValueError, match=f"'{name}' names a column of sweep or long_term"):
            recsim.sweep(recsim.Network.from_matrix(np.eye(3)), measures={name: pytest.fail}, n_jobs=1)
        for values in 7, runs["step"]:
            with pytest.raises(ValueError, match=f"has a column '{name}'.*rename yours"):
                recsim.long_term(runs.assign(**{name: values}))
    assert recsim.long_term(runs.assign(steps=10))["steps"].tolist() == [10]


@pytest.mark.parametrize("column", ["recommender", "share"])
def test_summarize_curves_pools_only_seeds(column):
    runs = pd.concat([make_rising_runs().assign(**{column: "a"}), make_rising_runs().assign(**{column: "b"}, rs=0)])
    assert aggregation.summarize_curves(runs).query("step == 3")[["curve", "rs", "seeds"]].to_numpy().tolist() == [
        [f"ARL(n=1), {column} a", 3.125, 2],
        [f"ARL(n=1), {column} b", 0, 2],
    ]


@pytest.mark.parametrize(
    ("recommenders", "columns"),
    [([str(recsim.Diffusion())], set()), (["ItemCF()"], {"recommender"}), (["a", "b"], {"recommender", "policy"})],
)
def test_summarize_curves_names_other_recommenders(recommenders, columns):
    runs = pd.concat(make_rising_runs().assign(recommender=name) for name in recommenders)
    assert set(aggregation.summarize_curves(runs)) & {"recommender", "policy"} == columns


def test_select_optimal_n_gives_range_and_gain():
    optimum = find_optimum({1: 0.4, 50: 0.203, 100: 0.2, 150: 0.206})
    assert (optimum.n, optimum.low, optimum.high, optimum.identified) == (100, 50, 100, True)
    assert optimum.gain == pytest.approx(0.5, abs=1e-3)
    assert "may lie beyond" in str(find_optimum({1: 0.4, 50: 0.2}))
    assert "may lie beyond" not in str(optimum)


@pytest.mark.parametrize(
    ("rs_by_n", "options", "reason"),
    [
        ({1: 0.6, 50: 0.51}, {}, "beat chance"),
        ({1: 0.3, 50: 0.4}, {}, "beat the plain recommender"),
        ({1: 0.3, 50: 0.29}, {"noise": 0.05, "seeds": [0, 1]}, "beat the plain recommender"),
        ({1: 0.4, 50: 0.395}, {}, "is within 2%"),
        ({1: 0.4, 50: 0.2}, {"seeds": [0]}, "one seed"),
        ({1: 0.4, 50: 0.2}, {"noise": 0}, "all agree"),
    ],
)
def test_select_optimal_n_unidentified_gives_reason(rs_by_n, options, reason):
    optimum = find_optimum(rs_by_n, **options)
    assert not optimum.identified
    assert "not identified" in str(optimum)
    assert reason in str(optimum)


def test_select_optimal_n_ignores_runs_without_n():
    assert repr(find_optimum({1: 0.4, 50: 0.2, np.nan: 0.1}).n) == "50"


@pytest.mark.parametrize(("minimum", "n_star", "max_n"), [(320, 320, 1000), (1180, 1180, 1250), (5000, 1599, 1599)])
def test_optimal_n_extends_and_refines_grid(monkeypatch, minimum, n_star, max_n):
    def run_sweep(net, policies, *_):
        return make_runs({policy.n: 0.1 + abs(policy.n - minimum) / 2e4 for policy in policies}, noise=0)

    monkeypatch.setattr(optimal_n, "sweep", run_sweep)
    optimum = recsim.optimal_n(recsim.Network.from_matrix(np.eye(20, 1600)))
    assert (optimum.n, optimum.runs["n"].max()) == (n_star, max_n)
    assert {1, *range(50, 1001, 50)} <= set(optimum.runs["n"])


def test_n_grid_scales_with_item_count():
    grids = [recsim.n_grid(recsim.Network.from_matrix(np.eye(1, items)), 4) for items in (1, 5, 150, 3868, 40000)]
    assert grids == [[1], [1, 4], [1, 25, 50, 75, 100], [1, 250, 500, 750, 1000], [1, 2500, 5000, 7500, 10000]]


@pytest.mark.parametrize(
    ("rs_by_n", "expected"),
    [
        ({1: 0.4, 2: 0.2, 3: 0.201}, "ARL(n=2) has the lowest long-term Ranking Score, 0.200. That is 50.0% ["),
        ({1: 0.2, 2: 0.3}, "ARL(n=1) has the lowest long-term Ranking Score, 0.200. This does not say"),
        ({1: 0.7, 2: 0.6}, "lower than that of ARL(n=1), but it does not significantly beat chance"),
    ],
)
def test_best_policy_describes_measurement(rs_by_n, expected):
    text = recsim.best_policy(recsim.long_term(make_runs(rs_by_n)))
    assert text.startswith("If users accept every recommendation")
    assert expected in text


@pytest.mark.parametrize("function", [recsim.best_policy, optimal_n.select_optimal_n])
def test_best_policy_and_optimal_n_selective_audience_raises(function):
    table = recsim.long_term(make_runs({1: 0.4, 2: 0.2}).assign(audience=str(recsim.Selective())))
    with pytest.raises(ValueError, match="users who reject"):
        function(table)
