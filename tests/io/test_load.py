import json
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsim import Network, load

ROWS = [("1", "10", "4.5"), ("1", "20", "2"), ("2", "10", "5"), ("12", "30", "3.5"), ("2", "20", "4")]
EXPECTED = Network.from_codes(["1", "2", "12"], ["10", "20", "30"], [0, 1, 1], [0, 0, 1])
LONG_CSV = "user,item,rating\n" + "".join(f"{j},{j % 7},4\n" for j in range(3000))  # longer than the detected head


def format_rows(template):
    return "".join(template.format(*row) + "\n" for row in ROWS)


PLAIN_CSV = "user,item,rating\n" + format_rows("{},{},{}")


def list_links(net):
    return list(net.to_frame().itertuples(index=False, name=None))


VARIANTS = {
    "clean": PLAIN_CSV,
    "ratings.csv": "userId,movieId,rating,timestamp\n" + format_rows("{},{},{},964982703"),
    "u.data": format_rows("{}\t{}\t{}\t881250949"),
    "ratings.dat": format_rows("{}::{}::{}::978300760"),
    "KONECT": "% bip weighted\n% 5 3 3\n" + format_rows("{} {}\t{}  978300760 "),
    "SNAP": "# Ratings by user and item\n# Nodes: 6\n" + format_rows("{}\t{}\t{}"),
    "RecBole": "user_id:token\titem_id:token\trating:float\n" + format_rows("{}\t{}\t{}"),
    "savetxt": "# item user rating\n" + format_rows("{1} {0} {2}"),
    "aligned": "  user  item rating\n" + format_rows("{:>6}{:>6}{:>7}"),
    "pipes": PLAIN_CSV.replace(",", "|"),
    "pandas index": ",user,item,rating\n" + format_rows("0,{},{},{}"),
    "other names": "Stars,Product Name,Product ID,Customer ID\n" + format_rows("{2},tea,{1},{0}"),
    "decimal commas": PLAIN_CSV.replace(",", ";").replace(".", ","),
    "decimal commas, no header": format_rows("{};{};{}").replace(".", ","),
    "quoted decimal commas": "user,item,rating\n" + format_rows('{},{},"{}"').replace(".", ","),
    "sep line": "sep=;\r\n" + PLAIN_CSV.replace(",", ";").replace("\n", "\r\n"),
    "BOM and quotes": '\ufeff"user","item","rating"\n' + format_rows('"{}","{}","{}"'),
    "BOM, no header": "\ufeff" + format_rows("{},{},{}"),
    "CR": PLAIN_CSV.replace("\n", "\r"),
    "mixed line ends": PLAIN_CSV.replace("\n", "\r\n", 2),
    "empty rows": "\n,,\n" + PLAIN_CSV.replace("\n", "\n\n,,\n  \n,\n"),
    "padded": " user , item , rating\n" + format_rows(" {}\xa0,\t{} , {} "),
    "padded quotes": "user,item,rating\n" + format_rows('{},   "{}" , "{}"'),
    "title": 'Ratings by user and item,,\n"Exported, 2024"\nShop,Leeds\n\n' + PLAIN_CSV,
    "comments, no header": "# Ratings, spring 2024\n%no,space\n" + format_rows("{},{},{}"),
    "comment above ::": "# by user and item\n" + format_rows("{}::{}::{}"),
    "float ids": PLAIN_CSV.replace("\n1,", "\n1.0,", 1).replace(",20,", ",20.00,"),
    "no last line feed": PLAIN_CSV.rstrip(),
    "trailing delimiters": PLAIN_CSV.replace("\n", ",\n"),
    "trailing delimiters on rows": "user,item,rating\n" + format_rows("{},{},{},"),
    "a note beside the table": PLAIN_CSV.replace("\n", ",,\n").replace("2,,", "2,,check"),
    "a rule under the header": "user|item|rating\n----+----+---\n" + format_rows("{}|{}|{}"),
    "Markdown": "| user | item | rating |\n|---|:--|--:|\n" + format_rows("| {} | {} | {} |"),
    "a review of two lines": "user\titem\trating\ttext\n" + format_rows('{}\t{}\t{}\t"Good.\n\tCheap"'),
    "joined files": PLAIN_CSV + "\ufeff" + PLAIN_CSV,
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_load_text_variant_gives_same_network(write_file, content):
    assert load(write_file(content), min_rating=4).fingerprint == EXPECTED.fingerprint


@pytest.mark.parametrize("arrow_type", [pa.string(), pa.int64(), pa.float64(), pa.binary()])
def test_load_parquet_of_any_type_gives_same_network(write_file, arrow_type):
    path = write_file(b"", "data.PARQUET")
    users, items, ratings = map(pa.array, zip(*ROWS, strict=True))
    columns = {
        "tags": [[1]] * 5,
        "Item ID": items.cast(arrow_type),
        "user": users.cast(arrow_type),
        "rating": ratings.cast("f4"),
    }
    pq.write_table(pa.table(columns), path)
    assert load(path, min_rating=4).fingerprint == EXPECTED.fingerprint


def test_load_partitioned_parquet_keeps_partition_column(tmp_path):
    pq.write_to_dataset(pa.table({"user": ["007", "7", "7"], "item": ["a", "a", "b"]}), tmp_path, ["user"])
    (tmp_path / "_SUCCESS").touch()
    assert list_links(load(tmp_path)) == [("007", "a"), ("7", "a"), ("7", "b")]


def test_load_invalid_parquet_raises(write_file):
    path = write_file(b"", "data.parquet")
    pq.write_table(pa.table({"user": [12345678901234.0, np.nan], "item": ["a", "b"]}), path)
    with pytest.raises(ValueError, match=r"line 2: the user is missing"):
        load(path)
    assert list_links(load(path, drop_missing=True)) == [("12345678901234", "a")]
    with pytest.raises(ValueError, match=r"cut\.parquet: the file is damaged"):
        load(write_file(path.read_bytes()[:-20], "cut.parquet"))


def test_load_workbook_with_two_sheets_requires_sheet(tmp_path):
    orders = pd.DataFrame({"user": ["007", 7], "item": 9780140000001, "date": pd.to_datetime(["2020-02-01"] * 2)})
    with pd.ExcelWriter(path := tmp_path / "shop.xlsx") as book:
        orders.to_excel(book, sheet_name="Orders", startrow=2, startcol=1, index=False)
        pd.DataFrame().to_excel(book, sheet_name="Empty")
        orders[:1].to_excel(book, sheet_name="Returns")
    with pytest.raises(ValueError, match=r"pass sheet= .*\['Orders', 'Returns'\]"):
        load(path)
    net = load(path, sheet="Orders", time=True)
    assert list_links(net) == [("007", "9780140000001"), ("7", "9780140000001")]
    assert (net.times == np.datetime64("2020-02-01")).all()


def test_load_workbook_with_16_digit_ids_raises(tmp_path):
    frame = pd.DataFrame({"user": [999_999_999_999_999, 1_234_567_890_123_456_789], "item": "tea"})
    frame[:1].to_excel(path := tmp_path / "shop.xlsx", index=False)
    assert list_links(load(path)) == [("999999999999999", "tea")]
    frame.to_excel(path, index=False)
    with pytest.raises(ValueError, match="line 3: a spreadsheet has rounded the ids"):
        load(path)


def test_load_unusual_ids_keeps_their_text(write_file):
    text = 'user,title\n007,"Good, Bad"\n7,C# book\nNA,"two\r\nlines"\n7.0,12" single\n%x,"C:\\"\nnull,\'); --\n'
    assert list_links(load(write_file(text))) == [
        ("%x", "C:\\"),
        ("007", "Good, Bad"),
        ("7", "C# book"),
        ("7.0", '12" single'),
        ("NA", "two\nlines"),
        ("null", "'); --"),
    ]


def test_load_summary_shows_columns_without_ids(write_file):
    net = load(write_file("Product,Customer ID,Stars,Order date\ntea,ann,5,2020-01-02\n"), min_rating=4, time=True)
    assert net.columns == {"user": "Customer ID", "item": "Product", "rating": "Stars", "time": "Order date"}
    assert (net.summary()["item from"], net.first_link) == ("Product", ("ann", "tea"))
    text = repr(load(write_file("B01,A77,5\n"), user=1, item=0))
    assert text.endswith("user from column 1, item from column 0>")
    assert "A77" not in text


@pytest.mark.parametrize(
    ("name", "cells", "expected_items"),
    [
        ("Quantity", ["2", "-1", "0", "0.5", "", "(3)", "-1,200.00", "0,0"], "ade"),
        ("Lineitem quantity", ["1", "0"], "a"),
        ("label:float", ["1", "0", "1.0", "0.0"], "ac"),
        ("Label", ["-1", "+1"], "b"),
        ("label", ["True", "False", ""], "ac"),
        ("label", ["0", "1", "2"], "abc"),
        ("label", ["Motown", "0"], "ab"),
    ],
)
def test_load_negative_feedback_gives_no_link(write_file, name, cells, expected_items):
    path = write_file(
        f"user\titem\t{name}\n" + "".join(f"u\t{item}\t{cell}\n" for item, cell in zip("abcdefgh", cells, strict=False))
    )
    for net in (load(path), Network.from_frame(pd.read_csv(path, sep="\t"))):
        assert ("".join(net.to_frame()["item"]), net.rows["filtered"]) == (
            expected_items,
            len(cells) - len(expected_items),
        )
    assert load(path, keep_negatives=True).n_links == len(cells)


@pytest.mark.parametrize(
    "content",
    [
        "user,item,timestamp\na,x,1600000000\na,y,1500000000\na,x,1400000000\n",
        "Created at;user;item\n13.09.2020 12:26:40;a;x\n14.07.2017 02:40;a;y\n13.05.2014 16:53:20;a;x\n",
        "user,item,InvoiceDate\na,x,9/13/2020 12:26:40\na,y,7/14/2017 2:40 AM\na,x,5/13/2014 4:53:20 PM\n",
        "a,x,5,1600000000000\na,y,4,1500000000000\na,x,3,1400000000000\n",
    ],
)
def test_load_repeated_link_keeps_earliest_time(write_file, content):
    path = write_file(content)
    assert load(path, time=True).times.astype("datetime64[s]").astype(int).tolist() == [1400000000, 1500000000]
    assert load(path).times is None
    assert load(path, time=False).times is None


def test_load_absent_numeric_or_missing_times_are_handled(write_file):
    assert load(write_file(PLAIN_CSV), time=True).times is None
    assert load(write_file(format_rows("{},{},{},3")), time=True).times is None
    assert load(write_file("user,item,step\na,x,10\na,y,0.37\na,x,9\n"), time="step").times.tolist() == [9, 0.37]
    path = write_file("user,item,OrderDate\na,x,01/02/2020\nb,x,\n,x,\nc,x,NULL\n")
    net = load(path, time=True, drop_missing=True, dayfirst=True)
    assert (net.rows["missing a time"], net.rows["missing an id"], list(net.users)) == (2, 1, ["a"])
    assert net.times[0] == np.datetime64("2020-02-01")


def test_load_dropped_rows_are_counted(write_file):
    text = "Orders\nuser,item,rating\na,x,5\na,x,4\nb,y,1\n,z,oops\nuser,item,rating\nc, ,5\nTotal,5,15\n"
    net = load(write_file(text, "orders.csv"), min_rating=4, drop_missing=True)
    assert (net.name, list(net.users), list(net.items)) == ("orders.csv", ["a", "b"], ["x", "y"])
    assert list_links(net) == [("a", "x")]
    expected_counts = {"read": 6, "filtered": 1, "missing an id": 3, "merged": 1}
    assert net.rows == expected_counts


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("who,what\nann,tea\n", {"user": "WHO", "item": "what"}, [("ann", "tea")]),
        ("who,what\nann,tea\n", {"user": "1", "item": 0, "header": True}, [("tea", "ann")]),
        ("who,what\nann,tea\n", {"header": False}, [("ann", "tea"), ("who", "what")]),
        ("1,0\nann,tea\n", {"user": "1", "item": "0", "header": True}, [("ann", "tea")]),
        ('"a""; --",b\nann,tea\n', {"user": 'a"; --', "item": "b"}, [("ann", "tea")]),
        ("user,USER,item\nann,bo,tea\n", {"user": "USER"}, [("bo", "tea")]),
        ("A3SG,B001,5.0\n#17,B002,1.0\n", {}, [("#17", "B002"), ("A3SG", "B001")]),
        ("1,20,n/a\n" + "1,20,3\n" * 5, {}, [("1", "20")]),
        ("user,item\nann,book\n", {}, [("ann", "book")]),
        ("#17,B002,1.0\n", {}, [("#17", "B002")]),
        ("user,item\n1,a::b;c\n", {}, [("1", "a::b;c")]),
        ("1,a;2\n", {"delimiter": ",", "layout": "links"}, [("1", "a;2")]),
        ("1\ta, b\n", {"delimiter": "\\t"}, [("1", "a, b")]),
        ('user, item\n1, "Good, Bad"\n2, "a, ""b"""\n', {}, [("1", "Good, Bad"), ("2", 'a, "b"')]),
        ('"user"  "item"\n"1" "two  spaces"\n', {}, [("1", "two  spaces")]),
        ("user,item\n1,a\nNULL,a\nnan,b\n100000,c\n", {"drop_missing": True}, [("1", "a"), ("100000", "c")]),
        ("Shop\nwho,what,n\nann,tea,1\n", {"user": 0, "item": 1, "header": True}, [("ann", "tea")]),
        ("1 2 3 4 5\n", {"user": 0, "item": 4}, [("1", "5")]),
        ("user,Item #,Item Name\na,1,tea\nb,1,tea\n", {}, [("a", "1"), ("b", "1")]),
        ("1\t7 8\n2\t\n", {"layout": "lists"}, [("1", "7"), ("1", "8")]),
        ("user,items\n1,a,b\n", {"layout": "lists"}, [("1", "a"), ("1", "b")]),
        ("user,item\n1,['a b' 'c']\n", {"layout": "lists"}, [("1", "a b"), ("1", "c")]),
        ("user,item\n1,\"['a, b', 'c']\"\n", {"layout": "lists"}, [("1", "a, b"), ("1", "c")]),
        ("user,item\n1,Ann's tea|Bo's jam\n", {"layout": "lists"}, [("1", "Ann's tea"), ("1", "Bo's jam")]),
        ("who,what\nann,tea\n", {"user": "who", "item": 1}, [("ann", "tea")]),
        ("who,book\nann,7\n", {"user": 0}, [("ann", "7")]),
        ("user;a;b\n1;4,5;NA\n2;-1;2\n", {"layout": "matrix", "min_rating": 3}, [("1", "a")]),
        ("Stars,,,\nuser,a,b,\n1,0,2,\n", {"layout": "matrix", "header": True}, [("1", "b")]),
        ("1\t7,8\n2\n3\t7\n", {"layout": "lists"}, [("1", "7"), ("1", "8"), ("3", "7")]),
        ("user,item\nann,tea\0\n", {}, [("ann", "tea")]),
        ("1,2,5,999,\n", {}, [("1", "2")]),
        ("a,b\n0,1\n", {"layout": "matrix"}, [("0", "b")]),
        ("7,0,1\n9,1,0\n", {"layout": "matrix", "user": 0}, [("7", "1"), ("9", "0")]),
        ("user,item,rating\nann,tea,unrated\n", {}, [("ann", "tea")]),
        ("user,item\nTotal,tea\nann,Total\n", {}, [("Total", "tea"), ("ann", "Total")]),
        ("user;item;rating\n1;a;4,125\n1;b;5,5\n", {"min_rating": 5}, [("1", "b")]),
    ],
)
def test_load_with_options_gives_expected_links(write_file, text, options, expected):
    assert list_links(load(write_file(text), **options)) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_load_other_encoding_requires_encoding(write_file, encoding):
    path = write_file("user\titem\r\nann\tcafé €\r\n".encode(encoding))
    with pytest.raises(ValueError, match=r"data\.csv: not a table.*encoding="):
        load(path)
    assert list_links(load(path, encoding=encoding)) == [("ann", "café €")]


