"""One reader for each file format, chosen by the suffix. Each returns a Table of text."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import partial
from itertools import chain, count
from pathlib import Path
from statistics import mode
from typing import Any, TypedDict
from urllib.parse import unquote
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import msgspec
lazy import openpyxl
lazy from pyarrow import parquet

from recsim.data.identifiers import RowParseError
from recsim.io import delimited, dialect
from recsim.io.delimited import Batch, Row
from recsim.io.tables import Table, locate_errors

BATCH_ROW_COUNT = 32_768
# The start of text that could be misread as delimited: JSON, XML, Matrix Market, or binary data, with several NULs.
OTHER_FORMATS = r"""(?is)\s*(\{\s*u?["']|\[\s*[\[{]|<(\?xml|!doctype|html)|%%MatrixMarket|.*\0.*\0)"""


def open_table(
    source: Path | pd.DataFrame,
    known_names: Set[str] = frozenset(),
    header: bool | None = None,
    delimiter: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
) -> Table:
    """Open a file or a DataFrame. A header is recognized by the normalized `known_names` that it contains."""
    if isinstance(source, pd.DataFrame):
        return _open_frame(source.reset_index(drop=source.index.name in (None, *source)))  # keeps a pivot's users
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    with locate_errors(source):
        if suffix == ".xlsx" or sheet is not None:
            return _open_delimited(
                source, partial(iter, [_convert_sheet_to_csv(source, sheet)]), known_names, header, ","
            )
        if suffix in (".parquet", ".pq"):
            return _open_parquet(source)
        if suffix in (".json", ".jsonl", ".ndjson"):
            return _open_json_lines(source, encoding)
        return _open_delimited(source, partial(delimited.iter_text, source, encoding), known_names, header, delimiter)


def _open_delimited(
    path: Path,
    iter_text: Callable[[], Iterator[str]],
    known_names: Set[str],
    header: bool | None,
    delimiter: str | None,
) -> Table:
    """Open delimited text."""
    delimiter = {"\\t": "\t", "tab": "\t", "space": " "}.get(delimiter or "", delimiter)
    if delimiter is not None and not re.fullmatch(r'[^"\r\n\\]+', delimiter):
        raise ValueError(f"delimiter must be a string such as ';', '::', 'tab' or 'space', got {delimiter!r}")
    text = next(iter_text(), "")
    if re.match(OTHER_FORMATS, text[:1000].rstrip(delimited.PADDING)):
        raise ValueError(
            "not a table of delimited text, but JSON, XML, Matrix Market, binary data, or text in another encoding=; "
            "JSON Lines needs the suffix .jsonl"
        )
    delimiter, has_header, rows = dialect.detect_dialect(text, known_names, header, delimiter)
    (line, names), body = rows[0], [cells for _, cells in rows[has_header:]]
    start_line = line + 1 + "".join(names).count("\n") if has_header else line
    if has_header and body and re.fullmatch(r"[-+: ]*---[-+: ]*", "".join(body[0])):  # as in Markdown and psql
        start_line, body = rows[1][0] + 1, body[1:]
    column_count = mode(map(len, body or [names]))
    # The header and the rows may differ in trailing delimiters only.
    if has_header and (dialect.count_cells(names) > column_count or any(any(row[len(names) :]) for row in body)):
        column_count = len(names)

    def iter_batches(indices: Sequence[int]) -> Iterator[Batch]:
        for records, first_line in delimited.iter_records(iter_text(), delimiter, start_line):
            yield delimited.parse_batch(records, first_line, delimiter, column_count, indices)

    def iter_rows() -> Iterator[Row]:
        for records, first_line in delimited.iter_records(iter_text(), delimiter, start_line):
            yield from delimited.parse_ragged_rows(records, first_line, delimiter)

    return Table(str(path), (names + [""] * column_count)[:column_count], iter_batches, has_header, iter_rows)


def _convert_sheet_to_csv(path: Path, sheet: str | None) -> str:
    """Return the named sheet of a workbook, or its only non-empty sheet, as CSV."""
    content = path.read_bytes()
    delimited.check_expansion(sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()), len(content))
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    titles = [worksheet.title for worksheet in workbook.worksheets if any(_iter_cells(worksheet))]
    if sheet not in titles and (sheet is not None or len(titles) != 1):
        raise ValueError(f"pass sheet= with one of the sheets that have rows: {titles}")
    rows, columns, texts = map(list, zip(*_iter_cells(workbook[sheet or titles[0]]), strict=True))
    if max(rows) * max(columns) > 5_000_000 + 100 * len(texts):
        raise ValueError(
            f"only {len(texts):,} of {max(rows):,} × {max(columns):,} cells are filled; delete distant ones"
        )
    grid = np.full((max(rows) + 1, max(columns) + 1), "", object)
    grid[rows, columns] = np.array(texts, object)
    return pd.DataFrame(grid[1:, 1:]).to_csv(header=False, index=False, lineterminator="\n")


def _iter_cells(worksheet: Any) -> Iterator[tuple[int, int, str]]:
    """Yield the row, column and text of each non-empty cell. Excel keeps 15 digits, so longer ids count as rounded."""
    worksheet.reset_dimensions()  # otherwise every row is padded to the most distant cell of the sheet
    for cell in chain.from_iterable(worksheet.rows):
        if (value := cell.value) is not None:
            is_rounded = isinstance(value, int | float) and abs(value) >= 1e15
            yield cell.row, cell.column, f"{value:.14E}" if is_rounded else str(value)


def _open_json_lines(path: Path, encoding: str) -> Table:
    """Open JSON Lines. The columns are the keys in the first chunk. Floats stay text, so that no id is rounded."""

    def iter_records(schema: Any) -> Iterator[dict[int, Any]]:
        decoder, line_numbers = msgspec.json.Decoder(schema, float_hook=str), count(1)
        for chunk in delimited.iter_text(path, encoding):
            lines = zip(chunk.split("\n")[:-1], line_numbers, strict=False)
            yield {line: _decode_record(decoder, text, line) for text, line in lines if text and not text.isspace()}

    def iter_batches(indices: Sequence[int]) -> Iterator[Batch]:
        keys = [names[index] for index in indices]
        # With a TypedDict, msgspec skips the other keys, which is faster.
        schema = TypedDict("schema", dict.fromkeys(keys, Any), total=False)  # type: ignore[misc]
        for records in iter_records(schema if all(key.isidentifier() for key in keys) else dict):
            yield np.fromiter(records, int), [_format_values(row.get(key) for row in records.values()) for key in keys]

    names = list(dict.fromkeys(chain.from_iterable(next(iter_records(dict), {}).values())))
    return Table(str(path), names, iter_batches)


def _decode_record(decoder: msgspec.json.Decoder, text: str, line: int) -> Any:
    """Return one line's object. Raise RowParseError if it is invalid."""
    try:
        return decoder.decode(text)
    except msgspec.DecodeError, RecursionError:
        raise RowParseError(f"line {line}: expected JSON Lines: one complete object per line, no NaN", text) from None


def _open_parquet(path: Path) -> Table:
    """Open a Parquet file. Each parent directory named key=value adds a constant column, as in Hive partitioning."""
    partitions = dict(re.findall(r"/([^/=]+)=(?:__HIVE_DEFAULT_PARTITION__)?([^/]*)(?=/)", f"/{path.as_posix()}"))
    names = list(dict.fromkeys([*parquet.read_schema(path).names, *partitions]))

    def iter_batches(indices: Sequence[int]) -> Iterator[Batch]:
        selected, start = [names[index] for index in indices], 1
        for batch in parquet.ParquetFile(path).iter_batches(BATCH_ROW_COUNT, columns=selected, use_threads=False):
            columns = {key: pa.repeat(unquote(value), len(batch)) for key, value in partitions.items()}
            columns.update(zip(batch.column_names, batch.columns, strict=True))
            yield np.arange(start, start + len(batch)), [_format_array(columns[name]) for name in selected]
            start += len(batch)

    return Table(str(path), names, iter_batches)


def _open_frame(frame: pd.DataFrame) -> Table:
    """Open a DataFrame. Its rows are numbered from 1."""

    def iter_batches(indices: Sequence[int]) -> Iterator[Batch]:
        for rows in np.array_split(np.arange(len(frame)), len(frame) // BATCH_ROW_COUNT + 1):
            yield rows + 1, [_format_values(frame.iloc[:, index].iloc[rows].tolist()) for index in indices]

    return Table("DataFrame", [str(name) for name in frame.columns], iter_batches)


def _format_array(column: pa.Array) -> pa.Array:
    """Return an Arrow column of any type as trimmed text."""
    if pa.types.is_floating(column.type):  # Arrow would cast a long id to 1.2e+13
        return _format_values(column.unique().to_pylist()).take(pc.index_in(column, column.unique()))
    if pa.types.is_nested(column.type) or re.search("binary|extension", str(column.type)):
        return _format_values(column.to_pylist())
    return pc.utf8_trim(column.cast(pa.string()).fill_null(""), delimited.PADDING)


def _format_values(values: Iterable) -> pa.Array:
    """Return Python values as trimmed text. Lists become JSON, and None and NaN become empty."""
    texts = [str(value) if type(value) in (str, int) else _format_value(value) for value in values]
    return pc.utf8_trim(pa.array(texts, pa.string()), delimited.PADDING)


def _format_value(value: Any) -> str:
    """Return one value as text. pandas stores integers as floats in a column with missing values."""
    if isinstance(value, list | tuple | set | dict | np.ndarray):
        return msgspec.json.encode(value, enc_hook=lambda array: array.tolist()).decode()
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    return "" if pd.isna(value) else text.removesuffix(".0") if isinstance(value, float) else text
