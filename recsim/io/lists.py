"""The "lists" layout: a user and all their items, either in the rest of the row or as a list in one cell."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from recsim.data import identifiers
from recsim.io import columns, tables
from recsim.io.tables import Table

# Text in double or single quotes, but not between the apostrophes of Ann's and Bo's.
QUOTED_TEXT = r"""(?<!\w)(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)')(?!\w)"""


def has_items_in_rows(table: Table) -> bool:
    """Return whether a user's items are the remaining cells of the row, instead of a list in a named column."""
    item_indices = columns.find_by_role(table, "item") if table.has_header else []
    return table.iter_rows is not None and (not item_indices or (item_indices, len(table.names)) == ([1], 2))


def read_rows(table: Table, user: columns.Selector) -> pd.DataFrame:
    """Return each row's user, by default its first cell, and the cells after it as a JSON list of items."""
    user_index = columns.select_column(table, "user", user or 0)
    with tables.locate_errors(table.path):
        rows = dict(table.iter_rows() if table.iter_rows else ())
    index = tables.build_index({table.path: len(rows)}, np.fromiter(rows, int))
    users = pd.Series(["".join(cells[user_index : user_index + 1]) for cells in rows.values()], index, object)
    identifiers.check_rows(users, users.str.fullmatch(r"\d+:"), "this starts a block of rows; put the id on each row")
    item_cells = [list(filter(None, cells[user_index + 1 :])) for cells in rows.values()]
    # If no row has two item cells, each cell is a list already, and a user without items has a short row.
    serialize = json.dumps if any(len(cells) > 1 for cells in item_cells) else "".join
    return pd.DataFrame({"user": users, "item": list(map(serialize, item_cells))})  # type: ignore[arg-type]


def parse_lists(column: pd.Series) -> pd.Series:
    """Return each cell as a list. A cell is JSON, or ids separated by commas, semicolons, bars or spaces."""
    texts = column.astype(object).fillna("")
    identifiers.check_rows(texts, texts.str.match(r"\[?\s*\{[^,]*:"), "the list holds objects; save only the item ids")
    unquoted_text = re.sub(QUOTED_TEXT, "", "\n".join(texts))
    separator, *others = [separator for separator in ",;|" if separator in unquoted_text] or [r"\s"]
    if others:
        raise ValueError(f"the list separator may be {separator!r} or {others[0]!r}; enclose each item in quotes")
    token = re.compile(rf"\s*(?:{QUOTED_TEXT}|([^{separator}]+))")

    def split_list(text: str) -> list[str]:
        with suppress(ValueError, RecursionError):
            if text.startswith("["):
                return identifiers.format_ids([item for item in json.loads(text) if item is not None])
        content = text[1:-1] if text[:1] + text[-1:] in ("[]", "()", "{}") else text
        return ["".join(groups) for groups in token.findall(content)]

    return texts.map(lambda text: [item.strip() for item in split_list(text) if item.strip()])


def read_ids(path: str | None) -> list[str]:
    """Return the ids in a UTF-8 file that has one on each line, or no ids if `path` is empty."""
    lines = Path(path).expanduser().read_text("utf-8-sig").split("\n") if path else []
    return identifiers.parse_ids(pd.Series([line.strip() for line in lines], dtype=object)).dropna().tolist()
