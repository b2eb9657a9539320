"""Print the serving times of `learned`, and its results in the design towns.

It downloads the three towns, and takes a few minutes.
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean

from recsim import coldstart

TEST_YEARS = {"santa-barbara": [2015, 2016, 2017], "reno": [2015, 2016, 2017], "ciao": [2008, 2009, 2010]}
DEVELOPMENT_YEARS = {"santa-barbara": [2012, 2013, 2014], "reno": [2012, 2013, 2014], "ciao": [2005, 2006, 2007]}
SCENARIO_LABELS = {1: "Users with history", 2: "New users"}


def evaluate_towns(towns, years, methods):
    tables = [
        coldstart.evaluate(town, scenario, methods, cut=f"{year}-01-01").assign(year=year, scenario=label)
        for name, town in towns.items()
        for year in years[name]
        for scenario, label in SCENARIO_LABELS.items()
    ]
    return pd.concat(tables, ignore_index=True).query("method != 'popularity'")


def format_ratios(ratios):
    return f"{gmean(ratios):.2f} ({ratios.min():.2f} to {ratios.max():.2f})"


def print_table(table, index_label):
    print(f"| {index_label} | {' | '.join(table.columns)} |\n{'|---' * (len(table.columns) + 1)}|")
    for label, row in table.iterrows():
        print(f"| {label} | {' | '.join(row)} |")
    print(flush=True)


def measure_cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def benchmark_serving(town):
    model = coldstart.fit(town)
    model.recommend(town.users[:100])  # Compile the diffusion kernel before timing.
    user_indices = np.random.RandomState(0).choice(len(town.users), 200)
    user_seconds = [measure_cpu_seconds(model.recommend, town.users[index]) for index in user_indices]
    newcomer_seconds = [
        measure_cpu_seconds(model.recommend, friends=town.users[town.friends[index].indices]) for index in user_indices
    ]
    times = {
        "`fit`": f"{measure_cpu_seconds(coldstart.fit, town):.1f} s",
        "One user (median of 200)": f"{1000 * np.median(user_seconds):.1f} ms",
        "One newcomer (median of 200)": f"{1000 * np.median(newcomer_seconds):.1f} ms",
        f"All {len(town.users):,} users": f"{measure_cpu_seconds(model.recommend, town.users):.1f} s",
    }
    return pd.DataFrame({"CPU time": times})


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Reno: no business has a category")
    towns = {name: coldstart.load(name) for name in TEST_YEARS}
    print_table(benchmark_serving(towns["santa-barbara"]), "Santa Barbara")

    test_results = evaluate_towns(towns, TEST_YEARS, None)
    by_method = test_results.pivot_table("mrr_ratio", "method", "scenario", format_ratios, sort=False)
    print_table(by_method.rename("`{}`".format), "Method")

    development_results = evaluate_towns(towns, DEVELOPMENT_YEARS, ["learned"])
    by_town = development_results.pivot_table("mrr_ratio", "town", "scenario", format_ratios, sort=False)
    print_table(by_town, "Earlier cutoffs")
