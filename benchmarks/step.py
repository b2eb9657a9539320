"""The time of a step on one core, compared with the fastest peer: `python benchmarks/step.py [NAME ...]`.

Times are CPU times, and measurements are interleaved, so that a change in the machine's speed affects all equally.
On a processor with AVX-512, the ratios are measured again with recsim and NumPy restricted to AVX2.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import peers
from llvmlite.binding import get_host_cpu_features
from scale import compile_kernels, generate_shop

import recsim
from recsim.io.datasets import DATED, NAMES

AVX2 = {
    "NUMBA_CPU_NAME": "znver3",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "NUMBA_CACHE_DIR": str(Path(__file__).parents[1] / "build" / "numba-avx2"),
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
FULL_DATASETS = [f"whole {name}" for name in NAMES if name != "movielens"]
SHOPS = [f"shop {size}" for size in ("5000x2000", "50000x2000", "1000000x2000", "20000x8000", "100000x12000")]
LARGE_NETWORKS = [*FULL_DATASETS, *(name for name in DATED if name not in NAMES), *SHOPS]
STEPS, REPEATS = 500, 5


@cache
def load_network(name: str) -> recsim.Network | None:
    kind, _, argument = name.partition(" ")
    try:
        return (
            generate_shop(*map(int, argument.split("x")))
            if kind == "shop"
            else recsim.load(argument or kind, full=kind == "whole")
        )
    except recsim.DataUnavailable:
        print(f"| {name} | not available |")
        return None


def time_steps(run: Iterator[recsim.State], step_count: int) -> tuple[recsim.State, float]:
    """Advance `run` by `step_count` steps. Return the last state and the CPU seconds per step."""
    start_time = time.process_time()
    for _ in range(step_count):
        state = next(run)
    return state, (time.process_time() - start_time) / step_count


def time_mean_step(network: recsim.Network, steps: int, **options: Any) -> float:
    run = recsim.evolve(network, steps=steps, threads=1, **options)
    next(run)
    return time_steps(run, steps)[1]


def time_full_runs(network: recsim.Network) -> Iterator[tuple[float, dict[str, float]]]:
    """For n = 1 and 300, yield recsim's mean step time under ARL(n), and each peer's on REPEATS of its networks."""
    initial_state = recsim.final_state(network, steps=0, sample=200)
    for peer, fit in peers.PEERS.items():
        peers.check_peer(peer, fit(initial_state.network.links), initial_state)
    for n in (1, 300):
        run, recsim_seconds, peer_seconds = recsim.evolve(network, policy=recsim.ARL(n), steps=STEPS, threads=1), [], []
        next(run)
        for _ in range(REPEATS):
            middle_state, first_half_seconds = time_steps(run, STEPS // REPEATS // 2)
            peer_seconds.append([time_peer(peer, middle_state.network, [n])[0] for peer in peers.PEERS])
            recsim_seconds += [first_half_seconds, time_steps(run, STEPS // REPEATS // 2)[1]]
        yield float(np.mean(recsim_seconds)), dict(zip(peers.PEERS, np.mean(peer_seconds, axis=0), strict=True))


def time_first_steps(network: recsim.Network) -> Iterator[tuple[float, dict[str, float]]]:
    """Yield the same times as `time_full_runs`, for step 0 only."""
    initial_state = recsim.final_state(network, steps=0, sample=64, threads=1)
    peer_seconds = {
        peer: time_peer(peer, initial_state.network, [1, 300], initial_state)
        for peer in peers.list_feasible_peers(network)
    }
    repeats = 3 if network.n_links < 500_000 else 1
    for index, n in enumerate((1, 300)):
        runs = (recsim.evolve(network, policy=recsim.ARL(n), steps=0, threads=1) for _ in range(repeats))
        yield (
            min(time_steps(run, 1)[1] for run in runs),
            {peer: seconds[index] for peer, seconds in peer_seconds.items()},
        )


def time_peer(
    peer: str, network: recsim.Network, n_values: list[int], initial_state: recsim.State | None = None
) -> list[float]:
    """Return a peer's time for each n at its better batch size. With `initial_state`, check its scores too."""
    links = network.links
    score, fit_seconds = peers.fit_peer(peer, links)
    if initial_state:
        peers.check_peer(peer, score, initial_state)
    batch_sizes = (64, 2048) if max(links.shape) < 25_000 else (64,)
    return [
        fit_seconds + min(peers.time_selection(score, links, n, batch_size, 0.1) for batch_size in batch_sizes)
        for n in n_values
    ]


def compare_peers(names: list[str]) -> None:
    print("| Network | n = 1, ms | Ratio | n = 300, ms | Ratio | Fastest peer | Ratio to similaripy |")
    print("|---" * 7 + "|")
    for name in names:
        if network := load_network(name):
            cells, fastest_peers, similaripy_ratios = [name], [], []
            for recsim_seconds, peer_seconds in time_full_runs(network) if name in NAMES else time_first_steps(network):
                fastest_peers.append(min(peer_seconds, key=peer_seconds.__getitem__))
                cells += [
                    format_milliseconds(recsim_seconds),
                    f"{peer_seconds[fastest_peers[-1]] / recsim_seconds:.1f}×",
                ]
                similaripy_ratios += (
                    [f"{peer_seconds['similaripy'] / recsim_seconds:.1f}×"] if "similaripy" in peer_seconds else []
                )
            cells += ["; ".join(dict.fromkeys(fastest_peers)), "; ".join(similaripy_ratios) or "too large"]
            print("|", " | ".join(cells), "|", flush=True)
    print()


def compare_replays() -> None:
    policies = [recsim.ARL(1), recsim.Trending(), recsim.Blend()]
    print("| Log | Ordinary step, ms | Replay, ms | Under `Trending` | Under `Blend` |\n" + "|---" * 5 + "|")
    for name in DATED:
        if network := load_network(name):
            replay = {"audience": recsim.Selective(), "slots": 5}
            runs = [{}, *(replay | {"policy": policy} for policy in policies)]
            timings = [[time_mean_step(network, 3, probe=recsim.Latest(0.2), **run) for run in runs] for _ in range(2)]
            ordinary, *others = np.min(timings, axis=0)
            cells = [f"{format_milliseconds(seconds)} ({seconds / ordinary:.1f}×)" for seconds in others]
            print("|", " | ".join([name, format_milliseconds(ordinary), *cells]), "|", flush=True)
    print()


def format_milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


def main(names: list[str]) -> None:
    compile_kernels()
    compare_peers(names or [*NAMES, *LARGE_NETWORKS])
    if "NUMBA_CPU_NAME" in os.environ:
        return
    if not names:
        compare_replays()
    if get_host_cpu_features().get("avx512f"):
        print("With AVX2:\n", flush=True)
        subprocess.run([sys.executable, __file__, *names], env=os.environ | AVX2, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
