"""Towns from realistic frames: other types and column names, lists in cells, repeated rows and date outliers."""

import warnings

import numpy as np
import pandas as pd
import pytest

from recsim import coldstart
from recsim.coldstart import Town, evaluate, recommend

REVIEWS = pd.DataFrame(
    [
        (1, 30, 5, "2016-02-01"),
        (2, 30, 4, "2016-03-01"),
        (2, 20, 4, "2016-03-02"),
        (3, 30, 3, "2016-04-01"),
        (3, 20, 5, "2016-04-02"),
        (4, 10, 4, "2016-05-01"),
        (4, 30, 4, "2017-01-02"),
        (5, 20, 4, "2017-12-28"),
    ],
    columns=["user_id", "business_id", "stars", "date"],
)
FRIENDS = pd.DataFrame({"user_id": [1, 4], "friend_id": [2, 3]})
BUSINESSES = pd.DataFrame({"business_id": [10, 20, 30], "categories": "Tea"})
TOWN = Town.from_frames(REVIEWS, FRIENDS, BUSINESSES)
TIMES = pd.to_datetime(REVIEWS.date)
SECONDS = (TIMES - pd.Timestamp(0)) // pd.Timedelta(seconds=1)


def get_friend_ids(town, user_id):
    return town.users[town.friends[town.users.get_loc(user_id)].indices].tolist()


def build_town_with_gap(early_count, late_count, late_start):
    """Return a town with `early_count` daily reviews that end on 2016-06-30, then `late_count` from `late_start`."""
    dates = pd.date_range(end="2016-06-30", periods=early_count).append(pd.date_range(late_start, periods=late_count))
    rows = np.arange(len(dates))
    reviews = pd.DataFrame({"user_id": rows % 41, "business_id": rows % 37, "date": dates})
    return Town.from_frames(reviews, FRIENDS)


@pytest.mark.parametrize(
    "dates",
    [SECONDS, SECONDS * 1000.0, TIMES, TIMES.dt.date, TIMES.dt.strftime("%d %b %Y"), TIMES.dt.tz_localize("UTC")],
)
def test_from_frames_any_date_type_gives_same_reviews(dates):
    pd.testing.assert_frame_equal(Town.from_frames(REVIEWS.assign(date=dates), FRIENDS).reviews, TOWN.reviews)


@pytest.mark.parametrize("friend_ids", [[2, 3, None], ["2.0", "3.0", ""], ["2", "3", "NULL"], [[2], [3], []]])
def test_from_frames_missing_friend_keeps_other_friendships(friend_ids):
    town = Town.from_frames(REVIEWS, pd.DataFrame({"user_id": [1, 4, 2], "friend_id": friend_ids}))
    assert (town.friends != TOWN.friends).nnz == 0
    assert town.summary()["friendships without a friend"] == 1


@pytest.mark.parametrize("cell", ["3, 5, 9", "3,5,9", "3;5; 9", "3|5|9", "3 5 9", "['3', '5', '9']", [3, 5, 9]])
def test_from_frames_friend_list_in_cell_is_split(cell):
    town = Town.from_frames(REVIEWS, pd.DataFrame({"user_id": [1, 4, 5], "friend_id": [cell, "2.0", "None"]}))
    assert town.users.tolist() == ["1", "2", "3", "4", "5", "9"]
    assert (get_friend_ids(town, "1"), get_friend_ids(town, "4")) == (["3", "5", "9"], ["2"])


def test_from_frames_delimiter_in_user_ids_does_not_split():
    reviews = REVIEWS.assign(user_id=REVIEWS.user_id.map("Lee, A{}".format))
    friends = pd.DataFrame({"user_id": "Lee, A1", "friend_id": ["Lee, A2", "Lee, A3; Lee, A4", "Roe, B"]})
    with warnings.catch_warnings(action="error"):
        town = Town.from_frames(reviews, friends)
    assert get_friend_ids(town, "Lee, A1") == ["Lee, A2", "Lee, A3", "Lee, A4", "Roe, B"]


def test_from_frames_ambiguous_friend_list_warns():
    reviews = REVIEWS.assign(user_id=REVIEWS.user_id.map("u{}".format).replace("u5", "Lee,A"))
    with pytest.warns(UserWarning, match="1 values of friend_id may be lists"):
        Town.from_frames(reviews, pd.DataFrame({"user_id": "u1", "friend_id": ["u2", "u3,u4"]}))


def test_from_frames_repeated_business_merges_rows():
    businesses = pd.DataFrame(
        [(10, None, "Tea", None), (20, "Two", None, 3.0), (10, "One", "Jam; Tea", 1.0), (10, "Uno", "Art", 2.0)],
        columns=["business_id", "name", "category", "latitude"],
    )
    town = Town.from_frames(REVIEWS, FRIENDS, businesses)
    assert town.businesses.categories.tolist() == [("Art", "Jam", "Tea"), (), ()]
    assert town.businesses["name"].tolist() == ["One", "Two", "30"]
    assert town.businesses.latitude.tolist()[:2] == [1, 3]
    assert town.summary()[["duplicate business rows", "businesses without attributes"]].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("reviews", "friends", "businesses", "message"),
    [
        (REVIEWS, "u" + FRIENDS.astype(str), None, "no friend is a reviewer"),
        (REVIEWS, FRIENDS.assign(friend_id=[7, 8]), None, "no friend is a reviewer"),
        (REVIEWS, None, None, "friends must be a DataFrame"),
        (REVIEWS.assign(stars=[5, 4, None, 1, 1, 1, 1, 1]), FRIENDS, None, "row 2: stars must be"),
        (REVIEWS.assign(user_id=[1, 2, 2, None, 3, 4, 4, 5]), FRIENDS, None, "row 3: user_id is missing"),
        (REVIEWS.assign(date="soon"), FRIENDS, None, "row 0: "),
        (REVIEWS.drop(columns="date"), FRIENDS, None, "column named date"),
        (REVIEWS.head(0), FRIENDS, None, "no reviews"),
        (REVIEWS, FRIENDS, BUSINESSES.assign(lat=[1, 91, 2]), "row 1: latitude must be"),
    ],
)
def test_from_frames_invalid_input_raises(reviews, friends, businesses, message):
    with pytest.raises(ValueError, match=message):
        Town.from_frames(reviews, friends, businesses)


