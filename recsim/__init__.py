"""Simulate recommenders in a feedback loop, and evaluate them on interaction logs.

`load` reads a log into a `Network`. `simulate` runs the loop once, and `sweep` runs a grid of simulations. `advise`
selects a recommender by offline replay, and `recommend_items` returns its top items. `recsim.coldstart` recommends to
new users through their friends.
"""

from recsim import metrics
from recsim.advice.selection import Advice, advise
from recsim.advice.serving import recommend_items
from recsim.data.network import Network
from recsim.data.sampling import sample, thin
from recsim.data.splitting import Latest, split
from recsim.experiments.aggregation import long_term
from recsim.experiments.estimation import estimate
from recsim.experiments.optimal_n import best_policy, n_grid, optimal_n
from recsim.experiments.sweep import sweep
from recsim.io.datasets import load
from recsim.io.downloads import DataUnavailable
from recsim.io.interactions import read_interactions
from recsim.simulation.audiences import Obedient, Offers, Selective
from recsim.simulation.blend import Blend
from recsim.simulation.config import SimulationConfig
from recsim.simulation.evolution import MODEL_VERSION, evolve, final_state, simulate
from recsim.simulation.factorization import EASE, PureSVD
from recsim.simulation.metrics import gini, lorenz
from recsim.simulation.mmr import MMR
from recsim.simulation.policies import ARL, EpsilonGreedy, Proportional, TopL, Trending
from recsim.simulation.policy_interface import Block, NegativeScoresError
from recsim.simulation.ranker import LinearRanker
from recsim.simulation.recommenders import Diffusion, ItemCF, Popularity, RP3beta, UserCF
from recsim.simulation.state import State
lazy import recsim.coldstart as coldstart
lazy import recsim.notebook as notebook
lazy import recsim.plots as plots
lazy import recsim.results as results

__all__ = [
    "ARL", "EASE", "MMR", "MODEL_VERSION", "Advice", "Blend", "Block", "DataUnavailable", "Diffusion", "EpsilonGreedy",
    "ItemCF", "Latest", "LinearRanker", "NegativeScoresError", "Network", "Obedient", "Offers", "Popularity",
    "Proportional", "PureSVD", "RP3beta", "Selective", "SimulationConfig", "State", "TopL", "Trending", "UserCF",
    "advise", "best_policy", "coldstart", "estimate", "evolve", "final_state", "gini", "load", "long_term", "lorenz",
    "metrics", "n_grid", "notebook", "optimal_n", "plots", "read_interactions", "recommend_items", "results", "sample",
    "simulate", "split", "sweep", "thin",
]  # fmt: skip
