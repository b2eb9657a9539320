"""The ages of the training links, which are all that recommenders and policies see of time."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import Network, make_read_only
from recsim.kernels import csr
from recsim.validation import check_range


class Ages:
    """The training links' `items` and age `values`. An age is the fraction of training links that are strictly later.

    >>> net = Network.from_codes(["a", "b"], ["x", "y"], [0, 0, 1], [0, 1, 1], times=[1, 2, 2])
    >>> Ages(net).values.round(2), Ages(net).recent_degrees(half_life=2 / 3)
    (array([0.67, 0.  , 0.  ]), array([0.5, 2. ]))
    """

    def __init__(self, training: Network) -> None:
        self.training, self.items = training, training.indices
        self.user_degrees, self.item_degrees = training.user_degrees, training.item_degrees
        self._recent_degrees: dict[float, NDArray] = {}
        self.policy_cache: dict[object, tuple[NDArray, ...]] = {}  # what a policy derives from these ages

    @cached_property
    def values(self) -> NDArray:
        _, time_indices, counts = np.unique(np.asarray(self.training.times), return_inverse=True, return_counts=True)
        return make_read_only((len(self.items) - counts.cumsum())[time_indices] / len(self.items))

    def recent_degrees(self, half_life: float) -> NDArray:
        """Return each item's sum of 0.5^(age / half_life) over its training links."""
        if half_life not in self._recent_degrees:
            check_range(half_life, "half_life", min_value=1e-6)
            # Rounding to float32 removes the last bit of a float64 power, which varies by processor.
            decay_weights = (0.5 ** (self.values / half_life)).astype(np.float32)
            degrees = np.bincount(self.items, decay_weights, self.training.n_items)
            self._recent_degrees[half_life] = make_read_only(degrees)
        return self._recent_degrees[half_life]

    def get_link_ages(self, network: Network) -> NDArray:
        """Return the age of each link of an evolved network. A link added by the simulation has age 0."""
        offsets = csr.find_links(self.training.indptr, self.items, network.indptr, network.indices, network.n_items)
        return np.where(offsets >= 0, self.values[offsets], 0.0)


def build_ages(training: Network) -> Ages | None:
    """Return the ages of the training links, or None if they have no times."""
    return None if training.times is None else Ages(training)


def require_ages(ages: Ages | None, plugin: object) -> Ages:
    """Return `ages`. Raise ValueError, naming `plugin`, if it is None."""
    if ages is None:
        raise ValueError(f"{plugin} needs a network with times; load it with time=")
    return ages
