"""The claims table: a verdict on each claim of the papers, and our own findings, computed from result tables alone."""

from pathlib import Path

import pandas as pd

from claims import findings, tey, xue
from claims.rule import Claim, MissingRunError, Question, Result, Verdict
from recsim import results
from recsim.io.datasets import DATED, NAMES, get_title

CLAIMS = sorted([*xue.CLAIMS, *tey.CLAIMS, *findings.CLAIMS], key=lambda claim: list(Question).index(claim.question))
MIN_SEEDS = 3

# The notebook that saves each table. A claim on several data sets is summarised in the table of its figure.
NOTEBOOKS = {
    "long_term": "03_evolution",
    "nth_items": "03b_nth_item",
    "short_term": "03b_nth_item",
    "readings": "04_ranking_score",
    "hybrid": "05_hybrid",
    "n_sweep": "06_optimal_n",
    "sparsity": "07_sparsity",
    "thinning": "07_sparsity",
    "cold_start_methods": "08_cold_start",
    "cold_start_parts": "08_cold_start",
    "cold_start_spread": "08_cold_start",
    "cold_start_towns": "08b_towns",
    "policies": "09_policies",
    "audiences": "09b_taste",
    "advice": "09b_taste",
    "metrics": "13_recommenders",
    "tradeoff": "13_recommenders",
    "social_drift": "14_social_drift",
}
# The column `data` for each `Claim.datasets` other than a single network of Xue et al.
DATA_TITLES = {
    (): "the paper's Table 2",
    tuple(NAMES): "all seven (six stand-ins)",
    tuple(DATED): "five dated logs",
    ("santa-barbara",): "Santa Barbara",
    ("",): "three towns in three years each",
}


def build_table(run: str | Path = "") -> pd.DataFrame:
    """Evaluate every claim and finding.

    Parameters
    ----------
    run
        The output directory of a run. A row uses that run's tables if it has all that the row needs, and otherwise
        the published ones, never a mix. By default, every row uses the published tables.

    Returns
    -------
    pandas.DataFrame
        One row per claim or finding, grouped by `question`. A row is computed from the result `table` of its
        `network`, which is "" for a row about several, and `figure` is the key of `plots.FIGURES` that shows it.
    """
    return pd.DataFrame(_build_row(claim, run) for claim in CLAIMS)


def _build_row(claim: Claim, run: str | Path) -> dict[str, str]:
    """Return the claim's row of the claims table."""
    tables, origin = results.find(run, [(claim.table, dataset) for dataset in claim.datasets])
    try:
        result = _evaluate_claim(claim, tables)
    except MissingRunError as error:
        if run and "profile" in claim.conditions:  # the other profiles run a different experiment
            return _build_row(claim, "")
        result = Result(str(error), Verdict.NOT_RUN)
    return {
        "by": claim.author,
        "data": DATA_TITLES.get(claim.datasets) or get_title(claim.datasets[0]),
        "claim": claim.text,
        "stated": claim.stated,
        "ours": result.ours,
        "verdict": result.verdict.value,
        "rule": claim.rule,
        "origin": origin if claim.datasets else results.RECOMPUTED,
        "settings": ", ".join(sorted({table["profile"].iloc[0] for table in tables} - {"any"})),
        "notebook": NOTEBOOKS[claim.table if len(claim.datasets) == 1 else claim.figure],
        "network": claim.datasets[0] if len(claim.datasets) == 1 else "",
        "question": claim.question.value,
        "table": claim.table,
        "figure": claim.figure,
    }


def _evaluate_claim(claim: Claim, tables: list[pd.DataFrame]) -> Result:
    """Evaluate a claim. Raise MissingRunError unless `tables` are of the experiment that it is about."""
    if len(tables) != len(claim.datasets):
        raise MissingRunError
    combined = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    for column, value in claim.conditions.items():
        if column in combined and (combined[column] != value).any():
            raise MissingRunError(f"this claim requires runs with {column} = {value}")
    result = claim.evaluate(combined)
    has_few_seeds = any("seed" in table and table["seed"].nunique() < MIN_SEEDS for table in tables)
    if has_few_seeds and result.verdict is not Verdict.FINDING:
        return Result(f"{result.ours}; fewer than {MIN_SEEDS} seeds", Verdict.INCONCLUSIVE)
    return result
