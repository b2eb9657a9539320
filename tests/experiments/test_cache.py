import importlib
import os
import subprocess
import sys
import types
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from networks import add_times
from sweeps import NET, assert_identical, run_sweep

import recsim
from recsim import ARL, Diffusion, paths
from recsim.experiments import cache
from recsim.experiments.cache import compute_cached_table
from recsim.metrics import NDCG, Recall
from recsim.simulation import evolution

# Each defines a `policy` that equals ARL({n}).
PLUGIN_SOURCES = {
    "function": "def policy(block): return ARL({n})(block)",
    "global": "N = {n}\ndef policy(block): return ARL(N)(block)",
    "call": "class P:\n def __call__(self, b): return ARL({n})(b)\npolicy = P()",
    "base": "class B:\n n = {n}\nclass P(B):\n def __call__(s, b): return ARL(super().n)(b)\npolicy = P()",
    "constant": "class P:\n N = {n}\n def select(self, b): return ARL(self.N)(b)\npolicy = P().select",
    "property": "class P:\n n = property(lambda s: {n})\n def __call__(s, b): return ARL(s.n)(b)\npolicy = P()",
    "attribute": "class P:\n def __call__(self, b): return self.f(b)\npolicy = P()\npolicy.f = lambda b: ARL({n})(b)",
    "cache": "class P:\n @cache\n def n(s): return {n}\n def __call__(s, b): return ARL(s.n())(b)\npolicy = P()",
    "cached function": "@cache\ndef get_n(): return {n}\ndef policy(b): return ARL(get_n())(b)",
    "defaultdict": "def f(b, ranks): return ARL(ranks[0])(b)\npolicy = partial(f, ranks=defaultdict(lambda: {n}))",
    "array": "def f(b, a): return ARL(a[999])(b)\npolicy = partial(f, a=np.where(np.arange(2000) == 999, {n}, 1))",
}
IMPORTS = "from collections import defaultdict\nfrom functools import *\nimport numpy as np\nfrom recsim import ARL\n"


def test_sweep_cache_hits_only_for_same_run(computed_runs, monkeypatch):
    assert_identical(run_sweep(NET), run_sweep(NET))
    assert len(computed_runs) == 4
    training, probe = recsim.split(NET)
    changes = [{"steps": 9}, {"probe": 0.2}, {"reliance": 0.9}, {"refit_every": 2}, {"recommenders": [Diffusion(0.1)]}]
    changes += [{"slots": 2}, {"audience": "Selective"}, {"audience": "Selective(0.1)"}, {"sample": 30}]
    changes += [{"recommenders": name} for name in ("EASE", "EASE(9)", "RP3beta", "PureSVD(4)")]
    changes += [{"policies": ["MMR", "EpsilonGreedy"]}, {"measures": {"m": Recall(3)}, "measure_every": 2}]
    changes += [{"measures": {"m": metric}} for metric in (Recall(3), Recall(4), NDCG(3))]
    variants = [(NET, options) for options in changes]
    variants += [(training, {}), (training, {"probe": probe}), (add_times(NET), {}), (add_times(NET, seed=1), {})]
    variants += [(add_times(NET), {"probe": recsim.Latest(share)}) for share in (0.1, 0.2)]
    rankers = recsim.LinearRanker(), recsim.LinearRanker(slopes=[0] * 9)
    variants += [(add_times(NET), {"recommenders": ranker}) for ranker in rankers]
    variants += [(recsim.final_state(NET, steps=steps), {}) for steps in (1, 2)]
    for net, options in variants:
        computed_runs.clear()
        assert_identical(run_sweep(net, **options), run_sweep(net, **options))
        assert len(computed_runs) == 4, options
    monkeypatch.setattr(evolution, "MODEL_VERSION", 0)
    run_sweep(NET)
    assert len(computed_runs) == 8


def test_sweep_custom_code_is_cached_only_under_version(computed_runs):
    def make_policy(n):
        return lambda block: ARL(n)(block)

    for version, n, total in [(None, 2, 2), (None, 2, 4), ("a", 2, 6), ("a", 2, 6), ("b", 2, 8), ("b", 3, 10)]:
        run_sweep(NET, policies=[make_policy(n)], version=version)
        assert len(computed_runs) == total


