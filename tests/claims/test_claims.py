"""Verdicts, on tables whose answers are known."""

import claims
import numpy as np
import pandas as pd
import pytest
from claims.rule import Result, Verdict, combine_results, judge_interval

from recsim import paths, plots, results
from recsim.stats import Interval, compute_interval


@pytest.fixture
def judge_claim(tmp_path, monkeypatch):
    """A function that returns the row of the claim whose text starts with `prefix`, for a run that has `table`."""

    def build_row(prefix, table, dataset="movielens"):
        claim = next(claim for claim in claims.CLAIMS if claim.text.startswith(prefix) and dataset in claim.datasets)
        path = tmp_path / "tables" / f"{results.get_file_stem(claim.table, dataset)}.csv"
        path.parent.mkdir()
        path.write_bytes(results.encode_table(table.assign(profile="custom")))
        monkeypatch.setattr(claims, "CLAIMS", [claim])
        return claims.build_table(tmp_path).iloc[0]

    return build_row


def build_runs(values, metric="rs", parameter="n", seeds=5, steps=500):
    """Return one row per run, whose `metric` is `values[parameter]` plus a little noise."""
    rng = np.random.default_rng(0)
    rows = [(key, seed, value + rng.normal(0, 1e-4)) for key, value in values.items() for seed in range(seeds)]
    return pd.DataFrame(rows, columns=[parameter, "seed", metric]).assign(steps=steps)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.1, 1.9, "reproduced"),
        (0.9, 1.5, "inconclusive"),
        (2.1, 3, "not reproduced"),
        (-np.inf, np.inf, "inconclusive"),
        (np.nan, np.nan, "inconclusive"),
    ],
)
def test_judge_interval_with_bounds_returns_verdict(low, high, verdict):
    result = judge_interval(Interval(1.5, low, high), 1, 2)
    assert result.verdict == verdict
    assert combine_results({"a": Result("", Verdict.REPRODUCED), "b": result}).verdict == verdict
    assert combine_results({"a": Result("", Verdict.NOT_REPRODUCED), "b": result}, require_all=False).verdict == verdict


@pytest.mark.parametrize("values", [[0.7, 0.7], [0.8] * 10, [0.9 - 0.7, 1.0 - 0.8, 0.2]])
def test_judge_interval_with_identical_seeds_is_inconclusive(values):
    assert judge_interval(compute_interval(values), 0.75, 0.85).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        (build_runs({1: 0.5, 300: 0.31}), "reproduced"),
        (build_runs({1: 0.5, 300: 0.45}), "not reproduced"),
        (build_runs({1: 0.5, 300: 0.31}, seeds=2), "inconclusive"),
        (build_runs({1: 0.5, 300: 0.45}, seeds=2), "inconclusive"),
        (build_runs({1: 0.5, 300: 0.31}, steps=50), "not run"),
        (build_runs({1: 0.5}), "not run"),
        (
            pd.concat([build_runs({1: 0.5, 300: 0.31}), build_runs({np.nan: 0.2}), build_runs({np.nan: 0.1})]),
            "reproduced",
        ),
    ],
)
def test_build_table_with_run_judges_its_table(judge_claim, table, verdict):
    row = judge_claim("ARL(300) improves", table)
    assert row[["verdict", "origin", "settings"]].tolist() == [verdict, "recomputed here", "custom"]


def test_build_table_with_bug_in_claim_raises(monkeypatch):
    monkeypatch.setattr(claims, "CLAIMS", [claims.CLAIMS[0]._replace(evaluate=lambda table: table["misspelt"])])
    with pytest.raises(KeyError, match="misspelt"):
        claims.build_table()


@pytest.mark.parametrize(("classic", "verdict"), [(0.29, "reproduced"), (0.31, "not reproduced")])
def test_judge_both_scores_with_different_gains_compares_signs(judge_claim, classic, verdict):
    readings = {"last (rs)": 0.18, "left out (rs_classic)": classic, "first": 0.4}
    table = pd.concat(build_runs({1: 0.3, 300: rs}).assign(reading=name) for name, rs in readings.items())
    assert judge_claim("Using the paper's score", table)["verdict"] == verdict


@pytest.mark.parametrize(("swapped", "verdict"), [(0.1005, "reproduced"), (0.11, "inconclusive")])
def test_judge_short_term_accuracy_with_disagreeing_lists_is_inconclusive(judge_claim, swapped, verdict):
    row = judge_claim("Short-term", build_runs({300: swapped}, "rs_swapped").assign(rs_own=0.1))
    assert row["verdict"] == verdict
    assert "own list: 0.100" in row["ours"]


