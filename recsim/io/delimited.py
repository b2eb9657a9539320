"""Delimited text, parsed by Arrow in chunks. Every cell is text, and every row keeps its line number."""

import gzip
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from recsim.data.identifiers import RowParseError

CHUNK_SIZE = 1_000_000  # characters
MAX_RECORD_SIZE = 8_000_000  # characters in a line or a record
PADDING = " \t\n\xa0\u2009\u200b\u202f\u3000\x1a\0"
QUOTE_REMEDY = 'enclose the cell in quotes, and write each quote inside it as ""'

type Row = tuple[int, list[str]]  # a line number, and the trimmed cells
type Batch = tuple[NDArray, list[pa.Array]]  # line numbers, and columns of text


def iter_text(path: Path, encoding: str) -> Iterator[str]:
    """Yield the text of a file in chunks of complete lines, without byte-order marks."""
    size, is_gzip = 0, path.suffix.lower() == ".gz"
    with path.open("rb") as stream, io.TextIOWrapper(gzip.open(stream) if is_gzip else stream, encoding) as file:
        while chunk := file.read(CHUNK_SIZE) + file.readline(MAX_RECORD_SIZE):
            size += len(chunk)
            check_expansion(size, stream.tell())
            if len(chunk) == CHUNK_SIZE + MAX_RECORD_SIZE:
                raise ValueError(f"a line is longer than the limit of {MAX_RECORD_SIZE:,} characters")
            yield chunk.replace("\ufeff", "") + ("" if chunk.endswith("\n") else "\n")


def check_expansion(size: int, compressed_size: int) -> None:
    """Raise ValueError for a decompression bomb, before it exhausts the memory."""
    if size > 50_000_000 + 100 * compressed_size:
        raise ValueError("the file expands to over 50 MB plus 100 times its size; convert it to uncompressed CSV")


def iter_records(chunks: Iterable[str], delimiter: str, start_line: int) -> Iterator[tuple[str, int]]:
    """Yield the text from `start_line` on in normalized chunks of complete records, each with its first line number.

    Arrow accepts an unclosed quote and text after a closing quote, so the quoting is validated here.
    """
    separator = f"\\x{ord(_get_separator(delimiter)):02x}"
    cell = rf'(?:"(?:[^"]|"")*"[ \t\xa0]*|[^"\n{separator}][^\n{separator}]*)?'
    valid_records = rf"\A(?:{cell}(?:{separator}{cell})*\n)*"
    line, remainder = 1, ""
    for chunk in chunks:
        *skipped_lines, chunk = chunk.split("\n", max(start_line - line, 0))
        text = normalize_text(remainder + chunk, delimiter)
        remainder = pc.replace_substring_regex(text, valid_records, "").as_py() if '"' in text else ""
        if text := text.removesuffix(remainder):
            yield text, line + len(skipped_lines)
        line += len(skipped_lines) + text.count("\n")
        if len(remainder) > MAX_RECORD_SIZE:
            break
    if remainder:
        raise RowParseError(f"line {line}: a quoted cell is unclosed, or has text after it; {QUOTE_REMEDY}", remainder)


def _get_separator(delimiter: str) -> str:
    """Return the single byte that replaces `delimiter` in normalized text. Arrow cannot split at "::"."""
    return delimiter if len(delimiter.encode()) == 1 else "\x1f"


def normalize_text(text: str, delimiter: str) -> str:
    """Return `text` with one byte between cells, and no space before an opening quote."""
    separator = _get_separator(delimiter)
    text = text.replace("\t" if delimiter == " " else delimiter, separator)
    if delimiter == " " and (text.startswith(" ") or any(spaces in text for spaces in ("  ", " \n", "\n "))):
        text = re.sub(r'(?m)("[^"\n]*")|^ +| +$| +(?= )', r"\1", text)  # the group is quoted text, which is kept
    if '"' in text and (re.search(rf'{re.escape(separator)} +"[^"]', text) or re.match(' +"', text)):
        text = re.sub(rf'(?m)(?:^|(?<={re.escape(separator)})) *("(?:[^"]++|"")*+")', r"\1", text)
    return text


