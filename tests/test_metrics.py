from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from irspack import DenseSLIMRecommender, Evaluator
from networks import ALGORITHMS, TOY, from_text, make_random_network, networks, select_algorithm, to_dense

import recsim
from recsim.metrics import NDCG, Homogenization, InterUserDiversity, Novelty, Recall


@pytest.fixture
def fixed_split(require_dataset):
    """MovieLens, with the links whose user id + film id is a multiple of 10 as the probe."""
    require_dataset("movielens")
    net = recsim.load("movielens")
    is_probe = (net.users[net.user_indices] + net.items[net.indices]).astype(int) % 10 == 0
    return net.keep(~is_probe), net.keep(is_probe)


def compute_top_k_metrics(is_relevant, k):
    """Return recall and nDCG of one ranking without ties."""
    discounts = 1 / np.log2(np.arange(len(is_relevant))[:k] + 2)
    return is_relevant[:k].sum() / is_relevant.sum(), is_relevant[:k] @ discounts / discounts[: is_relevant.sum()].sum()


def test_metrics_toy_match_hand_calculation():
    # Ann's ranking is C, E, D. With one slot, Ann gets C, Bob D, Cy A, and Di A or C.
    state = recsim.final_state(TOY, steps=0, probe=from_text(Ann="DE"))
    assert [Recall(k)(state) for k in (1, 2, 3, 10**12)] == [0, 0.5, 1, 1]
    assert NDCG(2)(state) == pytest.approx((1 / np.log2(3)) / (1 + 1 / np.log2(3)))
    assert Novelty()(state) == pytest.approx((1 + 2 + 1 + 1) / 4)
    assert InterUserDiversity()(state) == pytest.approx(1 - 1 / 6)
    assert Homogenization()(state) == pytest.approx((2 / 3 + 2 / 3 + 1 / 2 + 1 / 3) / 4)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=5), st.integers(1, 6))
def test_recall_and_ndcg_ties_equal_mean_over_all_orders(items, k):
    scores, is_relevant = map(np.array, zip(*items, strict=True))
    is_relevant[0] = True
    training, probe = (recsim.Network.from_matrix([row]) for row in ([*0 * scores, 1], [*is_relevant, 0]))
    state = recsim.final_state(training, lambda links: lambda users: [[*scores, 9]], steps=0, probe=probe)
    orders = [list(order) for order in permutations(range(len(scores))) if (np.diff(scores[list(order)]) <= 0).all()]
    expected = np.mean([compute_top_k_metrics(is_relevant[order], k) for order in orders], axis=0)
    assert [Recall(k)(state), NDCG(k)(state)] == pytest.approx(expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(net=networks, k=st.sampled_from([1, 20]))
def test_recall_each_algorithm_matches_reference(algorithm, net, k):
    with select_algorithm(algorithm):
        state = recsim.final_state(net, steps=2, probe=0.3)
        scores = recsim.Diffusion()(state.network)(np.arange(net.n_users))
    recalls = []
    for row, is_candidate, is_probe in zip(
        scores, to_dense(state.network) == 0, to_dense(state.probe) > 0, strict=True
    ):
        relevant_scores, row = row[is_candidate & is_probe, None], row[is_candidate]
        if len(relevant_scores):
            higher_counts, tie_counts = (row > relevant_scores).sum(axis=1), (row == relevant_scores).sum(axis=1)
            recalls.append(np.clip((k - higher_counts) / tie_counts, 0, 1).mean())
    assert Recall(k)(state) == pytest.approx(np.mean(recalls) if recalls else np.nan, nan_ok=True)


def test_recall_constant_scorer_gets_chance():
    training, probe = from_text(a="A", b="BCDEFGHIJK"), from_text(a="BC")
    state = recsim.final_state(training, lambda links: lambda users: np.ones((len(users), 11)), steps=0, probe=probe)
    assert Recall(3)(state) == pytest.approx(3 / 10)


def test_diversity_metrics_match_pairwise_definitions(monkeypatch):
    monkeypatch.setattr(recsim.metrics, "MAX_PAIR_COUNT", 500)
    state = recsim.final_state(make_random_network(density=0.03), steps=1, slots=3)
    lists = state.offers.groupby("user")["item"].agg(set)
    assert InterUserDiversity()(state) == pytest.approx(
        1 - np.mean([len(a & b) / 3 for a, b in combinations(lists, 2)])
    )
    links = state.network.to_frame().groupby("user")["item"].agg(set)
    maxima = [max(len(a & b) / len(a | b) for b in links if b is not a) for a in links]
    assert Homogenization()(state) == pytest.approx(np.mean(maxima))


@pytest.mark.parametrize("metric", [Recall(), NDCG(), Novelty(), InterUserDiversity()], ids=repr)
def test_metric_with_nothing_to_average_is_nan(metric):
    assert np.isnan(metric(recsim.final_state(from_text(a="x"), steps=0, probe=0)))


def test_simulate_measure_every_skips_other_steps():
    options = {"net": make_random_network(), "steps": 7, "measures": {"recall": Recall(5)}}
    expected, actual = recsim.simulate(**options), recsim.simulate(**options, measure_every=3)
    assert actual["recall"].dropna().equals(expected["recall"][[0, 3, 6]])
    assert actual["rs"].equals(expected["rs"])
    assert recsim.long_term(actual, since=0.4)["recall"][0] == expected["recall"][[3, 6]].mean()


# From an independent implementation.
@pytest.mark.parametrize(
    ("recommender", "recall", "ndcg"),
    [
        ("Diffusion", 0.3103, 0.2164),
        ("EASE(200)", 0.3206, 0.2121),
        ("RP3beta(0.5)", 0.3478, 0.2450),
        ("PureSVD(16)", 0.2864, 0.1849),
    ],
)
def test_metrics_movielens_step_0_match_independent_implementation(fixed_split, recommender, recall, ndcg):
    state = recsim.final_state(fixed_split[0], recommender, steps=0, probe=fixed_split[1])
    assert [Recall(20)(state), NDCG(20)(state)] == pytest.approx([recall, ndcg], abs=0.001)


@pytest.mark.slow
def test_recall_movielens_long_term_matches_independent_implementation(require_dataset):
    require_dataset("movielens")
    policies = {"1": "ARL(1)", "20": "ARL(20)", "300": "ARL(300)", "proportional": "Proportional"}
    options = {"measures": {"recall": Recall(20)}, "measure_every": 100, "n_jobs": 1, "progress": False}
    runs = recsim.sweep(recsim.load("movielens"), policies, seeds=1, **options)
    assert runs.query("step == 0")["recall"].mean() == pytest.approx(0.317, abs=0.015)
    means = runs.query("step in [300, 400, 500]").groupby("policy", sort=False)[["rs", "recall"]].mean()
    assert means["rs"].tolist() == pytest.approx([0.418, 0.375, 0.255, 0.235], abs=0.015)
    assert means["recall"].tolist() == pytest.approx([0.091, 0.148, 0.044, 0.146], abs=0.015)


def test_ease_scores_and_metrics_match_irspack(fixed_split):
    training, probe = fixed_split
    model, users = DenseSLIMRecommender(training.links, reg=200).learn(), np.arange(training.n_users)
    np.testing.assert_allclose(recsim.EASE(200)(training.links)(users), model.get_score(users), atol=1e-4)
    expected = Evaluator(probe.links, cutoff=20, n_threads=1).get_score(model)
    state = recsim.final_state(training, recsim.EASE(200), steps=0, probe=probe)
    assert [Recall(20)(state), NDCG(20)(state)] == pytest.approx([expected["recall"], expected["ndcg"]], abs=1e-4)
