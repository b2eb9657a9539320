"""One simulation step: the recommender scores, the policy selects, the audience accepts, and the links change."""

from concurrent.futures import Executor
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import Network, make_read_only
from recsim.data.rng import Stream
from recsim.kernels import csr, selection
from recsim.kernels.scorers import Scorer
from recsim.kernels.selection import NO_ITEM, ScoreBatch
from recsim.simulation.adapters import Components
from recsim.simulation.audiences import Offers
from recsim.simulation.metrics import compute_metrics
from recsim.simulation.policies import Proportional
from recsim.simulation.policy_interface import BatchContext, BatchPolicy
from recsim.simulation.state import Checkpoint, State


class Draws(NamedTuple):
    """A step's uniform random numbers, each as users × slots."""

    selection: NDArray
    removal: NDArray
    reliance: NDArray
    acceptance: NDArray


def generate_draws(checkpoint: Checkpoint, rng: np.random.RandomState) -> Draws:
    """Return the draws of this seed and step. Reseeding `rng` is much faster than constructing a generator."""
    rng.seed([checkpoint.config.seed, Stream.STEP, checkpoint.step])
    draws = rng.random_sample((checkpoint.config.slots, 4, checkpoint.network.n_users))
    return Draws(*np.ascontiguousarray(draws.transpose(1, 2, 0)))


def generate_recommendations(
    checkpoint: Checkpoint, components: Components, scorer: Scorer, draws: Draws, executor: Executor | None
) -> State:
    """Score and rank all items, select the recommendations, and record which are accepted."""
    config, network, probe = checkpoint.config, checkpoint.network, checkpoint.probe
    degrees = csr.count_links(network.indices, network.n_items)
    ranks, tie_counts = np.empty(probe.n_links), np.empty(probe.n_links, np.int64)
    selected_items = np.full((network.n_users, config.slots), NO_ITEM, np.int32)
    is_active, excluded_indices = checkpoint.is_sampled, config.find_excluded_items(network)
    step_cache: dict[Any, NDArray] = {}
    if components.audience.forget:  # a new link replaces an old one, so the user needs a link
        is_active = is_active & (network.user_degrees > 0)

    def process_batch(users: NDArray) -> None:
        batch = score_unlinked_items(network, components, scorer, users)
        selection.rank_probe_links(batch, users, probe.indptr, probe.indices, ranks, tie_counts)
        batch = mask_excluded_items(batch, users, checkpoint.excluded_items, excluded_indices)
        np.multiply(batch.candidate_counts, is_active.take(users), out=batch.candidate_counts)
        context = BatchContext(
            degrees,
            components.initial_degrees,
            draws.selection.take(users, 0),
            users,
            components.ages,
            network,
            step_cache,
        )
        if config.reliance == 1:
            selected_items[users] = components.policy.select_items(batch, context)
        else:
            follows_policy = draws.reliance[users, 0] < config.reliance
            selected_items[users] = _select_with_reliance(components.policy, batch, context, follows_policy)

    batches = split_users(np.flatnonzero(is_active | (probe.user_degrees > 0)), scorer.batch_size)
    if executor:
        list(executor.map(process_batch, batches))
    else:
        for users in batches:
            process_batch(users)

    offers = _build_offers(checkpoint, selected_items, draws)
    return State(
        **vars(checkpoint),
        ranks=make_read_only(ranks),
        tie_counts=make_read_only(tie_counts),
        recommendations=offers,
        is_accepted=make_read_only(components.audience(offers)),
        measures=compute_metrics(checkpoint, degrees, np.delete(checkpoint.exposure, excluded_indices), ranks, offers),
    )


def split_users(users: NDArray, batch_size: int) -> list[NDArray]:
    """Return consecutive batches of `users`. They are read-only, since each other array type is compiled anew."""
    users = make_read_only(users)
    return [users[start : start + batch_size] for start in range(0, len(users), batch_size)]


