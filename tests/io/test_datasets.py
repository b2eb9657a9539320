import numpy as np
import pytest

import recsim
from recsim.io import datasets

FINGERPRINTS = {
    "movielens": "fff204ebec902f6f",
    "netflix": "f091883939e8c3ac",
    "delicious": "a83c08c9433379fd",
    "amazon": "ba8a7257387738fa",
    "stackexchange": "3af5b111909cd707",
    "epinions": "9863b0f44d512a7f",
    "douban": "7d78a5b4362352c8",
}
FULL_SHAPES = {
    "movielens": (943, 1682, 55375),
    "netflix": (4843, 3586, 155872),
    "delicious": (1843, 65877, 97351),
    "amazon": (22363, 12101, 198502),
    "stackexchange": (2889, 5894, 11996),
    "epinions": (22164, 296277, 912441),
    "douban": (13024, 22347, 792062),
}


def get_shape(net):
    return net.n_users, net.n_items, net.n_links


@pytest.mark.slow
@pytest.mark.parametrize("name", datasets.NAMES)
def test_load_named_network_has_pinned_fingerprint(name, require_dataset):
    require_dataset(name)
    net, paper = recsim.load(name), datasets.read_paper_table().loc[name]
    assert net.fingerprint[:16] == FINGERPRINTS[name]
    assert net.density == pytest.approx(paper["density"], rel=1e-3)
    assert name == "stackexchange" or get_shape(net) == tuple(paper[["users", "items", "links"]])
    assert get_shape(recsim.load(name, full=True)) == FULL_SHAPES[name]


@pytest.mark.parametrize(
    ("name", "links", "first_day"),
    [
        ("movielens", 55375, "1997-09-20"),
        ("santa-barbara", 65440, "2005-03-01"),
        ("reno", 126410, "2005-04-21"),
        ("movietweetings", 72771, "2013-02-28"),
        ("ciao", 226307, "2000-05-30"),
    ],
)
def test_load_dated_dataset_has_expected_links_and_times(name, links, first_day, require_dataset):
    require_dataset(name)
    net = recsim.load(name, time=True)
    assert (net.name, len(net.times), str(net.times.min())[:10]) == (name, links, first_day)


def test_load_unknown_name_or_file_option_raises():
    with pytest.raises(FileNotFoundError, match=r"movielense.*douban"):
        recsim.load("movielense")
    with pytest.raises(ValueError, match="min_rating"):
        recsim.load("movielens", min_rating=3)


@pytest.mark.parametrize(
    ("heat", "expected"),
    [(0, [0.08236, 0.09827, 0.71211]), (0.8, [0.06628, 0.08297, 0.71211]), (1, [0.13311, 0.16014, 0.71211])],
)
def test_simulate_movielens_with_fixed_probe_matches_reference(heat, expected, require_dataset):
    """The expected figures come from an independent implementation."""
    require_dataset("movielens")
    net = recsim.load("movielens")
    is_probe = np.array(net.to_frame().sum(axis=1) % 10 == 0)
    assert is_probe.sum() == 5588
    probe = recsim.Network.from_frame(net.to_frame()[is_probe].astype(str))
    curve = recsim.simulate(net.keep(~is_probe), recsim.Diffusion(heat), steps=0, probe=probe)
    assert curve.loc[0, ["rs", "rs_classic", "gini"]].tolist() == pytest.approx(expected, abs=2e-4)
