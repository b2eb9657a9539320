"""Estimates of the time and memory that runs will need, and the limits on both."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
lazy import joblib
lazy import psutil

from recsim.data.network import Network
from recsim.kernels import scoring
from recsim.simulation import evolution
from recsim.simulation.config import SimulationConfig
from recsim.simulation.factorization import EASE, EASE_BYTES_PER_PAIR, MAX_EASE_ITEMS
from recsim.simulation.plugins import is_builtin
from recsim.simulation.state import Checkpoint, State
from recsim.validation import check_integer
lazy from recsim.experiments.serialization import make_isolated_task

MAX_MINUTES = 120
MIN_TIMED_SECONDS = 0.02  # the shortest duration that is extrapolated
MAX_REPEATED_FIT_SECONDS = 5  # a slower fit is not repeated for larger samples of users
CGROUP_DIRECTORY, PROCESS_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class ResourceLimitError(ValueError):
    """The runs would exceed the time limit or the available memory."""


class Cost(NamedTuple):
    minutes: float
    gigabytes: float

    def __str__(self) -> str:
        units = ((1440, "days"), (60, "hours"), (1, "minutes"))
        unit_minutes, unit = next((pair for pair in units if self.minutes >= 2 * pair[0]), (1 / 60, "seconds"))
        return f"about {math.ceil(self.minutes / unit_minutes):,} {unit} and {self.gigabytes:.1f} GB"


def estimate(net: Network | State, runs: int = 1, steps: int = 500, workers: int = 1, **options: Any) -> Cost:
    """Estimate the time and memory of a sweep, by timing a few steps on a sample of the users.

    Parameters
    ----------
    net
        A network, or a state to continue from.
    runs, steps, workers
        The number of runs, of steps in each, and of worker processes.
    **options
        The options of `simulate`, such as `recommender` and `policy`.

    Returns
    -------
    Cost
        Approximate `minutes` and `gigabytes`. The time varies a little between calls.
    """
    runs, workers = check_integer(runs, "runs", min_value=1), check_integer(workers, "workers", min_value=1)
    probe = options.pop("probe", None)
    checkpoint = evolution.initialize_run(net, probe, evolution.get_config(net).with_options(**options))
    minutes = _estimate_minutes([checkpoint], runs, steps, workers)
    return Cost(minutes, _estimate_gigabytes(checkpoint, runs, steps, workers))


def check_limits(
    checkpoint: Checkpoint, configs: Iterable[SimulationConfig], runs: int, steps: int, n_jobs: int, max_minutes: float
) -> None:
    """Raise ResourceLimitError if `runs` runs like those of `configs` would exceed `max_minutes` or the memory."""
    workers, network = max(joblib.effective_n_jobs(n_jobs), 1), checkpoint.network
    size = f"{network.n_users:,} users, {network.n_items:,} items and {network.n_links:,} links"
    workload = f"{runs:,} runs of {steps:,} steps on {size}"
    # Built-ins of one type have about the same cost, so one of each type is timed.
    by_type = {(_get_cost_key(config.recommender), _get_cost_key(config.policy)): config for config in configs}
    checkpoints = [checkpoint.to_checkpoint(config=config) for config in by_type.values()]
    gigabytes = max(_estimate_gigabytes(start, runs, steps, workers) for start in checkpoints)
    max_gigabytes = _read_memory_limit() / 1e9
    if gigabytes > max_gigabytes and workers <= (os.cpu_count() or 1):  # more workers than cores implies a cluster
        raise ResourceLimitError(
            f"{workload} would take {gigabytes:.1f} GB, over the {max_gigabytes:.1f} GB that this job may use. "
            "Reduce seeds, steps or n_jobs (--jobs)."
        )
    if max_minutes == math.inf:
        return
    cost = Cost(_estimate_minutes(checkpoints, runs, steps, workers), gigabytes)
    if cost.minutes > max_minutes:
        raise ResourceLimitError(
            f"{workload} would take {cost}, over the limit of {max_minutes:g} minutes. "
            "Reduce seeds or steps, or increase max_minutes (--max-minutes)."
        )


def _get_cost_key(plugin: object) -> object:
    return type(plugin) if is_builtin(plugin) else id(plugin)


def _estimate_minutes(checkpoints: list[Checkpoint], runs: int, steps: int, workers: int) -> float:
    return fmean(map(_estimate_step_seconds, checkpoints)) * math.ceil(runs / workers) * (steps + 1) / 60


def _estimate_gigabytes(checkpoint: Checkpoint, runs: int, steps: int, workers: int) -> float:
    net = checkpoint.network
    max_matrix_bytes = max(scoring.MAX_MATRIX_BYTES, scoring.MAX_MATRIX_BYTES_PER_LINK * net.n_links)
    worker_bytes = 2.5e8 + 50 * net.n_links + (300 + 80 * checkpoint.config.slots) * net.n_users + 800 * net.n_items
    worker_bytes += min(4 * net.n_items**2, max_matrix_bytes)
    if isinstance(checkpoint.config.recommender, EASE):
        worker_bytes += EASE_BYTES_PER_PAIR * min(net.n_items, MAX_EASE_ITEMS) ** 2
    return (min(workers, runs) * worker_bytes + 300 * runs * steps) / 1e9


def _estimate_step_seconds(checkpoint: Checkpoint) -> float:
    """Time the loop for one user and for growing samples, and extrapolate the difference to all users."""
    user_count, sample_size = int(checkpoint.is_sampled.sum()), 64
    _, fixed_seconds = _time_loop(checkpoint, 1)  # its fit includes imports and compilation
    while True:
        fit_seconds, step_seconds = _time_loop(checkpoint, min(sample_size, user_count))
        sample_seconds = max(step_seconds - fixed_seconds, 0)
        is_measurable = sample_seconds >= max(fixed_seconds, MIN_TIMED_SECONDS)
        if is_measurable or sample_size >= user_count or fit_seconds > MAX_REPEATED_FIT_SECONDS:
            user_seconds = sample_seconds * max(user_count / sample_size, 1)
            return fit_seconds / checkpoint.config.refit_every + fixed_seconds + user_seconds
        sample_size *= 8


def _time_loop(checkpoint: Checkpoint, sample_size: int) -> tuple[float, float]:
    """Return the seconds of one fit, and of one step without a fit for `sample_size` users."""
    config = checkpoint.config.with_options(refit_every=2**62)
    task = partial(_time_steps, evolution.sample_users(checkpoint.to_checkpoint(config=config), sample_size))
    first_seconds, *later_seconds = make_isolated_task(task)() if config.has_custom_code else task()
    return max(first_seconds - min(later_seconds), 0), min(later_seconds)


def _time_steps(checkpoint: Checkpoint) -> list[float]:
    start_time = time.perf_counter()
    end_times = [time.perf_counter() for _ in evolution.run_loop(checkpoint, steps=2, threads=1)]
    return np.diff(end_times, prepend=start_time).tolist()


def _read_memory_limit() -> float:
    """Return the bytes that this process may use: the minimum of the machine's, a cgroup's and a SLURM job's limit."""
    limits = [psutil.virtual_memory().total]
    for line in PROCESS_CGROUPS.read_text().splitlines() if PROCESS_CGROUPS.exists() else ():
        cgroup = Path(line.split(":", 2)[2].lstrip("/"))
        for directory in (cgroup, *cgroup.parents):
            for file in (directory / "memory.max", "memory" / directory / "memory.limit_in_bytes"):  # v2 and v1
                with suppress(OSError, ValueError):  # the file is absent, or contains "max"
                    limits.append(int((CGROUP_DIRECTORY / file).read_text()))
    cpu_megabytes = int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * int(os.environ.get("SLURM_CPUS_ON_NODE") or 1)
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or 0) or cpu_megabytes:
        limits.append(megabytes * 2**20)
    return min(limits)
