import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from networks import ALGORITHMS, make_trending_log, make_uniform_log, select_algorithm
from pandas.testing import assert_frame_equal

import recsim
from recsim import ARL, Blend, Diffusion, Latest, Network, Selective
from recsim.advice import candidates, decision, fitting, replay, screening, selection
from recsim.simulation.config import SimulationConfig

pytestmark = pytest.mark.slow
advise = partial(recsim.advise, rounds=2, n_jobs=1)
NET, SPLIT, BASELINE = make_trending_log(), Latest(since=800), ("current", Diffusion(), ARL(1))
CONTROLS = {"bestsellers", "recent bestsellers", "random offers", "never refitted"}


@pytest.fixture(scope="module")
def advice():
    return advise(NET, probe=SPLIT)


def get_test_results(advice):
    return advice.table.query("cut == 'latest'").set_index("setting")


def test_advise_table_matches_simulate(advice):
    results = get_test_results(advice)
    assert set(results.index) == {"current", *(candidate.name for candidate in advice.chosen.values())} | CONTROLS
    for candidate in advice.chosen.values():
        row = results.loc[candidate.name]
        curve = recsim.simulate(NET, candidate.recommender, candidate.policy, 2, SPLIT, audience=Selective(), slots=5)
        assert [row["found_in_round_1"], row["found"]] == curve["held"][1:].tolist()
        assert row[["exposure_gini", "offered"]].tolist() == curve[["exposure_gini", "offered"]].iloc[-1].tolist()
        assert row["ratio"] == pytest.approx(row["found"] / results["found"]["current"])
        assert 1 < row["ratio_low"] < row["ratio"] < row["ratio_high"]
    assert results["found"][advice.most_found.name] > 1.5 * results["found"]["recent bestsellers"]


def test_advise_balanced_with_higher_test_gini_is_not_advised(advice, monkeypatch):
    gini, candidate = get_test_results(advice)["exposure_gini"], advice.chosen["balanced"]
    excess = gini[candidate.name] - gini["current"]
    assert excess > 0.005  # unpopular items accumulate in this log, so the latest split differs from the earlier ones
    assert advice.balanced == BASELINE
    assert "keep the baseline" in str(advice)
    monkeypatch.setattr(decision, "GINI_TOLERANCE", excess + 0.001)
    assert advise(NET, probe=SPLIT).balanced == candidate


def test_advise_selects_by_validation_recall(advice):
    rows = advice.table[advice.table["cut"].str.startswith("earlier")]
    validation = rows.pivot(index="setting", columns="cut")
    recall, gini = validation["found"].sum(axis=1), validation["exposure_gini"]
    assert validation["discounted_recall"].sum(axis=1).idxmax() == advice.chosen["most_found"].name
    assert {"EASE", "RP3beta", "LinearRanker"} < set(rows["recommender"].str.partition("(")[0])
    is_eligible = (gini <= gini.loc["current"]).all(axis=1) & ~recall.index.str.startswith("EASE")
    assert recall[is_eligible].idxmax() == advice.chosen["balanced"].name


@pytest.mark.parametrize(("first_ratios", "expected"), [([0.9, 0.9], "second"), ([0.9, 1.1], "first")])
def test_select_candidates_skips_candidate_always_below_balanced_in_replay(first_ratios, expected, monkeypatch):
    splits = selection._build_temporal_splits(NET, SPLIT, SimulationConfig())[1:]
    rows = {"current": (0.1, 0.1, 0.5), "first": (0.9, 0.4, 0.9), "second": (0.8, 0.35, 0.9), "wide": (0.5, 0.3, 0.4)}
    result = pd.DataFrame(rows, ["discounted_recall", "found", "exposure_gini"]).T.assign(users=100)

    def compare_replays(split, configs, rounds, n_jobs):
        return pd.DataFrame({"ratio": {"first": first_ratios[split.probe is splits[1].probe], "second": 1.2}})

    monkeypatch.setattr(candidates, "compare_replays", compare_replays)
    selected_names = candidates.select_candidates([result] * 2, dict.fromkeys(rows), splits, 2, 1)
    assert selected_names == {"most_found": expected, "balanced": "wide"}


