"""`notebook.start` and its configuration, used as in a live kernel: one namespace, and cells in any order."""

import copy
import dataclasses
import pickle
import time

import pandas as pd
import pytest
from matplotlib.figure import Figure

import recsim
from recsim import notebook, results
from recsim.io import downloads

PROFILES = {
    "quick": {"seeds": 1, "steps": 2, "policies": ["TopL(5)"]},
    "paper": {"seeds": 10, "steps": 2, "policies": ["TopL(5)"]},
}
RUNS = pd.DataFrame({"recommender": "Diffusion(heat=0.0)", "policy": "ARL(n=1)", "seed": 0, "step": [0, 1, 2]})


@pytest.fixture
def namespace(tmp_path, monkeypatch):
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    return {"profile": "quick", "dataset": "movielens", "seeds": None, "steps": None, "policies": None, "out": tmp_path}


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def create_axes():
    return Figure(figsize=(1, 1)).subplots()


def test_start_fills_settings_from_the_profile_and_changes_nothing(namespace, tmp_path, capsys):
    namespace |= {"profile": "paper", "runs": "earlier results"}
    expected = copy.deepcopy(namespace)
    config = notebook.start("03_evolution", namespace, PROFILES)
    assert (config.seeds, config.steps, config.policies, config.profile_stamp) == (10, 2, ("TopL(5)",), "paper")
    assert "Settings (paper): seeds=10" in capsys.readouterr().out
    notebook.start("03_evolution", namespace | {"seeds": 7}, PROFILES)
    assert namespace == expected
    assert list_files(tmp_path) == []


def test_start_returns_a_frozen_picklable_snapshot(namespace):
    namespace["policies"] = ["TopL(3)"]
    config = notebook.start("03_evolution", namespace, PROFILES)
    namespace["policies"].append("TopL(4)")
    assert pickle.loads(pickle.dumps(config)).policies == ("TopL(3)",)
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.steps = 3


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, "quick"), ({"seeds": 10}, "paper"), ({"steps": 30}, "custom"), ({"policies": [len]}, "custom")],
)
def test_start_stamp_follows_the_settings(namespace, changes, expected):
    assert notebook.start("my_copy", namespace | changes, PROFILES).profile_stamp == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policies": []}, "policies is empty"),
        ({"policies": ["Toppel(3)"]}, "policy must be"),
        ({"policies": ["no:where"]}, "no:where"),
        ({"profile": "full"}, "quick or paper"),
    ],
)
def test_start_invalid_setting_raises_before_any_sweep(namespace, changes, message):
    with pytest.raises(ValueError, match=message):
        notebook.start("09_policies", namespace | changes, PROFILES)


@pytest.mark.parametrize(
    ("name", "session_name", "subdirectory"),
    [
        ("03_evolution", "", ""),
        ("03_evolution", "/lab/03_evolution.ipynb", ""),
        ("03_evolution", "/lab/03_evolution-Copy1.ipynb", "03_evolution-Copy1"),
        ("03_evolution", "/lab/Console 1", ""),
        ("mine", "/lab/mine-Copy1.ipynb", "mine-Copy1"),
        ("mine", "", "mine"),
    ],
)
def test_start_copy_gets_its_own_subdirectory(namespace, tmp_path, monkeypatch, name, session_name, subdirectory):
    monkeypatch.setenv("JPY_SESSION_NAME", session_name)
    assert notebook.start(name, namespace).output_directory == tmp_path / subdirectory


def test_start_session_name_of_a_calling_notebook_is_ignored(namespace, tmp_path, monkeypatch):
    (tmp_path / "driver.ipynb").write_text("!papermill 03_evolution.ipynb out.ipynb")
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "driver.ipynb"))
    assert notebook.start("03_evolution", namespace).output_directory == tmp_path


@pytest.mark.parametrize(
    ("runs", "options", "expected"),
    [
        (RUNS, {}, "quick"),
        (RUNS, {"dataset": "netflix"}, "custom"),
        (RUNS.head(2), {}, "custom"),
        (RUNS.assign(seed=[0, 0, 1]), {}, "custom"),
        (RUNS.drop(columns="step").assign(steps=30), {}, "custom"),
        (RUNS.assign(recommender="Popularity()"), {}, "custom"),
        (RUNS.assign(recommender="Popularity()"), {"baselines": ["Popularity"]}, "quick"),
        (RUNS.assign(recommender="len"), {"baselines": [len]}, "custom"),
        (RUNS.drop(columns="recommender"), {"recommender": recsim.ItemCF()}, "custom"),
    ],
)
def test_add_stamp_results_that_depart_from_the_settings_are_custom(namespace, runs, options, expected):
    config = notebook.start("03_evolution", namespace, PROFILES)
    assert set(config.add_stamp(runs, **{"dataset": "movielens"} | options)["profile"]) == {expected}


