"""The manual's examples run, its links resolve, and its results are the published ones."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import recsim
from recsim import paths, results
from recsim.cli.main import build_parser
from recsim.io.datasets import DATED

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("data/**/*.md"), *ROOT.glob("docs/*.md")])


def read_page(path):
    return (ROOT / path).read_text("utf-8")


def list_examples(page, language):
    """Return a page's code blocks. `python` and `sh` blocks are run; `console` blocks need the reader's own files."""
    return re.findall(rf"```{language}\n(.*?)```", read_page(page), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if list_examples(page, "python") or list_examples(page, "sh")],
    ids=lambda page: page.name,
)
def test_manual_examples_run(page, tmp_path, require_dataset):
    require_dataset("movielens")
    (tmp_path / "notebooks").symlink_to(ROOT / "notebooks")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, language in (([sys.executable, "-c"], "python"), (["sh", "-ec"], "sh")):
        result = subprocess.run(
            [*command, "\n".join(list_examples(page, language))],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr[-3000:]


def list_anchors(page):
    """Return the anchors that GitHub derives from a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_manual_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_manual_recsim_commands_parse():
    blocks = "".join(block for page in PAGES for block in list_examples(page, "console"))
    commands = re.findall(r"^recsim (.*)", blocks, re.MULTILINE)
    assert commands
    for command in commands:
        assert build_parser().parse_args(shlex.split(command)).handler


def test_reference_lists_every_public_function_and_class():
    reference = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference/*.rst"))
    documented_names = set(re.findall(r"^\.\. auto\w+:: (?:recsim\.)?(\w+)$", reference, re.MULTILINE))
    assert set(recsim.__all__) - documented_names == {"MODEL_VERSION"}


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_manual_decimals_in_one_sentence_match_one_published_claim(page):
    decimal_pattern = re.compile(r"\d+\.\d+%?")
    claims = results.read(paths.RESULTS / "claims.csv").groupby("claim")["ours"].agg(" ".join)
    published = [set(decimal_pattern.findall(text)) for text in claims]
    prose = re.sub(r"\]\(.*?\)|Python \S+", "", read_page(page))
    sentences = [sentence for sentence in re.split(r"\. |\||\n", prose) if decimal_pattern.search(sentence)]
    assert sentences
    for sentence in sentences:
        assert any(set(decimal_pattern.findall(sentence)) <= decimals for decimals in published), sentence


def test_readme_verdict_count_matches_published_claims():
    verdicts = results.read(paths.RESULTS / "claims.csv")["verdict"]
    assert f"All {(verdicts != 'our finding').sum()} verdicts" in read_page("README.md")


@pytest.mark.parametrize("log", DATED)
def test_advice_page_row_matches_published_replay(log):
    tested = results.read(paths.RESULTS / f"advice_{log}.csv").query("cut == 'latest'")
    cells = [DATED[log], f"{tested['users'].iloc[0]:,}"]
    for query in ("kind == 'current'", "chosen_as_most_found", "chosen_as_balanced", "setting == 'recent bestsellers'"):
        [row] = tested.query(query).itertuples()
        ratio = "1" if row.kind == "current" else f"{row.ratio:.2f} [{row.ratio_low:.2f}, {row.ratio_high:.2f}]"
        cells.append(f"{ratio}; {row.exposure_gini:.2f}")
    assert f"| {' | '.join(cells)} |" in read_page("docs/advice.md")


@pytest.mark.parametrize(("index", "table_name"), [(0, "cold_start_towns_held-out"), (1, "cold_start_towns")])
def test_cold_start_page_table_matches_published_ratios(index, table_name):
    ratios = results.read(paths.RESULTS / f"{table_name}.csv").groupby(["method", "test"])["mrr_ratio"]
    cells = ratios.agg(lambda values: f"{stats.gmean(values):.2f} ({values.min():.2f} to {values.max():.2f})")
    table = re.findall(r"^\| Method .*\n.*\n((?:\|.*\n)+)", read_page("docs/cold-start.md"), re.MULTILINE)[index]
    for row in table.splitlines():
        method, *quoted = row.strip("| ").split(" | ")
        assert quoted == cells[method.strip("`").lower()].tolist(), method
