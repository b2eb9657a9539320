"""Result tables as tidy CSV files, stamped with the model version.

Numbers have six significant digits, and a notebook's table has the columns `dataset`, `profile` and `model_version`.
Text that starts with `=`, `+`, `-`, `@`, an apostrophe or white space is saved with a leading apostrophe, so that a
spreadsheet does not evaluate it.
"""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from recsim import paths
from recsim.simulation.evolution import MODEL_VERSION

RECOMPUTED, PUBLISHED = "recomputed here", "from the published run"
# Spreadsheets evaluate a cell that starts with one of these characters, so it is escaped with a leading apostrophe.
_FORMULA = re.compile(r"^(?=[\s=+\-@'])")
_TEXT_COLUMNS = ("dataset", "policy", "recommender", "curve", "user", "item", "ours", "settings", "network", "town")


def get_file_stem(name: str, dataset: str = "") -> str:
    """Return `<name>_<dataset>`, with `dataset` reduced to at most 60 letters, digits and hyphens.

    A longer name ends with its hash, so that truncation does not make two names equal.

    >>> get_file_stem("curves", "../my $hop.csv")
    'curves_my-hop-csv'
    """
    slug = re.sub(r"[\W_]+", "-", dataset).strip("-")
    if len(slug) > 60:
        slug = f"{slug[:51].rstrip('-')}-{hashlib.sha256(slug.encode()).hexdigest()[:8]}"
    return f"{name}_{slug}" if slug else name


def encode_table(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV, with six significant digits, escaped formulas and a `model_version` column."""
    return encode_rows(table.assign(model_version=MODEL_VERSION))


def encode_rows(table: pd.DataFrame, header: bool = True) -> bytes:
    """Return `table` as CSV, with six significant digits and escaped formulas."""
    table = table.copy(deep=False)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(lambda cell: _FORMULA.sub("'", cell) if isinstance(cell, str) else cell)
    return table.to_csv(index=False, header=header, float_format="%.6g", lineterminator="\n").encode()


def read(path: str | Path) -> pd.DataFrame:
    """Read a result table.

    Parameters
    ----------
    path
        A CSV file that a notebook saved.

    Returns
    -------
    pandas.DataFrame
        The table. Labels are text, without the apostrophe that escapes a formula.
    """
    table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT_COLUMNS, str), keep_default_na=False, na_values=[""])
    return table.replace("^'", "", regex=True)


def find(run: str | Path, tables: Iterable[tuple[str, str]]) -> tuple[list[pd.DataFrame], str]:
    """Read a set of result tables from one origin: the run if it has all of them, otherwise the published run.

    Parameters
    ----------
    run
        The output directory of a run, or "" to read only the published run.
    tables
        Pairs of table name and data set name.

    Returns
    -------
    tables : list of pandas.DataFrame
        One table for each pair, or none if neither origin has all of them.
    origin : str
        `RECOMPUTED`, `PUBLISHED` or "not run".

    Examples
    --------
    >>> (table,), origin = find("", [("long_term", "movielens")])
    >>> origin
    'from the published run'
    """
    file_names = [f"{get_file_stem(name, dataset)}.csv" for name, dataset in tables]
    if run and not Path(run).is_dir():
        raise FileNotFoundError(f"run directory {run} does not exist")
    directories = {RECOMPUTED: Path(run) / "tables"} if run else {}
    directories[PUBLISHED] = paths.RESULTS
    for origin, directory in directories.items():
        if all((directory / name).exists() for name in file_names):
            return [read(directory / name) for name in file_names], origin
    return [], "not run"
