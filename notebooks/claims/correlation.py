"""The rank correlation of n* with density, which 07_sparsity also shows."""

from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import spearmanr


def compute_spearman(x: ArrayLike, y: ArrayLike) -> tuple[float, float]:
    """Return Spearman's ρ and its two-sided p-value, exact for up to 9 pairs. NaN for under 3 pairs or a constant.

    >>> compute_spearman([1, 2, 3, 4], [10, 20, 30, 50])
    (1.0, 0.08333333333333333)
    """
    a, b = (pd.Series(np.asarray(values, float)).rank().to_numpy() - (np.size(values) + 1) / 2 for values in (x, y))
    if len(a) < 3 or not a.any() or not b.any():
        return np.nan, np.nan
    rho = float(a @ b / np.sqrt((a @ a) * (b @ b)))
    if len(a) > 9:
        return rho, float(spearmanr(a, b).pvalue)
    return rho, float(np.mean(np.abs(np.array(list(permutations(a))) @ b) >= abs(a @ b)))


def correlate_with_density(optima: pd.DataFrame) -> pd.DataFrame:
    """Return Spearman's ρ of density and n* in a `summarize_optimal_n` table: for all rows, and the identified ones."""
    subsets = {"all": optima, "identified": optima[optima["identified"]]}
    rows = [(name, len(rows), *compute_spearman(rows["density"], rows["n_star"])) for name, rows in subsets.items()]
    return pd.DataFrame(rows, columns=["networks", "size", "rho", "p"])
