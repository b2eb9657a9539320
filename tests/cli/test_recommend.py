import io
from pathlib import Path

import pandas as pd
import pytest
from networks import make_trending_log

import recsim
from recsim import results
from recsim.advice import serving
from recsim.cli import main

COMMAND = ["recommend", "--dataset=shop.csv", "--user=Who", "--drop-missing"]


@pytest.fixture(autouse=True)
def shop():
    """A log whose user ids look like formulas, and whose item ids have leading zeros."""
    net = make_trending_log(users=200, items=40, rows=1500)
    links = net.to_frame()
    frame = pd.DataFrame({"Who": links["user"].map('=1+{},"é"'.format), "item": links["item"].map("{:03}".format)})
    Path("shop.csv").write_text(frame.assign(time=net.times).to_csv(index=False) + ",001,5\n", "utf-8")
    return recsim.load("shop.csv", user="Who", time=True, drop_missing=True)


def test_recommend_streams_the_rows_of_recommend_items_with_escaped_ids(shop, monkeypatch, capsys):
    monkeypatch.setattr(serving, "BATCHES_PER_CHUNK", 1)
    Path("stock.txt").write_bytes(b"\xef\xbb\xbf020\r\n\r\n021\r\n")
    options = ["--recommender=PureSVD(4)", "--policy=Trending", "-k3", "--exclude-items=stock.txt", "--out=new/top.csv"]
    assert main.main([*COMMAND, *options]) == 0
    expected = recsim.recommend_items(shop, "PureSVD(4)", "Trending", 3, exclude_items=["020", "021"])
    pd.testing.assert_frame_equal(results.read("new/top.csv"), expected, check_dtype=False)
    assert pd.read_csv("new/top.csv")["user"].str.startswith("'=").all()
    assert f"{shop.n_users}/{shop.n_users}" in capsys.readouterr().err


def test_recommend_users_or_basket_go_to_standard_output(shop, capsys):
    Path("users.txt").write_text(f"{shop.users[5]}\nnobody\n", "utf-8")
    with pytest.warns(UserWarning, match="users: the network lacks 1 of the 2 ids"):
        assert main.main([*COMMAND, "-k1", "--users=users.txt"]) == 0
    actual = results.read(io.StringIO(capsys.readouterr().out))
    assert actual[["user", "fallback"]].to_numpy().tolist() == [[shop.users[5], False], ["nobody", True]]
    assert main.main([*COMMAND, "--basket", "004", "008"]) == 0
    expected = recsim.recommend_items(shop, basket=["004", "008"])["item"].tolist()
    assert results.read(io.StringIO(capsys.readouterr().out))["item"].tolist() == expected


def test_recommend_existing_file_is_archived():
    Path("top.csv").write_text("mine")
    assert main.main([*COMMAND, "--out=top.csv"]) == 0
    assert Path("earlier/1/top.csv").read_text() == "mine"


@pytest.mark.parametrize("dataset", ["orders", "orders/*.csv", "~/orders/shop.csv"])
def test_recommend_output_that_is_a_file_of_the_dataset_is_rejected(dataset, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("USERPROFILE", str(Path.cwd()))
    Path("orders").mkdir()
    Path("shop.csv").copy_into("orders")
    assert main.main(["recommend", f"--dataset={dataset}", "--out=~/orders/shop.csv"]) == 2
    assert "not an input" in capsys.readouterr().err
    assert Path("orders/shop.csv").read_bytes() == Path("shop.csv").read_bytes()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--out=shop.csv", "not an input"),
        ("--out=directory", "a regular file"),
        ("--exclude-items=absent.txt", "absent.txt"),
        ("--policy=Best", "policy must be"),
        ("-k0", "-k must be"),
        ("--no-time", "time= is --time"),  # fails after the output file is opened
    ],
)
def test_recommend_invalid_option_changes_no_file(option, message, capsys):
    Path("directory").mkdir()
    Path("top.csv").write_text("mine")
    assert main.main([*COMMAND, "--policy=Trending", "--out=top.csv", option]) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["directory", "shop.csv", "top.csv"]
    assert Path("top.csv").read_text() == "mine"