@pytest.mark.parametrize("name", ["a[1].csv", "a?.csv", "a*.csv", "it's.CSV", "c0=x.csv", "{a1}.csv"])
def test_load_existing_path_is_not_a_pattern(write_file, name):
    write_file("user,item\nother,file\n", "a1.csv")
    assert list_links(load(write_file("user,item\nann,tea\n", name))) == [("ann", "tea")]


AMBIGUOUS_HEADER = r"line 1: cannot determine whether this row is a header; pass header=False"
INVALID_INPUTS = [
    ('user,item,note\nann,tea,"Nice\nbo,jam,ok\ncy,pan,a 9" pan\n', {}, r"line 2: a quoted cell is unclosed"),
    ('user,item\n1,a\n2,"The \\"Red\\" Pot"\n', {}, r"line 3: a quoted cell is unclosed, or has text after it"),
    (b"MATLAB 5.0 MAT-file" + bytes(99) + b"x", {}, r"not a table"),
    ("1 2 3 4 5\n", {"user": 0, "item": 1, "min_rating": 1}, r"found no rating column; pass rating="),
    ("ann,tea\nbo,jam\n", {}, AMBIGUOUS_HEADER),
    ("0,1,2\n5,6,4\n", {}, AMBIGUOUS_HEADER),
    (",0,1\n0,6,4\n", {"drop_missing": True}, AMBIGUOUS_HEADER),
    ("ann,book,5\nbo,jam,4\n", {}, AMBIGUOUS_HEADER),
    ("Export, 2024\n" + format_rows("{},{}"), {}, AMBIGUOUS_HEADER),
    ("a,b,c,d\nu1,i1,member,book\nu2,i1,guest,book\n", {}, AMBIGUOUS_HEADER),
    ("1,2,member,book\n", {}, AMBIGUOUS_HEADER),
    ("Ratings, spring 2024\n" + format_rows("{},{},{}"), {}, r"line 1: expected 3 columns, got 2"),
    ("9:\n" + format_rows("{},{},{}"), {}, r"line 1: expected 3 columns, got 1"),
    ("9:\n" + format_rows("{},{},{}"), {"layout": "lists"}, r"line 1: this starts a block of rows"),
    ("x9,,\n" + format_rows("{},{},{}"), {}, r"line 1: the item is missing"),
    ("ann,book\nbo,jam\n", {"user": 0, "item": 1}, AMBIGUOUS_HEADER),
    ('1\t7\tok\n1\t8\t"Good\n2\t7\tok\n3\t9\t12"\n', {}, r"line 2: a quoted cell spans several rows"),
    ("who,item\nann,tea\n", {}, r"found no user column; pass user=.* 0 \('who'\), 1 \('item'\)"),
    ("Email,Created at,Thing\na@b.c,2020-01-02,tea\n", {}, r"pass user= and item= .*0 \('Email'\)"),
    ("user,item,product_id\n1,2,3\n", {}, r"the item column may be 'item' or 'product_id'; pass item="),
    ("user,Item No,Item Name\na,1,tea\nb,1,jam\n", {}, r"may be 'Item No' or 'Item Name'; pass item="),
    ("user,item,item\n1,2,3\n", {"item": "item"}, r"the item column may be"),
    ("1 0 0 2 1\n0 0 1 1 0\n", {}, r'found no user column; pass user= and item=.*layout="lists".*layout="matrix"'),
    ("1 2 3\n2 5\n7 8 9\n", {}, r'line 2: expected 3 columns, got 2.*layout="lists"'),
    ("5,?,3\n4,2,?\n4,?,?\n", {}, r"layout=.matrix"),
    ("True,False\nFalse,True\n", {"header": False}, r"layout=.matrix"),
    ("0,7,5\n1,7,6\n2,8,5\n", {}, r"user=1 and item=2"),
    ("".join(f"{j * 7 % 20},7,{j}\n" for j in range(20)), {}, r"user=1 and item=2"),
    ("1\t4,5\n2\t4\n", {}, r'line 1: the item looks like a list.*layout="lists".*layout="links"'),
    ("1\t4\n2\t5\n1\t4,5\n", {}, r"line 3: the item looks like a list"),
    ("user;item\n1;green tea, jam, milk\n2;jam\n", {}, r"line 2: the item looks like a list"),
    ("{'user': 'ann', 'item': 'tea'}\n", {}, r"JSON Lines needs the suffix"),
    ("user\titem\n1\tGood, Bad|Up\n", {"layout": "lists"}, r"the list separator may be ',' or '\|'"),
    ("1 2 3\n", {"layout": "lists", "min_rating": 1}, r"rating='rating' must name a column"),
    ('1,2,3\n2,"4\n3,5,6\n', {"layout": "lists"}, r"line 2: a quoted cell is unclosed"),
    ("7,0,1\n9,1,0\n", {"layout": "matrix"}, r"the first column may hold user ids; pass user=0"),
    ("who,10,20\nann,1,0\n", {"layout": "matrix"}, r"first row may hold item ids; pass header=True"),
    ("user,a\n1,1\n1,0\n", {"layout": "matrix"}, r"repeats a user"),
    ("user,a\n1,1\n2,yes\n", {"layout": "matrix"}, r"line 3: an entry is not a number"),
    ("user,a,Total\n1,1,1\n", {"layout": "matrix"}, r"column of totals"),
    ("user,a,b\n", {"layout": "matrix"}, r"has no rows"),
    ("user,a\n1,1\n2,-1\n", {"layout": "matrix"}, r"line 3: a matrix entry is negative; pass min_rating="),
    (PLAIN_CSV, {"user": "buyer"}, r"no column 'buyer'; pass user="),
    (PLAIN_CSV, {"item": 3}, r"no column 3; pass item="),
    (PLAIN_CSV, {"item": -1}, r"no column -1; pass item="),
    (PLAIN_CSV, {"rating": "stars"}, r"no column 'stars'; pass rating="),
    (PLAIN_CSV, {"user": "item"}, r"user=1 and item=1 select one column twice"),
    ("user,item\n1,2\n", {"min_rating": 4}, r"found no rating column; pass rating="),
    ("1 2\n", {"min_rating": 4}, r"found no rating column; pass rating="),
    ("1,2,881250949\n", {"min_rating": 4}, r"the rating looks like a time; pass rating="),
    (PLAIN_CSV, {"min_rating": 6}, r"no links: every row is filtered out; pass a lower min_rating="),
    ("user,item,qty\n1,2,-1\n", {}, r"no links: every row is filtered out; pass keep_negatives=True"),
    ('user,item,rating\n1,2,"1,200"\n', {"min_rating": 4}, r"line 2: the rating's comma may separate decimals or"),
    ("user,item,date,created_at\n1,2,3,4\n", {"time": True}, r"the time column may be 'date' or 'created_at'"),
    ("user,item,date\n1,2,2020-01-02\n1,3,\n", {"time": True}, r"line 3: the time is missing; pass drop_missing=True"),
    ("user,item,date\n1,2,01/02/2020\n", {"time": True}, r"line 2: the date is ambiguous; pass dayfirst=True"),
    ("user,item,date\n1,2,2020-01-02\n1,3,7\n", {"time": True}, r"line 3: the date cannot be read"),
    ("1,a;2\n3,b;4\n", {}, r"the delimiter may be ';' or ','; pass delimiter="),
    ("1 2\t5\n3 4\t5\n", {}, r"the delimiter may be '\\t' or ' '"),
    ("1/2\n3/4\n", {}, r"no rows with two columns; pass delimiter="),
    (",10,5\n1,20,4\n", {}, r"line 1: the user is missing"),
    ("1,10,5\n" + PLAIN_CSV, {}, r"line 2: a header is among the rows"),
    ("user,item,note\n1,tea,\n2,Good, Bad,\n", {}, r"line 3: expected 3 columns, got 4"),
    ("user,item\n1,7,tea\n2,8,jam\n", {}, r"line 2: expected 2 columns, got 3"),
    ("1 2 3\n4  5\n", {}, r"line 2: expected 3 columns, got 2"),
    (LONG_CSV + "1,,4\n", {}, r"line 3002: the item is missing; pass drop_missing=True"),
    (LONG_CSV + "\\N,1,4\n", {}, r"line 3002: the user is missing; pass drop_missing=True"),
    (LONG_CSV + "1,4.00638E+12,4\n", {}, r"line 3002: a spreadsheet has rounded the ids"),
    (LONG_CSV + "1,2\n", {}, r"line 3002: expected 3 columns, got 2.*delimiter="),
    (LONG_CSV + "1,2,good\n", {"min_rating": 4}, r"line 3002: the rating is not a number.*rating="),
    (LONG_CSV + "1,2,\n", {"min_rating": 4}, r"line 3002: the rating is not a number"),
    (LONG_CSV + '1,"open,4\n2,3,4\n', {}, r"line 3002: a quoted cell is unclosed"),
    (LONG_CSV + '1,2,"open\n2,3,4\n', {}, r"line 3002: a quoted cell is unclosed"),
    (LONG_CSV + '1,"Heroes,4\n2,12",4\n', {}, r"line 3002: the id spans several rows"),
    (LONG_CSV + "itemId,userId,rating\n1,2,3\n", {}, r"line 3002: a header is among the rows"),
    (LONG_CSV + "Total,3000,4\n", {}, r"line 3002: the user is missing; pass drop_missing=True"),
    (LONG_CSV.encode() + b"1,caf\xe9,4\n", {}, r"not a table of text.*encoding="),
    ("%%MatrixMarket matrix coordinate\n2 2 1\n1 1 1\n", {}, r"Matrix Market"),
    ('[{"user": 1, "item": 2}]', {}, r"JSON Lines needs the suffix"),
    ("", {}, r"has no rows"),
    ("% bip unweighted\n", {}, r"has no rows"),
    ("user,item\n\n", {}, r"no complete rows"),
    ("user,item\n,tea\n", {"drop_missing": True}, r"no complete rows"),
    (PLAIN_CSV, {"encoding": "utf-9"}, r"in this encoding="),
    (PLAIN_CSV, {"header": 0}, r"header must be True or False"),
    (PLAIN_CSV, {"drop_missing": "false"}, r"drop_missing must be True or False"),
    (PLAIN_CSV, {"delimiter": ""}, r"delimiter must be"),
    (PLAIN_CSV, {"layout": "wide"}, r'or "matrix", got'),
    (PLAIN_CSV, {"min_rating": float("nan")}, r"min_rating must be a number"),
    (PLAIN_CSV, {"user": True}, r"found no column True; pass user="),
]


