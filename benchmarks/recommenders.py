"""Time the optional metrics, EASE against irspack, and RP3beta against Diffusion, on one thread."""

import time
from functools import partial

import numpy as np
from irspack import DenseSLIMRecommender
from threadpoolctl import threadpool_limits

import recsim
from recsim.metrics import NDCG, Recall


def compare_times(label, first, second, repetitions=7):
    """Print the minimum CPU time of each of two functions, which are called alternately, and their ratio."""
    seconds = np.empty((repetitions, 2))
    for repetition in range(repetitions):
        for index, function in enumerate((first, second)):
            start_time = time.process_time()
            function()
            seconds[repetition, index] = time.process_time() - start_time
    first_seconds, second_seconds = seconds.min(axis=0)
    ratio = second_seconds / first_seconds
    print(f"| {label} | {1000 * first_seconds:,.0f} | {1000 * second_seconds:,.0f} | {ratio:.2f} |", flush=True)


def main():
    print("| Comparison | First, ms | Second, ms | Second ÷ first |\n|---|---|---|---|")
    for name, steps in {"movielens": 50, "delicious": 200, "reno": 5}.items():
        simulate = partial(recsim.simulate, recsim.load(name), steps=steps, threads=1)
        with_metrics = partial(simulate, measures={"recall": Recall(20), "ndcg": NDCG(20)})
        compare_times(f"{steps} steps on {name}: without and with `Recall` and `NDCG`", simulate, with_metrics)
        # Selective users keep the network nearly the same for both recommenders.
        simulate = partial(simulate, audience=recsim.Selective(), probe=0.1)
        compare_times(f"{steps} steps on {name}: `Diffusion` and `RP3beta`", simulate, partial(simulate, "RP3beta"))
    for name in "reno", "douban", "amazon":
        net = recsim.load(name, full=True)
        for item_count in 1500, 4000:
            links = net.links[:, np.argsort(-net.item_degrees, kind="stable")[:item_count]]
            label = f"EASE on the top {item_count:,} items of {name}: recsim and irspack"
            compare_times(label, partial(recsim.EASE(200), links), DenseSLIMRecommender(links, reg=200).learn, 4)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
