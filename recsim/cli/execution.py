"""Execution of notebooks with papermill, several at a time under one budget of cores."""

import logging
import math
import os
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import joblib
import papermill
import psutil
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from tqdm import tqdm

from recsim.cli.plan import PREREQUISITES, START_ORDER, Job

MAX_CONCURRENT_NOTEBOOKS = 4  # with more, the longest notebook would get too few of the cores
# A sweep's progress bar is a widget in a notebook. papermill forwards only a text bar to the terminal.
_USE_TEXT_BARS = "--IPKernelApp.exec_lines=import tqdm.auto; tqdm.auto.tqdm = tqdm.tqdm"
_BAR_FORMAT = "[{n} of {total} done, {elapsed}]"


def execute_jobs(jobs: list[Job], directory: Path) -> None:
    """Execute the jobs, each after its prerequisites, and save their notebooks in `directory`."""
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # after Ctrl-C it would print the cell's traceback
    logging.getLogger("papermill").setLevel(logging.ERROR)  # it would warn that PAPERMILL_INPUT_PATH is no parameter
    directory.mkdir(exist_ok=True)
    thread_count, core_count = divide_cores(jobs)
    futures: dict[Future, Job] = {}

    def execute_after(prerequisites: list[Future], job: Job) -> None:
        wait(prerequisites)
        if not stop_event.is_set():
            _execute_job(job, directory / f"{job.name}.ipynb", thread_count, core_count)

    executor, stop_event = ThreadPoolExecutor(thread_count), threading.Event()
    try:
        for job in sorted(jobs, key=lambda job: (*START_ORDER, job.notebook).index(job.notebook)):
            prerequisites = [f for f, other in futures.items() if other.notebook in PREREQUISITES.get(job.notebook, ())]
            futures[executor.submit(execute_after, prerequisites, job)] = job
        for future in tqdm(as_completed(futures), total=len(jobs), bar_format=_BAR_FORMAT, leave=False, mininterval=0):
            future.result()
    finally:
        stop_event.set()
        executor.shutdown(wait=False)
        while not all(future.done() for future in futures):  # after Ctrl-C; a kernel's workers exit with it
            for kernel in psutil.Process().children():
                with suppress(psutil.NoSuchProcess):
                    kernel.kill()
            time.sleep(0.2)


def divide_cores(jobs: list[Job]) -> tuple[int, int | None]:
    """Return how many notebooks run at a time, and the cores of each, or None if one runs alone.

    A user's data may need all of the memory, and a cluster has its own budget, so those notebooks run alone.
    """
    budget = joblib.effective_n_jobs(next((job.parameters["n_jobs"] for job in jobs if "n_jobs" in job.parameters), -1))
    if min(budget, len(jobs)) < 2 or any(job.has_user_data or job.parameters.get("scheduler") for job in jobs):
        return 1, None
    thread_count = min(budget // math.ceil(budget / MAX_CONCURRENT_NOTEBOOKS), len(jobs))
    return thread_count, budget // thread_count


def _execute_job(job: Job, executed_path: Path, thread_count: int, core_count: int | None) -> None:
    """Execute a job's notebook, on `core_count` cores if it is not None, and set the job's status and duration."""
    start_time = time.monotonic()
    overrides = {}
    if core_count and "n_jobs" in job.parameters:  # the time limit refers to the whole budget of cores
        overrides = {"n_jobs": core_count, "max_minutes": job.parameters["max_minutes"] * thread_count}
    try:
        papermill.execute_notebook(
            _escape_braces(job.path),
            _escape_braces(executed_path),
            job.parameters | overrides | {"PAPERMILL_INPUT_PATH": str(job.path)},
            kernel_name="python3",
            kernel_manager_class=_create_kernel_manager_class(_build_environment(job, core_count)),
            extra_arguments=[_USE_TEXT_BARS],
            progress_bar=False,
            stderr_file=sys.stderr,
        )
        job.status = "done"
    except papermill.PapermillExecutionError as error:
        # A message may quote the user's data, so the record gets only the exception's type.
        job.status = "failed"
        job.reason = f"{error.ename}. Its message and traceback are in executed/{executed_path.name}."
        job.detail = f"{error.ename}: {error.evalue}\nThe traceback is in {executed_path}."
    except DeadKernelError:
        job.status = "failed"
        job.reason = job.detail = "The notebook's kernel died, possibly because it ran out of memory."
    job.seconds = round(time.monotonic() - start_time, 1)


def _escape_braces(path: Path) -> str:
    """Escape a path for papermill, which passes it to `str.format`."""
    return str(path).replace("{", "{{").replace("}", "}}")


def _build_environment(job: Job, core_count: int | None) -> dict[str, str]:
    """Return the variables that limit a kernel's threads and lay out its progress bars."""
    # On a terminal, each thread's sweeps have a line below the bar of the jobs. A log gets an update every 30 seconds.
    line = str(1 + int(threading.current_thread().name.rpartition("_")[2]))
    environment = (
        {"TQDM_MININTERVAL": "1", "TQDM_POSITION": line} if sys.stderr.isatty() else {"TQDM_MININTERVAL": "30"}
    )
    environment |= {"TQDM_DESC": job.name, "TQDM_LEAVE": ""}  # clear finished bars
    if not job.has_user_data:  # the last bits of BLAS depend on its thread count
        environment |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    return environment | ({"LOKY_MAX_CPU_COUNT": str(core_count)} if core_count else {})


def _create_kernel_manager_class(environment: dict[str, str]) -> type[AsyncKernelManager]:
    class CurrentPythonKernelManager(AsyncKernelManager):
        """Starts the kernel in this interpreter, even if another environment has installed a `python3` kernel."""

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
            self.shutdown_wait_time = 1  # ipykernel often hangs at exit, and is terminated after half of this
            await super().start_kernel(**options, stdout=DEVNULL, stderr=DEVNULL, env=os.environ | environment)

    return CurrentPythonKernelManager
