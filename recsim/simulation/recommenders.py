"""Recommenders. `recommender(links)` returns a function `score(users)`, which returns a users × items array."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recsim.data.network import Network
from recsim.kernels.scorers import Scorer, build_diffusion_scorer
from recsim.kernels.selection import make_dense_batch
from recsim.validation import check_range

type Links = sparse.csr_matrix | Network
type Score = Callable[[NDArray], NDArray]
type Recommender = Callable[..., Score]


@dataclass(frozen=True)
class Diffusion:
    """Mass diffusion, heat conduction or their hybrid.

    Parameters
    ----------
    heat
        The λ of Xue et al. (2019): 0 is mass diffusion and 1 is heat conduction. Most other papers call 1 - heat λ.

    Examples
    --------
    User 0's unit of resource is split between the two users of item 0. User 1 passes half of its share to each item.

    >>> Diffusion()(sparse.csr_matrix([[1, 0], [1, 1]]))([0])
    array([[0.75, 0.25]], dtype=float32)
    """

    heat: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "heat", check_range(self.heat, "heat", min_value=0, max_value=1))

    def __call__(self, links: Links) -> Scorer:
        return build_diffusion_scorer(to_network(links), 1 - self.heat, 1, self.heat)


@dataclass(frozen=True)
class RP3beta:
    """Mass diffusion's scores divided by item degree^beta: Paudel et al. (2016), with α = 1.

    Parameters
    ----------
    beta
        The strength of the penalty on popular items, in [0, 2]. 0 is mass diffusion.
    """

    beta: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", check_range(self.beta, "beta", min_value=0, max_value=2))

    def __call__(self, links: Links) -> Scorer:
        return build_diffusion_scorer(to_network(links), 1, 1, self.beta)


@dataclass(frozen=True)
class UserCF:
    """User-based collaborative filtering by cosine similarity over all neighbours, up to a constant for each user."""

    def __call__(self, links: Links) -> Scorer:
        return build_diffusion_scorer(to_network(links), 0, 0.5, 0)


@dataclass(frozen=True)
class ItemCF:
    """Item-based collaborative filtering by cosine similarity over all neighbours."""

    def __call__(self, links: Links) -> Scorer:
        return build_diffusion_scorer(to_network(links), 0.5, 0, 0.5)


@dataclass(frozen=True)
class Popularity:
    """The non-personalised baseline: an item's score is its current degree."""

    def __call__(self, links: Links) -> Scorer:
        network = to_network(links)
        degrees = network.item_degrees.astype(np.float32)
        return Scorer(lambda users: make_dense_batch(np.tile(degrees, (len(users), 1))), network.n_users)


def to_network(links: Links) -> Network:
    """Convert a matrix's nonzero entries to a `Network`, whose validated arrays the kernels can use."""
    if isinstance(links, Network):
        return links
    matrix = sparse.csr_matrix(links, copy=True)
    matrix.check_format()
    if (np.diff(matrix.indptr) < 0).any():  # SciPy skips this check if there are no entries
        raise ValueError("links.indptr must be non-decreasing")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Network(np.arange(matrix.shape[0]), np.arange(matrix.shape[1]), matrix.indptr, matrix.indices)
