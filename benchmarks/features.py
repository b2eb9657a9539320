"""The CPU time of each feature on a small and a large synthetic log, as a multiple of a plain step's.

Neither log was used to tune a kernel. A large multiple shows where a feature does work that it could avoid.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time
from collections.abc import Callable

import pandas as pd
from scale import generate_shop

import recsim
from recsim import metrics

SHAPES = {"700 × 900": (700, 900, 25, 0.7), "30,000 × 18,000, sparse": (30_000, 18_000, 4, 0.4)}


def measure_step(**options: object) -> Callable[[recsim.Network], object]:
    return lambda net: recsim.simulate(net, steps=0, threads=1, **options)


FEATURES: dict[str, Callable[[recsim.Network], object]] = {
    "A plain step": measure_step(),
    **{name: measure_step(recommender=name) for name in ("ItemCF", "RP3beta", "Popularity", "PureSVD", "LinearRanker")},
    **{
        f"{name}, 5 slots": measure_step(policy=name, slots=5)
        for name in ("ARL(1)", "TopL(50)", "EpsilonGreedy", "Proportional", "Trending", "Blend", "MMR")
    },
    "reliance=0.5": measure_step(reliance=0.5),
    "exclude_items, 10 ids": measure_step(exclude_items=range(10)),
    **{
        str(metric): measure_step(measures={"metric": metric})
        for metric in (metrics.NDCG(), metrics.Novelty(), metrics.InterUserDiversity(), metrics.Homogenization())
    },
    "recommend_items, k=10": recsim.recommend_items,
    "recommend_items under Blend": lambda net: recsim.recommend_items(net, policy="Blend"),
    "recommend_items, one basket": lambda net: recsim.recommend_items(net, basket=[1, 2]),
    "Network.from_frame": lambda net: recsim.Network.from_frame(net.to_frame()),
    "sample": lambda net: recsim.sample(net, net.n_users // 2),
    "estimate": recsim.estimate,
}


def measure_milliseconds(feature: Callable[[recsim.Network], object], net: recsim.Network) -> float:
    """Return the minimum CPU time of up to three calls. A slow call is not repeated."""
    seconds: list[float] = []
    while len(seconds) < 3 and (len(seconds) < 2 or sum(seconds) < 3) and sum(seconds) < 10:
        start_time = time.process_time()
        feature(net)
        seconds.append(time.process_time() - start_time)
    return 1000 * min(seconds)


if __name__ == "__main__":
    networks = {name: generate_shop(*shape) for name, shape in SHAPES.items()}
    table = pd.DataFrame(
        {
            name: {feature: measure_milliseconds(function, net) for feature, function in FEATURES.items()}
            for name, net in networks.items()
        }
    )
    print(pd.concat({"ms": table, "steps": table / table.iloc[0]}, axis=1).round(1).to_string())
