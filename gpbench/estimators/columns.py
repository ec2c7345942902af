"""What a DataFrame's column holds, and its values as floats or as categories."""

import datetime
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError

Kind = Literal["number", "date", "duration", "category"]
TypedKind = Literal["number", "date", "time", "duration", "text"]

MOST_CELLS = 0.75  # of a column must be numbers, dates or durations for the rest to count as mistakes
ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].*)?)?")
EPOCH = np.datetime64(0, "s")
DAY = np.timedelta64(1, "D")
DTYPE_KINDS: dict[str, Kind] = {"f": "number", "i": "number", "u": "number", "M": "date", "m": "duration"}
ENCODED_AS: dict[TypedKind, Kind] = {
    "number": "number",
    "date": "date",
    "time": "duration",
    "duration": "duration",
    "text": "category",
}


def _distinct(column: pd.Series) -> tuple[Array, list[object]]:
    """Each row's place in the list of different cells. Missing cells have -1, which is the None at its end."""
    try:
        codes, cells = pd.factorize(column)
    except TypeError:  # cells that can't be hashed, such as lists
        codes, cells = pd.factorize(column.map(str, na_action="ignore"))
    return codes, [*cells, None]


def days_since_1970(moments: pd.DatetimeIndex) -> Array:
    """In UTC, if the moments have a zone."""
    naive = moments if moments.tz is None else moments.tz_convert(None)
    return (naive.to_numpy() - EPOCH) / DAY


def typed_value(cell: object) -> tuple[TypedKind, float]:
    """The kind that a cell's Python type states, and its value. Times of every kind count in days."""
    match cell:
        case bool() | np.bool_():
            return "text", np.nan
        case datetime.timedelta() | np.timedelta64():
            return "duration", pd.Timedelta(cell).to_timedelta64() / DAY
        case Real() | Decimal():
            return "number", float(cell)
        case pd.Period():
            return typed_value(cell.start_time)
        case datetime.date() | np.datetime64():
            return "date", (pd.Timestamp(cell).to_datetime64() - EPOCH) / DAY
        case datetime.time():
            _, days = typed_value(datetime.datetime.combine(datetime.date(1970, 1, 1), cell))
            return "time", days % 1
    return "text", np.nan


def _measure(cell: object) -> tuple[Kind, float]:
    """A cell's kind, and its value unless it is a category. Text counts if it is a plain number or an ISO date."""
    with suppress(ValueError, OverflowError):
        match cell:
            case str() if ISO_DATE.fullmatch(cell):
                cell = pd.Timestamp(cell)
            case str() if "_" not in cell:  # which Python alone reads as a thousands mark
                cell = float(cell)
            case bool() | np.bool_():
                cell = float(cell)
        kind, value = typed_value(cell)
        return ENCODED_AS[kind], value
    return "category", np.nan


def _is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def kind_of(column: pd.Series) -> Kind:
    """The kind that the column's dtype states, or else the one that most of its cells have."""
    if column.dtype.kind in DTYPE_KINDS:
        return DTYPE_KINDS[column.dtype.kind]
    if column.dtype.kind == "c":
        raise InputError(f"Column {column.name!r} holds complex numbers. Split it into real columns.")
    if pd.api.types.infer_dtype(column) in ("categorical", "boolean"):
        return "category"
    codes, cells = _distinct(column)
    kinds = np.array([None if _is_blank(cell) else _measure(cell)[0] for cell in cells], dtype=object)
    shares = pd.Series(kinds[codes]).value_counts(normalize=True)
    return shares.index[0] if len(shares) and shares.iloc[0] >= MOST_CELLS else "category"


def measurements(column: pd.Series, kind: Kind | None) -> Array:
    """Floats, with NaN where missing. Dates count in days since 1970 in UTC, and durations and times in days.

    Plain numbers are taken to be in those units already. Cells of any other kind are refused, if `kind` is known.
    """
    own_kind = DTYPE_KINDS.get(column.dtype.kind)
    if own_kind == "number":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if own_kind == kind == "date":
        return days_since_1970(pd.DatetimeIndex(column))
    if own_kind == kind == "duration":
        return column.to_numpy() / DAY
    codes, cells = _distinct(column)
    values = np.full(len(cells), np.nan)
    for code, cell in enumerate(cells):
        if _is_blank(cell):
            continue
        cell_kind, values[code] = _measure(cell)
        if cell_kind == "category" or (kind and cell_kind not in (kind, "number")):
            raise InputError(
                f"Column {column.name!r} holds {kind or 'number'}s, but row {column.index[np.argmax(codes == code)]} "
                f'has {str(cell)[:60]!r}. Correct that cell, or fit with the column as astype("category").'
            )
    return values[codes]


def categories(column: pd.Series) -> tuple[Array, Array]:
    """Each row's place in an array of texts, and that array. A missing cell is the empty text."""
    codes, cells = _distinct(column)
    texts = ["" if cell is None else unicodedata.normalize("NFC", str(cell).strip()) for cell in cells]
    return codes, np.array(texts, dtype=object)


def with_dtype(values: pd.Series, kind: Kind) -> pd.Series:
    """Values that have been read already, in the dtype from which `kind_of` tells their kind."""
    if kind == "category":
        return values.astype("category")
    if kind == "number":
        return values
    microseconds = np.round(values.to_numpy() * (DAY / np.timedelta64(1, "us"))).astype("timedelta64[us]")
    return pd.Series(EPOCH + microseconds if kind == "date" else microseconds, index=values.index)
