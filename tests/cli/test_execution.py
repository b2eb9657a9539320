import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from processes import list_running_processes, wait_until

from recsim.cli import execution, plan


def plan_quick_jobs(**parameters):
    jobs = plan.plan_jobs("quick", [], Path("out"))
    for job in jobs:
        job.parameters |= {name: value for name, value in parameters.items() if name in job.parameters}
    return jobs


@pytest.mark.parametrize(("n_jobs", "expected"), [(1, (1, None)), (2, (2, 1)), (6, (3, 2)), (64, (4, 16))])
def test_divide_cores_stays_within_the_budget(n_jobs, expected):
    assert execution.divide_cores(plan_quick_jobs(n_jobs=n_jobs)) == expected


def test_divide_cores_user_data_or_cluster_runs_alone(tmp_path):
    assert execution.divide_cores(plan_quick_jobs(n_jobs=8, scheduler="tcp://127.0.0.1:1")) == (1, None)
    jobs = [*plan_quick_jobs(n_jobs=8), plan.Job("11_own_data", str(tmp_path), "shop")]
    assert execution.divide_cores(jobs) == (1, None)


def test_execute_jobs_runs_side_by_side_and_after_prerequisites(tmp_path, monkeypatch):
    finished_names, finished_at_start, core_counts = [], {}, set()
    barrier = threading.Barrier(2, timeout=60)

    def execute_notebook(input_path, output_path, parameters, **options):
        name = Path(output_path).stem
        finished_at_start[name] = set(finished_names)
        core_counts.add((parameters.get("n_jobs", 2), parameters.get("max_minutes", 480)))
        if name in ("04_ranking_score_movielens", "05_hybrid_movielens"):  # each fails unless the other is running
            barrier.wait()
        if name == "06_optimal_n_movielens":
            time.sleep(0.1)  # lets a job that ignores its prerequisites start
        finished_names.append(name)

    monkeypatch.setattr("papermill.execute_notebook", execute_notebook)
    jobs = plan_quick_jobs(n_jobs=8)
    execution.execute_jobs(jobs, tmp_path)
    assert {job.status for job in jobs} == {"done"}
    assert core_counts == {(2, 480)}
    for name in "03_evolution", "07_sparsity", "09_policies", "10_open_ends":
        assert "06_optimal_n_movielens" in finished_at_start[f"{name}_movielens"]
    assert len(finished_at_start["12_claims"]) == len(jobs) - 1


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_reproduce_signal_ends_all_kernels_and_keeps_finished_runs(tmp_path, require_dataset, signal_name):
    require_dataset("movielens")
    command = [sys.executable, "-m", "recsim", "reproduce", "--dataset=movielens", "--seeds=500", "--steps=10"]
    process = psutil.Popen([*command, "--jobs=2"], stderr=subprocess.PIPE, text=True)
    wait_until(lambda: list(tmp_path.glob("run-cache/*.npz")))
    descendants, cached_paths = process.children(recursive=True), set(tmp_path.glob("run-cache/*.npz"))
    assert sum("ipykernel_launcher" in child.cmdline() for child in descendants) == 2
    process.send_signal(getattr(signal, signal_name))
    stderr = process.communicate()[1]
    wait_until(lambda: not list_running_processes(descendants))
    assert cached_paths <= set(tmp_path.glob("run-cache/*.npz"))
    if signal_name == "SIGINT":
        assert (process.returncode, "resumes" in stderr, "Traceback" in stderr) == (130, True, False)
