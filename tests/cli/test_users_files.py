"""No command deletes or overwrites a user's file, and no failure leaves an output directory unusable."""

import csv
import errno
import json
import shutil
from pathlib import Path
from unittest.mock import patch

import joblib
import pytest

from recsim import paths, plots, results
from recsim.cli import main, output_directory, publishing

# Parts of the output directories that two earlier commits wrote for a synthetic shop.
FORMAT_1_DIRECTORIES = [Path(__file__).with_name("format-1") / commit for commit in ("33e58f5", "5b07ba4")]


def read_tree(directory):
    files = filter(Path.is_file, Path(directory).rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def create_file(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def assert_refused(arguments, message, capsys):
    files_before = read_tree(".")
    assert main.main(arguments) == 2
    assert message in capsys.readouterr().err
    assert read_tree(".") == files_before


@pytest.fixture
def full_disk():
    """A context in which a write stops after a few bytes."""

    def write_partially(path, content):
        path.write_bytes(b"partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    return patch("recsim.output._write_content", write_partially)


@pytest.fixture
def small_run(monkeypatch):
    """A run in `run/` with three tables, which `publish` accepts as complete."""
    monkeypatch.setattr(publishing, "_list_problems", lambda *arguments: [])
    create_file("run/tables/kept.csv", "1")
    create_file("run/tables/dropped.csv", "1")
    shutil.copy(paths.RESULTS / "claims.csv", "run/tables")
    update_record(["claims.csv", "dropped.csv", "kept.csv"])


def update_record(table_names):
    output_directory.write_record(Path("run"), output_directory.read_record(paths.RESULTS) | {"tables": table_names})


def test_publish_second_run_archives_changed_and_dropped_tables(small_run, capsys):
    create_file("target/sales.csv")
    assert main.main(["publish", "run", "target"]) == 0
    first_record = Path("target/run.json").read_bytes()
    create_file("run/tables/kept.csv", "2")
    update_record(["claims.csv", "kept.csv"])
    assert main.main(["publish", "run", "target"]) == 0
    assert read_tree("target/earlier/1") == {"dropped.csv": b"1", "kept.csv": b"1", "run.json": first_record}
    assert {path.name for path in Path("target").glob("*.csv")} == {"claims.csv", "kept.csv", "sales.csv"}
    assert (Path("target/kept.csv").read_text(), Path("target/sales.csv").read_text()) == ("2", "mine")
    assert "kept.csv, run.json, dropped.csv to " in capsys.readouterr().err


@pytest.mark.parametrize("name", ["README.md", "run.json", "kept.csv"])
@pytest.mark.parametrize("was_published", [False, True])
def test_publish_users_file_of_same_name_is_archived(small_run, name, was_published, capsys):
    if was_published:
        main.main(["publish", "run", "target"])
    create_file(f"target/{name}")
    assert main.main(["publish", "run", "target"]) == 0
    assert read_tree("target/earlier") == {f"1/{name}": b"mine"}
    assert f"Moved the existing {name}" in capsys.readouterr().err


def test_publish_foreign_run_json_does_not_make_tables_obsolete(small_run):
    create_file("target/run.json", '{"tables": ["sales.csv"]}')
    create_file("target/sales.csv")
    assert main.main(["publish", "run", "target"]) == 0
    assert Path("target/sales.csv").read_text() == "mine"


@pytest.mark.parametrize("target", ["run", "run/tables"])
def test_publish_into_its_own_run_loses_nothing(small_run, target):
    files_before = read_tree("run")
    assert main.main(["publish", "run", target]) == 0
    assert files_before.items() <= read_tree("run").items()


def test_publish_full_disk_changes_nothing(small_run, full_disk, capsys):
    main.main(["publish", "run", "target"])
    create_file("run/tables/kept.csv", "2")
    with full_disk:
        assert_refused(["publish", "run", "target"], "No space", capsys)


def test_publish_without_record_is_refused(capsys):
    assert_refused(["publish", "run", "target"], "no run.json", capsys)


@pytest.mark.slow
def test_figures_repeated_archives_only_a_differing_file(capsys):
    Path("tables").mkdir()
    shutil.copy(paths.RESULTS / "toy.csv", "tables")
    arguments, name = ["figures", "images", "--tables=tables"], f"{plots.get_file_stem('toy', '')}.png"
    with joblib.parallel_config(backend="sequential"):
        assert main.main(arguments) == 0
        expected = read_tree("images") | {f"earlier/1/{name}": b"mine"}
        create_file(f"images/{name}")
        assert main.main(arguments) == 0
    assert read_tree("images") == expected
    assert expected[name].startswith(b"\x89PNG")
    assert expected[name.replace(".png", ".pdf")].startswith(b"%PDF")
    assert f"Moved the existing {name}" in capsys.readouterr().err


def test_figures_without_tables_is_refused(capsys):
    create_file("tables/sales.csv")
    assert_refused(["figures", "images", "--tables=tables"], "no result table", capsys)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run.json", '{"model_version": 3, "profile": "gpu"}'),
        ("run.json", '["model_version", "profile", "versions"]'),
        ("run.json", 'my "model_version"'),
        ("report.html", "<title>recsim report</title>"),
        ("tables/sales.csv", "user,item,profile,model_version"),
        ("tables/2024/sales.csv", "user,item"),
        ("figures/holiday.png", "mine"),
        ("executed/01_tour.ipynb", "{}"),
    ],
)
def test_reproduce_outputs_without_our_record_are_refused(plain_shop, name, text, capsys):
    create_file(f"out/{name}", text)
    assert_refused(plain_shop, f"contains {Path(name).parts[0]}, but no run.json", capsys)


@pytest.mark.parametrize("old_directory", FORMAT_1_DIRECTORIES, ids=lambda path: path.name)
def test_reproduce_format_1_directory_is_archived_whole(plain_shop, no_kernels, old_directory, capsys):
    shutil.copytree(old_directory, "out")
    for name in "figures/holiday.png", "tables/sales.csv", "executed/notes.ipynb", "report.html":
        create_file(f"out/{name}")
    expected = read_tree("out")
    create_file("out/notes.txt")
    assert main.main(plain_shop) == 0
    assert read_tree("out/earlier/1") == expected
    assert Path("out/notes.txt").read_text() == "mine"
    assert str(Path("out/earlier/1")) in capsys.readouterr().err

    old_record, new_record = output_directory.read_record(old_directory), output_directory.read_record(Path("out"))
    assert old_record == json.loads(expected["run.json"])
    assert set(old_record) <= set(new_record)
    assert set(old_record["jobs"][0]) <= set(new_record["jobs"][0])


@pytest.mark.parametrize("old_directory", FORMAT_1_DIRECTORIES, ids=lambda path: path.name)
def test_read_format_1_tables_returns_every_row_and_column(old_directory):
    table_paths = list(old_directory.glob("tables/*.csv"))
    assert len(table_paths) == 2
    for path in table_paths:
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        table = results.read(path)
        assert list(table) == header
        assert table.notna().to_numpy().tolist() == [[cell != "" for cell in row] for row in rows]


def test_read_format_1_escaped_ids_are_restored():
    degrees = results.read(FORMAT_1_DIRECTORIES[0] / "tables" / "item_degrees_shop-csv.csv")
    assert degrees["item"].tolist() == [f"={item:03}" for item in range(30)]


def test_reproduce_locked_directory_is_refused(plain_shop, no_kernels, capsys):
    with output_directory.lock_output_directory(Path("out")):
        shutil.copytree(FORMAT_1_DIRECTORIES[0], "out", dirs_exist_ok=True)
        assert_refused(plain_shop, "locked by another process", capsys)
    assert main.main(plain_shop) == 0


def test_reproduce_after_full_disk_succeeds(plain_shop, no_kernels, full_disk):
    with full_disk:
        assert main.main(plain_shop) == 2
    assert main.main(plain_shop) == 0


def test_reproduce_after_interruption_succeeds(plain_shop, no_kernels):
    def raise_interrupt(*arguments, **options):
        create_file("out/tables/partial.csv")
        raise KeyboardInterrupt

    with patch("papermill.execute_notebook", raise_interrupt):
        assert main.main(plain_shop) == 130
    assert main.main(plain_shop) == 0
    assert Path("out/earlier/1/tables/partial.csv").exists()
