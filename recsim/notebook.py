"""A notebook's configuration, and the saving of its tables and figures.

A table gets its *stamp*, the columns `dataset` and `profile`, in the cell that computes it. Its file name is derived
from the stamp, so rerunning only some cells after a parameter change cannot save stale results under a new name.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass
from inspect import ismodule
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from IPython.display import display

from recsim import output, parameters, plots, results
from recsim.data.network import Network
from recsim.experiments import parallel
from recsim.io import datasets
from recsim.io.downloads import DataUnavailable
from recsim.simulation import plugins
from recsim.simulation.recommenders import Diffusion

# A notebook with any other name is a user's copy, and writes to a subdirectory of `out`.
SHIPPED_NOTEBOOKS = (
    "01_tour", "02_datasets", "03_evolution", "03b_nth_item", "04_ranking_score", "05_hybrid", "06_optimal_n",
    "07_sparsity", "08_cold_start", "08b_towns", "09_policies", "09b_taste", "10_open_ends", "10b_recovery",
    "11_own_data", "12_claims", "13_recommenders", "14_social_drift",
)  # fmt: skip
_MASS_DIFFUSION = plugins.get_label(Diffusion())


@dataclass(frozen=True)
class Config:
    """A notebook's configuration, as `start` returns it. Each parameter is also an attribute, such as `config.steps`.

    Attributes
    ----------
    values
        The settings in force and the common parameters, by name.
    profile_stamp
        The profile that the settings match: "quick", "paper", "any" or "custom".
    notebook_path
        The notebook's file. If Jupyter does not report it, it is assumed to be in the working directory.
    output_directory
        The parent of `tables/` and `figures/`.
    """

    values: Mapping[str, Any]
    profile_stamp: str
    notebook_path: Path
    output_directory: Path

    def __post_init__(self) -> None:
        vars(self).update(self.values)

    @property
    def sweep_options(self) -> dict[str, Any]:
        """The keyword arguments of `recsim.sweep` that do not affect results."""
        return {name: self.values[name] for name in ("n_jobs", "max_minutes", "version") if name in self.values}

    @property
    def read_options(self) -> dict[str, Any]:
        """The keyword arguments of `recsim.load` that the notebook has as parameters."""
        return {name: self.values[name] for name in datasets.READ_OPTIONS if name in self.values}

    def load_network(self, *table_names: str) -> Network:
        """Load the network that the parameter `dataset` names.

        Parameters
        ----------
        *table_names
            The tables whose published figures are shown before `DataUnavailable` is raised.

        Returns
        -------
        Network
        """
        try:
            return datasets.load(self.values["dataset"], **self.read_options)
        except DataUnavailable:
            show_published_figures(self.values["dataset"].lower(), *table_names)
            raise
        except ValueError as error:
            error.add_note("The options for reading a file are parameters of 11_own_data and of recsim.load.")
            raise

    def add_stamp(
        self, table: pd.DataFrame, dataset: str = "", *, recommender: Any = None, baselines: Iterable[Any] = ()
    ) -> pd.DataFrame:
        """Return `table` with the columns `dataset` and `profile`. Call it in the cell that computes the table.

        Parameters
        ----------
        table
            Results. The profile is "custom" if their data set, seeds, steps or recommenders are not as configured.
        dataset
            The name of the data set that they were computed from. An existing `dataset` column is kept.
        recommender
            The recommender, if `table` has no such column. It becomes one unless it is mass diffusion.
        baselines
            The built-in recommenders that the profile runs besides mass diffusion.

        Returns
        -------
        pandas.DataFrame
        """
        if recommender is not None and plugins.get_label(recommender) != _MASS_DIFFUSION:
            table = table.assign(recommender=plugins.get_label(recommender))
        is_as_configured = self._has_same_settings(table, dataset) and _has_only_recommenders(table, baselines)
        profile = self.profile_stamp if is_as_configured else "custom"
        return table.assign(dataset=table.get("dataset", dataset), profile=profile).reset_index(drop=True)

    def _has_same_settings(self, table: pd.DataFrame, dataset: str) -> bool:
        """Return whether the data set, the seed count and the step count are as configured, where both are known."""
        pairs = [
            (datasets.match_name(self.values.get("dataset", "")), dataset or None),
            (self.values.get("seeds"), table["seed"].nunique() if "seed" in table else None),
            (self.values.get("steps"), np.ptp(table["step"]) if "step" in table else table.get("steps")),
        ]
        return all(expected is None or actual is None or np.all(actual == expected) for expected, actual in pairs)

    def save(self, name: str, table: pd.DataFrame, figure: Any = None) -> None:
        """Save a table as CSV and its figure as PNG and PDF, and print their paths.

        A differing file of the same name is moved to `earlier/<n>/`.

        Parameters
        ----------
        name
            The table's name. The file is `tables/<name>_<dataset>.csv`.
        table
            Results with a stamp. Without one, they are saved as "custom", under no data set.
        figure
            A Matplotlib figure or axes.
        """
        table = table.assign(dataset=table.get("dataset", ""), profile=table.get("profile", "custom"))
        dataset_names = list(table["dataset"].dropna().astype(str).unique())
        dataset = "" if set(dataset_names) == set(datasets.NAMES) else "+".join(dataset_names)
        columns = sorted(table, key=lambda column: column in {"dataset", "profile"} - {table.columns[0]})  # stamp last
        table_file_name = f"{results.get_file_stem(name, dataset)}.csv"
        self.write_files("tables", {table_file_name: results.encode_table(table[columns])})
        if figure is not None:
            files = encode_figure_files(name, dataset, table, figure)
            self.write_files("figures", files)
            plots.show_inline(figure, png=next(iter(files.values())))

    def write_files(self, subdirectory: str, contents: Mapping[str, bytes]) -> None:
        """Write files into a subdirectory of `output_directory`, and print their paths."""
        with redirect_stderr(sys.stdout):  # Jupyter would render the notice about `earlier/` as an error
            output.write_files(self.output_directory / subdirectory, contents)
        print(*(f"Saved {(self.output_directory / subdirectory / name).as_posix()}" for name in contents), sep="\n")


def start(name: str, namespace: Mapping[str, Any], profiles: parameters.Profiles = parameters.NO_PROFILES) -> Config:
    """Validate a notebook's parameters, print its settings, and connect to its Dask scheduler if it has one.

    Parameters
    ----------
    name
        The notebook's name. The file name takes precedence where Jupyter reports it.
    namespace
        The notebook's `globals()`, which are only read.
    profiles
        The settings of each profile. A setting whose parameter is None takes the selected profile's value.

    Returns
    -------
    Config

    Notes
    -----
    A misspelt or ill-typed parameter, an unknown policy or an empty list is an error; only `n_values` and `others` may
    be empty. With papermill, a list is `-p n_values "1,20"` or `-y "n_values: [1, 20]"`. `-p` converts `1.10` to 1.1,
    so a text parameter rejects a number: use `-r`. `-p user 0` is a column index unless a column has that name.

    After changing a parameter in JupyterLab, rerun from its cell. `12_claims` imports the `claims` package beside it,
    or else recsim's; under papermill, pass `--inject-input-path` or run it from its own directory.

    Examples
    --------
    >>> profiles = {"quick": {"steps": 50}, "paper": {"steps": 500}}
    >>> config = start("my_notebook", {"profile": "paper", "steps": None, "out": "build"}, profiles)
    Settings (paper): steps=500
    >>> config.steps, config.output_directory.as_posix()
    (500, 'build/my_notebook')
    """
    variables = {key: value for key, value in namespace.items() if not ismodule(value)}  # `time` is a parameter too
    arguments = {**variables, **parameters.convert_injected_parameters(namespace, next(iter(profiles.values())))}
    if (profile := arguments.get("profile", "quick")) not in profiles:
        raise ValueError(f"profile must be {' or '.join(profiles)}, got {profile!r}")
    settings = {
        key: value if arguments.get(key) is None else arguments[key] for key, value in profiles[profile].items()
    }
    parameters.check_settings(settings)
    stamp = parameters.match_profile(settings, profiles)
    if settings:
        assignments = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        print(f"Settings ({'both profiles' if stamp == 'any' else stamp}): {assignments}")
    if arguments.get("scheduler"):
        parallel.configure_cluster(arguments["scheduler"])

    values = {key: arguments[key] for key in parameters.COMMON_PARAMETERS if key in arguments} | settings
    values = {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
    path = _find_notebook_path(name, namespace)
    subdirectory = next((stem for stem in (path.stem, Path(name).name) if stem not in SHIPPED_NOTEBOOKS), "")
    return Config(frozendict(values), stamp, path, Path(arguments["out"], subdirectory).expanduser())


def copy_stamp(table: pd.DataFrame, source: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with the stamp of the table that it was derived from.

    Parameters
    ----------
    table
        The derived table.
    source
        A table with a stamp. If it has any recommender but mass diffusion, the result has a `recommender` column too.

    Returns
    -------
    pandas.DataFrame
    """
    labels = {
        column: "+".join(map(str, source[column].unique())) for column in source.filter(["recommender", "dataset"])
    }
    if "recommender" in table or labels.get("recommender") == _MASS_DIFFUSION:
        labels.pop("recommender", None)
    return table.assign(**labels, profile=source["profile"].iloc[0] if source["profile"].nunique() == 1 else "custom")


