"""Locations of the shipped files and of the user's data and cache directories."""

import os
from pathlib import Path

lazy from platformdirs import user_cache_path

_PACKAGE = Path(__file__).resolve().parent
# A wheel has the notebooks and tables inside the package; a checkout has them beside it.
_SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent

NOTEBOOKS = _SHIPPED / "notebooks"
SOURCES = _SHIPPED / "data" / "sources.csv"
PAPER_TABLES = _SHIPPED / "data" / "published"
RESULTS = _SHIPPED / "data" / "results"
FIGURES = _SHIPPED / "figures"


def get_data_directory() -> Path:
    """Return the directory of downloaded source files: `RECSIM_DATA`, or one in the user's cache directory."""
    return Path(os.environ.get("RECSIM_DATA") or user_cache_path("recsim") / "data").expanduser()


def get_cache_directory() -> Path:
    """Return the directory of cached runs: `RECSIM_CACHE`, or one in the user's cache directory."""
    return Path(os.environ.get("RECSIM_CACHE") or user_cache_path("recsim") / "runs").expanduser()
