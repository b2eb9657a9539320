"""Audiences: models of which recommendations users accept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import Network
from recsim.validation import check_boolean, check_range


class Offers(NamedTuple):
    """One step's recommendations, as arrays ordered by user and then by slot. An audience receives these.

    Attributes
    ----------
    users, items
        Each recommendation's user index and item index.
    slots
        Its rank among the user's recommendations, from 1.
    wanted
        Whether it is relevant: one of the user's probe links.
    draws
        A uniform random number in [0, 1) for each.
    network, step
        The `Network` before this step's feedback, and the step number.
    """

    users: NDArray  # indices into `network.users`
    items: NDArray  # indices into `network.items`
    slots: NDArray  # the position in the user's recommendations, from 1
    wanted: NDArray  # whether the item is relevant: one of the user's probe links
    draws: NDArray  # uniform random numbers in [0, 1)
    network: Network  # before this step's feedback
    step: int


type Audience = Callable[[Offers], NDArray]


@dataclass(frozen=True)
class Obedient:
    """The users of Xue et al. (2019), who accept every recommendation. A forgotten item can be recommended again.

    Parameters
    ----------
    forget
        Whether each new link replaces a random old link.
    """

    forget: bool = True
    repeat: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "forget", check_boolean(self.forget, "forget"))

    def __call__(self, offers: Offers) -> NDArray:
        return np.ones(len(offers.items), bool)


@dataclass(frozen=True)
class Selective:
    """Users who accept the recommendations that are their own probe links. No item is recommended to a user twice.

    Parameters
    ----------
    accept
        The probability of accepting any other recommendation.
    forget
        Whether each new link replaces a random old link.
    """

    accept: float = 0.0
    forget: bool = False
    repeat: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "accept", check_range(self.accept, "accept", min_value=0, max_value=1))
        object.__setattr__(self, "forget", check_boolean(self.forget, "forget"))

    def __call__(self, offers: Offers) -> NDArray:
        return offers.wanted | (offers.draws < self.accept)
