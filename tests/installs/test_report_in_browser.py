"""The reports in Chromium: offline, and copied out of their output directories."""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.text import Text
from networks import make_trending_log
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from reports import create_movielens_run

from recsim import paths, plots, results
from recsim.cli import report

MIN_LABEL_PIXELS = 11
WIDTHS = [400, 1200]


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not executable:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-background-networking"])


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("run")
    report.write_report(create_movielens_run(output_directory), output_directory)
    return Path(shutil.copy(output_directory / "report.html", tmp_path_factory.mktemp("copy"))).as_uri()


def open_report(browser, url, width):
    """Return the page of a report, after checking its width, its images and its internal links."""
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.goto(url)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    find_missing = "links => links.map(link => link.hash).filter(hash => !document.getElementById(hash.slice(1)))"
    assert page.locator("a[href^='#']").evaluate_all(find_missing) == []
    return page


@cache
def measure_smallest_label(table_name, run_directory=None):
    """Return the smallest font size in the figure of a table, as a fraction of the width of its PNG file."""
    directories = (
        (run_directory / "tables", run_directory / "figures") if run_directory else (paths.RESULTS, paths.FIGURES)
    )
    [(name, _, path)] = [table for table in report.find_plottable_tables(directories[0]) if table[2].name == table_name]
    figure = plots.FIGURES[name](results.read(path)).figure
    points = min(text.get_fontsize() for text in figure.findobj(Text) if text.get_visible() and text.get_text())
    plots.close_figure(figure)
    with Image.open(min(directories[1].glob(f"*{path.stem}.png"), key=lambda match: len(match.name))) as image:
        return points / 72 * image.info["dpi"][0] / image.width


def assert_labels_readable(figure, run_directory=None):
    table_name = figure.locator("a[download]").get_attribute("download")
    pixels = measure_smallest_label(table_name, run_directory) * figure.locator("img").bounding_box()["width"]
    assert pixels >= MIN_LABEL_PIXELS, table_name


def run_command(command, directory):
    """Run a shell command with this interpreter's `python` and `recsim`, and return its standard output."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "RECSIM_CACHE": str(directory / "run-cache")}
    return subprocess.check_output(command, shell=True, cwd=directory, env=environment, text=True)


def build_dated_log():
    """Return a synthetic log of 1,000 days."""
    net = make_trending_log()
    dates = pd.Timestamp("2021-01-01") + pd.to_timedelta(net.times, "D")
    return net.to_frame().assign(item=lambda log: log["item"].map("shop-{}".format), date=dates)


def read_own_report(browser, run_directory, title):
    """Check a report on a user's data at each width, and return its code blocks."""
    for width in WIDTHS:
        page = open_report(browser, (run_directory / "report.html").as_uri(), width)
        assert title in page.title()
        assert page.locator("figure").count()
        for figure in page.locator("figure").all():
            assert_labels_readable(figure, run_directory)
    return page.locator("pre").all_inner_texts()


@pytest.mark.parametrize("width", WIDTHS)
def test_report_every_verdict_links_to_its_readable_figure_and_back(browser, report_url, width):
    page = open_report(browser, report_url, width)
    assert page.title().startswith("Which claims hold?")
    claims = results.read(paths.RESULTS / "claims.csv").fillna("")
    for claim in claims.itertuples():
        row = page.locator(f"#claim-{claim.Index}")
        assert row.locator("a").count(), claim.claim
        for link in row.locator("a").all():
            link.click()
            figure = page.locator("figure:target")
            expect(figure.locator("img")).to_be_in_viewport()
            assert (
                figure.get_attribute("id")
                .partition("-")[2]
                .startswith(results.get_file_stem(claim.figure, claim.network))
            )
            assert_labels_readable(figure)

            row.evaluate("row => row.closest('details')?.removeAttribute('open')")  # the link must expand it
            figure.locator(f"a[href='#claim-{claim.Index}']").click()
            expect(row).to_be_in_viewport()


def test_report_shop_commands_write_the_named_exports(browser, tmp_path):
    build_dated_log().to_csv(tmp_path / "my orders.csv", index=False)
    run_command('recsim reproduce --dataset "my orders.csv" --out out --seeds 2 --steps 2 --jobs 1', tmp_path)
    commands = read_own_report(browser, tmp_path / "out", "Advice for my orders.csv")
    assert '<p class="headline">Use ' in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert commands
    for command, objective in zip(commands, ["most_found", "balanced"], strict=False):
        run_command(command, tmp_path)
        export_name = f"tables/offers_{objective}_my-orders-csv.csv"
        assert export_name in (tmp_path / "out" / "report.html").read_text("utf-8")
        actual = results.read(tmp_path / f"{objective}.csv").rename(columns={"rank": "slot"})
        assert len(actual)
        pd.testing.assert_frame_equal(actual, results.read(tmp_path / "out" / export_name)[actual.columns])


def test_report_town_code_prints_recommendations(browser, tmp_path):
    reviews = build_dated_log().set_axis(["user_id", "business_id", "date"], axis="columns")
    friends = pd.DataFrame({"user_id": range(500), "friend_id": range(4, 504)})
    (tmp_path / "my town").mkdir()
    for name, table in {"reviews": reviews, "friends": friends}.items():
        table.to_csv(tmp_path / "my town" / f"{name}.csv", index=False)
    run_command('recsim reproduce --dataset "my town" --out out', tmp_path)
    [code] = read_own_report(browser, tmp_path / "out", "What to use in my town")
    assert str(tmp_path) not in code
    (tmp_path / "script.py").write_text(code, "utf-8")
    assert re.search(r"shop-\d+", run_command("python script.py", tmp_path))


def test_report_data_link_downloads_the_table(browser, report_url):
    page = open_report(browser, report_url, 1200)
    for anchor in "figure-n_sweep_movielens", "published-n_sweep_netflix":
        with page.expect_download() as download:
            page.locator(f"#{anchor} a[download]").click()
        file_name = download.value.suggested_filename
        assert anchor.endswith(file_name.removesuffix(".csv"))
        assert download.value.path().read_bytes() == (paths.RESULTS / file_name).read_bytes()


def test_report_tap_on_narrow_screen_shows_the_whole_figure(browser, report_url):
    page = browser.new_page(viewport={"width": 400, "height": 800}, has_touch=True, offline=True)
    page.goto(report_url)
    image = page.locator("figure img").first
    assert image.bounding_box()["width"] > 700
    image.tap()
    assert image.bounding_box()["width"] < 400
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_report_in_print_expands_collapsed_claims(browser, report_url):
    page = browser.new_page(offline=True)
    page.goto(report_url)
    collapsed_row = page.locator(".claim details p").first
    assert not collapsed_row.evaluate("row => row.checkVisibility()")
    page.emulate_media(media="print")
    assert collapsed_row.evaluate("row => row.checkVisibility()")
