"""A run's `report.html` and terminal summary. This module collects the data, and `templates/` has the text."""

import base64
import io
import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from PIL import Image

from recsim import output, paths, plots, results
from recsim.cli.output_directory import REPORT_NAME
from recsim.io import datasets

CSS_DPI = 96
MAX_SUMMARY_LINES = 26  # with the description of the input and the report's path, the command prints 30


@dataclass(frozen=True)
class SavedFigure:
    """A figure's PNG file and its table. The report embeds both, so a table that has a figure must hold no user id."""

    name: str  # the key in `plots.FIGURES`
    dataset: str
    origin: str  # `results.RECOMPUTED` or `results.PUBLISHED`
    table_path: Path
    image_path: Path

    @property
    def anchor(self) -> str:
        """The id of the figure's HTML element."""
        return f"{'figure' if self.origin == results.RECOMPUTED else 'published'}-{self.table_path.stem}"

    @property
    def image_url(self) -> str:
        """The image as a data URL. WebP takes a third of the PNG's size."""
        buffer = io.BytesIO()
        with Image.open(self.image_path) as image:
            image.convert("RGB").save(buffer, "webp", quality=80, method=2)  # higher methods are slower
        return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()

    @property
    def display_width(self) -> int:
        """The width in CSS pixels at which the image has its physical size, and so its fonts their nominal sizes."""
        with Image.open(self.image_path) as image:
            return round(image.width * CSS_DPI / image.info.get("dpi", [CSS_DPI])[0])

    @property
    def table_url(self) -> str:
        """The table as a data URL."""
        return "data:text/csv;charset=utf-8," + quote(self.table_path.read_bytes(), safe=",=()")


def write_report(record: dict[str, Any], output_directory: Path) -> str:
    """Write `report.html` from a run's record, tables and figures, and return the summary for the terminal."""
    notebook_paths = sorted(output_directory.glob("executed/*.ipynb"))
    private_names = {name for path in notebook_paths for name in _find_private_file_names(path)}
    tables = {
        path.stem: path for path in sorted(output_directory.glob("tables/*.csv")) if path.name not in private_names
    }
    figures = [
        figure
        for figure in _find_figures(output_directory / "tables", output_directory / "figures", results.RECOMPUTED)
        if private_names.isdisjoint([figure.table_path.name, figure.image_path.name])
    ]
    claims = _read_claims(tables["claims"], figures) if "claims" in tables else []
    context = {
        "record": record,
        "notebook_names": [path.stem for path in notebook_paths],
        "tables": tables,
        "figures": figures,
        "claims": claims,
        "advice": [results.read(path).iloc[0] for stem, path in tables.items() if stem.startswith("advice_text_")],
    }
    output.write_files(output_directory, {REPORT_NAME: render_template("report.html", **context).encode()})

    paragraphs = render_template("terminal.txt", **context).splitlines()
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, 100, subsequent_indent="  ")]
    if len(lines) > MAX_SUMMARY_LINES:
        lines[MAX_SUMMARY_LINES - 1 :] = ["The report has the rest."]
    return "\n".join(lines)


def render_template(template_name: str, **context: Any) -> str:
    """Render a file in `templates/`. Values are escaped in HTML templates."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("recsim.cli"),
        autoescape=jinja2.select_autoescape(),
        trim_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    return environment.get_template(template_name).render(context, datasets=datasets, plots=plots, results=results)


def find_plottable_tables(table_directory: Path) -> list[tuple[str, str, Path]]:
    """Return the name, data set and path of each table that has a figure in `plots.FIGURES`."""
    tables = []
    for path in sorted(table_directory.glob("*.csv")):
        name, _, dataset = path.stem.rpartition("_")
        if path.stem in plots.FIGURES:
            tables.append((path.stem, "", path))
        elif name in plots.FIGURES:
            tables.append((name, dataset, path))
    return tables


def _find_figures(table_directory: Path, figure_directory: Path, origin: str) -> list[SavedFigure]:
    """Return the saved figures, in the order of `plots.FIGURES` and with MovieLens first."""
    figures = [
        SavedFigure(name, dataset, origin, table_path, figure_directory / f"{stem}.png")
        for name, dataset, table_path in find_plottable_tables(table_directory)
        for stem in {plots.get_file_stem(name, dataset), table_path.stem}  # with and without the paper's prefix
        if (figure_directory / f"{stem}.png").exists()
    ]
    return sorted(figures, key=lambda figure: (list(plots.FIGURES).index(figure.name), figure.dataset != "movielens"))


def _read_claims(path: Path, run_figures: list[SavedFigure]) -> list[dict[str, Any]]:
    """Return the rows of a claims table, with the further keys `number`, `published`, `differs` and `figures`."""
    figures = run_figures + _find_figures(paths.RESULTS, paths.FIGURES, results.PUBLISHED)
    published_rows = {(row.claim, row.data): row for row in results.read(paths.RESULTS / path.name).itertuples()}
    rows = results.read(path).fillna("").reset_index(names="number").to_dict("records")
    for row in rows:
        row["published"] = published_rows.get((row["claim"], row["data"]))
        row["differs"] = row["published"] is not None and row["published"].verdict != row["verdict"]
        name, network = row["figure"], row["network"]
        named = [figure for figure in figures if figure.name == name and network in ("", figure.dataset)]
        # A row about several data sets has one figure of them all, or else one of each.
        matches = [figure for figure in named if figure.dataset == network] or named
        row["figures"] = [figure for figure in matches if figure.origin == row["origin"]] or matches
    return rows


def _find_private_file_names(notebook_path: Path) -> list[str]:
    """Return the names of the tables and figures in the text output of a notebook's cells tagged `private`."""
    cells = json.loads(notebook_path.read_bytes())["cells"]
    private_cells = [cell for cell in cells if "private" in cell["metadata"].get("tags", ())]
    outputs = [cell_output for cell in private_cells for cell_output in cell.get("outputs", ())]
    texts = [cell_output.get("text") or cell_output.get("data", {}).get("text/plain", "") for cell_output in outputs]
    return re.findall(r"[\w-]+\.(?:csv|png)", "".join(line for lines in texts for line in lines))
