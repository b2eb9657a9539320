"""Index translation between a simulation and the network that the caller passed."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recsim.data.identifiers import find_ids
from recsim.data.network import Network
from recsim.simulation.ages import build_ages


class CallerAxes:
    """The caller's users and items, on which a user's plug-in works whatever the split.

    A temporal split removes the users and items that are unknown at the cutoff; on the caller's axes they have no
    links. An explicit probe can add users and items; on the caller's axes they come last.
    """

    def __init__(self, caller_ids: tuple[NDArray, NDArray], training: Network) -> None:
        self.users, self.user_indices = _locate_ids(caller_ids[0], training.users)
        self.items, self.item_indices = _locate_ids(caller_ids[1], training.items)
        self.is_identity = self.users is training.users and self.items is training.items
        self.item_selector = slice(None) if self.is_identity else self.item_indices  # a slice avoids a gather
        self.simulation_items = self.expand_items(np.arange(training.n_items), -1)  # the inverse of item_indices
        self.expand_network = lru_cache(maxsize=2)(self._expand_network)
        self.ages = build_ages(self.expand_network(training))

    def expand_items(self, values: NDArray, fill_value: float) -> NDArray:
        """Copy an array whose last axis is the simulation's items to the caller's item axis."""
        expanded = np.full((*values.shape[:-1], len(self.items)), fill_value, values.dtype)
        expanded[..., self.item_selector] = values
        return expanded

    def _expand_network(self, network: Network) -> Network:
        if self.is_identity:
            return network
        coordinates = self.user_indices[network.user_indices], self.item_indices[network.indices]
        shape = len(self.users), len(self.items)
        offsets = sparse.csr_array((np.arange(network.n_links), coordinates), shape)  # sorts the links again
        times = None if network.times is None else network.times[offsets.data]
        return replace(
            network, users=self.users, items=self.items, indptr=offsets.indptr, indices=offsets.indices, times=times
        )


def _locate_ids(caller_ids: NDArray, simulation_ids: NDArray) -> tuple[NDArray, NDArray]:
    """Return `caller_ids` followed by any other `simulation_ids`, and the index there of each simulation id."""
    if simulation_ids is caller_ids:
        return caller_ids, np.arange(len(caller_ids))
    indices = find_ids(caller_ids, simulation_ids).astype(np.int64)
    is_added = indices < 0
    indices[is_added] = len(caller_ids) + np.arange(is_added.sum())
    return np.concatenate([caller_ids, simulation_ids[is_added]]), indices
