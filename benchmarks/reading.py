"""Time reading a ratings file, beside pandas: python benchmarks/reading.py SCRATCH_DIRECTORY

Each measurement runs in a new process, and excludes imports of recsim, pandas and SciPy. pandas does the
same step (ids as text, a rating threshold, a sparse matrix) without any checks, and must find the same links.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
lazy import duckdb

import recsim

# Rows, users and items, after MovieLens 100K and 25M, and whether ids have 32 characters.
SIZES = {
    "small": (100_000, 943, 1_682, False),
    "large": (25_000_000, 162_541, 59_047, False),
    "long-ids": (25_000_000, 162_541, 59_047, True),
}
MIN_RATING = 3


def generate_ratings(path, rows, users, items, long_ids):
    """Write synthetic ratings in random order, with a long-tailed item distribution."""
    random = np.random.RandomState(0)
    frame = pd.DataFrame(
        {
            "userId": random.randint(1, users + 1, rows, np.int32),
            "movieId": (items * random.random_sample(rows) ** 3).astype(np.int32) + 1,
            "rating": random.randint(1, 11, rows, np.int8) / 2,
            "timestamp": random.randint(800_000_000, 1_600_000_000, rows, np.int32),
        }
    )
    temporary_path = path.with_suffix(".part")
    hashed = "* REPLACE (md5('u' || userId) AS userId, md5('i' || movieId) AS movieId)"
    duckdb.from_df(frame).select(hashed if long_ids else "*").write_csv(str(temporary_path))
    temporary_path.rename(path)


def count_links(users, items, is_link):
    return sparse.csr_matrix((np.ones(is_link.sum(), bool), (users[is_link], items[is_link]))).nnz


def read_with_recsim(path):
    return recsim.load(path, min_rating=MIN_RATING).n_links


def read_with_pandas(path):
    frame = pd.read_csv(path, usecols=[0, 1, 2], dtype={"userId": "category", "movieId": "category"}, na_filter=False)
    return count_links(frame.userId.cat.codes.values, frame.movieId.cat.codes.values, frame.rating.values >= MIN_RATING)


READERS = {"recsim": read_with_recsim, "pandas": read_with_pandas}


def measure_reader(reader, path):
    wall, cpu = time.perf_counter(), time.process_time()
    links = READERS[reader](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"links": links, "text": f"{wall:.3g} s ({cpu:.3g} s of CPU), {peak / 1e9:.2f} GB"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the generated files are kept; they take 2.7 GB")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument(
        "--only", choices=[*READERS, "generate"], help="run only this step in this process, at the first size"
    )
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)

    def run_subprocess(reader, size):
        # A child process inherits its parent's peak RSS, so the files are generated in a subprocess too.
        command = [sys.executable, __file__, arguments.directory, "--sizes", size, "--only", reader]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    for size in arguments.sizes:
        path = arguments.directory / f"ratings-{size}.csv"
        if arguments.only == "generate":
            return generate_ratings(path, *SIZES[size])
        if arguments.only:
            return print(json.dumps(measure_reader(arguments.only, str(path))))
        if not path.exists():
            run_subprocess("generate", size)
        results = {reader: json.loads(run_subprocess(reader, size)) for reader in READERS}
        if len({result["links"] for result in results.values()}) != 1:
            sys.exit(f"the readers disagree: {results}")
        for reader, result in results.items():
            ids = "32-character" if SIZES[size][3] else "numeric"
            print(f"| Reading a CSV of {SIZES[size][0]:,} rows, {ids} ids: {reader} | {result['text']} |", flush=True)


if __name__ == "__main__":
    main()
