"""Match the columns and validate the values of a town's three tables, whether they come from files or DataFrames."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like, union_categoricals

from recsim.data import identifiers, timestamps
from recsim.io import columns, tables

BUSINESS_ALIASES = ["place_id", "venue_id", "restaurant_id", "place", "venue", "item"]
# Each table's columns and their aliases. "user", "item", "rating" and "time" stand for all of a network's usual names.
COLUMN_ALIASES: dict[str, dict[str, list[str]]] = {
    "reviews": {"user_id": ["user"], "business_id": BUSINESS_ALIASES, "date": ["time"], "stars": ["rating"]},
    "friends": {"user_id": ["user"], "friend_id": ["friend", "friend_user_id", "friend_ids", "friends"]},
    "businesses": {
        "business_id": BUSINESS_ALIASES,
        "name": [],
        "categories": ["category"],
        "city": [],
        "state": ["province"],
        "latitude": ["lat"],
        "longitude": ["lon", "lng", "long"],
    },
}
OPTIONAL_COLUMNS = {"stars", "name", "categories", "city", "state", "latitude", "longitude"}
LIST_PUNCTUATION = " []{}'\""


def parse_reviews(frame: pd.DataFrame, dayfirst: bool | None, time_format: str | None) -> pd.DataFrame:
    """Return the validated `user_id`, `business_id`, `stars` and `date`. Without stars, every review has 1."""
    frame = _select_columns(frame, "reviews")
    if frame.empty:
        raise ValueError("there are no reviews")
    stars = np.ones(len(frame))
    if not identifiers.is_missing(frame.stars).all():
        stars = identifiers.parse_numbers(frame.stars)
        identifiers.check_rows(frame.stars, ~np.isfinite(stars) | (stars < 0), "stars must be a number of 0 or more")
    dates = timestamps.parse_timestamps(frame.date, dayfirst, time_format)
    identifiers.check_rows(frame.date, dates.isna() | (dates.dtype.kind != "M"), "date is missing or is not a date")
    return frame.assign(stars=stars, date=dates.to_numpy("datetime64[s]")).reset_index(drop=True)


def parse_friends(frame: pd.DataFrame, reviewer_ids: pd.Series) -> pd.DataFrame:
    """Return one row of `user_id` and `friend_id` per friendship. `friend_id` is NaN for a row without a friend."""
    frame = _select_columns(frame, "friends")
    if frame.friend_id.dtype == object:
        frame = frame.explode("friend_id")
    frame["friend_id"] = identifiers.parse_ids(frame.friend_id).array
    known_ids = set(identifiers.format_ids([*reviewer_ids.cat.categories, *frame.user_id.cat.categories]))
    if friend_lists := _split_friend_lists(frame.friend_id.cat.categories, known_ids):
        frame = frame.assign(friend_id=[friend_lists.get(cell, cell) for cell in frame.friend_id]).explode("friend_id")
        frame["friend_id"] = identifiers.parse_ids(frame.friend_id).array
    return frame


def parse_businesses(frame: pd.DataFrame) -> pd.DataFrame:
    """Return one row per business, indexed by its id as text, with its number of input rows in `row_count`.

    A business with several rows gets all their categories, and the first value of each other column.
    """
    frame = _select_columns(frame, "businesses")
    for name, limit in ("latitude", 90), ("longitude", 180):
        degrees = identifiers.parse_numbers(frame[name])
        is_invalid = identifiers.is_non_numeric(frame[name]) | (abs(degrees) > limit)
        identifiers.check_rows(frame[name], is_invalid, f"{name} must be a number in [-{limit}, {limit}]")
        frame[name] = degrees
    frame = frame.assign(name=frame["name"].astype(object), categories=list(map(_split_categories, frame.categories)))
    businesses = frame.groupby(pd.Index(identifiers.format_ids(frame.business_id), dtype=str)).agg(
        name=("name", "first"),
        categories=("categories", "sum"),  # concatenates the lists
        latitude=("latitude", "first"),
        longitude=("longitude", "first"),
        row_count=("business_id", "size"),
    )
    return businesses.assign(categories=[tuple(sorted(set(names))) for names in businesses.categories])


def encode_ids(*id_columns: pd.Series) -> tuple[pd.Index, pd.Index, list[NDArray]]:
    """Return the sorted ids of categorical columns as text, the same ids as first given, and each column's indices."""
    codes, values = identifiers.factorize_column(pd.Series(union_categoricals(id_columns)))
    texts = np.array(identifiers.format_ids(values), object)
    ids, first_indices, sorted_indices = np.unique(texts, return_index=True, return_inverse=True)
    # pandas stores 7 as 7.0 in a column with missing values, and one such id would make all ids floats.
    originals = [int(id_) if isinstance(id_, float) and id_.is_integer() else id_ for id_ in values[first_indices]]
    offsets = np.cumsum([len(column) for column in id_columns[:-1]], dtype=int)
    return pd.Index(ids, dtype=str), pd.Index(originals), np.split(sorted_indices.astype(np.int32)[codes], offsets)


def _select_columns(frame: pd.DataFrame, table_name: str) -> pd.DataFrame:
    """Return a table's columns under their standard names, with ids as categoricals. An absent column is NaN."""
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"{table_name} must be a DataFrame, got {type(frame).__name__}")
    with tables.locate_errors(table_name):
        _, indices = columns.open_named_columns(frame.head(), COLUMN_ALIASES[table_name], OPTIONAL_COLUMNS)
    frame = frame.iloc[:, list(indices.values())].set_axis(list(indices), axis=1)
    for name in frame.columns.intersection(["user_id", "business_id"]):
        frame[name] = identifiers.parse_ids(frame[name]).array
        identifiers.check_rows(frame[name], frame[name].isna(), f"{name} is missing")
    return frame.reindex(columns=list(COLUMN_ALIASES[table_name]))


def _split_friend_lists(cells: pd.Index, known_ids: set[str]) -> dict[str, list[str]]:
    """Return the ids in each cell that is a list, such as "u1, u7". A delimiter within a known id splits nothing."""
    delimiters = dict.fromkeys(map(ord, set(",;| ") - set("".join(known_ids))), "\n")
    friend_lists = {}
    for cell in filter(lambda cell: isinstance(cell, str) and cell not in known_ids, cells):
        tokens = (token.strip() for token in cell.translate(delimiters).split("\n"))
        ids = [token if token in known_ids else token.strip(LIST_PUNCTUATION) for token in tokens]
        friend_lists[cell] = [id_ for id_ in ids if id_ in known_ids or id_ not in ("", "None")]
    unknown_ids = {id_ for ids in friend_lists.values() for id_ in ids} - known_ids
    if count := sum(not known_ids.isdisjoint(re.split(r"\s*[,;|]\s*", id_)) for id_ in unknown_ids):
        warnings.warn(
            f"{count:,} values of friend_id may be lists, but each is read as one id because user ids contain the "
            "delimiter; give each friendship its own row",
            stacklevel=4,
        )
    return {cell: ids for cell, ids in friend_lists.items() if ids != [cell]}


def _split_categories(cell: Any) -> list[str]:
    """Return the categories in a string or list. List elements are split too, so that all layouts agree."""
    text = ",".join(str(name) for name in (cell if is_list_like(cell) else [cell]) if pd.notna(name))
    return [name for part in re.split("[,;|]", text) if (name := part.strip(LIST_PUNCTUATION))]
