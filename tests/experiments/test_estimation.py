import numpy as np
import pytest
from networks import TOY, make_random_network
from sweeps import NET, run_sweep

import recsim
from recsim.experiments import estimation

CLOCK = [0.0]


def fit_with_simulated_cost(links):
    """Advance CLOCK by 3 seconds for a fit and by 0.01 for each user scored."""
    CLOCK[0] += 3

    def score_users(users):
        CLOCK[0] += 0.01 * len(users)
        return np.ones((len(users), links.shape[1]))

    return score_users


@pytest.mark.parametrize(("refit_every", "step_seconds"), [(1, 23), (3, 21)])
def test_estimate_extrapolates_fit_and_scoring_time(monkeypatch, refit_every, step_seconds):
    monkeypatch.setattr(estimation.time, "perf_counter", lambda: CLOCK[0])
    options = {"recommender": fit_with_simulated_cost, "refit_every": refit_every}
    cost = recsim.estimate(make_random_network(2000, 40, 0.4), runs=4, steps=59, workers=2, **options)
    assert cost.minutes == pytest.approx(2 * step_seconds, rel=0.02)


def test_estimate_idle_workers_do_not_shorten_time(monkeypatch):
    monkeypatch.setattr(estimation, "_estimate_step_seconds", lambda checkpoint: 0.01)
    assert recsim.estimate(NET, 2, 500, 64).minutes == recsim.estimate(NET, 1, 500, 1).minutes


def test_sweep_over_limits_raises_before_any_run(computed_runs):
    shop = recsim.Network.from_codes(range(200_000), range(50_000), np.arange(10**6) // 5, np.arange(10**6) % 50_000)
    with pytest.raises(estimation.ResourceLimitError, match=r"(hours|days).*max_minutes"):
        run_sweep(shop, seeds=100, steps=5000)
    with pytest.raises(estimation.ResourceLimitError, match="GB"):
        run_sweep(TOY, steps=10**11, max_minutes=np.inf)
    assert not computed_runs


@pytest.mark.parametrize(
    ("file", "content", "variables"),
    [
        ("job/memory.max", "209715200", {}),
        ("memory/memory.limit_in_bytes", "209715200", {}),
        ("job/step/memory.max", "max", {"SLURM_MEM_PER_NODE": "200"}),
        ("memory.max", "max", {"SLURM_MEM_PER_CPU": "50", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_sweep_memory_limit_comes_from_cgroup_or_slurm(tmp_path, monkeypatch, file, content, variables):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(content)
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    monkeypatch.setattr(estimation, "CGROUP_DIRECTORY", tmp_path)
    monkeypatch.setattr(estimation, "PROCESS_CGROUPS", tmp_path / "cgroup")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(estimation.ResourceLimitError, match=r"the 0\.2 GB that this job may use"):
        run_sweep(TOY)


def test_estimate_memory_includes_item_matrix_for_any_user_count():
    def estimate_gigabytes(user_count):
        pairs = np.arange(user_count).repeat(3), np.random.RandomState(0).randint(5000, size=3 * user_count)
        return recsim.estimate(recsim.Network.from_codes(range(user_count), range(5000), *pairs), steps=0).gigabytes

    assert estimate_gigabytes(4999) == pytest.approx(estimate_gigabytes(5001), abs=0.001)
