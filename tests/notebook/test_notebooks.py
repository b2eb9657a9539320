"""The committed notebooks: their conventions, and runs through papermill."""

import os
import re
import subprocess
import sys

import nbformat
import papermill
import pytest
from networks import make_random_network

from recsim import notebook, parameters, paths, results
from recsim.cli import main, plan

EVOLUTION = paths.NOTEBOOKS / "03_evolution.ipynb"


def run_papermill(path, directory, *options, **environment):
    command = [sys.executable, "-m", "papermill", str(path), "out.ipynb", *options]
    return subprocess.run(command, cwd=directory, env=os.environ | environment, capture_output=True, text=True)


def test_shipped_notebooks_are_those_that_the_command_runs():
    assert set(notebook.SHIPPED_NOTEBOOKS) == set(plan.NOTEBOOKS)
    for coverage in plan.NOTEBOOKS.values():
        assert {*coverage.quick, *coverage.paper} <= set(coverage.supported)


@pytest.mark.parametrize("name", notebook.SHIPPED_NOTEBOOKS)
def test_notebook_defaults_are_the_quick_profile_and_visible_to_papermill(name):
    job = plan.Job(name, "", "")
    defaults = parameters.parse_assignments(job.read_code("parameters"))
    assert list(papermill.inspect_notebook(str(job.path))) == list(defaults)
    namespace = {**defaults, "PROFILES": parameters.NO_PROFILES}
    exec(job.read_code("profiles"), namespace)
    quick, paper = namespace["PROFILES"].values()
    assert set(quick) == set(paper) >= set(defaults) - set(parameters.COMMON_PARAMETERS)
    assert {defaults[setting] for setting in quick} <= {None}
    config = notebook.start(name, namespace, namespace["PROFILES"])
    assert config.profile_stamp == ("any" if quick == paper else "quick")
    assert f'notebook.start("{name}", globals()' in job.read_code()


@pytest.mark.parametrize("name", notebook.SHIPPED_NOTEBOOKS)
def test_notebook_committed_outputs_are_complete_and_have_no_absolute_path(name):
    cells = [cell for cell in nbformat.read(paths.NOTEBOOKS / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    text = str([output.get("text") or output.data.get("text/plain") for output in outputs])
    assert not re.search(r"[\s'\"(]/\w+/\w+|Moved the existing", text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"), [(["step", "5"], "unknown parameter 'step'"), (["out", "2024.10"], "`-r out TEXT`")]
)
def test_papermill_misspelt_or_coerced_parameter_stops_before_any_output(tmp_path, options, message):
    process = run_papermill(EVOLUTION, tmp_path, "-p", *options)
    assert process.returncode == 1
    assert message in process.stderr
    assert not list(tmp_path.glob("*/tables"))


@pytest.mark.slow
def test_copy_with_a_second_recommender_runs_and_saves_under_its_own_names(tmp_path):
    make_random_network().to_frame().to_csv(tmp_path / "shop.csv", index=False)
    copy = nbformat.read(EVOLUTION, 4)
    (cell,) = (cell for cell in copy.cells if "[recsim.Diffusion()]" in cell.source)
    definition = "def mine(links):\n    return lambda users: links[users] @ links.T @ links\n"
    cell.source = definition + cell.source.replace("[recsim.Diffusion()]", "[recsim.Diffusion(), mine]")
    path = tmp_path / "two.ipynb"
    nbformat.write(copy, path)

    options = [
        "-p",
        "n_values",
        "1,7",
        "-r",
        "out",
        "2024.10",
        "-y",
        "{dataset: shop.csv, steps: 2, seeds: 2, n_jobs: 1}",
    ]
    process = run_papermill(path, tmp_path, *options, JPY_SESSION_NAME=str(path))
    assert process.returncode == 0, process.stderr
    assert [entry.name for entry in (tmp_path / "2024.10").iterdir()] == ["two"]
    for name in "curves", "long_term":
        table = results.read(tmp_path / "2024.10" / "two" / "tables" / f"{name}_shop-csv.csv")
        assert set(table["recommender"]) == {"Diffusion(heat=0.0)", "mine"}
        assert set(table["policy"]) == {"ARL(n=1)", "ARL(n=7)"}
        assert set(table["profile"]) == {"custom"}
    assert "Saved 2024.10/two/figures/curves_shop-csv.pdf" in (tmp_path / "out.ipynb").read_text("utf-8")


@pytest.mark.slow
def test_claims_notebook_prefers_the_package_beside_it_from_any_directory(tmp_path):
    assert main.main(["notebooks", str(tmp_path / "copies")]) == 0
    with (tmp_path / "copies" / "claims" / "__init__.py").open("a") as file:
        file.write("\nraise SystemError('the edited copy was imported')\n")
    process = run_papermill(tmp_path / "copies" / "12_claims.ipynb", tmp_path, "--inject-input-path")
    assert "the edited copy was imported" in process.stderr
