"""The contracts that every built-in recommender and policy meets."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from networks import ALGORITHMS, add_times, make_trending_log, networks, select_algorithm, to_dense
from scipy import sparse

import recsim
from recsim import ARL, Blend, Block, Diffusion, ItemCF, Popularity, Proportional, TopL, Trending, UserCF
from recsim.simulation import plugins
from recsim.simulation.ages import Ages

FORMULAS = {
    Diffusion(): lambda A: reference.compute_scores(A, 1, 1, 0),
    Diffusion(0.8): lambda A: reference.compute_scores(A, 0.2, 1, 0.8),
    UserCF(): lambda A: reference.compute_scores(A, 0, 0.5, 0),
    ItemCF(): lambda A: reference.compute_scores(A, 0.5, 0, 0.5),
    recsim.RP3beta(0.6): lambda A: reference.compute_scores(A, 1, 1, 0.6),
    Popularity(): lambda A: np.tile(A.sum(axis=0), (len(A), 1)),
}
LAPACK_FORMULAS = {
    recsim.EASE(5): lambda A: reference.compute_ease_scores(A, 5),
    recsim.PureSVD(3): lambda A: reference.compute_svd_scores(A, 3),
}
RANKER = recsim.LinearRanker(np.linspace(-0.3, 0.9, 9), np.linspace(0.2, -0.1, 9))
POLICIES = [ARL(1), ARL(20), TopL(20), Proportional(), Proportional(0), Trending(), Blend()]
POLICIES += [recsim.MMR(), recsim.MMR(0), recsim.EpsilonGreedy(0.3)]


def make_block(scores, draws, degrees=None, initial_degrees=None):
    ones = np.ones(scores.shape[1], int)
    network = add_times(recsim.Network.from_matrix(np.ones(scores.shape))) if scores.size < 10_000 else None
    return Block(
        scores,
        ones if degrees is None else degrees,
        ones if initial_degrees is None else initial_degrees,
        draws,
        np.arange(len(scores)),
        network and Ages(network),
        network,
    )


def measure_frequencies(policy, scores, **degrees):
    """Return each item's selection frequency over an even grid of draws."""
    draws = (np.arange(6000) + 0.5) / 6000
    items = policy(make_block(np.tile(np.array(scores, np.float32), (6000, 1)), draws, **degrees))
    return pytest.approx(np.bincount(items, minlength=len(scores)) / 6000, abs=1e-3)


def test_contracts_cover_every_builtin():
    recommenders = [*FORMULAS, *LAPACK_FORMULAS, RANKER]
    assert {type(recommender) for recommender in recommenders} == set(plugins.BUILTIN_TYPES["recommender"])
    assert {type(policy) for policy in POLICIES} == set(plugins.BUILTIN_TYPES["policy"])


@pytest.mark.parametrize("recommender", FORMULAS, ids=repr)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(net=networks)
def test_recommender_any_network_matches_formula(recommender, algorithm, net):
    links = net.links
    with select_algorithm(algorithm):
        score = recommender(links)
    scores, subset = score(np.arange(net.n_users)), np.arange(net.n_users)[::-2]
    np.testing.assert_allclose(scores, FORMULAS[recommender](to_dense(net)), rtol=1e-5)
    assert (score(subset) == scores[subset]).all()
    assert score([]).shape == (0, net.n_items)
    assert (links != net.links).nnz == 0


