"""The metrics that every step records."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from recsim.kernels import csr
from recsim.simulation.audiences import Offers
from recsim.simulation.state import Checkpoint

METRIC_NAMES = (
    "rs", "rs_classic", "chance", "held", "gini", "hit_rate", "coverage", "retained", "exposure_gini", "offered",
)  # fmt: skip


def compute_metrics(
    checkpoint: Checkpoint, degrees: NDArray, exposure: NDArray, ranks: NDArray, offers: Offers
) -> dict[str, float]:
    """Return the values of METRIC_NAMES, from a step's item degrees, exposure, probe ranks and recommendations."""
    network, training, probe = checkpoint.network, checkpoint.training, checkpoint.probe
    rs_sum, classic_sum, chance_sum = csr.sum_ranking_scores(ranks, probe.indptr, network.indptr, network.n_items)
    probe_user_count = np.count_nonzero(probe.user_degrees)
    offsets = csr.find_links(network.indptr, network.indices, training.indptr, training.indices, network.n_items)
    return {
        "rs": _compute_ratio(rs_sum, probe_user_count),  # the Ranking Score of Xue et al.
        "rs_classic": _compute_ratio(classic_sum, np.count_nonzero(ranks)),  # the usual Ranking Score
        "chance": _compute_ratio(chance_sum, probe_user_count),  # the `rs` of a constant scorer
        "held": _compute_fraction(ranks == 0),  # probe links that are now in the network
        "gini": gini(degrees),
        "hit_rate": _compute_fraction(offers.wanted),  # recommendations that are probe links
        "coverage": _compute_fraction(degrees > 0),  # items with a link
        "retained": _compute_fraction(offsets >= 0),  # training links that are still in the network
        "exposure_gini": gini(exposure),
        "offered": _compute_fraction(exposure > 0),  # items recommended in an earlier step
    }


def gini(degrees: ArrayLike) -> float:
    """Return the Gini coefficient: 0 for equal degrees, and (N - 1) / N if one of N items has every link.

    Equation 3 of Xue et al. (2019).

    Parameters
    ----------
    degrees
        The degree of every item, including zeros.

    Examples
    --------
    >>> gini([1, 1, 1, 5])
    0.375
    """
    k = _sort_degrees(degrees)
    return _compute_ratio(np.arange(1 - len(k), len(k), 2) @ k, len(k) * k.sum())


def lorenz(degrees: ArrayLike) -> pd.DataFrame:
    """Return the Lorenz curve: the fraction of `links` that each least popular fraction of `items` has.

    Parameters
    ----------
    degrees
        The degree of every item, including zeros.

    Examples
    --------
    >>> lorenz([3, 1])
       items  links
    0    0.0   0.00
    1    0.5   0.25
    2    1.0   1.00
    """
    links = np.concatenate([[0], np.cumsum(_sort_degrees(degrees))])
    return pd.DataFrame({"items": np.linspace(0, 1, len(links)), "links": links / (links[-1] or np.nan)})


def _sort_degrees(degrees: ArrayLike) -> NDArray:
    k = np.sort(degrees)
    if k.ndim != 1 or (len(k) and not 0 <= k[0] <= k[-1] < np.inf):
        raise ValueError("degrees must be a one-dimensional array of finite, non-negative numbers")
    return k


def compute_mean(values: NDArray) -> float:
    """Return the mean, or NaN if there are no values."""
    return _compute_ratio(values.sum(), len(values))


def _compute_ratio(numerator: float | np.number, denominator: float | np.number) -> float:
    return float(numerator / denominator) if denominator else np.nan


def _compute_fraction(mask: NDArray) -> float:
    return _compute_ratio(np.count_nonzero(mask), len(mask))
