import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from coldstart_toy import CUTOFF, build_toy_town

from recsim import coldstart
from recsim.coldstart import Town


@pytest.mark.parametrize("method", list(coldstart.METHODS))
def test_recommend_user_list_equals_single_calls_in_order(small_town, method):
    model = coldstart.fit(small_town, method, cut=CUTOFF)
    user_ids = [*small_town.users[70:0:-1], small_town.users[70]]
    actual = model.recommend(user_ids, 3)
    assert actual.user.tolist() == np.repeat(user_ids, 3).tolist()
    expected = pd.concat([model.recommend(user_id, 3) for user_id in user_ids])
    pd.testing.assert_frame_equal(actual.drop(columns="user"), expected, check_exact=True)


@pytest.mark.parametrize("method", list(coldstart.METHODS))
def test_recommend_friends_equals_user_without_reviews(small_town, method):
    train = small_town.select_before(CUTOFF)
    user_index = np.flatnonzero(~train.has_history & (np.diff(train.known_friends.indptr) > 2))[0]
    friend_ids = small_town.users[small_town.friends[user_index].indices]
    actual = coldstart.recommend(small_town, friends=friend_ids, method=method, cut=CUTOFF)
    expected = coldstart.recommend(small_town, small_town.users[user_index], method=method, cut=CUTOFF)
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("container", [list, tuple, pd.Series])
def test_recommend_function_bare_list_raises(small_town, container):
    with pytest.raises(ValueError, match=r"friends=\[\.\.\.\].*fit\(town\)\.recommend"):
        coldstart.recommend(small_town, container(["user001", "user002"]))


def test_recommend_unknown_friend_warns():
    with pytest.warns(UserWarning, match="'anne'"):
        coldstart.recommend(build_toy_town(), friends=["anne", "bob"], method="tey")


def test_recommend_large_k_returns_all_unreviewed_businesses(small_town):
    lengths = coldstart.fit(small_town, "popularity").recommend(small_town.users[:5], 1000).groupby("user").size()
    assert lengths.tolist() == (len(small_town.businesses) - small_town.visits[:5].getnnz(axis=1)).tolist()


def test_recommend_empty_list_returns_empty_table(small_town):
    actual = coldstart.fit(small_town, "popularity").recommend([])
    assert actual.columns.tolist() == ["user", "business_id", "name", "kind", "score"]
    assert actual.empty


def test_recommend_ties_are_ordered_by_id(small_town):
    actual = coldstart.fit(small_town, "random").recommend(friends=[], k=4)
    assert actual.business_id.tolist() == list(small_town.businesses.index[:4])


@pytest.mark.parametrize("dtype", [int, float, str, "Int64", "category"])
def test_recommend_ids_of_any_dtype_merge_with_input_frames(frames, dtype):
    reviews, friends, businesses = (frame.copy() for frame in frames)
    for frame in reviews, friends, businesses:
        for column in frame.filter(like="_id"):
            frame[column] = frame[column].str.extract(r"(\d+)")[0].astype(int).astype(dtype)
    users = reviews[["user_id"]].drop_duplicates().head(20)
    actual = coldstart.fit(Town.from_frames(reviews, friends, businesses), "tey").recommend(users.user_id, 2)
    merged = actual.merge(businesses, on="business_id").merge(users, left_on="user", right_on="user_id")
    assert len(merged) == 40
    assert merged.name_x.tolist() == merged.name_y.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one of"),
        ({"user": "user001", "friends": []}, "exactly one of"),
        ({"user": "nobody"}, "no user 'nobody'"),
        ({"user": ["user001", "nobody"]}, "no user 'nobody'"),
        ({"user": "user001", "k": 0}, "k must be"),
    ],
)
def test_recommend_invalid_arguments_raises(small_town, arguments, message):
    with pytest.raises(ValueError, match=message):
        coldstart.fit(small_town, "popularity").recommend(**arguments)


def test_fit_cutoff_long_after_last_review_raises(small_town):
    with pytest.raises(ValueError, match="no review in the year before cut='2030-01-01'"):
        coldstart.fit(small_town, cut="2030-01-01")


def test_fit_many_requests_call_method_once(small_town):
    cutoffs = []

    def record_cutoff(train):
        cutoffs.append(train.cutoff)
        return coldstart.METHODS["popularity"](train)

    model = coldstart.fit(small_town, record_cutoff)
    model.recommend("user001")
    model.recommend(small_town.users)
    assert cutoffs == [small_town.cutoff]


def fit_noise(train):
    """Return unseeded random scores, so that a second fit would differ."""
    scores = np.random.default_rng().random(len(train.businesses))
    return lambda user_indices: np.tile(scores, (len(user_indices), 1))


@pytest.mark.parametrize("method", [*coldstart.METHODS, fit_noise])
def test_model_pickle_round_trip_does_not_refit(small_town, method, monkeypatch):
    model = coldstart.fit(small_town, method, cut=CUTOFF)
    monkeypatch.delattr("recsim.coldstart.learned.fit_weights")
    loaded, users = pickle.loads(pickle.dumps(model)), small_town.users
    pd.testing.assert_frame_equal(loaded.recommend(users), model.recommend(users), check_exact=True)
    if method is not fit_noise:
        assert loaded.recommend(friends=users[:9]).equals(model.recommend(friends=users[:9]))


@pytest.mark.slow
def test_model_pickle_loads_in_another_process(small_town):
    model = coldstart.fit(small_town)
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).recommend('user001').score.tolist())"
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(model))
    assert output.decode().strip() == str(model.recommend("user001").score.tolist())


@pytest.mark.parametrize("version", [sys.implementation.cache_tag, "format 2 on cpython-310"])
def test_model_pickle_of_another_version_raises(small_town, monkeypatch, version):
    with monkeypatch.context() as patch:
        patch.setattr("recsim.coldstart.serving.PICKLE_VERSION", version)
        pickled = pickle.dumps(coldstart.fit(small_town, "popularity"))
    with pytest.raises(ValueError, match=f"stored in {version}, not"):
        pickle.loads(pickled)
