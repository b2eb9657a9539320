from datetime import date
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from coldstart_toy import CUTOFF, REVIEWS, build_toy_town
from hypothesis import given, settings
from hypothesis import strategies as st

from recsim import coldstart
from recsim.coldstart import NoEligibleUsersError, evaluate, rank, recommend, summarise
from recsim.coldstart.metrics import compute_rank_probabilities, compute_reciprocal_rank


@given(st.integers(0, 3), st.integers(1, 3), st.integers(0, 3))
def test_compute_reciprocal_rank_equals_mean_over_permutations(higher_count, target_count, negative_count):
    orders = permutations([1] * target_count + [0] * negative_count)
    expected = np.mean([1 / (higher_count + order.index(1) + 1) for order in orders])
    assert compute_reciprocal_rank(higher_count, target_count + negative_count, target_count) == pytest.approx(expected)


@given(st.lists(st.sampled_from([-1, 0, 1]), max_size=8))
def test_compute_rank_probabilities_equals_mean_over_samples(signs):
    samples, expected = list(combinations(signs, min(4, len(signs)))), np.zeros(5)
    for sample in samples:
        expected[sample.count(1) + np.arange(sample.count(0) + 1)] += 1 / (sample.count(0) + 1) / len(samples)
    actual = compute_rank_probabilities(*(np.array([signs.count(sign)]) for sign in (1, 0, -1)))
    assert actual[0] == pytest.approx(expected)


def test_rank_matches_hand_calculation():
    extra_reviews = [
        ("ann", "kiosk", 1, "2017-01-01"),  # ranked after the grill; the cafe is not a candidate for her
        ("bob", "cafe", 1, "2017-02-01"),  # not his first review of it
        ("cy", "cafe", 1, "2017-12-23"),  # after the test period
        ("old", "bar", 1, "2015-12-31"),  # in neither scenario
        ("old", "cafe", 1, "2017-02-01"),
        ("eve", "grill", 1, "2017-12-22 23:59:59"),  # ranked second
        ("eve", "bar", 1, "2017-03-01"),  # ranked last
    ]
    town, columns = build_toy_town([*REVIEWS, *extra_reviews]), ["user", "friends_with_history", "mrr", "mrr_of_5"]
    assert rank(town, 1, [])[columns].values.tolist() == [["ann", 1, 1 / 2, 1 / 2]]
    assert rank(town, 2, [])[columns].values.tolist() == [["eve", 3, 1 / 2, pytest.approx((1 / 2 + 1 / 3) / 2)]]
    assert rank(town, 1, [], new_places=True)[columns].values.tolist() == [["ann", 1, 1, 1]]


@pytest.mark.parametrize("value", [0, 7.5, -np.inf, True])
def test_rank_constant_scorer_equals_chance(small_town, value):
    def fit_constant(train):
        return lambda user_indices: np.full((len(user_indices), len(train.businesses)), value)

    actual = rank(small_town, 2, {"constant": fit_constant}).query("method == 'constant'")
    assert actual.mrr_of_5.to_numpy() == pytest.approx(137 / 300, abs=1e-12)
    visits = small_town.select_before("2017-12-23").visits[small_town.users.get_indexer(actual.user)]
    has_one_target = visits.getnnz(axis=1) == 1
    assert has_one_target.any()
    expected = np.mean(1 / np.arange(1, len(small_town.businesses) + 1))
    assert actual.mrr[has_one_target].to_numpy() == pytest.approx(expected)


@pytest.mark.slow
@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 5), st.integers(0, 4), st.integers(0, 5), st.dates(date(2015, 1, 1), date(2017, 6, 1))
        ),
        max_size=25,
    ),
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=8),
    st.lists(st.tuples(st.integers(0, 4), st.sampled_from([None, "", "A", "A;B"])), max_size=5),
)
@pytest.mark.filterwarnings("ignore:.*(the data end|no business has a category)")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rank_any_tiny_town_gives_metrics_in_range(reviews, friends, businesses):
    required_reviews = [("old", 0, 0, "2016-06-01"), ("old", "late", 0, CUTOFF), ("new", 0, 0, CUTOFF)]
    reviews = [(*row[:3], str(row[3])) for row in reviews + required_reviews]
    town = build_toy_town(reviews, [*friends, ("new", "old")], businesses)
    for scenario in 1, 2:
        assert rank(town, scenario)[["mrr", "mrr_of_5"]].stack().between(1 / 6, 1 + 1e-9).all()


