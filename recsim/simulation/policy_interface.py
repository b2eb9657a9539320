"""The interface between the simulation loop and policies."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsim.data.network import Network
from recsim.kernels.selection import ScoreBatch, count_candidates, make_dense_batch
from recsim.simulation.ages import Ages


class Block(NamedTuple):
    """The input of a policy for one slot: a batch of users, each of whom has at least one candidate item.

    Attributes
    ----------
    scores
        Users × items. An item that is not a candidate has -inf, and selecting it is an error.
    degrees, initial_degrees
        The item degrees now, and at step 0.
    draws
        A uniform random number in [0, 1) for each user.
    users
        The user indices.
    ages
        None without times. `ages.recent_degrees(half_life)` returns each item's recent degree, and `ages.items` and
        `ages.values` are each training link's item index and age.
    network
        The current `Network`.
    selected_items
        Users × earlier slots: the item indices already selected in this step.
    """

    scores: NDArray  # users × items; -inf for an item that is not a candidate
    degrees: NDArray  # the current item degrees
    initial_degrees: NDArray  # the item degrees at step 0
    draws: NDArray  # a uniform random number in [0, 1) for each user
    users: NDArray  # indices into `network.users`
    ages: Ages | None = None  # of the training links, if they have times
    network: Any = None  # the current `Network`
    selected_items: Any = None  # users × earlier slots: the item indices already selected in this step


type Policy = Callable[[Block], NDArray]


class BatchContext(NamedTuple):
    """The fields of a `Block` that accompany a `ScoreBatch`. Here `draws` is users × slots."""

    degrees: NDArray
    initial_degrees: NDArray
    draws: NDArray
    users: NDArray
    ages: Ages | None
    network: Network
    step_cache: dict[Any, NDArray]  # shared by the batches of one step
    selected_items: NDArray | None = None  # only if a user's policy calls a built-in one for a later slot


class NegativeScoresError(ValueError):
    """A policy that multiplies scores received no positive score.

    `Proportional`, `Trending` and `Blend` need scores that behave like rates, so exponentiate log-probabilities.
    `Proportional` and `Blend` count any other negative score as zero.
    """


class BatchPolicy(ABC):
    """The protocol that the loop calls. Built-in policies implement it, and `adapters` wraps any other policy."""

    needs_positive_scores: ClassVar[bool] = False

    @abstractmethod
    def select_items(self, batch: ScoreBatch, context: BatchContext) -> NDArray:
        """Return item indices as users × slots, with NO_ITEM where no candidate is left. May modify `batch`."""

    def __call__(self, block: Block) -> NDArray:
        """Return one item index for each user of `block`, which is validated because the kernels check nothing."""
        scores, draws = np.asarray(block.scores), np.array(block.draws, float)
        if scores.ndim != 2 or scores.shape[1] == 0:
            raise ValueError(f"block.scores must be users × items, got shape {scores.shape}")
        if draws.shape != (len(scores),) or not ((draws >= 0) & (draws < 1)).all():
            raise ValueError(f"block.draws must have a number in [0, 1) for each of the {len(scores)} users")
        scores = to_float_scores(scores)
        batch = make_dense_batch(scores, count_candidates(scores))
        if not batch.candidate_counts.all():
            raise ValueError("block.scores must have a score above -inf for each user, and no NaN")
        self.check_signs(scores)
        context = BatchContext(
            block.degrees,
            block.initial_degrees,
            draws[:, None],
            np.asarray(block.users),
            block.ages,
            block.network,
            {},
            block.selected_items,
        )
        return self.select_items(batch, context)[:, 0].astype(np.int64)

    def check_signs(self, scores: NDArray) -> None:
        """Raise NegativeScoresError if this policy needs positive scores, and `scores` are negative or zero."""
        if not self.needs_positive_scores or any(row.max() > 0 for row in scores):
            return
        if ((scores < 0) & (scores > np.finfo(scores.dtype).min)).any():
            raise NegativeScoresError(
                f"{self} multiplies scores, but none is positive. "
                "If they are log-probabilities or negated distances, return np.exp(scores) from the recommender"
            )


def to_float_scores(scores: NDArray) -> NDArray:
    """Copy `scores` to a contiguous array of float32 if that is their type, and otherwise of float64."""
    return np.array(scores, np.float32 if scores.dtype == np.float32 else np.float64, order="C")


def check_item_count(batch: ScoreBatch, item_factors: NDArray) -> None:
    """Raise ValueError unless there is one factor for each item of `batch`."""
    if item_factors.shape != batch.scores.shape[1:]:
        raise ValueError(f"block.scores has {batch.scores.shape[1]} items, but its degrees have {item_factors.size}")
