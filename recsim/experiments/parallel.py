"""Parallel execution of runs, in worker processes that exit with their parent or on a Dask cluster."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Generator, Mapping
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

lazy import distributed
lazy import joblib
lazy from threadpoolctl import ThreadpoolController

from recsim.simulation import evolution
lazy from recsim.experiments.serialization import make_isolated_task


def run_tasks[K, T](
    tasks: Mapping[K, Callable[[], T]], n_jobs: int, has_custom_code: bool, prefer_threads: bool = False
) -> Generator[tuple[K, T]]:
    """Yield `(key, task())` in order of completion. With a user's code, each task runs as an isolated copy.

    Otherwise BLAS gets one thread, because its last bits depend on their number. `prefer_threads` saves the start of
    worker processes, and suits tasks that spend their time in the kernels.
    """
    blas_threads, prefer = None if has_custom_code else 1, "threads" if prefer_threads else None
    executor = create_parallel(n_jobs, has_custom_code, return_as="generator_unordered", prefer=prefer)
    # Binding the task with `partial` keeps Dask from scattering its network, which a worker's failure would lose.
    with _limit_blas_threads(blas_threads):  # here too, since threads would restore each other's limit
        yield from executor(
            joblib.delayed(partial(_run_task, make_isolated_task(task) if has_custom_code else task))(
                key, evolution.MODEL_VERSION, blas_threads
            )
            for key, task in tasks.items()
        )


def _run_task[K, T](task: Callable[[], T], key: K, model_version: int, blas_threads: int | None) -> tuple[K, T]:
    if model_version != evolution.MODEL_VERSION:
        message = f"a worker has model version {evolution.MODEL_VERSION}, expected {model_version}"
        raise RuntimeError(f"{message}; install the same recsim on all workers")
    with _limit_blas_threads(blas_threads):
        return key, task()


def _limit_blas_threads(thread_count: int | None) -> Any:
    return _get_thread_controller().limit(limits=thread_count, user_api="blas")


@cache
def _get_thread_controller() -> Any:
    import_module("scipy.linalg")  # the controller finds only loaded libraries, and SciPy has its own BLAS
    return ThreadpoolController()


def create_parallel(n_jobs: int, restart_workers: bool = False, **options: Any) -> Any:
    """Return a `joblib.Parallel` on the active backend, whose worker processes exit if this process is killed.

    joblib reuses workers, with the modules that they have imported, unless `restart_workers` is true.
    """
    backend, _ = joblib.parallel.get_active_backend()
    if type(backend).__name__ == "DaskDistributedBackend":
        # joblib would run all tasks in this process if the cluster reported a single thread.
        backend.configure = lambda *args, **kwargs: max(2, type(backend).configure(backend, *args, **kwargs))
    worker_arguments = os.getpid(), uuid.uuid4() if restart_workers else None
    return joblib.Parallel(n_jobs, batch_size=1, initializer=_exit_with_parent, initargs=worker_arguments, **options)


def _exit_with_parent(parent_pid: int, _pool_id: object) -> None:
    def wait_for_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent_pid:
        threading.Thread(target=wait_for_parent, daemon=True).start()


def connect_cluster(address: str) -> Any:
    """Return a client of the Dask scheduler at `address`, after waiting for it to have a worker."""
    if not find_spec("distributed"):
        raise ValueError('a scheduler needs the cluster extra: run pip install ".[cluster]" in the checkout')
    client = distributed.Client(address, timeout=10)
    if not client.nthreads():
        print(f"The scheduler has no workers. Waiting for one; `dask worker {address}` starts it.", file=sys.stderr)
        client.wait_for_workers(1)
    return client


def configure_cluster(address: str) -> None:
    """Run every later sweep of this process on the Dask scheduler at `address`."""
    joblib.parallel_config(backend="dask", client=connect_cluster(address))
