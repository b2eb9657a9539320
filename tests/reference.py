"""A slow, direct NumPy implementation of the method, against which the kernels are tested."""

import numpy as np
from scipy.stats import rankdata


def compute_scores(A, a, b, c):
    def build_weights(degrees, exponent):
        return np.diag([degree**-exponent if degree else 0.0 for degree in degrees.astype(float)])

    k, d = A.sum(axis=0), A.sum(axis=1)
    return A @ build_weights(k, a) @ A.T @ build_weights(d, b) @ A @ build_weights(k, c)


def compute_ease_scores(A, regularization):
    P = np.linalg.inv(A.T @ A + regularization * np.eye(A.shape[1]))
    return A @ (np.eye(A.shape[1]) - P / np.diag(P))


def compute_svd_scores(A, rank):
    V = np.linalg.svd(A, full_matrices=False).Vh[:rank].T
    return A @ V @ V.T


def compute_mean(values):
    return np.mean(values) if len(values) else np.nan


def compute_ranking_scores(A, probe, S):
    """Return `rs` and `rs_classic` of the scores S, for binary matrices of current links and of probe links."""
    by_user, by_link = [], []
    for u in np.flatnonzero(probe.any(axis=1)):
        ranks = rankdata(np.where(A[u] > 0, np.inf, -S[u].astype(np.float64)))
        by_user.append(np.mean(ranks[probe[u] > 0] / A.shape[1]))
        by_link += [ranks[i] / np.sum(A[u] == 0) for i in np.flatnonzero(probe[u]) if not A[u, i]]
    return compute_mean(by_user), compute_mean(by_link)


def compute_gini(k):
    """Return half the relative mean absolute difference, which equals the paper's formula."""
    return np.abs(np.subtract.outer(k, k)).mean() / (2 * np.mean(k))


def compute_metrics(A, training, probe, S, next_A):
    rs, rs_classic = compute_ranking_scores(A, probe, S)
    return {
        "rs": rs,
        "rs_classic": rs_classic,
        "chance": compute_ranking_scores(A, probe, np.zeros_like(S))[0],
        "held": compute_mean(A[probe > 0]),
        "gini": compute_gini(A.sum(axis=0)),
        "hit_rate": compute_mean(probe[next_A > A]),
        "coverage": A.any(axis=0).mean(),
        "retained": A[training > 0].mean(),
    }


def list_items_at_rank(is_masked, scores, n):
    """Return the items that have rank n under some order of the ties."""
    sorted_scores = np.sort(scores[is_masked == 0])[::-1]
    return np.flatnonzero((is_masked == 0) & (scores == sorted_scores[min(n, len(sorted_scores)) - 1]))


def compute_ages(times):
    return np.array([np.mean(times > time) for time in times])


def apply_trending(S, training, strength=0.5, half_life=0.1):
    recent_degrees = np.zeros(training.n_items)
    for item, age in zip(training.indices, compute_ages(training.times), strict=True):
        recent_degrees[item] += 0.5 ** (age / half_life)
    return S * ((recent_degrees + 0.01) / (training.item_degrees + 1)) ** strength


def run_replay(training, probe, score, n, slots, rounds):
    """Return each round's recommendations and metrics for `Selective()` users under ARL(n). `score(A)` has no ties."""
    A, exposure, rows = training.copy(), np.zeros_like(training), []
    for _ in range(rounds + 1):
        S, pairs = score(A), []
        row = {"held": compute_mean(A[probe > 0]), "offered": exposure.any(axis=0).mean()}
        row["exposure_gini"] = compute_gini(exposure.sum(axis=0)) if exposure.any() else np.nan
        row["rs"], row["rs_classic"] = compute_ranking_scores(A, probe, S)
        for u in range(len(A)):
            ranking = [i for i in np.argsort(-S[u]) if not A[u, i] and not exposure[u, i]]
            pairs += [(u, ranking.pop(min(n, len(ranking)) - 1)) for _ in range(min(slots, len(ranking)))]
        for u, i in pairs:
            exposure[u, i], A[u, i] = 1, probe[u, i]
        rows.append((pairs, row | {"hit_rate": compute_mean([probe[pair] for pair in pairs])}))
    return rows


def compute_ranker_scores(A, ages, weights, slopes):
    """Return `LinearRanker`'s scores, for a binary matrix of links and a matrix of their ages."""
    k, d = A.sum(axis=0), A.sum(axis=1, keepdims=True)
    link_weights = [A * 0.5 ** (ages / half_life) for half_life in (0.01, 0.03, 0.1, 0.3, np.inf)]
    link_weights.append(link_weights[2] / np.sqrt(np.maximum(d, 1)))
    features = [matrix.sum(axis=0) + 0.1 for matrix in link_weights] + [(A * ages).max(axis=0) + 0.01]
    histories = [sorted(np.flatnonzero(row), key=row_ages.__getitem__) for row, row_ages in zip(A, ages, strict=True)]
    segments = [history[:10] for history in histories]
    segments += [history[start : start + 10] for history in histories for start in range(10, len(history), 10)]
    for matrix in A, np.array([np.isin(np.arange(len(k)), segment) for segment in segments], float):
        sources = matrix / np.sqrt(np.maximum(k, 1))
        scores = sources[: len(A)] @ (matrix.T / np.sqrt(np.maximum(matrix.sum(axis=1), 1)) @ matrix) * (1 - A)
        shares = scores / np.maximum(scores.sum(axis=1, keepdims=True), 1e-20)
        features.append(d * shares * A.sum() / np.maximum(k, 1) + 2)
    activities = np.log(np.maximum(d, 1)) - 2
    logits = sum((w + s * activities) * np.log(x) for w, s, x in zip(weights, slopes, features, strict=True))
    return np.exp(logits - logits.max(axis=1, keepdims=True))
