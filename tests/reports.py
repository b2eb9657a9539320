"""Helpers for tests of `report.html`."""

import json
import re
import shutil
from urllib.parse import unquote

from recsim import output, paths, results


def write_table(output_directory, file_stem, table):
    output.write_files(output_directory / "tables", {f"{file_stem}.csv": results.encode_table(table)})


def create_movielens_run(output_directory):
    """Fill `output_directory` from the published run, as if only MovieLens were recomputed. Return the record."""
    for source_directory, name, pattern in [
        (paths.RESULTS, "tables", "*_movielens.csv"),
        (paths.FIGURES, "figures", "*_movielens.png"),
        (paths.NOTEBOOKS, "executed", "*.ipynb"),
    ]:
        (output_directory / name).mkdir()
        for path in source_directory.glob(pattern):
            shutil.copy(path, output_directory / name)
    claims = results.read(paths.RESULTS / "claims.csv")
    claims.loc[claims["network"] != "movielens", "origin"] = results.PUBLISHED
    write_table(output_directory, "claims", claims)
    return json.loads((paths.RESULTS / "run.json").read_bytes())


def find_broken_links(report_path):
    """Return the links that lead to neither an anchor nor an executed notebook, and any external resource."""
    page = report_path.read_text("utf-8")
    targets = {f"#{anchor}" for anchor in re.findall(r' id="([^"]*)"', page)}
    targets |= {f"executed/{path.name}" for path in report_path.parent.glob("executed/*.ipynb")}
    links = [link for link in re.findall(r' href="([^"]*)"', page) if not link.startswith(("data:", "https://"))]
    external_resources = re.findall(r'<script|<link| src="(?!data:)[^"]*', page)
    return [link for link in links if unquote(link) not in targets] + external_resources
