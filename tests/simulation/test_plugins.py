"""Users' own recommenders, policies and audiences: lookup, labels, axes and validation."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from irspack import IALSRecommender
from networks import TOY, from_text, make_random_network, make_trending_log, parse_log
from pandas.testing import assert_frame_equal
from scipy import sparse

import recsim
from recsim import ARL, Blend, Diffusion, Latest, Proportional, Selective, Trending, final_state, simulate
from recsim.simulation import plugins

REPLAY = {"audience": Selective(), "probe": Latest(0.2), "slots": 5, "steps": 10}
# At the cutoff, day 5, user "a" and item "A" are unknown. Both sort first, so they shift every index.
LOG = parse_log("b B 1", "c B 1", "c C 2", "d C 3", "d D 3", "d E 4", "a A 6", "a B 6", "b C 7", "b A 8")
SPLITS = {
    "temporal": (LOG, Latest(since="2020-01-05")),
    "explicit": (from_text(b="B", c="BC", d="CDE"), from_text(a="A", b="CD", c="E")),
}


def test_simulate_plain_functions_match_builtins():
    def fit_float64(links):  # float32 would tie all of these scores
        return lambda users: Diffusion()(links)(users).astype(float) * 2**-12 + 16

    def fit_and_overwrite(links):
        score = Diffusion()(links)
        links.indices[:] = 0
        links.resize(1, 1)
        return lambda users: sparse.csr_matrix(score(users))

    net = make_random_network()
    expected = simulate(net, policy=ARL(4), steps=10)
    assert_frame_equal(simulate(net, fit_float64, ARL(4), steps=10), expected)
    assert_frame_equal(simulate(net, fit_and_overwrite, lambda block: ARL(4)(block), steps=10), expected)


def test_simulate_subclass_uses_its_own_call():
    class SecondItem(ARL):
        def __call__(self, block):
            return ARL(2)(block)

    class HeatConduction(Diffusion):
        def __call__(self, links):
            return Diffusion(1)(links)

    class RejectAll(recsim.Obedient):
        def __call__(self, offers):
            return ~super().__call__(offers)

    net = make_random_network()
    assert_frame_equal(simulate(net, HeatConduction(), SecondItem(9), 5), simulate(net, Diffusion(1), ARL(2), 5))
    assert simulate(net, steps=2, audience=RejectAll())["retained"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("net", "probe"), SPLITS.values(), ids=SPLITS)
def test_recommender_any_split_gets_callers_axes(net, probe):
    favourite = list(net.items).index("D")

    def fit_favourite(links, network):
        assert list(network.users[: net.n_users]) == list(net.users)
        assert list(network.items[: net.n_items]) == list(net.items)
        assert [net.items[index] for index in links[list(net.users).index("c")].indices] == ["B", "C"]
        return lambda users: np.tile(np.arange(links.shape[1]) == favourite, (len(users), 1))

    offers = final_state(net, fit_favourite, steps=0, probe=probe).offers
    assert offers.query("user in ['b', 'c']")["item"].tolist() == ["D", "D"]


@pytest.mark.parametrize(("net", "probe"), SPLITS.values(), ids=SPLITS)
def test_policy_and_audience_any_split_get_callers_axes(net, probe):
    user, first, second = list(net.users).index("b"), list(net.items).index("E"), list(net.items).index("C")

    def select_items(block):
        assert block.degrees[second] == block.initial_degrees[second] == block.network.item_degrees[second] == 2
        is_repeat = (block.selected_items == first).any(axis=1)
        return np.where(block.users == user, np.where(is_repeat, second, first), block.scores.argmax(axis=1))

    def accept_items(offers):
        assert (offers.network.items[second], offers.step) == ("C", 0)
        return (offers.users == user) & (offers.items == second)

    offers = final_state(net, policy=select_items, steps=0, probe=probe, slots=2, audience=accept_items).offers
    assert offers.query("user == 'b'")["item"].tolist() == ["E", "C"]
    assert offers.query("taken")[["user", "item"]].to_numpy().tolist() == [["b", "C"]]


def test_simulate_temporal_split_never_recommends_or_counts_unknown_ids():
    def fit_unknown_first(links):
        assert (links.shape, links[0].nnz, links[:, 0].nnz) == ((4, 5), 0, 0)
        return lambda users: Diffusion()(links)(users) + 9 * (np.arange(5) == 0)

    options = {"probe": SPLITS["temporal"][1], "steps": 2, "audience": Selective()}
    assert_frame_equal(simulate(LOG, fit_unknown_first, **options), simulate(LOG, **options))
    with pytest.raises(ValueError, match="not a candidate"):
        simulate(LOG, policy=lambda block: np.zeros(len(block.users), int), **options)


def test_ages_temporal_split_are_on_callers_axes():
    def fit_with_ages(links, ages):
        assert (ages * 6).tolist() == [4, 4, 3, 1, 1, 0]
        return Diffusion()(links)

    def select_items(block):
        assert block.ages.recent_degrees(1 / 6).tolist() == [0, 1 / 8, 1 / 8 + 1 / 2, 1 / 2, 1]
        return Trending()(block)

    options = {"probe": SPLITS["temporal"][1], "steps": 0}
    expected = final_state(LOG, policy=Trending(), **options).offers
    assert_frame_equal(final_state(LOG, fit_with_ages, select_items, **options).offers, expected)


def test_audience_with_repeat_gets_items_again():
    def reject_all(offers):
        return offers.draws < 0

    def list_items():
        return [state.offers["item"][0] for state in recsim.evolve(TOY, steps=2, probe=0, audience=reject_all)]

    assert list_items() == ["C", "E", "D"]
    reject_all.repeat = True
    assert list_items() == ["C", "C", "C"]


def test_simulate_all_scores_minus_infinity_ranks_at_chance():
    curve = simulate(TOY, lambda links: lambda users: np.full((len(users), 5), -np.inf), steps=2, probe=0.3)
    assert curve["held"][0] == 0
    assert curve["rs"].equals(curve["chance"])
    assert curve["retained"][2] < 1


@pytest.mark.parametrize(
    "policy", ["ARL(1)", "ARL(300)", "TopL(300)", "Proportional", "Trending", "Blend", "MMR(0)", "EpsilonGreedy(1)"]
)
@pytest.mark.parametrize("finite_score", [0, 1])
def test_policy_minus_infinity_scores_are_selected_last(policy, finite_score):
    net = make_trending_log(users=60, items=40, rows=300)
    allowed = np.argsort(net.item_degrees, kind="stable")[:4]
    scores = np.where(np.isin(np.arange(40), allowed), finite_score, -np.inf)
    state = final_state(net, lambda links: lambda users: np.tile(scores, (len(users), 1)), policy, 0, 0, slots=6)
    offers, finite_counts = state.offers, 4 - net.links[:, allowed].getnnz(axis=1)
    assert len(offers) == 6 * np.count_nonzero(net.user_degrees)
    assert not offers.duplicated(["user", "item"]).any()
    is_early_slot = offers["slot"] <= offers["user"].map(dict(zip(net.users, finite_counts, strict=True)))
    assert offers["item"].isin(net.items[allowed]).equals(is_early_slot)


@pytest.mark.parametrize("policy", [Proportional(), Trending(), Blend()], ids=repr)
def test_policy_raises_only_if_all_scores_are_negative(policy):
    def make_recommender(max_score):
        return lambda links: lambda users: np.tile(np.linspace(max_score - 1, max_score, 40), (len(users), 1))

    net = make_trending_log(users=50, items=40, rows=400)
    assert simulate(net, make_recommender(0.1), policy, **REPLAY)["held"].iloc[-1] == 1  # uses the negative ones too
    with pytest.raises(ValueError, match="none is positive"):
        simulate(net, make_recommender(0), policy, **REPLAY)


@pytest.mark.parametrize(
    ("scores", "cause"),
    [(np.ones((4, 2)), "shape"), (np.ones(5), "shape"), (np.full((4, 5), np.nan), "NaN"), (None, "shape")],
)
def test_simulate_invalid_scores_error_names_recommender(scores, cause):
    def fit_invalid(links):
        return lambda users: scores

    with pytest.raises(ValueError, match=f"recommender fit_invalid .*{cause}"):
        simulate(TOY, fit_invalid, probe=0)


@pytest.mark.parametrize(
    ("items", "cause"),
    [([3], "shape"), ([np.nan] * 4, "integer"), ([1] * 4, "candidate"), ([5] * 4, "outside"), ([-1] * 4, "outside")],
)
def test_simulate_invalid_items_error_names_policy(items, cause):
    def select_invalid(block):
        block.scores[:] = 0
        return items

    with pytest.raises(ValueError, match=f"policy select_invalid .*{cause}"):
        simulate(TOY, policy=select_invalid, probe=0)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("role", ["recommender", "scorer", "policy", "audience", "measure"])
def test_simulate_stop_iteration_in_plugin_raises(role, threads):
    def raise_stop(_):
        raise StopIteration

    options = {"scorer": {"recommender": lambda links: raise_stop}, "measure": {"measures": {"m": raise_stop}}}
    with pytest.raises(RuntimeError, match="StopIteration"):
        simulate(TOY, steps=0, threads=threads, **options.get(role, {role: raise_stop}))


def test_final_state_replaces_recommender_with_array_field():
    @dataclass
    class FixedScores:
        scores: np.ndarray

        def __call__(self, links):
            return lambda users: np.tile(self.scores, (len(users), 1))

    state = final_state(TOY, FixedScores(np.zeros(5)), steps=0, probe=0)
    assert final_state(state, FixedScores(np.arange(5)), steps=0).offers["item"].tolist() == ["E", "E", "E", "D"]


def test_resolve_plugin_string_returns_plugin(tmp_path, monkeypatch):
    (tmp_path / "my_policies.py").write_text("def first(block):\n    return block.scores.argmax(axis=1)\n")
    monkeypatch.chdir(tmp_path)
    assert plugins.resolve_plugin("policy", "my_policies:first").__name__ == "first"
    for text, expected in {"ARL(3)": ARL(3), "ARL(n=3)": ARL(3), "Proportional": Proportional()}.items():
        assert plugins.resolve_plugin("policy", text) == expected
    for text in ("my_policies:second", "nowhere:f", "TopL", "ARL(x)", "Diffusion"):
        with pytest.raises(ValueError, match=re.escape(text)):
            plugins.resolve_plugin("policy", text)


def test_label_plugins_omits_arguments_and_numbers_equal_names():
    @dataclass
    class Blocklist:
        path: str

        def __call__(self, block): ...

    def select_items(block, path): ...

    first, second = (partial(select_items, path=path) for path in ("/srv/a", "/srv/b"))
    labels = plugins.label_plugins("policy", [first, second, first, Blocklist("/srv/c"), ARL(2), "ARL(2)"])
    assert list(labels) == ["select_items", "select_items (2)", "Blocklist", "ARL(n=2)"]


def test_simulate_irspack_model_learns(require_dataset):
    def fit_als(links):
        return IALSRecommender(links, n_components=16, alpha0=1.0, train_epochs=5, n_threads=1).learn().get_score

    require_dataset("movielens")
    curve = simulate(recsim.load("movielens"), fit_als, Proportional(), steps=20, refit_every=10)
    assert curve["rs"][0] < 0.15
    assert curve["hit_rate"].mean() > 0.01
    assert curve["retained"][20] < 0.8
