import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from networks import TOY, from_text, make_random_network, networks, to_dense
from pandas.testing import assert_frame_equal

import recsim
from recsim import ARL, Diffusion, Network, Proportional, final_state, simulate


@given(networks, st.sampled_from([0, 0.3, 1]), st.sampled_from([1, 2, 7, 40, 500]), st.integers(0, 99))
def test_evolve_each_step_matches_reference(net, heat, n, seed):
    states = list(recsim.evolve(net, Diffusion(heat), ARL(n), steps=3, probe=0.2, seed=seed))
    training, probe = to_dense(states[0].network), to_dense(states[0].probe)
    assert (training + probe == to_dense(net)).all()
    assert probe.sum() == round(0.2 * net.n_links)
    for state, next_state in itertools.pairwise(states):
        A, next_A = to_dense(state.network), to_dense(next_state.network)
        S = Diffusion(heat)(state.network.links)(np.arange(net.n_users))
        np.testing.assert_allclose(S, reference.compute_scores(A, 1 - heat, 1, heat), rtol=1e-5)
        expected = reference.compute_metrics(A, training, probe, S, next_A)
        assert {name: state.measures[name] for name in expected} == pytest.approx(expected, nan_ok=True)
        assert next_A.max() == 1
        assert (next_A.sum(axis=1) == training.sum(axis=1)).all()
        assert next_state.network.links.has_canonical_format
        for u in range(net.n_users):
            added_items = np.flatnonzero(next_A[u] > A[u])
            assert len(added_items) == (0 < A[u].sum() < net.n_items)
            assert all(item in reference.list_items_at_rank(A[u], S[u], n) for item in added_items)


def test_simulate_toy_matches_hand_calculation():
    first_row = simulate(TOY, steps=0, probe=from_text(Ann="E")).iloc[0]
    expected = {"rs": 2 / 5, "rs_classic": 2 / 3, "chance": 2 / 5, "held": 0, "gini": 0.28, "hit_rate": 0}
    assert first_row[list(expected)].to_dict() == pytest.approx(expected)
    assert list(first_row.index) == ["step", *recsim.simulation.metrics.METRIC_NAMES]
    curve = simulate(TOY, policy=ARL(2), steps=1, probe=from_text(Ann="E"))
    assert curve["hit_rate"][0] == 1 / 4
    assert curve.loc[1, ["rs", "held", "retained"]].tolist() == pytest.approx([4.5 / 5, 1, 0.6])
    assert np.isnan(curve["rs_classic"][1])


def test_simulate_user_without_training_link_ranks_at_chance_and_gains_none():
    state = final_state(TOY, steps=3, probe=from_text(Ann="E", Eve="A"))
    assert (state.network.users[4], state.network.user_degrees[4]) == ("Eve", 0)
    assert simulate(TOY, steps=0, probe=from_text(Ann="E", Eve="A"))["rs"][0] == pytest.approx((2 / 5 + 3 / 5) / 2)


def test_final_state_user_with_every_item_keeps_them():
    assert to_dense(final_state(from_text(a="xyz", b="x"), steps=5, probe=0).network)[0].tolist() == [1, 1, 1]


def test_arl_n_over_candidate_count_selects_last_item():
    links = final_state(TOY, policy=ARL(10**30), steps=1, probe=0).network.to_frame()
    assert "D" in links.query("user == 'Ann'")["item"].tolist()


def test_evolve_constant_scorer_ranks_at_chance_and_spreads_recommendations():
    net = make_random_network(200, 40, 0.05)
    states = list(recsim.evolve(net, lambda links: lambda users: np.ones((len(users), 40)), steps=1))
    assert states[0].measures["rs"] == states[0].measures["chance"]
    assert states[0].measures["rs_classic"] == pytest.approx(0.5, abs=0.02)
    assert (to_dense(states[1].network) > to_dense(states[0].network)).sum(axis=0).max() < 15


@pytest.mark.parametrize("matrix", [[[1]], [[1], [1], [0]], [[1, 1, 0, 0]]])
def test_simulate_one_user_or_item_runs(matrix):
    curve = simulate(Network.from_matrix(matrix), steps=2, probe=0)
    assert curve["step"].tolist() == [0, 1, 2]
    assert curve["rs"].isna().all()
    assert curve["gini"].tolist() == [0.5 if len(matrix[0]) > 1 else 0] * 3