@pytest.mark.parametrize(("ranker_gini", "expected"), [(0.49, candidates.RANKER), (0.51, "wide")])
def test_select_candidates_ranker_is_balanced_only_if_its_replay_is(ranker_gini, expected, monkeypatch):
    splits = selection._build_temporal_splits(NET, SPLIT, SimulationConfig())[1:]
    rows = {"current": (0.1, 0.1, 0.5), candidates.RANKER: (0.9, 0.4, 0.45), "wide": (0.5, 0.3, 0.4)}
    result = pd.DataFrame(rows, ["discounted_recall", "found", "exposure_gini"]).T.assign(users=100)
    replay_result = pd.DataFrame({"exposure_gini": {"current": 0.5, candidates.RANKER: ranker_gini}})
    monkeypatch.setattr(candidates, "compare_replays", lambda *arguments: replay_result)
    selected_names = candidates.select_candidates([result] * 2, dict.fromkeys(rows), splits, 2, 1)
    assert selected_names == {"most_found": candidates.RANKER, "balanced": expected}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_screen_candidates_shared_scores_match_separate_runs(algorithm):
    # A policy that modified the shared scores would change the results of the later ones.
    config = SimulationConfig(audience=Selective(), slots=4, exclude_items=[3] * (algorithm == "through items"))
    split = selection._build_temporal_splits(NET, SPLIT, config)[1]
    policies = {"blend": Blend(), "trending": recsim.Trending(), "top": ARL(1), "wide blend": Blend(0.3)}
    configs = {name: config.with_options(policy=policy) for name, policy in policies.items()}
    with select_algorithm(algorithm):
        actual = screening.screen_candidates(split, configs, [], 3, 1)
        one_list = {name: config.with_options(slots=12) for name, config in configs.items()}
        expected = replay.compare_replays(split, one_list, 1, 1)
    columns = ["found", "exposure_gini", "discounted_recall"]
    assert_frame_equal(actual[columns], expected[columns], atol=0.002)  # ties are broken by other draws


def test_screen_candidates_fits_each_recommender_once(capsys):
    def fit_and_log(links):
        print("fit")
        return Diffusion()(links)

    config = SimulationConfig(audience=Selective(), slots=4, recommender=fit_and_log)
    configs = {str(crowd): config.with_options(policy=Blend(crowd)) for crowd in (0.2, 0.5, 1)}
    screening.screen_candidates(selection._build_temporal_splits(NET, SPLIT, config)[1], configs, [], 3, 1)
    assert capsys.readouterr().out == "fit\n"


def test_advise_text_describes_replay(advice):
    assert str(advice).startswith(f"Use {advice.most_found.name}: ")
    assert f"measured on {advice.table['users'][0]:,} of the log's" in str(advice)
    for phrase in "until time 800", "are repeat purchases", "one round of the", "no A/B test":
        assert phrase in str(advice)


def test_advise_coverage_counts_repeat_purchases_as_later_rows():
    # Each user buys three items, and later those three again and a fourth.
    rows = [(user, (user + offset) % 20, 0) for user in range(20) for offset in range(3)]
    rows += [(user, (user + offset) % 20, 1) for user in range(20) for offset in range(4)]
    users, items, times = np.transpose(rows)
    advice = advise(Network.from_codes(range(20), range(20), users, items, times=times), probe=Latest(since=1))
    assert "tests 20 of the 80 later rows (25%). Of the others, 60 are repeat purchases." in str(advice)


def test_advise_selection_is_independent_of_test_links(advice):
    items = np.where(NET.times >= 800, np.random.RandomState(0).randint(240, size=NET.n_links), NET.indices)
    actual = advise(Network.from_codes(NET.users, NET.items, NET.user_indices, items, times=NET.times), probe=SPLIT)
    assert actual.chosen == advice.chosen
    assert_frame_equal(actual.table.query("cut != 'latest'"), advice.table.query("cut != 'latest'"), check_exact=True)
    assert (actual.most_found, actual.balanced) == (BASELINE, BASELINE)
    assert str(actual).startswith("Keep what you have")


