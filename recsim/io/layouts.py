"""Plausibility checks on the columns that were read: are they really ids, single items and interaction times?"""

import re
from collections.abc import Set

import numpy as np
import pandas as pd

from recsim.data import identifiers
from recsim.data.identifiers import is_non_numeric, parse_numbers
from recsim.io import columns, delimited
from recsim.io.tables import Table

MAX_RATING = 10
LIST_PATTERN = re.compile(
    r"""
      \[.*\]                               # [7, 8] or [7]
    | [({].*,.*[)}]                        # (7, 8) or {7, 8}
    | (?!\d+,0+$) [\w-]+ ([,;|][\w-]+)+    # tea,jam or 7|8, but not the number 7,0
    | [^,;|]+ ([,;|][^,;|]+){2,}           # green tea, jam, milk; two such parts are often one name
    | [^\W\d]*\d\w* (,?[ ][^\W\d]*\d\w*)+  # 7 8 or B07, B08
    """,
    re.VERBOSE,
)


def check_ids(frame: pd.DataFrame, known_names: Set[str]) -> None:
    """Raise RowParseError for ids that are a second header, or rows that two unescaped quotes have merged."""
    is_header = np.ones(len(frame), bool)
    for _, column in frame[["user", "item"]].items():
        texts = [text for text in column.cat.categories.tolist() if not text.isdecimal()]
        is_header &= column.isin([text for text in texts if identifiers.normalize_name(text) in known_names]).to_numpy()
        is_merged = column.isin([text for text in texts if "\n" in text and re.search(r"\n\S+[,;]\S", text)])
        identifiers.check_rows(column, is_merged, f"the id spans several rows; {delimited.QUOTE_REMEDY}")
    identifiers.check_rows(frame["user"], is_header, "a header is among the rows; remove it, or pass header=False")


def check_inferred_time(frame: pd.DataFrame, label: str) -> None:
    """Raise ValueError if the time is constant for each user or each item, as a date of birth or of release is."""
    for role in ("user", "item"):
        if frame[role].duplicated().any() and frame.groupby(role)["time"].nunique().max() == 1:
            raise ValueError(
                f"{label!r} is constant for each {role}, so it may not be the time of the interaction; "
                "pass time= with its name or index if it is, or time=False"
            )


def check_single_items(items: pd.Series) -> None:
    """Raise RowParseError if half of the first items look like lists, not counting possible one-element lists.

    "tea, jam" is a list and "Tea, green" is a name, if jam also starts a cell and green never does.
    """
    cells = items.iloc[:2000].dropna()
    rows = [re.split(r"\s*[,;|]\s*", cell) for cell in cells]
    movable_parts = {parts[0] for parts in rows} & {part for parts in rows for part in parts[1:]}
    is_list = [
        bool(LIST_PATTERN.fullmatch(cell)) or (len(parts) > 1 and not movable_parts.isdisjoint(parts))
        for cell, parts in zip(cells, rows, strict=True)
    ]
    list_elements = {part for parts in rows if len(parts) > 1 for part in parts}
    if 2 * sum(is_list) >= sum(not cell.isdecimal() and cell not in list_elements for cell in cells):
        identifiers.check_rows(cells, is_list, 'the item looks like a list; pass layout="lists", or layout="links"')


def check_first_columns(table: Table, users: pd.Series) -> None:
    """Raise ValueError if a table without a header may be a matrix, lists of items, or preceded by a row index."""
    sample = table.sample.loc[:, (table.sample != "").any() | (table.sample.columns < 2)]
    if _is_matrix_like(sample) or (2 in sample and len(sample) > 1 and _is_list_like(table, users)):
        raise ValueError(
            'there is no header, and a row may not be one link; pass layout="links" if it is, '
            f"or user=1 and item=2 if the first column is a row index. {columns.LAYOUT_REMEDY}"
        )


def _is_matrix_like(sample: pd.DataFrame) -> bool | np.bool_:
    """Return whether the cells may be the entries of a matrix."""
    sample = sample.map(str.lower).replace({"true": "1", "false": "0"})
    entries = np.nan_to_num(sample.apply(parse_numbers).to_numpy(float))
    ids, other_entries = entries[:, :2], entries[:, 2:]
    are_impossible_ids = (ids % 1).any() or ((ids == 0).mean(axis=0) > 0.5).all() or np.isin(entries, [0, 1]).all()
    are_ratings = (abs(entries[len(entries) > 2 :]) <= MAX_RATING).all()  # the first row may hold item ids
    are_unlike_links = len(np.unique(ids, axis=0)) < len(ids) or not other_entries.all()
    return not sample.apply(is_non_numeric).any(axis=None) and (
        are_impossible_ids or (are_ratings and are_unlike_links)
    )


def _is_list_like(table: Table, users: pd.Series) -> bool:
    """Return whether the third column may hold items, instead of ratings or dates."""
    second, third = table.sample[1], table.sample[2]
    if users.nunique() < users.count():  # users have several rows, so only shared item names are evidence
        return third[is_non_numeric(third)].isin(second).mean() > 0.5
    is_rating = [not (is_non_numeric(x) | (abs(parse_numbers(x)) > MAX_RATING)).any() for x in (second, third)]
    is_row_index = len(users) > 2 and (np.diff(parse_numbers(users)) == 1).all()
    is_time = [columns.contains_dates(table, index) for index in (1, 2)]
    return is_row_index or (is_time[0] if is_time[1] else is_rating[0] or not is_rating[1])
