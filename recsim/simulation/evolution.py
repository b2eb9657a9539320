"""The feedback loop of Xue et al. (2019): the recommender is refitted on the links that it caused."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
lazy from joblib import cpu_count

from recsim.data.network import Network, make_read_only
from recsim.data.rng import Stream, make_rng
from recsim.data.splitting import DEFAULT_PROBE, Probe, split
from recsim.kernels.scorers import DEFAULT_BATCH_SIZE
from recsim.simulation.adapters import build_components
from recsim.simulation.config import SimulationConfig
from recsim.simulation.metrics import METRIC_NAMES
from recsim.simulation.plugins import is_same_plugin
from recsim.simulation.policy_interface import Policy
from recsim.simulation.recommenders import Recommender
from recsim.simulation.state import Checkpoint, State
from recsim.simulation.step import apply_feedback, generate_draws, generate_recommendations
from recsim.validation import check_integer

# Part of every cache key and result table. Increment it whenever a simulation's output changes.
MODEL_VERSION = 2

MIN_THREADED_SIZE = 10_000_000  # users × items; threads gain little on a smaller network
MAX_THREAD_BYTES = 500_000_000  # for the batches of all threads together


def evolve(
    net: Network | State,
    recommender: Recommender | str | None = None,
    policy: Policy | str | None = None,
    steps: int = 500,
    probe: Probe | None = None,
    seed: int | None = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> Iterator[State]:
    """Run the feedback loop, and yield the state at the start and after each step.

    In a step, the recommender scores the items, the policy selects recommendations, the audience accepts or rejects
    them, and the accepted ones become links.

    Parameters
    ----------
    net
        A network, or a state to continue from. A state keeps its probe, and every option that is not passed again.
    recommender, policy, seed, **options
        The fields of `SimulationConfig`. `options` are `audience`, `slots`, `reliance`, `refit_every`, `sample`,
        `measures`, `measure_every` and `exclude_items`.
    steps
        The number of steps.
    probe
        The links to hold out: a random fraction (0.1 by default), `Latest(...)`, or a network.
    threads
        The thread count, which affects no result. By default, a large network with built-in plug-ins uses all cores.
    """
    config = get_config(net).with_options(recommender=recommender, policy=policy, seed=seed, **options)
    threads = None if threads is None else check_integer(threads, "threads", min_value=1)
    return run_loop(initialize_run(net, probe, config), check_integer(steps, "steps", min_value=0), threads)


def simulate(net: Network | State, *arguments: Any, **options: Any) -> pd.DataFrame:
    """Run the feedback loop, and return its metrics.

    Parameters
    ----------
    net, *arguments, **options
        The arguments of `evolve`: `recommender`, `policy`, `steps`, `probe`, `seed` and the keyword options.

    Returns
    -------
    DataFrame
        A row for each step from 0, and a column for each metric.

    Examples
    --------
    >>> net = Network.from_matrix([[1, 1, 0], [0, 1, 1], [0, 1, 0]])
    >>> simulate(net, steps=0, probe=0)[["step", "gini", "coverage"]].round(3)
       step   gini  coverage
    0     0  0.267       1.0
    """
    return pd.DataFrame([{"step": state.step} | state.measures for state in evolve(net, *arguments, **options)])


def final_state(net: Network | State, *arguments: Any, **options: Any) -> State:
    """Run the feedback loop, and return its last state.

    Parameters
    ----------
    net, *arguments, **options
        The arguments of `evolve`.
    """
    for state in evolve(net, *arguments, **options):  # noqa: B007
        pass
    return state


def get_config(net: Network | Checkpoint) -> SimulationConfig:
    """Return the default options of a run that starts from `net`."""
    return net.config if isinstance(net, Checkpoint) else SimulationConfig()


def initialize_run(net: Network | Checkpoint, probe: Probe | None, config: SimulationConfig) -> Checkpoint:
    """Return the input of a run's first step."""
    if conflicts := config.measures.keys() & {"step", *METRIC_NAMES, *vars(config)}:
        raise ValueError(f"measures: {conflicts.pop()!r} is the name of a built-in column; choose another")
    if isinstance(net, Checkpoint):
        return _resume_run(net, probe, config)
    if not isinstance(net, Network):
        raise TypeError(f"net must be a Network or a State, got {type(net).__name__}; see recsim.load")
    if net.n_links == 0:
        raise ValueError("net is empty: it has no links")
    training, probe = split(net, DEFAULT_PROBE if probe is None else probe, config.seed)
    if config.exclude_items:
        probe = replace(probe.keep(~np.isin(probe.indices, config.find_excluded_items(probe))), rows=probe.rows)
    checkpoint = Checkpoint(
        config=config,
        step=0,
        network=training,
        training=training,
        probe=probe,
        fitted_network=training,
        excluded_items=training.keep(np.zeros(training.n_links, bool)),
        exposure=np.zeros(training.n_items, np.int64),
        is_sampled=np.ones(training.n_users, bool),
        caller_ids=(net.users, net.items),
    )
    return checkpoint if config.sample is None else sample_users(checkpoint, config.sample)


