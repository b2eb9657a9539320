"""Scaling with network size and cores. Each case runs in a separate process, which isolates its peak memory.

`python benchmarks/scale.py advise` times `advise` on a million users instead.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from threading import Event, Thread
from typing import Any

import numpy as np
import psutil
from scipy import sparse

import recsim


def generate_shop(
    user_count: int, item_count: int = 2000, links_per_user: int = 11, exponent: float = 0.8
) -> recsim.Network:
    """Return a synthetic timestamped log. An item's probability is proportional to its popularity rank^-exponent."""
    rng, row_count = np.random.RandomState(0), user_count * links_per_user
    weights = rng.permutation(np.arange(1, item_count + 1) ** -exponent)
    pairs = rng.randint(user_count, size=row_count), rng.choice(item_count, row_count, p=weights / weights.sum())
    return recsim.Network.from_codes(range(user_count), range(item_count), *pairs, times=rng.permutation(row_count))


def compile_kernels() -> None:
    """Run each scoring kernel once, so that no timing includes its compilation or loading."""
    for network in (generate_shop(100, 100), generate_shop(2000, 40), generate_shop(500, 50_000, 2)):
        recsim.simulate(network, policy=recsim.Blend(), steps=1)


def fit_low_rank(links: sparse.csr_matrix) -> Callable:
    """Fit a random rank-32 projection, which stands in for a user's own recommender."""
    factors = links.T @ (links @ np.random.RandomState(0).normal(size=(links.shape[1], 32)).astype(np.float32))
    profiles = links @ factors
    return lambda users: profiles[users] @ factors.T


def measure_peak_memory(function: Callable[[], Any]) -> tuple[Any, float]:
    """Return the result of `function`, and the peak total memory of this process and its workers in GB."""
    stop_event, sizes, process = Event(), [0], psutil.Process()

    def sample_memory() -> None:
        while not stop_event.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                sizes.append(sum(member.memory_info().rss for member in [process, *process.children(recursive=True)]))

    Thread(target=sample_memory, daemon=True).start()
    result = function()
    stop_event.set()
    return result, max(*sizes, process.memory_info().rss) / 1e9


def benchmark_network(source: str | int) -> str:
    compile_kernels()
    network = recsim.load(source, full=True) if isinstance(source, str) else generate_shop(source)
    steps = int(np.clip(1e8 // (network.n_users * network.n_items), 0, 50))

    def time_run(**options: Any) -> tuple[float, str]:
        run, start_time = recsim.evolve(network, policy=recsim.ARL(300), steps=steps, **options), time.perf_counter()
        metrics = [state.measures for state in run]
        return (time.perf_counter() - start_time) / (steps + 1), repr(metrics)

    def estimate_seconds(**options: Any) -> float:
        return 60 * recsim.estimate(network, steps=0, policy=recsim.ARL(300), **options).minutes

    estimated_seconds = estimate_seconds()
    (serial_seconds, expected), peak = measure_peak_memory(lambda: time_run(threads=1))
    parallel_seconds, actual = time_run(threads=psutil.cpu_count())
    assert actual == expected, "threads changed a result"
    plugin_ratio = f"{estimate_seconds(recommender=fit_low_rank) / time_run(recommender=fit_low_rank)[0]:.2f}"
    name = f"whole {source}" if isinstance(source, str) else f"shop of {source:,} users"
    memory = f"{peak:.2f} ({recsim.estimate(network, steps=0).gigabytes:.2f})"
    timings = f"{serial_seconds:.3g} | {parallel_seconds:.3g} | {estimated_seconds / serial_seconds:.2f}"
    return f"| {name} | {timings} | {plugin_ratio} | {memory} |"


def main() -> None:
    print("| Network | One core, s | All cores, s | Estimate ÷ time | With an own recommender | Peak GB (estimate) |")
    print("|---" * 6 + "|")
    for source in ("movielens", "delicious", "amazon", "douban", 5000, 10_000, 50_000, 100_000, 1_000_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                print(pool.submit(benchmark_network, source).result(), flush=True)
            except recsim.DataUnavailable:
                print(f"| whole {source} | not available |")
    network, times = recsim.load("movielens"), []
    for n_jobs in (1, 2):
        start_time = time.perf_counter()
        recsim.sweep(network, [recsim.ARL(1), recsim.ARL(300)], seeds=6, n_jobs=n_jobs, cache=False, progress=False)
        times.append(time.perf_counter() - start_time)
    print(f"\n12 MovieLens runs: {times[0]:.1f} s on one core, {times[1]:.1f} s on two: {times[0] / times[1]:.2f}×")


def benchmark_advise() -> None:
    network, start_time = generate_shop(1_000_000, 5000, 10), time.perf_counter()
    _, peak = measure_peak_memory(lambda: recsim.advise(network, n_jobs=2))
    print(f"advise on {network} with two workers: {(time.perf_counter() - start_time) / 60:.1f} minutes, {peak:.1f} GB")


if __name__ == "__main__":
    benchmark_advise() if sys.argv[1:] == ["advise"] else main()
