"""Seeded random number generators. Each use of a seed has an independent stream."""

from enum import IntEnum

import numpy as np

from recsim import validation


class Stream(IntEnum):
    SPLIT = 0
    STEP = 1
    USERS = 2
    ITEMS = 3
    THINNING = 4
    NEGATIVE_SAMPLES = 5
    BOOTSTRAP = 6


def make_rng(seed: int, stream: Stream) -> np.random.RandomState:
    """Return a `RandomState`, the generator whose output NumPy keeps the same across versions."""
    return np.random.RandomState([validation.check_seed(seed), stream, 0])
