"""Which notebooks `recsim reproduce` runs, and on which data."""

import glob
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from recsim import parameters, paths, results
from recsim.coldstart import loading
from recsim.io import datasets

NETWORKS = tuple(datasets.NAMES)
DATED_LOGS = tuple(datasets.DATED)
MOVIELENS = ("movielens",)
TOWNS = ("santa-barbara", "reno", "ciao", "boise", "saint-louis")
DEMO_TOWN = "demo"
DATASET_NAMES = tuple(dict.fromkeys([*NETWORKS, *DATED_LOGS, *TOWNS, DEMO_TOWN]))
USER_NETWORK, USER_TOWN = "<network>", "<town>"  # placeholders for any path that a user passes


class Coverage(NamedTuple):
    """The data sets of one notebook."""

    supported: tuple[str, ...]  # it runs on those of these that --dataset selects
    quick: tuple[str, ...] = ()  # each profile's data sets, if there is no --dataset
    paper: tuple[str, ...] = ()
    runs_once: bool = False  # one job covers all its data sets


NOTEBOOKS = {
    "11_own_data": Coverage((USER_NETWORK,)),
    "01_tour": Coverage(NETWORKS, MOVIELENS, NETWORKS, runs_once=True),
    "02_datasets": Coverage(NETWORKS, MOVIELENS, NETWORKS, runs_once=True),
    "03_evolution": Coverage(NETWORKS, MOVIELENS, NETWORKS),
    "03b_nth_item": Coverage(NETWORKS, MOVIELENS, NETWORKS),
    "04_ranking_score": Coverage(NETWORKS, MOVIELENS, MOVIELENS),
    "05_hybrid": Coverage(NETWORKS, MOVIELENS, MOVIELENS),
    "06_optimal_n": Coverage(NETWORKS, MOVIELENS, NETWORKS),
    "07_sparsity": Coverage(NETWORKS, MOVIELENS, MOVIELENS),
    "08_cold_start": Coverage((DEMO_TOWN, *TOWNS, USER_TOWN), (DEMO_TOWN, "santa-barbara"), ("santa-barbara",)),
    "08b_towns": Coverage(TOWNS, TOWNS, TOWNS, runs_once=True),
    "09_policies": Coverage(NETWORKS, MOVIELENS, ("movielens", "netflix", "epinions", "douban")),
    "09b_taste": Coverage(DATED_LOGS, MOVIELENS, DATED_LOGS),
    "10_open_ends": Coverage(NETWORKS, MOVIELENS, MOVIELENS),
    "10b_recovery": Coverage(NETWORKS, MOVIELENS, MOVIELENS),
    "13_recommenders": Coverage(NETWORKS, MOVIELENS, MOVIELENS),
    "14_social_drift": Coverage(("movielens", "santa-barbara"), MOVIELENS, ("santa-barbara",)),
    "12_claims": Coverage((*NETWORKS, "santa-barbara", DEMO_TOWN), MOVIELENS, NETWORKS, runs_once=True),
}
# These start first, in this order: long ones early, so that no core is idle at the end.
START_ORDER = (
    "04_ranking_score", "08_cold_start", "05_hybrid", "06_optimal_n", "10b_recovery", "09b_taste", "13_recommenders",
    "09_policies", "07_sparsity", "10_open_ends", "14_social_drift",
)  # fmt: skip
# The notebooks whose tables or cached runs a notebook uses. They must start before it.
PREREQUISITES = frozendict(
    dict.fromkeys(["03_evolution", "07_sparsity", "09_policies", "10_open_ends"], ("06_optimal_n",)),
    **{"06_optimal_n": ("04_ranking_score",), "12_claims": tuple(NOTEBOOKS)},
)


