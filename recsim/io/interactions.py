"""A DataFrame of interactions from files of any format and layout."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import dropwhile

import numpy as np
import pandas as pd

from recsim import validation
from recsim.data import identifiers, timestamps
from recsim.io import columns as matching
from recsim.io import formats, layouts, lists, matrix, sources, tables
from recsim.io.columns import Selector
from recsim.io.sources import Source
from recsim.io.tables import Table

DATE_PARTS = ("__year__", "__month__", "__day__")


def read_interactions(
    source: Source | pd.DataFrame,
    *,
    columns: str | Sequence[str] = (),
    user: Selector = None,
    item: Selector = None,
    rating: Selector | bool = None,
    time: Selector | bool = True,
    dayfirst: bool | None = None,
    time_format: str | None = None,
    layout: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read interactions into a DataFrame, without filtering or merging any row.

    Parameters
    ----------
    source
        A file, a directory or glob pattern of files with the same columns, a list of those, or a DataFrame. The
        suffix selects the format: .parquet or .pq; .json, .jsonl or .ndjson; .xlsx; otherwise delimited text. Text
        may add .gz.
    columns
        The names of further columns to return as text, such as "status".
    user, item
        A column's name, or its index from 0. By default, the column with a usual name, such as "customer" or "SKU",
        regardless of case, spaces and punctuation. Without a header, user, item and rating are the first three of at
        most four columns.
    rating
        Likewise. By default it is returned if exactly one column qualifies; True requires one, and False omits it.
    time
        Likewise. True finds a column with a usual name, or else year, month and day columns or the only column of
        dates. That is an error if it is constant for each user or item, as a date of birth is. False omits it.
    dayfirst
        Whether 01/02/2016 is in February. Required only if both orders parse every date.
    time_format
        A strftime format; "s", "ms", "us" or "ns" for Unix time; "excel" for serial days; or "number" for values
        that only order the rows. By default, the one format that parses every value.
    layout
        "links": one per row. "lists": a user, then their items in the rest of the row or as a list in one cell.
        "matrix": a row per user and a column per item, where a non-zero entry is a rating and `user=False` means that
        the rows have no ids.
    header, delimiter
        Whether the first row names the columns, and what separates cells. By default both are detected. The
        delimiter is a string such as ";", "tab" or "space".
    encoding, sheet
        The encoding of text (Excel often writes "cp1252" or "utf-16"), and the sheet of a workbook if several have
        rows.

    Returns
    -------
    pandas.DataFrame
        `user` and `item` as categoricals of text, with NaN for missing ids; `rating`, `time`, `quantity` and `label`
        if the source has them; and `columns`. The index holds each row's file and line. The categories include the
        empty rows and columns of a matrix, and the users with an empty list.

    Raises
    ------
    ValueError
        If the input is ambiguous or invalid. The message names the file, the line and the argument that resolves it.
        The row's content is an exception note, so the message contains no id.

    Notes
    -----
    **Files.** In a directory, hidden files, empty files and markers such as `_SUCCESS` are skipped. A parent directory
    named `key=value` adds a column to a Parquet file. The columns of JSON Lines are the keys in the first million
    characters. A line or cell may have 8 million characters, and a gzip file or workbook may expand to 50 MB plus 100
    times its size. A sheet that is almost empty because of a distant cell is an error.

    **Delimited text.** The delimiter (`,` `;` `|` `::`, tabs or spaces), the header, and up to 29 title or comment
    rows are detected. Quotes follow RFC 4180, without backslash escapes, and a quote inside an unquoted cell is text.
    An unclosed quote, text after a closing quote, and a row with the wrong number of cells are errors.

    **Ids** are text: `007` is not `7`, `1,000` is not `1`, and `Jam` is not `JAM`. They are normalised to Unicode NFC,
    and a no-break space becomes a space. An empty cell, `NULL` and ``\\N`` are missing. Among integers, `7.0` is `7`,
    and markers such as `NA`, `nan`, `None`, `-` and `#N/A` are missing too. Ids that a spreadsheet has rounded
    (`9.78E+12`) are an error.

    **Times** have one format per column: ISO 8601 at any precision, one order of day, month and year, digits such as
    `20160325`, Unix time in one unit, or serial days. It is an error if no format parses every value, or if two do and
    disagree. Offsets are converted to UTC. Other numbers only order the rows. Of separate date and time columns, the
    date is used.

    **Without** `layout`, a row is one link. It is an error if half of the items look like lists (`[7]`, `tea,jam`,
    `B07 B08`), or if a file without a header looks like a matrix, lists of items, or rows with an index. These are not
    detected, and need `layout`: a matrix of a few distinct rows of integer ratings, lists of numbers where a user has
    several rows, and baskets of plain words between spaces.

    Examples
    --------
    >>> orders = pd.DataFrame({"Customer ID": [7, 8], "SKU": ["tea", "jam"], "Status": ["paid", "cancelled"]})
    >>> read_interactions(orders, columns=["status"]).to_dict("list")
    {'user': ['7', '8'], 'item': ['tea', 'jam'], 'status': ['paid', 'cancelled']}
    """
    if layout not in (None, "links", "lists", "matrix"):
        raise ValueError(f'layout must be "links", "lists" or "matrix", got {layout!r}')
    header = None if header is None else validation.check_boolean(header, "header")
    selectors = {"user": user, "item": item, "rating": rating, "time": time}
    extra_names = [columns] if isinstance(columns, str) else list(columns)
    given_names = [name for name in [*selectors.values(), *extra_names] if isinstance(name, str) and not name.isdigit()]
    known_names = matching.KNOWN_NAMES | set(map(identifiers.normalize_name, given_names))
    opened = [
        formats.open_table(
            file, known_names, bool(header) if layout == "matrix" else header, delimiter, encoding, sheet
        )
        for file in ([source] if isinstance(source, pd.DataFrame) else sources.list_files(source))
    ]
    # Detection uses the first table, and a daily export may have no rows.
    opened = list(dropwhile(lambda table: table is not opened[-1] and table.sample.empty, opened))

    with tables.locate_errors(opened[0].path):
        if layout == "matrix" or (layout == "lists" and item is None and lists.has_items_in_rows(opened[0])):
            if extra_names or not all(isinstance(selector, bool | None) for selector in (item, rating, time)):
                raise ValueError(f"layout={layout!r} has no column for item=, rating=, time= or columns=")
            frame = pd.concat(
                matrix.read_matrix(table, user, header) if layout == "matrix" else lists.read_rows(table, user)
                for table in opened
            )
            labels = {"user": "each row", "item": "each column" if layout == "matrix" else "the rest of the row"}
        else:
            frame, labels = _read_columns(opened, selectors, extra_names)
            layouts.check_ids(frame, known_names if opened[0].iter_rows and header is not False else set())
        if layout is None:
            layouts.check_single_items(frame["item"])
            if not opened[0].has_header and user is None and item is None:
                layouts.check_first_columns(opened[0], frame["user"])
        elif layout == "lists":
            frame = frame.assign(item=lists.parse_lists(frame["item"])).explode("item")

    # These rows are not interactions. They only add their ids to the categories.
    is_placeholder = frame["rating"] == 0 if layout == "matrix" else layout == "lists" and frame["item"].isna()
    frame = frame.assign(user=identifiers.parse_ids(frame["user"]), item=identifiers.parse_ids(frame["item"]))
    frame = frame[~is_placeholder] if np.any(is_placeholder) else frame
    for name in frame.columns.intersection(["rating", "quantity", "label"]):
        with suppress(ValueError):
            frame[name] = frame[name].astype(float)
    if "time" in frame:
        frame["time"] = timestamps.parse_timestamps(frame["time"], dayfirst, time_format, allow_numbers=True)
    frame.attrs = {"columns": labels, "layout": layout or "links"}
    return frame