@pytest.mark.parametrize(("last", "verdict"), [(0.4, "reproduced"), (0.6, "not reproduced")])
def test_judge_lower_gini_with_several_n_needs_one(judge_claim, last, verdict):
    table = build_runs({1: 0.5, 20: 0.6, 100: 0.6, 300: last}, "gini")
    assert judge_claim("ARL can improve diversity", table, "delicious")["verdict"] == verdict


@pytest.mark.parametrize(("rs", "verdict"), [(0.09, "reproduced"), (0.101, "reproduced"), (0.11, "not reproduced")])
def test_judge_stated_heat_with_other_values_compares_with_best(judge_claim, rs, verdict):
    table = build_runs({0.7: 0.1, 0.8: rs, 0.9: 0.2}, "rs_start", "heat", steps=800)
    assert judge_claim("The hybrid's best λ is 0.8", table)["verdict"] == verdict


@pytest.mark.slow
def test_build_table_with_empty_run_uses_published_tables_and_names_sources(tmp_path):
    table = claims.build_table(tmp_path)
    assert table["verdict"].eq("our finding").equals(table["by"].eq("recsim"))
    assert set(table.loc[table["table"] != "", "origin"]) == {"from the published run"}
    assert set(table["figure"]) <= set(plots.FIGURES)
    for row in table.itertuples():
        source = (paths.NOTEBOOKS / f"{row.notebook}.ipynb").read_text("utf-8")
        assert f'\\"{row.table}\\"' in source or f"plot_{row.figure}(" in source


def test_build_table_with_claim_on_paper_profile_uses_published_table(judge_claim):
    row = judge_claim("The effect of MMR", results.read(paths.RESULTS / "tradeoff_movielens.csv"))
    assert row[["verdict", "origin"]].tolist() == ["our finding", results.PUBLISHED]


def test_compare_towns_with_any_cutoffs_reports_geometric_mean(judge_claim):
    index = pd.MultiIndex.from_product(
        [["learned", "tey", "recent", "ceiling"], ["scenario 1", "scenario 2"], ["2009-01-01", "2016-01-01"]],
        names=["method", "test", "cut"],
    )
    table = index.to_frame().assign(mrr_ratio=[1, 4, 1, 9] + [1] * 12)
    ours = judge_claim("The methods and a control", table, "held-out")["ours"]
    assert ours.startswith("our learned ranker: 2.00× (1.00 to 4.00) for users with history, 3.00× (1.00 to 9.00) for")


def test_compare_recall_with_halved_and_doubled_recall_reports_signed_changes(judge_claim):
    control_runs = build_runs({2.0: 0.1}, "recall", "balance")
    table = pd.concat([build_runs({1: 0.2, 20: 0.4, 300: 0.1}, "recall"), control_runs]).round(2).assign(steps=150)
    assert judge_claim("ARL's effect on Recall@20", table)["ours"].split("; ") == [
        "plain, after 150 steps: 0.200 [0.200, 0.200]",
        "ARL(20): 0.400, a change of +100.0% [+100.0%, +100.0%]",
        "ARL(300): 0.100, a change of -50.0% [-50.0%, -50.0%]",
        "the control: 0.100, a change of -50.0% [-50.0%, -50.0%]",
    ]


def test_compare_recommenders_with_two_recommenders_uses_their_own_baselines():
    runs = [
        build_runs({1: 0.4, 300: 0.2}).assign(recommender="Diffusion(heat=0.0)", slots=5),
        build_runs({1: 0.9, 300: 0.9}).assign(recommender="Diffusion(heat=0.0)", slots=1),
        build_runs({1: 0.1, 300: 0.2}).assign(recommender="ItemCF()", slots=5),
        build_runs({2.0: 0.1}, parameter="balance").assign(recommender="Popularity()", slots=5),
    ]
    table = pd.concat(runs, ignore_index=True).round(2).eval("recall = 2 * rs")
    assert claims.findings.compare_recommenders(table, "n", 300).ours.split("; ") == [
        "Diffusion: gain 50% [50%, 50%], Recall@20 -50% [-50%, -50%]",
        "ItemCF: gain -100% [-100%, -100%], Recall@20 +100% [+100%, +100%]",
        "the control: gain 75% [75%, 75%], Recall@20 -75% [-75%, -75%]",
    ]


def test_build_table_with_other_cutoff_is_not_run(judge_claim):
    table = results.read(paths.RESULTS / "cold_start_parts_santa-barbara.csv").assign(cut="2016-01-01")
    row = judge_claim("Friends of friends", table, "santa-barbara")
    assert row[["ours", "verdict"]].tolist() == ["this claim requires runs with cut = 2017-01-01", "not run"]
