"""Compare the advice with four tuned peers, by the recall of one list of 10 at `Latest(0.2)`.

    python benchmarks/advice.py orders.csv.gz --cache peer-results

Each peer's hyperparameters are those of its grid with the highest recall at the cutoff before. Time decay weights a
link by 0.5^(age / half_life) on the target side, and by 0.5^(age / profile_half_life) in the user's own profile.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from irspack import IALSRecommender
from numpy.typing import NDArray
from scipy import linalg, sparse, stats

import recsim
from recsim.data.splitting import split
from recsim.simulation.ages import Ages

type Grid = dict[str, tuple[float, ...]]
type Models = Iterator[tuple[dict[str, float], Callable[[NDArray], NDArray]]]  # hyperparameters, and score(users)

DATASETS = ("movielens", "santa-barbara", "reno", "movietweetings", "ciao")
LIST_LENGTH, SPLIT, BATCH_SIZE = 10, recsim.Latest(0.2), 256
MAX_EASE_ITEMS = 6000  # of highest recent degree
DECAY_GRID = {"half_life": (0.01, 0.03, 0.1, 0.3, math.inf), "profile_half_life": (0.1, 0.3, math.inf)}


def weight_links(training: recsim.Network, half_life: float) -> sparse.csr_matrix:
    """Return the link matrix with time decay. The minimum weight keeps a dormant user's profile from vanishing."""
    weights = np.maximum(0.5 ** (Ages(training).values / half_life), 1e-9).astype(np.float32)
    return sparse.csr_matrix((weights, training.indices, training.indptr), training.links.shape)


def expand_grid(grid: Grid, *names: str) -> list[dict[str, float]]:
    """Return every combination of the values of the hyperparameters `names`."""
    return [dict(zip(names, values, strict=True)) for values in product(*(grid[name] for name in names))]


def fit_popularity(training: recsim.Network, grid: Grid) -> Models:
    for half_life in grid["half_life"]:
        degrees = np.asarray(weight_links(training, half_life).sum(axis=0))

        def score_users(users: NDArray, degrees: NDArray = degrees) -> NDArray:
            return degrees.repeat(len(users), axis=0)

        yield {"half_life": half_life}, score_users


def fit_rp3beta(training: recsim.Network, grid: Grid) -> Models:
    item_degrees, user_degrees = (d.astype(np.float32) for d in (training.item_degrees, training.user_degrees))
    to_users = sparse.diags(1 / user_degrees) @ training.links @ sparse.diags(1 / item_degrees)
    for options in expand_grid(grid, "beta", "half_life", "profile_half_life"):
        profiles = weight_links(training, options["profile_half_life"])
        to_items = sparse.diags(item_degrees ** -options["beta"]) @ weight_links(training, options["half_life"]).T

        def score_users(users: NDArray, profiles: Any = profiles, to_items: Any = to_items) -> NDArray:
            return (to_items @ (to_users @ profiles[users].T).toarray()).T

        yield options, score_users


def fit_ease(training: recsim.Network, grid: Grid) -> Models:
    """Regress the decayed links on the plain links, with a zero diagonal."""
    items = np.argsort(-Ages(training).recent_degrees(0.3), kind="stable")[:MAX_EASE_ITEMS]
    links = training.links[:, items].astype(np.float32)
    for regularization in grid["regularization"]:
        gram = (links.T @ links).toarray() + regularization * np.eye(len(items), dtype=np.float32)
        inverse = np.ascontiguousarray(linalg.inv(gram, assume_a="pos"))
        projections = links @ inverse
        for half_life in grid["half_life"]:
            weights = (weight_links(training, half_life)[:, items].T.tocsr() @ projections).T
            weights = np.ascontiguousarray(weights - inverse * (weights.diagonal() / inverse.diagonal()))
            for profile_half_life in grid["profile_half_life"]:
                profiles = weight_links(training, profile_half_life)[:, items]

                def score_users(users: NDArray, profiles: Any = profiles, weights: NDArray = weights) -> NDArray:
                    scores = np.full((len(users), training.n_items), -np.inf, np.float32)
                    scores[:, items] = profiles[users] @ weights
                    return scores

                options = {"half_life": half_life, "profile_half_life": profile_half_life}
                yield {"regularization": regularization} | options, score_users


