"""Screening of candidates at an earlier cutoff, where all policies of a recommender share one fit and its scores."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np
import pandas as pd

from recsim.advice.replay import Outcome, evaluate_recommendations, replay_candidate, tabulate_outcomes
from recsim.data.rng import Stream, make_rng
from recsim.kernels import selection
from recsim.simulation import step
from recsim.simulation.adapters import build_components
from recsim.simulation.config import SimulationConfig
from recsim.simulation.plugins import is_builtin
from recsim.simulation.policy_interface import BatchContext, NegativeScoresError
from recsim.simulation.state import Checkpoint


def screen_candidates(
    split: Checkpoint, configs: Mapping[str, SimulationConfig], custom_names: Collection[str], rounds: int, n_jobs: int
) -> pd.DataFrame:
    """Return the table of `compare_replays` for recommenders that are fitted only once.

    Each user gets all rounds as one list, except under the policies of `custom_names`, which may depend on the round.
    """
    tasks, groups = [], dict[object, dict[str, Checkpoint]]()
    for name, config in configs.items():
        checkpoint = split.to_checkpoint(config=config.with_options(refit_every=rounds + 1))
        if name in custom_names:
            tasks.append(partial(replay_candidate, name, checkpoint, rounds))
        else:
            key = config.recommender if is_builtin(config.recommender) else id(config.recommender)
            groups.setdefault(key, {})[name] = checkpoint
    tasks += [partial(_screen_policies, group, rounds * split.config.slots) for group in groups.values()]
    return tabulate_outcomes(tasks, configs, n_jobs)


def _screen_policies(checkpoints: Mapping[str, Checkpoint], list_length: int) -> dict[str, Outcome]:
    """Return the outcomes of one list for each user. The checkpoints differ only in their policies."""
    split, *_ = checkpoints.values()
    network, excluded_indices = split.network, split.config.find_excluded_items(split.network)
    components = build_components(split)
    policies = {name: build_components(checkpoint).policy for name, checkpoint in checkpoints.items()}
    scorer, degrees = components.fit_scorer(network), components.initial_degrees
    items = {name: np.full((network.n_users, list_length), selection.NO_ITEM, np.int32) for name in policies}
    rng = make_rng(split.config.seed, Stream.STEP)
    for users in step.split_users(np.flatnonzero(split.is_sampled), scorer.batch_size):
        batch = scorer.score_batch(users)
        for name in [] if scorer.is_nonnegative else list(items):
            try:
                policies[name].check_signs(batch.scores)
            except NegativeScoresError:
                del items[name]
        selection.mask_items(batch, users, network.indptr, network.indices)
        batch = step.mask_excluded_items(batch, users, split.excluded_items, excluded_indices)
        draws = rng.random_sample((len(users), list_length))
        context = BatchContext(degrees, degrees, draws, users, components.ages, network, {})
        for name in items:
            items[name][users] = policies[name].select_items(selection.copy_batch(batch), context)
    return {name: evaluate_recommendations(items[name], checkpoints[name]) for name in items}
