"""Top-k recommendations for serving: one step of the simulation loop on a whole log, with a fallback."""

import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
lazy import tqdm.auto

from recsim.data.identifiers import find_ids, list_ids
from recsim.data.network import Network, make_read_only
from recsim.kernels import selection
from recsim.kernels.selection import NO_ITEM, make_dense_batch
from recsim.simulation import evolution, step
from recsim.simulation.adapters import build_components
from recsim.simulation.config import SimulationConfig
from recsim.simulation.plugins import is_same_plugin
from recsim.simulation.policies import ARL, Trending
from recsim.simulation.policy_interface import BatchContext, Policy
from recsim.simulation.recommenders import Recommender
from recsim.simulation.state import Checkpoint
from recsim.validation import check_integer

BATCHES_PER_CHUNK = 64


def recommend_items(
    net: Network,
    recommender: Recommender | str | None = None,
    policy: Policy | str | None = None,
    k: int = 10,
    *,
    users: Iterable[Any] | None = None,
    basket: Iterable[Any] | None = None,
    exclude_items: Iterable[Any] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Fit a recommender on a whole log, and return each user's top `k` items under a policy.

    No pair of the log is recommended, even if it was filtered out as a low rating or a return. A user without links
    gets the fallback: recent bestsellers, or bestsellers if `net` has no times. Under the default policy and
    `Trending`, the fallback also replaces items that tie at a score of 0, whose order would be random.

    Parameters
    ----------
    net
        The whole log, as `recsim.load` or `Network.from_frame` returned it.
    recommender, policy
        As in `simulate`: a callable, or text such as `"EASE(200)"`. The default is mass diffusion's top items.
    k
        The number of items for each user. A user with fewer candidate items gets them all.
    users
        The ids of the users to recommend to, in the order of the result. The default is all. An unknown id gives a
        warning, and gets the fallback.
    basket
        In place of `users`, the item ids of a user who is not in the log. That user is added to it for this fit, with
        the id "basket" and the log's latest time. An unknown id gives a warning.
    exclude_items
        The ids of items that are never recommended, such as postage. An unknown id gives a warning.
    seed
        The seed of tie-breaking and of policies that sample.

    Returns
    -------
    pandas.DataFrame
        `user`, `rank` from 1, `item`, `score`, and whether the row is a `fallback`. The score is the recommender's,
        before the policy reorders the items.

    Examples
    --------
    >>> net = Network.from_frame(pd.DataFrame({"user": ["ann", "bo", "bo"], "item": ["tea", "tea", "jam"]}))
    >>> recommend_items(net, k=1)
      user  rank item  score  fallback
    0  ann     1  jam   0.25     False
    >>> recommend_items(net, basket=["jam"])["item"].tolist()
    ['tea']
    """
    if not isinstance(net, Network):
        raise TypeError(f"net must be a Network, got {type(net).__name__}; see recsim.load")
    config = SimulationConfig(slots=check_integer(k, "k", min_value=1, max_value=1000)).with_options(
        recommender=recommender, policy=policy, seed=seed, exclude_items=exclude_items
    )
    return pd.concat(list(iter_recommendations(net, config, users, basket)), ignore_index=True).infer_objects()


def iter_recommendations(
    net: Network,
    config: SimulationConfig,
    users: Iterable[Any] | None,
    basket: Iterable[Any] | None,
    progress: bool = False,
) -> Iterator[pd.DataFrame]:
    """Yield the result of `recommend_items` in one or more chunks, optionally with a progress bar."""
    checkpoint, user_indices = _initialize_serving(net, config, users, basket)
    network, components = checkpoint.network, build_components(checkpoint)
    scorer, draws = components.fit_scorer(network), step.generate_draws(checkpoint, np.random.RandomState()).selection
    degrees, excluded_indices = components.initial_degrees, config.find_excluded_items(network)
    has_no_links, step_cache = network.user_degrees == 0, dict[Any, NDArray]()

    def recommend_batch(start: int) -> tuple[NDArray, ...]:
        users = user_indices[start : start + scorer.batch_size]
        batch = step.score_unlinked_items(network, components, scorer, users)
        batch = step.mask_excluded_items(batch, users, checkpoint.excluded_items, excluded_indices)
        scores = selection.unpack_scores(selection.copy_batch(batch))  # the policy modifies `batch`
        context = BatchContext(degrees, degrees, draws[users], users, components.ages, network, step_cache)
        items = components.policy.select_items(batch, context)
        is_fallback = (has_no_links[users, None] | _is_tied_at_zero(scores, items, config.policy)) & (items != NO_ITEM)
        if len(rows := np.flatnonzero(is_fallback.any(axis=1))):
            context = context._replace(draws=context.draws[rows], users=users[rows])
            items[is_fallback] = _select_fallback_items(scores[rows], items[rows], is_fallback[rows], context)
        rows, slots = np.nonzero(items != NO_ITEM)
        return users[rows], slots + 1, items[rows, slots], scores[rows, items[rows, slots]], is_fallback[rows, slots]

    thread_count = evolution.choose_thread_count(checkpoint)
    batch_starts = range(0, max(len(user_indices), 1), scorer.batch_size)
    with (
        ThreadPoolExecutor(thread_count) as executor,
        tqdm.auto.tqdm(total=len(user_indices), unit="user", disable=not progress) as progress_bar,
    ):
        for chunk in batched(batch_starts, BATCHES_PER_CHUNK, strict=False):
            batches = executor.map(recommend_batch, chunk) if thread_count > 1 else map(recommend_batch, chunk)
            rows, ranks, items, scores, is_fallback = map(np.concatenate, zip(*batches, strict=True))
            yield pd.DataFrame(
                {
                    "user": network.users[rows],
                    "rank": ranks,
                    "item": network.items[items],
                    # The adapter of a user's recommender replaces -inf by the lowest finite score.
                    "score": np.where(scores > np.finfo(scores.dtype).min, scores, -np.inf),
                    "fallback": is_fallback,
                }
            )
            progress_bar.update(len(user_indices[chunk[0] : chunk[-1] + scorer.batch_size]))


def warn_unknown_ids(known_ids: NDArray, ids: list[Any], name: str) -> NDArray:
    """Return the index in `known_ids` of each of `ids`, or -1. Warn about the latter, naming the parameter `name`."""
    indices = find_ids(known_ids, ids)
    if unknown_ids := [str(value) for value, index in zip(ids, indices, strict=True) if index < 0]:
        warnings.warn(
            f"{name}: the network lacks {len(unknown_ids):,} of the {len(ids):,} ids, such as {unknown_ids[:5]}. "
            "Ids are compared as text, so 007 is not 7",
            skip_file_prefixes=(os.path.dirname(__file__),),
        )
    return indices


def _initialize_serving(
    net: Network, config: SimulationConfig, users: Iterable[Any] | None, basket: Iterable[Any] | None
) -> tuple[Checkpoint, NDArray]:
    """Return a checkpoint on all links that excludes the log's other pairs, and the indices of the users to serve."""
    if users is not None and basket is not None:
        raise ValueError("pass users or basket, not both")
    warn_unknown_ids(net.items, list(config.exclude_items), "exclude_items")
    network, user_indices = net, np.arange(net.n_users)
    if basket is not None:
        item_indices = warn_unknown_ids(net.items, list_ids(basket), "basket")
        network, user_indices = _append_users(net, ["basket"], item_indices[item_indices >= 0]), np.array([net.n_users])
    elif users is not None:
        ids = list_ids(users)
        indices = warn_unknown_ids(net.users, ids, "users")
        network = _append_users(net, list(compress(ids, indices < 0)), np.empty(0, np.int32))
        user_indices = np.where(indices < 0, net.n_users + np.cumsum(indices < 0) - 1, indices)
    checkpoint = evolution.initialize_run(network, 0, config)
    if net.unlinked_pairs is not None:
        checkpoint = checkpoint.to_checkpoint(excluded_items=_build_pair_network(network, net.unlinked_pairs))
    return checkpoint, make_read_only(user_indices)


def _build_pair_network(net: Network, pairs: pd.DataFrame) -> Network:
    """Return a network on the users and items of `net`, whose links are those of `pairs` that have both there."""
    users, items = (
        np.append(find_ids(ids, column.cat.categories), np.int32(-1))[column.cat.codes]
        for ids, column in ((net.users, pairs["user"]), (net.items, pairs["item"]))
    )
    is_known = (users >= 0) & (items >= 0)
    links = sparse.csr_array((is_known[is_known], (users[is_known], items[is_known])), (net.n_users, net.n_items))
    return Network(net.users, net.items, links.indptr, links.indices)


def _append_users(net: Network, ids: list[Any], item_indices: NDArray) -> Network:
    """Append users, so that the other indices stay valid. The first gets `item_indices` at the latest time."""
    indices = np.append(net.indices, np.unique(item_indices))
    times = None if net.times is None else np.append(net.times, np.repeat(net.times.max(), len(indices) - net.n_links))
    indptr = np.append(net.indptr, np.full(len(ids), len(indices)))
    return Network(np.append(net.users, np.array(ids, object)), net.items, indptr, indices, net.name, times=times)


def _is_tied_at_zero(scores: NDArray, items: NDArray, policy: Policy) -> NDArray:
    """Return whether each selected item is a random one among several of score 0. Other policies may intend that."""
    is_zero = (is_same_plugin(ARL(1), policy) or type(policy) is Trending) & (np.take_along_axis(scores, items, 1) == 0)
    for row in np.flatnonzero(is_zero.any(axis=1)):
        is_zero[row] &= np.count_nonzero(scores[row] == 0) > 1
    return is_zero


def _select_fallback_items(scores: NDArray, items: NDArray, is_fallback: NDArray, context: BatchContext) -> NDArray:
    """Return the values for `items[is_fallback]`: each user's top bestsellers among their remaining candidates."""
    # An item that a user's recommender scored -inf has the lowest finite score, and stays last.
    degrees = np.where(scores > np.finfo(scores.dtype).min, context.degrees.astype(scores.dtype), scores)
    rows, slots = np.nonzero(~is_fallback & (items != NO_ITEM))
    degrees[rows, items[rows, slots]] = -np.inf
    batch = make_dense_batch(degrees, selection.count_candidates(degrees))
    bestsellers = (ARL(1) if context.ages is None else Trending(strength=1)).select_items(batch, context)
    return bestsellers[np.arange(items.shape[1]) < is_fallback.sum(axis=1, keepdims=True)]
