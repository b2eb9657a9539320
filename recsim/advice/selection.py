"""Model selection: candidates are selected on earlier temporal splits of a log, and tested on the latest."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from recsim.advice.candidates import list_candidates, list_controls, select_candidates
from recsim.advice.decision import CURRENT, NEVER_REFITTED, RANDOM, Objective, count_later_rows, make_decision
from recsim.advice.messages import render_calls, render_decision, render_protocol
from recsim.advice.replay import Candidate, compare_replays
from recsim.advice.screening import screen_candidates
from recsim.advice.serving import warn_unknown_ids
from recsim.data.network import Network
from recsim.data.splitting import EmptySplitError, Latest
from recsim.experiments import estimation
from recsim.simulation import evolution
from recsim.simulation.audiences import Selective
from recsim.simulation.config import SimulationConfig
from recsim.simulation.plugins import Plugins, label_plugins
from recsim.simulation.policies import ARL
from recsim.simulation.recommenders import Recommender
from recsim.simulation.state import Checkpoint
from recsim.validation import check_integer

DEFAULT_SPLIT = Latest(0.2)
MAX_REPLAYED_USERS, MAX_SCREENED_USERS = 50_000, 10_000  # recommenders are still fitted on all users
EQUIVALENT_RUN_COUNT = 20  # the time of `advise`, in replays of mass diffusion
MAX_CATALOGUE_FRACTION = 0.2  # recommended to one user; with the whole catalogue, every candidate has recall 1


@dataclass(frozen=True, repr=False)
class Advice:
    """The result of `advise`. Printing it shows `text`.

    Attributes
    ----------
    most_found
        Of the selected candidates that passed the test, the one with the highest recall. Otherwise the current one.
    balanced
        Likewise, among those whose exposure Gini is no higher than the current one's.
    chosen
        The candidates selected for those two objectives, whether or not they passed.
    table
        A row for each cutoff (`cut`) and candidate (`setting`).
    later_rows
        The number of source rows from the test's cutoff on, by kind. None if there is no cutoff.

    Notes
    -----
    A candidate has a `name`, a `recommender` and a `policy`.

    In `table`, `cut` is "latest" for the test, "earlier 1" or "earlier 2" for screening on a validation split, and
    "random" without times. The baseline's `setting` is "current". The metrics are `found` (recall), `found_in_round_1`,
    `discounted_recall` (a hit at rank r ≤ 20 counts 1 ÷ log₂(r + 1)), `exposure_gini`, `offered`, and `ratio`, the
    recall ÷ the baseline's, with `ratio_low` and `ratio_high`.

    `later_rows` counts each unfiltered row under the first kind that applies: "guest" (it lacks an id), "excluded
    item", "new user" or "new item" (no link before the cutoff), "repeat" (a link before the cutoff), and "tested".
    """

    most_found: Candidate
    balanced: Candidate
    chosen: dict[str, Candidate]
    table: pd.DataFrame = field(compare=False)
    text: str
    later_rows: pd.Series | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return self.text


def advise(
    net: Network,
    recommender: Recommender | str | None = None,
    policies: Plugins = None,
    *,
    probe: Latest = DEFAULT_SPLIT,
    exclude_items: Iterable[Any] = (),
    slots: int = 5,
    rounds: int = 10,
    refit_every: int = 1,
    seed: int = 0,
    n_jobs: int = -1,
    max_minutes: float = estimation.MAX_MINUTES,
) -> Advice:
    """Find the recommender and policy with the highest recall of what users chose next, by offline replay.

    Two candidates are selected on the two cutoffs before `probe`, and only they and the controls are tested on
    `probe`. A network without times gets a table from a random split, and no advice.

    Parameters
    ----------
    net
        The whole log.
    recommender
        The recommender in use, whose top-ranked items are the baseline. The default is `Diffusion()`.
    policies
        Further candidates, each applied to `recommender`: a list, or `{label: policy}`.
    probe
        The temporal split of the test.
    exclude_items
        The ids of items that no candidate may recommend, such as postage. An unknown id gives a warning.
    slots, rounds
        Each user gets `rounds` rounds of `slots` recommendations, or fewer rounds in a small catalogue.
    refit_every, seed, n_jobs, max_minutes
        As in `sweep`.

    Returns
    -------
    Advice

    Notes
    -----
    **Candidates.** `recommender` under `policies`, under `Trending()`, and under the fitted `Blend` at nine values of
    `crowd` from 0.2 to 1; mass diffusion alone and under those two, if it is not `recommender`; the fitted
    `LinearRanker`; `RP3beta(0.5)` alone, and `RP3beta(0.25)`, `RP3beta(0.5)` and `Diffusion(0.3)` under `Trending()`;
    up to 5,000 items, `EASE(300)` alone and under `Trending()`; and recent popularity at a half-life of 0.03. The
    controls are popularity, recent popularity and random recommendations. `Blend` and `LinearRanker` are fitted on the
    two validation splits by softmax regression. The ranker's fit uses each user's top 200 items under its defaults, and
    is shrunk towards them.

    **Selection.** Screening fits each recommender once per validation split, for at most 10,000 users. `most_found` has
    the highest `discounted_recall`. The ranker's is first multiplied by 1 + 1 ÷ √(user count), about one standard
    error, because the maximum of many candidates is noisy. A candidate is skipped if its recall is below the balanced
    one's on both splits; a replay decides that for any but the ranker. `balanced` has the highest recall among those
    whose exposure Gini is at most the baseline's on both splits, except `EASE`, which is slow to refit. The ranker
    must also meet that limit in a replay.

    **Test.** A candidate is advised if the paired 95% bootstrap interval of its recall ÷ the baseline's lies above 1.
    The balanced one's exposure Gini may also be at most 0.005 above the baseline's. There is no advice if fewer than
    200 known users chose a known item after the cutoff, if the times allow no validation split, if random
    recommendations have a recall over 50%, or if only a control that was not selected is significantly better.

    **Size.** A user is recommended at most a fifth of the catalogue. Above 50,000 users, a seeded 50,000 are replayed,
    those with a probe link first, so exposure weights returning users more than in a smaller log.
    """
    if not isinstance(net, Network) or not isinstance(probe, Latest):
        raise TypeError("net must be a Network, and probe a Latest(...)")
    config = SimulationConfig(audience=Selective()).with_options(
        recommender=recommender, slots=slots, refit_every=refit_every, seed=seed, exclude_items=exclude_items
    )
    warn_unknown_ids(net.items, list(config.exclude_items), "exclude_items")
    rounds, extra_policies = check_integer(rounds, "rounds", min_value=1), label_plugins("policy", policies or [])
    temporal_splits = _build_temporal_splits(net, probe, config)
    test_split, *validation_splits = temporal_splits or [_build_split(net, 0.2, config, MAX_REPLAYED_USERS)]
    if not test_split.probe.n_links:
        raise ValueError(f"{net.n_links} links are too few to hold any out that are not in exclude_items")
    item_count = test_split.network.n_items - len(config.find_excluded_items(test_split.network))
    rounds = max(1, min(rounds, int(MAX_CATALOGUE_FRACTION * item_count / config.slots)))
    run_count = EQUIVALENT_RUN_COUNT + len(extra_policies) * len(validation_splits)
    estimation.check_limits(test_split, [config], run_count, rounds, n_jobs, max_minutes)

    current, controls = Candidate(CURRENT, config.recommender, ARL(1)), list_controls(bool(temporal_splits))
    challengers = list_candidates(config.recommender, extra_policies, validation_splits)
    candidates = {candidate.name: candidate for candidate in [current, *challengers, *controls]}
    configs = {name: config.with_options(recommender=c.recommender, policy=c.policy) for name, c in candidates.items()}
    custom_names = [candidate.name for candidate in challengers[: len(extra_policies)]]
    screened = {name: config for name, config in configs.items() if name != RANDOM}
    screening = [screen_candidates(split, screened, custom_names, rounds, n_jobs) for split in validation_splits]
    selected_names = select_candidates(screening, configs, validation_splits, rounds, n_jobs) if screening else {}
    selected = {objective: candidates[name] for objective, name in selected_names.items()}

    tested = [current, *(selected.values() if selected else challengers), *controls]
    test_configs = {candidate.name: configs[candidate.name] for candidate in tested}
    test_configs[NEVER_REFITTED] = config.with_options(refit_every=rounds + 1)
    test_results = compare_replays(test_split, test_configs, rounds, n_jobs)

    results = {"latest" if temporal_splits else "random": test_results}
    results |= {f"earlier {number}": result for number, result in enumerate(screening, 1)}
    table = _build_table(results, controls, selected)
    skipped_names = [name for name in screened if any(name not in result.index for result in screening)]
    skipped_names += [name for name in test_configs if name not in [*test_results.index, *skipped_names]]

    decision = make_decision(test_results, [c.name for c in selected.values()], bool(temporal_splits))
    advised = {objective: candidates[name] for objective, name in decision.advised_names.items()}
    cutoff = probe.compute_cutoff(net.times) if temporal_splits and net.times is not None else None
    later_rows = None if cutoff is None else count_later_rows(net, cutoff, config.find_excluded_items(net))
    paragraphs = [
        *render_decision(decision, config.recommender, net.times is not None, skipped_names),
        *render_calls(advised, config),
        *render_protocol(net, test_split, rounds, cutoff, later_rows),
    ]
    chosen = {objective.value: candidate for objective, candidate in selected.items()}
    return Advice(
        advised[Objective.MOST_FOUND], advised[Objective.BALANCED], chosen, table, "\n".join(paragraphs), later_rows
    )


def _build_split(net: Network, probe: Latest | float, config: SimulationConfig, user_count: int) -> Checkpoint:
    """Split `net`, and sample the users to replay. Only those with a probe link affect recall, so they come first."""
    split = evolution.initialize_run(net, probe, config)
    if isinstance(probe, Latest) and not split.probe.n_links:
        raise EmptySplitError(
            f"probe={probe} leaves nothing to test: each of the {net.n_links - split.training.n_links:,} later links "
            "has a new user, a new item or an excluded item. Pass another cutoff"
        )
    return evolution.sample_users(split, user_count, probe_users_first=True)


def _build_temporal_splits(net: Network, probe: Latest, config: SimulationConfig) -> list[Checkpoint]:
    """Return the test split and up to two earlier validation splits, each with at least one probe link."""
    splits: list[Checkpoint] = []
    while net.times is not None and len(splits) < 3:
        user_count = MAX_SCREENED_USERS if splits else MAX_REPLAYED_USERS
        try:
            split = _build_split(net, DEFAULT_SPLIT if splits else probe, config, user_count)
        except EmptySplitError:
            if probe != DEFAULT_SPLIT and not splits:  # the caller chose this cutoff
                raise
            break
        splits.append(split.to_checkpoint(caller_ids=splits[0].caller_ids) if splits else split)
        net = split.training
    return splits


def _build_table(
    results: dict[str, pd.DataFrame], controls: list[Candidate], selected: dict[Objective, Candidate]
) -> pd.DataFrame:
    table = pd.concat(results, names=["cut"]).reset_index()
    kinds = {CURRENT: "current", NEVER_REFITTED: "control"} | {control.name: "control" for control in controls}
    table.insert(2, "kind", table["setting"].map(kinds).fillna("candidate"))
    for objective in Objective:
        table[f"chosen_as_{objective}"] = table["setting"] == (selected[objective].name if selected else None)
    return table
