"""The "matrix" layout: one row per user and one column per item."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from recsim.data import identifiers
from recsim.data.identifiers import generate_ids, is_non_numeric, normalize_name, parse_numbers
from recsim.io import columns, tables
from recsim.io.tables import Table

TOTAL = r"(?i)(grand )?totals?:?|sum:?"


def read_matrix(table: Table, user: str | int | None, header: bool | None) -> pd.DataFrame:
    """Return the user, item and rating of the non-zero entries. The first row and column are complete, for the ids."""
    frame = tables.read_tables([table], {str(index): index for index in range(len(table.names))})
    max_entry = np.nan_to_num([parse_numbers(frame[name])[1:] for name in frame.columns[1:]]).max(initial=0)
    names = pd.Series(table.names[1:], dtype=object)
    if not table.has_header and header is None:
        is_above_users = normalize_name(table.names[0]) in {"", *columns.KNOWN_NAMES}
        if is_non_numeric(names).any() or (is_above_users and names.is_unique and "" not in table.names[1:-1]):
            table, frame = replace(table, has_header=True), frame.iloc[1:]
        elif _is_id_like(names, max_entry):
            raise ValueError("the first row may hold item ids; pass header=True if it does, or header=False")
    user_index = None if user is False else _find_user_column(table, frame["0"], user, max_entry)
    users = generate_ids(len(frame)) if user_index is None else frame.pop(str(user_index)).to_numpy(object)
    frame = frame[[name for name in frame if not table.has_header or table.names[int(name)] or frame[name].count()]]
    items = (
        np.array(table.names, object)[frame.columns.astype(int)] if table.has_header else generate_ids(frame.shape[1])
    )
    if any(not len(ids) or len(set(ids)) < len(ids) or re.fullmatch(TOTAL, str(ids[-1])) for ids in (users, items)):
        raise ValueError("the matrix has no rows, repeats a user or an item, or ends in a row or column of totals")
    for _, column in frame.items():
        identifiers.check_rows(column, is_non_numeric(column), "an entry is not a number; see user= and header=")

    ratings = np.nan_to_num([parse_numbers(column) for _, column in frame.items()]).T
    is_kept = ratings != 0
    is_kept[0] = is_kept[:, 0] = True
    row_indices, column_indices = np.nonzero(is_kept)
    entries = {"user": users[row_indices], "item": items[column_indices], "rating": ratings[is_kept]}
    return pd.DataFrame(entries, frame.index[row_indices])


def _find_user_column(table: Table, first_column: pd.Series, user: str | int | None, max_entry: float) -> int | None:
    """Return the index of the column of user ids, or None if there is none. Raise ValueError if ambiguous."""
    if user is not None or (table.has_header and columns.find_by_role(table, "user")):
        return columns.select_column(table, "user", user)
    indices = columns.find_by_name(table, ["__index_level_0__", "Unnamed: 0", "id", "name"])
    if indices or (table.has_header and not table.names[0]) or is_non_numeric(first_column).any():
        return indices[0] if indices else 0
    if _is_id_like(first_column, max_entry):
        raise ValueError("the first column may hold user ids; pass user=0 if it does, or user=False")
    return None


def _is_id_like(values: pd.Series, max_entry: float) -> bool:
    """Return whether the first row or column has unique values, of which one exceeds every other entry."""
    return len(values) > 1 and values.is_unique and bool(np.max(parse_numbers(values)) > max_entry)
