"""The options of a simulation run."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsim.data.identifiers import find_ids, format_ids, list_ids
from recsim.data.network import Network
from recsim.simulation.audiences import Audience, Obedient
from recsim.simulation.plugins import BUILTIN_TYPES, is_builtin, resolve_plugin
from recsim.simulation.policies import ARL
from recsim.simulation.policy_interface import Policy
from recsim.simulation.recommenders import Diffusion, Recommender
from recsim.validation import check_integer, check_range, check_seed


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulationConfig:
    """The options that `evolve`, `simulate`, `sweep` and `estimate` take. The defaults are those of Xue et al. (2019).

    Parameters
    ----------
    recommender, policy, audience
        The plug-ins that score items, select recommendations and accept them. Each is a callable, or a string such as
        `"ARL(300)"` or `"module:function"`.
    slots
        The number of recommendations for each user in a step.
    seed
        The seed of the split and of all random draws.
    reliance
        The probability that a user follows the policy in a step. Otherwise they sample items by degree.
    refit_every
        The number of steps between fits of the recommender.
    sample
        The number of users, sampled by the seed, who get recommendations and keep their probe links. The recommender
        is still fitted on all users.
    measures
        Further metrics, as `{column name: function of a State}`: your own, or those of `recsim.metrics`.
    measure_every
        `measures` are computed at the steps that are multiples of this, and are NaN at the others.
    exclude_items
        The ids of items that are never recommended. Their links are left out of the probe, and they count in neither
        `exposure_gini` nor `offered`. The recommender is still fitted on their training links.

    Notes
    -----
    Between fits, a user's linked items are still masked at every step. Under `Latest`, users and items without a link
    before the cutoff keep their indices, and are never recommended or counted.
    """

    recommender: Recommender = field(default_factory=Diffusion)
    policy: Policy = field(default_factory=ARL)
    audience: Audience = field(default_factory=Obedient)
    slots: int = 1
    seed: int = 0
    reliance: float = 1.0
    refit_every: int = 1
    sample: int | None = None
    measures: Mapping[str, Callable[[Any], float]] = field(default_factory=dict)
    measure_every: int = 1
    exclude_items: Collection[Any] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.measures, Mapping) or not all(map(callable, self.measures.values())):
            raise ValueError(f"measures must be {{name: function of a state}}, got {self.measures!r}")
        vars(self).update(
            {role: resolve_plugin(role, getattr(self, role)) for role in BUILTIN_TYPES},
            slots=check_integer(self.slots, "slots", min_value=1, max_value=1000),
            seed=check_seed(self.seed),
            reliance=check_range(self.reliance, "reliance", min_value=0, max_value=1),
            refit_every=check_integer(self.refit_every, "refit_every", min_value=1),
            sample=None if self.sample is None else check_integer(self.sample, "sample", min_value=1),
            measures=dict(self.measures),
            measure_every=check_integer(self.measure_every, "measure_every", min_value=1),
            exclude_items=tuple(sorted(format_ids(list_ids(self.exclude_items)))),
        )

    def with_options(self, **options: Any) -> SimulationConfig:
        """Return a copy with these options. An option that is None keeps its value."""
        return replace(self, **{name: value for name, value in options.items() if value is not None})

    def find_excluded_items(self, network: Network) -> NDArray[np.int32]:
        """Return the indices of those `exclude_items` that `network` has."""
        indices = find_ids(network.items, list(self.exclude_items)) if self.exclude_items else np.empty(0, np.int32)
        return indices[indices >= 0]

    @property
    def has_custom_plugins(self) -> bool:
        return not all(map(is_builtin, (self.recommender, self.policy, self.audience)))

    @property
    def has_custom_code(self) -> bool:
        """Whether a plug-in or a metric is the user's own."""
        return self.has_custom_plugins or any(
            type(metric).__module__ != "recsim.metrics" for metric in self.measures.values()
        )
