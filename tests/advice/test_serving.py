import pickle
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from networks import ALGORITHMS, TOY, make_random_network, make_trending_log, select_algorithm
from pandas.testing import assert_frame_equal

import recsim
from recsim import ARL, Diffusion, Latest, Network, Selective, recommend_items
from recsim.advice import serving
from recsim.experiments import parallel
from recsim.simulation import evolution

NET = make_trending_log(users=150, items=80, rows=2000)
POLICIES = ["ARL(1)", "ARL(7)", "TopL(9)", "Proportional", "Trending", "Blend", "MMR", "EpsilonGreedy(0.5)"]


def select_second(block):
    return ARL(2)(block)


def fit_custom(links):
    return Diffusion(0.5)(links)


def get_pairs(frame):
    return set(zip(frame["user"], frame["item"], strict=True))


def make_shop():
    """The item old sold most, but new sells now. Eve only returned an item, and nobody shares Flo's."""
    rows = [(user, "old", 1, day) for day, user in enumerate("abcd")]
    rows += [("flo", "rare", 1, 4), ("a", "mid", 1, 5), ("b", "mid", 1, 6), ("a", "new", 1, 7), ("g", "new", 1, 8)]
    rows += [("eve", "mid", -1, 9), ("c", "mid", -1, 9)]
    return Network.from_frame(pd.DataFrame(rows, columns=["user", "item", "quantity", "time"]), time="time")


def test_recommend_items_toy_network_matches_hand_calculation():
    # Ann's A gives Bob 1/2, and her B gives 1/4 each to Bob, Cy and Di.
    actual = recommend_items(TOY, k=5, users="Ann")
    assert list(actual) == ["user", "rank", "item", "score", "fallback"]
    assert actual.drop(columns="score").to_numpy().tolist() == [
        ["Ann", rank, item, False] for rank, item in enumerate("CED", 1)
    ]
    assert actual["score"].tolist() == pytest.approx([3 / 4 / 3 + 1 / 4 / 3, 1 / 4 / 2, 1 / 4 / 3])


@pytest.mark.parametrize("policy", [*POLICIES, select_second])
@pytest.mark.parametrize("recommender", ["Diffusion", "EASE(20)", fit_custom])
def test_recommend_items_any_plugins_match_a_simulation_step_and_exclude_items(recommender, policy):
    excluded_ids = recommend_items(NET, recommender, policy, 4)["item"].value_counts().index[:5]
    actual = recommend_items(NET, recommender, policy, 4, exclude_items=excluded_ids, seed=3)
    options = {"audience": Selective(), "slots": 4, "exclude_items": excluded_ids}
    expected = recsim.final_state(NET, recommender, policy, 0, 0, 3, **options).offers
    assert actual[["user", "rank", "item"]].to_numpy().tolist() == expected.iloc[:, [0, 2, 1]].to_numpy().tolist()
    assert len(actual) == 4 * NET.n_users
    assert not actual["item"].isin(excluded_ids).any()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("policy", POLICIES)
def test_recommend_items_whole_catalogue_has_every_pair_but_those_of_the_log(policy, algorithm):
    rng = np.random.RandomState(0)
    log = pd.DataFrame(rng.randint(1, [41, 31, 6, 99], (300, 4)), columns=["user", "item", "rating", "time"])
    log["time"] = log["time"].mask(log.index % 10 == 0)
    net = Network.from_frame(log, min_rating=5, time="time", drop_missing=True)
    with select_algorithm(algorithm):
        actual = recommend_items(net, policy=policy, k=30, exclude_items=[7])
    expected = {(user, item) for user in net.users for item in net.items if item != 7} - get_pairs(log)
    assert (get_pairs(actual), len(actual)) == (expected, len(expected))
    assert (actual["rank"] == actual.groupby("user").cumcount() + 1).all()


@pytest.mark.parametrize("policy", [*POLICIES, select_second])
def test_recommend_items_user_without_links_gets_marked_recent_bestsellers(policy):
    actual = recommend_items(make_shop(), policy=policy, k=2, users=["eve"])
    assert actual[["item", "fallback"]].to_numpy().tolist() == [["new", True], ["old", True]]


def test_recommend_items_without_times_falls_back_to_bestsellers():
    assert recommend_items(replace(make_shop(), times=None), k=2, users=["eve"])["item"].tolist() == ["old", "new"]


@pytest.mark.parametrize("seed", range(4))
def test_recommend_items_ties_at_zero_are_replaced_by_the_fallback(seed):
    actual = recommend_items(make_shop(), k=3, users=["flo"], seed=seed)
    assert actual[["item", "fallback"]].to_numpy().tolist() == [["new", True], ["mid", True], ["old", True]]