@pytest.mark.parametrize(
    ("content", "options", "message"), INVALID_INPUTS, ids=[case[2][:40] for case in INVALID_INPUTS]
)
def test_load_ambiguous_or_invalid_input_raises(write_file, content, options, message):
    with pytest.raises(ValueError, match=message):
        load(write_file(content), **options)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN_CSV + "1,secret\n",
        PLAIN_CSV + '1,"secret\n',
        PLAIN_CSV + "1,2,secret\n",
        "user,item,rating,date\n1,2,5,secret\n",
        "secret,tea\nbo,jam\n",
        "secret,book\nbo,jam\n",
    ],
)
def test_load_invalid_row_keeps_content_out_of_message(tmp_path_factory, content):
    (path := tmp_path_factory.mktemp("private") / "a.csv").write_text(content)
    with pytest.raises(ValueError, match="line") as caught:
        load(path, min_rating=4, time=True)
    assert "secret" not in str(caught.value)
    assert "secret" in caught.value.__notes__[0]


def test_load_source_without_files_raises(tmp_path):
    with pytest.raises(FileNotFoundError, match="matches no file"):
        load(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"gone\.csv"):
        load(tmp_path / "gone.csv")


IDS = st.text("07aNA é,;\"'#", max_size=3).map(str.strip)


