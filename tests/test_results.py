import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsim import results


def test_encode_table_formula_labels_are_escaped_and_read_back(tmp_path):
    labels = ["=1+1", "+x", "-x", "@x", "\t=x", "'x", "007", "NA", "a,b"]
    path = tmp_path / "table.csv"
    path.write_bytes(results.encode_table(pd.DataFrame({"item": labels, "value": -1.5})))
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert not cells["item"].str.match(r"[\s=+\-@]").any()
    assert results.read(path)["item"].tolist() == labels
    assert set(cells["value"]) == {"-1.5"}


@given(st.text(max_size=30), st.integers(1, 5))
def test_get_file_stem_any_name_is_short_safe_and_idempotent(text, repeat_count):
    stem = results.get_file_stem("table", text * repeat_count)
    slug = stem.removeprefix("table").removeprefix("_")
    assert len(slug) <= 60
    assert all(character.isalnum() or character == "-" for character in slug)
    assert results.get_file_stem("table", slug) == stem


def test_get_file_stem_long_names_with_one_prefix_stay_distinct():
    assert results.get_file_stem("table", "x" * 70 + "2018") != results.get_file_stem("table", "x" * 70 + "2022")


def test_find_incomplete_run_returns_only_published_tables(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "hybrid_movielens.csv").write_bytes(results.encode_table(pd.DataFrame({"rs": [9]})))
    (table,), origin = results.find(tmp_path, [("hybrid", "movielens")])
    assert (table["rs"].tolist(), origin) == ([9], results.RECOMPUTED)
    tables, origin = results.find(tmp_path, [("hybrid", "movielens"), ("curves", "movielens")])
    assert (tables[0]["rs"].max() < 1, origin) == (True, results.PUBLISHED)
    assert results.find(tmp_path, [("hybrid", "nowhere")]) == ([], "not run")
    with pytest.raises(FileNotFoundError, match="run directory"):
        results.find(tmp_path / "missing", [])
