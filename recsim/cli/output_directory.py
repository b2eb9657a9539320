"""The output directory of `recsim reproduce`: its lock, and its record, `run.json`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import filelock

from recsim import output

RECORD_NAME = "run.json"
REPORT_NAME = "report.html"
# The record is archived last, so the directory is still recognised after an interruption.
OUTPUT_NAMES = ("figures", "tables", "executed", REPORT_NAME, RECORD_NAME)


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Acquire an exclusive lock on `directory`, and move the outputs of its previous run to `earlier/<n>/`."""
    existing_names = [name for name in OUTPUT_NAMES if (directory / name).exists()]
    if existing_names and not read_record(directory):
        raise FileExistsError(
            f"output directory {directory} contains {', '.join(existing_names)}, but no {RECORD_NAME} written by "
            "`recsim reproduce`; move them, or pass a different --out"
        )
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(directory / ".recsim-lock").acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(f"output directory {directory} is locked by another process; pass a different --out") from None
    with lock:
        output.archive_files(directory, OUTPUT_NAMES)
        yield


def read_record(directory: Path) -> dict[str, Any]:
    """Return the record in `directory`, or an empty dict if it has no `run.json` with recsim's keys."""
    with suppress(FileNotFoundError, ValueError):
        match json.loads((directory / RECORD_NAME).read_bytes()):
            case {"profile": _, "model_version": _, "versions": {"python": _, "papermill": _}} as record:
                return record
    return {}


def encode_record(record: dict[str, Any]) -> bytes:
    """Return the content of `run.json`."""
    return (json.dumps(record, indent=1) + "\n").encode()


def write_record(directory: Path, record: dict[str, Any]) -> None:
    """Atomically create or update the record of the run that holds the lock on `directory`."""
    with TemporaryDirectory(prefix=".recsim-", dir=directory) as temporary_directory:
        temporary_path = Path(temporary_directory, RECORD_NAME)
        temporary_path.write_bytes(encode_record(record))
        temporary_path.replace(directory / RECORD_NAME)
