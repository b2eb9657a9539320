from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from coldstart_toy import CUTOFF, FRIENDS, REVIEWS, build_toy_town

from recsim import coldstart
from recsim.coldstart import Learned, Tey, Town, evaluate, rank, recommend
from recsim.coldstart.demo import generate_town
from recsim.coldstart.features import FEATURES, build_feature_extractor
from recsim.coldstart.learned import NEGATIVE_SAMPLE_COUNT, _iter_training_batches, fit_weights, sample_by_priority
from recsim.coldstart.methods import find_sentinels

DIRECT_TEY = Tey(friends_of_friends=False, sentinels=False)


def get_components(method, user="eve", town=None):
    """Return the recommendations in the order cafe, grill, kiosk."""
    return recommend(town or build_toy_town(), user, method=method, cut=CUTOFF).sort_values("business_id")


def test_tey_newcomer_matches_hand_calculation():
    actual, coffee = get_components(DIRECT_TEY), (1.125 + 1.125 / 2) / 3.25
    assert actual.interest.tolist() == pytest.approx([coffee, 1 - coffee, coffee])
    assert (actual.popularity * 2).tolist() == pytest.approx([1, 6 / 12, 5 / 12])
    assert (actual.friends * 2).tolist() == pytest.approx([2 / 3, 2 / 3, 0])
    assert actual.score.tolist() == pytest.approx([coffee * 5 / 6, (1 - coffee) * 7 / 12, coffee * 5 / 24])


def test_tey_indirect_terms_match_hand_calculation():
    town = build_toy_town()
    assert town.users[find_sentinels(town)].tolist() == ["bob", "dee"]
    actual, coffee = get_components(Tey(alpha=0.6)), ((1.125 + 1.125 / 2) / 3.25 + 0.5) / 1.5
    assert actual.interest.tolist() == pytest.approx([coffee, 1 - coffee, coffee])
    assert actual.friends_of_friends.tolist() == pytest.approx([0.4 * 0.5, 0, 0.4 * 0.5])
    assert actual.sentinels.tolist() == pytest.approx([0, 0, 0.6 * 0.5 / 1.5])
    assert actual.score.iloc[2] == pytest.approx(coffee * (0.6 * 5 / 12 + 0.2 + 0.2))


def test_tey_user_with_history_counts_last_year_in_every_category():
    reviews = [*REVIEWS, ("bob", "cafe", 3, "2016-05-01"), ("bob", "bar", 1, "2015-12-31")]
    businesses = [("cafe", "Coffee; Food"), ("grill", "Food"), ("kiosk", "Coffee, Books"), ("bar", "Books")]
    actual = get_components(DIRECT_TEY, "bob", build_toy_town(reviews, businesses=businesses))
    assert actual.business_id.tolist() == ["kiosk"]
    assert actual.interest.tolist() == pytest.approx([(2 / 5 + 0) / 2])


@pytest.mark.parametrize(
    ("option", "column", "expected"),
    [
        ("interests", "interest", [1, 1, 1]),
        ("friend_weights", "interest", [2 / 3, 1 / 3, 2 / 3]),
        ("popularity", "popularity", [0, 0, 0]),
        ("friend_visits", "friends", [0, 0, 0]),
        ("friends_of_friends", "friends_of_friends", [0, 0, 0]),
        ("sentinels", "sentinels", [0, 0, 0]),
    ],
)
def test_tey_false_option_disables_its_component(option, column, expected):
    assert get_components(Tey(**{option: False}))[column].tolist() == pytest.approx(expected)
    assert get_components(Tey())[column].tolist() != pytest.approx(expected)


def test_tey_alpha_out_of_range_raises():
    with pytest.raises(ValueError, match="alpha must be"):
        Tey(alpha=2)


def test_tey_without_friends_uses_mean_interests():
    actual = recommend(build_toy_town(), friends=[], method="tey", cut=CUTOFF).sort_values("business_id")
    assert actual.interest.tolist() == pytest.approx([2.5 / 4, 1.5 / 4, 2.5 / 4])