def test_recommend_items_fallback_follows_scored_items_and_precedes_minus_infinity():
    def fit_scores(links):  # the items are mid, new, old and rare
        return lambda users: np.tile([0, -np.inf, 0, 1], (len(users), 1))

    actual = recommend_items(make_shop(), fit_scores, k=4, users=["g", "flo"])
    assert actual["item"].tolist() == ["rare", "mid", "old", "mid", "old", "new"]
    assert actual["score"].tolist() == [1, 0, 0, 0, 0, -np.inf]
    assert actual["fallback"].tolist() == [False, True, True, True, True, False]


def test_recommend_items_some_users_get_their_rows_of_the_full_result_in_order():
    expected = recommend_items(NET, policy="TopL(9)").set_index("user").loc[[120, 3, 77]].reset_index()
    assert_frame_equal(recommend_items(NET, policy="TopL(9)", users=["120", 3.0, 77]), expected)
    assert expected["user"].dtype == np.int64
    assert recommend_items(NET, users=[]).shape == (0, 5)


def test_recommend_items_chunks_and_threads_change_nothing(monkeypatch):
    net = make_trending_log(users=400)
    expected = recommend_items(net, "Popularity", "Proportional")
    monkeypatch.setattr(serving, "BATCHES_PER_CHUNK", 2)
    monkeypatch.setattr(evolution, "choose_thread_count", lambda checkpoint: 2)
    assert (
        len(list(serving.iter_recommendations(net, recsim.SimulationConfig(recommender="Popularity"), None, None))) == 4
    )
    assert_frame_equal(recommend_items(net, "Popularity", "Proportional"), expected)


@pytest.mark.parametrize("policy", ["ARL(1)", "Blend", select_second])
@pytest.mark.parametrize("recommender", ["Diffusion", "EASE(20)", fit_custom])
def test_recommend_items_basket_matches_a_user_added_to_the_log(recommender, policy):
    log = NET.to_frame().assign(time=NET.times)
    basket = pd.DataFrame({"user": "basket", "item": [8, 4, 12], "time": NET.times.max()})
    extended = Network.from_frame(pd.concat([log, basket]), time="time")
    expected = recommend_items(extended, recommender, policy, users=["basket"])
    assert_frame_equal(recommend_items(NET, recommender, policy, basket=[8, "8", 4, 12]), expected)


@pytest.mark.parametrize("name", ["users", "basket", "exclude_items"])
def test_recommend_items_unknown_id_warns(name):
    with pytest.warns(UserWarning, match=rf"{name}: the network lacks 1 of the 1 ids, such as \['007'\]") as records:
        actual = recommend_items(make_shop(), k=1, **{name: ["007"]})
    assert records[0].filename == __file__
    assert name == "exclude_items" or actual[["item", "fallback"]].to_numpy().tolist() == [["new", True]]


@pytest.mark.parametrize(
    ("options", "message"), [({"k": 0}, "k must be"), ({"users": ["a"], "basket": ["old"]}, "not both")]
)
def test_recommend_items_invalid_argument_raises(options, message):
    with pytest.raises(ValueError, match=message):
        recommend_items(make_shop(), **options)


def test_simulate_exclude_items_leaves_them_out_of_probe_and_exposure():
    excluded_ids = [item for item in NET.items if item % 2]
    options = {"probe": Latest(), "audience": Selective(), "slots": 40, "exclude_items": excluded_ids}
    state = recsim.final_state(NET, steps=1, **options)
    assert (state.measures["held"], state.measures["offered"]) == (1, 1)
    assert state.measures["exposure_gini"] < 0.2


def test_sweep_tasks_do_not_pickle_source_rows():
    shop = pd.DataFrame(np.random.RandomState(0).randint(9, size=(20_000, 4)), columns=["user", "item", "rating", "t"])
    net = Network.from_frame(shop, min_rating=4, time="t")
    with patch.object(parallel, "run_tasks", wraps=parallel.run_tasks) as run_tasks:
        recsim.sweep(net, seeds=1, steps=1, n_jobs=1, cache=False, progress=False)
    assert len(pickle.dumps(run_tasks.call_args.args[0])) < 5000 < 100_000 < len(pickle.dumps(net))


@pytest.mark.parametrize("user_count", [10, 150])
def test_recommend_items_pure_svd_isolated_user_gets_fallback(user_count):
    frame = make_random_network(user_count, 100).to_frame()
    net = Network.from_frame(pd.concat([frame, pd.DataFrame({"user": ["isolated"], "item": ["unique"]})]))
    actual = recommend_items(net, "PureSVD", k=3, users=["isolated"])
    assert actual[["score", "fallback"]].to_numpy().tolist() == [[0, True]] * 3
