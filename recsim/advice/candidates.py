"""The candidates and controls that `advise` compares, and the rule that selects among them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from recsim.advice.decision import (
    BESTSELLERS,
    CURRENT,
    RANDOM,
    RECENT_BESTSELLERS,
    Objective,
)
from recsim.advice.fitting import fit_blend, fit_ranker
from recsim.advice.replay import Candidate, compare_replays
from recsim.simulation.blend import Blend
from recsim.simulation.config import SimulationConfig
from recsim.simulation.factorization import EASE
from recsim.simulation.plugins import get_label, is_same_plugin
from recsim.simulation.policies import ARL, TopL, Trending
from recsim.simulation.policy_interface import NegativeScoresError, Policy
from recsim.simulation.recommenders import Diffusion, Popularity, Recommender, RP3beta
from recsim.simulation.state import Checkpoint

RANKER = "fitted LinearRanker"
CROWD_VALUES = (1.0, 0.7, 0.55, 0.45, 0.4, 0.35, 0.3, 0.25, 0.2)  # the grid for `Blend.crowd`
MAX_EASE_CANDIDATE_ITEMS = 5000  # a fit takes time ∝ items³


def _make_candidate(recommender: Recommender, policy: Policy, policy_label: str = "") -> Candidate:
    return Candidate(f"{get_label(recommender)} with {policy_label or get_label(policy)}", recommender, policy)


EASE_CANDIDATES = Candidate(str(EASE(300)), EASE(300), ARL(1)), _make_candidate(EASE(300), Trending())
SPARSE_CANDIDATES = (
    Candidate(str(RP3beta(0.5)), RP3beta(0.5), ARL(1)),
    *(_make_candidate(recommender, Trending()) for recommender in (RP3beta(0.25), RP3beta(0.5), Diffusion(0.3))),
    _make_candidate(Popularity(), Trending(strength=1, half_life=0.03)),
)


def list_controls(is_temporal: bool) -> list[Candidate]:
    controls = [Candidate(BESTSELLERS, Popularity(), ARL(1)), Candidate(RANDOM, Popularity(), TopL(2**31))]
    return [Candidate(RECENT_BESTSELLERS, Popularity(), Trending(strength=1)), *controls] if is_temporal else controls


def list_candidates(
    current_recommender: Recommender, extra_policies: dict[str, Policy], validation_splits: list[Checkpoint]
) -> list[Candidate]:
    """Return the caller's policies on their recommender, and ours on both that recommender and the built-in ones."""
    candidates = [_make_candidate(current_recommender, policy, label) for label, policy in extra_policies.items()]
    recommenders = [current_recommender]
    if not is_same_plugin(Diffusion(), current_recommender):
        recommenders.append(Diffusion())
        candidates.append(Candidate(str(Diffusion()), Diffusion(), ARL(1)))
    if not validation_splits:
        return [*candidates, Candidate(str(Diffusion(0.3)), Diffusion(0.3), ARL(1))]
    for recommender in recommenders:
        config = validation_splits[0].config.with_options(recommender=recommender)
        blends = [Blend()]
        with suppress(NegativeScoresError):  # as for log-probabilities; the replays then report these as skipped
            blend = fit_blend(split.to_checkpoint(config=config) for split in validation_splits)
            blends = [replace(blend, crowd=crowd) for crowd in CROWD_VALUES]
        candidates += [_make_candidate(recommender, policy) for policy in (*blends, Trending())]
    if len(validation_splits[0].caller_ids[1]) <= MAX_EASE_CANDIDATE_ITEMS:
        candidates += EASE_CANDIDATES
    candidates += [*SPARSE_CANDIDATES, Candidate(RANKER, fit_ranker(validation_splits), ARL(1))]
    return [candidate for candidate in candidates if candidate.name != get_label(current_recommender)]


def select_candidates(
    results: list[pd.DataFrame],
    configs: dict[str, SimulationConfig],
    splits: list[Checkpoint],
    rounds: int,
    n_jobs: int,
) -> dict[Objective, str]:
    """Return the name of the best candidate for each objective, from the screening `results` of `splits`."""
    # The inner join drops a candidate that raised NegativeScoresError at any cutoff.
    recall, discounted_recall, gini = (
        pd.concat([result[column] for result in results], axis=1, join="inner")
        for column in ("found", "discounted_recall", "exposure_gini")
    )

    def replay_pair(*names: str) -> Iterator[pd.DataFrame]:
        """Yield each split's replay, with refits, for the users who have a probe link."""
        pair = {name: configs[name] for name in names}
        for split in splits:
            yield compare_replays(split.to_checkpoint(is_sampled=split.probe.user_degrees > 0), pair, rounds, n_jobs)

    def keeps_exposure(name: str) -> bool:
        """Screening has no refits, which narrow the ranker's exposure: accepted items become the most recent."""
        return name != RANKER or all(
            result["exposure_gini"][name] <= result["exposure_gini"][CURRENT] for result in replay_pair(CURRENT, name)
        )

    def matches_balanced(name: str) -> bool:
        """Whether its recall reaches the balanced candidate's at any cutoff. Otherwise the test would discard it."""
        if name in (RANKER, balanced_name):
            return (recall.loc[name] >= recall.loc[balanced_name]).any()
        # Screening favours the candidates that gain little from refits, such as bestsellers.
        return any(result["ratio"].get(name, 0) >= 1 for result in replay_pair(balanced_name, name))

    is_ease = recall.index.isin([candidate.name for candidate in EASE_CANDIDATES])  # slow to refit each round
    balanced_name = _find_best(recall.sum(axis=1)[(gini <= gini.loc[CURRENT]).all(axis=1) & ~is_ease], keeps_exposure)
    # Another candidate must lead the ranker by about one standard error, because the maximum of many is noisy.
    user_count = sum(result["users"][CURRENT] for result in results)
    scores = discounted_recall.sum(axis=1) * (1 + (recall.index == RANKER) / np.sqrt(user_count))
    return {Objective.MOST_FOUND: _find_best(scores, matches_balanced), Objective.BALANCED: balanced_name}


def _find_best(scores: pd.Series, is_eligible: Callable[[str], bool]) -> str:
    """Return the eligible name with the highest score, without calling `is_eligible` on any lower one."""
    return next(filter(is_eligible, scores.sort_values(ascending=False, kind="stable").index))
