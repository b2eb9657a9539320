from dataclasses import replace

import numpy as np
import pytest
from networks import make_trending_log
from pandas.testing import assert_frame_equal

import recsim
from recsim import Latest, LinearRanker, Network, Selective
from recsim.advice.fitting import fit_ranker
from recsim.simulation import plugins

NET = make_trending_log()
REPLAY = {"audience": Selective(), "slots": 10, "probe": Latest(0.2)}


def measure_recall(net, recommender):
    return recsim.simulate(net, recommender, steps=1, **REPLAY)["held"][1]


def make_sequential_log():
    """Build a log in which each user changes category twice, so that only their latest links predict the next."""
    rng = np.random.RandomState(0)
    users, times = np.repeat(np.arange(300), 50), np.tile(np.arange(50), 300)
    categories = rng.randint(8, size=(300, 3))[users, np.minimum(times // 10, 2)]
    items = 100 * categories + rng.randint(100, size=len(users))
    return Network.from_codes(range(300), range(800), users, items, times=times)


def test_linear_ranker_label_parses_to_equal_ranker():
    ranker = LinearRanker(np.linspace(-1, 1, 9), [0] * 9)
    assert {plugins.resolve_plugin("recommender", plugins.get_label(ranker))} == {ranker}


@pytest.mark.parametrize("weights", [1, [1] * 8, [np.nan] * 9, [101] * 9, ["1"] * 9], ids=str)
def test_linear_ranker_invalid_weights_raise(weights):
    with pytest.raises(ValueError, match="weights must be"):
        LinearRanker(weights)


def test_linear_ranker_without_times_raises():
    with pytest.raises(ValueError, match="LinearRanker needs a network with times"):
        recsim.simulate(replace(NET, times=None), LinearRanker(), steps=0)


def test_linear_ranker_in_replay_gets_same_ages_as_custom_recommender():
    net = NET.keep(NET.times < 900)
    training, probe = recsim.split(net, Latest(0.2))
    options = REPLAY | {"probe": probe, "steps": 3}
    actual = recsim.simulate(training, LinearRanker(), **options)
    assert actual["held"][1] > 0
    assert_frame_equal(actual, recsim.simulate(training, lambda links, ages: LinearRanker()(links, ages), **options))


def test_fit_ranker_sequential_log_weights_latest_segment():
    net = make_sequential_log()
    ranker = fit_ranker([recsim.final_state(net.keep(net.times < 40), steps=0, probe=Latest(0.2))])
    assert ranker.weights[-1] > 5 * LinearRanker().weights[-1]
    assert measure_recall(net, ranker) > 1.2 * measure_recall(net, LinearRanker())


def test_fit_ranker_trending_log_beats_default_at_later_cutoff():
    ranker = fit_ranker([recsim.final_state(NET.keep(NET.times < 800), steps=0, probe=Latest(0.2))])
    assert measure_recall(NET, ranker) > measure_recall(NET, LinearRanker()) > measure_recall(NET, recsim.Diffusion())


def test_fit_ranker_no_probe_link_in_any_shortlist_returns_defaults():
    # The only probe link is to the oldest of 300 items, which shares no user with the latest.
    users, items, times = np.append(np.arange(300), 299), np.append(np.arange(300), 0), np.arange(301)
    net = Network.from_codes(range(300), range(300), users, items, times=times)
    assert fit_ranker([recsim.final_state(net, steps=0, probe=Latest(since=300))]) == LinearRanker()
