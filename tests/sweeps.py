"""A small default sweep, which tests also run in subprocesses."""

from functools import partial

from networks import make_random_network
from pandas.testing import assert_frame_equal

import recsim

NET = make_random_network()
run_sweep = partial(recsim.sweep, policies=[recsim.ARL(1), recsim.ARL(9)], seeds=2, steps=8, n_jobs=1, progress=False)
assert_identical = partial(assert_frame_equal, check_exact=True)
