"""A table of text in any format, and its conversion to a DataFrame of categorical columns."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import batched

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsim.data.identifiers import FILE_INDEX_NAMES
from recsim.io.delimited import Batch, Row

BATCHES_PER_CHUNK = 64
SAMPLE_ROW_COUNT = 1000
# What the libraries raise for a damaged or misnamed file. SyntaxError is invalid XML.
FORMAT_ERRORS = (pa.ArrowException, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError)

type RowFilter = tuple[str, Iterable[str]]  # a column's name, and the values whose rows are kept


@dataclass
class Table:
    """An open table. Its rows are read on demand."""

    path: str
    names: list[str]  # the header, or else the first row
    iter_batches: Callable[[Sequence[int]], Iterator[Batch]]  # yields the columns at the given indices
    has_header: bool = True
    iter_rows: Callable[[], Iterator[Row]] | None = None  # for delimited text, whose rows may differ in length

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The first rows, with the columns labelled by index."""
        with locate_errors(self.path):
            _, columns = next(self.iter_batches(range(len(self.names))), (None, []))
        cells = {index: column[:SAMPLE_ROW_COUNT].to_pylist() for index, column in enumerate(columns)}
        return pd.DataFrame(cells, columns=range(len(self.names)), dtype=object)

    @property
    def labels(self) -> list[str]:
        """Each column's name, or its index if it has none. Unlike `names`, these never contain data."""
        return [name if self.has_header and name else f"column {index}" for index, name in enumerate(self.names)]

    def iter_chunks(self, indices: Mapping[str, int]) -> Iterator[pa.Table]:
        """Yield the columns at `indices` and a "_line" column, about 64 MB at a time, without repeated headers."""
        with locate_errors(self.path):
            batches = (
                pa.record_batch([*columns, pa.array(lines, pa.int32())], [*indices, "_line"])
                for lines, columns in self.iter_batches(list(indices.values()))
            )
            for chunk in map(pa.Table.from_batches, batched(batches, BATCHES_PER_CHUNK, strict=False)):
                is_header = reduce(pc.and_, (pc.equal(chunk[name], self.names[i]) for name, i in indices.items()))
                yield chunk.filter(pc.invert(is_header)) if self.has_header and pc.any(is_header).as_py() else chunk


def read_tables(tables: Sequence[Table], indices: Mapping[str, int], where: RowFilter | None = None) -> pd.DataFrame:
    """Return the columns at `indices` of the first table, and the same-named ones of the others, as categoricals.

    Empty cells are NaN, and the index holds each row's file and line. `where=(name, values)` keeps only the rows
    with one of `values` in that column. The others are never held in memory, and `attrs["skipped_rows"]` counts them.
    """
    arrays: dict[str, list[pa.Array]] = {name: [] for name in [*indices, "_line"]}
    row_counts, skipped_count, labels = dict.fromkeys((table.path for table in tables), 0), 0, tables[0].labels
    for table in tables:
        indices_by_label = {name: table.labels.index(labels[index]) for name, index in indices.items()}
        for chunk in table.iter_chunks(indices if table.labels == labels else indices_by_label):
            kept = chunk.filter(pc.is_in(chunk[where[0]], pa.array(list(where[1]), pa.string()))) if where else chunk
            row_counts[table.path] += len(kept)
            skipped_count += len(chunk) - len(kept)
            for name, column in zip(arrays, map(pa.ChunkedArray.combine_chunks, kept.columns), strict=True):
                arrays[name].append(column if name in ("time", "_line") else column.dictionary_encode())
    index = build_index(row_counts, pa.chunked_array(arrays.pop("_line"), pa.int32()).to_numpy())
    frame = pd.DataFrame({name: _convert_column(arrays.pop(name)) for name in indices}, index, copy=False)
    frame.attrs["skipped_rows"] = skipped_count
    pa.default_memory_pool().release_unused()
    return frame


def build_index(row_counts: Mapping[str, int], lines: NDArray) -> pd.MultiIndex:
    """Return the (file, line) index of consecutive rows, given the number of rows from each path."""
    file_codes = np.arange(len(row_counts), dtype=np.min_scalar_type(-len(row_counts))).repeat([*row_counts.values()])
    levels = [list(row_counts), pd.RangeIndex(lines.max(initial=0) + 1)]
    return pd.MultiIndex(levels, [file_codes, lines], names=FILE_INDEX_NAMES, verify_integrity=False)


def _convert_column(arrays: list[pa.Array]) -> pd.Categorical | NDArray:
    """Concatenate text into a categorical. Unix times, which are mostly distinct, become integers instead."""
    column = pa.chunked_array(arrays or [pa.array([], pa.string())])
    with suppress(pa.ArrowInvalid):
        if column.type == pa.string() and (pc.min(pc.binary_length(column)).as_py() or 0) > 8:
            return column.cast(pa.int64()).to_numpy()
    column = column.dictionary_encode().unify_dictionaries().combine_chunks()
    values = pd.Index(column.dictionary.to_numpy(zero_copy_only=False), object)
    categorical = pd.Categorical.from_codes(column.indices.to_numpy(), values)
    return categorical.remove_categories([""]) if "" in values else categorical


@contextmanager
def locate_errors(path: str | os.PathLike) -> Iterator[None]:
    """Prefix `path` to the message of a ValueError, and convert decoding and format errors to ValueError."""
    try:
        yield
    except FORMAT_ERRORS as error:
        raise ValueError(f"{path}: the file is damaged, or is not in the format that its suffix names") from error
    except UnicodeError, LookupError:
        raise ValueError(
            f'{path}: not a table of text in this encoding=. Excel writes "cp1252" or "utf-16"; '
            "another format needs its suffix, such as .gz, .parquet or .xlsx"
        ) from None
    except ValueError as error:
        if not str(error).startswith(str(path)):
            error.args = (f"{path}{', ' if str(error).startswith('line ') else ': '}{error}",)
        raise
