"""Time the cold-start code, and print Markdown table rows: | task | measurement |.

    python benchmarks/coldstart.py DIRECTORY

A synthetic download of the size of Yelp's 2022 release (8 GB in each of two layouts) is generated in DIRECTORY, and
reused by later runs. Each task runs in a separate process, so that its peak memory is measured in isolation.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
lazy import duckdb

from recsim import DataUnavailable, coldstart

REVIEW_COUNT, USER_COUNT, BUSINESS_COUNT = 7_000_000, 2_000_000, 150_000
# A seventh of the users and a tenth of the businesses are in the largest city, as with Philadelphia.
QUERIES = {
    "business": f"""
        SELECT id('b', j) AS business_id, 'Place ' || j AS name,
            CASE WHEN j < {BUSINESS_COUNT // 10} THEN 'Largeville' ELSE 'Town ' || j % 1400 END AS city,
            40 + draw(j, 1) / 5 AS latitude, -75 + draw(j, 2) / 5 AS longitude,
            array_to_string(['Kind ' || (1300 * draw(j, k) ** 4)::INTEGER FOR k IN range(3, 7)], ', ') AS categories
        FROM range({BUSINESS_COUNT}) AS t(j)""",
    "user": f"""
        SELECT id('u', j) AS user_id, array_to_string([
            id('u', CASE WHEN k % 8 = 0 THEN near(j, draw(j, k)) ELSE {USER_COUNT} + (2e7 * draw(j, k))::INTEGER END)
            FOR k IN range(1, (2 + 350 * draw(j, 0) ** 6)::INTEGER)], ', ') AS friends
        FROM range({USER_COUNT}) AS t(j)""",
    "review": f"""
        SELECT id('r', j) AS review_id, id('u', near(j % {USER_COUNT}, draw(j, 1))) AS user_id,
            id('b', floor({BUSINESS_COUNT // 10} * CASE WHEN j % {USER_COUNT} < {USER_COUNT // 7} THEN draw(j, 2) ** 3
                ELSE 1 + 9 * draw(j, 2) END)::INTEGER) AS business_id,
            1 + floor(5 * draw(j, 3)) AS stars, repeat('Synthetic words, "quoted".' || chr(10), 21) AS text,
            TIMESTAMP '2010-01-01' + to_seconds(floor(3.8e8 * draw(j, 4))) AS date
        FROM range({REVIEW_COUNT}) AS t(j)""",
}
MACROS = f"""
    CREATE MACRO id(kind, j) AS left(md5(kind || j), 22);
    CREATE MACRO draw(j, k) AS hash(hash(j) // 2 + k) / 2 ** 64;
    CREATE MACRO near(j, u) AS (j - j % {USER_COUNT // 7} + floor({USER_COUNT // 7} * u ** 2))::INTEGER;
"""


def generate_town(scale):
    """Return a synthetic town of `scale` × 10,000 users, 20,000 businesses and 100,000 reviews, over six years."""
    rng = np.random.RandomState(0)
    user_count, business_count, review_count = (round(scale * count) for count in (10_000, 20_000, 100_000))
    authors = (user_count * rng.random_sample(review_count) ** 2).astype(int)
    first_days = rng.randint(6 * 365, size=user_count)
    reviews = {
        "user_id": authors,
        "business_id": (business_count * rng.random_sample(review_count) ** 3).astype(int),
        "stars": rng.randint(1, 6, review_count),
        "date": pd.Timestamp("2012-01-01") + pd.to_timedelta(rng.randint(first_days[authors], 6 * 365), unit="D"),
    }
    friends = {"user_id": rng.choice(authors, 3 * user_count), "friend_id": rng.choice(authors, 3 * user_count)}
    businesses = {
        "business_id": np.arange(business_count),
        "categories": [f"Kind {first}, Kind {second}" for first, second in rng.randint(200, size=(business_count, 2))],
        "latitude": rng.normal(40, 0.05, business_count),
        "longitude": rng.normal(-75, 0.05, business_count),
    }
    return coldstart.Town.from_frames(*map(pd.DataFrame, (reviews, friends, businesses)), name="synthetic town")


def generate_download(directory):
    (directory / "kaggle").mkdir(parents=True, exist_ok=True)
    with duckdb.connect(config={"memory_limit": "4GB"}) as connection:
        connection.execute(MACROS)
        for kind, query in QUERIES.items():
            for path in (directory / f"yelp_academic_dataset_{kind}.json", directory / "kaggle" / f"yelp_{kind}.csv"):
                if not path.exists():
                    temporary_path = path.with_suffix(".part")
                    connection.execute(f"COPY ({query}) TO ? (FORMAT {path.suffix[1:]})", [str(temporary_path)])
                    temporary_path.replace(path)


def load_city(directory):
    town = coldstart.load(directory, "Largeville")
    return f"{len(town.reviews):,} reviews by {len(town.users):,} users kept"


def evaluate_scenarios(source):
    town = coldstart.load(source) if isinstance(source, str) else coldstart.demo.generate_town(*source)
    return f"{sum(coldstart.evaluate(town, scenario).users[0] for scenario in (1, 2)):,} users ranked"


def measure_task(task, argument):
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    note = task(argument)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
    return f"{wall_seconds:.1f} s ({cpu_seconds:.1f} s of CPU), {peak_bytes / 1e9:.2f} GB; {note}"


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    run_in_subprocess(generate_download, directory)
    size_gb = sum(path.stat().st_size for path in directory.glob("*.json")) / 1e9
    for name, task, argument in [
        (f"Load one city of a synthetic Yelp download ({size_gb:.1f} GB)", load_city, directory),
        ("The same in Kaggle's CSV layout", load_city, directory / "kaggle"),
        ("Both cold-start scenarios, all methods, Santa Barbara", evaluate_scenarios, "santa-barbara"),
        ("The same, synthetic town of 20,000 users × 15,000 businesses", evaluate_scenarios, (20_000, 15_000)),
        ("The same, synthetic town of 200,000 users × 15,000 businesses", evaluate_scenarios, (200_000, 15_000)),
    ]:
        try:
            measurement = run_in_subprocess(measure_task, task, argument)
        except DataUnavailable:
            measurement = "not run: the data could not be downloaded"
        print(f"| {name} | {measurement} |", flush=True)
