"""The text of the advice, whose sentences are in `templates/`. Each function returns paragraphs."""

from typing import Any

import jinja2
import numpy as np
import pandas as pd

from recsim.advice.decision import BESTSELLERS, CURRENT, GINI_TOLERANCE, RECENT_BESTSELLERS, Decision, Objective
from recsim.advice.replay import Candidate
from recsim.data.network import Network
from recsim.simulation.config import SimulationConfig
from recsim.simulation.plugins import get_label, is_builtin, is_same_plugin
from recsim.simulation.recommenders import Diffusion
from recsim.simulation.state import Checkpoint

MAX_PRINTED_IDS = 10
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("recsim.advice"), trim_blocks=True)
TEMPLATES.globals.update(
    BESTSELLERS=BESTSELLERS,
    CURRENT=CURRENT,
    GINI_TOLERANCE=GINI_TOLERANCE,
    RECENT_BESTSELLERS=RECENT_BESTSELLERS,
    inf=np.inf,
)


def render_decision(decision: Decision, recommender: object, has_times: bool, skipped_names: list[str]) -> list[str]:
    """Return the headline, the baseline, what is advised and rejected, and the controls."""
    baseline = "mass diffusion" if is_same_plugin(Diffusion(), recommender) else get_label(recommender)
    return _render_paragraphs(
        "decision.txt", decision=decision, baseline=baseline, has_times=has_times, skipped_names=skipped_names
    )


def render_calls(advised: dict[Objective, Candidate], config: SimulationConfig) -> list[str]:
    """Return the call of `recommend_items` for each advised candidate, without the arguments of a user's plug-in."""
    ids = list(config.exclude_items)
    exclusion = f", exclude_items={ids if len(ids) <= MAX_PRINTED_IDS else 'exclude_items'}" if ids else ""
    paragraphs: dict[str, str] = {}
    for objective, candidate in advised.items():
        recommender, policy = (
            f'"{plugin!r}"' if is_builtin(plugin) else f"advice.{objective}.{role}"
            for role, plugin in (("recommender", candidate.recommender), ("policy", candidate.policy))
        )
        call = f"recsim.recommend_items(net, {recommender}, {policy}, k={config.slots}{exclusion})"
        subject = "the baseline" if candidate.name == CURRENT else f"advice.{objective}"
        paragraphs.setdefault(candidate.name, f"To recommend with {subject}: {call}")
    return list(paragraphs.values())


def render_protocol(
    net: Network, split: Checkpoint, rounds: int, cutoff: Any, row_counts: pd.Series | None
) -> list[str]:
    """Return a description of the test: its split, the rows that it covers, its users and its limits."""
    times = None if row_counts is None else _format_times(net, cutoff)
    return _render_paragraphs("protocol.txt", net=net, split=split, rounds=rounds, row_counts=row_counts, times=times)


def _format_times(net: Network, cutoff: Any) -> list[str]:
    """Return the log's first time, the cutoff and its last time, as dates if those differ."""
    times = np.array([np.min(np.asarray(net.times)), cutoff, np.max(np.asarray(net.times))])
    if times.dtype.kind != "M":
        return [f"time {time:.10g}" for time in times]
    has_distinct_days = len(np.unique(times.astype("datetime64[D]"))) == len(times)
    return np.datetime_as_string(times, "D" if has_distinct_days else "m").tolist()


def _render_paragraphs(template_name: str, **context: Any) -> list[str]:
    """Return the non-empty lines of a rendered template."""
    return list(filter(None, TEMPLATES.get_template(template_name).render(context).splitlines()))
