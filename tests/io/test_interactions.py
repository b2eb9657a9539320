import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from recsim import Network, load, read_interactions

ORDERS = """Customer,SKU,Status,Qty,Stars,Order date
ann,tea,paid,2,5,2022-06-01
ann,jam,cancelled,1,3,2022-06-02
bo,tea,paid,-1,4,2022-06-02
bo,pot,paid,1,4,2022-06-03
,pot,paid,1,4,2022-06-03
"""


def list_links(net):
    return [f"{user}>{item}" for user, item in net.to_frame().to_numpy()]


def list_days(net):
    return np.datetime_as_string(net.times, "D").tolist()


def test_read_interactions_export_returns_every_row_with_standard_columns(write_file):
    frame = read_interactions(write_file(ORDERS), columns=["status"])
    assert set(frame) == {"user", "item", "rating", "time", "quantity", "status"}
    assert frame.index.get_level_values("line").tolist() == [2, 3, 4, 5, 6]
    assert (frame["quantity"].sum(), frame["rating"].max(), frame["user"].isna().sum()) == (4, 5, 1)
    assert frame["time"].max() == pd.Timestamp("2022-06-03")
    assert list_links(Network.from_frame(frame[frame["status"] == "paid"], drop_missing=True)) == ["ann>tea", "bo>pot"]


def test_load_file_frame_and_two_calls_give_same_network(write_file):
    path = write_file(ORDERS)
    options = {"drop_missing": True, "min_rating": 4}
    expected = load(path, time=True, **options)
    assert (list_links(expected), list_days(expected)) == (["ann>tea", "bo>pot"], ["2022-06-01", "2022-06-03"])
    for net in (
        Network.from_frame(read_interactions(path), time="time", **options),
        load(read_interactions(path), time=True, **options),
        load(pd.read_csv(path), time=True, **options),
    ):
        assert (net.fingerprint, net.rows, list_days(net)) == (expected.fingerprint, expected.rows, list_days(expected))


@pytest.mark.parametrize(
    ("text", "layout", "items"),
    [("user,a,b,c\nann,0,0,0\nbo,0,2,0\ncy,0,0,0\n", "matrix", ["a", "b", "c"]), ("ann,\nbo,b\ncy\n", "lists", ["b"])],
)
def test_read_interactions_ids_without_links_reach_network(write_file, text, layout, items):
    frame = read_interactions(write_file(text), layout=layout, header=layout == "matrix")
    net = Network.from_frame(frame)
    assert (net.users.tolist(), net.items.tolist(), list_links(net)) == (["ann", "bo", "cy"], items, ["bo>b"])
    assert set(frame["item"]) == {"b"}


def test_load_pivot_table_as_matrix_keeps_users():
    pivot = pd.crosstab(pd.Series([7, 8], name="who"), pd.Series(["tea", "jam"]))
    assert list_links(load(pivot, layout="matrix", user="who")) == ["7>tea", "8>jam"]


def test_load_directory_glob_and_list_give_same_network(write_file, tmp_path):
    paths = [
        write_file("user,item,qty\n", "shop/0.csv"),
        write_file("Monday\nuser,item,qty\nann,tea,1\nbo,jam,-1\n", "shop/1.csv"),
        write_file("qty;item;user\n1;tea;cy\n", "shop/_2.csv"),
    ]
    write_file("x", "shop/.DS_Store")
    write_file("x", "shop/.ipynb_checkpoints/1.csv")
    write_file("x", "shop/_SUCCESS")
    directory = tmp_path / "shop"
    for source, name in [(directory, "shop"), (f"{directory}/*.csv", "shop"), ([*paths, paths[1]], "4 sources")]:
        net = load(source)
        assert (list_links(net), net.rows["read"], net.name) == (["ann>tea", "cy>tea"], 3, name)


@pytest.mark.parametrize(
    ("text", "message"),
    [("user,item\nbo,jam\n,tea\n", r"2\.csv, line 3: the user is missing"), ("user,item,qty\nbo,jam,-1\n", r"2\.csv")],
)
def test_load_directory_with_invalid_file_names_it(write_file, tmp_path, text, message):
    write_file("user,item\nann,tea\n", "1.csv")
    write_file(text, "2.csv")
    with pytest.raises(ValueError, match=message):
        load(tmp_path)


