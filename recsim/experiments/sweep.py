"""A sweep: the runs of every recommender, policy and seed, in parallel, cached, and as one tidy table."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy import tqdm.auto

from recsim import paths
from recsim.data.network import Network
from recsim.data.splitting import Probe
from recsim.experiments import aggregation, estimation, parallel
from recsim.simulation import evolution
from recsim.simulation.config import SimulationConfig
from recsim.simulation.metrics import METRIC_NAMES
from recsim.simulation.plugins import Plugins, get_label, is_builtin, label_plugins
from recsim.simulation.state import Checkpoint, State
from recsim.validation import check_integer, check_seed
lazy from recsim.experiments.cache import compute_cache_keys, read_run, write_run

DEFAULT_SEED_COUNT = 10  # as in Xue et al. (2019)


def sweep(
    net: Network | State,
    policies: Plugins = None,
    recommenders: Plugins = None,
    seeds: int | Iterable[int] | None = None,
    steps: int = 500,
    probe: Probe | None = None,
    *,
    n_jobs: int = -1,
    cache: bool | str | os.PathLike | None = True,
    version: object = None,
    max_minutes: float = estimation.MAX_MINUTES,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Simulate every combination of recommender, policy and seed.

    Each run has its own copy of a user's plug-in.

    Parameters
    ----------
    net
        A network, or a state to continue from.
    policies, recommenders
        Lists of plug-ins, or `{label: plug-in}`.
    seeds
        A list of seeds, or a count: 10 means 0 to 9, which is the default. A state keeps its own seed by default.
    steps, probe, **options
        As in `evolve`.
    n_jobs
        The number of workers on joblib's active backend; -1 uses every core.
    cache
        The cache directory, True for the default directory, or False.
    version
        Runs with a user's plug-in or metric are cached only under a version. Change it whenever a file or another
        module that the function uses has changed.
    max_minutes
        Raise ValueError if the estimated time is longer.
    progress
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        The rows of `simulate`, with columns for each run's options and hyperparameters.

    Notes
    -----
    A user's plug-in is labelled with its name, without its arguments, and equal names are numbered. Its copy includes a
    class that a notebook defines, but not the variables and classes of an imported module.

    The cache key covers the code of the function or its class, the values bound into it, and the global variables and
    functions that it names. It covers an installed library, or a module used as `module.name`, only by the modification
    time of that module's file. It covers neither data files nor imports inside a function. A plug-in that cannot be
    pickled is never cached.
    """
    base_config = evolution.get_config(net).with_options(**options)
    # No run reads these, and they would be pickled with each task.
    net = replace(net, unlinked_pairs=None, source_rows=None) if isinstance(net, Network) else net
    checkpoint, steps = evolution.initialize_run(net, probe, base_config), check_integer(steps, "steps", min_value=0)
    if seeds is None:
        seeds = [base_config.seed] if isinstance(net, State) or "seed" in options else DEFAULT_SEED_COUNT
    configs, labels = _expand_grid(base_config, recommenders, policies, list_seeds(seeds))
    if conflicts := base_config.measures.keys() & {*labels, *aggregation.LONG_TERM_COLUMNS}:
        raise ValueError(f"measures: {conflicts.pop()!r} names a column of sweep or long_term; choose another")

    directory = paths.get_cache_directory() if isinstance(cache, bool | None) else Path(cache).expanduser()

    def compute_paths(configs: list[SimulationConfig]) -> dict[int, Path]:
        keys = compute_cache_keys(net, probe, steps, configs, version) if cache else {}
        return {index: directory / f"{key}.npz" for index, key in keys.items()}

    # A run with further measures is also cached without them, for the sweeps that have none.
    cache_paths = compute_paths(configs)
    plain_paths = compute_paths([replace(c, measures={}, measure_every=1) for c in configs if c.measures])
    results = {index: rows for index, path in cache_paths.items() if (rows := read_run(path)) is not None}
    pending = {index: config for index, config in enumerate(configs) if index not in results}

    # The bar starts at 0 whatever is cached, so that a notebook's saved output does not depend on the cache.
    with tqdm.auto.tqdm(total=len(configs), unit="run", smoothing=0, disable=not progress) as progress_bar:
        progress_bar.initial = len(results)
        progress_bar.update(len(results))
        if pending:
            estimation.check_limits(checkpoint, pending.values(), len(pending), steps, n_jobs, max_minutes)
            threads = None if n_jobs == -1 and len(pending) == 1 else 1
            tasks = {index: _create_task(net, probe, config, steps, threads) for index, config in pending.items()}
            has_custom_code = any(config.has_custom_code for config in pending.values())
            with closing(parallel.run_tasks(tasks, n_jobs, has_custom_code)) as completed_runs:
                for index, rows in completed_runs:
                    results[index] = rows
                    if index in cache_paths:
                        write_run(cache_paths[index], rows)
                    if index in plain_paths:
                        write_run(plain_paths[index], rows[:, : len(METRIC_NAMES)])
                    progress_bar.update()

    table = labels.loc[labels.index.repeat(steps + 1)].reset_index(drop=True)
    table["step"] = np.tile(np.arange(checkpoint.step, checkpoint.step + steps + 1), len(configs))
    metrics = np.concatenate([results[index] for index in range(len(configs))])
    return table.join(pd.DataFrame(metrics, columns=[*METRIC_NAMES, *base_config.measures]))


def list_seeds(seeds: int | Iterable[int]) -> list[int]:
    """Return the distinct seeds of a list, or the first `seeds` seeds."""
    values = seeds if isinstance(seeds, Iterable) else range(check_integer(seeds, "seeds", min_value=1))
    return list(dict.fromkeys(map(check_seed, values)))


def _expand_grid(
    base_config: SimulationConfig, recommenders: Plugins, policies: Plugins, seeds: list[int]
) -> tuple[list[SimulationConfig], pd.DataFrame]:
    """Return each run's configuration, and a table of the columns that are constant within each run."""
    recommenders = label_plugins("recommender", base_config.recommender if recommenders is None else recommenders)
    policies = label_plugins("policy", base_config.policy if policies is None else policies)
    for name, values in {"recommenders": recommenders, "policies": policies, "seeds": seeds}.items():
        if not values:
            raise ValueError(f"{name} is empty")
    configs, rows = [], []
    for recommender, policy, seed in product(recommenders, policies, seeds):
        config: Any = base_config.with_options(
            recommender=recommenders[recommender], policy=policies[policy], seed=seed
        )
        row = {"recommender": recommender, "policy": policy, "seed": seed}
        for plugin in filter(is_builtin, (config.recommender, config.policy)):
            row |= asdict(plugin)
        row["audience"] = get_label(config.audience)
        configs.append(config)
        rows.append(row | {name: getattr(config, name) for name in ("slots", "reliance", "refit_every")})
    return configs, pd.DataFrame(rows)


def _create_task(
    net: Network | Checkpoint, probe: Probe | None, config: SimulationConfig, steps: int, threads: int | None
) -> partial[NDArray]:
    """Bind a run's inputs. A network is split in the worker; a state is passed without its earlier plug-ins."""
    start = evolution.initialize_run(net, probe, config) if isinstance(net, Checkpoint) else net
    return partial(_compute_rows, start, probe, config, steps, threads)


def _compute_rows(
    net: Network | Checkpoint, probe: Probe | None, config: SimulationConfig, steps: int, threads: int | None
) -> NDArray:
    states = evolution.run_loop(evolution.initialize_run(net, probe, config), steps, threads)
    return np.array([list(state.measures.values()) for state in states])