def fit_ials(training: recsim.Network, grid: Grid) -> Models:
    """A link's confidence is its decay weight, scaled to a mean of 1."""
    for options in expand_grid(grid, "factors", "alpha0", "regularization", "half_life"):
        links = weight_links(training, options["half_life"])
        model = IALSRecommender(
            links / links.data.mean(),
            n_components=int(options["factors"]),
            alpha0=options["alpha0"],
            reg=options["regularization"],
            train_epochs=8,
            n_threads=1,
        )
        with redirect_stdout(None):  # irspack prints a progress bar
            model.learn()
        yield options, model.get_score


PEERS: dict[str, tuple[Callable[[recsim.Network, Grid], Models], Grid]] = {
    "recent popularity": (fit_popularity, {"half_life": (0.003, 0.01, 0.03, 0.1, 0.3, math.inf)}),
    "RP3beta": (fit_rp3beta, {"beta": (0, 0.25, 0.5), **DECAY_GRID}),
    "EASE": (fit_ease, {"regularization": (100, 500, 2500), **DECAY_GRID}),
    "iALS": (
        fit_ials,
        {"factors": (8, 32), "alpha0": (0.03, 0.3), "regularization": (0.01, 0.1), "half_life": (0.03, 0.1, 0.3)},
    ),
}


def measure_recall(score: Callable[[NDArray], NDArray], training: recsim.Network, probe: recsim.Network) -> float:
    """Return the fraction of the probe links that are among their users' top unlinked items."""
    training_links, probe_links = training.links, probe.links
    probe_users, hit_count = np.flatnonzero(probe.user_degrees), 0
    for users in np.array_split(probe_users, len(probe_users) // BATCH_SIZE + 1):
        scores = np.array(score(users), order="C")
        scores[training_links[users].nonzero()] = -np.inf
        top_items = np.argpartition(-scores, LIST_LENGTH)[:, :LIST_LENGTH]
        hit_count += probe_links[users[:, None], top_items].sum()
    return float(hit_count / probe.n_links)


def search_grid(peer: str, grid: Grid, net: recsim.Network) -> list[tuple[float, dict[str, float]]]:
    """Return the recall at the latest cutoff of `net`, and the hyperparameters, of each point of `grid`."""
    training, probe = split(net, SPLIT)
    return [(measure_recall(score, training, probe), options) for options, score in PEERS[peer][0](training, grid)]


def evaluate_peer(peer: str, net: recsim.Network, search: Callable[..., Any]) -> float:
    """Return the recall at the latest cutoff, with the hyperparameters that were best at the cutoff before."""
    _, options = max(search(peer, PEERS[peer][1], split(net, SPLIT)[0]), key=lambda result: result[0])
    return search(peer, {name: (value,) for name, value in options.items()}, net)[0][0]


def evaluate_candidate(net: recsim.Network, recommender: Any, policy: Any) -> float:
    """Return the recall of one round of recommendations at the latest cutoff."""
    state = recsim.final_state(net, recommender, policy, 0, SPLIT, audience=recsim.Selective(), slots=LIST_LENGTH)
    return state.offers["wanted"].sum() / state.probe.n_links


def compare_with_peers(net: recsim.Network, search: Callable[..., Any]) -> pd.Series:
    """Return each recall ÷ mass diffusion's, and the advice's ÷ the best peer's."""
    chosen = recsim.advise(net).chosen["most_found"]
    recalls = pd.Series({peer: evaluate_peer(peer, net, search) for peer in PEERS})
    recalls["advice"] = evaluate_candidate(net, chosen.recommender, chosen.policy)
    ratios = recalls / evaluate_candidate(net, recsim.Diffusion(), recsim.ARL(1))
    ratios["advice ÷ best peer"] = ratios["advice"] / ratios[list(PEERS)].max()
    return ratios


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="further logs, each with a time column")
    parser.add_argument("--cache", help="a directory in which to keep the peers' results")
    arguments = parser.parse_args()
    logs = {name: recsim.load(name) for name in DATASETS}
    logs |= {file: recsim.load(file, time=True, drop_missing=True) for file in arguments.files}
    search = joblib.Memory(arguments.cache, verbose=0).cache(search_grid)
    table = pd.DataFrame({name: compare_with_peers(net, search) for name, net in logs.items()}).T
    table.loc["geometric mean"] = stats.gmean(table)
    print(table.round(3).to_string())


if __name__ == "__main__":
    run_benchmark()
