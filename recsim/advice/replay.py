"""Offline replay: each candidate's recall of users' later links, and the inequality of its item exposure."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recsim.data.rng import Stream, make_rng
from recsim.experiments import parallel
from recsim.kernels import csr
from recsim.kernels.selection import NO_ITEM
from recsim.simulation import evolution
from recsim.simulation.blend import Blend
from recsim.simulation.config import SimulationConfig
from recsim.simulation.metrics import gini
from recsim.simulation.plugins import get_label
from recsim.simulation.policy_interface import NegativeScoresError, Policy
from recsim.simulation.recommenders import Recommender
from recsim.simulation.state import Checkpoint
from recsim.stats import bootstrap_means

MAX_DISCOUNTED_RANK = 20


class Candidate(NamedTuple):
    """A recommender and a policy, to pass to `simulate`."""

    name: str
    recommender: Recommender
    policy: Policy


type Outcome = tuple[dict[str, str | float], NDArray]  # a table row, and each tested user's hit count


def compare_replays(
    split: Checkpoint, configs: Mapping[str, SimulationConfig], rounds: int, n_jobs: int = -1
) -> pd.DataFrame:
    """Replay each configuration from `split`, and return the table of `tabulate_outcomes`."""
    tasks = [partial(replay_candidate, name, split.to_checkpoint(config=configs[name]), rounds) for name in configs]
    return tabulate_outcomes(tasks, configs, n_jobs)


def tabulate_outcomes(
    tasks: Sequence[Callable[[], dict[str, Outcome]]], configs: Mapping[str, SimulationConfig], n_jobs: int
) -> pd.DataFrame:
    """Run the tasks, and return a row for each of `configs`, with its recall as a ratio to the first's.

    The ratio's 95% interval is a paired bootstrap over the users with a probe link. A configuration whose policy
    raises NegativeScoresError has no row.
    """
    has_custom_code = any(config.has_custom_code for config in configs.values())
    completed = parallel.run_tasks(dict(enumerate(tasks)), n_jobs, has_custom_code, prefer_threads=not has_custom_code)
    outcomes = ChainMap(*(outcomes for _, outcomes in completed))
    names = [name for name in configs if name in outcomes]
    rows, hit_counts = zip(*map(outcomes.__getitem__, names), strict=True)
    hits = np.column_stack(hit_counts)
    means = np.vstack([hits.mean(axis=0), bootstrap_means(hits, make_rng(configs[names[0]].seed, Stream.BOOTSTRAP))])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(means == means[:, :1], 1, means / means[:, :1])  # 0 / 0 counts as 1
    low, high = np.quantile(ratios[1:], [0.025, 0.975], axis=0, method="nearest")
    table = pd.DataFrame(rows, pd.Index(names, name="setting"))
    return table.assign(ratio=ratios[0], ratio_low=low, ratio_high=high, users=len(hits))


def replay_candidate(name: str, checkpoint: Checkpoint, rounds: int) -> dict[str, Outcome]:
    """Return {name: outcome} after `rounds` rounds of recommendations, or {} after NegativeScoresError."""
    items = np.full((checkpoint.network.n_users, rounds, checkpoint.config.slots), NO_ITEM, np.int32)
    try:
        for state in evolution.run_loop(checkpoint, rounds - 1, threads=1):  # each state has a round's recommendations
            offers = state.recommendations
            items[offers.users, state.step - checkpoint.step, offers.slots - 1] = offers.items
    except NegativeScoresError:
        return {}
    return {name: evaluate_recommendations(items.reshape(len(items), -1), checkpoint)}


def evaluate_recommendations(items: NDArray, split: Checkpoint) -> Outcome:
    """Return the outcome of `items`, which is users × positions and is padded with NO_ITEM."""
    config, probe = split.config, split.probe
    users, positions = np.nonzero(items != NO_ITEM)
    indptr = np.searchsorted(users, np.arange(probe.n_users + 1))
    items = items[users, positions]
    is_hit = csr.find_links(probe.indptr, probe.indices, indptr, items, probe.n_items) >= 0
    exposure = np.delete(np.bincount(items, minlength=probe.n_items), config.find_excluded_items(probe))
    hit_ranks = positions[is_hit] + 1
    row: dict[str, str | float] = {
        "recommender": get_label(config.recommender),
        "policy": get_label(config.policy),
        "crowd": config.policy.crowd if isinstance(config.policy, Blend) else np.nan,
        "found": len(hit_ranks) / probe.n_links,
        "found_in_round_1": np.count_nonzero(hit_ranks <= config.slots) / probe.n_links,
        "exposure_gini": gini(exposure),
        "offered": np.mean(exposure > 0),
        "discounted_recall": np.sum(1 / np.log2(hit_ranks[hit_ranks <= MAX_DISCOUNTED_RANK] + 1)) / probe.n_links,
    }
    return row, np.bincount(users[is_hit], minlength=probe.n_users)[probe.user_degrees > 0].astype(float)
