"""Parsing of table columns, from a file or a DataFrame: identifiers, missing values, ratings, quantities and labels.

Each function parses only a column's distinct values, so its cost barely depends on the number of rows.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

MISSING_VALUES = {"", "NULL", r"\N"}
MISSING_AMONG_NUMBERS = {
    "", "-", "?", r"\n", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "(null)", "undefined", "unknown",
    "#div/0!", "#name?", "#num!", "#ref!", "#value!",
}  # fmt: skip
NUMBER = re.compile(r"[+-]?([0-9]++[.,]?+[0-9]*+|[.,][0-9]+)([eE][+-]?[0-9]+)?")
INTEGER = re.compile(r"-?\d+([,.\s']\d{3})*([.,]0+)?")  # 7, 7.0 or 7,000
DECIMAL_ZEROS = re.compile(r"[.,](0{1,2}|0{4,})$")  # three zeros may be thousands
# A spreadsheet writes 9.78014E+12. R's 1e+05 and NumPy's 18 decimals lose no digit.
ROUNDED_ID = re.compile(r"\d([.,]\d{1,14})?E\+\d+|\d([.,]\d{1,9})?e\+1[1-9]|\d\.\d{1,16}e\+(1[6-9]|[2-9]\d)")
# The role of each normalized column name that may mark negative feedback. An earlier name takes precedence.
FEEDBACK_ROLES = dict.fromkeys(
    ["quantity", "qty", "lineitemquantity", "itemquantity", "orderquantity", "quantityordered", "qtyordered"],
    "quantity",
) | {"label": "label"}
FILE_INDEX_NAMES = ["file", "line"]  # the index of a DataFrame that was read from files


class RowParseError(ValueError):
    """An invalid row. Its content is an exception note, so the message can be shared without disclosing ids."""

    def __init__(self, message: str, content: object = "") -> None:
        super().__init__(message)
        if str(content) not in ("", "nan", "None", "NaT", "<NA>"):
            self.add_note(f"Content: {content!r:.300}")


def check_rows(column: pd.Series, is_invalid: ArrayLike, cause: str) -> None:
    """Raise RowParseError for the first row where `is_invalid` is true, with its file and line or its index label."""
    if np.any(is_invalid):
        index = int(np.argmax(is_invalid))
        label = column.index[index]
        location = f"{label[0]}, line {label[1]}" if column.index.names == FILE_INDEX_NAMES else f"row {label}"
        raise RowParseError(f"{location}: {cause}", column.iloc[index])


def factorize_column(column: pd.Series) -> tuple[NDArray, NDArray]:
    """Return each row's index into the distinct values, or -1 for NaN, and the distinct values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_used = np.zeros(len(column.cat.categories) + 1, bool)
        is_used[column.array.codes] = True
        if is_used[:-1].all():  # much faster than pd.factorize
            return column.array.codes, np.asarray(column.cat.categories, object)
    codes, values = pd.factorize(column)
    return codes, np.asarray(values, object)


def normalize_name(name: Hashable) -> str:
    """Return a column name without case, spaces, punctuation or a RecBole type suffix.

    >>> normalize_name("Customer ID"), normalize_name("customer_id:token")
    ('customerid', 'customerid')
    """
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", str(name).casefold()) or str(name)


def format_ids(ids: ArrayLike) -> list[str]:
    """Return the text by which ids are compared: the float 7.0 is "7", Unicode is NFC, a no-break space is a space."""
    values, floats = np.asarray(ids, dtype=object).tolist(), (float, np.floating)
    texts = [str(int(value)) if isinstance(value, floats) and value.is_integer() else str(value) for value in values]
    return [
        text if text.isascii() else unicodedata.normalize("NFC", re.sub("[\xa0\u202f]", " ", text)) for text in texts
    ]


def find_ids(known_ids: ArrayLike, ids: ArrayLike) -> NDArray[np.int32]:
    """Return the index in `known_ids` of each of `ids`, compared as text, or -1 if it is not there."""
    return pd.Index(format_ids(known_ids)).get_indexer(format_ids(ids)).astype(np.int32)


def list_ids(ids: object) -> list[Any]:
    """Return one id, or the distinct ids of a collection, as a list."""
    return list(dict.fromkeys(ids)) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]


def generate_ids(count: int) -> NDArray:
    """Return `count` zero-padded numbers, whose order as text is their numeric order."""
    return np.array([f"{number:0{len(str(count - 1))}}" for number in range(count)], object)