def test_tey_friend_without_reviews_changes_only_the_denominator():
    town = build_toy_town(friends=[*FRIENDS, ("ghost", "eve"), ("ghost", "cy"), ("ann", "eve")])
    actual = get_components(DIRECT_TEY, town=town)
    assert (actual.friends * 2).tolist() == pytest.approx([2 / 4, 2 / 4, 0])
    assert actual.interest.tolist() == get_components(DIRECT_TEY).interest.tolist()


def test_learned_components_sum_to_score(small_town):
    actual = recommend(small_town, "user007", k=1000)
    reviewed = small_town.businesses.index[small_town.visits[7].indices]
    assert sorted([*actual.business_id, *reviewed]) == small_town.businesses.index.tolist()
    assert actual.score.is_monotonic_decreasing
    assert actual[list(FEATURES)].sum(axis=1).tolist() == pytest.approx(actual.score.tolist(), abs=1e-5)


@pytest.mark.parametrize("scenario", [1, 2])
def test_learned_on_demo_town_beats_popularity(scenario):
    assert evaluate(coldstart.load("demo"), scenario, ["learned"]).mrr_ratio_low[1] > 1


@pytest.mark.parametrize("method", [Tey(), Learned()])
def test_scorer_batch_equals_single_users(small_town, method):
    train = small_town.select_before(CUTOFF)
    assert 0 < train.has_history[:20].sum() < 20
    score = method(train)
    np.testing.assert_allclose(score(np.arange(20)), [score(np.array([index]))[0] for index in range(20)], atol=1e-5)


@pytest.mark.parametrize("method", list(coldstart.METHODS))
def test_method_changed_test_reviews_keep_scores(small_town, method):
    reviews, rng = small_town.reviews.copy(), np.random.RandomState(0)
    is_test = reviews.date >= CUTOFF
    for column, size in ("user_index", len(small_town.users)), ("business_index", len(small_town.businesses)):
        reviews.loc[is_test, column] = (reviews[column][is_test] + rng.randint(1, size, is_test.sum(), np.int32)) % size
    reviews.loc[is_test, "stars"] = reviews.stars[is_test] % 5 + 1
    reviews.loc[is_test, "date"] += pd.Timedelta(days=9)
    recorded_scores = []

    def record_scores(train):
        score = coldstart.METHODS[method](train)
        recorded_scores.append(score(np.arange(len(train.users))))
        return score

    for town in small_town, replace(small_town, reviews=reviews):
        rank(town, 1, {"recorded": record_scores})
    np.testing.assert_array_equal(*recorded_scores)


@pytest.mark.parametrize("method", ["tey", "learned"])
def test_method_users_and_businesses_after_cutoff_keep_scores(method):
    reviews, friends = [*REVIEWS, ("ann", "grill", 5, "2016-11-01")], [*FRIENDS, ("ghost", "eve"), ("ghost", "dee")]
    test_reviews = [("ghost", "bar", 5, "2017-01-01"), ("abe", "cafe", 1, "2017-05-01")]
    expected = get_components(method, town=build_toy_town(reviews, friends))
    actual = get_components(method, town=build_toy_town(reviews + test_reviews, friends))
    assert actual.score.tolist()[1:] == expected.score.tolist()