@pytest.mark.parametrize("source", PLUGIN_SOURCES.values(), ids=PLUGIN_SOURCES)
@pytest.mark.parametrize("origin", ["notebook", "module"])
def test_sweep_edited_plugin_misses_and_unedited_hits(source, origin, computed_runs, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    expected = run_sweep(NET, cache=False)
    computed_runs.clear()
    for n in 1, 9, 9:
        code = IMPORTS + source.format(n=n)
        if origin == "notebook":
            monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
            exec(code, vars(module))
        else:
            (tmp_path / "cached_plugin.py").write_text(code)
            monkeypatch.delitem(sys.modules, "cached_plugin", raising=False)
            module = importlib.import_module("cached_plugin")
        runs = run_sweep(NET, policies=[module.policy], version="1")
        assert runs["gini"].tolist() == expected.query("n == @n")["gini"].tolist()
    assert len(computed_runs) == 4


@pytest.mark.slow
def test_sweep_unchanged_plugins_hit_in_new_process(tmp_path):
    sources = [*PLUGIN_SOURCES.values(), "def policy(b): return ARL(1 + ('x' in {{'a', 'b', 'c', 'd'}}))(b)"]
    (tmp_path / "plugin.py").write_text(IMPORTS + PLUGIN_SOURCES["function"].format(n=3))
    script = "import sys\nfrom sweeps import *\nrun_sweep(NET, policies=[ARL(1), 'plugin:policy'], version=1)\n"
    for source in sources:  # a notebook's cells have other file names in each kernel
        script += f"exec(compile({source.format(n=2)!r}, sys.argv[1], 'exec'))\n"
        script += "run_sweep(NET, policies=policy, seeds=1, version=1, max_minutes=float('inf'))\n"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "RECSIM_CACHE": str(tmp_path / "cache")}
    for cell_name in "cell-1", "cell-2":
        subprocess.run([sys.executable, "-c", IMPORTS + script, cell_name], cwd=tmp_path, env=environment, check=True)
        assert len(list(tmp_path.glob("cache/*.npz"))) == 4 + len(sources)


@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"", lambda data: data[:300], lambda data: data[:400] + bytes([data[400] ^ 1]) + data[401:]],
)
def test_sweep_corrupt_cache_file_is_recomputed(tmp_path, corrupt, computed_runs):
    expected = run_sweep(NET, cache=tmp_path)
    path = next(tmp_path.glob("*.npz"))
    path.write_bytes(corrupt(path.read_bytes()))
    for _ in range(2):
        assert_identical(run_sweep(NET, cache=tmp_path), expected)
    assert len(computed_runs) == 5


def test_sweep_unwritable_cache_only_warns(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="cannot be cached"):
        assert_identical(run_sweep(NET, cache=tmp_path / "file" / "cache"), run_sweep(NET, cache=False))


def test_sweep_ignores_cache_file_of_earlier_release(tmp_path):
    # The name under which version 0.1.0 cached this run, with its eight metrics.
    old_path = tmp_path / "ac4083e03ba06fca3d2cc6e4845c78c8d1703cd538d3e15d03cdf9842a22dc61.npz"
    np.savez(old_path, rows=np.zeros((9, 8)))
    options = {"policies": None, "seeds": 1}
    assert_identical(run_sweep(NET, cache=tmp_path, **options), run_sweep(NET, cache=False, **options))
    assert np.load(old_path)["rows"].shape == (9, 8)


def simulate_and_log(net, steps):
    print("computed")
    return recsim.simulate(net, steps=steps)


def test_compute_cached_table_hits_only_for_same_arguments_and_source(tmp_path, monkeypatch, capsys):
    def is_computed(net, steps):
        table = compute_cached_table(simulate_and_log, net, steps=steps)
        pd.testing.assert_frame_equal(table, recsim.simulate(net, steps=steps), check_exact=True)
        return bool(capsys.readouterr().out)

    calls = [(NET, 1), (NET, 1), (NET, 2), (add_times(NET), 1), (NET, 2)]
    assert [is_computed(*arguments) for arguments in calls] == [True, False, True, True, False]
    assert is_computed(replace(NET, rows={"read": 1}), 1)
    monkeypatch.setattr(paths, "__file__", str(tmp_path / "paths.py"))
    # The first edit follows the import, so its table may come from the earlier code, and the next process ignores it.
    for source, start_time, expected in (1, 0, True), (1, np.inf, True), (1, np.inf, False), (2, np.inf, True):
        (tmp_path / "paths.py").write_text(f"a = {source}")
        monkeypatch.setattr(cache, "START_TIME", start_time)
        assert is_computed(NET, 1) == expected


def test_compute_cached_table_corrupt_file_is_recomputed(capsys):
    expected = compute_cached_table(simulate_and_log, NET, 1)
    (path,) = paths.get_cache_directory().iterdir()
    content = bytearray(path.read_bytes())
    content[200] ^= 1
    path.write_bytes(content)
    for _ in range(2):
        pd.testing.assert_frame_equal(compute_cached_table(simulate_and_log, NET, 1), expected)
    assert capsys.readouterr().out.count("computed") == 2


def test_sweep_with_measures_caches_the_runs_without_them(computed_runs):
    run_sweep(NET, measures={"step squared": lambda state: state.step**2}, measure_every=2)
    assert_identical(run_sweep(NET), run_sweep(NET, cache=False))
    assert len(computed_runs) == 8
