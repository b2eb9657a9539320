"""The flags that set a parameter in every notebook that has it. `recsim recommend` shares those for reading."""

import argparse
import os
import re
from collections.abc import Mapping
from typing import Any

from recsim import parameters, validation
from recsim.cli.plan import Job

_BOOLEAN = argparse.BooleanOptionalAction
_SWITCH = {"action": "store_const", "const": True}

# The arguments of `add_argument`, by parameter name.
RUN_FLAGS: dict[str, dict[str, Any]] = {
    "recommender": {"help": "your current recommender: a built-in such as ItemCF, or module:function"},
    "policies": {"action": "append", "metavar": "POLICY", "help": "a further policy: TopL(20), or module:function"},
    "exclude_items": {"type": os.path.abspath, "metavar": "FILE", "help": "items never to recommend, one id per line"},
    "slow_minutes": {"type": float, "help": "for your data: skip the paper's model if it would take longer"},
    "reliance": {"type": float, "help": "for the policy comparison: the probability that a user follows the policy"},
    "refit_every": {"type": int, "help": "for the policy comparison: steps between fits"},
    "slots": {"type": int, "help": "recommendations per user in each round of a replay"},
    "rounds": {"type": int, "help": "the number of rounds of a replay"},
    "cut": {"metavar": "DATE", "help": "for a town: the cutoff date between training and test reviews"},
    "version": {"metavar": "LABEL", "help": "cache the runs of your plug-ins under this label"},
    "seeds": {"type": int, "help": "the number of seeds (default: the profile's)"},
    "steps": {"type": int, "help": "the number of steps (default: the profile's)"},
    "max_minutes": {"type": float, "help": "reject a sweep that is estimated to take longer (default: 120)"},
    "n_jobs": {"type": int, "metavar": "N", "help": "worker processes (default: one per core)"},
    "scheduler": {"metavar": "ADDRESS", "help": "the address of a Dask scheduler"},
}
READ_FLAGS: dict[str, dict[str, Any]] = {
    "user": {"help": "the user column, by name or by index from 0"},
    "item": {"help": "the item column"},
    "rating": {"help": "the rating column"},
    "time": {"help": "the time column (default: detected)"},
    "time_format": {"metavar": "FORMAT", "help": "the strptime format of the times, such as %%d/%%m/%%Y"},
    "min_rating": {"type": float, "help": "rows with a lower rating give no link"},
    "dayfirst": {"action": _BOOLEAN, "help": "whether 01/02/2016 is 1 February"},
    "layout": {"choices": ["links", "lists", "matrix"], "help": "a row is a link, a user's items, or a matrix row"},
    "header": {"action": _BOOLEAN, "help": "whether the first row names the columns"},
    "delimiter": {"help": "the cell delimiter"},
    "encoding": {"help": "the text encoding (default: utf-8)"},
    "sheet": {"help": "the sheet of an Excel workbook"},
    "drop_missing": {**_SWITCH, "help": "drop rows with an empty id or time"},
    "keep_negatives": {**_SWITCH, "help": "keep rows with a quantity of zero or less, or with the negative label"},
}
SUBSET_FLAGS: dict[str, dict[str, Any]] = {
    "sample_users": {"type": int, "help": "run the paper's model on a sample of this many users of your data"},
    "city": {"action": "append", "help": "the city to select from a Yelp download; repeat it for other spellings"},
}
_RENAMED_FLAGS = frozendict(n_jobs="--jobs", policies="--policy", version="--cache-version", k="-k")
_MIN_VALUES = frozendict(seeds=1, steps=0, refit_every=1, slots=1, rounds=1, sample_users=1)


def add_flags(parser: argparse.ArgumentParser, run_flags: Mapping[str, dict[str, Any]]) -> None:
    """Declare `run_flags` and the flags for reading a file on a command's parser."""
    for title, flags in {"running": run_flags, "reading your own data": READ_FLAGS}.items():
        group = parser.add_argument_group(title)
        for name, options in flags.items():
            group.add_argument(get_flag(name), dest=name, **options)
    group.add_argument("--no-time", dest="time", action="store_const", const=False, help="ignore the file's times")
    group.add_argument("--no-user", dest="user", action="store_const", const=False, help="a matrix's rows have no ids")


def apply_flags(options: argparse.Namespace, jobs: list[Job]) -> None:
    """Set each flag's parameter in the jobs that have it. Raise ValueError if a value is invalid or no job has it."""
    values = {
        name: value for name in RUN_FLAGS | READ_FLAGS | SUBSET_FLAGS if (value := getattr(options, name)) is not None
    }
    for name, min_value in _MIN_VALUES.items():
        validation.check_integer(values.get(name, min_value), get_flag(name), min_value=min_value)
    validation.check_range(values.get("reliance", 1), "--reliance", min_value=0, max_value=1)
    parameters.check_settings(values)
    if len(values.get("city", ())) == 1:
        values["city"] = values["city"][0]

    for name, value in values.items():
        matching_jobs = [job for job in jobs if name in job.parameters and (job.has_user_data or name in RUN_FLAGS)]
        if not matching_jobs:
            hint = "; it applies to a file or directory passed as --dataset" if name not in RUN_FLAGS else ""
            raise ValueError(f"no notebook of this run takes {get_flag(name)}{hint}")
        for job in matching_jobs:
            job.parameters[name] = job.parameters[name] + value if name == "policies" else value


def append_flag_hint(message: str) -> str:
    """Return an error message unchanged, followed by the flag of each keyword argument that it names.

    >>> print(append_flag_hint("pass min_rating=4 or header=False"))
    pass min_rating=4 or header=False
    On the command line, min_rating= is --min-rating, header= is --header or --no-header.
    """
    hints = [
        f"{name}= is {get_flag(name)}" + (f" or --no-{name}" if name in ("dayfirst", "header", "time", "user") else "")
        for name in [*READ_FLAGS, *SUBSET_FLAGS, "cut", "version"]
        if re.search(rf"\b{name}=", message)
    ]
    return f"{message}\nOn the command line, {', '.join(hints)}." if hints else message


def get_flag(name: str) -> str:
    """Return the flag that sets a parameter."""
    return _RENAMED_FLAGS.get(name, f"--{name.replace('_', '-')}")
