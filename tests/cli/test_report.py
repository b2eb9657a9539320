import base64
import dataclasses
import io
import re
import shutil
from functools import partial
from html import unescape
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

import nbformat
import numpy as np
import pandas as pd
import pytest
from jinja2 import Environment, PackageLoader
from jinja2.filters import do_striptags
from PIL import Image
from reports import create_movielens_run, find_broken_links, write_table

import recsim
from recsim import paths, results
from recsim.cli import main, report

PLUGIN_MODULES = ("policies", "recommenders", "factorization", "blend", "mmr", "ranker")
MAIN_CLAIM = "ARL(300) improves mass diffusion's long-term Ranking Score by 38%"


@pytest.fixture(scope="module")
def movielens_directory(tmp_path_factory):
    """The output directory of a run that recomputed MovieLens, with the terminal's summary in `summary.txt`."""
    directory = tmp_path_factory.mktemp("run")
    summary = report.write_report(create_movielens_run(directory), directory)
    (directory / "summary.txt").write_text(summary, "utf-8")
    return directory


@pytest.fixture(scope="module")
def movielens_page(movielens_directory):
    return (movielens_directory / "report.html").read_text("utf-8")


@pytest.fixture
def published_claims():
    return results.read(paths.RESULTS / "claims.csv")


def find_claim_html(page, text):
    [block] = [block for block in re.findall(r'(?s)<div class="claim">.*?</div>', page) if text in do_striptags(block)]
    return block


def render_report(directory, **job):
    """Return the page and the terminal's summary, on one line, of a run with one job."""
    job = {"name": "mine", "dataset": "shop.csv", "status": "done", "parameters": {}} | job
    summary = report.write_report({"profile": "quick", "versions": {}, "hashes": {}, "jobs": [job]}, directory)
    return (directory / "report.html").read_text("utf-8"), " ".join(summary.split())


def write_figure(directory, file_stem, table=None, prefix=""):
    (directory / "figures").mkdir(exist_ok=True)
    Image.new("RGB", (4, 4)).save(directory / "figures" / f"{prefix}{file_stem}.png")
    write_table(directory, file_stem, pd.DataFrame({"ratio": [1]}) if table is None else table)


def write_advice(directory, dataset="shop.csv", text="Keep it.", **columns):
    table = pd.DataFrame([{"dataset": dataset, "text": text, **columns}])
    write_table(directory, results.get_file_stem("advice_text", dataset), table)


def write_notebook(directory, public_text="", private_text=""):
    cells = [
        nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("stream", text=text)], metadata={"tags": tags})
        for text, tags in [(public_text, []), (private_text, ["private"])]
    ]
    (directory / "executed").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=cells), directory / "executed" / "mine.ipynb")


def test_find_broken_links_bad_page_lists_each(tmp_path):
    page = '<a id="a" href="#a"><a href="#gone"><a href="executed/gone.ipynb"><img src="a.png">'
    (tmp_path / "report.html").write_text(page)
    assert find_broken_links(tmp_path / "report.html") == ["#gone", "executed/gone.ipynb", ' src="a.png']


@pytest.mark.slow
def test_write_report_papers_page_is_small_and_links_to_each_notebook(movielens_directory, movielens_page):
    assert find_broken_links(movielens_directory / "report.html") == []
    assert len(movielens_page.encode()) < 10e6
    expected = sorted(path.name for path in paths.NOTEBOOKS.glob("*.ipynb"))
    assert re.findall('href="executed/(.*?)"', movielens_page) == expected


