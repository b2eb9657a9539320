"""The state of a simulation run before and after a step's recommendations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsim.data.network import Network
from recsim.simulation.audiences import Offers
from recsim.simulation.config import SimulationConfig


@dataclass(frozen=True, eq=False, repr=False)
class Checkpoint:
    """The input of a step, which is all that a run needs in order to continue."""

    config: SimulationConfig
    step: int
    network: Network  # the current links
    training: Network  # the links at step 0
    probe: Network  # the held-out links
    fitted_network: Network  # the links at the recommender's last fit
    excluded_items: Network  # earlier recommendations that must not be repeated
    exposure: NDArray  # each item's number of earlier recommendations
    is_sampled: NDArray  # whether each user gets recommendations
    caller_ids: tuple[NDArray, NDArray]  # the users and items of the network before the split

    def to_checkpoint(self, **changes: Any) -> Checkpoint:
        """Return a `Checkpoint` with these fields changed, and without a `State`'s results."""
        return Checkpoint(**{name: getattr(self, name) for name in Checkpoint.__match_args__} | changes)


@dataclass(frozen=True, eq=False, repr=False)
class State(Checkpoint):
    """A run at one step. Pass it in place of a network to continue the run.

    Attributes
    ----------
    config, step
        The run's options, and the step number.
    network, training, probe
        The current links, the links at step 0, and the held-out links.
    offers, probe_ranks
        This step's recommendations and the probe links' ranks, as DataFrames with the network's ids.
    measures
        This step's metrics, by column name.
    """

    ranks: NDArray  # of each probe link in the recommender's ranking; 0 if the link is in `network`
    tie_counts: NDArray  # the number of items that share each of those ranks
    recommendations: Offers
    is_accepted: NDArray  # for each recommendation
    measures: dict[str, float]

    @property
    def slots(self) -> int:
        return self.config.slots

    @property
    def offers(self) -> pd.DataFrame:
        """The recommendations: `user`, `item`, `slot`, whether it is relevant (`wanted`) and accepted (`taken`)."""
        columns = {
            "user": self.network.users[self.recommendations.users],
            "item": self.network.items[self.recommendations.items],
            "slot": self.recommendations.slots,
            "wanted": self.recommendations.wanted,
            "taken": self.is_accepted,
        }
        return pd.DataFrame(columns).infer_objects()

    @property
    def probe_ranks(self) -> pd.DataFrame:
        """The probe links: `user`, `item`, whether the link is now in the network (`held`), and if not its `rank`."""
        is_linked = self.ranks == 0
        return self.probe.to_frame().assign(rank=np.where(is_linked, np.nan, self.ranks), held=is_linked)

    def __repr__(self) -> str:
        return f"State(step={self.step}, network={self.network}, measures={self.measures})"