def test_save_stale_results_keep_their_own_name_and_profile(namespace, tmp_path, capsys):
    runs = notebook.start("03_evolution", namespace, PROFILES).add_stamp(RUNS, "movielens")
    config = notebook.start("03_evolution", namespace | {"dataset": "netflix", "profile": "paper"}, PROFILES)
    config.save("curves", notebook.copy_stamp(pd.DataFrame({"rs": [0.5]}), runs), create_axes())
    stem = "figures/xue-fig02a-03a_curves_movielens"
    assert list_files(tmp_path) == [f"{stem}.pdf", f"{stem}.png", "tables/curves_movielens.csv"]
    saved = results.read(tmp_path / "tables" / "curves_movielens.csv")
    assert saved.drop(columns="model_version").to_dict("records") == [
        {"rs": 0.5, "dataset": "movielens", "profile": "quick"}
    ]
    printed = capsys.readouterr().out
    assert all(f"Saved {(tmp_path / name).as_posix()}\n" in printed for name in list_files(tmp_path))


def test_save_own_recommender_is_named_and_gets_no_paper_figure_name(namespace, tmp_path):
    config = notebook.start("03b_nth_item", namespace, PROFILES)
    runs = config.add_stamp(RUNS.assign(recommender="mine"), "movielens")
    config.save("nth_items", notebook.copy_stamp(pd.DataFrame({"jaccard": [0.5]}), runs), create_axes())
    assert list_files(tmp_path / "figures") == ["nth_items_movielens.pdf", "nth_items_movielens.png"]
    saved = results.read(tmp_path / "tables" / "nth_items_movielens.csv")
    assert saved[["recommender", "profile"]].to_numpy().tolist() == [["mine", "custom"]]


@pytest.mark.parametrize(
    ("name", "columns", "has_prefix"),
    [
        ("curves", {"curve": ["ARL(n=1)", "ARL(n=300)"]}, True),
        ("curves", {"curve": ["ARL(n=1)", "my_policy"]}, False),
        ("n_sweep", {"recommender": ["Diffusion(heat=0.5)"]}, False),
        ("hybrid", {"recommender": ["Diffusion(heat=0.0)", "Diffusion(heat=0.5)"]}, True),
        ("hybrid", {"recommender": ["Diffusion(heat=0.0)", "ItemCF()"]}, False),
    ],
)
def test_encode_figure_files_has_the_prefix_only_for_the_papers_methods(name, columns, has_prefix):
    files = notebook.encode_figure_files(name, "movielens", pd.DataFrame(columns), create_axes())
    assert [file_name.startswith("xue-") for file_name in files] == [has_prefix] * 2


def test_save_table_without_a_stamp_is_custom_and_archives_a_differing_file(namespace, tmp_path, capsys):
    config, path = notebook.start("12_claims", namespace), tmp_path / "tables" / "mine.csv"
    for _ in range(2):
        config.save("mine", pd.DataFrame({"rs": [0.5]}))
    assert list_files(tmp_path) == ["tables/mine.csv"]
    path.write_text("edited")
    config.save("mine", pd.DataFrame({"rs": [0.5]}))
    assert results.read(path)[["rs", "profile"]].to_numpy().tolist() == [[0.5, "custom"]]
    assert (tmp_path / "tables" / "earlier" / "1" / "mine.csv").read_text() == "edited"
    assert "Moved the existing mine.csv" in capsys.readouterr().out


def test_load_network_unavailable_data_shows_the_published_figure_and_raises(namespace, monkeypatch, capsys):
    def raise_unavailable(name):
        raise downloads.DataUnavailable(f"{name}: offline")

    monkeypatch.setattr(downloads, "fetch_dataset", raise_unavailable)
    config = notebook.start("03b_nth_item", namespace | {"dataset": "Netflix"})
    with pytest.raises(downloads.DataUnavailable, match="netflix: offline"):
        config.load_network("short_term", "hybrid")
    assert capsys.readouterr().out.count("from the published run:\nFigure(") == 1  # hybrid ran only on MovieLens


def test_start_imported_module_is_not_a_parameter():
    assert notebook.start("08_cold_start", {"out": "build", "time": time, "encoding": "utf-8"}).read_options == {
        "encoding": "utf-8"
    }
