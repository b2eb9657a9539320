"""The cache: one file for each run or table, named by a hash of everything that determines it."""

import gzip
import io
import uuid
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from recsim import paths
from recsim.data.network import Network
from recsim.data.splitting import DEFAULT_PROBE, Probe
from recsim.experiments.serialization import hash_value
from recsim.simulation import evolution
from recsim.simulation.config import SimulationConfig
from recsim.simulation.metrics import METRIC_NAMES
from recsim.simulation.plugins import START_TIME, is_same_plugin
from recsim.simulation.state import Checkpoint


def compute_cache_keys(
    net: Network | Checkpoint, probe: Probe | None, steps: int, configs: list[SimulationConfig], version: object
) -> dict[int, str]:
    """Return the key of each run that may be cached, by its index in `configs`.

    A run with a user's code is cached only if it has a `version` and can be pickled.
    """
    initial_state = net.to_checkpoint(config=None) if isinstance(net, Checkpoint) else net
    probe = DEFAULT_PROBE if probe is None else probe
    shared_key, keys = hash_value([evolution.MODEL_VERSION, METRIC_NAMES, initial_state, probe, steps]), {}
    for index, config in enumerate(configs):
        keeps_fit = isinstance(net, Checkpoint) and is_same_plugin(config.recommender, net.config.recommender)
        if not config.has_custom_code:
            keys[index] = hash_value([shared_key, keeps_fit, config])
        elif version is not None:
            with suppress(Exception):  # pickling runs arbitrary code, and any failure only costs a cache miss
                keys[index] = hash_value([shared_key, keeps_fit, config, version])
    return keys


def read_run(path: Path) -> NDArray | None:
    """Return a cached run, or None if it is missing or corrupt. The archive's checksum covers every byte."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("rows.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    except Exception:  # corruption raises many exception types, and each means that the run is recomputed
        return None


def write_run(path: Path, rows: NDArray) -> None:
    """Cache a run as an `.npz` file."""
    buffer = io.BytesIO()
    np.savez(buffer, rows=rows)
    _write_entry(path, buffer.getvalue())


def compute_cached_table(function: Callable[..., pd.DataFrame], *arguments: Any, **options: Any) -> pd.DataFrame:
    """Return `function(*arguments, **options)`, from the cache if it has been computed before.

    The key is a hash of the arguments, the function's code and the globals that it uses, recsim's source, and the
    versions of NumPy, SciPy and pandas. It covers no file that the function reads.

    Parameters
    ----------
    function
        A deterministic function that returns a table. The table is stored as Parquet, so it should hold no private id.
    *arguments, **options
        The function's arguments.

    Returns
    -------
    pandas.DataFrame
    """
    files = [file for pattern in ("*.py", "*.txt") for file in sorted(Path(paths.__file__).parent.rglob(pattern))]
    # If a file is newer than this process's import, its old code may be running, so no other process gets the table.
    source = [START_TIME if file.stat().st_mtime > START_TIME else file.read_bytes() for file in files]
    networks = [value for value in (*arguments, *options.values()) if isinstance(value, Network)]
    # A network's own hash covers only its ids, links and times.
    details = [(net.name, net.rows, net.columns, net.source_rows, net.unlinked_pairs) for net in networks]
    key = hash_value([source, np.__version__, scipy.__version__, pd.__version__, function, arguments, options, details])
    path = paths.get_cache_directory() / f"{key}.parquet.gz"
    with suppress(Exception):  # as in `read_run`; gzip has a checksum
        return pd.read_parquet(io.BytesIO(gzip.decompress(path.read_bytes())))
    content = function(*arguments, **options).to_parquet()
    _write_entry(path, gzip.compress(content, compresslevel=1))
    return pd.read_parquet(io.BytesIO(content))  # so that the types do not depend on whether the table was cached


def _write_entry(path: Path, content: bytes) -> None:
    """Write a file atomically. If the directory is not writable, warn and continue."""
    temporary_path = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    except OSError as error:
        message = f"runs cannot be cached in {path.parent} ({error.strerror})"
        warnings.warn(f"{message}; set RECSIM_CACHE or cache= to a writable directory", stacklevel=4)
    finally:
        with suppress(OSError):
            temporary_path.unlink()
