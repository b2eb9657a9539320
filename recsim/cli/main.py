"""The `recsim` command."""

import argparse
import inspect
import io
import shutil
import signal
import sys
import warnings
from collections.abc import Callable
from datetime import timedelta
from importlib import metadata
from pathlib import Path

from recsim import coldstart, paths
from recsim.advice.serving import warn_unknown_ids
from recsim.cli import flags, output_directory, plan, recommending
from recsim.coldstart import evaluation
from recsim.experiments import parallel
from recsim.io import datasets, downloads, lists
lazy from recsim.cli import publishing, report, runner


def main(arguments: list[str] | None = None) -> int:
    """Run the command. Return 0 on success, 1 if some work failed or was skipped, 2 for bad input, 130 on Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # redirected output on Windows cannot encode λ
    warnings.formatwarning = lambda message, *_, **__: f"recsim: warning: {message}\n"
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = build_parser().parse_args(arguments)
    try:
        return options.handler(options) or 0
    except (OSError, ValueError) as error:
        notes = getattr(error, "__notes__", ())  # a reader attaches the invalid row as a note
        print(f"recsim: {flags.append_flag_hint(str(error))}", *notes, sep="\n", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        message = (
            " Finished runs are cached (those of your plug-ins only with --cache-version), so the same command resumes."
        )
        print(f"recsim: interrupted.{message if options.handler is run_notebooks else ''}", file=sys.stderr)
        return 130


def build_parser() -> argparse.ArgumentParser:
    """Return the parser. Each subcommand stores its function as `handler`."""
    parser = argparse.ArgumentParser(prog="recsim", description="Rerun two recommender papers, or test your own data.")
    parser.add_argument("--version", action="version", version=f"recsim {metadata.version('recsim-longterm')}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, handler: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        command = subparsers.add_parser(name, help=inspect.getdoc(handler), description=inspect.getdoc(handler))
        command.set_defaults(handler=handler)
        return command

    command = add_command("reproduce", run_notebooks)
    command.add_argument("--profile", choices=["quick", "paper"], default="quick")
    sources = f"a file, a directory or quoted glob of files, a town's directory, or {', '.join(plan.DATASET_NAMES)}"
    command.add_argument("--dataset", action="append", default=[], help=f"{sources}; may be repeated")
    command.add_argument("--out", type=Path, default=Path("build/report"), help="default: %(default)s")
    flags.add_flags(command, flags.RUN_FLAGS | flags.SUBSET_FLAGS)
    flags.add_flags(add_command("recommend", recommending.export_recommendations), recommending.FLAGS)
    add_command("fetch", fetch_datasets).add_argument("names", nargs="*", metavar="NAME", help="default: all")
    add_command("notebooks", copy_notebooks).add_argument("directory", type=Path)
    command = add_command("publish", publish_run)
    command.add_argument("run", type=Path)
    command.add_argument("tables", type=Path)
    command = add_command("figures", draw_figures)
    command.add_argument("directory", type=Path)
    command.add_argument("--tables", type=Path, default=paths.RESULTS, help="default: the published run's")
    return parser


def run_notebooks(options: argparse.Namespace) -> int:
    """Run the notebooks, and write their tables, figures and one report.html."""
    directory = options.out.expanduser().resolve()
    jobs = plan.plan_jobs(options.profile, options.dataset, directory)
    flags.apply_flags(options, jobs)
    # Load a user's data as the notebook will, so that invalid input stops the command before any work.
    for job in jobs:
        if job.has_user_data and "source" in job.parameters:
            _inspect_town(job, options.cut)
        elif job.has_user_data:
            _inspect_network(job)
    plan.check_distinct_labels(jobs)
    if options.scheduler:
        parallel.connect_cluster(options.scheduler).close()

    with output_directory.lock_output_directory(directory):
        summary = report.write_report(runner.run_jobs(jobs, options.profile, directory), directory)
    _print_failures(jobs)
    print(summary, f"Report: {directory / output_directory.REPORT_NAME}", sep="\n\n")

    # The default quick run requires only MovieLens.
    is_default_run = options.profile == "quick" and not options.dataset
    optional_jobs = [job for job in jobs if is_default_run and job.status == "not run" and job.dataset != "movielens"]
    return 0 if all(job.status == "done" or job in optional_jobs for job in jobs) else 1


def _inspect_town(job: plan.Job, cutoff: str | None) -> None:
    """Describe a user's town, and set its cutoff. By default the last year is the test period."""
    options = {name: job.parameters[name] for name in ("city", *datasets.READ_OPTIONS) if name in job.parameters}
    town = coldstart.load(job.dataset, **options)
    cutoff = cutoff or f"{town.end - timedelta(days=evaluation.TEST_DAYS):%Y-%m-%d}"
    train = town.select_before(cutoff)
    if train.reviews.empty or train.cutoff >= town.end:
        dates = f"from {town.reviews.date.min():%Y-%m-%d} to {town.end:%Y-%m-%d}"
        raise ValueError(f"the cutoff {cutoff} needs reviews on both sides, but they run {dates}; pass another --cut")
    job.parameters["cut"] = cutoff
    job.input_summary = town.summary().to_dict()
    print(f"{town}\nMethods are trained on the reviews before {cutoff}; --cut changes that.", flush=True)


def _inspect_network(job: plan.Job) -> None:
    """Print the selected columns and the first link, so that swapped users and items are noticed at once."""
    options = {name: job.parameters[name] for name in datasets.READ_OPTIONS if name in job.parameters}
    net = datasets.load(job.dataset, **options)
    job.label, job.input_summary = net.name, net.summary().to_dict()
    warn_unknown_ids(net.items, lists.read_ids(job.parameters.get("exclude_items")), "exclude_items")
    user, item = net.first_link
    print(f"{net}\nThe first link is from user {user!r} to item {item!r}.", flush=True)


def _print_failures(jobs: list[plan.Job]) -> None:
    """Print each distinct error once, after the names of its jobs."""
    for status, detail in dict.fromkeys((job.status, job.detail) for job in jobs if job.status != "done"):
        names = ", ".join(job.name for job in jobs if (job.status, job.detail) == (status, detail))
        print(f"{status.capitalize()}: {names}\n{flags.append_flag_hint(detail)}", file=sys.stderr)


def fetch_datasets(options: argparse.Namespace) -> int:
    """Download and verify source files in advance, for a machine that will be offline."""
    exit_status = 0
    for name in options.names or dict.fromkeys(source.dataset for source in downloads.list_sources()):
        try:
            downloads.fetch_dataset(name.lower())
            print(f"{name}: ready in {paths.get_data_directory() / name.lower()}")
        except (OSError, ValueError) as error:
            print(error, file=sys.stderr)
            exit_status = 1
    return exit_status


def copy_notebooks(options: argparse.Namespace) -> None:
    """Copy the notebooks and their claims package into a directory for editing. Nothing is overwritten."""
    for source in sorted([*paths.NOTEBOOKS.glob("*.ipynb"), *paths.NOTEBOOKS.glob("claims/*.py")]):
        target = options.directory / source.relative_to(paths.NOTEBOOKS)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists(follow_symlinks=False):
            print(f"kept your {target}")
        else:
            print(f"wrote {shutil.copyfile(source, target)}")


def publish_run(options: argparse.Namespace) -> None:
    """Replace the published tables with those of a complete run of the paper profile."""
    publishing.publish_run(options.run, options.tables)


def draw_figures(options: argparse.Namespace) -> None:
    """Draw every figure from saved tables, offline."""
    print(f"Drew {publishing.draw_figures(options.tables, options.directory)} figures in {options.directory}")