@pytest.mark.parametrize("recommender", LAPACK_FORMULAS, ids=repr)
@given(net=networks)
def test_lapack_recommender_any_network_matches_formula(recommender, net):
    links, subset = net.links, np.arange(net.n_users)[::-2]
    singular_values = np.append(np.linalg.svd(to_dense(net), compute_uv=False), [0, 0, 0])
    assume(singular_values[2] - singular_values[3] > 0.01 or singular_values[2] < 1e-9)  # the truncation is unique
    score, expected = recommender(links), LAPACK_FORMULAS[recommender](to_dense(net))
    np.testing.assert_allclose(score(np.arange(net.n_users)), expected, atol=2e-3)
    np.testing.assert_allclose(score(subset), expected[subset], atol=2e-3)
    assert (score(subset)[:, net.item_degrees == 0] == 0).all()
    assert score([]).shape == (0, net.n_items)
    assert (links != net.links).nnz == 0


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(net=networks)
def test_linear_ranker_any_network_matches_formula(algorithm, net):
    links, ages, subset = net.links, Ages(add_times(net)).values, np.arange(net.n_users)[::-2]
    with select_algorithm(algorithm):
        score = RANKER(links, ages)
    scores, age_matrix = score(np.arange(net.n_users)), sparse.csr_matrix((ages, net.indices, net.indptr), links.shape)
    expected = reference.compute_ranker_scores(to_dense(net), age_matrix.toarray(), RANKER.weights, RANKER.slopes)
    np.testing.assert_allclose(scores, expected, rtol=1e-4)
    assert (score(subset) == scores[subset]).all()
    assert score([]).shape == (0, net.n_items)
    assert (links != net.links).nnz == 0


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@given(
    item_count=st.sampled_from([1, 2, 63, 64, 65, 300]),
    dtype=st.sampled_from([np.float32, np.float64]),
    distribution=st.sampled_from(["normal", "ties", "negative", "zeros", "extreme"]),
    seed=st.integers(0, 999),
)
def test_policy_any_scores_selects_one_candidate_per_user(policy, item_count, dtype, distribution, seed):
    rng, limits = np.random.RandomState(seed), np.finfo(dtype)
    x = rng.normal(size=(20, item_count))
    extreme = rng.choice([limits.min, limits.max, limits.smallest_subnormal, -0.0, 0.0, 1, -1], x.shape)
    distributions = {"normal": x, "ties": x.round(), "negative": -np.abs(x), "zeros": x * (x > 1), "extreme": extreme}
    is_masked = rng.random_sample(x.shape) < 0.3
    is_masked[:, rng.randint(item_count)] = False
    scores = np.where(is_masked, -np.inf, distributions[distribution]).astype(dtype)
    draws = np.concatenate([[0, 1 - 2**-53], rng.random_sample(18)])
    block = make_block(scores.copy(), draws)
    multiplies_scores = isinstance(policy, Proportional | Trending | Blend)
    if multiplies_scores and scores.max() <= 0 and ((scores < 0) & (scores > limits.min)).any():
        with pytest.raises(ValueError, match="none is positive"):
            policy(block)
        return
    items = policy(block)
    assert (block.scores == scores).all()
    assert items.shape == (20,)
    assert not is_masked[np.arange(20), items].any()
    reversed_block = block._replace(scores=scores[::-1], draws=draws[::-1], users=block.users[::-1])
    assert (policy(reversed_block)[::-1] == items).all()  # users are independent
    for row, row_mask, item in zip(scores, is_masked, items, strict=True):
        if isinstance(policy, ARL):
            assert item in reference.list_items_at_rank(row_mask, row, policy.n)
        if isinstance(policy, TopL):
            assert (row > row[item]).sum() < policy.L


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(net=networks, n=st.sampled_from([1, 3, 40, 500]), slots=st.sampled_from([1, 4]))
def test_step_each_algorithm_ranks_and_selects_like_reference(algorithm, net, n, slots):
    with select_algorithm(algorithm):
        state = recsim.final_state(net, policy=ARL(n), steps=1, probe=0.3, slots=slots)
        scores = Diffusion()(state.network.links)(np.arange(net.n_users))
    is_masked, offers = to_dense(state.network), state.recommendations
    expected = reference.compute_ranking_scores(is_masked, to_dense(state.probe), scores)
    np.testing.assert_allclose([state.measures["rs"], state.measures["rs_classic"]], expected)
    expected_counts = np.minimum(net.n_items - state.network.user_degrees, slots) * is_masked.any(axis=1)
    assert (np.bincount(offers.users, minlength=net.n_users) == expected_counts).all()
    for user, item in zip(offers.users, offers.items, strict=True):
        assert item in reference.list_items_at_rank(is_masked[user], scores[user], n)
        is_masked[user, item] = 1


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(
    net=networks,
    policy=st.sampled_from([*POLICIES, ARL(500), TopL(2**31), Blend(0)]),
    audience=st.sampled_from([recsim.Obedient(), recsim.Selective(0.3)]),
    slots=st.sampled_from([1, 5]),
    refit_every=st.sampled_from([1, 3]),
)
def test_evolve_wrapped_builtins_give_same_bits(algorithm, net, policy, audience, slots, refit_every):
    # Called once for each slot, these would normalise over the remaining candidates. They still get dense scores.
    is_normalised = slots > 1 and (isinstance(policy, Blend) or policy == recsim.MMR())
    options = {"audience": audience, "slots": slots, "refit_every": refit_every}
    with select_algorithm(algorithm):
        direct = recsim.evolve(add_times(net), Diffusion(), policy, 3, 0.3, **options)
        wrappers = lambda links: Diffusion()(links), policy if is_normalised else lambda block: policy(block)
        wrapped = recsim.evolve(add_times(net), *wrappers, 3, 0.3, **options)
        for expected, actual in zip(direct, wrapped, strict=True):
            np.testing.assert_equal(actual.recommendations[:5], expected.recommendations[:5])
            np.testing.assert_equal(actual.ranks, expected.ranks)
    replace(actual.network), replace(actual.excluded_items)  # runs the validation that the loop skips


