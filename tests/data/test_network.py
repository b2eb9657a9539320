import numpy as np
import pandas as pd
import pytest
import reference
from claims.correlation import compute_spearman
from hypothesis import given
from hypothesis import strategies as st
from networks import TOY, make_random_network, networks, to_dense
from scipy import sparse, stats

import recsim
from recsim import Network
from recsim.stats import compute_gain, compute_interval


def test_from_frame_min_rating_drops_links_and_keeps_nodes():
    frame = pd.DataFrame({"u": [7, 7, 10, 7], "i": ["007", "7", "tea", "007"], "rating": [5, 4, 1, 4]})
    net = Network.from_frame(frame, "u", "i", min_rating=4)
    assert net.summary().to_dict() == {
        "users": 2,
        "items": 3,
        "links": 2,
        "rows read": 4,
        "rows filtered": 1,
        "rows merged": 1,
    }
    assert net.to_frame().to_dict("list") == {"user": [7, 7], "item": ["007", "7"]}


@pytest.mark.parametrize("missing_id", [None, np.nan, "", "  ", "NULL"])
def test_from_frame_missing_id_raises_or_is_counted(missing_id):
    frame = pd.DataFrame({"user": ["a", missing_id, "b"], "item": ["x", "y", "x"]})
    with pytest.raises(ValueError, match=r"row 1: .*drop_missing"):
        Network.from_frame(frame)
    net = Network.from_frame(frame, drop_missing=True)
    assert (net.items.tolist(), net.rows["read"], net.rows["missing an id"]) == (["x"], 3, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"user": "who"}, "user='who'"),
        ({"min_rating": 3}, "rating='rating'"),
        ({"item": "user"}, "of its own"),
        ({"min_rating": 3, "rating": "item"}, "not a number"),
    ],
)
def test_from_frame_invalid_column_raises(options, message):
    with pytest.raises(ValueError, match=message):
        Network.from_frame(TOY.to_frame(), **options)


def test_from_matrix_pivot_table_keeps_labels():
    frame = pd.DataFrame({"user": [10, 9], "item": ["tea", "jam"], "n": 2})
    pivoted = frame.pivot(index="user", columns="item", values="n")
    assert Network.from_matrix(pivoted).to_frame().to_numpy().tolist() == [[10, "tea"], [9, "jam"]]


def test_from_frame_repeated_link_keeps_earliest_unfiltered_time():
    frame = pd.DataFrame({"user": "a", "item": ["y", "x", "x", "x"], "rating": [5, 5, 4, 1], "when": [4, 3, 2, 1]})
    assert Network.from_frame(frame, min_rating=4, time="when").times.tolist() == [2, 4]


def test_from_matrix_sparse_keeps_order_and_ignores_stored_zeros():
    matrix = sparse.csr_array(3 * np.eye(12)[::-1])
    matrix.data[0] = 0
    assert (to_dense(Network.from_matrix(matrix)) == (matrix.toarray() > 0)).all()
    assert Network.from_matrix([[0, 1]], ["a"], ["z", "y"]).to_frame()["item"].tolist() == ["y"]
    for bad, ids in (([[1, -1]], None), ([[1, np.nan]], None), ([[1, 1]], ["x", "x"])):
        with pytest.raises(ValueError, match="matrix"):
            Network.from_matrix(bad, items=ids)


@given(st.lists(st.integers(0, 50), min_size=1).filter(any))
def test_gini_random_degrees_matches_two_formulas(degrees):
    curve = recsim.lorenz(degrees)
    assert recsim.gini(degrees) == pytest.approx(reference.compute_gini(degrees))
    assert recsim.gini(degrees) == pytest.approx(1 - 2 * np.trapezoid(curve["links"], curve["items"]))


@given(networks, st.integers(0, 99))
def test_sample_users_gives_subnetwork(net, seed):
    users = (np.count_nonzero(net.user_degrees) + 1) // 2
    part = recsim.sample(net, users, seed=seed)
    assert part.n_users == users
    all_links = net.to_frame()
    assert all_links[all_links["user"].isin(part.users)].to_numpy().tolist() == part.to_frame().to_numpy().tolist()


def test_sample_with_shape_matches_it_or_raises():
    part = recsim.sample(make_random_network(), 30, 40, 250)
    assert (part.n_users, part.n_items, part.n_links) == (30, 40, 250)
    with pytest.raises(ValueError, match="links=700"):
        recsim.sample(make_random_network(), 5, 5, 700)


def test_compute_interval_and_spearman_match_scipy():
    x, y = np.array([1, 4, 4, 2, 9, 7.0]), np.array([3, 5, 2, 1, 8, 9.0])
    assert compute_interval(x)[1:] == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval())
    exact = stats.permutation_test(
        [x], lambda v: abs(stats.spearmanr(v, y)[0]), permutation_type="pairings", alternative="greater"
    )
    assert compute_spearman(x, y) == pytest.approx((exact.statistic, exact.pvalue))


def test_compute_gain_interval_has_95_percent_coverage():
    random = np.random.RandomState(0)
    noise = random.normal(0, 0.01, (3, 1000, 10))
    gains = [compute_gain(0.3 + shared + a, 0.4 + shared + b) for shared, a, b in zip(*noise, strict=True)]
    assert np.mean([gain.low < 0.25 < gain.high for gain in gains]) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["12", "NA", "40", "n/a"], ["12", "40"]),
        (["ann", "NA"], ["NA", "ann"]),
        (["2", "2,000", "2.000", "2.0", "NA"], ["2", "2,000", "2.000"]),
        (["Zo\u00eb", "Zoe\u0308", "a b", "a\xa0b"], ["Zo\u00eb", "a b"]),
        (["x2", "x\u00b2"], ["x2", "x\u00b2"]),
    ],
)
def test_from_frame_id_spellings_give_expected_users(ids, expected):
    assert Network.from_frame(pd.DataFrame({"user": ids, "item": "tea"}), drop_missing=True).users.tolist() == expected
