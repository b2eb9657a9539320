"""Audiences, slots, temporal splits, and the policies that use link ages."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import TOY, add_times, from_text, make_random_network, make_trending_log, parse_log, to_dense
from pandas.testing import assert_frame_equal

import recsim
from recsim import ARL, Blend, Diffusion, Latest, Network, Obedient, Popularity, Proportional, Selective, Trending

REPLAY = {"audience": Selective(), "probe": Latest(0.2), "slots": 5, "steps": 10}
assert_identical = partial(assert_frame_equal, check_exact=True)


def list_pairs(net):
    return [" ".join(pair) for pair in net.to_frame()[["user", "item"]].to_numpy()]


@settings(max_examples=25)
@given(*map(st.sampled_from, ([1, 5, 70], [2, 9, 70], [1, 3], [1, 4], [False, True])), st.integers(0, 99))
def test_evolve_replay_matches_reference(user_count, item_count, n, slots, is_trending, seed):
    training, probe = recsim.split(add_times(make_random_network(user_count, item_count, 0.3, seed), seed), 0.3, seed)
    noise = np.random.RandomState(seed).random_sample((user_count, item_count)) / 100  # breaks all ties

    def compute_scores(A):
        return reference.compute_scores(A, 1, 1, 0) + noise

    def fit_recommender(links):
        return compute_scores(links.toarray().astype(float)).__getitem__

    policy, n = (Trending(), 1) if is_trending else (ARL(n), n)
    rescore = (lambda A: reference.apply_trending(compute_scores(A), training)) if is_trending else compute_scores
    expected = reference.run_replay(to_dense(training), to_dense(probe), rescore, n, slots, rounds=3)
    states = recsim.evolve(training, fit_recommender, policy, 3, probe, audience=Selective(), slots=slots)
    for state, (pairs, metrics) in zip(states, expected, strict=True):
        assert list(zip(state.recommendations.users, state.recommendations.items, strict=True)) == pairs
        if is_trending:  # ranks precede the policy
            del metrics["rs"], metrics["rs_classic"]
        assert {name: state.measures[name] for name in metrics} == pytest.approx(metrics, nan_ok=True)


def test_evolve_toy_replay_matches_hand_calculation():
    # Ann's ranking is C, E, D, and E is her probe link.
    states = list(recsim.evolve(TOY, steps=3, probe=from_text(Ann="E"), audience=Selective()))
    offers = pd.concat(state.offers for state in states).query("user == 'Ann'")
    assert offers[["item", "slot", "wanted", "taken"]].to_numpy().tolist() == [
        ["C", 1, False, False],
        ["E", 1, True, True],
        ["D", 1, False, False],
    ]
    assert [state.measures["held"] for state in states] == [0, 0, 1, 1]
    assert [state.network.n_links for state in states] == [10, 10, 11, 11]
    assert states[1].probe_ranks.to_numpy().tolist() == [["Ann", "E", 2, False]]  # a rejection changes no rank
    assert states[2].probe_ranks["rank"].isna().all()
    assert np.isnan(states[0].measures["exposure_gini"])
    # By the end, each user has had each of their unlinked items once: A 2, B 0, C 2, D 3 and E 3 times in all.
    assert states[3].measures["exposure_gini"] == pytest.approx(recsim.gini([2, 0, 2, 3, 3]))
    assert states[3].measures["offered"] == 4 / 5


def test_split_latest_matches_hand_calculation():
    net = parse_log("a x 1", "a x 9", "b y 2", "b x 3", "a y 5", "c x 5", "b z 6")  # "a x 9" repeats a link
    for latest in Latest(1 / 3), Latest(0.5), Latest(since="2020-01-04"), Latest(since=pd.Timestamp("2020-01-05")):
        training, probe = recsim.split(net, latest)
        assert (list(training.users), list(training.items)) == (["a", "b"], ["x", "y"])
        assert (list_pairs(training), list_pairs(probe)) == (["a x", "b x", "b y"], ["a y"])
        assert probe.rows == {"left out": 2}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: recsim.split(TOY, Latest()), "needs a network with times"),
        (lambda: recsim.simulate(TOY, policy=Trending()), "needs a network with times"),
        (lambda: recsim.simulate(TOY, policy=Blend()), "needs a network with times"),
        (lambda: recsim.simulate(TOY, lambda links, ages: None), "needs a network with times"),
        (lambda: Latest(0.2, since="2020-01-01"), "not both"),
        (lambda: Latest(since="01/02/2020"), "since must be a date"),
        (lambda: recsim.split(add_times(TOY), Latest(since=5)), "since must be a date"),
        (lambda: recsim.split(add_times(TOY), Latest(since="2031-01-01")), "no link from then on"),
        (lambda: recsim.split(parse_log("a x 1", "b x 1", "b y 1"), Latest()), "no link before it"),
        (lambda: Selective(accept=2), "accept"),
        (lambda: Obedient(forget="no"), "forget"),
        (lambda: recsim.simulate(TOY, slots=0), "slots"),
        (lambda: recsim.simulate(TOY, audience=Selective), "instance"),
        (lambda: recsim.simulate(TOY, audience=lambda offers: offers.draws), "audience <lambda> .* got float64"),
        (lambda: recsim.simulate(TOY, measures={"rs": len}), "'rs' is the name of a built-in"),
        (lambda: recsim.simulate(TOY, measures={"all": lambda state: state.ranks}), "'all' must return one number"),
    ],
)
def test_replay_invalid_argument_error_names_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("audience", [Selective(0.5), Selective(0.5, forget=True), lambda offers: offers.draws < 0.5])
@pytest.mark.parametrize("policy", [ARL(2), Proportional(), lambda block: block.scores.argmax(axis=1)])
def test_evolve_selective_audience_gets_no_item_twice(audience, policy):
    states = recsim.evolve(
        make_random_network(20, 30), policy=policy, steps=12, audience=audience, slots=3, reliance=0.7
    )
    offers = pd.concat(state.offers for state in states)
    assert not offers.duplicated(["user", "item"]).any()
    assert offers.query("not wanted")["taken"].mean() == pytest.approx(0.5, abs=0.07)


def test_step_forget_removes_one_old_link_per_new_link():
    net = Network.from_matrix([[1, 1, 1, 1, 0, 0, 0, 0]] * 3000 + [[1] + [0] * 7])
    links = to_dense(recsim.final_state(net, Popularity(), steps=1, probe=0, slots=3).network)
    assert links.sum(axis=1).tolist() == [4] * 3000 + [3]
    assert links[:3000].mean(axis=0) == pytest.approx([0.25] * 4 + [0.75] * 4, abs=0.03)
    assert links[-1].tolist() == [0, 1, 1, 1, 0, 0, 0, 0]
    state = recsim.final_state(net, steps=1, probe=0, slots=3, audience=Obedient(forget=False))
    assert (state.measures["retained"], state.network.n_links) == (1, net.n_links + 3 * 3001)


@pytest.mark.parametrize("policy", [ARL(3), Trending(), Blend(0.5), Proportional()], ids=repr)
def test_simulate_threads_wrapping_and_resuming_give_same_bits(policy):
    net, options = make_trending_log(users=200, rows=2000), REPLAY | {"audience": Selective(0.1, forget=True)}
    expected = recsim.simulate(net, policy=policy, **options, threads=1)
    assert_identical(recsim.simulate(net, policy=policy, **options, threads=3), expected)
    state = recsim.final_state(net, policy=policy, **options | {"steps": 4})
    assert_identical(recsim.simulate(state, steps=6), expected[4:].reset_index(drop=True))
    # Wrapped, Blend normalises again for each slot, and Proportional's order of items includes the unknown ones.
    if isinstance(policy, ARL | Trending):
        assert_identical(recsim.simulate(net, policy=lambda block: policy(block), **options), expected)


def test_ages_match_hand_calculation_and_hide_probe_times():
    net, received_ages = parse_log("a x 1", "b y 2", "b x 3", "c z 3", "a y 8", "c x 9"), []

    def fit_recommender(links, ages):
        received_ages.append(ages.tolist())
        return Diffusion()(links)

    def select_items(block):
        assert block.ages.values.tolist() == [0.75, 0, 0.5, 0]
        assert block.ages.recent_degrees(0.25).tolist() == [1 / 8 + 1, 1 / 4, 1]
        return ARL(1)(block)

    recsim.simulate(net, fit_recommender, select_items, 1, Latest(since="2020-01-05"), audience=Selective(), slots=2)
    assert received_ages == [[0.75, 0, 0.5, 0], [0.75, 0, 0, 0.5, 0, 0]]  # the two accepted links have age 0


@pytest.mark.parametrize("policy", [ARL(1), Trending(), Blend()], ids=repr)
def test_final_state_first_round_is_independent_of_later_links(policy):
    net, options = make_trending_log(), REPLAY | {"probe": Latest(since=800), "steps": 0}
    is_later = net.times >= 800
    users = np.where(is_later, net.user_indices // 2, net.user_indices)
    items = np.where(is_later, 239 - net.indices, net.indices)
    times = np.where(is_later, 2000 - net.times, net.times)
    altered = Network.from_codes(net.users, net.items, users, items, times=times)
    expected, actual = (recsim.final_state(log, policy=policy, **options).offers for log in (net, altered))
    assert_identical(actual[["user", "item", "slot"]], expected[["user", "item", "slot"]])
    assert not actual["wanted"].equals(expected["wanted"])


def test_simulate_custom_metrics_become_columns():
    measures = {"links": lambda state: state.network.n_links, "double": lambda state: 2 * state.measures["held"]}
    options = {"steps": 2, "probe": from_text(Ann="E"), "audience": Selective(), "measures": measures}
    assert recsim.simulate(TOY, **options)[["links", "double"]].to_numpy().tolist() == [[10, 0], [10, 0], [11, 2]]
    runs = recsim.sweep(TOY, seeds=2, n_jobs=1, progress=False, **options)
    assert recsim.long_term(runs, since=0.5)["links"].tolist() == [10.5, 10.5]


def test_sample_thin_and_split_keep_times():
    def index_times(net):
        return net.to_frame().assign(time=net.times).set_index(["user", "item"])["time"]

    net = add_times(make_random_network())
    training, probe = recsim.split(net)
    for subset in recsim.sample(net, 20), recsim.thin(net, 99), recsim.split(training, replace(probe, times=None))[0]:
        assert index_times(subset).equals(index_times(net)[index_times(subset).index])


# From an independent implementation: the split's sizes, then `held` and `exposure_gini` of the four CANDIDATES.
CANDIDATES = [
    (Diffusion(), ARL()),
    (Diffusion(), Trending()),
    (Diffusion(0.3), Trending()),
    (Popularity(), Trending(1)),
]
EXPECTED = {
    "movielens": ((753, 1376, 44300, 1459, 90), [0.257, 0.274, 0.275, 0.251], [0.924, 0.922, 0.910, 0.950]),
    "santa-barbara": ((7882, 2251, 52352, 7362, 2606), [0.167, 0.198, 0.204, 0.223], [0.862, 0.874, 0.797, 0.977]),
    "reno": ((11759, 4126, 101128, 16444, 4927), [0.131, 0.152, 0.150, 0.157], [0.873, 0.884, 0.789, 0.988]),
    "movietweetings": ((13065, 7369, 58217, 8800, 3060), [0.296, 0.316, 0.311, 0.316], [0.885, 0.899, 0.846, 0.993]),
}
PROPORTIONAL_RATIOS = {"movielens": 0.45, "santa-barbara": 0.52, "movietweetings": 0.44}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_replay_dated_logs_match_independent_implementation(name, require_dataset):
    require_dataset(name)
    net, (sizes, recalls, ginis) = recsim.load(name), EXPECTED[name]
    training, probe = recsim.split(net, Latest(0.2))
    probe_user_count = np.count_nonzero(probe.user_degrees)
    assert (training.n_users, training.n_items, training.n_links, probe.n_links, probe_user_count) == sizes
    metrics = pd.DataFrame(recsim.final_state(net, *candidate, **REPLAY).measures for candidate in CANDIDATES)
    assert metrics["held"].tolist() == pytest.approx(recalls, abs=0.004)
    assert metrics["exposure_gini"].tolist() == pytest.approx(ginis, abs=0.005)
    if name in PROPORTIONAL_RATIOS:
        recall = recsim.final_state(net, policy=Proportional(), **REPLAY).measures["held"]
        assert recall / metrics["held"][0] == pytest.approx(PROPORTIONAL_RATIOS[name], abs=0.05)
