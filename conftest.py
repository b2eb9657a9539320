import os
import re

import pytest
from hypothesis import settings

from recsim.io import downloads

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def fetch_or_skip(dataset):
    try:
        return downloads.fetch_dataset(dataset)
    except downloads.DataUnavailable as error:
        pytest.skip(f"{dataset} is unavailable: {str(error).splitlines()[-1].strip()}")


@pytest.fixture(scope="session")
def require_dataset():
    """`require_dataset(name)` skips the test, with the reason, if that data set cannot be downloaded."""
    return fetch_or_skip


@pytest.fixture(autouse=True)
def empty_run_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSIM_CACHE", str(tmp_path / "run-cache"))


def pytest_runtest_setup(item):
    if item.path.suffix == ".ipynb":
        # nbval ignores these: one depends on the files in notebooks/build, and the other on the font renderer.
        item.parent.sanitize_patterns |= {r"Moved the existing .*\n": "", r"Figure size [\d.x]+": "Figure"}
        if re.search(r'"datasets? = \[?\\"movielens', item.path.read_text("utf-8")):
            fetch_or_skip("movielens")


def pytest_sessionfinish(session):
    """With RECSIM_NO_SKIPS set, as in CI, a skipped test fails the run."""
    outcomes = session.config.pluginmanager.getplugin("terminalreporter").stats
    if os.environ.get("RECSIM_NO_SKIPS") and outcomes.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
