import csv
import io

import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from recsim.io import columns, delimited, formats, tables


@pytest.fixture(scope="module")
def read_rows(tmp_path_factory):
    """Return the line and the cells a and b of each row."""
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read_content(content, chunk_size=delimited.CHUNK_SIZE):
        path.write_bytes(content.encode())
        table = formats.open_table(path, {"a", "b"})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "CHUNK_SIZE", chunk_size)
            frame = tables.read_tables([table], {name: table.names.index(name) for name in "ab"})
        return list(frame.droplevel("file").astype(object).fillna("").itertuples(name=None))

    return read_content


def test_read_tables_row_with_unread_content_is_kept(read_rows):
    assert read_rows("a,b,c\n,,\n,,x\n1,2,\n , ,\t\n") == [(3, "", ""), (4, "1", "2")]


@pytest.mark.parametrize("title", ['"Two\nlines"\n\n', '5" discs\n\n\n', '"Big" shop,"best\n\nof all"\n', "\n\n\n"])
def test_read_tables_quotes_in_title_lose_no_row(read_rows, title):
    assert read_rows(f'{title}a,b\n1,2\n"3",4\n') == [(5, "1", "2"), (6, "3", "4")]


def test_read_tables_multi_line_cells_keep_line_numbers(read_rows):
    friends = ", ".join(["x" * 22] * 20_000)
    review = 'said ""no"",\r\n\r\n1,2,3\n' * 600
    assert read_rows(f'a,text,b\n1,"{review}","{friends}"\n2,,None\n') == [(2, "1", friends), (1803, "2", "None")]


def test_read_tables_quoted_cell_over_limit_raises(read_rows, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_RECORD_SIZE", 1000)
    with pytest.raises(ValueError, match="line 3: a quoted cell is unclosed"):
        read_rows('a,b\n1,2\n1,"' + "x\n" * 2000 + '"\n', chunk_size=500)


def test_read_tables_empty_chunks_keep_line_numbers(read_rows):
    assert read_rows("a,b\n" + " \n,,,\n" * 50 + "1,2\n", chunk_size=20) == [(102, "1", "2")]


@given(
    rows=st.lists(st.tuples(*[st.text("x7é ,;\t\n\"'#%\\", max_size=5)] * 3), max_size=6),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk_size=st.integers(1, 40),
)
def test_read_tables_csv_module_output_round_trips(read_rows, rows, delimiter, end, quoting, chunk_size):
    written, expected = io.StringIO(), []
    writer = csv.writer(written, delimiter=delimiter, lineterminator=end, quoting=quoting)
    writer.writerow("bca")
    for b, c, a in rows:
        if (a + b + c).strip():
            expected.append((written.getvalue().count("\n") + 1, a.strip(), b.strip()))
        before = written.tell()
        writer.writerow([b, c, a])
        lines = written.getvalue()[before:].splitlines()
        assume(
            len(lines) == 1 or delimiter not in "\t|" or (a + b + c).count(delimiter) < 2
        )  # else it may be several rows
    assert read_rows(written.getvalue() + "  \n", chunk_size) == expected


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_open_named_columns_with_filter_streams_matching_rows(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(delimited, "CHUNK_SIZE", 100)
    monkeypatch.setattr(tables, "BATCHES_PER_CHUNK", 2)
    frame = pd.DataFrame({"Customer": range(60), "Venue": ["a", "b", "c"] * 20, "text": "x"})
    path = tmp_path / f"reviews.{suffix}"
    path.write_text(frame.to_csv(index=False) if suffix == "csv" else frame.to_json(orient="records", lines=True))
    aliases = {"user_id": ["user"], "business_id": ["place", "venue"], "stars": ["rating"]}
    table, indices = columns.open_named_columns(path, aliases, optional=["stars"])
    assert len(list(table.iter_chunks(indices))) > 1
    result = tables.read_tables([table], indices, where=("business_id", ["b"]))
    assert result.to_dict("list") == {"user_id": list(map(str, range(1, 60, 3))), "business_id": ["b"] * 20}
    assert result.attrs["skipped_rows"] == 40
    with pytest.raises(ValueError, match="expected one column named stars, found 0"):
        columns.open_named_columns(path, aliases)
