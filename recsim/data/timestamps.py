"""Parsing of a time column. A column has one format: the one that parses every distinct value."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from recsim import validation
from recsim.data import identifiers

ISO_8601 = r"\d{4}-\d\d|\d{8}T"
# The orders of a date's fields, as strftime directives. The separators are taken from the column's first value.
FIELD_ORDERS = [
    "Ymd", "dmY", "mdY", "dmy", "mdy", "ymd", "Ym", "mY",
    "dbY", "dBY", "bdY", "BdY", "Ybd", "YBd", "dby", "dBy", "bdy", "bY", "BY",
]  # fmt: skip
# The formats without separators, by number of digits.
COMPACT_FORMATS = {
    6: ["%d%m%y", "%m%d%y", "%y%m%d", "%Y%m"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}
# For each numeric unit, its length in microseconds and the range in which it is detected. Unix time spans 1973-2103.
UNITS = {
    "s": (1e6, 1e8, 4.2e9),
    "ms": (1e3, 1e11, 4.2e12),
    "us": (1, 1e14, 4.2e15),
    "ns": (1e-3, 1e17, 4.2e18),
    "excel": (86_400e6, 20_000, 70_000),
}
TIME_OF_DAY = re.compile(
    r"""[\s,T]* (?<!\d) (?P<hour>[01]?\d|2[0-3]) : (?P<minute>[0-5]\d) (?: : (?P<second>[0-5]\d(?:\.\d+)?) )?
    (?: \s* (?P<meridiem>[AaPp]) \.?[Mm]\.? )? (?: \s* (?:Z|UTC|GMT) )?
    (?: \s* (?P<sign>[+-]) (?P<offset_hour>\d\d?) :? (?P<offset_minute>\d\d)? )? (?: \s \(.*\) )?""",
    re.VERBOSE,
)
THOUSANDS_SEPARATORS = r"[,.\s](?=\d{3}[,.\s]\d{3})|(?<=[,.\s]\d{3})[,.\s]"  # two or more, as in 1,458,916,200
WEEKDAY_OR_ORDINAL = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)

type Result = tuple[str, pd.Series]  # a format, and the values parsed with it


def parse_timestamps(
    column: pd.Series, dayfirst: bool | None = None, time_format: str | None = None, *, allow_numbers: bool = False
) -> pd.Series:
    """Return a column as naive timestamps, converted to UTC where they have an offset. Missing values become NaT.

    Raise RowParseError if no format parses every value, or if two do and disagree. With `allow_numbers`, a column
    of numbers that are not dates is returned as numbers.

    >>> parse_timestamps(pd.Series(["25/03/2016", "01/04/2016 14:30"])).dt.month.tolist()
    [3, 4]
    >>> parse_timestamps(pd.Series(["2", "10"]), allow_numbers=True).tolist()
    [2.0, 10.0]
    """
    dayfirst = None if dayfirst is None else validation.check_boolean(dayfirst, "dayfirst")
    if column.dtype.kind == "M" or identifiers.is_missing(column).all():
        return column if column.dtype == "datetime64[us]" else _convert_to_utc(column)
    if column.dtype == np.int64:  # Unix times are mostly distinct, so factorizing them would only cost time
        codes, values = None, pd.Series(column.to_numpy(), copy=False)
    else:
        codes, distinct = identifiers.factorize_column(column.mask(identifiers.is_missing(column)))
        values = pd.Series([str(value).strip().removesuffix(".0") for value in distinct], dtype=object)

    results = [(time_format, _apply_format(values, time_format))] if time_format else _detect_formats(values, dayfirst)
    if allow_numbers and not time_format and _is_ordinal(values, *results[0]):
        results = [("number", _apply_format(values, "number"))]
    for is_invalid, cause in _iter_errors(values, results):
        identifiers.check_rows(column, is_invalid if codes is None else np.append(is_invalid, False)[codes], cause)
    times = results[0][1].array
    return pd.Series(times if codes is None else times.take(codes, allow_fill=True), column.index, copy=False)


def is_date(text: str) -> bool:
    """Return whether a detectable format parses `text`."""
    return any(times.notna().all() for _, times in _detect_formats(pd.Series([text], dtype=object), None))


def _iter_errors(values: pd.Series, results: list[Result]) -> Iterator[tuple[pd.Series, str]]:
    """Yield a mask and a message for the values that the first format fails on, or that another format disputes."""
    (best_format, times), *alternatives = results
    # A column without a single date may hold ids, so that message quotes no value.
    yield times.isna() & (times.count() == 0), "the date cannot be read; write it like 2016-12-31, or pass time_format="
    example = f"'{values[times.notna().argmax()]}' is {best_format} and '{values[times.isna().argmax()]}' is not"
    yield times.isna(), f"the date cannot be read, or the column mixes two formats: {example}; see time_format="
    for other_format, other_times in alternatives:
        example = f"'{values[(times != other_times).argmax()]}' is both {best_format} and {other_format}"
        yield times != other_times, f"the date is ambiguous; pass dayfirst=True or False, or time_format=: {example}"


def _detect_formats(values: pd.Series, dayfirst: bool | None) -> list[Result]:
    """Return the most plausible formats that parse all `values`, or else the one format that parses the most."""
    incomplete: list[Result] = []
    for results in _iter_results(values, dayfirst):
        if complete := [(name, times) for name, times in results if times.notna().all()]:
            return complete
        incomplete += results
    return [max(incomplete or [("", pd.Series(pd.NaT, values.index))], key=lambda result: result[1].count())]


def _is_ordinal(values: pd.Series, best_format: str, times: pd.Series) -> bool:
    """Return whether `values` are numbers that only order the rows, and not dates with errors or in two units."""
    if times.notna().all() or (best_format not in UNITS and times.count() > len(values) / 2):
        return False
    numbers = _apply_format(values, "number")
    return np.isfinite(numbers).all() and numbers.min() < UNITS["s"][1]


def _iter_results(values: pd.Series, dayfirst: bool | None) -> Iterator[list[Result]]:
    """Yield groups of equally plausible formats, most plausible first. Each must parse the first value."""
    if re.match(ISO_8601, str(values[0])):
        yield [("ISO8601", _convert_to_utc(values.where(values.str.match(ISO_8601)), "ISO8601"))]
    first_date, _ = _split_time_of_day(values[:1])
    if formats := [name for name in _list_formats(first_date[0], dayfirst) if _parse_dates(first_date, name).count()]:
        dates, time_of_day = _split_time_of_day(values)
        yield [(name, _parse_dates(dates, name) + time_of_day) for name in formats]
    numbers = _apply_format(values, "number")
    yield [
        (unit, _apply_format(numbers, unit).where(numbers.between(minimum, maximum)))
        for unit, (_, minimum, maximum) in UNITS.items()
        if minimum <= numbers[0] <= maximum
    ]


def _list_formats(date: str, dayfirst: bool | None) -> list[str]:
    """Return the strftime formats that have the separators of `date` and do not contradict `dayfirst`."""
    template, field_count = re.subn(r"\d+|[A-Za-z]+", "%{}", re.sub("[%{}]", "", date))
    separated = [template.format(*order) for order in FIELD_ORDERS if len(order) == field_count]
    formats = COMPACT_FORMATS.get(len(date), []) if date.isdecimal() else separated
    contradiction = r"%m\W*%d|%y" if dayfirst else r"%d\W*%m|%y"
    return [name for name in formats if dayfirst is None or not re.match(contradiction, name)]


def _split_time_of_day(values: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return each value's date as text, and its time of day in UTC as a timedelta, which is 0 if it has none."""
    # A spreadsheet saves 01042016 as 1042016.
    texts = values.astype(str).str.replace(r"^(\d{7})$", r"0\1", regex=True).astype(object)
    fields = texts.str.extract(TIME_OF_DAY)
    hour, minute, second, offset_hour, offset_minute = (
        fields.drop(columns=["meridiem", "sign"]).astype(float).fillna(0).T.values
    )
    hour = np.where(fields["meridiem"].isna(), hour, hour % 12 + 12 * fields["meridiem"].isin(["P", "p"]))
    minute = minute - np.where(fields["sign"] == "-", -1, 1) * (60 * offset_hour + offset_minute)
    dates = texts.str.replace(TIME_OF_DAY, "", regex=True).str.replace(WEEKDAY_OR_ORDINAL, "", regex=True)
    return dates, pd.Series(np.round(1e6 * (3600 * hour + 60 * minute + second)).astype("timedelta64[us]"))