@settings(max_examples=25)
@given(rows=st.lists(st.tuples(IDS, IDS, st.integers(1, 5)), max_size=12), delimiter=st.sampled_from(",;\t"))
def test_load_saved_frame_matches_from_frame(tmp_path_factory, rows, delimiter):
    frame = pd.DataFrame([*rows, ("ann", "tea", 5)], columns=["user", "item", "rating"])
    path = tmp_path_factory.mktemp("frames") / "frame.csv"
    frame.to_csv(path, sep=delimiter)
    options = {"min_rating": 3, "drop_missing": True}
    net, expected = load(path, layout="links", **options), Network.from_frame(frame, **options)
    assert (net.fingerprint, net.rows) == (expected.fingerprint, expected.rows)


UNUSUAL_IDS = [
    "007",
    "7",
    "NA",
    "nan",
    "é ü",
    "a,b",
    "x;y",
    "p|q",
    'say "hi"',
    "it's",
    "#1",
    "%",
    "=1+1",
    "[x]",
    "C:\\d",
    "1e3",
]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [*product(["links", "lists in cells", "matrix"], WRITERS), *product(["lists in rows"], ["csv", "tsv.gz", "xlsx"])],
)
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_load_each_layout_and_format_round_trips(tmp_path_factory, layout, suffix, seed):
    random = np.random.RandomState(seed)
    names = [name for name in UNUSUAL_IDS if suffix != "xlsx" or name[0] != "="]  # pandas would write a formula
    is_link = random.rand(6, 5) < 0.4
    is_link[0], is_link[:, 0] = True, True
    net = Network.from_matrix(is_link, random.choice(names, 6, False), random.choice(names, 5, False))
    frame = net.to_frame()
    lists = frame.groupby("user")["item"].agg(list)
    if layout == "lists in cells":
        frame = (lists if suffix.startswith(("json", "parquet")) else lists.map(json.dumps)).reset_index()
    elif layout == "lists in rows":
        frame = lists.apply(pd.Series).add_prefix("item ").reset_index()
    elif layout == "matrix":
        frame = pd.crosstab(frame["user"], frame["item"]).reset_index()
    path = tmp_path_factory.mktemp("networks") / f"net.{suffix}"
    WRITERS[suffix](frame, path)
    assert load(path, layout=layout.split()[0]).fingerprint == net.fingerprint