@pytest.mark.parametrize(
    ("method", "interval_seconds"),
    [*((method, 0) for method in coldstart.METHODS), ("popularity", 1), ("diffusion", 1), ("learned", 1)],
)
def test_method_review_repeated_300_times_counts_once(frames, method, interval_seconds):
    reviews, friends, businesses = frames
    copies = reviews.iloc[[-40] * 300]
    copies = copies.assign(date=copies.date + pd.to_timedelta(np.arange(300) * interval_seconds, unit="s"))
    actual, expected = (
        recommend(Town.from_frames(rows, friends, businesses), "user007", 99, method)
        for rows in (pd.concat([reviews, copies]), reviews)
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_extract_features_matches_hand_calculation():
    train = build_toy_town([(*review[:3], "2016-01-02") for review in REVIEWS]).select_before(CUTOFF)
    ann = np.array([0])
    actual = build_feature_extractor(train)(ann, train.known_friends[ann])
    # Every review is 365 days old, so its weight is 0.5. Ann reviewed the cafe, and her one known friend is Bob.
    counts, decayed = np.array([3, 2, 1]), np.array([1.5, 1, 0.5])
    pace = np.log((counts * 0.5 ** (365 / 120) + 0.3) / (1 - 0.5 ** (385 / 120)))
    stars = np.array([5, 3, 4, 4, 2, 5])
    regulars = (np.array([2, 1, 1]) - counts * 4 / 6) * np.log(2) / 2 / (decayed + 5)  # Bob and Dee wrote two each
    own_weight, coffee = 0.5**0.5, (4 * 0.5**0.5 + 0.2) / (6 * 0.5**0.5 + 0.3)
    category_ratios = (np.array([(own_weight + 0.5) / coffee, 0.5 / (1 - coffee)]) + 5) / (own_weight + 1 + 5)
    expected = {
        "popularity": np.log(counts + 0.5),
        "standing": np.log(decayed + 0.3),
        "pace": pace,
        "surge": np.log((counts * 0.5 ** (365 / 30) + 0.3) / (1 - 0.5 ** (385 / 30))),
        "opening": pace * 0.5 ** (365 / 180),
        "stars": ([12, 6, 5] - counts * stars.mean()) / 2 / (decayed + 5) / stars.std() * np.log1p(decayed),
        "first_timers": [0, 0, 0],
        "regulars": regulars,
        "scene": (np.log(2) - 1) * regulars,
        "categories": np.log(category_ratios[[0, 1, 0]]),
        "nearby": [0, 0, 0],
        "diffusion": np.log((np.array([2 / 3, 1 / 6, 1 / 6]) / ((counts + 1) / 6) + 2) / 3),
        "friends": np.log([2, 2, 1]),
        "friends_of_friends": np.log(np.array([0.5, 0, 0]) / ((decayed + 0.3) / 3) + 0.5),
    }
    for name in FEATURES:
        assert np.ravel(actual[name]) == pytest.approx(expected[name], abs=1e-6), name


def test_sample_by_priority_offsets_estimate_candidate_count():
    weights = np.append(np.zeros(100), 1 / np.arange(1, 5 * NEGATIVE_SAMPLE_COUNT))[None]
    rng = np.random.RandomState(0)
    draws = [
        sample_by_priority(weights, 1 - rng.random_sample(weights.size), NEGATIVE_SAMPLE_COUNT) for _ in range(200)
    ]
    assert all(samples.min() == 100 for samples, _ in draws)
    estimate = np.mean([np.exp(offsets).sum() for _, offsets in draws])
    assert estimate == pytest.approx(5 * NEGATIVE_SAMPLE_COUNT - 1, rel=0.02)
    assert np.exp(sample_by_priority(weights[:, 98:103], np.ones(5), 5)[1]).tolist() == [[0, 0, 1, 1, 1]]


def test_extract_features_with_columns_equals_those_of_all_businesses(small_town):
    extract_features, users, columns = build_feature_extractor(small_town), np.arange(50), np.array([70, 3, 3, 41])
    expected = extract_features(users, small_town.known_friends[users])
    for name, values in extract_features(users, small_town.known_friends[users], columns).items():
        assert values == pytest.approx(expected[name][..., columns], abs=1e-6), name


def test_iter_training_batches_with_small_pool_estimates_same_normalizer(monkeypatch):
    train, targets = generate_town(1500, 1000).split(pd.Timestamp("2017-01-01"), pd.Timestamp("2018-01-01"))

    def estimate_normalizer():
        return sum(np.exp(offsets).sum() for _, _, offsets, _ in _iter_training_batches(train, targets, False))

    expected = estimate_normalizer()
    monkeypatch.setattr("recsim.coldstart.learned.POOL_SIZE", NEGATIVE_SAMPLE_COUNT + 20)
    assert 0 < abs(estimate_normalizer() / expected - 1) < 0.05


@pytest.mark.parametrize("is_newcomer", [False, True])
def test_fit_weights_without_training_data_returns_popularity(is_newcomer):
    train = build_toy_town([(*review[:3], "2016-03-01") for review in REVIEWS]).select_before(CUTOFF)
    assert fit_weights(train, is_newcomer).tolist() == [name == "popularity" for name in FEATURES]
