"""Policies: re-rankers that select the recommended items from a recommender's scores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recsim.kernels import selection
from recsim.kernels.selection import ScoreBatch
from recsim.simulation.ages import Ages, require_ages
from recsim.simulation.policy_interface import BatchContext, BatchPolicy, check_item_count
from recsim.validation import check_integer, check_range


@dataclass(frozen=True)
class ARL(BatchPolicy):
    """Adjustment of Recommendation List: swap ranks 1 and n, and so recommend the n-th item.

    Equation 1 of Xue et al. (2019).

    Parameters
    ----------
    n
        The rank to recommend. 1 is the plain recommender. A user with fewer candidates gets the last.
    """

    n: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "n", check_integer(self.n, "n", min_value=1))

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        rank = min(self.n, batch.scores.shape[1])
        return selection.select_by_rank(batch, rank, rank, context.draws)


@dataclass(frozen=True)
class TopL(BatchPolicy):
    """Recommend an item sampled uniformly from the top of the ranking.

    Parameters
    ----------
    L
        The number of top-ranked items to sample from, or all candidates if there are fewer.
    """

    L: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "L", check_integer(self.L, "L", min_value=1))

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        return selection.select_by_rank(batch, 1, min(self.L, batch.scores.shape[1]), context.draws)


@dataclass(frozen=True)
class EpsilonGreedy(BatchPolicy):
    """In each slot, recommend the top item, or explore with a uniformly sampled candidate.

    Parameters
    ----------
    epsilon
        The probability of exploring.
    """

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", check_range(self.epsilon, "epsilon", min_value=0, max_value=1))

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        # A draw is rescaled to be uniform over all ranks if it explores, and otherwise over the ties of rank 1.
        explores = context.draws < self.epsilon
        candidate_counts = np.maximum(batch.candidate_counts[:, None] - np.arange(context.draws.shape[1]), 1)
        offsets = np.where(explores, context.draws, context.draws - self.epsilon)
        draws = offsets / np.where(explores, self.epsilon, (1 - self.epsilon) * candidate_counts)
        return selection.select_by_rank(batch, 1, batch.scores.shape[1], draws * (1 - 2**-50))  # below 1 when rounded


@dataclass(frozen=True)
class Proportional(BatchPolicy):
    """Sample an item with probability ∝ score × ((k₀ + 1) / (k + 1))^balance, for degree k now and k₀ at step 0.

    A negative score counts as zero. A user with no positive score gets a uniform sample.

    Parameters
    ----------
    balance
        How strongly item degrees are pulled towards their initial values, in [0, 16].
    """

    balance: float = 2.0
    needs_positive_scores = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "balance", check_range(self.balance, "balance", min_value=0, max_value=16))

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        if self.balance not in context.step_cache:
            degree_ratios = (np.asarray(context.initial_degrees) + 1.0) / (np.asarray(context.degrees) + 1.0)
            # A float32 mantissa removes the last bit of the power, which varies by processor; float64 keeps its range.
            mantissas, exponents = np.frexp(degree_ratios**self.balance)
            context.step_cache[self.balance] = np.ldexp(mantissas.astype(np.float32).astype(np.float64), exponents)
        check_item_count(batch, context.step_cache[self.balance])
        return selection.sample_weighted(batch, context.step_cache[self.balance], context.draws)


@dataclass(frozen=True)
class Trending(BatchPolicy):
    """Recommend the highest score × ((r + 0.01) / (k₀ + 1))^strength, for recent degree r and degree k₀ at step 0.

    The network needs times. `Popularity()` under `Trending(strength=1)` gives recent bestsellers.

    Parameters
    ----------
    strength
        The exponent of the trend, in [0, 4].
    half_life
        r is the sum of 0.5^(age / half_life) over an item's training links.
    """

    strength: float = 0.5
    half_life: float = 0.1
    needs_positive_scores = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", check_range(self.strength, "strength", min_value=0, max_value=4))
        object.__setattr__(self, "half_life", check_range(self.half_life, "half_life", min_value=1e-6))

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        factors, offsets = _compute_trend_terms(self, require_ages(context.ages, self))
        check_item_count(batch, factors)
        selection.rescale_scores(batch, np.ones(len(batch.scores), np.float32), factors, offsets, np.float32(-np.inf))
        return selection.select_by_rank(batch, 1, 1, context.draws)


@lru_cache(maxsize=4)
def _compute_trend_terms(policy: Trending, ages: Ages) -> tuple[NDArray, NDArray]:
    """Return each item's factor and offset for `rescale_scores`."""
    trends = (ages.recent_degrees(policy.half_life) + 0.01) / (ages.item_degrees + 1)
    return (trends**policy.strength).astype(np.float32), np.zeros(len(trends), np.float32)