@pytest.mark.slow
def test_write_report_each_figure_appears_once_with_caption_and_table(movielens_page):
    figures = re.findall(r'(?s)<figure id="(.*?)">(.*?)</figure>', movielens_page)
    assert len(figures) == len(dict(figures))
    for anchor, html in figures:
        content, file_name = re.search(r'href="data:text/csv;charset=utf-8,(.*?)" download="(.*?)"', html).groups()
        assert anchor.endswith(file_name.removesuffix(".csv"))
        assert unquote_to_bytes(content) == (paths.RESULTS / file_name).read_bytes()
        assert ("Recomputed here" if anchor.startswith("figure-") else "From the published run") in html
    html = dict(figures)["published-n_sweep_netflix"]
    assert re.search(r'alt="Chart\. Netflix \(stand-in\): [^"]*Ranking Score', html)
    assert "Figure 4b of Xue et al." in html
    image = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,(.*?)"', html)[1])))
    assert image.size == Image.open(paths.FIGURES / "xue-fig04b_n_sweep_netflix.png").size


@pytest.mark.slow
def test_write_report_claim_groups_networks_by_origin_and_links_figures(movielens_page, published_claims):
    recomputed, published = find_claim_html(movielens_page, "Some n improves").split(results.PUBLISHED)
    assert re.findall('href="#(.*?)"', recomputed) == ["figure-n_sweep_movielens"]
    assert "<summary>6 networks" in published
    assert len(set(re.findall('href="#(published-n_sweep_.*?)"', published))) == 6
    rows = re.findall(r'(?s)<p id="claim-\d+"><span class="verdict.*?</p>', movielens_page)
    assert len(rows) == len(published_claims)
    assert all('href="#' in row for row in rows)
    assert "The published run has" not in movielens_page
    assert "Verdicts that differ" not in movielens_page


@pytest.mark.slow
def test_write_report_opening_links_to_the_claims_it_names(movielens_page, published_claims):
    opening = movielens_page.partition('id="claims"')[0]
    links = re.findall('<a href="#(claim-.*?)">“(.*?)”', opening)
    assert len(links) == (published_claims["verdict"] == "not reproduced").sum()
    assert all(f'<p id="{anchor}">' in find_claim_html(movielens_page, unescape(text)) for anchor, text in links)
    assert published_claims.query("table == 'readings'")["ours"].iloc[0] in opening


@pytest.mark.slow
def test_write_report_papers_summary_is_complete_within_the_line_limit(movielens_directory):
    claims = results.read(movielens_directory / "tables" / "claims.csv")
    summary = " ".join((movielens_directory / "summary.txt").read_text("utf-8").split())
    assert "The report has the rest." not in summary
    assert claims["ours"].iloc[0] in summary
    for origin, rows in claims.query("verdict == 'reproduced'").groupby("origin"):
        assert f"Verdicts {origin}: {len(rows)} reproduced" in summary
    assert all(text in summary for text in claims.query("verdict == 'not reproduced'")["claim"])
    assert "our finding" not in summary


def test_write_report_replay_and_town_findings_open_with_their_figures(tmp_path, published_claims):
    main_claim = published_claims.iloc[:1]
    findings = [
        main_claim.assign(
            by="recsim", verdict="our finding", claim=name, table=name, figure=name, network="", ours=ours
        )
        for name, ours in {"audiences": "a: 1×; b: 2×", "advice": "c: 3×", "cold_start_towns": "d: 4×"}.items()
    ]
    write_table(tmp_path, "claims", pd.concat([main_claim, *findings]))
    write_figure(tmp_path, "audiences_reno")
    page, summary = render_report(tmp_path)
    opening = page.partition('id="claims"')[0]
    for text in summary, do_striptags(opening):
        assert re.search(r"replay.*: a: 1×; b: 2×\..*recsim\.advise.*: c: 3×\..*reciprocal rank.*: d: 4×\.", text)
    expected = ["published-curves_movielens", "figure-audiences_reno", "published-cold_start_towns"]
    assert re.findall('<figure id="(.*?)"', opening) == expected