def parse_csv(text: str, delimiter: str, column_count: int) -> tuple[pa.Table, list[Any]]:
    """Parse normalized text. Return the rows that have `column_count` cells, and Arrow's InvalidRow for each other."""
    names, invalid_rows, data = [str(index) for index in range(column_count)], [], text.encode()
    table = pyarrow.csv.read_csv(
        pa.py_buffer(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=_get_separator(delimiter),
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: invalid_rows.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, invalid_rows


def parse_ragged_rows(text: str, line: int, delimiter: str) -> Iterator[Row]:
    """Yield the non-empty rows of normalized text that starts at `line`. Rows of equal length are parsed together."""
    table, longer_rows = parse_csv(text, delimiter, 1)
    cells_by_number: dict[int, tuple[str, ...]] = {}
    for length, group in groupby(sorted(longer_rows, key=attrgetter("actual_columns")), attrgetter("actual_columns")):
        numbers, texts = zip(*((row.number, row.text + "\n") for row in group), strict=True)
        columns = parse_csv("".join(texts), delimiter, length)[0].to_pydict().values()
        cells_by_number.update(zip(numbers, zip(*columns, strict=True), strict=True))
    single_cells = iter(table.column(0).to_pylist())
    for number in range(1, len(table) + len(longer_rows) + 1):
        cells = cells_by_number.get(number) or (next(single_cells),)
        if "".join(cells).strip(PADDING):
            yield line, [cell.strip(PADDING) for cell in cells]
        line += 1 + "".join(cells).count("\n")


def parse_batch(text: str, line: int, delimiter: str, column_count: int, indices: Sequence[int]) -> Batch:
    """Return the columns at `indices` of the non-empty rows. Raise RowParseError for a row of another length."""
    table, invalid_rows = parse_csv(text, delimiter, column_count)
    line_counts = np.ones(len(table) + len(invalid_rows), np.int32)
    is_valid = np.isin(np.arange(len(line_counts)), [row.number - 1 for row in invalid_rows], invert=True)
    if '"' in text and text.count("\n") > len(line_counts):
        line_counts[is_valid] += _count_substring(table, "\n")
    lines = line + np.cumsum(line_counts) - line_counts
    for row in invalid_rows:
        if row.text.strip(PADDING + _get_separator(delimiter)):
            raise RowParseError(
                f"line {lines[row.number - 1]}: expected {column_count} columns, got {row.actual_columns}; quote cells "
                f'that contain {delimiter!r}, pass another delimiter=, or pass layout="lists" for rows of items',
                row.text,
            )
    lines, breaks = lines[is_valid], line_counts[is_valid] - 1
    # Tab-separated files often leave quotes unescaped. Commas, semicolons and spaces abound in valid multi-line text.
    if delimiter in "\t|" and breaks.any():
        for start in lines[(breaks > 0) & (_count_substring(table, delimiter) >= breaks * (column_count - 1))]:
            raise RowParseError(f"line {start}: a quoted cell spans several rows; {QUOTE_REMEDY}")

    columns = [pc.utf8_trim(table.column(index).combine_chunks(), PADDING) for index in indices]
    if pc.any(pc.equal(columns[0], "")).as_py():
        has_content = pc.not_equal(pc.utf8_trim(pc.binary_join_element_wise(*table.columns, ""), PADDING), "")
        return lines[has_content.to_numpy()], [column.filter(has_content.combine_chunks()) for column in columns]
    return lines, columns


def _count_substring(table: pa.Table, substring: str) -> NDArray:
    """Return the number of occurrences of `substring` in each row."""
    # On long cells, splitting is three times as fast as `pc.count_substring`.
    part_counts = [pc.list_value_length(pc.split_pattern(column, substring)).to_numpy() for column in table.columns]
    return np.sum(part_counts, axis=0) - table.num_columns