@pytest.mark.parametrize("businesses", [None, BUSINESSES[["business_id"]], BUSINESSES.assign(categories="")])
def test_tey_without_stars_or_categories_warns_and_keeps_other_terms(businesses):
    town = Town.from_frames(REVIEWS.drop(columns="stars"), FRIENDS, businesses)
    with pytest.warns(UserWarning, match="without its interest term"):
        actual = recommend(town, 4, method="tey", cut="2017-01-01")
    assert actual.business_id.tolist() == [30, 20]
    assert actual.score.tolist() == pytest.approx([0.5 * 1 + 0.5, 0.5 * 2 / 3 + 0.5])
    with pytest.warns(UserWarning, match="without its interest term"):
        table = evaluate(town, 1).set_index("method")
    assert (table.mrr.tey, table.mrr.random) == (1, 0.75)
    assert table.index[table.note.str.contains("interest")].tolist() == ["tey"]


def test_evaluate_short_test_period_warns():
    town = Town.from_frames(REVIEWS.head(7), FRIENDS, BUSINESSES)
    with pytest.warns(UserWarning, match="the data end 2 days into the 356"):
        assert (evaluate(town, 1).note == "the data end 2 days into the 356 that are tested").all()
    assert (evaluate(TOWN, 1).note == "").all()


@pytest.mark.parametrize(
    ("early_count", "late_count", "late_start", "expected_count"),
    [
        (297, 3, "2017-08-01", 3),  # exactly 1%
        (296, 4, "2017-08-01", 0),
        (600, 500, "2017-08-01", 0),  # a closure of 13 months
        (20, 1, "2061-01-01", 1),
        (20, 2, "2061-01-01", 0),
        (297, 3, "2017-06-30", 0),  # a gap of exactly a year
        (297, 3, "2017-07-01", 3),
    ],
)
def test_date_outliers_need_gap_over_a_year_and_at_most_one_percent(
    early_count, late_count, late_start, expected_count
):
    town = build_town_with_gap(early_count, late_count, late_start)
    assert len(town.date_outliers) == expected_count
    assert town.end == (pd.Timestamp("2016-07-01") if expected_count else town.cutoff)
    assert town.summary().get("date outliers ignored", 0) == expected_count
    assert (f"date outliers ignored {expected_count}" in repr(town)) == bool(expected_count)


def test_evaluate_after_closure_uses_all_reviews():
    town = build_town_with_gap(600, 500, "2017-08-01")
    with warnings.catch_warnings(action="error"):
        assert evaluate(town, 1, [], cut="2017-10-01").note.tolist() == [""]
        assert len(coldstart.fit(town, "popularity").town.reviews) == 1100


def test_evaluate_date_outlier_is_reported_with_short_test_period():
    town = Town.from_frames(REVIEWS.replace({"2017-12-28": "2071-06-01"}), FRIENDS, BUSINESSES)
    with pytest.warns(UserWarning, match="date outliers|the data end") as caught:
        table = evaluate(town, 1)
    pattern = "date outliers are ignored: 1 of the reviews, from 2071-06-01 on.*the data end 2 days into the 356"
    assert table.note.str.contains(pattern).all()
    assert len(caught) == 2


def test_evaluate_test_period_that_includes_date_outliers_uses_them():
    town = build_town_with_gap(297, 3, "2017-08-01")
    with warnings.catch_warnings(action="error"):
        table = evaluate(town, 1, [], cut="2017-01-01", days=215)
    assert (table.users[0], table.note[0]) == (3, "")


@pytest.mark.parametrize("method", ["popularity", "recent", "tey", "learned"])
@pytest.mark.parametrize("dates", [["2071-05-04"], ["2019-02-01", "2019-02-02", "2107-01-01"]])
def test_recommend_date_outliers_warn_and_change_nothing(frames, method, dates):
    reviews, friends, businesses = frames
    outliers = reviews.head(len(dates)).assign(date=pd.to_datetime(dates))
    town = Town.from_frames(pd.concat([reviews, outliers]), friends, businesses)
    with pytest.warns(UserWarning, match=f"{len(dates)} of the reviews, from {dates[0]} on"):
        actual = recommend(town, "user007", method=method)
    pd.testing.assert_frame_equal(actual, recommend(Town.from_frames(*frames), "user007", method=method))


def test_fit_date_outlier_still_excludes_its_business():
    town = Town.from_frames(REVIEWS.head(7).replace({"2017-01-02": "2061-01-02"}), FRIENDS, BUSINESSES)
    with pytest.warns(UserWarning, match="2061-01-02"):
        model = coldstart.fit(town, "popularity")
    assert model.recommend(1).business_id.tolist() == [20, 10]
    assert model.recommend(4).business_id.tolist() == [20]
