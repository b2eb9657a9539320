"""Validation of a notebook's parameters. papermill only warns about an unknown name, and guesses each value's type.

A *setting* is a parameter that has a value in the notebook's profiles. The settings determine the results.
"""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from recsim.simulation import plugins

type Profiles = Mapping[str, Mapping[str, Any]]

NO_PROFILES: Profiles = frozendict(quick={}, paper={})
_COLUMN = sentinel("_COLUMN")  # the type of a parameter that takes a column name, a column index or a boolean
# The parameters that mean the same in every notebook, each with an example of its type.
COMMON_PARAMETERS: Mapping[str, Any] = frozendict(
    dict.fromkeys(["profile", "dataset", "source", "city", "out", "recomputed", "version", "scheduler"], "")
    | dict.fromkeys(["layout", "delimiter", "encoding", "sheet", "time_format", "exclude_items"], "")
    | dict.fromkeys(["dayfirst", "header", "drop_missing", "keep_negatives"], False)
    | dict.fromkeys(["user", "item", "rating", "time"], _COLUMN),
    datasets=[""],
    min_rating=0.0,
    max_minutes=0.0,
    n_jobs=0,
)
PLUGIN_ROLES = frozendict(recommender="recommender", others="recommender", policies="policy", remedies="policy")


def parse_assignments(source: str) -> dict[str, Any]:
    """Return the names that a cell assigns, without running it. The value of a non-literal expression is `...`."""
    values: dict[str, Any] = {}
    for node in ast.parse(source).body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                values[name] = ...
                with suppress(ValueError):
                    values[name] = ast.literal_eval(value)
    return values


def convert_injected_parameters(namespace: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters that papermill injected, converted to their types. Raise ValueError for an unknown name."""
    values = {}
    # `In` lists the executed cells. papermill inserts its cell after the parameters cell, which assigns `out`.
    for previous_cell, cell in pairwise(namespace.get("In", ())):
        if not (cell.startswith("# Parameters\n") and re.search(r"(?m)^out\b", previous_cell)):
            continue
        defaults = parse_assignments(previous_cell)
        examples = {**defaults, **COMMON_PARAMETERS, **settings}
        for name in parse_assignments(cell).keys() - {"PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH"}:
            if name not in defaults:
                raise ValueError(f"unknown parameter {name!r}; the parameters are {', '.join(defaults)}")
            is_unset = namespace[name] is None and (name in settings or defaults[name] is None)
            values[name] = None if is_unset else convert_value(name, namespace[name], examples[name])
    return values


def convert_value(name: str, value: Any, example: Any) -> Any:
    """Return a value from papermill in the type of `example`, or raise ValueError.

    >>> convert_value("n_values", "1, 20", [1]), convert_value("header", "false", True)
    ([1, 20], False)
    """
    match example, value:
        case list() | tuple(), str():
            elements = re.split(r",(?![^(]*\))", value.strip("[] "))  # not at the commas of a call's arguments
            return convert_value(name, [element.strip(" '\"") for element in elements if element.strip()], example)
        case list() | tuple(), _:
            return [convert_value(name, element, next(iter(example), None)) for element in _to_list(value)]
        case str(), list():  # several files or cities
            return convert_value(name, value, [""])
        case bool(), bool() | str() if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        case int() | float(), _:
            with suppress(ValueError):
                if type(example) is not bool:
                    return type(example)(str(value))
            raise ValueError(f"parameter {name} must be of type {type(example).__name__}, got {value!r}")
        case _, bool() | int() | None if example is _COLUMN:
            return str(value) if type(value) is int else value  # a column named "2024" precedes the index 2024
        case _ if (example is _COLUMN or isinstance(example, str)) and not isinstance(value, str):
            raise ValueError(f"parameter {name} must be text, but papermill passed {value!r}; use `-r {name} TEXT`")
    return value


def check_settings(settings: Mapping[str, Any]) -> None:
    """Raise ValueError for an empty list or an unknown plug-in, which would otherwise fail only after a long sweep."""
    for name, value in settings.items():
        if not _to_list(value) and name not in ("n_values", "others"):
            raise ValueError(f"parameter {name} is empty; pass at least one value, or None for the profile's")
        if name in PLUGIN_ROLES and not isinstance(value, Mapping):
            for plugin in _to_list(value):
                plugins.resolve_plugin(PLUGIN_ROLES[name], plugin)


def match_profile(values: Mapping[str, Any], profiles: Profiles) -> str:
    """Return the name of the profile whose settings equal `values`: "any" if all profiles do, "custom" if none does."""
    matches = [
        profile
        for profile, settings in profiles.items()
        if all(np.array_equal(values.get(name, ()), value) for name, value in settings.items())
    ]
    return "any" if len(matches) == len(profiles) else next(iter(matches), "custom")


def _to_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
