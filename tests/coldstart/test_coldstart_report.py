"""A town's report: the selected methods, their explanation, and the code that runs them."""

import html
import re
from pathlib import Path

import pandas as pd
import pytest
from jinja2.filters import do_striptags
from PIL import Image

from recsim import results
from recsim.cli import main, report

RECORD = {"profile": "quick", "versions": {}, "hashes": {}, "jobs": []}


def render_report(directory, *rows):
    """Return the text of the page and of the summary, for a town with `rows` in scenario 1 and no new users."""
    table = pd.DataFrame(rows, columns=["method", "users", "mrr_ratio", "mrr_ratio_low", "is_selected"])
    table = table.assign(test="scenario 1", town="<Bree>", dataset="own bree", cut="2020-01-01", note="", code="pass")
    table = table.assign(mrr=0.1, mrr_ratio_high=1.8, has_categories=False, cutoff_count=3, win_count=2)
    table = table.assign(first_cut="2018-01-01", last_cut="2020-01-01")
    for name in "tables", "figures":
        (directory / name).mkdir()
    for name in "methods", "choice":
        (directory / "tables" / f"cold_start_{name}_own-bree.csv").write_bytes(results.encode_table(table))
    Image.new("RGB", (4, 4)).save(directory / "figures" / "tey_cold_start_methods_own-bree.png")
    summary = report.write_report(RECORD, directory)
    return do_striptags((directory / "report.html").read_text("utf-8")), " ".join(summary.split())


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (
            ("learned", 1000, 1.5, 1.2, True),
            "was 1.50 times popularity's (95% CI 1.20 to 1.80), and it was ahead at 2 of 3",
        ),
        (("popularity", 1000, 1, 1, True), "No other method was clearly better, for 1,000 users at 3 cutoffs."),
        (("popularity", 4, 1, None, True), "Too few users (4) could be tested"),
    ],
)
def test_write_report_with_town_explains_selection(tmp_path, row, expected):
    page, summary = render_report(tmp_path, row, ("tey", 1000, 0.5, 0.4, False))
    for text in page, summary:
        assert "What to use in <Bree>" in text
        assert f"For users with history, use {row[0]}. It ranks businesses by" in text
        assert expected in text
        assert re.search("For new users, use popularity.*No cutoff has such a user", text)
        assert "without categories" in text
    assert "tey, without categories 0.100 0.50 (0.40 to 1.80)" in page


@pytest.mark.slow
def test_reproduce_with_own_town_prints_code_that_runs(tmp_path, monkeypatch, frames):
    directory = tmp_path / "exports" / "Reno"  # the name of a named town, which the code must not load
    directory.mkdir(parents=True)
    reviews, friends, businesses = frames
    city = "L'Isle <b>"
    for name, frame in {"reviews": reviews, "friends": friends, "businesses": businesses.assign(city=city)}.items():
        frame.to_csv(directory / f"{name}.csv", index=False, encoding="utf-16")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECSIM_CACHE", str(tmp_path / "cache"))
    assert main.main(["reproduce", f"--dataset={directory}", f"--city={city}", "--encoding=utf-16", "--out=out"]) == 0

    page = Path("out/report.html").read_text("utf-8")
    assert not re.search(r"exports|user\d{3}|Santa Barbara|synthetic", do_striptags(page))
    assert not list(tmp_path.glob("cache/*.parquet.gz"))
    (choice_path,) = Path("out/tables").glob("cold_start_choice_*.csv")
    selected = results.read(choice_path).query("is_selected")
    assert selected.cutoff_count.tolist() == [4, 4]
    assert ((selected.method == "popularity") | (selected.mrr_ratio_low > 1)).all()

    (source_code,), namespace = re.findall(r"(?s)<pre>(.*?)</pre>", page), {}
    monkeypatch.chdir(directory.parent)
    exec(html.unescape(source_code), namespace)
    assert len(namespace["town"].reviews) == len(reviews)
    labels = [namespace[name].label for name in ("model", "newcomer_model")]
    assert labels == selected.method.tolist() == re.findall(r"use <code>(\w+)</code>", page)
