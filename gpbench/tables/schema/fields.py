"""Each column's role, kind and spelling, with which new rows are read just as the training rows were."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.reading import Layout, find_column, key
from gpbench.tables.schema import numbers, times
from gpbench.tables.schema.cells import Cells, Kind, listed
from gpbench.tables.schema.numbers import Mark
from gpbench.tables.schema.times import Order

Role = Literal["input", "target", "noise", "id", "group", "time", "constant", "unused"]

LARGEST = 1e100  # whose square can still be summed
SERIAL_NUMBER = re.compile(r"\d{5}([.,]\d+)?")
MOST_FIELDS_SHOWN = 30
USUAL_LAYOUT = Layout()


@dataclass(frozen=True)
class Field:
    """One column.

    Attributes
    ----------
    name : str
    role : str
        What it is for. A column that is an input and also the group or the time has the role "input".
    kind : str
        "number", "date", "time" (of day), "duration" or "text". Times of all three kinds count in days.
    unit : str
        The unit or currency that its numbers share.
    thousands : bool
        Whether its numbers had marks between thousands.
    order : str or None
        The order of day, month and year, if the cells needed one.
    minutes_first : bool
        Whether 45:30 is minutes and seconds.
    codes : tuple of float
        The numbers that were found to stand for a missing value.
    """

    name: str
    role: Role = "input"
    kind: Kind = "text"
    unit: str = ""
    thousands: bool = False
    order: Order | None = None
    minutes_first: bool = False
    codes: tuple[float, ...] = ()

    def measure(self, cells: Cells, mark: Mark) -> Array:
        """The value of each distinct cell, which is NaN or infinite where this spelling doesn't read it."""
        if self.kind == "number":
            of_texts = numbers.read(cells.texts, mark, self.unit)
        elif self.kind == "date":
            of_texts = times.dates(cells.texts, self.order or "dmy")
        else:
            of_texts = np.array([times.elapsed(text, self.minutes_first) for text in cells.texts], dtype=float)
        return np.concatenate([of_texts, self._typed(cells)])

    def _typed(self, cells: Cells) -> Array:
        suits = cells.typed_as(self.kind)
        if suits.all():
            return cells.typed
        if self.kind in ("time", "duration"):
            suits = cells.typed_as("time") | cells.typed_as("duration")
        values = np.where(suits, cells.typed, np.nan)
        if self.kind == "date":  # such as 20210305
            digits = cells.typed_as("number")
            distinct, places = np.unique(cells.typed[digits], return_inverse=True)
            values[digits] = times.dates([f"{number:.15g}" for number in distinct], "ymd")[places]
        return values

    def check(self, cells: Cells, values: Array, mark: Mark, missing: Sequence[str], advice: str = "") -> Array:
        """Each row's value, given each distinct cell's: NaN where missing, and an error if a cell wasn't read."""
        given = [numbers.amount(code, each).value for code in missing for each in (mark, ".")]
        codes = [code for code in (*self.codes, *given) if not np.isnan(code)]
        absent = np.isin(values, codes) if self.kind == "number" else np.zeros(len(values), dtype=bool)
        absent[len(cells.texts) :] |= np.isin(cells.typed, codes) & cells.typed_as("number")
        unread = ~(np.abs(values) < LARGEST) & ~absent
        if unread.any():
            position = int(unread.argmax())
            if self.kind == "date" and np.isinf(values[position]):
                raise InputError(
                    f"In column {cells.name!r}, {cells.locate(position)}, which has no century. Two-digit years are "
                    f"read as {times.FIRST_SHORT_YEAR} to {times.LAST_SHORT_YEAR}. Write four-digit years."
                )
            if self.kind == "date" and SERIAL_NUMBER.fullmatch(cells.shown(position)):
                advice = " If it is a spreadsheet's serial number, format the column as dates."
            elif self.kind == "number" and not advice and times.looks_like_a_date(cells.shown(position)):
                advice = " If training had a spreadsheet's serial numbers, format this column as numbers too."
            held = f"{self.kind}s in {self.unit}" if self.unit else f"{self.kind}s"
            raise InputError(
                f"Column {cells.name!r} holds {held}, but {cells.locate(position)}. Correct or empty that cell, "
                f"or name it with --missing.{advice}"
            )
        return cells.by_row(np.where(absent, np.nan, values) if absent.any() else values)

    def with_order(self, cells: Cells, given: Order | None) -> Self:
        """The field with the order of day and month that is given, or else that reads most cells, or else its own."""
        if given:
            return replace(self, order=given)
        texts = [text for text in cells.texts if not text[:4].isdigit()]
        days = {order: times.dates(texts, order) for order in times.ORDERS}
        read = {order: np.sum(~np.isnan(days[order])) for order in times.ORDERS}
        best = [order for order in times.ORDERS if read[order] == max(read.values())]
        if len(best) == len(days) and all(np.array_equal(days["dmy"], days[order], equal_nan=True) for order in best):
            return self
        if self.order in best:
            return self
        if "ymd" in best and len(best) > 1 and not _is_much_closer(days["ymd"], days[best[0]]):
            best.remove("ymd")
        if "dmy" in best and "mdy" in best and all("." in text[:3] for text in texts):
            best.remove("mdy")  # those who put the month first don't write dots
        for rival in best[1:]:
            differing = np.flatnonzero((days[rival] != days[best[0]]) & ~np.isnan(days[rival]))
            if len(differing):
                cell = cells.locate(cells.texts.index(texts[differing[0]]))
                raise InputError(
                    f"In column {cells.name!r}, {cell}, which is ambiguous. Add --dates {best[0]} or --dates {rival}."
                )
        if np.array_equal(days["dmy"], days["mdy"], equal_nan=True) and best[0] != "ymd":
            return self
        return replace(self, order=best[0])

    def spelling(self) -> str:
        """How the cells are written, in a few words."""
        words = [f"in {self.unit}"] if self.unit else []
        if self.thousands:
            words.append("thousands marks")
        if self.order:
            words.append(self.order)
        if self.minutes_first:
            words.append("minutes:seconds")
        if self.kind in ("date", "time", "duration"):
            words.append("counted in days")
        words += [f"{code:.15g} is missing" for code in self.codes]
        return ", ".join(words)