def test_step_removed_link_is_uniform_and_never_the_new_one():
    net = Network.from_matrix(np.tile([1, 1, 1, 0], (3000, 1)))
    degrees = final_state(net, steps=1, probe=0).network.item_degrees
    assert degrees[3] == 3000
    assert degrees[:3] == pytest.approx([2000] * 3, abs=80)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ARL(0), "n must"),
        (lambda: ARL(2.5), "n must"),
        (lambda: recsim.TopL(0), "L must"),
        (lambda: Proportional(-1), "balance"),
        (lambda: Diffusion(1.1), "heat"),
        (lambda: Diffusion(float("nan")), "heat"),
        (lambda: recsim.evolve(TOY, steps=-1), "steps"),
        (lambda: simulate(TOY, seed=-1), "seed"),
        (lambda: simulate(TOY, reliance=2), "reliance"),
        (lambda: simulate(TOY, refit_every=0), "refit_every"),
        (lambda: simulate(TOY, probe=1), "probe"),
        (lambda: simulate(TOY, policy=ARL), "instance"),
        (lambda: simulate(TOY, ARL(2)), "recommender must"),
        (lambda: simulate(Network.from_matrix([[0]])), "net is empty"),
        (lambda: simulate(TOY, probe=from_text(Ann="AE")), "probe repeats 1"),
        (lambda: simulate(TOY, probe=from_text(Zed="A")), "probe shares no user"),
        (lambda: simulate(TOY, probe=from_text(Ann="Z")), "probe shares no item"),
        (lambda: simulate(final_state(TOY, steps=0), probe=0.2), "probe"),
        (lambda: simulate(replace(final_state(TOY, steps=0), probe=make_random_network())), "same users and items"),
    ],
)
def test_simulate_invalid_argument_error_names_it(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_simulate_unknown_option_raises():
    with pytest.raises(TypeError, match="slot'"):
        simulate(TOY, slot=2)


@pytest.mark.parametrize("options", [{}, {"reliance": 0.5}, {"refit_every": 7}])
def test_simulate_from_state_equals_one_long_run(options):
    net, options = (
        make_random_network(),
        {"recommender": Diffusion(0.5), "policy": Proportional(), "seed": 3, **options},
    )
    expected = simulate(net, steps=50, **options)[20:].reset_index(drop=True)
    state = final_state(net, steps=20, **options)
    assert_frame_equal(simulate(state, steps=30), expected, check_exact=True)
    assert_frame_equal(simulate(state, steps=30, **options), expected, check_exact=True)
    switched = simulate(state, policy=ARL(1), steps=30)
    assert switched["rs"][0] == expected["rs"][0]
    assert switched["gini"][30] != expected["gini"][30]


def test_final_state_without_reliance_samples_by_degree():
    net = Network.from_matrix([[1, 0, 0, 0]] * 4000 + [[0, 1, 1, 0]] + [[0, 1, 0, 0]] * 2)
    frequencies = to_dense(final_state(net, steps=1, probe=0, reliance=0).network)[:4000].mean(axis=0)
    assert frequencies == pytest.approx([0, 0.75, 0.25, 0], abs=0.025)
    state = final_state(net, recsim.Popularity(), ARL(3), steps=1, probe=0, reliance=0.3)
    assert to_dense(state.network)[:4000, 3].mean() == pytest.approx(0.3, abs=0.025)


def test_simulate_refit_every_limits_fit_count():
    fits = []
    simulate(TOY, lambda links: fits.append(links) or Diffusion()(links), steps=10, refit_every=4)
    assert len(fits) == 3


def test_final_state_sample_matches_full_run_for_its_users():
    net, options = make_random_network(), {"audience": recsim.Selective(), "slots": 3, "probe": 0.3, "steps": 0}
    full, sampled = final_state(net, **options), final_state(net, sample=20, **options)
    users = set(sampled.offers["user"])
    assert len(users) == 20
    for actual, expected in ((sampled.offers, full.offers), (sampled.probe_ranks, full.probe_ranks)):
        assert_frame_equal(actual, expected[expected["user"].isin(users)].reset_index(drop=True))
    assert set(final_state(sampled, steps=2, seed=5).offers["user"]) == users
    assert set(final_state(net, steps=0, sample=20, seed=5).offers["user"]) != users
    with pytest.raises(ValueError, match="sample"):
        recsim.evolve(sampled, sample=30)


def test_evolve_leaves_network_and_earlier_states_unchanged():
    net = make_random_network()
    fingerprint, states = net.fingerprint, list(recsim.evolve(net, steps=3))
    assert net.fingerprint == fingerprint
    assert states[0].network.fingerprint == recsim.split(net)[0].fingerprint


def test_simulate_row_order_id_type_and_threads_give_same_bits():
    frame = make_random_network(200, 150).to_frame().astype(int)
    expected = simulate(Network.from_frame(frame), policy=ARL(9), steps=20, threads=1)
    for variant in frame.sample(frac=1, random_state=0), frame.astype(str), frame.astype(float), pd.concat([frame] * 2):
        actual = simulate(Network.from_frame(variant), policy=ARL(9), steps=20, threads=3)
        assert_frame_equal(actual, expected, check_exact=True)


@pytest.mark.parametrize(
    "changes",
    [
        {"indices": TOY.indices + 1},
        {"indices": TOY.indices - 1},
        {"indices": TOY.indices[:-1]},
        {"indices": TOY.indices[::-1]},
        {"indices": TOY.indices * 1.0},
        {"indices": TOY.indices.astype(np.int64) + 2**32},
        {"indptr": [0, 5, 2, 8, 10]},
        {"users": TOY.users[:3]},
        {"items": TOY.items[:3]},
        {"times": np.arange(3)},
    ],
)
def test_network_invalid_arrays_raise_before_any_kernel(changes):
    with pytest.raises(ValueError, match=r"indptr|indices|times"):
        replace(TOY, **changes)


def test_network_arrays_are_read_only_copies():
    indices = TOY.indices.copy()
    net = replace(TOY, indices=indices)
    indices[:] = 10**9
    assert net.fingerprint == TOY.fingerprint
    with pytest.raises(ValueError, match="read-only"):
        net.indices[0] = 10**9


def test_split_probe_of_mostly_unknown_ids_warns():
    with pytest.warns(UserWarning, match="2 of the probe's 3 items are unknown"):
        recsim.split(TOY, from_text(Ann="Eab"))


@pytest.mark.parametrize("function", [recsim.gini, recsim.lorenz])
@pytest.mark.parametrize("degrees", [[3, -2], [1, np.nan], [1, np.inf], [[1, 2], [3, 4]]])
def test_gini_and_lorenz_invalid_degrees_raise(function, degrees):
    with pytest.raises(ValueError, match="degrees must"):
        function(degrees)


@pytest.mark.slow
def test_import_recsim_loads_submodules_lazily():
    code = "import sys, recsim; assert 'matplotlib' not in sys.modules; recsim.results.read, recsim.coldstart.load"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
