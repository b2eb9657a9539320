"""Synthetic networks for tests."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import recsim
from recsim.kernels import scoring

ALGORITHMS = ["through users", "through items", "along paths"]


def from_text(**items_by_user):
    pairs = [(user, item) for user, items in items_by_user.items() for item in items]
    return recsim.Network.from_frame(pd.DataFrame(pairs, columns=["user", "item"]))


def parse_log(*rows):
    """Build a network from rows of "user item day"."""
    users, items, days = zip(*(row.split() for row in rows), strict=True)
    frame = pd.DataFrame({"user": users, "item": items, "day": [f"2020-01-{day:0>2}" for day in days]})
    return recsim.Network.from_frame(frame, time="day")


def make_random_network(users=70, items=90, density=0.15, seed=0, unlinked_fraction=0):
    rng = np.random.RandomState(seed)
    matrix = rng.random_sample((users, items)) < 2 * density * rng.random_sample(items)
    matrix[:, rng.random_sample(items) < unlinked_fraction] = False
    matrix[0, 0] = True
    return recsim.Network.from_matrix(matrix)


def select_algorithm(name):
    """Return a context in which diffusion uses this scoring algorithm on every network."""
    return patch.object(scoring, "estimate_costs", lambda graph: [algorithm != name for algorithm in ALGORITHMS])


def to_dense(net):
    return net.links.toarray().astype(float)


def add_times(net, seed=0):
    days = np.random.RandomState(seed).randint(300, size=net.n_links)
    return replace(net, times=np.datetime64("2020-01-01") + days)


def make_uniform_log(seed, users=300, items=150, rows=5000):
    """Build a log of pure noise."""
    user, item, time = np.random.RandomState(seed).randint([[users], [items], [10**6]], size=(3, rows))
    return recsim.Network.from_codes(range(users), range(items), user, item, times=time)


def make_trending_log(seed=0, users=400, items=240, rows=6000):
    """Build a log in which each user prefers one of four categories, and item popularity drifts with time."""
    rng = np.random.RandomState(seed)
    user, time = rng.randint(users, size=rows), rng.randint(1000, size=rows)
    index_in_category = (time // 25 - rng.geometric(0.1, rows) + 20) % (items // 4)
    return recsim.Network.from_codes(range(users), range(items), user, 4 * index_in_category + user % 4, times=time)


TOY = from_text(Ann="AB", Bob="ABC", Cy="BCD", Di="BE")
# Sizes on both sides of the kernels' vector widths, 16 and 64.
_sizes = st.sampled_from([1, 2, 3, 5, 15, 16, 17, 33, 63, 64, 65, 130, 270])
_densities = st.sampled_from([0.02, 0.1, 0.4, 3])
networks = st.builds(make_random_network, _sizes, _sizes, _densities, st.integers(0, 10**6), st.sampled_from([0, 0.6]))
