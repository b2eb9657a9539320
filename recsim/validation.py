"""Argument validation. Each function returns the value in its canonical type, or raises a ValueError that names it."""

import datetime
import math
from contextlib import suppress
from numbers import Integral, Real

import numpy as np
import pandas as pd


def check_integer(value: object, name: str, *, min_value: int, max_value: float = math.inf) -> int:
    """Return `value` as an int. Raise ValueError unless min_value <= value <= max_value."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not min_value <= int(value) <= max_value:
        raise ValueError(f"{name} must be an integer in [{min_value}, {max_value}], got {value!r}")
    return int(value)


def check_range(value: object, name: str, *, min_value: float = -math.inf, max_value: float = math.inf) -> float:
    """Return `value` as a float. Raise ValueError unless min_value <= value <= max_value."""
    if isinstance(value, bool) or not isinstance(value, Real) or not min_value <= float(value) <= max_value:
        raise ValueError(f"{name} must be a number in [{min_value}, {max_value}], got {value!r}")
    return float(value)


def check_seed(value: object) -> int:
    """Return `value` as an int. Raise ValueError unless NumPy accepts it as a seed."""
    return check_integer(value, "seed", min_value=0, max_value=2**32 - 1)


def check_boolean(value: object, name: str) -> bool:
    """Return `value` as a bool. Other types are rejected, because the string "false" is truthy."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_timestamp(value: object, name: str) -> pd.Timestamp:
    """Return `value` as a naive timestamp, converted to UTC if it has a time zone. A string must be ISO 8601."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.datetime.fromisoformat(value)
    if not isinstance(value, datetime.date | np.datetime64) or pd.isna(value):
        raise ValueError(f"{name} must be a date such as '2017-01-01', got {value!r}")
    timestamp = pd.Timestamp(value)
    return timestamp.tz_convert(None) if timestamp.tz else timestamp
