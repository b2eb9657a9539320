"""Adapters from a user's callables to the interfaces of the built-in plug-ins.

An adapter passes its callable copies on the caller's axes, and validates what it returns.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recsim.data.network import Network
from recsim.kernels.scorers import Scorer
from recsim.kernels.selection import NO_ITEM, ScoreBatch, make_dense_batch, select_by_rank, unpack_scores
from recsim.simulation.ages import Ages, build_ages, require_ages
from recsim.simulation.audiences import Audience, Offers
from recsim.simulation.axes import CallerAxes
from recsim.simulation.plugins import get_label, is_builtin
from recsim.simulation.policy_interface import (
    BatchContext,
    BatchPolicy,
    Block,
    Policy,
    to_float_scores,
)
from recsim.simulation.recommenders import Recommender
from recsim.simulation.state import Checkpoint


class Components(NamedTuple):
    """A run's three plug-ins as the loop calls them, and the statistics of the training links that policies use."""

    fit_scorer: Callable[[Network], Scorer]
    policy: BatchPolicy
    audience: Any  # an `Audience` with the attributes `forget` and `repeat`
    initial_degrees: NDArray
    ages: Ages | None


def build_components(checkpoint: Checkpoint) -> Components:
    """Return the plug-ins of `checkpoint.config`, with each one that is not built in wrapped in its adapter."""
    config: Any = checkpoint.config
    fit_scorer, policy, audience, training = config.recommender, config.policy, config.audience, checkpoint.training
    ages = build_ages(training)
    if is_builtin(fit_scorer) and "ages" in _get_parameter_names(fit_scorer):
        fit_scorer = partial(_fit_with_ages, fit_scorer, require_ages(ages, type(fit_scorer).__name__))
    if config.has_custom_plugins:
        axes = CallerAxes(checkpoint.caller_ids, training)
        if not is_builtin(policy):
            policy = _PolicyAdapter(policy, axes)
        if not is_builtin(audience):
            audience = _AudienceAdapter(audience, axes)
        if not is_builtin(config.recommender):
            fit_scorer, policy = partial(_fit_scorer, fit_scorer, axes), _FiniteScoresFirst(policy)
    return Components(fit_scorer, policy, audience, training.item_degrees, ages)


def _fit_with_ages(recommender: Callable[..., Scorer], ages: Ages, network: Network) -> Scorer:
    return recommender(network, ages.get_link_ages(network))


def _fit_scorer(recommender: Recommender, axes: CallerAxes, network: Network) -> Scorer:
    caller_network, label = axes.expand_network(network), f"recommender {get_label(recommender)}"
    parameters, arguments = _get_parameter_names(recommender), dict[str, Any]()
    if "ages" in parameters:
        arguments["ages"] = require_ages(axes.ages, label).get_link_ages(caller_network)
    if "network" in parameters:
        arguments["network"] = caller_network
    score = recommender(caller_network.links, **arguments)
    if not callable(score):
        raise ValueError(f"{label} must return a function score(users), got {type(score).__name__}")

    def score_batch(users: NDArray) -> ScoreBatch:
        output: Any = score(axes.user_indices[users])
        output = output.toarray() if sparse.issparse(output) else np.asarray(output)
        if output.shape != (shape := (len(users), caller_network.n_items)) or output.dtype.kind not in "biuf":
            raise ValueError(f"{label} must return numbers of shape {shape}, got {output.dtype} {output.shape}")
        scores = to_float_scores(output[:, axes.item_selector])
        if not np.isfinite(scores).all():
            if not (scores < np.inf).all():
                raise ValueError(f"{label} returned a score that is NaN or +inf")
            np.maximum(scores, np.finfo(scores.dtype).min, out=scores)  # -inf is reserved for masked items
        return make_dense_batch(scores)

    return Scorer(score_batch, network.n_users, is_nonnegative=False)


