"""Detection of the delimiter, the title rows and the header from the first rows of a table."""

import re
from collections.abc import Mapping, Set
from itertools import dropwhile, islice, takewhile
from statistics import mode

from recsim.data.identifiers import NUMBER, RowParseError, normalize_name
from recsim.io import delimited
from recsim.io.delimited import Row

DELIMITERS = ("\t", "::", ";", ",", "|", " ")  # in order of increasing probability of occurring inside a cell
MAX_TITLE_ROWS = 30
# Column names that are also plausible ids. One of them makes a header only above rows with numbers.
AMBIGUOUS_NAMES = {
    "customer", "client", "member", "reviewer", "visitor", "buyer", "shopper", "artist", "business", "basket",
    "movie", "film", "book", "article", "song", "track", "game", "video", "anime", "stars", "score", "time",
}  # fmt: skip


def detect_dialect(
    text: str, known_names: Set[str], header: bool | None, delimiter: str | None
) -> tuple[str, bool, list[Row]]:
    """Return the delimiter, whether there is a header, and the first rows below the titles and comments."""
    text = re.findall(r"\A(?:.*\n){,500}", text[: text.find("\n", 200_000) + 1 or None])[0]
    delimiter = delimiter or (" " if re.match(r"% *(bip|sym|asym)\b", text) else None)  # KONECT mixes spaces and tabs
    rows_by_delimiter = {}
    for candidate in [delimiter] if delimiter else [candidate for candidate in DELIMITERS if candidate in text]:
        all_rows = delimited.parse_ragged_rows(delimited.normalize_text(text, candidate), 1, candidate)
        rows = rows_by_delimiter[candidate] = list(islice(all_rows, 100))
        # A row with two known names determines the delimiter, the header and the titles at once.
        for index, (line, cells) in enumerate(
            takewhile(_is_title_or_header, rows[:MAX_TITLE_ROWS] if header is not False else [])
        ):
            names = cells[1:] if candidate == " " and cells[0] in ("#", "%") else cells  # NumPy writes "# user item"
            if _is_named_header(names, [cells for _, cells in rows[index + 1 :]], known_names, candidate):
                return candidate, True, [(line, names), *rows[index + 1 :]]

    chosen = _choose_delimiter(rows_by_delimiter)
    column_count = mode(length for length in _list_row_lengths(rows_by_delimiter[chosen]) if length > 1)
    rows = list(dropwhile(lambda row: _is_comment(row[1], column_count), rows_by_delimiter[chosen]))
    # In a later cell, a second delimiter may separate the parts of a list or a name.
    for other, pattern in {",": ",", ";": ";", " ": r"^[0-9.]+( +[0-9.]+)+$"}.items():
        if not delimiter and other != chosen and all(re.search(pattern, cells[0]) for _, cells in rows):
            raise ValueError(f"the delimiter may be {chosen!r} or {other!r}; pass delimiter=")
    start = next((index for index, (_, cells) in enumerate(rows) if count_cells(cells) >= min(column_count, 3)), 0)
    if header or (header is None and _is_header(rows[start:], known_names)):
        return chosen, True, rows[start:]
    return chosen, False, rows


def count_cells(cells: list[str]) -> int:
    """Return the length of a row without its trailing empty cells."""
    return max((count for count, cell in enumerate(cells, 1) if cell), default=0)


def _is_title_or_header(row: Row) -> bool:
    """Return False for a row that starts with two ids that contain digits. The header cannot be below it."""
    return not re.match(r"(\S*\d\S*\n){2}", "\n".join([*row[1], ""]))


def _is_named_header(cells: list[str], body: list[list[str]], known_names: Set[str], delimiter: str) -> bool:
    """Return whether a row has two known names, and is neither data nor a title that mentions users and items."""
    names = {index: cell for index, cell in enumerate(cells) if cell and normalize_name(cell) in known_names}
    if len(set(names.values())) < 2 or any(map(NUMBER.fullmatch, cells)) or {len(row) for row in body} == {1}:
        return False
    # Values such as "member" and "book" recur in their columns, and names do not.
    is_data = any(row[index : index + 1] == [name] for row in body if row != cells for index, name in names.items())
    return not is_data and not (delimiter == " " and body and (len(cells) != len(body[0]) or min(names) > 1))


def _is_header(rows: list[Row], known_names: Set[str]) -> bool:
    """Return whether a first row with fewer than two known names is a header. Raise RowParseError if ambiguous."""
    (line, cells), body = rows[0], [cells for _, cells in rows[1:]]
    names = {key for key in map(normalize_name, cells) if key in known_names}
    if names and not _has_number(cells) and (names - AMBIGUOUS_NAMES or any(map(_has_number, body))):
        return True
    is_default_header = re.fullmatch(r",?0,1(,2(,3.*)?)?", ",".join(cells))  # as pandas writes it
    is_title = re.match(r"\D", cells[0]) and len(body) >= 5 and all(NUMBER.fullmatch(row[0]) for row in body)
    if _has_number(cells) and not (names or is_default_header or is_title):
        return False
    remedy = "pass header=False if it is data, or header=True with user= and item= if it names the columns"
    raise RowParseError(f"line {line}: cannot determine whether this row is a header; {remedy}", cells)


def _has_number(cells: list[str]) -> bool:
    """Return whether a cell is a number, or starts like a date or a list of numbers."""
    return any(NUMBER.fullmatch(cell) or re.match(r"\[?\d+[-/, ]+\d", cell) for cell in cells)


def _choose_delimiter(rows_by_delimiter: Mapping[str, list[Row]]) -> str:
    """Return the first delimiter that gives all rows one length, or else the first that splits half of the rows."""
    lengths = {delimiter: _list_row_lengths(rows) for delimiter, rows in rows_by_delimiter.items()}
    candidates = [delimiter for delimiter, counts in lengths.items() if counts and counts.count(1) <= len(counts) / 2]
    if not candidates:
        raise ValueError("the file has no rows with two columns; pass delimiter= if they have another")
    return min(candidates, key=lambda delimiter: delimiter == " " or len(set(lengths[delimiter])) > 1)


def _list_row_lengths(rows: list[Row]) -> list[int]:
    """Return the length of each row that is not a comment."""
    return [len(cells) for _, cells in rows if not _is_comment(cells, len(cells))]


def _is_comment(cells: list[str], column_count: int) -> bool:
    """Return whether a row starts with # or %, unless it has `column_count` cells and starts with an id like #17."""
    return bool(re.match(r"[%#]+(\s|$)" if len(cells) == column_count else "[%#]", cells[0]))
