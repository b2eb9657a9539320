"""Splitting of a network into training links and held-out probe links."""

import warnings
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsim.data.identifiers import format_ids
from recsim.data.network import Network
from recsim.data.rng import Stream, make_rng
from recsim.validation import check_range, check_timestamp

DEFAULT_PROBE = 0.1  # the fraction that Xue et al. (2019) hold out


class EmptySplitError(ValueError):
    """A temporal split has no link on one side of the cutoff."""


@dataclass(frozen=True)
class Latest:
    """A temporal split: the probe is the latest links.

    Only users and items with a link before the cutoff take part. Later links of other users or items are dropped,
    and counted in the probe's `rows`.

    Parameters
    ----------
    share
        The fraction of the links to hold out, with any others that have the same time as the earliest of them. The
        default is 0.2.
    since
        The cutoff, in place of `share`: a date, or a number if the network's times are numbers.
    """

    share: float | None = None
    since: Any = None

    def __post_init__(self) -> None:
        if self.since is None:
            share = 0.2 if self.share is None else self.share
            object.__setattr__(self, "share", check_range(share, "share", min_value=0, max_value=1))
        elif self.share is not None:
            raise ValueError("Latest takes share or since, not both")
        elif isinstance(self.since, Real):
            check_range(self.since, "since")
        else:
            object.__setattr__(self, "since", check_timestamp(self.since, "since"))

    def compute_cutoff(self, times: NDArray) -> Any:
        """Return the time from which links are held out."""
        if self.share is not None:
            probe_size = round(self.share * len(times))
            if probe_size == 0:
                raise EmptySplitError(f"share={self.share} holds out none of the {len(times):,} links")
            return np.partition(times, -probe_size)[-probe_size]
        has_dates = times.dtype.kind == "M"
        if has_dates == isinstance(self.since, Real):
            raise ValueError(f"since must be a {'date' if has_dates else 'number'}, like the network's times")
        return self.since.to_datetime64() if has_dates else self.since


type Probe = float | Latest | Network


def split(net: Network, probe: Probe = DEFAULT_PROBE, seed: int = 0) -> tuple[Network, Network]:
    """Split a network into training and probe links.

    Parameters
    ----------
    net
        The network to split.
    probe
        A fraction of the links to hold out at random, `Latest(...)`, or a network of other links, matched by id.
        A network adds its unknown users and items.
    seed
        The seed of a random split.

    Returns
    -------
    training, probe
        Two networks with the same users and items.

    Examples
    --------
    `Network.keep` builds any other split. This holds out each user's latest link, so a training link of one user can
    be later than a probe link of another:

    >>> import pandas as pd
    >>> log = pd.DataFrame({"user": ["ann", "ann", "bo", "bo"], "item": ["a", "b", "b", "c"], "time": [1, 2, 3, 4]})
    >>> net = Network.from_frame(log, time="time")
    >>> recency = pd.Series(net.times).groupby(net.user_indices).rank(method="first", ascending=False).to_numpy()
    >>> training, probe = split(net.keep(recency > 1), net.keep(recency == 1))
    >>> probe.to_frame()["item"].tolist()
    ['b', 'c']

    This ends the test period before time 4:

    >>> training, probe = split(net.keep(net.times < 4), Latest(since=3))
    >>> training.n_links
    2
    """
    if isinstance(probe, Network):
        return _align_probe(net, probe)
    if isinstance(probe, Latest):
        return _split_by_time(net, probe)
    probe_size = round(check_range(probe, "probe", min_value=0, max_value=1) * net.n_links)
    if probe_size == net.n_links:
        raise ValueError(f"probe={probe} leaves no training link")
    is_probe = make_rng(seed, Stream.SPLIT).permutation(net.n_links) < probe_size
    return net.keep(~is_probe), net.keep(is_probe)


def _split_by_time(net: Network, latest: Latest) -> tuple[Network, Network]:
    if net.times is None:
        raise ValueError("probe=Latest(...) needs a network with times; load it with time=")
    cutoff = latest.compute_cutoff(net.times)
    is_training = net.times < cutoff
    if is_training.all() or not is_training.any():
        side = "from then on" if is_training.any() else "before it"
        time_range = f"{net.times.min()} to {net.times.max()}"
        raise EmptySplitError(f"the cutoff {cutoff} leaves no link {side}; the times range from {time_range}")
    training = net.keep(is_training)
    is_known_user, is_known_item = training.user_degrees > 0, training.item_degrees > 0
    probe = net.keep(~is_training & is_known_user[net.user_indices] & is_known_item[net.indices])
    probe = replace(probe, rows={"left out": net.n_links - training.n_links - probe.n_links})
    return _select_nodes(training, is_known_user, is_known_item), _select_nodes(probe, is_known_user, is_known_item)


def _select_nodes(net: Network, user_mask: NDArray, item_mask: NDArray) -> Network:
    """Keep the users and items in the masks. The others must have no links."""
    indptr, indices = np.append(0, net.indptr[1:][user_mask]), (np.cumsum(item_mask) - 1)[net.indices]
    return replace(net, users=net.users[user_mask], items=net.items[item_mask], indptr=indptr, indices=indices)


def _align_probe(net: Network, probe: Network) -> tuple[Network, Network]:
    """Index both networks by the union of their ids."""
    for axis, network_ids, probe_ids in (("user", net.users, probe.users), ("item", net.items, probe.items)):
        unknown_count = len(set(format_ids(probe_ids)) - set(format_ids(network_ids)))
        if unknown_count == len(probe_ids):
            raise ValueError(f"probe shares no {axis} with the network; ids are compared as text")
        if 2 * unknown_count > len(probe_ids):
            message = f"{unknown_count:,} of the probe's {len(probe_ids):,} {axis}s are unknown to the network"
            warnings.warn(f"{message}, and are added. Ids are compared as text, so 007 is not 7", stacklevel=3)
    users, items = np.concatenate([probe.users, net.users]), np.concatenate([probe.items, net.items])
    training_codes = net.user_indices + probe.n_users, net.indices + probe.n_items
    training = Network.from_codes(users, items, *training_codes, name=net.name, times=net.times)
    probe = Network.from_codes(users, items, probe.user_indices, probe.indices, name=net.name)
    if overlap_count := training.links.multiply(probe.links).nnz:
        raise ValueError(f"probe repeats {overlap_count:,} of the training links; the two must be disjoint")
    return training, probe
