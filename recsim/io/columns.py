"""Matching of a table's columns to the roles user, item, rating and time."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from recsim.data import identifiers, timestamps
from recsim.data.identifiers import RowParseError, normalize_name
from recsim.io import dialect, formats
from recsim.io.tables import Table

type Selector = str | int | None  # a column's name or index; None selects by the usual names


def _combine_names(nouns: str, suffixes: Sequence[str]) -> list[list[str]]:
    """Return, for each noun, its spellings with each suffix."""
    return [[noun + suffix for suffix in suffixes] for noun in nouns.split()]


ID_SUFFIXES = ("id", "idx", "no", "number", "code", "", "name", "title")
# For each role, groups of normalized names. The first match in a group wins; matches in two groups are ambiguous.
USUAL_NAMES = {
    "user": [
        *_combine_names("user customer client member reviewer", ID_SUFFIXES),
        *_combine_names("visitor buyer shopper", ["id", ""]),
        ["uid"],
    ],
    "item": [
        *_combine_names("item movie film product book article", ID_SUFFIXES),
        *_combine_names("business song track artist game video anime", ["id", ""]),
        *_combine_names("iid asin isbn sku stockcode", [""]),
    ],
    "rating": _combine_names("rating ratings bookrating stars starrating score overall weight", [""]),
    "time": [
        ["timestamp", "datetime", "unixtime", "unixreviewtime", "date", "time", "reviewtime", "ts"],
        *_combine_names(
            "order invoice purchase transaction sale event rating rated created visit",
            ["timestamp", "datetime", "date", "time", "at"],
        ),
        *_combine_names(
            "orderpurchasetimestamp orderedat purchasedat reviewdate dateordered dateofpurchase tdat", [""]
        ),
    ],
}
FALLBACK_NAMES = {"item": ["title", "items", "itemids", "products", "basket"], "time": ["when", "created"]}
KNOWN_NAMES = {
    *(name for groups in USUAL_NAMES.values() for group in groups for name in group),
    *FALLBACK_NAMES["item"],
    *identifiers.FEEDBACK_ROLES.keys() - {"label"},
}
MAX_POSITIONAL_COLUMNS = 4
LAYOUT_REMEDY = (
    'Or pass layout="lists" if a row is a user and their items, or layout="matrix" if each column is an item'
)


def find_by_name(table: Table, names: Iterable[str]) -> list[int]:
    """Return the indices of the columns that match the first of `names` with a match."""
    keys = [normalize_name(name) for name in table.names] if table.has_header else []
    best_key = next((key for key in map(normalize_name, names) if key in keys), None)
    return [index for index, key in enumerate(keys) if key == best_key]


def find_by_role(table: Table, role: str) -> list[int]:
    """Return the indices of the candidates for `role`: by their usual names, or by position if there is no header."""
    if not table.has_header:
        return [list(USUAL_NAMES).index(role)] if dialect.count_cells(table.names) <= MAX_POSITIONAL_COLUMNS else []
    indices = sorted(index for names in USUAL_NAMES[role] for index in find_by_name(table, names))
    indices = indices or find_by_name(table, FALLBACK_NAMES.get(role, []))
    return indices + _find_item_names(table, indices[0]) if role == "item" and len(indices) == 1 else indices


def _find_item_names(table: Table, index: int) -> list[int]:
    """Return the column of item names if column `index` only numbers an order's lines, as "Item #" may."""
    noun = re.sub("(no|number)$", "", normalize_name(table.names[index]))
    return [
        name_index
        for name_index in find_by_name(table, [f"{noun}name", f"{noun}title", f"{noun}description"])
        if table.sample[index].str.fullmatch(r"\d{0,3}").all()
        if table.sample.groupby(index)[name_index].nunique().max() > 1
    ]


def select_column(table: Table, role: str, selector: Selector) -> int:
    """Return the index of the column for `role`. Raise ValueError unless exactly one matches `selector`.

    A selector matches an exact name, or else a normalized name, or else an index.
    """
    if selector is None:
        indices = find_by_role(table, role)
    else:
        indices = (
            [index for index, label in enumerate(table.labels) if label == selector]
            or find_by_name(table, [selector] if isinstance(selector, str) else [])
            or [index for index in range(len(table.names)) if str(index) == str(selector)]
        )
    if len(indices) == 1 and indices[0] < len(table.names):
        return indices[0]
    choices = ", ".join(f"{index} ({label[:40]!r})" for index, label in enumerate(table.labels[:80]))
    if not indices and selector is None and role != "rating":
        raise ValueError(f"found no {role} column; pass user= and item= among {choices}. {LAYOUT_REMEDY}")
    cause = f"found no {role} column" if selector is None else f"found no column {selector!r}"
    if len(indices) > 1:
        cause = f"the {role} column may be {' or '.join(repr(table.labels[index]) for index in indices)}"
    raise ValueError(f"{cause}; pass {role}= with a name or an index among {choices}")


def find_times(table: Table, used_indices: Collection[int]) -> list[list[int]]:
    """Return the candidates for the time: a usual name, or else [year, month, day] and every column of dates."""
    named = [[index] for index in find_by_role(table, "time") if index not in used_indices] if table.has_header else []
    prefixes = [key.removesuffix("year") for key in map(normalize_name, table.names) if key.endswith("year")]
    parts = [[i for part in ("year", "month", "day") for i in find_by_name(table, [key + part])] for key in prefixes]
    triples = [indices for indices in parts if len(indices) == 3]
    # Beside a year, a month and a day, "time" is the time of day.
    if named and not (triples and named == [find_by_name(table, ["time"])]):
        return named
    return triples + [[i] for i in range(len(table.names)) if i not in used_indices and contains_dates(table, i)]


def contains_dates(table: Table, index: int) -> bool:
    """Return whether a column's first values are dates. A number may be a count or, under a header, an id."""
    texts = [text for text in table.sample[index].unique() if text not in identifiers.MISSING_VALUES][:3]
    other_number = r"(?!(19|20)\d{6}$)[\d.,]\d*[.,]?\d*" if table.has_header else r"\d{,7}([.,]\d*)?"
    return bool(texts) and all(not re.fullmatch(other_number, text) and timestamps.is_date(text) for text in texts)


def open_named_columns(
    source: Path | pd.DataFrame, aliases: Mapping[str, Sequence[str]], optional: Collection[str] = (), **options: Any
) -> tuple[Table, dict[str, int]]:
    """Open a table that has a header, and return it with the index of each column in `aliases`.

    A column is found by its own name or its first matching alias, or else by the usual names of an alias that is a
    role, such as "user". Only `optional` columns may be absent. `options` are those of `formats.open_table`. Pass the
    result to `tables.read_tables([table], indices, where)` for a DataFrame, or stream `table.iter_chunks(indices)`.
    """
    known_names = KNOWN_NAMES | {normalize_name(name) for key, names in aliases.items() for name in [key, *names]}
    table = formats.open_table(source, known_names, header=True, **options)
    indices: dict[str, int] = {}
    for name, others in aliases.items():
        by_role = [index for role in USUAL_NAMES.keys() & others for index in find_by_role(table, role)]
        matches = find_by_name(table, [name, *(other for other in others if other not in USUAL_NAMES)]) or by_role
        if len(matches) > 1 or (not matches and name not in optional):
            raise RowParseError(f"{table.path}: expected one column named {name}, found {len(matches)}", table.names)
        indices.update((name, index) for index in matches)
    return table, indices
