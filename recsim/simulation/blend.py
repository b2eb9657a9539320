"""The `Blend` policy: a user's affinity for an item, multiplied by a time-aware item prior."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsim.kernels import selection
from recsim.kernels.selection import ScoreBatch
from recsim.simulation.ages import Ages, require_ages
from recsim.simulation.policy_interface import BatchContext, BatchPolicy, check_item_count
from recsim.validation import check_range

SMOOTHING = 2.0  # in links: a user with few links has an affinity near this for every item
EXPONENT_NAMES = ("fast", "slow", "degree", "age")


@dataclass(frozen=True)
class Blend(BatchPolicy):
    """Recommend the highest (lift + 2) × item_prior^crowd. The network needs times.

    An item's lift is its fraction of the user's positive scores ÷ its fraction of the training links, times the user's
    training degree. Its prior is (r₁ + 0.1)^fast × (r₂ + 0.1)^slow × k₀^degree × (a + 0.01)^age, for its recent
    degrees r₁ and r₂ at half-lives 0.03 and 0.3, its degree k₀ at step 0, and the age a of its first link.

    Parameters
    ----------
    crowd
        The weight of the prior, in [0, 4]. Lower values spread recommendations over more items.
    fast, slow, degree, age
        The exponents of the prior, which `advise` fits to a log. The defaults are typical of five public logs.
    """

    crowd: float = 1.0
    fast: float = 0.7
    slow: float = 1.2
    degree: float = 0.3
    age: float = -0.5
    needs_positive_scores = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "crowd", check_range(self.crowd, "crowd", min_value=0, max_value=4))
        for name in EXPONENT_NAMES:
            object.__setattr__(self, name, check_range(getattr(self, name), name, min_value=-100, max_value=100))

    @property
    def exponents(self) -> NDArray:
        return np.array([getattr(self, name) for name in EXPONENT_NAMES])

    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        self.rescore_items(batch, context.users, require_ages(context.ages, self), context.draws.shape[1])
        return selection.select_by_rank(batch, 1, 1, context.draws)

    def rescore_items(self, batch: ScoreBatch, users: NDArray, ages: Ages, slot_count: int = 1) -> None:
        """Replace the scores by (lift + 2) × item_prior^crowd, with the largest prior normalised to 1.

        A packed batch keeps omitting those items without lift that cannot be among the top `slot_count`.
        """
        if self not in ages.policy_cache:
            ages.policy_cache[self] = _compute_item_terms(self, ages)
        item_factors, item_offsets, items_by_prior = ages.policy_cache[self]
        check_item_count(batch, item_factors)
        scores = batch.scores
        if users.shape != (len(scores),) or users.dtype.kind not in "iu" or (users >= len(ages.user_degrees)).any():
            raise ValueError(f"block.users must have a user index for each of the {len(scores)} rows of scores")
        min_total = 1e10 * np.finfo(scores.dtype).tiny  # prevents overflow in the division
        totals = np.maximum(selection.sum_positive_scores(batch), min_total)
        user_factors = (ages.user_degrees[users] / totals).astype(scores.dtype)
        if batch.items.size:
            selection.store_top_zeros(batch, item_offsets, items_by_prior, slot_count)
        selection.rescale_scores(batch, user_factors, item_factors, item_offsets, np.float32(0))


def compute_item_features(ages: Ages) -> NDArray:
    """Return the logarithms of the item prior's four bases, as features × items."""
    first_link_ages = np.zeros(len(ages.item_degrees))
    np.maximum.at(first_link_ages, ages.items, ages.values)
    recent_degrees = [ages.recent_degrees(half_life) + 0.1 for half_life in (0.03, 0.3)]
    return np.log([*recent_degrees, np.maximum(ages.item_degrees, 1), first_link_ages + 0.01])


def _compute_item_terms(policy: Blend, ages: Ages) -> tuple[NDArray, NDArray, NDArray]:
    """Return each item's factor and offset in `normalised score × factor + offset`, and the items by falling offset."""
    log_priors = policy.crowd * (policy.exponents[:, None] * compute_item_features(ages)).sum(axis=0)
    item_priors = np.exp(np.maximum(log_priors - log_priors.max(), -80))  # within the range of float32
    link_fractions = np.maximum(ages.item_degrees, 1) / len(ages.items)
    item_offsets = (SMOOTHING * item_priors).astype(np.float32)
    return (item_priors / link_fractions).astype(np.float32), item_offsets, np.argsort(-item_offsets)