@pytest.mark.parametrize("policy", POLICIES, ids=repr)
@pytest.mark.parametrize(
    "changes",
    [
        {"scores": np.ones(4)},
        {"scores": np.ones((3, 0))},
        {"scores": np.full((3, 4), -np.inf)},
        {"scores": np.full((3, 4), np.nan)},
        {"draws": np.zeros(2)},
        {"draws": np.ones(3)},
        {"draws": np.full(3, np.nan)},
    ],
)
def test_policy_malformed_block_raises(policy, changes):
    with pytest.raises(ValueError, match=r"block\.(scores|draws)"):
        policy(make_block(np.ones((3, 4)), np.zeros(3))._replace(**changes))


@pytest.mark.parametrize("policy", [Proportional(), Trending(), Blend()], ids=repr)
def test_policy_more_scores_than_degrees_raises(policy):
    with pytest.raises(ValueError, match="900 items"):
        policy(make_block(np.ones((3, 4)), np.zeros(3))._replace(scores=np.ones((3, 900))))


@pytest.mark.parametrize("users", [[0], [0, 1, 7], [0.0, 1.0, 2.0]])
def test_blend_invalid_users_raises(users):
    with pytest.raises(ValueError, match=r"block\.users"):
        Blend()(make_block(np.ones((3, 4)), np.zeros(3))._replace(users=np.array(users)))


@pytest.mark.parametrize("recommender", [Diffusion(), Popularity()], ids=repr)
@pytest.mark.parametrize(
    ("attribute", "values"),
    [("indices", [0, 9, 1]), ("indices", [0, -1, 1]), ("indptr", [0, 9, 3]), ("indptr", [0, 9, 0]), ("indptr", [0, 3])],
)
def test_recommender_malformed_matrix_raises(recommender, attribute, values):
    links = sparse.csr_matrix([[1, 1], [0, 1]])
    setattr(links, attribute, np.array(values, np.int32))
    with pytest.raises(ValueError, match=r"ind(ex|ices|ptr)"):
        recommender(links)


def test_recommender_non_canonical_matrix_scores_like_canonical():
    links = sparse.csr_matrix(([1, 1, 1, 0, 1], [1, 0, 1, 0, 1], [0, 3, 5]), shape=(2, 2))
    assert (Diffusion()(links)([0, 1]) == Diffusion()(sparse.csr_matrix([[1, 1], [0, 1]]))([0, 1])).all()


def test_arl_ties_are_uniform():
    assert measure_frequencies(ARL(3), [1, 5, 1, -np.inf, 1, 0]) == [1 / 3, 0, 1 / 3, 0, 1 / 3, 0]


