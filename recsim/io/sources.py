"""Expansion of a source (a file, a directory, a glob pattern or a list of them) into files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

type Source = str | os.PathLike | Sequence[str | os.PathLike]

# Hidden files and directories, Office lock files, and markers such as Spark's _SUCCESS. _2024.csv is data.
IGNORED_PATH = re.compile(r"(^|/)(\.|~\$|_[^./]*$|Thumbs\.db$|desktop\.ini$)")


def list_files(source: Source) -> list[Path]:
    """Return each file of `source` once. Raise FileNotFoundError if a path, a pattern or a list has none."""
    if not isinstance(source, str | os.PathLike):
        files = [file for element in source for file in list_files(element)]
    elif (path := Path(source).expanduser()).is_file():
        files = [path]
    else:
        matches = path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
        files = sorted(
            file
            for match in matches
            for file in [match, *match.rglob("*")]
            if file.is_file() and file.stat().st_size
            if not IGNORED_PATH.search(file.relative_to(match.parent).as_posix())
        )
    if not files:
        raise FileNotFoundError(f"{source} matches no file")
    return list({file.resolve(): file for file in files}.values())
