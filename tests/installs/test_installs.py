"""Fresh installs of the last commit, outside the checkout. They are slow, so only `make test-installs` runs them."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from reports import find_broken_links

ROOT = Path(__file__).resolve().parents[2]
INHERITED_VARIABLES = (
    "RECSIM_DATA",
    "RECSIM_CACHE",
    "RECSIM_NO_SKIPS",
    "PYTHONPATH",
    "VIRTUAL_ENV",
    "MAKEFLAGS",
    "PYTEST_ADDOPTS",
)


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    for name in INHERITED_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def clone_directory(tmp_path):
    run_command("git", "clone", "--quiet", ROOT, tmp_path / "my clone")
    return tmp_path / "my clone"


def run_command(*command, **options):
    """Assert that `command` succeeds, and return its standard output."""
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout[-4000:] + process.stderr[-4000:]
    return process.stdout


def find_executable(*names):
    """Return the first of `names` that is on the PATH, or skip the test."""
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on the PATH")


def install_package(requirement):
    run_command(sys.executable, "-m", "venv", "env")
    run_command("env/bin/python", "-m", "pip", "install", requirement)


def list_notebook_sources(directory):
    return sorted(path.relative_to(directory) for name in ("*.ipynb", "claims/*.py") for path in directory.glob(name))


def check_installation(*recsim_command, **options):
    """Run `recsim reproduce` briefly and `recsim notebooks`, and check their outputs."""
    stdout = run_command(*recsim_command, "reproduce", "--out", "my out", "--seeds=2", "--steps=5", **options)
    assert "from the published run" in " ".join(stdout.split())
    report_path = Path("my out/report.html")
    page = report_path.read_text("utf-8")
    assert '<figure id="published-n_sweep_netflix">' in page
    assert 'href="executed/12_claims.ipynb"' in page
    assert find_broken_links(report_path) == []
    assert Path("my out/figures/xue-fig02a-03a_curves_movielens.pdf").exists()

    run_command(*recsim_command, "notebooks", "copies", **options)
    assert Path("copies/claims/__init__.py").exists()
    assert list_notebook_sources(Path("copies")) == list_notebook_sources(ROOT / "notebooks")


def test_make_path_with_space_reproduces_and_passes_tests(clone_directory):
    stdout = run_command("make", cwd=clone_directory)
    assert "On MovieLens, recomputed here, the verdict is reproduced" in " ".join(stdout.split())
    assert find_broken_links(clone_directory / "build/quick/report.html") == []
    assert " passed" in run_command("make", "test", cwd=clone_directory)
    assert run_command("git", "status", "--porcelain", cwd=clone_directory) == ""


def test_install_wheel_read_only_runs_reproduce(clone_directory, tmp_path):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", clone_directory)
    shutil.rmtree(clone_directory)
    install_package(next(tmp_path.glob("*.whl")))
    home = tmp_path / "home"
    home.mkdir()
    # Root ignores file permissions unless it drops this capability.
    prefix = [find_executable("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": str(home), "RECSIM_DATA": "data"}
    run_command("chmod", "-R", "a-w", "env", home)
    try:
        assert subprocess.run([*prefix, "touch", "env/file"], capture_output=True).returncode != 0
        check_installation(*prefix, "env/bin/recsim", env=environment)
    finally:
        run_command("chmod", "-R", "u+w", "env", home)


def test_install_git_url_runs_reproduce(clone_directory):
    install_package(f"git+{clone_directory.as_uri()}")
    shutil.rmtree(clone_directory)
    check_installation("env/bin/recsim")


def test_install_environment_yml_runs_reproduce(clone_directory, tmp_path):
    micromamba, prefix = find_executable("micromamba"), tmp_path / "env"
    run_command(micromamba, "create", "--yes", "--prefix", prefix, "--file", "environment.yml", cwd=clone_directory)
    check_installation(micromamba, "run", "--prefix", prefix, "recsim")


@pytest.mark.parametrize("platform", ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"])
def test_requirements_other_platform_has_wheels(clone_directory, platform):
    options = [f"--python-platform={platform}", "--python-version=3.15", "--only-binary=:all:"]
    command = [sys.executable, "-m", "uv", "pip", "compile", *options, "-c", "requirements.txt", "pyproject.toml"]
    assert "numba==" in run_command(*command, cwd=clone_directory)


def test_make_lab_run_all_cells_shows_progress_and_figures(clone_directory, tmp_path):
    chromium, log_path = find_executable("chromium", "chromium-browser", "google-chrome"), tmp_path / "lab.log"
    run_command("make", ".venv/has-lab", cwd=clone_directory)
    notebook_path = clone_directory / "notebooks" / "03_evolution.ipynb"
    figure_count = notebook_path.read_text("utf-8").count('"image/png": "')
    run_command(clone_directory / ".venv/bin/python", "-m", "nbconvert", "--clear-output", notebook_path)
    command = ["make", "lab", "LAB_OPTIONS=--no-browser --ip=127.0.0.1 --LabApp.news_url='' --allow-root"]
    environment = os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path / "jupyter")}
    with log_path.open("w") as log:
        server = subprocess.Popen(command, cwd=clone_directory, env=environment, stderr=log, start_new_session=True)
    try:
        while not (url := re.search(r"(http://127.0.0.1:\d+/lab)(\?token=\w+)\n", log_path.read_text())):
            assert server.poll() is None, log_path.read_text()
            time.sleep(0.2)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
            page = browser.new_page(viewport={"width": 1200, "height": 6000})
            page.set_default_timeout(240_000)
            page.goto(f"{url[1]}/tree/{notebook_path.name}{url[2]}")
            page.get_by_text("| Idle").wait_for()
            page.get_by_role("menuitem", name="Run", exact=True).click()
            page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
            page.locator(".jp-RenderedImage img").nth(figure_count - 1).wait_for()
            page.screenshot(path=tmp_path / "lab.png")
            assert page.locator(".jupyter-widgets .progress-bar-success").count() == 1
            assert "12/12" in page.locator(".jp-Notebook").inner_text()
    finally:
        os.killpg(server.pid, signal.SIGTERM)