def test_load_parquet_files_of_different_types_keeps_ids_distinct(tmp_path):
    for index, users in enumerate([[5, 6], ["005", "5"], [5.0, 8.0]]):
        pd.DataFrame({"user": users, "item": "tea"}).to_parquet(tmp_path / f"{index}.parquet")
    assert load(tmp_path).users.tolist() == ["005", "5", "6", "8"]


def test_load_partitioned_directory_summary_has_no_id_or_path(tmp_path):
    pd.DataFrame({"user": ["secret"], "item": "tea"}).to_parquet(tmp_path / "events", partition_cols=["user"])
    for source in ("events", "events/user=secret", "events/user=secret/*.parquet"):
        net = load(tmp_path / source)
        assert list_links(net) == ["secret>tea"]
        assert "secret" not in repr(net)
        assert "/" not in repr(net)


@pytest.mark.parametrize("name", ["a.json", "a.JSONL", "a.ndjson.gz"])
def test_load_json_lines_of_mixed_types_keeps_ids_distinct(write_file, name):
    users = ["5", '"5"', "5.0", '"005"', "12345678901234567891", "12345678901234567892"]
    content = "\n".join(f'{{"user": {user}, "tags": [], "item": "tea"}}' for user in users).encode()
    net = load(write_file(gzip.compress(content) if name.endswith(".gz") else content, name))
    assert net.users.tolist() == ["005", "12345678901234567891", "12345678901234567892", "5"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"user": 1, "item": 2}\n\n{"user": 1, "it', "line 3: expected JSON Lines"),
        ('{"user": 1, "item": 2}\n{"user": 1}', "line 2: the item is missing"),
        ('{"user": 1, "item": [2]}\n', "line 1: the item looks like a list"),
    ],
)
def test_load_invalid_json_lines_names_line(write_file, text, message):
    with pytest.raises(ValueError, match=message):
        load(write_file(text, "a.jsonl"))


@pytest.mark.parametrize("content_suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_load_misnamed_file_raises_with_its_name(tmp_path, content_suffix):
    frame = pd.DataFrame({"user": ["ann", "bo"], "item": ["tea", "jam"]})
    frame.to_csv(tmp_path / "a.csv")
    frame.to_csv(tmp_path / "a.csv.gz")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    for suffix in {"csv", "csv.gz", "jsonl", "parquet", "xlsx"} - {content_suffix}:
        (path := tmp_path / f"misnamed.{suffix}").write_bytes((tmp_path / f"a.{content_suffix}").read_bytes())
        with pytest.raises(ValueError, match=rf"misnamed\.{suffix}"):
            load(path)


def test_load_truncated_gzip_raises(write_file):
    with pytest.raises(ValueError, match=r"a\.csv\.gz: the file is damaged"):
        load(write_file(gzip.compress(ORDERS.encode())[:-12], "a.csv.gz"))


def test_load_workbook_with_distant_cell_raises(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["user", "item"], ["ann", "tea"]):
        workbook.active.append(row)
    workbook.active["WWW900000"] = "x"
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="delete distant"):
        load(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        "user,item,Day,Month,Year\nann,tea,9,4,2020\nann,jam,30,11,2021\n",
        "user,item,date_year,date_month,date_day,time\nann,tea,2020,4,9,10:00\nann,jam,2021,11,30,11:00\n",
        "user,item,phone,Lent out\nann,tea,2025550101,9 Apr 2020\nann,jam,2025550101,30 Nov 2021\n",
        "user,item,born,timestamp\nann,tea,1990-01-01,2020-04-09\nann,jam,1990-01-01,2021-11-30\n",
    ],
)
def test_load_time_true_finds_dates(write_file, text):
    assert list_days(load(write_file(text), time=True)) == ["2021-11-30", "2020-04-09"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,born\nann,tea,1990-01-02\nann,jam,1990-01-02\nbo,tea,1985-03-04\n", "constant for each user"),
        ("user,item,released\nann,tea,1990-01-02\nann,jam,1985-03-04\nbo,tea,1990-01-02\n", "constant for each item"),
        ("user,item,lent,due\nann,tea,2020-01-02,2020-02-02\n", "may be 'lent' or 'due'"),
    ],
)
def test_load_time_true_with_doubtful_dates_requires_time(write_file, text, message):
    with pytest.raises(ValueError, match=f"{message}.*time="):
        load(write_file(text), time=True)
    assert load(write_file(text), time=2).times is not None


def test_load_time_true_without_dates_says_so(write_file):
    path = write_file("user,item\nann,tea\n")
    assert "time=" in repr(load(path, time=True))
    assert "time" not in repr(load(path))
