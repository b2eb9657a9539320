"""The one writer of output files. It is atomic, and never deletes or overwrites an existing file."""

import filecmp
import os
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

lazy import filelock

LOCK_TIMEOUT_SECONDS = 60


def write_files(
    directory: Path, contents: Mapping[str, bytes | Iterable[bytes]], obsolete_names: Iterable[str] = ()
) -> None:
    """Write files into `directory`, moving any differing file of the same name to `earlier/<n>/`.

    Several processes may write into one directory at once. A symbolic link is moved, and its target is not modified.

    Parameters
    ----------
    directory
        The output directory. It is created if necessary.
    contents
        Each file's bytes or chunks of bytes, by file name. No file is moved until all are written, so a full disk
        changes nothing.
    obsolete_names
        Further files to move to `earlier/<n>/`, unless they are in `contents`.
    """
    obsolete_names = sorted(set(obsolete_names) - set(contents))
    for name in [*contents, *obsolete_names]:
        if name in ("", "..") or Path(name).name != name:
            raise ValueError(f"expected a file name without a directory, got {name!r}")
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".recsim-", dir=directory) as temporary_directory:
        for name, content in contents.items():
            _write_content(Path(temporary_directory, name), content)
        # Unlike FileLock, SoftFileLock removes its file on release.
        with filelock.SoftFileLock(directory / ".recsim-write-lock", timeout=LOCK_TIMEOUT_SECONDS):
            # A missing file, or a directory, is among the errors.
            _, mismatches, errors = filecmp.cmpfiles(directory, temporary_directory, contents, shallow=False)
            archive_files(directory, [*mismatches, *errors, *obsolete_names])
            for name in mismatches + errors:
                Path(temporary_directory, name).rename(directory / name)


def archive_files(directory: Path, names: Iterable[str]) -> None:
    """Move those of `names` that exist in `directory` to a new `earlier/<n>/`, and report the move on stderr."""
    existing_names = [name for name in names if os.path.lexists(directory / name)]
    if not existing_names:
        return
    numbers = [int(re.split(r"\D", path.name)[0]) for path in directory.glob("earlier/[0-9]*")]  # "1-good" is 1
    archive_directory = directory / "earlier" / str(1 + max(numbers, default=0))
    archive_directory.mkdir(parents=True)
    for name in existing_names:
        (directory / name).rename(archive_directory / name)
    listing = textwrap.shorten(", ".join(existing_names), width=300, placeholder=" and others")
    print(f"Moved the existing {listing} to {archive_directory}", file=sys.stderr)


def _write_content(path: Path, content: bytes | Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
