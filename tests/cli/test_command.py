import hashlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from networks import make_random_network
from processes import list_running_processes, wait_until
from reports import find_broken_links

from recsim import paths, results
from recsim.cli import main, plan
from recsim.io import datasets, downloads

SHORT_RUN = ["--seeds=2", "--steps=2", "--jobs=1"]
MARKUP = "<img src=x onerror=1> $\\frac{$"


@pytest.fixture
def awkward_shop(tmp_path):
    """The command's arguments for a file with markup and formulas in its name and its ids."""
    links = make_random_network().to_frame()
    links["item"] = "=" + links["item"] + MARKUP
    links["user"] = links["user"] + "@example.org"
    forbidden = r"[\\<>]" if os.name == "nt" else r"\\"
    path = tmp_path / f"=my {re.sub(forbidden, '', MARKUP)}.csv"
    path.write_text(links.to_csv(sep=";", index=False, header=["false", "1.10"]) + ";guest order\n")
    columns = ["--user=false", "--item=1.10", "--header", "--drop-missing"]
    return ["reproduce", f"--dataset={path}", "--out=out {1}", *columns]


@pytest.fixture
def town(tmp_path):
    """The command's arguments for a town's directory."""
    write_town(tmp_path / "my town")
    return ["reproduce", "--dataset=my town", "--out=out"]


@pytest.fixture
def edit_notebook(tmp_path, monkeypatch):
    """`edit_notebook(name, pattern, replacement)` edits a notebook that the command runs, as in a checkout."""
    monkeypatch.setattr(paths, "NOTEBOOKS", shutil.copytree(paths.NOTEBOOKS, tmp_path / "notebooks"))

    def replace_code(name, pattern, replacement):
        notebook = nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", as_version=4)
        cell = next(cell for cell in notebook.cells if cell.cell_type == "code" and re.search(pattern, cell.source))
        cell.source = re.sub(pattern, replacement, cell.source)
        nbformat.write(notebook, paths.NOTEBOOKS / f"{name}.ipynb")

    return replace_code


@pytest.fixture
def sweep_only_notebook(edit_notebook):
    """Reduce the copy of 11_own_data to its parameters and one sweep."""
    sweep = "recsim.sweep(recsim.load(config.dataset), seeds=config.seeds, steps=config.steps, **config.sweep_options)"
    edit_notebook("11_own_data", r"notebook\.start\(.*", rf"\g<0>\n{sweep}")
    truncate_notebook("11_own_data", "notebook.start(")


def truncate_notebook(name, text):
    """Delete the cells after the first that contains `text`. Use it only with the fixture `edit_notebook`."""
    notebook = nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", as_version=4)
    last_index = next(index for index, cell in enumerate(notebook.cells) if text in cell.source)
    del notebook.cells[last_index + 1 :]
    nbformat.write(notebook, paths.NOTEBOOKS / f"{name}.ipynb")


