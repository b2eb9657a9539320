"""The wall time of each entry point: import, function call, papermill and the command line."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scale import generate_shop

import recsim
from recsim import paths, plots, results


def print_timing(description: str, function: Callable[[], object], repeats: int = 1, step_count: int = 1) -> None:
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        times.append((time.perf_counter() - start_time) / step_count)
    median = float(np.median(times))
    print(f"| {description} | {f'{median:.3g} s' if median > 0.1 else f'{1000 * median:.3g} ms'} |", flush=True)


def build_command(*arguments: object) -> Callable[[], object]:
    return partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True)


def main(output_directory: Path) -> None:
    os.environ["RECSIM_CACHE"] = str(output_directory / "cache")
    network = recsim.load("movielens")
    recsim.simulate(network, steps=0)
    print("| Work | Time |\n|---|---|")
    print_timing("`import recsim` in a new process", build_command("-c", "import recsim"), 5)
    print_timing(
        "… then load MovieLens and take a step",
        build_command("-c", "import recsim as r; r.simulate(r.load('movielens'), steps=1)"),
        5,
    )
    for dtype in (np.float32, np.float64):
        scores = recsim.Diffusion()(network.links)(np.arange(network.n_users)).astype(dtype)
        run = partial(recsim.simulate, network, lambda links, scores=scores: scores.__getitem__, recsim.ARL(300), 199)
        print_timing(f"The loop around a user's {dtype.__name__} recommender, per step", run, 3, 200)
    print_timing("A step with `reliance=0.5`", partial(recsim.simulate, network, reliance=0.5, steps=199), 3, 200)
    print_timing(
        "A step on a 10 × 10 network",
        partial(recsim.simulate, recsim.Network.from_matrix(np.tri(10)), steps=499),
        3,
        500,
    )
    curves = results.find("", [("curves", "movielens")])[0][0]
    print_timing(
        "Draw and save the curves as PNG", lambda: plots.save(plots.plot_curves(curves), output_directory / "f.png"), 3
    )
    print_timing("`make figures`", build_command("-m", "recsim", "figures", output_directory / "figures"))
    evolution = build_command(
        "-m",
        "papermill",
        paths.NOTEBOOKS / "03_evolution.ipynb",
        output_directory / "out.ipynb",
        "-p",
        "out",
        output_directory,
    )
    print_timing("`papermill 03_evolution.ipynb`, empty cache", evolution)
    print_timing("… again", evolution)
    for index, shape in enumerate([(400, 300, 20), (8000, 6000, 15)]):
        shop, path = generate_shop(*shape), output_directory / f"shop-{index}.csv"
        shop.to_frame().assign(time=np.datetime64("2024-01-01T00:00") + np.asarray(shop.times)).to_csv(
            path, index=False
        )
        commands = {
            "`recsim recommend`": ["recsim", "recommend", "--dataset", path],
            "`recsim reproduce`": ["recsim", "reproduce", "--dataset", path, "--out", path.with_suffix("")],
            "`papermill 11_own_data.ipynb`": [
                *("papermill", paths.NOTEBOOKS / "11_own_data.ipynb", output_directory / "out.ipynb"),
                *("-p", "dataset", path, "-p", "out", output_directory / f"papermill-{index}"),
            ],
        }
        for number, (name, arguments) in enumerate(commands.items()):
            os.environ["RECSIM_CACHE"] = str(output_directory / f"cache-{index}-{number}")
            print_timing(f"{name} on a synthetic shop's {shop.n_links:,} links", build_command("-m", *arguments))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