def test_advise_two_workers_give_same_bits(advice):
    assert_frame_equal(advise(NET, probe=SPLIT, n_jobs=2).table, advice.table, check_exact=True)


def test_advise_noise_seldom_gets_advice():
    results = [advise(make_uniform_log(seed), max_minutes=np.inf) for seed in range(12)]
    assert min(get_test_results(result)["users"].iloc[0] for result in results) >= 200
    assert sum((result.most_found, result.balanced) != (BASELINE, BASELINE) for result in results) <= 1


def test_advise_few_users_gives_no_advice():
    advice = advise(make_trending_log(users=150, rows=2500))
    assert get_test_results(advice)["ratio_low"][advice.chosen["most_found"].name] > 1
    assert (advice.most_found, advice.balanced) == (BASELINE, BASELINE)
    assert str(advice).startswith("Too little data to tell")


@pytest.mark.parametrize("times", [None, np.zeros(NET.n_links)], ids=["no times", "one time"])
def test_advise_without_times_gives_table_and_no_advice(times):
    advice = advise(replace(NET, times=times), policies=["Proportional"])
    assert (advice.most_found, advice.balanced, advice.chosen) == (BASELINE, BASELINE, {})
    assert str(advice).startswith("No advice")
    assert set(advice.table["cut"]) == {"random"}
    assert {"bestsellers", "Diffusion(heat=0.0) with Proportional(balance=2.0)"} < set(advice.table["setting"])


def test_advise_custom_plugins_are_baseline_and_candidates_on_callers_axes():
    def fit_log_popularity(links):  # all scores are negative, so no policy can multiply them
        assert links.shape == (NET.n_users, NET.n_items)
        return lambda users: np.tile(np.log((links.getnnz(axis=0) + 1) / (2 * links.nnz)), (len(users), 1))

    advice = advise(NET, fit_log_popularity, {"second": lambda block: ARL(2)(block), "sampled": "Proportional"})
    validation = advice.table.query("cut == 'earlier 1'").set_index("setting")
    assert validation["found"]["current"] == validation["found"]["bestsellers"]
    custom_names = list(validation.query("recommender == 'fit_log_popularity'").index)
    assert custom_names == ["current", "fit_log_popularity with second"]
    skipped_names = re.search(r"all negative: (.*)\.\n", str(advice))[1].split("; ")
    assert skipped_names == [f"fit_log_popularity with {policy}" for policy in ("sampled", Blend(), recsim.Trending())]
    assert type(advice.most_found.recommender) is recsim.LinearRanker


def test_compare_replays_interval_is_paired_over_users():
    state = recsim.final_state(NET, steps=0, probe=Latest(), audience=Selective(), slots=5)
    row = replay.compare_replays(state, {"a": state.config, "b": state.config}, rounds=2, n_jobs=1).loc["b"]
    assert row[["ratio", "ratio_low", "ratio_high"]].tolist() == [1, 1, 1]


def test_compare_replays_discounted_recall_weights_hits_by_position():
    states = list(recsim.evolve(NET, steps=1, probe=Latest(), audience=Selective(), slots=2))
    hit_counts = np.concatenate([state.offers.groupby("slot")["taken"].sum() for state in states])
    expected = hit_counts @ (1 / np.log2([2, 3, 4, 5])) / states[0].probe.n_links
    row = replay.compare_replays(states[0], {"a": states[0].config}, rounds=2, n_jobs=1).loc["a"]
    assert row["discounted_recall"] == pytest.approx(expected)


def test_advise_large_catalogue_skips_ease(monkeypatch):
    monkeypatch.setattr(candidates, "MAX_EASE_CANDIDATE_ITEMS", NET.n_items - 1)
    assert not advise(NET, probe=SPLIT).table["recommender"].str.startswith("EASE").any()