def parse_ids(column: pd.Series) -> pd.Series:
    """Return a column of ids as a categorical, with NaN for missing ids. Among integers, "7.0" is "7".

    >>> parse_ids(pd.Series(["7", "7.0", "007", "7,000", "NA"])).tolist()
    ['7', '7', '007', '7,000', nan]
    """
    codes, values = factorize_column(column)
    texts = format_ids(values)
    if rounded_ids := [text for text in texts if "+" in text and ROUNDED_ID.fullmatch(text)]:
        check_rows(column, column.isin(rounded_ids), "a spreadsheet has rounded the ids; export them again as text")
    non_integers = {text for text in texts if not text.isdecimal() and not INTEGER.fullmatch(text)}
    missing_values = {text for text in non_integers if text.strip() in MISSING_VALUES}
    if len(non_integers) < len(texts) and all(text.strip().lower() in MISSING_AMONG_NUMBERS for text in non_integers):
        missing_values = non_integers
        texts = [text if text.isdecimal() else DECIMAL_ZEROS.sub("", text) for text in texts]
    ids = np.where([isinstance(value, str) for value in values], np.array(texts, object), values)
    merged_codes, categories = pd.factorize(np.where([text in missing_values for text in texts], np.nan, ids))
    codes = codes if len(categories) == len(ids) else np.append(merged_codes, -1).astype(np.int32)[codes]
    categorical = pd.Categorical.from_codes(codes, pd.Index(categories, object))
    return pd.Series(categorical, column.index, name=column.name, copy=False)


def is_missing(column: pd.Series) -> NDArray[np.bool_]:
    """Return a mask of the rows that are NaN or hold one of MISSING_VALUES."""
    return (column.isna() | column.isin(MISSING_VALUES) if column.dtype.kind == "O" else column.isna()).to_numpy(bool)


def parse_numbers(column: pd.Series) -> NDArray[np.float64]:
    """Return a column as floats, with NaN for non-numeric values. The decimal separator is a point or a comma."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(float, na_value=np.nan)
    codes, values = factorize_column(column)
    texts = [str(value).strip().replace(",", ".").replace("−", "-") for value in values]
    return np.array([float(text) if NUMBER.fullmatch(text) else np.nan for text in texts] + [np.nan])[codes]


def is_non_numeric(column: pd.Series) -> NDArray[np.bool_]:
    """Return a mask of the rows that hold neither a number nor one of MISSING_AMONG_NUMBERS."""
    markers = [value for value in column.dropna().unique() if str(value).lower() in MISSING_AMONG_NUMBERS]
    return np.isnan(parse_numbers(column)) & (column.notna() & ~column.isin(markers)).to_numpy()


def parse_ratings(column: pd.Series) -> NDArray[np.float64]:
    """Return ratings as floats. Raise RowParseError for a non-number, or if every comma is as ambiguous as in 1,200."""
    ratings = parse_numbers(column)
    check_rows(column, np.isnan(ratings), "the rating is not a number; correct it, or pass another column as rating=")
    with_comma = [] if column.dtype.kind in "iuf" else [text for text in format_ids(column.unique()) if "," in text]
    if with_comma and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) for text in with_comma):
        check_rows(column, column.isin(with_comma), "the rating's comma may separate decimals or thousands; replace it")
    return ratings


def find_feedback_columns(names: Iterable[Hashable]) -> dict[str, Hashable]:
    """Return the names of the "quantity" and "label" columns, for those of the two that exist."""
    names_by_key = {normalize_name(name): name for name in names}
    return {role: names_by_key[key] for key, role in reversed(FEEDBACK_ROLES.items()) if key in names_by_key}


def is_negative_feedback(column: pd.Series, role: str) -> NDArray[np.bool_]:
    """Return a mask of the quantities <= 0, or of the lower of two labels: 0 and 1, -1 and 1, or false and true."""
    codes, values = factorize_column(column)
    texts = pd.Series([text.strip().lower() for text in format_ids(values)], dtype=object)
    if role == "quantity":  # 0, -2, (2) or 2-
        return np.append(texts.str.fullmatch(r"0+([.,]0*)?|[-−].*\d.*|\(.*\d.*\)|.*\d-").to_numpy(bool), False)[codes]
    labels = parse_numbers(texts.replace({"false": "0", "true": "1"}))
    is_binary = set(labels) <= {0, 1} or set(labels) <= {-1, 1}
    return np.append(is_binary & (labels < 1), False)[codes]
