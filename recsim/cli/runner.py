"""Fetch the inputs of the planned jobs, execute them, and record the outcome in `run.json`."""

import hashlib
import os
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from recsim.cli.execution import execute_jobs
from recsim.cli.output_directory import write_record
from recsim.cli.plan import DEMO_TOWN, Job
from recsim.coldstart import loading
from recsim.io import downloads, sources
from recsim.parameters import PLUGIN_ROLES
from recsim.simulation import plugins
from recsim.simulation.evolution import MODEL_VERSION

_LIBRARIES = ("recsim-longterm", "numpy", "scipy", "pandas", "numba", "joblib", "matplotlib", "seaborn", "papermill")


def run_jobs(jobs: list[Job], profile: str, output_directory: Path) -> dict[str, Any]:
    """Run every job whose data are available, and return the record. A failed job does not stop the others."""
    start_time = time.monotonic()
    versions = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    record: dict[str, Any] = {
        "profile": profile if all(job.profile_stamp in (profile, "any") for job in jobs) else "custom",
        "based_on": profile,
        "model_version": MODEL_VERSION,
        "versions": versions | {library: metadata.version(library) for library in _LIBRARIES},
    }
    write_record(output_directory, record)

    record["hashes"] = _fetch_inputs(jobs)
    execute_jobs([job for job in jobs if job.status == "waiting"], output_directory / "executed")

    record |= {
        "cores": os.cpu_count(),
        "seconds": round(time.monotonic() - start_time),
        "tables": sorted(path.name for path in output_directory.glob("tables/*.csv")),
        "jobs": [_build_job_record(job) for job in jobs],
    }
    write_record(output_directory, record)
    return record


def _fetch_inputs(jobs: list[Job]) -> dict[str, str]:
    """Fetch each data set once, and return the inputs' SHA-256 hashes. Mark the jobs whose data are unavailable."""
    hashes: dict[str, str] = {}
    for dataset, first_job in {job.dataset: job for job in jobs if job.dataset not in ("", DEMO_TOWN)}.items():
        try:
            hashes |= _hash_input(first_job)
        except (OSError, ValueError) as error:
            for job in jobs:
                if job.dataset == dataset:
                    job.status = "not run" if isinstance(error, downloads.DataUnavailable) else "failed"
                    hint = "" if job.has_user_data else f" `recsim fetch {dataset}` prints the cause."
                    job.reason, job.detail = f"Its data are unavailable.{hint}", str(error)
                if dataset in job.parameters.get("datasets", ()):
                    job.parameters["datasets"].remove(dataset)
    return hashes


def _hash_input(job: Job) -> dict[str, str]:
    """Return a hash for each file of a named data set, or one for a user's data, whose file names may hold ids."""
    if not job.has_user_data:
        files = downloads.fetch_dataset(job.dataset)
        return {f"{job.dataset}/{name}": downloads.hash_file(path) for name, path in files.items()}
    paths = loading.list_town_files(job.dataset) if "source" in job.parameters else sources.list_files(job.dataset)
    if paths == [Path(job.dataset)]:
        return {job.label: downloads.hash_file(paths[0])}
    root = os.path.commonpath([path.parent for path in paths])  # a partition's directory name is data too
    listing = "".join(f"{downloads.hash_file(path)}  {path.relative_to(root).as_posix()}\n" for path in sorted(paths))
    return {job.label: hashlib.sha256(os.fsencode(listing)).hexdigest()}


def _build_job_record(job: Job) -> dict[str, Any]:
    """Return a job's entry in `run.json`, without paths, addresses or the modules of plug-ins."""
    parameters = {
        name: value for name, value in job.parameters.items() if name not in ("out", "recomputed", "scheduler")
    }
    parameters |= {
        name: Path(path).name if name == "exclude_items" else job.label
        for name in ("dataset", "source", "exclude_items")
        if (path := parameters.get(name))
    }
    for name, role in PLUGIN_ROLES.items():
        if ":" in str(parameters.get(name)):  # module:function
            labels = list(plugins.label_plugins(role, parameters[name]))
            parameters[name] = labels if isinstance(parameters[name], list) else labels[0]
    return {
        "name": job.name,
        "notebook": job.notebook,
        "dataset": job.label,
        "profile": job.profile_stamp,
        "parameters": parameters,
        "read": job.input_summary,
        "code_sha256": hashlib.sha256(job.read_code().encode()).hexdigest(),  # shows that a notebook was edited
        "status": job.status,
        "reason": job.reason,
        "seconds": job.seconds,
    }