def test_write_report_finding_on_design_towns_links_only_to_their_figure(tmp_path, published_claims):
    finding = published_claims.query("figure == 'cold_start_towns' and network.isna()")
    write_table(tmp_path, "claims", pd.concat([published_claims.iloc[:1], finding]))
    block = find_claim_html(render_report(tmp_path)[0], finding["claim"].item())
    assert re.findall('href="#(.*?)"', block) == ["published-cold_start_towns"]


def test_write_report_unknown_question_is_a_heading(tmp_path, published_claims):
    write_table(tmp_path, "claims", published_claims.iloc[:1].assign(question="Is <b> mine?", claim="It is"))
    page, summary = render_report(tmp_path)
    assert ">Is &lt;b&gt; mine?</h3>" in page
    assert "The main claim is that It is." in summary


@pytest.mark.parametrize(("settings", "reason"), [("quick", "fewer seeds"), ("custom", "other settings")])
def test_write_report_differing_verdict_shows_the_published_one(tmp_path, published_claims, settings, reason):
    row = published_claims.iloc[:1].assign(ours="12% [1%, 50%]", verdict="inconclusive", settings=settings)
    write_table(tmp_path, "claims", row)
    page, summary = render_report(tmp_path)
    text = do_striptags(find_claim_html(page, MAIN_CLAIM))
    assert "inconclusive MovieLens: 12% [1%, 50%]" in text
    assert f"The published run has {published_claims['verdict'][0]}: {published_claims['ours'][0]}" in text
    assert reason in text
    assert "Verdicts that differ from the published run's: 1." in page
    assert "12% [1%, 50%]. In the published run it is" in summary
    assert "replay" not in summary  # the table has no row on it


def test_write_report_claim_failed_only_in_published_run_is_still_listed(tmp_path, published_claims):
    row = published_claims.query("verdict == 'not reproduced'").iloc[:1]
    write_table(tmp_path, "claims", row.assign(verdict="inconclusive"))
    page, summary = render_report(tmp_path)
    for text in summary, do_striptags(page):
        assert f"fails on {row['data'].item()}, in the published run, and is inconclusive here." in text


def test_write_report_own_data_opens_with_escaped_advice_and_no_recommendations(tmp_path):
    write_advice(tmp_path, "<b>.csv", "Use <i>this</i>.\n" + "And so on.\n" * 40)
    write_table(tmp_path, "offers_balanced_b-csv", pd.DataFrame({"user": ["ann"]}))
    write_figure(tmp_path, "advice_b-csv")
    page, summary = render_report(tmp_path, read={"users": 1200, "user from": "<u>"})
    text = do_striptags(page.partition("<body>")[2])
    assert text.startswith("Advice for <b>.csv Use <i>this</i>. The evidence")
    assert page.index("<figure") < page.index("What was read") < page.index("1,200") < page.index("&lt;u&gt;")
    assert re.findall('download="(.*?)"', page) == ["advice_b-csv.csv"]
    assert not re.search("Xue|Tey|claim|published|Recomputed|If users accepted", text)
    assert "<title>Advice for &lt;b&gt;.csv · recsim</title>" in page
    repeated_lines = "And so on. " * (report.MAX_SUMMARY_LINES - 3)
    assert summary == f"Advice for <b>.csv Use <i>this</i>. {repeated_lines}The report has the rest."


@pytest.mark.parametrize("objectives", [["most_found"], ["most_found", "balanced"]])
def test_write_report_advice_names_one_export_per_distinct_candidate(tmp_path, objectives):
    names = dict(zip(objectives, ["mine", "current"], strict=False))
    write_advice(tmp_path, commands="\n".join(f"run {objective}" for objective in objectives), **names)
    recalls = {"setting": ["mine", "current"], "found": [0.3, 0.2], "found_in_round_1": [0.04, 0.03]}
    write_table(tmp_path, "advice_shop-csv", pd.DataFrame(recalls).assign(cut="latest"))
    text = do_striptags(render_report(tmp_path)[0])
    assert re.findall(r"tables/offers_(\w+)_shop-csv", text) == ["most_found", *objectives]
    assert "first round alone had a recall of 4.0% (the baseline's: 3.0%), and all rounds together 30.0%." in text