def test_fit_blend_recovers_time_scale_of_popularity():
    rng = np.random.RandomState(0)
    user, item, time = rng.randint(400, size=9000), 300 * rng.random_sample(9000) ** 3, rng.random_sample(9000)
    logs = Network.from_codes(range(400), range(300), user, item, times=time), NET
    stationary, trending = (fitting.fit_blend([recsim.final_state(log, steps=0, probe=Latest())]) for log in logs)
    assert stationary.slow + stationary.degree > 3 * abs(stationary.fast)
    assert trending.fast > 0 > trending.degree


def test_advise_small_catalogue_gets_fewer_rounds():
    advice = advise(make_trending_log(users=900, items=60, rows=4000), rounds=10)
    assert "got 10 recommendations" in str(advice)
    assert get_test_results(advice)["found"]["random offers"] < 0.3


def test_advise_printed_call_gives_the_advised_recommendations_without_excluded_items():
    excluded_ids = list(NET.items[NET.item_degrees.argsort()[-5:]])
    with pytest.warns(UserWarning, match="exclude_items: the network lacks 1 of the 6 ids"):
        advice = advise(NET, probe=SPLIT, exclude_items=[*excluded_ids, "POST"])
    best, options = advice.most_found, {"exclude_items": excluded_ids}
    curve = recsim.simulate(NET, best.recommender, best.policy, 2, SPLIT, audience=Selective(), slots=5, **options)
    assert get_test_results(advice)["found"][best.name] == curve["held"].iloc[-1]
    call = re.search(r"recsim\.recommend_items.*", str(advice))[0]
    with pytest.warns(UserWarning, match="POST"):
        actual = eval(call, {"recsim": recsim, "net": NET})
    assert_frame_equal(actual, recsim.recommend_items(NET, best.recommender, best.policy, 5, **options))


def test_advise_over_max_users_replays_every_returning_user(monkeypatch):
    extra_users = np.arange(400, 2400)  # each has one early link
    users, items = np.append(NET.user_indices, extra_users), np.append(NET.indices, extra_users % 240)
    net = Network.from_codes(
        [*NET.users, *extra_users], NET.items, users, items, times=np.append(NET.times, [0] * 2000)
    )
    monkeypatch.setattr(selection, "MAX_REPLAYED_USERS", 500)
    advice = advise(net, probe=SPLIT)
    state = recsim.final_state(net, steps=2, probe=SPLIT, audience=Selective(), slots=5)
    expected = [state.measures["held"], np.count_nonzero(state.probe.user_degrees)]
    assert get_test_results(advice).loc["current", ["found", "users"]].tolist() == expected
    assert "Each of 500 users, drawn first from the users who returned" in str(advice)
    assert advice.most_found != BASELINE


def test_advise_cutoff_with_only_new_users_after_it_blames_the_cutoff():
    users = NET.user_indices + 400 * (NET.times >= 990)
    net = Network.from_codes(range(800), NET.items, users, NET.indices, times=NET.times)
    with pytest.raises(ValueError, match=r"since=990.* has a new user.*Pass another cutoff"):
        advise(net, probe=Latest(since=990))


def test_advise_text_names_objectives_only_with_advice(advice):
    assert str(advice).count("For the highest recall") == 2
    text = str(advise(make_uniform_log(0, users=1500, items=8, rows=4000)))
    assert "For the highest recall" not in text
    assert "so few items" in text


@pytest.mark.parametrize("recommender", [recsim.EASE(20), recsim.RP3beta(), recsim.PureSVD(4)], ids=repr)
def test_advise_modern_plugins_are_baseline_and_candidates(recommender):
    table = advise(NET, recommender, ["MMR", "EpsilonGreedy(1)"]).table.query("cut == 'earlier 1'")
    recall = table[table["recommender"] == str(recommender)].set_index("policy")["found"]
    assert min(recall["ARL(n=1)"], recall[str(recsim.MMR())]) > 1.5 * recall[str(recsim.EpsilonGreedy(1))]
