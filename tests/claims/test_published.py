"""The published tables must equal what the current code computes."""

import json
import shutil

import claims
import pytest
from pandas.testing import assert_frame_equal

import recsim
from recsim import paths, plots, results
from recsim.cli import publishing, report
from recsim.io import datasets
from recsim.simulation.metrics import METRIC_NAMES


def read_published(name, dataset=""):
    return results.find("", [(name, dataset)])[0][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        *(("n_sweep", name) for name in datasets.NAMES),
        *((name, "movielens") for name in ("long_term", "hybrid", "thinning", "recommenders", "reliance")),
    ],
)
def test_sweep_with_published_settings_matches_published_row(name, dataset, require_dataset):
    require_dataset(dataset)
    row, network = read_published(name, dataset).sample(random_state=0).iloc[0], recsim.load(dataset)
    network = recsim.thin(network, round(row.get("share", 1) * network.n_links))
    options = {"steps": int(row["steps"]), "reliance": row.get("reliance"), "n_jobs": 1, "progress": False}
    runs = recsim.sweep(network, row["policy"], row["recommender"], [row["seed"]], **options)
    recomputed = recsim.long_term(runs, since=0.5 if name == "long_term" else 0.9).iloc[0]
    metrics = [metric for metric in METRIC_NAMES if metric in row]
    assert recomputed[metrics].tolist() == pytest.approx(row[metrics].tolist(), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [1, 2])
def test_evaluate_on_santa_barbara_matches_published_table(scenario, require_dataset):
    require_dataset("santa-barbara")
    recomputed = recsim.coldstart.evaluate(recsim.coldstart.load("santa-barbara"), scenario).set_index("method")
    expected = (
        read_published("cold_start_methods", "santa-barbara")
        .query(f"test == 'scenario {scenario}'")
        .set_index("method")
    )
    # `learned` is fitted numerically, so its last digits may vary by machine.
    assert_frame_equal(recomputed[["users", "mrr", "mrr_of_5"]], expected[["users", "mrr", "mrr_of_5"]], rtol=2e-3)


def test_long_term_table_over_ten_seeds_matches_independent_implementation():
    means = (
        read_published("long_term", "movielens")
        .groupby("n")[["rs", "rs_classic", "held", "gini", "hit_rate_start"]]
        .mean()
    )
    expected = {
        1: [0.414, 0.231, 0.323, 0.934, 0.182],
        20: [0.377, 0.217, 0.295, 0.918, 0.045],
        300: [0.257, 0.183, 0.153, 0.730, 0.004],
        1000: [0.373, 0.355, 0.065, 0.293, 0.000],
    }
    for n, (*metrics, hit_rate) in expected.items():
        assert means.loc[n].tolist()[:-1] == pytest.approx(metrics, abs=0.01)
        assert means.loc[n, "hit_rate_start"] == pytest.approx(hit_rate, rel=0.1, abs=0.003)


@pytest.mark.slow
def test_build_table_with_published_run_equals_published_claims(complete_run):
    table = claims.build_table(complete_run)
    assert "not run" not in set(table["verdict"])
    assert_frame_equal(table, read_published("claims").fillna("").drop(columns=["dataset", "profile", "model_version"]))
    assert_frame_equal(claims.build_table().drop(columns="origin"), table.drop(columns="origin"))


def test_published_tables_have_current_model_version_and_figures():
    assert {results.read(path)["model_version"][0] for path in paths.RESULTS.glob("*.csv")} == {recsim.MODEL_VERSION}
    names = [plots.get_file_stem(name, dataset) for name, dataset, _ in report.find_plottable_tables(paths.RESULTS)]
    files = {path.name for path in (paths.NOTEBOOKS.parent / "figures").glob("[!.]*")}
    assert files == {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf")}


@pytest.fixture
def complete_run(tmp_path):
    shutil.copytree(paths.RESULTS, tmp_path / "run" / "tables")
    shutil.copy(paths.RESULTS / "run.json", tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.slow
def test_publish_run_with_complete_run_writes_published_files(complete_run, tmp_path):
    publishing.publish_run(complete_run, tmp_path / "results")
    for path in paths.RESULTS.glob("[!.]*"):
        assert (tmp_path / "results" / path.name).read_text("utf-8") == path.read_text("utf-8")


@pytest.mark.parametrize("defect", ["missing", "custom", "failed", "interrupted"])
def test_publish_run_with_incomplete_run_raises(complete_run, tmp_path, defect):
    table, record = complete_run / "tables" / "curves_douban.csv", json.loads((complete_run / "run.json").read_text())
    if defect == "missing":
        table.unlink()
    elif defect == "custom":
        table.write_text(table.read_text().replace(",paper,", ",custom,"))
    elif defect == "failed":
        record["jobs"][5]["status"] = "failed"
    else:
        del record["jobs"]
    (complete_run / "run.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match="not a complete run"):
        publishing.publish_run(complete_run, tmp_path / "results")
    assert not (tmp_path / "results").exists()