@dataclass
class Job:
    """One execution of a notebook."""

    notebook: str
    dataset: str  # a name, the absolute path or glob of a user's data, or "" if the notebook runs once
    label: str  # the data set's name in outputs, without a directory
    parameters: dict[str, Any] = field(default_factory=dict)  # the settings and the common parameters
    profiles: Any = field(default_factory=dict)  # the notebook's PROFILES, for this data set
    status: str = "waiting"  # then "done", "failed" or "not run"
    reason: str = ""  # for run.json, which users share: it holds no path and no user data
    detail: str = ""  # for the terminal
    seconds: float = 0.0
    input_summary: dict[str, Any] = field(default_factory=dict)  # the size and the columns of a user's data

    @property
    def name(self) -> str:
        """The file stem of the executed notebook."""
        return results.get_file_stem(self.notebook, self.label)

    @property
    def path(self) -> Path:
        """The notebook's source file."""
        return paths.NOTEBOOKS / f"{self.notebook}.ipynb"

    @property
    def has_user_data(self) -> bool:
        """Whether `dataset` is a path."""
        return Path(self.dataset).is_absolute()

    @property
    def profile_stamp(self) -> str:
        """The profile that the settings match: "quick", "paper", "any" or "custom"."""
        return parameters.match_profile(self.parameters, self.profiles)

    def read_code(self, tag: str = "") -> str:
        """Return the source of the notebook's code cells, or of those that have `tag`."""
        cells = [cell for cell in json.loads(self.path.read_bytes())["cells"] if cell["cell_type"] == "code"]
        return "\n".join(
            "".join(cell["source"]) for cell in cells if not tag or tag in cell["metadata"].get("tags", ())
        )


def plan_jobs(profile: str, selected_datasets: list[str], output_directory: Path) -> list[Job]:
    """Return the jobs for the selected names and paths or else for the profile's data sets."""
    selected_datasets = list(dict.fromkeys(map(_resolve_dataset, selected_datasets)))
    jobs = []
    for notebook, coverage in NOTEBOOKS.items():
        names = _select_datasets(coverage, profile, selected_datasets)
        for dataset in [""] if coverage.runs_once and names else names:
            job = Job(notebook, dataset, Path(dataset).name)
            arguments: dict[str, Any] = {"dataset": dataset, "source": dataset} if dataset else {"datasets": names}
            arguments |= {"profile": profile, "out": str(output_directory), "recomputed": str(output_directory)}
            _set_parameters(job, arguments)
            jobs.append(job)
    return jobs


def check_distinct_labels(jobs: list[Job]) -> None:
    """Raise ValueError if two data sets would have the same file names, on a case-insensitive file system too."""
    datasets_by_stem: dict[str, str] = {}
    for job in jobs:
        other = datasets_by_stem.setdefault(results.get_file_stem("table", job.label).casefold(), job.dataset)
        if other != job.dataset:
            raise ValueError(
                f"the data sets {other!r} and {job.dataset!r} would write files of the same name; "
                "rename one, or run them with different --out"
            )


def _set_parameters(job: Job, arguments: dict[str, Any]) -> None:
    """Set a job's parameters from the notebook's defaults, then `arguments`, then the profile's settings."""
    defaults = parameters.parse_assignments(job.read_code("parameters"))
    values = {name: arguments.get(name, default) for name, default in defaults.items()}
    namespace = {**values, "PROFILES": parameters.NO_PROFILES}
    exec(compile(job.read_code("profiles"), f"{job.path}, cell tagged profiles", "exec"), namespace)
    job.profiles = namespace["PROFILES"]
    job.parameters = {
        name: value for name, value in values.items() if name in parameters.COMMON_PARAMETERS and value is not ...
    }
    for name, value in job.profiles[arguments["profile"]].items():
        job.parameters[name] = list(value) if isinstance(value, range | tuple) else value


def _resolve_dataset(argument: str) -> str:
    """Return a data set's name in lower case, or an absolute path or glob."""
    if argument.lower() in DATASET_NAMES:
        return argument.lower()
    path = os.path.expanduser(argument)
    if not (os.path.exists(path) or glob.glob(path, recursive=True)):
        raise FileNotFoundError(
            f"--dataset {argument!r} matches no file or directory, and is none of {', '.join(DATASET_NAMES)}"
        )
    return os.path.abspath(path if os.path.exists(path) else os.path.join(glob.escape(os.getcwd()), path))


def _select_datasets(coverage: Coverage, profile: str, selected_datasets: list[str]) -> list[str]:
    """Return the data sets that one notebook runs on."""
    if not selected_datasets:
        return list(getattr(coverage, profile))
    if profile == "paper":  # it runs some notebooks on a subset of the networks
        selected_datasets = [name for name in selected_datasets if name in coverage.paper or name not in NETWORKS]
    return [dataset for dataset in selected_datasets if _classify_dataset(dataset) in coverage.supported]


def _classify_dataset(dataset: str) -> str:
    """Return a data set's entry in `Coverage.supported`."""
    if dataset in DATASET_NAMES:
        return dataset
    return USER_TOWN if loading.is_town(dataset) else USER_NETWORK
