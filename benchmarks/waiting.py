"""What users wait for, as ratios: `python benchmarks/waiting.py [--shop orders.csv] [ROW ...]`.

Earlier commits are extracted from git and run on the same libraries. Most times are wall times on all cores,
so the machine must be otherwise idle.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
lazy import step
lazy from coldstart import generate_town
lazy from scale import generate_shop

import recsim

type Row = tuple[str, str, str]  # what is measured, its times, and their ratio

ROOT = Path(__file__).resolve().parents[1]
RELEASE, CANDIDATES = "5b07ba4", "3a230d4"  # version 0.2.0, and the commit that completed the advice's candidates
ENVIRONMENT = dict(os.environ)  # before the other benchmarks limit its threads
ADVISE = "import timeit, recsim; net = {}; print(timeit.timeit(lambda: recsim.advise(net), number=1))"


@cache
def extract_commit(commit: str, directory: Path) -> Path:
    """Return a directory with the files of `commit`."""
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["git", "archive", commit], cwd=ROOT))) as archive:
        archive.extractall(directory / commit, filter="data")
    return directory / commit


def run_python(commit: str | None, directory: Path, *arguments: object) -> tuple[float, str]:
    """Run Python on a commit, or on the working tree if it is None. Return the seconds and the output."""
    source, cache_directory = extract_commit(commit, directory) if commit else ROOT, directory / f"cache-{commit}"
    environment = ENVIRONMENT | {
        "PYTHONPATH": str(source),
        "RECSIM_CACHE": str(cache_directory / "runs"),
        "NUMBA_CACHE_DIR": str(cache_directory / "kernels"),
    }
    start_time = time.perf_counter()
    process = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=directory, env=environment, capture_output=True, text=True
    )
    if process.returncode:
        raise RuntimeError(process.stderr)
    return time.perf_counter() - start_time, process.stdout


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def compare_make(directory: Path) -> Iterator[Row]:
    for index, description in enumerate(["`make`, with an empty cache and no compiled kernel", "`make` again"]):
        after, before = (  # the working tree is first, and downloads the data
            run_python(commit, directory, "-m", "recsim", "reproduce", "--out", f"out-{commit}-{index}")[0]
            for commit in (None, RELEASE)
        )
        yield description, f"{after:.0f} s; 0.2.0 takes {before:.0f} s", f"{before / after:.2f}× as fast"


def compare_advise(directory: Path, shop: Path | None) -> Iterator[Row]:
    sources = {"Reno": "recsim.load('reno')"}
    if shop:
        sources[shop.name] = f"recsim.load({str(shop.resolve())!r}, time=True, drop_missing=True)"
    commits = None, RELEASE, CANDIDATES
    for commit in commits:  # compile the kernels, with a network for each dense algorithm
        for source in "recsim.load('movielens')", "recsim.sample(recsim.load('reno'), 5000, 300)":
            run_python(commit, directory, "-c", ADVISE.format(source))
    for name, source in sources.items():
        after, *before = (float(run_python(commit, directory, "-c", ADVISE.format(source))[1]) for commit in commits)
        yield (
            f"`advise` on {name}",
            f"{after:.1f} s; 0.2.0 takes {before[0]:.1f} s, and {CANDIDATES} {before[1]:.1f} s",
            f"{before[0] / after:.2f}× and {before[1] / after:.2f}× as fast",
        )


def compare_policies() -> Iterator[Row]:
    policies = recsim.ARL(1), recsim.Blend(), recsim.Trending(), recsim.Proportional()
    for size in 2000, 200_000:  # the first only compiles the kernels
        network = generate_shop(size, size, 5, exponent=0.3)
        runs = [partial(recsim.simulate, network, policy=policy, steps=0, threads=1) for policy in policies]
        arl_seconds, *seconds = np.min([[measure_seconds(run) for run in runs] for _ in range(2)], axis=0)
    for policy, policy_seconds in zip(policies[1:], seconds, strict=True):
        yield (
            f"A step under `{type(policy).__name__}`, 200,000 × 200,000, sparse, one core",
            f"{policy_seconds:.1f} s; ARL takes {arl_seconds:.1f} s",
            f"{policy_seconds / arl_seconds:.2f} times ARL's",
        )


def compare_sizes(description: str, function: Callable[[object], object], inputs: list) -> Iterator[Row]:
    function(inputs[0])  # compile and import
    small, large = (measure_seconds(partial(function, value)) for value in inputs)
    yield description, f"{large:.1f} s, from {small:.1f} s", f"{large / small:.1f} times the time"


def compare_delicious() -> Iterator[Row]:
    step.compile_kernels()
    for n, (seconds, peers) in zip((1, 300), step.time_full_runs(recsim.load("delicious")), strict=True):
        yield (
            f"A step on the Delicious stand-in, ARL({n}), one core",
            f"{1000 * seconds:.2f} ms; SciPy takes {1000 * min(peers.values()):.2f} ms",
            f"{min(peers.values()) / seconds:.2f}× as fast",
        )


def main(directory: Path) -> None:
    comparisons: dict[str, Callable[[], Iterator[Row]]] = {
        "make": lambda: compare_make(directory),
        "advise": lambda: compare_advise(directory, arguments.shop),
        "policies": compare_policies,
        "advise-size": lambda: compare_sizes(
            "`advise` on 25,000 users × 25,000 items, ten times of each",
            recsim.advise,
            [generate_shop(size, size) for size in (2500, 25_000)],
        ),
        "coldstart-size": lambda: compare_sizes(
            "`coldstart.fit` on 100,000 users × 200,000 businesses, ten times the town",
            recsim.coldstart.fit,
            [generate_town(scale) for scale in (1, 10)],
        ),
        "delicious": compare_delicious,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", choices=comparisons, metavar="ROW", help=", ".join(comparisons))
    parser.add_argument("--shop", type=Path, help="a shop's log with a time column, to run `advise` on")
    arguments = parser.parse_args()
    print("| Work | Time | Ratio |\n|---|---|---|")
    for name in arguments.rows or comparisons:
        for row in comparisons[name]():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