def test_topl_is_uniform_over_ranks():
    assert measure_frequencies(TopL(2), [1, 5, 1, -np.inf, 0]) == [0.25, 0.5, 0.25, 0, 0]
    assert measure_frequencies(TopL(50), [1, 5, -np.inf, 0]) == [1 / 3, 1 / 3, 0, 1 / 3]


def test_proportional_matches_hand_calculation():
    degrees = {"degrees": np.array([3, 0, 0, 0]), "initial_degrees": np.array([1, 0, 0, 0])}
    assert measure_frequencies(Proportional(2), [4, 3, -2, -np.inf], **degrees) == [0.25, 0.75, 0, 0]
    assert measure_frequencies(Proportional(2), [0, 0, -np.inf, 0], **degrees) == [1 / 3, 1 / 3, 0, 1 / 3]
    assert measure_frequencies(Proportional(0), np.arange(150)) == np.arange(150) / np.arange(150).sum()


def test_blend_matches_formula():
    net, policy, blocks = make_trending_log(users=30, items=40, rows=200), Blend(0.5, 1, 2, -1, -0.5), []
    recsim.final_state(net, policy=lambda block: blocks.append(block) or ARL(1)(block), steps=0, probe=0)
    block, ages, k = blocks[0], reference.compute_ages(net.times), net.item_degrees
    scores = np.maximum(block.scores, 0)
    lift = (
        scores / scores.sum(axis=1, keepdims=True) / (np.maximum(k, 1) / k.sum()) * net.user_degrees[block.users, None]
    )
    fast, slow = (np.bincount(net.indices, 0.5 ** (ages / half_life), 40) + 0.1 for half_life in (0.03, 0.3))
    first_link_ages = np.array([ages[net.indices == item].max(initial=0) for item in range(40)])
    item_prior = fast * slow**2 / np.maximum(k, 1) / np.sqrt(first_link_ages + 0.01)
    expected = np.where(block.scores > -np.inf, (lift + 2) * item_prior**0.5, -np.inf)
    assert policy(block).tolist() == expected.argmax(axis=1).tolist()


def test_epsilon_greedy_matches_hand_calculation():
    scores = [1, 5, -np.inf, 5, 0]
    assert measure_frequencies(recsim.EpsilonGreedy(0.2), scores) == [0.05, 0.45, 0, 0.45, 0.05]
    assert measure_frequencies(recsim.EpsilonGreedy(0), scores) == [0, 0.5, 0, 0.5, 0]
    assert measure_frequencies(recsim.EpsilonGreedy(1), scores) == [0.25, 0.25, 0, 0.25, 0.25]


@given(net=networks, weight=st.sampled_from([0, 0.5, 1]), shift=st.sampled_from([0, -2]))
def test_mmr_each_slot_maximises_marginal_relevance(net, weight, shift):
    A, scores = to_dense(net), np.random.RandomState(0).random_sample((net.n_users, net.n_items)) + shift
    norms = np.sqrt(np.maximum(A.sum(axis=0), 1))
    similarities = A.T @ A / np.outer(norms, norms)
    offers = recsim.final_state(
        net, lambda links: scores.__getitem__, recsim.MMR(weight), 0, 0, slots=4
    ).recommendations
    for user in np.unique(offers.users)[:10]:
        items, is_candidate = offers.items[offers.users == user], A[user] == 0
        assert len(items) == min(4, is_candidate.sum())
        best_score = scores[user, is_candidate].max()
        assert scores[user, items[0]] == best_score
        for slot in range(1, len(items)):
            is_candidate[items[:slot]] = False
            values = weight * scores[user] / abs(best_score) - (1 - weight) * similarities[items[:slot]].max(axis=0)
            assert is_candidate[items[slot]]
            assert values[items[slot]] == pytest.approx(values[is_candidate].max(), abs=1e-5)


def test_ease_too_many_items_error_names_memory():
    with pytest.raises(ValueError, match=r"at most 20,000 items, got 100,000, which would need 120\.0 GB"):
        recsim.simulate(recsim.Network.from_matrix(sparse.eye(20, 100_000)), recsim.EASE())