@pytest.mark.parametrize(
    ("text", "layout", "expected"),
    [
        ("0 1 0\n1 0 1\n1 1 0\n", "matrix", "0>1 1>0 1>2 2>0 2>1"),
        ("1,0\n0,1\n", "matrix", "0>0 1>1"),
        ("5,3,0,1\n4,0,0,1\n4,1,0,0\n", "matrix", "0>0 0>1 0>3 1>0 1>3 2>0 2>1"),
        ("5,3\n4,1\n5,3\n", "matrix", "0>0 0>1 1>0 1>1 2>0 2>1"),
        ("5,,3\n5,2,\n", "matrix", "0>0 0>2 1>0 1>1"),
        ("5,NA,3\n5,2,NA\n", "matrix", "0>0 0>2 1>0 1>1"),
        ("1.5;2\n3;4.5\n", "matrix", "0>0 0>1 1>0 1>1"),
        ("0 0 40\n0 12 0\n0 0 7\n", "matrix", "0>2 1>1 2>2"),
        ("u1,5,0,3\nu2,0,1,0\n", "matrix", "u1>0 u1>2 u2>1"),
        ("7 101 102\n3 205 310\n", "lists", "3>205 3>310 7>101 7>102"),
        ("7 1 2 3\n3 2 4 5\n", "lists", "3>2 3>4 3>5 7>1 7>2 7>3"),
        ("7,a,b\n3,c,\n", "lists", "3>c 7>a 7>b"),
        ("7,a,b\n7,b,c\n3,c,a\n", "lists", "3>a 3>c 7>a 7>b 7>c"),
        ("7,978014001,978014002\n3,978014003,\n", "lists", "3>978014003 7>978014001 7>978014002"),
        ("user;item\n1;a b, c\n2;c, d\n", "lists", "1>a b 1>c 2>c 2>d"),
        ("user;item\n1;a\n2;b\n3;a\n4;a, b\n", "lists", "1>a 2>b 3>a 4>a 4>b"),
        ("user,item\n1,B07 B08\n", "lists", "1>B07 1>B08"),
    ],
)
def test_load_narrow_matrix_or_short_lists_requires_layout(write_file, text, layout, expected):
    with pytest.raises(ValueError, match=f'layout="{layout}"') as caught:
        load(write_file(text), drop_missing=True)
    assert 'layout="links"' in str(caught.value)
    net = load(write_file(text), layout=layout, header=text.startswith("user"))
    assert " ".join(f"{user}>{item}" for user, item in list_links(net)) == expected
    assert load(write_file(text), layout="links", drop_missing=True).columns["item"] in ("column 1", "item")


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n1 3\n2 3\n",
        "0 0\n0 1\n1 0\n2 2\n",
        "1,1,5\n1,2,3\n2,1,4\n",
        "1,1,5,\n1,2,3,\n2,1,4,\n",
        "1,20,0\n1,21,1\n2,20,1\n",
        "196\t242\t3\t881250949\n186\t302\t3\t891717742\n22\t377\t1\t878887116\n",
        "1,1,5,881250949\n2,1,0,891717742\n2,2,0,891717742\n",
        "A3,B01,2020-01-02\nA4,B01,2020-01-03\n",
        "2,51,52\n2,52,13883\n3,51,51\n",
        "1,tea,view\n1,jam,buy\n",
        "user;item\n1;Tea, green\n2;Tea\n3;Tea, black\n",
    ],
)
def test_load_small_links_file_needs_no_layout(write_file, text):
    assert load(write_file(text)).n_links == text.count("\n") - text.startswith("user")


@settings(max_examples=20)
@given(seed=st.integers(0, 999), width=st.integers(2, 4), max_entry=st.sampled_from([1, 5, 10]))
def test_load_random_narrow_matrix_requires_layout(tmp_path_factory, seed, width, max_entry):
    path = tmp_path_factory.mktemp("matrices") / "matrix.txt"
    np.savetxt(path, np.random.RandomState(seed).randint(0, max_entry + 1, (60, width)))
    with pytest.raises(ValueError, match='layout="matrix"'):
        load(path)
