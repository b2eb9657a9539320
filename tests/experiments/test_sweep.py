import sys
import threading
import types

import pandas as pd
import pytest
from sweeps import NET, assert_identical, run_sweep

import recsim
from recsim import ARL, Diffusion

JOB_COUNTS = [1, pytest.param(2, marks=pytest.mark.slow)]


@pytest.fixture
def notebook(monkeypatch):
    """A new `__main__` module, as a notebook has."""
    monkeypatch.setitem(sys.modules, "__main__", module := types.ModuleType("__main__"))
    module.recsim = recsim
    return module


def test_sweep_equals_simulate_with_labels():
    policies, recommenders = {"plain": ARL(1), "deep": "ARL(9)"}, [Diffusion(0.5), "ItemCF"]
    runs = run_sweep(NET, policies=policies, recommenders=recommenders, seeds=[4, 2])
    run = runs.query("policy == 'deep' and heat == 0.5 and seed == 2").reset_index(drop=True)
    expected = recsim.simulate(NET, Diffusion(0.5), ARL(9), steps=8, seed=2)
    assert_identical(run[expected.columns], expected)
    assert (run["n"] == 9).all()
    assert runs["recommender"].unique().tolist() == ["Diffusion(heat=0.5)", "ItemCF()"]
    assert len(runs) == 8 * 9


@pytest.mark.parametrize("argument", ["policies", "recommenders", "seeds"])
def test_sweep_empty_list_raises(argument):
    with pytest.raises(ValueError, match=f"{argument} is empty"):
        run_sweep(NET, **{argument: []})


@pytest.mark.slow
def test_sweep_worker_processes_give_same_bits_for_local_functions():
    policies = {"first": lambda block: block.scores.argmax(axis=1), "ninth": ARL(9)}
    assert_identical(
        run_sweep(NET, policies=policies, n_jobs=2, cache=False), run_sweep(NET, policies=policies, cache=False)
    )


def test_sweep_from_state_continues_run():
    for steps in (3, 4):
        state = recsim.final_state(NET, policy=ARL(9), steps=steps, seed=1)
        expected = recsim.simulate(NET, policy=ARL(9), steps=steps + 8, seed=1)[steps:].reset_index(drop=True)
        assert_identical(recsim.sweep(state, steps=8, n_jobs=1, progress=False)[expected.columns], expected)


@pytest.mark.parametrize("n_jobs", JOB_COUNTS)
def test_sweep_stateful_closure_is_copied_for_each_run(n_jobs):
    def make_policy():
        calls = []
        return lambda block: ARL(len(calls.append(1) or calls))(block)

    expected = pd.concat(recsim.simulate(NET, policy=make_policy(), steps=8, seed=seed) for seed in range(3))
    assert (
        run_sweep(NET, policies=[make_policy()], seeds=3, n_jobs=n_jobs)["gini"].tolist() == expected["gini"].tolist()
    )


def test_sweep_and_estimate_leave_notebook_class_bound_to_its_globals(notebook):
    exec("class Hybrid:\n def __call__(self, links): return recsim.Diffusion(HEAT)(links)", vars(notebook))
    for notebook.HEAT in (0, 0.5, 1):
        expected = run_sweep(NET, recommenders=Diffusion(notebook.HEAT))["rs"]
        recsim.estimate(NET, recommender=notebook.Hybrid())
        assert run_sweep(NET, recommenders=notebook.Hybrid())["rs"].equals(expected)
        assert recsim.simulate(NET, notebook.Hybrid(), steps=8)["rs"].equals(expected[:9])
    assert notebook.Hybrid.__call__.__globals__ is vars(notebook)


STATEFUL_CLASS = """
import functools
class Policy:
    calls = []
    @functools.cache
    def get_offset(self): return OFFSET
    def __call__(self, block):
        Policy.calls.append(1)
        Policy.added_count = getattr(Policy, "added_count", 0) + 1
        return recsim.ARL(len(Policy.calls) + Policy.added_count + self.get_offset())(block)
OFFSET = 1
"""


@pytest.mark.parametrize("n_jobs", JOB_COUNTS)
def test_sweep_class_attributes_are_copied_for_each_run(notebook, n_jobs):
    expected = []
    for seed in range(4):
        exec(STATEFUL_CLASS, vars(notebook))
        expected += recsim.simulate(NET, policy=notebook.Policy(), steps=8, seed=seed)["gini"].tolist()
    exec(STATEFUL_CLASS, vars(notebook))
    assert run_sweep(NET, policies=notebook.Policy(), seeds=4, n_jobs=n_jobs)["gini"].tolist() == expected
    assert notebook.Policy.calls == []
    assert not hasattr(notebook.Policy, "added_count")


def test_sweep_unpicklable_plugin_warns_and_is_not_cached(computed_runs):
    lock, expected = threading.Lock(), run_sweep(NET, policies=ARL(9), cache=False)
    for _ in range(2):
        with pytest.warns(UserWarning, match="cannot be pickled"):
            runs = run_sweep(NET, policies=lambda block: lock and ARL(9)(block), version="1")
        assert runs["gini"].equals(expected["gini"])
    assert len(computed_runs) == 6


@pytest.mark.parametrize("n_jobs", JOB_COUNTS)
def test_sweep_edited_module_runs_new_code(tmp_path, monkeypatch, n_jobs):
    monkeypatch.chdir(tmp_path)
    for n in (1, 20):
        (tmp_path / f"edited{n_jobs}.py").write_text(f"import recsim\ndef select(block): return recsim.ARL({n})(block)")
        runs = run_sweep(NET, policies=[f"edited{n_jobs}:select"], seeds=4, n_jobs=n_jobs, version="1")
        assert runs["gini"].equals(run_sweep(NET, policies=[ARL(n)], seeds=4)["gini"])