def test_summarise_proportional_methods_have_zero_width_ratio_interval():
    mrr = np.linspace(0.01, 0.5, 100)
    ranks = pd.DataFrame({"town": "t", "method": "popularity", "user": range(100), "mrr": mrr, "mrr_of_5": mrr})
    table = summarise(pd.concat([ranks, ranks.assign(method="double", mrr=2 * mrr)[::-1]])).set_index("method")
    assert table.loc["double", ["mrr_ratio_low", "mrr_ratio_high"]].tolist() == pytest.approx([2, 2])
    assert table.mrr_high.popularity - table.mrr_low.popularity == pytest.approx(3.92 * mrr.std() / 10, rel=0.1)
    assert summarise(ranks.head(9))[["mrr", "mrr_low"]].isna().values.tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda ranks: ranks.iloc[:-1], "'tey' lacks 1 of the"),
        (lambda ranks: ranks.iloc[1:], "'popularity' lacks 1 of the"),
        (lambda ranks: ranks.assign(mrr=ranks.mrr.shift()), "'popularity' lacks 1 of the"),
        (lambda ranks: pd.concat([ranks, ranks]), "a duplicate"),
        (lambda ranks: ranks.assign(town=ranks.user), "several towns"),
        (lambda ranks: ranks[ranks.method == "tey"], "baseline must be one of"),
    ],
)
def test_summarise_unpaired_ranks_raises(small_town, transform, message):
    with pytest.raises(ValueError, match=message):
        summarise(transform(rank(small_town, 1, ["tey"])))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"scenario": 3}, ValueError, "scenario must be"),
        ({"cut": "01/02/2017"}, ValueError, "cut must be a date"),
        ({"cut": "2030-01-01"}, NoEligibleUsersError, "no eligible user.*to 2017-12-30; choose another"),
        ({"scenario": 2, "cut": "2014-01-01"}, NoEligibleUsersError, "needs training reviews.*from 2014-01-0"),
        ({"methods": ["best"]}, ValueError, "unknown method 'best'"),
    ],
)
def test_evaluate_invalid_argument_raises(small_town, options, error, message):
    with pytest.raises(error, match=message):
        evaluate(small_town, **options)


@pytest.mark.parametrize("scores", [[1, np.nan, 2], [1, 2]])
def test_check_scores_nan_or_wrong_shape_raises(scores):
    def fit_invalid(train):
        return lambda user_indices: np.tile(scores, (len(user_indices), 1))

    town = build_toy_town([*REVIEWS, ("ann", "kiosk", 1, "2017-06-01"), ("ann", "cafe", 1, "2017-12-31")])
    message = r"'fit_invalid' must return an array of shape \(1, 3\) without NaN"
    with pytest.raises(ValueError, match=message):
        recommend(town, "ann", method=fit_invalid)
    with pytest.raises(ValueError, match=message):
        evaluate(town, 1, {"fit_invalid": fit_invalid})


@pytest.mark.slow
def test_evaluate_santa_barbara_matches_reference_values(require_dataset):
    require_dataset("santa-barbara")
    town = coldstart.load("santa-barbara")
    assert town.summary().tolist()[:4] == [9000, 2417, 68047, 34873]
    for scenario, user_count, mrr, mrr_of_5 in (1, 1647, 0.0694, 0.681), (2, 905, 0.1107, 0.753):
        table = evaluate(town, scenario, ["learned"]).set_index("method")
        assert table.users.popularity == user_count
        assert table.mrr.popularity == pytest.approx(mrr, abs=1e-4)
        assert table.mrr_of_5.popularity == pytest.approx(mrr_of_5, abs=1e-3)
        assert table.mrr_ratio_low.learned > 1
    assert (town.select_before(CUTOFF).is_new.sum(), len(rank(town, 1, [], new_places=True))) == (180, 488)