def _is_much_closer(days: Array, others: Array) -> bool:
    """Whether one reading packs the dates into a far shorter span, as 21-03-05, 21-03-06 and so on do by year first."""
    both = np.isfinite(days) & np.isfinite(others)
    return both.sum() > 2 and bool(3 * np.ptp(days[both]) < np.ptp(others[both]))


@dataclass(frozen=True)
class Schema:
    """How a table is read. Printing it gives a short table.

    Attributes
    ----------
    fields : tuple of Field
        The columns, in the table's order.
    decimal : str or None
        The decimal mark, if the table showed it or the user gave it.
    missing : tuple of str
        The user's own words and numbers for a missing value.
    layout : Layout
        How the file was opened.
    """

    fields: tuple[Field, ...]
    decimal: Mark | None = None
    missing: tuple[str, ...] = ()
    layout: Layout = USUAL_LAYOUT

    @property
    def inputs(self) -> list[Field]:
        """The columns that a model predicts from."""
        return [field for field in self.fields if field.role == "input"]

    def names(self, *roles: Role) -> list[str]:
        """The names of the columns that have any of these roles."""
        return [field.name for field in self.fields if field.role in roles]

    def read(
        self,
        block: pd.DataFrame,
        decimal: Mark | None = None,
        dates: Order | None = None,
        missing: Sequence[str] = (),
        fields: Sequence[Field] | None = None,
    ) -> pd.DataFrame:
        """The inputs of new rows, or these other `fields` of them.

        Columns are matched by name. A spelling is the one given here, or else the one that the cells plainly have, or
        else the training table's. For a table in several blocks, use `adapted` to carry what one shows to the next.

        Returns
        -------
        DataFrame
            With the block's index. Numbers and times are floats with NaN, and categories are text with "" for missing.
        """
        fields = self.inputs if fields is None else fields
        missing = (*self.missing, *missing)
        columns = _matched(block, fields)
        cells = {field.name: Cells.of(columns[field.name], missing) for field in fields}
        mark = decimal or self._mark([field for field in fields if field.kind == "number"], cells) or "."
        values = {}
        for field in fields:
            own = cells[field.name]
            if field.kind == "text":
                values[field.name] = pd.Series(own.categories(missing), block.index, dtype=object)
                continue
            if field.kind == "date":
                field = field.with_order(own, dates)
            elif not field.unit and numbers.is_symbol(unit := numbers.usual_unit(own.sample, mark)):
                field = replace(field, unit=unit)
            values[field.name] = pd.Series(field.check(own, field.measure(own, mark), mark, missing), block.index)
        return pd.DataFrame(values, index=block.index)

    def adapted(self, block: pd.DataFrame, decimal: Mark | None = None, dates: Order | None = None) -> Self:
        """The schema with the decimal mark and the orders of dates that this block of new rows has."""
        columns = _matched(block, self.inputs)
        cells = {
            field.name: Cells.of(columns[field.name], self.missing) for field in self.inputs if field.kind != "text"
        }
        mark = decimal or self._mark([field for field in self.inputs if field.kind == "number"], cells)
        fields = []
        for field in self.fields:
            if field.name in cells and field.kind == "date":
                field = field.with_order(cells[field.name], dates)
            elif field.name in cells and mark and field.kind == "number":
                field = replace(field, thousands=field.thousands or has_thousands(cells[field.name], mark))
            fields.append(field)
        return replace(self, fields=tuple(fields), decimal=mark)

    def _mark(self, fields: Sequence[Field], cells: dict[str, Cells]) -> Mark | None:
        """The new rows' decimal mark. The training table's is trusted to make thousands only where it had some."""
        found = {field: numbers.evidence(cells[field.name]) for field in fields}
        if proven := numbers.proven_mark(found.values()):
            return proven
        for field, evidence in found.items():
            if evidence.unclear is None:
                continue
            own = cells[field.name]
            if has_thousands(own, self.decimal or ".") and not field.thousands:
                raise numbers.unclear_mark(own, evidence.unclear)
        return self.decimal

    def rows(self) -> list[list[str]]:
        """A heading, then a row for each column. A wide table's plain numeric inputs are only counted."""
        shown = list(self.fields)
        if len(shown) > MOST_FIELDS_SHOWN:
            notable = [field for field in shown if field != Field(field.name, kind="number")]
            shown = sorted(notable, key=lambda field: field.role != "target")[:MOST_FIELDS_SHOWN]
        rows = [["column", "role", "type", "spelling"]]
        for field in shown:
            kind = "category" if field.kind == "text" else field.kind
            is_read = field.role not in ("id", "unused")
            rows.append([field.name, field.role, kind if is_read else "", field.spelling()])
        if len(shown) < len(self.fields):
            rows.append([f"and {len(self.fields) - len(shown):,} more", "", "", ""])
        return rows

    def __str__(self) -> str:
        rows = self.rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def has_thousands(cells: Cells, mark: Mark) -> bool:
    """Whether any cell has the other mark, which with this decimal mark must stand between thousands."""
    return numbers.THOUSANDS[mark] in "".join(cells.texts)


def _matched(block: pd.DataFrame, fields: Sequence[Field]) -> dict[str, pd.Series]:
    present = {key(name) for name in block.columns}
    absent = [field.name for field in fields if key(field.name) not in present]
    if absent:
        raise InputError(f"The model needs the columns {listed(absent)}. The table has {listed(block.columns)}.")
    return {field.name: block[find_column(field.name, block.columns)] for field in fields}