def test_write_report_terms_are_defined_once_after_their_first_use(tmp_path):
    write_advice(tmp_path, text="Use Blend(crowd=1).\nBlend beats EASE.")
    rows = {"cut": ["latest", "latest"], "setting": ["Blend", "TopL(L=5)"]}
    write_figure(tmp_path, "advice_shop-csv", pd.DataFrame(rows))
    visible_html = re.sub(r"(?s)<details.*?</details>", "", render_report(tmp_path)[0])
    assert re.findall(r"<dt>(\w+)|(beats|<figure)", visible_html) == [
        ("Blend", ""), ("", "beats"), ("EASE", ""), ("", "<figure"), ("TopL", ""),
    ]  # fmt: skip


@pytest.fixture(scope="module")
def glossary():
    return Environment(loader=PackageLoader("recsim.cli"), extensions=["jinja2.ext.do"]).get_template("glossary.html")


def test_glossary_built_in_plugins_have_every_hyperparameter_defined(glossary):
    plugins = [getattr(recsim, name) for name in recsim.__all__]
    plugins = [plugin for plugin in plugins if getattr(plugin, "__module__", "").rpartition(".")[2] in PLUGIN_MODULES]
    assert {recsim.Blend, recsim.EASE, recsim.ARL} <= set(plugins)
    for plugin in filter(dataclasses.is_dataclass, plugins):
        term, definition = glossary.module.terms[plugin.__name__]
        names = [field.name for field in dataclasses.fields(plugin)]
        assert term == f"{plugin.__name__}({', '.join(names)})"
        assert set(names) <= set(re.findall(r"\w+", definition))


def test_glossary_published_figures_have_every_column_defined(glossary):
    paths_with_figures = [path for _, _, path in report.find_plottable_tables(paths.RESULTS)]
    columns = {column for path in paths_with_figures for column in pd.read_csv(path, nrows=0)}
    assert columns - set(", ".join(glossary.module.columns).split(", ")) == set()


def test_write_report_dropped_rows_have_a_total_and_reasons(tmp_path):
    counts = {"rows read": 200, "rows missing an id": 50, "rows filtered": 8, "rows merged": 20}
    text = do_striptags(render_report(tmp_path, read=counts)[0])
    assert "Of the 200 rows, 58 (29%) were dropped" in text
    assert re.search(r"50 \(25%\) Dropped by --drop-missing.*8 \(4%\) Dropped.*a return.*20 \(10%\) Kept", text)


def test_write_report_simulation_text_is_shown_without_figures(tmp_path):
    write_advice(tmp_path)
    write_table(
        tmp_path, "simulation_text_shop-csv", pd.DataFrame({"text": ["Skipped: <5 minutes.\nSecond.", "Third."]})
    )
    page, _ = render_report(tmp_path)
    section = page.partition("If users accepted every recommendation")[2]
    assert "<p>Skipped: &lt;5 minutes.</p><p>Second.</p><p>Third.</p>" in section.replace("\n", "")


def test_write_report_replay_without_claims_lists_each_ratio(tmp_path):
    write_figure(tmp_path, "audiences_reno", pd.DataFrame({"setting": ["a", "b"], "ratio": [1, 0.25]}))
    page, summary = render_report(tmp_path)
    for text in summary, do_striptags(page):
        assert "a: 1.00×; b: 0.25×." in text


@pytest.mark.parametrize("prefix", ["", "xue-fig02a-03a_"])
def test_write_report_figure_cites_the_paper_only_with_its_prefix(tmp_path, prefix):
    write_figure(tmp_path, "curves_movielens", prefix=prefix)
    page, _ = render_report(tmp_path)
    assert '<figure id="figure-curves_movielens">' in page
    assert ("Xue et al." in page) == bool(prefix)