def _resume_run(checkpoint: Checkpoint, probe: Probe | None, config: SimulationConfig) -> Checkpoint:
    if probe is not None or config.sample != checkpoint.config.sample:
        raise ValueError("sample and probe cannot change in a run that continues from a state")
    networks = [value for value in vars(checkpoint).values() if isinstance(value, Network)]
    if len({(network.n_users, network.n_items) for network in networks}) > 1:
        raise ValueError("a state's networks must all have the same users and items")
    keeps_fit = is_same_plugin(config.recommender, checkpoint.config.recommender)
    fitted_network = checkpoint.fitted_network if keeps_fit else checkpoint.network
    return checkpoint.to_checkpoint(config=config, fitted_network=fitted_network)


def sample_users(checkpoint: Checkpoint, user_count: int, probe_users_first: bool = False) -> Checkpoint:
    """Restrict recommendations and probe links to a seeded sample of the users. Samples of one seed are nested.

    With `probe_users_first`, users without a probe link only fill what those with one leave of the sample.
    """
    probe = checkpoint.probe
    positions = make_rng(checkpoint.config.seed, Stream.USERS).permutation(probe.n_users)
    is_sampled = np.lexsort([positions, probe_users_first & (probe.user_degrees == 0)]).argsort() < user_count
    probe = replace(probe.keep(is_sampled[probe.user_indices]), rows=probe.rows)
    return checkpoint.to_checkpoint(is_sampled=make_read_only(is_sampled), probe=probe)


def run_loop(checkpoint: Checkpoint, steps: int, threads: int | None = None) -> Iterator[State]:
    """Yield the state at `checkpoint` and after each of `steps` steps."""
    components, rng, last_step = build_components(checkpoint), np.random.RandomState(), checkpoint.step + steps
    threads, scorer = threads or choose_thread_count(checkpoint), None
    with ThreadPoolExecutor(threads) as executor:
        while True:
            if checkpoint.step % checkpoint.config.refit_every == 0:
                # Release the old model first, so that two are never in memory together.
                checkpoint, scorer = checkpoint.to_checkpoint(fitted_network=checkpoint.network), None
            scorer = scorer or components.fit_scorer(checkpoint.fitted_network)
            draws = generate_draws(checkpoint, rng)
            state = generate_recommendations(checkpoint, components, scorer, draws, executor if threads > 1 else None)
            yield _add_optional_metrics(state) if state.config.measures else state
            if state.step == last_step:
                return
            checkpoint = apply_feedback(state, components, draws)


def _add_optional_metrics(state: State) -> State:
    measures = dict(state.measures)
    for name, metric in state.config.measures.items():
        value = metric(state) if state.step % state.config.measure_every == 0 else np.nan
        if not isinstance(value, Real | np.bool_):
            raise ValueError(f"measure {name!r} must return one number, got {type(value).__name__}")
        measures[name] = float(value)
    return replace(state, measures=measures)


def choose_thread_count(checkpoint: Checkpoint) -> int:
    """Return all cores for a large network with built-in plug-ins, as far as memory allows, and otherwise 1."""
    network = checkpoint.network
    if checkpoint.config.has_custom_plugins or network.n_users * network.n_items < MIN_THREADED_SIZE:
        return 1
    batch_bytes = 4 * DEFAULT_BATCH_SIZE * (network.n_users + network.n_items)
    return max(1, min(cpu_count(), MAX_THREAD_BYTES // batch_bytes))
