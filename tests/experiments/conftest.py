import pytest

from recsim.experiments import parallel


@pytest.fixture
def computed_runs(monkeypatch):
    """The keys of the runs that sweeps have simulated, and not read from the cache."""
    keys, run_tasks = [], parallel.run_tasks
    monkeypatch.setattr(parallel, "run_tasks", lambda tasks, *args: keys.extend(tasks) or run_tasks(tasks, *args))
    return keys