def score_unlinked_items(network: Network, components: Components, scorer: Scorer, users: NDArray) -> ScoreBatch:
    """Return the scores of a batch of users, with their links masked."""
    batch = scorer.score_batch(users)
    if not scorer.is_nonnegative:  # before masking, which may leave only negative scores
        components.policy.check_signs(batch.scores)
    selection.mask_items(batch, users, network.indptr, network.indices)
    return batch


def mask_excluded_items(batch: ScoreBatch, users: NDArray, pairs: Network, item_indices: NDArray) -> ScoreBatch:
    """Return `batch`, which is modified, without each user's items in `pairs` and without `item_indices`."""
    if pairs.n_links:
        selection.mask_items(batch, users, pairs.indptr, pairs.indices)
    if not len(item_indices):
        return batch
    scores = selection.unpack_scores(batch)
    scores[:, item_indices] = -np.inf
    return selection.make_dense_batch(scores, selection.count_candidates(scores))


def apply_feedback(state: State, components: Components, draws: Draws) -> Checkpoint:
    """Return the input of the next step, in which the accepted recommendations are links."""
    offers, is_accepted, excluded_items = state.recommendations, state.is_accepted, state.excluded_items
    users, items, slots = offers.users[is_accepted], offers.items[is_accepted], offers.slots[is_accepted]
    removal_draws = draws.removal[users, slots - 1] if components.audience.forget else np.empty(0)
    network = _update_links(state.network, users, items, removal_draws)
    if not components.audience.repeat:
        excluded_items = _update_links(excluded_items, offers.users, offers.items, np.empty(0))
    exposure = make_read_only(state.exposure + csr.count_links(offers.items, network.n_items))
    return state.to_checkpoint(step=state.step + 1, network=network, excluded_items=excluded_items, exposure=exposure)


def _select_with_reliance(
    policy: BatchPolicy, batch: ScoreBatch, context: BatchContext, follows_policy: NDArray
) -> NDArray:
    """Apply `policy` to the users who follow it. The others sample their candidates in proportion to degree."""
    scores, degrees = selection.unpack_scores(batch), context.degrees.astype(np.float32)
    degree_batch = selection.make_dense_batch(scores.copy(), batch.candidate_counts * ~follows_policy)
    # A user factor of 0 leaves each candidate with its offset, the degree.
    selection.rescale_scores(degree_batch, np.zeros(len(scores), np.float32), degrees, degrees, np.float32(0))
    by_degree = Proportional(balance=0).select_items(degree_batch, context)
    by_policy = policy.select_items(selection.make_dense_batch(scores, batch.candidate_counts), context)
    return np.where(follows_policy[:, None], by_policy, by_degree)


def _build_offers(checkpoint: Checkpoint, selected_items: NDArray, draws: Draws) -> Offers:
    users, slots = np.nonzero(selected_items != NO_ITEM)
    items, probe = selected_items[users, slots], checkpoint.probe
    is_relevant = csr.find_links(probe.indptr, probe.indices, _build_indptr(users, probe), items, probe.n_items) >= 0
    arrays = users, items, slots + 1, is_relevant, draws.acceptance[users, slots]
    return Offers._make([*map(make_read_only, arrays), checkpoint.network, checkpoint.step])


def _update_links(network: Network, users: NDArray, items: NDArray, removal_draws: NDArray) -> Network:
    """Add the (user, item) links. The kernel keeps the arrays valid, so this skips the constructor's validation."""
    added_indptr = _build_indptr(users, network)
    indptr, indices = csr.update_links(network.indptr, network.indices, added_indptr, items, removal_draws)
    updated = copy(network)
    vars(updated).update(indptr=make_read_only(indptr), indices=make_read_only(indices), times=None)
    return updated


def _build_indptr(sorted_users: NDArray, network: Network) -> NDArray:
    return np.bincount(sorted_users + 1, minlength=network.n_users + 1).cumsum()
