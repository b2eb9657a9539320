import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import psutil
import pytest
from distributed import Client, LocalCluster
from networks import add_times, make_random_network
from pandas.testing import assert_frame_equal
from processes import list_running_processes, wait_until
from sweeps import NET, assert_identical, run_sweep
from threadpoolctl import threadpool_limits

import recsim
from recsim.experiments import parallel

pytestmark = pytest.mark.slow
needs_sigint = pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
LONG_SWEEP = {"seeds": 8, "steps": 800}


@pytest.fixture(scope="module")
def expected():
    return run_sweep(NET, cache=False, **LONG_SWEEP)


def start_sweep(cache_directory, steps=LONG_SWEEP["steps"]):
    options = f"n_jobs=2, seeds=8, steps={steps}, max_minutes=float('inf')"  # a busy machine would exceed the limit
    code = f"import sys, sweeps; sweeps.run_sweep(sweeps.NET, cache=sys.argv[1], {options})"
    command, environment = [sys.executable, "-c", code, str(cache_directory)], {"PYTHONPATH": os.pathsep.join(sys.path)}
    return psutil.Popen(command, env=os.environ | environment, start_new_session=True, stderr=subprocess.DEVNULL)


def count_cached_runs(cache_directory):
    return len(list(cache_directory.glob("*.npz")))


@pytest.mark.parametrize("stop_method", ["kill", pytest.param("interrupt", marks=needs_sigint)])
def test_sweep_stopped_leaves_no_worker_and_resumes(tmp_path, stop_method, expected, computed_runs):
    process = start_sweep(tmp_path)
    wait_until(lambda: count_cached_runs(tmp_path))
    process_tree = [process, *process.children(recursive=True)]
    process.kill() if stop_method == "kill" else process.send_signal(signal.SIGINT)
    wait_until(lambda: not list_running_processes(process_tree))
    cached_count = count_cached_runs(tmp_path)
    assert 0 < cached_count < 16
    assert_identical(run_sweep(NET, cache=tmp_path, **LONG_SWEEP), expected)
    assert len(computed_runs) == 16 - cached_count


@needs_sigint
def test_sweep_interrupt_does_not_wait_for_running_tasks(tmp_path):
    process = start_sweep(tmp_path, steps=10**6)
    wait_until(lambda: sum(child.cpu_times().user > 2 for child in process.children()) == 2)
    process_tree = [process, *process.children(recursive=True)]
    os.killpg(process.pid, signal.SIGINT)
    wait_until(lambda: not list_running_processes(process_tree))
    assert count_cached_runs(tmp_path) == 0


def test_sweep_concurrent_processes_share_cache(tmp_path, expected, computed_runs):
    assert [process.wait() for process in [start_sweep(tmp_path), start_sweep(tmp_path)]] == [0, 0]
    assert_identical(run_sweep(NET, cache=tmp_path, **LONG_SWEEP), expected)
    assert not computed_runs
    assert not list(tmp_path.glob("*.tmp"))


def test_sweep_dask_worker_killed_gives_same_bits(tmp_path, expected, cluster):
    address, workers = cluster

    def kill_worker():
        wait_until(lambda: count_cached_runs(tmp_path))
        workers[0].kill()
        return count_cached_runs(tmp_path)

    with Client(address) as client, joblib.parallel_config(backend="dask"), ThreadPoolExecutor() as executor:
        client.wait_for_workers(2, timeout=60)
        count_at_kill = executor.submit(kill_worker)
        assert_identical(run_sweep(NET, cache=tmp_path, n_jobs=-1, **LONG_SWEEP), expected)
        assert count_at_kill.result() < 16
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 0


def test_sweep_dask_runs_modern_plugins_and_metrics(cluster):
    options = {"recommenders": ["EASE", "RP3beta", "PureSVD(4)", "LinearRanker"], "policies": ["MMR", "EpsilonGreedy"]}
    options |= {"slots": 3, "measures": {"recall": recsim.metrics.Recall(5)}, "steps": 2, "cache": False}
    expected = run_sweep(add_times(NET), **options)
    with Client(cluster[0]), joblib.parallel_config(backend="dask"):
        assert_frame_equal(run_sweep(add_times(NET), n_jobs=-1, **options), expected, atol=0.01)


def test_run_task_other_model_version_raises():
    with pytest.raises(RuntimeError, match="model version"):
        parallel._run_task(print, "key", 0, None)


def test_connect_cluster_waits_for_worker_and_uses_its_one_thread(capsys):
    options = {"processes": False, "host": "tcp://127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster:
        threading.Timer(0.5, cluster.scale, [1]).start()
        client = parallel.connect_cluster(cluster.scheduler_address)
        with client, joblib.parallel_config("dask", client=client):
            tasks = dict.fromkeys(range(3), lambda: threading.current_thread().name)
            thread_names = dict(parallel.run_tasks(tasks, -1, has_custom_code=False))
    assert "no workers" in capsys.readouterr().err
    assert ["Dask" in name for name in thread_names.values()] == [True] * 3


def test_run_tasks_builtin_results_are_independent_of_blas_threads():
    def compute_scores():
        return recsim.EASE()(make_random_network(300, 600))(range(20)).tobytes()

    scores = []
    for thread_count in 1, 2:
        compute_scores()  # loads SciPy's BLAS, so that the limit applies to it
        with threadpool_limits(thread_count):
            scores += dict(parallel.run_tasks({"ease": compute_scores}, 1, False)).values()
    assert scores[0] == scores[1]