def _read_columns(
    opened: list[Table], selectors: Mapping[str, Selector], extra_names: list[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the selected columns of tables with an item column, and each column's label in the source."""
    table = opened[0]
    if mismatches := [other.path for other in opened if sorted(other.labels) != sorted(table.labels)]:
        raise ValueError(f"its schema differs from that of {mismatches[0]}; pass only files with the same columns")
    indices = _select_columns(table, selectors)
    indices = {name: matching.select_column(table, "columns", name) for name in extra_names} | indices
    frame = tables.read_tables(opened, indices)
    labels = {name: table.labels[index] for name, index in indices.items()}
    if DATE_PARTS[0] in frame:
        year, month, day = (frame.pop(name).astype(object) for name in DATE_PARTS)
        frame["time"], labels["time"] = year + "-" + month + "-" + day, ", ".join(map(labels.pop, DATE_PARTS))
    if (
        selectors["time"] is True
        and "time" in frame
        and identifiers.normalize_name(labels["time"]) not in matching.KNOWN_NAMES
    ):
        layouts.check_inferred_time(frame, labels["time"])
    first_role = "user" if indices["user"] < indices["item"] else "item"
    # A last row of totals counts as a row with a missing id.
    if len(frame) and re.fullmatch(matrix.TOTAL, str(last_id := frame[first_role].iloc[-1])):
        frame[first_role] = frame[first_role].cat.remove_categories([last_id])
    return frame[sorted(frame, key=extra_names.__contains__)], labels


def _select_columns(table: Table, selectors: Mapping[str, Selector]) -> dict[str, int]:
    """Return the index of the column for each role that the table has."""
    indices = {
        role: matching.select_column(table, role, None if role == "rating" and selector is True else selector)
        for role, selector in selectors.items()
        if role in ("user", "item") or not isinstance(selector, bool | None) or (role == "rating" and selector)
    }
    if len(set(indices.values())) < len(indices):
        raise ValueError(
            f"{' and '.join(f'{role}={index}' for role, index in indices.items())} select one column twice"
        )
    if selectors["rating"] is True and not table.has_header and matching.contains_dates(table, indices["rating"]):
        raise ValueError("the rating looks like a time; pass rating= with the index of the ratings")
    if selectors["time"] is True and (times := matching.find_times(table, indices.values())):
        if len(times) > 1:
            names = " or ".join(repr(table.labels[candidate[0]]) for candidate in times)
            raise ValueError(f"the time column may be {names}; pass time= with a name or an index, or time=False")
        indices.update(zip(["time"] if len(times[0]) == 1 else DATE_PARTS, times[0], strict=True))
    if selectors["rating"] is None and (table.has_header or len(table.names) in (3, 4)):
        ratings = set(matching.find_by_role(table, "rating")) - set(indices.values())
        indices |= {"rating": ratings.pop()} if len(ratings) == 1 else {}
    unused_labels = [label for index, label in enumerate(table.labels) if index not in indices.values()]
    feedback_columns = identifiers.find_feedback_columns(unused_labels)
    return indices | {role: table.labels.index(str(label)) for role, label in feedback_columns.items()}
