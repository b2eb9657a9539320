import hashlib
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from networks import add_times, make_random_network, select_algorithm

import recsim
from recsim.kernels import scoring, selection, simd
from recsim.kernels.scorers import build_weighted_graph

# If this test fails, the model's output has changed. Increment MODEL_VERSION, add its digest, and publish a new run.
DIGESTS = {
    1: "4eebb08ae149592f91796488cd087de583e9a68ef857cd92d56d41a549e67c9c",
    2: "56f2b8c47af9ac092b2060ca0be8de798ccfb04379a6c3df6e63f3393164a15e",
}
RERANKER_DIGEST = "c587a94379280fc0881f1d3936c752ccebada6c558eb52605c6c9262b47cf288"
SHAPES = [(150, 210, 0.08), (2000, 40, 0.1), (300, 4000, 0.001)]  # one for each scoring algorithm
TARGET_ENVIRONMENTS = {"generic": {"NUMBA_CPU_NAME": "generic", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}}
if get_host_cpu_features().get("avx512f"):
    TARGET_ENVIRONMENTS["AVX2"] = {
        "NUMBA_CPU_NAME": "znver3",
        "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4",
    }


def to_bytes(table):
    return table.to_numpy().astype("<f8").tobytes()


def compute_digest(threads=1):
    sha = hashlib.sha256()

    def add_run(net, *arguments, **options):
        sha.update(to_bytes(recsim.simulate(net, *arguments, threads=threads, **options)))

    replay = {"audience": recsim.Selective(0.1), "slots": 5, "probe": recsim.Latest(0.2), "steps": 3}
    for shape in SHAPES:
        net = add_times(make_random_network(*shape))
        for recommender in (recsim.Diffusion(0.7), recsim.UserCF(), recsim.ItemCF(), recsim.Popularity()):
            add_run(net, recommender, recsim.ARL(5), steps=3)
        for policy in (recsim.ARL(1), recsim.ARL(40), recsim.TopL(30), recsim.Proportional(), recsim.Proportional(1.3)):
            add_run(net, policy=policy, steps=10, seed=1)
        for policy in (recsim.ARL(1), recsim.Trending(), recsim.Blend()):
            add_run(net, policy=policy, **replay)
        add_run(net, steps=10, reliance=0.5, refit_every=4, sample=100)
        sha.update(recsim.sample(net, 50, 30, 20).fingerprint.encode())
    return sha.hexdigest()


def compute_reranker_digest(threads=1):
    """Hash the runs of the plug-ins that are not in the papers and do not call LAPACK."""
    sha = hashlib.sha256()
    for shape in SHAPES:
        for policy in recsim.MMR(), recsim.EpsilonGreedy(0.3):
            sha.update(
                to_bytes(
                    recsim.simulate(make_random_network(*shape), recsim.RP3beta(), policy, 3, slots=5, threads=threads)
                )
            )
    return sha.hexdigest()


def test_diffusion_pinned_shapes_cover_every_algorithm():
    with patch.object(scoring, "estimate_costs", wraps=scoring.estimate_costs) as estimate_costs:
        for shape in SHAPES:
            recsim.Diffusion()(recsim.split(make_random_network(*shape))[0].links)
    assert [np.argmin(scoring.estimate_costs(*call.args)) for call in estimate_costs.call_args_list] == [0, 1, 2]


def test_diffusion_large_catalogue_sparse_item_rows_match_dense():
    rng, weights = np.random.RandomState(0), 1 / np.arange(1, 8001)
    pairs = rng.randint(20_000, size=100_000), rng.choice(8000, 100_000, p=weights / weights.sum())
    net = recsim.Network.from_codes(range(20_000), range(8000), *pairs)
    score, users = recsim.Diffusion()(net), np.arange(50)
    assert np.argmin(scoring.estimate_costs(build_weighted_graph(net, 1, 1, 0))) == 1
    with (
        patch.object(scoring, "compute_row_widths", lambda graph: np.full(8000, 8000)),
        select_algorithm("through items"),
    ):
        assert (recsim.Diffusion()(net)(users) == score(users)).all()  # with every row dense


@pytest.mark.parametrize("threads", [1, 3])
def test_simulate_output_matches_model_version_digest(threads):
    assert compute_digest(threads) == DIGESTS[recsim.MODEL_VERSION]
    assert compute_reranker_digest(threads) == RERANKER_DIGEST


@pytest.mark.slow
@pytest.mark.parametrize("processor", TARGET_ENVIRONMENTS)
def test_simulate_other_vector_width_gives_same_bits(processor, tmp_path):
    command = [
        sys.executable,
        "-c",
        "import test_same_bits as t; print(t.compute_digest(), t.compute_reranker_digest())",
    ]
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output(command, env=os.environ | TARGET_ENVIRONMENTS[processor] | environment, text=True)
    assert output.split() == [DIGESTS[recsim.MODEL_VERSION], RERANKER_DIGEST]


@pytest.mark.parametrize("module", [selection, scoring])
def test_kernel_files_hold_current_simd_hash(module):
    assert hashlib.sha256(Path(simd.__file__).read_text("utf-8").encode()).hexdigest() == module.SIMD_SHA256