def encode_figure_files(name: str, dataset: str, table: pd.DataFrame, figure: Any) -> dict[str, bytes]:
    """Return a figure's PNG and PDF by file name, which has the paper's prefix only for the paper's methods."""
    recommender = r"Diffusion\(heat=[\d.]+\)" if name == "hybrid" else re.escape(_MASS_DIFFUSION)
    patterns = {"recommender": recommender, "policy": r"ARL\(n=\d+\)", "curve": r"ARL\(n=\d+\)"}
    is_from_paper = all(table[key].astype(str).str.fullmatch(patterns[key]).all() for key in patterns if key in table)
    stem = plots.get_file_stem(name, dataset) if is_from_paper else results.get_file_stem(name, dataset)
    return dict(zip([f"{stem}.png", f"{stem}.pdf"], plots.encode_figure(figure, "png", "pdf"), strict=True))


def show_published_figures(dataset: str, *table_names: str) -> None:
    """Display figures of the published run, labelled with their origin.

    Parameters
    ----------
    dataset
        The data set's name, or "" for tables about several.
    *table_names
        The tables to draw. One that was not published is skipped.
    """
    for name in table_names:
        for table in results.find("", [(name, dataset)])[0]:
            print(f"{name}, {results.PUBLISHED}:")
            drawn = plots.FIGURES[name](table)
            display(drawn.figure)
            plots.close_figure(drawn)


def _has_only_recommenders(table: pd.DataFrame, baselines: Iterable[Any]) -> bool:
    """Return whether each recommender in `table` is mass diffusion or a built-in among `baselines`."""
    labelled = plugins.label_plugins("recommender", [Diffusion(), *baselines])
    return all(plugins.is_builtin(labelled.get(label)) for label in set(table.get("recommender", ())))


def _find_notebook_path(name: str, namespace: Mapping[str, Any]) -> Path:
    """Return the notebook's path according to `papermill --inject-paths`, VS Code or JupyterLab, else from `name`."""
    reported = namespace.get("PAPERMILL_INPUT_PATH") or namespace.get("__vsc_ipynb_file__")
    path = Path(reported or os.environ.get("JPY_SESSION_NAME", ""))
    # A notebook that calls papermill passes its own JPY_SESSION_NAME on to the kernel.
    is_inherited = path.is_file() and b"notebook.start(" not in path.read_bytes()
    return path if path.suffix == ".ipynb" and not is_inherited else Path(f"{name}.ipynb")
