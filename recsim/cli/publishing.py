"""`recsim publish` and `recsim figures`: copy a complete run's tables, and draw the figures of saved tables."""

from pathlib import Path
from typing import Any

from joblib import delayed

from recsim import notebook, output, plots, results
from recsim.cli import plan, report
from recsim.cli.output_directory import RECORD_NAME, encode_record, read_record
from recsim.experiments import parallel
from recsim.simulation.evolution import MODEL_VERSION

MAX_LISTED_PROBLEMS = 10


def publish_run(run_directory: Path, target_directory: Path) -> None:
    """Write the tables, record and verdicts of a complete run of the paper profile into `target_directory`."""
    record = read_record(run_directory)
    if not record:
        raise ValueError(f"{run_directory} has no {RECORD_NAME} written by `recsim reproduce`; run `make paper` first")
    if problems := _list_problems(run_directory, record):
        heading = f"{run_directory} is not a complete run, so nothing was published:"
        raise ValueError("\n  ".join([heading, *problems[:MAX_LISTED_PROBLEMS]]))

    for entry in (record, *record["jobs"]):
        entry.pop("seconds", None)  # durations depend on what the run cache held
    claims = results.read(run_directory / "tables" / "claims.csv").fillna("").to_dict("records")
    contents = {name: (run_directory / "tables" / name).read_bytes() for name in record["tables"]}
    contents[RECORD_NAME] = encode_record(record)
    contents["README.md"] = report.render_template("verdicts.md", claims=claims).encode()
    output.write_files(target_directory, contents, obsolete_names=read_record(target_directory).get("tables", ()))


def _list_problems(run_directory: Path, record: dict[str, Any]) -> list[str]:
    """Return the reasons why a run is not a complete run of the paper profile."""
    finished_jobs = {job["name"] for job in record.get("jobs", ()) if job["status"] == "done"}
    planned_jobs = {job.name for job in plan.plan_jobs("paper", [], run_directory)}
    recorded_names = set(record.get("tables", ()))
    tables = {path.name: results.read(path) for path in sorted(run_directory.glob("tables/*.csv"))}

    problems = [f"{name} did not finish" for name in sorted(planned_jobs - finished_jobs)]
    problems += [f"{name} is not in the paper profile" for name in sorted(finished_jobs - planned_jobs)]
    problems += [f"{name} is missing" for name in sorted(recorded_names - set(tables))]
    problems += [f"{name} is not listed in {RECORD_NAME}" for name in sorted(set(tables) - recorded_names)]
    for name, table in tables.items():
        stamps = table.filter(["profile", "model_version"]).drop_duplicates().to_numpy().tolist()
        if stamps not in ([["paper", MODEL_VERSION]], [["any", MODEL_VERSION]]):
            problems.append(f"{name} is not from the paper profile and model version {MODEL_VERSION}")
    if problems:
        return problems
    unjudged_claims = tables["claims.csv"].query("origin != @results.RECOMPUTED or verdict == 'not run'")
    return [f"no recomputed verdict on: {claim}" for claim in unjudged_claims["claim"]]


def draw_figures(table_directory: Path, figure_directory: Path) -> int:
    """Draw the figure of each table in `table_directory` that has one, on all cores. Return the figure count."""
    tables = report.find_plottable_tables(table_directory)
    if not tables:
        raise ValueError(f"{table_directory} contains no result table that has a figure")
    figures = parallel.create_parallel(-1)(delayed(_encode_figure_files)(*table) for table in tables)
    output.write_files(figure_directory, {name: content for files in figures for name, content in files.items()})
    return len(figures)


def _encode_figure_files(name: str, dataset: str, table_path: Path) -> dict[str, bytes]:
    """Draw a table's figure, and return its content in each format, by file name."""
    table = results.read(table_path)
    drawn = plots.FIGURES[name](table)
    files = notebook.encode_figure_files(name, dataset, table, drawn)
    plots.close_figure(drawn)
    return files