@pytest.mark.parametrize("saved_path", ["out/tables/policy_curves_é.csv", r"C:\out\figures\policy_curves_é.png"])
def test_write_report_private_cell_omits_its_figure_and_table(tmp_path, saved_path):
    write_figure(tmp_path, "policy_curves_é")
    write_figure(tmp_path, "curves_é")
    write_advice(tmp_path, text="Call Ann.")
    write_notebook(tmp_path, "Saved curves_é.csv\n", f"Saved {saved_path}\nadvice_text_shop-csv.csv\n")
    page, summary = render_report(tmp_path)
    assert re.findall('<figure id="(.*?)"', page) == ["figure-curves_é"]
    assert "policy_curves" not in page
    assert "Ann" not in page + summary


def test_write_report_private_cell_result_omits_its_figure(tmp_path):
    write_figure(tmp_path, "curves_mine")
    result = nbformat.v4.new_output("execute_result", {"text/plain": repr(Path("figures/curves_mine.png"))})
    cell = nbformat.v4.new_code_cell(outputs=[result], metadata={"tags": ["private"]})
    (tmp_path / "executed").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "executed" / "mine.ipynb")
    assert "curves_mine" not in render_report(tmp_path)[0]


def test_write_report_notebook_output_is_linked_and_not_embedded(tmp_path):
    write_notebook(tmp_path, public_text=f"ann@example.org in {tmp_path}")
    page, _ = render_report(tmp_path)
    assert 'href="executed/mine.ipynb"' in page
    assert "may contain user ids and file paths" in page
    assert "ann@example.org" not in page
    assert str(tmp_path) not in page


@pytest.mark.slow
def test_write_report_partial_plugin_omits_its_arguments(tmp_path):
    def select_best_item(block, blocked_users, path):
        return block.scores.argmax(axis=1)

    policy = partial(select_best_item, blocked_users=["ann@example.org"], path="/srv/secret")
    network = recsim.Network.from_matrix(np.random.RandomState(0).random_sample((20, 30)) < 0.3)
    runs = recsim.sweep(network, [policy], seeds=1, steps=1, n_jobs=1, progress=False)
    write_figure(tmp_path, "policies_shop-csv", recsim.long_term(runs))
    page = unquote(render_report(tmp_path)[0])  # the table is embedded as a URL
    assert "select_best_item" in page
    assert "ann@example.org" not in page
    assert "/srv/secret" not in page


def create_partitioned_parquet(directory):
    for user in "secret-ann", "secret-bob":
        (directory / f"user={user}").mkdir(parents=True)
        pd.DataFrame({"item": ["tea", "jam"]}).to_parquet(directory / f"user={user}" / "0.parquet")


def create_town_with_unread_file(directory):
    directory.mkdir()
    dates = pd.date_range("2021-01-01", "2023-12-31", freq="7D")
    users = [f"secret-{index % 9}" for index in range(len(dates))]
    reviews = pd.DataFrame({"user_id": users, "business_id": np.arange(len(dates)) % 20, "date": dates})
    reviews.to_csv(directory / "reviews.csv", index=False)
    pd.DataFrame({"user_id": users[:8], "friend_id": users[1:9]}).to_csv(directory / "friends.csv", index=False)
    shutil.copy(directory / "friends.csv", directory / "complaint by secret-1.csv")


@pytest.mark.parametrize("create_input", [create_partitioned_parquet, create_town_with_unread_file])
def test_reproduce_user_ids_in_file_names_stay_out_of_the_report(tmp_path, no_kernels, create_input):
    create_input(tmp_path / "export")
    assert main.main(["reproduce", f"--dataset={tmp_path / 'export'}", "--out=out"]) == 0
    page = unquote(Path("out/report.html").read_text("utf-8"))
    assert "What was read from export" in page
    assert "secret" not in page
    assert str(tmp_path) not in page