def write_town(directory, seed=0):
    """Write a synthetic town in the city Tampa, with a review on each day from 2021 to 2023."""
    rng, days = np.random.RandomState(seed), pd.date_range("2021-01-01", "2023-12-31")
    users = [f"private-{number}" for number in range(200)]
    tables = {
        "reviews": {
            "user_id": rng.choice(users, len(days)),
            "business_id": rng.randint(40, size=len(days)),
            "date": days,
        },
        "friends": {"user_id": rng.choice(users, 600), "friend_id": rng.choice(users, 600)},
        "businesses": {"business_id": range(40), "city": "Tampa"},
    }
    directory.mkdir(parents=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(directory / f"{name}.csv", index=False)


def read_record(directory="out"):
    return json.loads(Path(directory, "run.json").read_text())


def read_statuses():
    return {job["name"]: job["status"] for job in read_record()["jobs"]}


def read_shared_text(directory="out"):
    """Return the text of the two files that users share."""
    return Path(directory, "report.html").read_text("utf-8") + Path(directory, "run.json").read_text("utf-8")


@pytest.mark.slow
def test_reproduce_stand_ins_run_through_their_notebooks(tmp_path, require_dataset, monkeypatch):
    # nbval runs every notebook on MovieLens. Here a few run on the stand-ins.
    stand_ins = [name for name in datasets.NAMES if name != "movielens" and require_dataset(name)]
    pairs = [("02_datasets", ""), ("03_evolution", "netflix"), ("06_optimal_n", "stackexchange"), ("12_claims", "")]
    plan_jobs = plan.plan_jobs
    monkeypatch.setattr(
        plan,
        "plan_jobs",
        lambda *arguments: [job for job in plan_jobs(*arguments) if (job.notebook, job.dataset) in pairs],
    )
    monkeypatch.setenv("JPY_SESSION_NAME", "a_calling_notebook.ipynb")
    Path("claims.py").write_text("raise ImportError('an unrelated module in the working directory')")
    assert main.main(["reproduce", *(f"--dataset={name}" for name in stand_ins), "--out=out", *SHORT_RUN]) == 0

    for job in read_record()["jobs"][1:3]:
        settings = f"Settings ({job['profile']}): seeds=2, steps=2, n_values={job['parameters']['n_values']}"
        assert settings in Path("out/executed", f"{job['name']}.ipynb").read_text("utf-8")
    assert results.read(next(Path("out/tables").glob("shapes_*")))["dataset"].tolist() == stand_ins
    page = Path("out/report.html").read_text("utf-8")
    assert 'id="claims"' in page
    assert 'id="figure-curves_netflix"' in page
    assert next(source.sha256 for source in downloads.list_sources() if source.dataset == "netflix") in page
    assert find_broken_links(Path("out/report.html")) == []
    assert str(tmp_path) not in read_shared_text()


@pytest.mark.slow
def test_reproduce_user_data_and_plugins_leak_no_id_path_or_argument(tmp_path, awkward_shop, capsys):
    Path("private_module.py").write_text(
        "from functools import partial\n"
        "def counts(links):\n    return lambda users: links[users] @ links.T @ links\n"
        "def _first(block, ids):\n    return block.scores.argmax(axis=1)\n"
        "first = partial(_first, ids=['bound@example.org'])\n"
    )
    plugins = ["--recommender=private_module:counts", "--policy=private_module:first", "--cache-version=1.10"]
    excluded_id = f"=00{MARKUP}"
    Path("stock.txt").write_text(excluded_id)
    assert main.main([*awkward_shop, *plugins, "--exclude-items=stock.txt", *SHORT_RUN]) == 0
    assert "--exclude-items=stock.txt -k=5 --recommender=MODULE:counts" in read_shared_text("out {1}")
    exported_ids = set(results.read(next(Path("out {1}/tables").glob("offers_balanced_*")))["item"])
    assert excluded_id not in exported_ids
    directory = tmp_path / "out {1}"
    for private_text in ("@example.org", "private_module", str(tmp_path), 'id="claims"'):
        assert private_text not in read_shared_text(directory)
    page = (directory / "report.html").read_text("utf-8")
    assert "<img src=x" not in page
    assert read_record(directory)["jobs"][0]["parameters"]["version"] == "1.10"
    table = results.read(next(directory.glob("tables/policies_*.csv")))
    assert set(table.loc[table["policy"] == "_first", "recommender"]) == {"counts"}
    assert set(results.read(next(directory.glob("tables/policy_curves_*.csv")))["recommender"]) == {"counts"}
    for path in directory.glob("*/[!.]*"):
        assert re.fullmatch(r"[\w.-]+", path.name)
        assert path.suffix != ".csv" or not re.search(r'(^|,)"?=', path.read_text(), re.MULTILINE)
    printed = capsys.readouterr()
    assert "first link is from user '00@example.org'" in printed.out
    assert "No advice" in printed.out
    assert "Advice for =my " in printed.out
    assert len(printed.out.splitlines()) <= 30
    assert "run/s" in printed.err


@pytest.mark.slow
def test_reproduce_two_towns_of_one_city_keep_separate_tables(tmp_path, edit_notebook):
    for seed, name in enumerate(["y2018", "y2022"]):
        write_town(tmp_path / name, seed)
    truncate_notebook("08_cold_start", "config.save(")  # the first table and figure are enough
    assert main.main(["reproduce", "--dataset=y2018", "--dataset=y2022", "--city=Tampa", "--out=out"]) == 0
    assert read_statuses() == {"08_cold_start_y2018": "done", "08_cold_start_y2022": "done"}
    assert read_record()["tables"] == [f"cold_start_methods_own-{name}-Tampa.csv" for name in ("y2018", "y2022")]
    assert "Do friends help in Tampa?" in read_shared_text()
    for absent_text in ("private-", 'id="claims"', 'id="published-', str(tmp_path)):
        assert absent_text not in read_shared_text()


@pytest.mark.parametrize(
    "names", [("a/shop.csv", "b/shop.csv"), ("my shop.csv", "My_shop.csv"), ("santa-barbara", "santa_barbara/a.csv")]
)
def test_reproduce_data_sets_with_equal_file_stems_are_rejected(names, no_kernels, capsys):
    for path in map(Path, names):
        if path.suffix:
            path.parent.mkdir(exist_ok=True)
            path.write_text("user,item\nann,tea\n")
    assert main.main(["reproduce", *(f"--dataset={name.removesuffix('/a.csv')}" for name in names), "--out=out"]) == 2
    assert "files of the same name" in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.slow
def test_reproduce_failure_message_goes_only_to_the_terminal(tmp_path, plain_shop, edit_notebook, capsys):
    failure = "import warnings; warnings.warn('ann' + '@example.org'); raise KeyError('bob' + '@example.org')"
    edit_notebook("11_own_data", r"(?s)import numpy.*", failure)
    assert main.main(plain_shop) == 1
    assert "KeyError: 'bob@example.org'" in capsys.readouterr().err
    assert "KeyError" in read_record()["jobs"][0]["reason"]
    for private_text in ("@example.org", "Traceback", str(tmp_path), sys.prefix):
        assert private_text not in read_shared_text()


@pytest.mark.slow
def test_reproduce_other_python3_kernel_is_not_used(tmp_path, plain_shop, edit_notebook, monkeypatch):
    kernel_path = tmp_path / "jupyter" / "kernels" / "python3" / "kernel.json"
    kernel_path.parent.mkdir(parents=True)
    specification = {"argv": [sys.executable, "-c", "exit(1)"], "display_name": "", "language": "python"}
    kernel_path.write_text(json.dumps(specification))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    edit_notebook("11_own_data", r"(?s)import numpy.*", "open('reached', 'w').close(); import os; os._exit(1)")
    assert main.main(plain_shop) == 1
    assert Path("reached").exists()
    assert "died" in read_record()["jobs"][0]["reason"]


def test_reproduce_unavailable_data_skip_only_their_own_jobs(tmp_path, monkeypatch, no_kernels, capsys):
    def raise_unavailable(dataset):
        raise downloads.DataUnavailable(f"no connection; put {dataset} in {tmp_path}")

    monkeypatch.setattr(downloads, "fetch_dataset", raise_unavailable)
    assert main.main(["reproduce", "--dataset=netflix", "--out=out"]) == 1
    expected = {"01_tour": "done", "03_evolution_netflix": "not run", "12_claims": "done"}
    assert expected.items() <= read_statuses().items()
    assert f"put netflix in {tmp_path}" in capsys.readouterr().err
    assert "recsim fetch netflix" in read_shared_text()
    assert str(tmp_path) not in read_shared_text()
    assert main.main(["publish", "out", "results"]) == 2
    assert "not a complete run" in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_reproduce_with_scheduler_runs_sweeps_on_the_cluster(plain_shop, cluster, sweep_only_notebook):
    assert main.main([*plain_shop, "--seeds=4", "--steps=2", f"--scheduler={cluster[0]}"]) == 0
    with Client(cluster[0]) as client:
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4
    assert cluster[0] not in read_shared_text()


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_reproduce_signal_ends_the_kernel_and_its_workers(tmp_path, plain_shop, sweep_only_notebook, signal_name):
    script = (
        "import pathlib, runpy, recsim.paths; recsim.paths.NOTEBOOKS = pathlib.Path('notebooks').resolve(); "
        "runpy.run_module('recsim', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, *plain_shop, "--seeds=2000", "--steps=100", "--jobs=2"]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: list(tmp_path.glob("run-cache/*.npz")))
    descendants = process.children(recursive=True)
    process.send_signal(getattr(signal, signal_name))
    stderr = process.communicate()[1]
    wait_until(lambda: not list_running_processes(descendants))
    if signal_name == "SIGINT":
        assert (process.returncode, "resumes" in stderr, "Traceback" in stderr) == (130, True, False)


def test_reproduce_town_cutoff_defaults_to_the_last_year_and_is_validated(town, no_kernels, capsys):
    for flags, expected in ([], "2023-01-10"), (["--cut=2022-06-01"], "2022-06-01"):
        assert main.main([*town, *flags]) == 0
        assert read_record()["jobs"][0]["parameters"]["cut"] == expected
    for cutoff in "2017-01-01", "2030-01-01", "soon":
        assert main.main([*town, f"--cut={cutoff}"]) == 2
        assert "cut" in capsys.readouterr().err


def test_reproduce_town_has_one_hash_of_the_files_that_are_read(town, no_kernels):
    def compute_hash():
        assert main.main(town) == 0
        assert "private-" not in read_shared_text()
        assert list(read_record()["hashes"]) == ["my town"]
        return read_record()["hashes"]["my town"]

    original_hash = compute_hash()
    Path("my town/complaint of private-7.csv").write_text("not read")
    assert compute_hash() == original_hash
    with Path("my town/friends.csv").open("a") as file:
        file.write("private-1,private-2\n")
    assert compute_hash() != original_hash


def test_reproduce_directory_partitioned_by_user_records_no_id(no_kernels, capsys):
    links = pd.DataFrame({"customer": ["private-ann", "private-bob"], "sku": ["tea", "jam"]})
    links.to_parquet("parts", partition_cols=["customer"])
    assert main.main(["reproduce", "--dataset=parts", "--out=out"]) == 0
    assert (read_statuses(), list(read_record()["hashes"])) == ({"11_own_data_parts": "done"}, ["parts"])
    assert "private-" not in read_shared_text()
    assert "The first link is from user 'private-ann' to item 'tea'" in capsys.readouterr().out


def test_reproduce_glob_with_time_format_is_one_data_set(no_kernels):
    Path("orders").mkdir()
    for day in 1, 2:
        Path(f"orders/{day}.csv").write_text(f"user,item,date\nann,item{day},0{day}/02/2024\n")
    Path("orders/notes.txt").write_text("not matched")
    assert main.main(["reproduce", "--dataset=orders/*.csv", "--time-format=%d/%m/%Y", "--out=out"]) == 0
    (job,) = read_record()["jobs"]
    assert (job["name"], job["parameters"]["dataset"], job["read"]["links"]) == ("11_own_data_orders", "orders", 2)
    assert job["parameters"]["time_format"] == "%d/%m/%Y"


def test_reproduce_record_has_the_files_hash_and_numbers_equal_plugin_names(plain_shop, no_kernels):
    for module_name in "private_a", "private_b":
        Path(f"{module_name}.py").write_text("def greedy(block):\n    return block.scores.argmax(axis=1)\n")
    assert main.main([*plain_shop, "--policy=private_a:greedy", "--policy=private_b:greedy"]) == 0
    assert read_record()["hashes"] == {"shop.csv": hashlib.sha256(Path("shop.csv").read_bytes()).hexdigest()}
    assert read_record()["jobs"][0]["parameters"]["policies"][2:] == ["greedy", "greedy (2)"]


def test_reproduce_record_names_a_profile_only_if_its_settings_were_used(plain_shop, no_kernels):
    main.main([*plain_shop, "--jobs=1"])
    assert (read_record()["profile"], read_record()["jobs"][0]["parameters"]["seeds"]) == ("quick", 5)
    for flag in ("--steps=2", "--policy=TopL(3)", "--recommender=ItemCF"):
        main.main([*plain_shop, flag])
        assert (read_record()["profile"], read_record()["jobs"][0]["profile"]) == ("custom", "custom")


def test_reproduce_edited_parameters_are_overridden_or_recorded(plain_shop, no_kernels, edit_notebook):
    main.main(plain_shop)
    original = read_record()["jobs"][0]
    edit_notebook("11_own_data", r"(?m)^recommender = .*", "recommender = recsim.ItemCF()")
    edit_notebook("11_own_data", r"(?m)^drop_missing = .*", "drop_missing = True\nmy_users = ['private-ann']")
    edit_notebook("11_own_data", r'"rounds": 10', '"rounds": 3')
    main.main(plain_shop)
    edited = read_record()["jobs"][0]
    assert edited["parameters"] == original["parameters"] | {"drop_missing": True, "rounds": 3}
    assert edited["code_sha256"] != original["code_sha256"]


def test_reproduce_output_that_windows_cannot_encode_is_escaped(plain_shop, no_kernels, monkeypatch):
    Path("shop.csv").rename("λ.csv")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main.main(["reproduce", "--dataset=λ.csv", "--out=λ"]) == 0
    assert b"report.html" in sys.stdout.buffer.getvalue()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dataset=missing"], "matches no file"),
        (["--dataset="], "matches no file"),
        (["--min-rating=4"], "--min-rating; it applies to a file"),
        (["--policy=no:where"], "could not be imported"),
        (["--seeds=0"], "--seeds must"),
        (["--dataset=unnamed.csv", "--header"], "user= is --user"),
        (["--dataset=ragged.csv"], "line 3"),
    ],
)
def test_reproduce_invalid_option_or_file_stops_before_any_work(options, message, capsys):
    Path("unnamed.csv").write_text("wer,was,wo,wie,warum\n1,2,3,4,5\n")
    Path("ragged.csv").write_text("user,item\na,b\nc,d,e\n")
    assert main.main(["reproduce", *options]) == 2
    assert message in capsys.readouterr().err
    assert not Path("build").exists()


def test_help_lists_every_read_option_and_every_flag_that_a_message_names(capsys):
    with pytest.raises(SystemExit):
        main.main(["reproduce", "--help"])
    files = [*paths.NOTEBOOKS.glob("*.ipynb"), *Path(main.__file__).parents[1].glob("experiments/*.py")]
    expected = set(re.findall(r"\((--[a-z-]+)\)", "".join(path.read_text("utf-8") for path in files)))
    assert "--slow-minutes" in expected
    expected |= {f"--{name.replace('_', '-')}" for name in datasets.READ_OPTIONS}
    assert expected <= set(re.findall(r"--[a-z-]+", capsys.readouterr().out))


def test_version_flag_prints_the_package_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main.main(["--version"])
    assert capsys.readouterr().out == f"recsim {metadata.version('recsim-longterm')}\n"


def test_copy_notebooks_includes_claims_and_overwrites_nothing():
    Path("mine/claims").mkdir(parents=True)
    edited_paths = [Path("mine/01_tour.ipynb"), Path("mine/claims/rule.py")]
    for path in edited_paths:
        path.write_text("edited")
    assert main.main(["notebooks", "mine"]) == 0
    assert {path.read_text() for path in edited_paths} == {"edited"}
    for name in "12_claims.ipynb", "claims/__init__.py":
        assert Path("mine", name).read_bytes() == (paths.NOTEBOOKS / name).read_bytes()


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [("MovieTweetings", ["09b_taste_movietweetings"]), ("reno", ["08_cold_start_reno", "08b_towns", "09b_taste_reno"])],
)
def test_plan_jobs_dated_log_runs_no_notebook_on_xue_et_al(tmp_path, dataset, expected):
    assert [job.name for job in plan.plan_jobs("quick", [dataset], tmp_path)] == expected


def test_plan_jobs_paper_profile_has_the_settings_of_the_published_run(tmp_path):
    published_jobs = json.loads((paths.RESULTS / "run.json").read_text("utf-8"))["jobs"]
    jobs = plan.plan_jobs("paper", [], tmp_path)
    assert [(job.name, job.profile_stamp) for job in jobs] == [(job["name"], job["profile"]) for job in published_jobs]
    for job, published_job in zip(jobs, published_jobs, strict=True):
        assert published_job["parameters"].items() <= job.parameters.items()