def _parse_dates(dates: pd.Series, date_format: str) -> pd.Series:
    """Return `dates` parsed with `date_format`, with NaT outside the years 1900 to 2199."""
    times = _convert_to_utc(dates.where(dates.str.contains(r"\d")), date_format)  # pandas would accept "now"
    return times.where(times.between("1900", "2200"))


def _apply_format(values: pd.Series, time_format: str) -> pd.Series:
    """Return `values` parsed with a strftime format, one of UNITS or "number", with NaT or NaN where that fails."""
    if time_format == "number":
        return (
            values
            if values.dtype != object
            else pd.Series(identifiers.parse_numbers(values.replace(THOUSANDS_SEPARATORS, "", regex=True)))
        )
    if time_format not in UNITS:
        return _convert_to_utc(values.astype(str), time_format)
    microseconds = _apply_format(values, "number").to_numpy() * UNITS[time_format][0]
    if time_format == "excel":  # days since 30 December 1899, rounded to seconds
        microseconds = np.round(microseconds - 25_569 * UNITS["excel"][0], -6)
    return pd.Series(microseconds.astype("datetime64[us]"), copy=False)


def _convert_to_utc(values: pd.Series, time_format: str | None = None) -> pd.Series:
    """Return `values` as naive UTC timestamps, with NaT where parsing fails."""
    return pd.to_datetime(values, format=time_format, utc=True, errors="coerce").dt.tz_localize(None).dt.as_unit("us")
