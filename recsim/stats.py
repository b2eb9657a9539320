"""Confidence intervals over seeds and over users."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.special import stdtrit

RESAMPLE_COUNT = 2000


class Interval(NamedTuple):
    """An estimate and its confidence interval. A format specification applies to all three numbers."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        bounds = f" [{self.low:{spec}}, {self.high:{spec}}]" if np.isfinite(self.high - self.low) else " [no interval]"
        return f"{self.value:{spec}}{bounds}"


def compute_interval(values: ArrayLike, alpha: float = 0.05) -> Interval:
    """Return the mean with Student's t interval.

    Parameters
    ----------
    values
        One value for each seed. A single value gives infinite bounds.
    alpha
        One minus the confidence level.

    Examples
    --------
    >>> f"{compute_interval([1, 2, 3]):.2f}"
    '2.00 [-0.48, 4.48]'
    """
    x = np.asarray(values, float)
    margin = stdtrit(len(x) - 1, 1 - alpha / 2) * x.std(ddof=1) / np.sqrt(len(x)) if len(x) > 1 else np.inf
    return Interval(float(x.mean()), float(x.mean() - margin), float(x.mean() + margin))


def compute_gain(values: ArrayLike, baseline: ArrayLike, alpha: float = 0.05) -> Interval:
    """Return 1 - mean(values) / mean(baseline), with its interval by the delta method.

    Parameters
    ----------
    values, baseline
        Values paired by seed.
    alpha
        One minus the confidence level.

    Examples
    --------
    >>> f"{compute_gain([1, 2], [2, 4]):.0%}"
    '50% [50%, 50%]'
    """
    x, y = np.asarray(values, float), np.asarray(baseline, float)
    ratio = x.mean() / y.mean()
    return compute_interval(1 - ratio - (x - ratio * y) / y.mean(), alpha)


def bootstrap_means(values: NDArray, rng: np.random.RandomState) -> NDArray:
    """Return the column means of RESAMPLE_COUNT resamples of the rows. All columns share each resample."""
    n = len(values)
    return np.array([np.bincount(rng.randint(n, size=n), minlength=n) @ values / n for _ in range(RESAMPLE_COUNT)])
