"""Softmax regression with sampled negatives, which fits a linear ranker to observed choices."""

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize


def fit_softmax(
    positive_sums: NDArray,
    negative_samples: NDArray,
    offsets: NDArray,
    choice_counts: NDArray,
    prior: NDArray,
    regularization: float,
) -> NDArray:
    """Return the maximum a posteriori weights w, if a user chooses an item with probability ∝ exp(w · features).

    Parameters
    ----------
    positive_sums
        Each feature's sum over all chosen items. Choices may be weighted.
    negative_samples
        Features × users × the items sampled as each user's alternatives.
    offsets
        Users × sampled items: minus the log of the sampling probability, or -inf for an item that is no candidate.
    choice_counts
        Each user's number of choices, weighted as in `positive_sums`.
    prior, regularization
        The penalty is `regularization` × |w - `prior`|² / 2.

    Examples
    --------
    One user chose the first of two items three times in four, so its odds are 3 = exp(1.1).

    >>> features = np.array([[[1.0, 0.0]]])
    >>> fit_softmax(np.array([3.0]), features, np.zeros((1, 2)), np.array([4.0]), np.zeros(1), 0).round(1)
    array([1.1])
    """
    features = negative_samples.reshape(len(prior), -1).astype(float)

    def compute_loss_and_gradient(weights: NDArray) -> tuple[float, NDArray]:
        logits = (weights @ features).reshape(offsets.shape) + offsets
        maxima = logits.max(axis=1)
        odds = np.exp(logits - maxima[:, None], out=logits)  # scipy.special.logsumexp would exponentiate them twice
        totals = odds.sum(axis=1)
        expected_sums = features @ np.multiply(odds, (choice_counts / totals)[:, None], out=odds).ravel()
        penalty_gradient = regularization * (weights - prior)
        loss = choice_counts @ (maxima + np.log(totals)) - positive_sums @ weights
        return loss + penalty_gradient @ (weights - prior) / 2, expected_sums - positive_sums + penalty_gradient

    return minimize(compute_loss_and_gradient, prior, jac=True, method="BFGS", options={"gtol": 1e-3}).x
