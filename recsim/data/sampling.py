"""Subsampling of a network's links, users and items."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import Network
from recsim.data.rng import Stream, make_rng
from recsim.validation import check_integer


def thin(net: Network, links: int, seed: int = 0) -> Network:
    """Return a network with the same users and items, and a uniform sample of the links.

    Parameters
    ----------
    net
        The network to sample from.
    links
        The number of links to keep.
    seed
        Samples with the same seed are nested.
    """
    link_count = check_integer(links, "links", min_value=1, max_value=net.n_links)
    return net.keep(make_rng(seed, Stream.THINNING).permutation(net.n_links) < link_count)


def sample(net: Network, users: int, items: int | None = None, links: int | None = None, seed: int = 0) -> Network:
    """Return a subnetwork of a given shape.

    Users are sampled with weight degree^γ, and then items with weight (degree among those users)^γ. γ is the first
    of 0, 0.05, … 5 that gives enough items and links, so with `users` alone the sample is uniform.

    Parameters
    ----------
    net
        The network to sample from.
    users
        The number of users.
    items
        The number of items. By default, all that are linked to the sampled users.
    links
        The number of links. Surplus links are dropped at random, and their users and items stay.
    seed
        The random seed.
    """
    check_integer(users, "users", min_value=1, max_value=int(np.count_nonzero(net.user_degrees)))
    min_items = 1 if items is None else check_integer(items, "items", min_value=1, max_value=net.n_items)
    min_links = 1 if links is None else check_integer(links, "links", min_value=1, max_value=net.n_links)
    link_numbers = net.links
    link_numbers.data = np.arange(1, net.n_links + 1)
    user_draws = make_rng(seed, Stream.USERS).random_sample(net.n_users)
    item_draws = make_rng(seed, Stream.ITEMS).random_sample(net.n_items)
    for gamma in np.arange(101) / 20:
        rows = _sample_by_degree(net.user_degrees, gamma, user_draws)[:users]
        user_links = link_numbers[rows]
        columns = _sample_by_degree(user_links.getnnz(axis=0), gamma, item_draws)[:items]
        submatrix = user_links[:, columns].tocoo()
        if len(columns) >= min_items and submatrix.nnz >= min_links:
            times = None if net.times is None else net.times[submatrix.data - 1]
            subnetwork = Network.from_codes(
                net.users[rows], net.items[columns], submatrix.row, submatrix.col, times=times
            )
            return replace(thin(subnetwork, links or submatrix.nnz, seed), name=f"{net.name} (sample)".strip())
    raise ValueError(f"no sample of {users:,} users has items={items} and links={links}; reduce items or links")


def _sample_by_degree(degrees: NDArray, gamma: float, draws: NDArray) -> NDArray:
    """Order the nodes with links as a sample without replacement, by exponential keys with rates degree^γ."""
    nodes = np.flatnonzero(degrees)
    keys = -np.log1p(-draws[nodes]) / degrees[nodes].astype(float) ** gamma
    return nodes[np.argsort(keys.astype(np.float32), kind="stable")]
