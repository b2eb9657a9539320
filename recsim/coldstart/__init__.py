"""Recommend businesses to users who have friends but few or no reviews, after Tey et al. (2021).

>>> evaluate(load("demo"), scenario=2, methods=["random"])[["method", "mrr_of_5"]].round(4).tail(1)
   method  mrr_of_5
1  random    0.4567
"""

from recsim.coldstart.evaluation import METHODS, NoEligibleUsersError, evaluate, rank, summarise
from recsim.coldstart.learned import Learned
from recsim.coldstart.loading import load
from recsim.coldstart.methods import Tey
from recsim.coldstart.serving import Model, fit, recommend
from recsim.coldstart.town import Town

__all__ = [
    "METHODS",
    "Learned",
    "Model",
    "NoEligibleUsersError",
    "Tey",
    "Town",
    "evaluate",
    "fit",
    "load",
    "rank",
    "recommend",
    "summarise",
]