def _get_parameter_names(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # some compiled functions have no signature
        return []


@dataclass(frozen=True)
class _FiniteScoresFirst(BatchPolicy):
    """Hide the items that a recommender scored -inf from `policy`. They only fill the slots that it leaves empty."""

    policy: BatchPolicy

    def check_signs(self, scores: NDArray) -> None:
        self.policy.check_signs(scores)

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        is_hidden = batch.scores == np.finfo(batch.scores.dtype).min
        if not is_hidden.any():
            return self.policy.select_items(batch, context)
        hidden_counts = np.minimum(is_hidden.sum(axis=1), batch.candidate_counts)
        finite_batch = make_dense_batch(
            np.where(is_hidden, -np.inf, batch.scores), batch.candidate_counts - hidden_counts
        )
        hidden_batch = make_dense_batch(np.where(is_hidden, batch.scores, -np.inf), hidden_counts)
        items = np.hstack(
            [self.policy.select_items(finite_batch, context), select_by_rank(hidden_batch, 1, 1, context.draws)]
        )
        filled_first = np.argsort(items == NO_ITEM, axis=1, kind="stable")
        return np.take_along_axis(items, filled_first[:, : context.draws.shape[1]], axis=1)


@dataclass(frozen=True)
class _PolicyAdapter(BatchPolicy):
    policy: Policy
    axes: CallerAxes

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        """Call the policy once for each slot, with the items of earlier slots masked."""
        scores, selected_items = unpack_scores(batch), np.full(context.draws.shape, NO_ITEM)
        for slot in range(min(context.draws.shape[1], batch.candidate_counts.max(initial=0))):
            rows = np.flatnonzero(batch.candidate_counts > slot)
            block = Block(
                scores=scores if len(rows) == len(scores) else scores[rows],
                degrees=context.degrees,
                initial_degrees=context.initial_degrees,
                draws=context.draws[rows, slot],
                users=context.users[rows],
                ages=context.ages,
                network=context.network,
                selected_items=selected_items[rows, :slot],
            )
            selected_items[rows, slot] = self._select_item(block)
            scores[rows, selected_items[rows, slot]] = -np.inf
        return selected_items

    def _select_item(self, block: Block) -> NDArray:
        axes, label = self.axes, f"policy {get_label(self.policy)}"
        caller_block = Block(
            scores=axes.expand_items(block.scores, -np.inf),
            degrees=axes.expand_items(block.degrees, 0),
            initial_degrees=axes.expand_items(block.initial_degrees, 0),
            draws=block.draws,
            users=axes.user_indices[block.users],
            ages=axes.ages,
            network=axes.expand_network(block.network),
            selected_items=axes.item_indices[block.selected_items],
        )
        output = np.asarray(self.policy(caller_block))
        if output.shape != block.users.shape or output.dtype.kind not in "iu":
            expected = f"integer item indices of shape {block.users.shape}"
            raise ValueError(f"{label} must return {expected}, got {output.dtype} {output.shape}")
        if output.min() < 0 or output.max() >= len(axes.items):
            raise ValueError(f"{label} returned an item index outside [0, {len(axes.items) - 1}]")
        items = axes.simulation_items[output]
        if (items < 0).any() or (block.scores[np.arange(len(items)), items] == -np.inf).any():
            raise ValueError(f"{label} returned an item that is not a candidate: its block.scores entry is -inf")
        return items


class _AudienceAdapter:
    def __init__(self, audience: Audience, axes: CallerAxes) -> None:
        self.audience, self.axes = audience, axes
        self.forget, self.repeat = getattr(audience, "forget", False), getattr(audience, "repeat", False)

    def __call__(self, offers: Offers) -> NDArray:
        caller_offers = offers._replace(
            users=self.axes.user_indices[offers.users],
            items=self.axes.item_indices[offers.items],
            network=self.axes.expand_network(offers.network),
        )
        is_accepted = np.array(self.audience(caller_offers))
        if is_accepted.shape != offers.items.shape or is_accepted.dtype != bool:
            raise ValueError(
                f"audience {get_label(self.audience)} must return booleans of shape {offers.items.shape}, "
                f"got {is_accepted.dtype} {is_accepted.shape}"
            )
        return is_accepted
