"""Columns into the numbers that a posterior takes. This is a fitted step, so it sees training rows only."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError, unknown
from gpbench.estimators.columns import Kind, categories, kind_of, measurements

MOST_CATEGORIES = 30  # of one column that get an indicator
MOST_INDICATORS = 2000
LARGEST_VALUE = 1e100  # its square, and sums of them, must stay finite
FAR = 0.25  # of a column's training range, beyond either end of it
TRUTH_VALUES = {"false": 0.0, "true": 1.0}


def _loosely(text: str) -> str | float:
    folded = unicodedata.normalize("NFC", text).casefold()
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return TRUTH_VALUES.get(folded, folded)


@dataclass(frozen=True)
class Column:
    """How one of X's columns is encoded. Numbers keep their units, so that a kernel's settings are in the user's.

    Attributes
    ----------
    name : str
        Its name in X, or "x0", "x1" and so on if X has no names.
    kind : {"number", "date", "duration", "category"}
        Dates and durations count in days, and a time of day is the duration since midnight.
    positions : list of int
        Its encoded columns: one for each of `marked`, or else the value and, if it `has_gaps`, their marker.
    median : float or None
        What a missing cell is given. It is None in a model whose file doesn't record its training columns.
    low, high : float
        The range in training.
    has_gaps : bool
        Whether any training cell was missing.
    marked, seen : list of str
        The categories that have an indicator, and all those in training. A missing cell is the category "".
    is_coded : bool
        Whether a category's one encoded column holds its place in `seen`, or -1, in place of any indicators.
    """

    name: str
    kind: Kind
    positions: list[int] = field(default_factory=list)
    median: float | None = None
    low: float = 0.0
    high: float = 0.0
    has_gaps: bool = False
    marked: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    is_coded: bool = False

    @classmethod
    def fit(cls, name: str, cells: pd.Series, codes: bool = False) -> Self:
        """The encoding of these training cells, as yet without positions."""
        kind = kind_of(cells)
        if kind == "category":
            return cls._of_categories(name, cells, codes)
        values = _finite(name, measurements(cells, kind))
        gaps = np.isnan(values)
        known = np.zeros(1) if gaps.all() else values[~gaps]
        median = float(np.median(known))
        return cls(
            name, kind, median=median, low=float(known.min()), high=float(known.max()), has_gaps=bool(gaps.any())
        )

    @classmethod
    def _of_categories(cls, name: str, cells: pd.Series, codes: bool) -> Self:
        numbers, texts = categories(cells)
        counts = pd.Series(texts[numbers]).value_counts().sort_index()
        seen = counts.index.tolist()
        if len(seen) == 2:
            return cls(name, "category", marked=seen[1:], seen=seen)
        if codes and len(seen) > MOST_CATEGORIES and counts.max() > 1:
            return cls(name, "category", seen=seen, is_coded=True)
        common = counts[counts > 1].sort_values(ascending=False, kind="stable").index[:MOST_CATEGORIES]
        return cls(name, "category", marked=sorted(common) or seen[:1], seen=seen)

    def labels(self) -> list[str]:
        """What each of its encoded columns would be called, if no other had that name."""
        missing = f"{self.name} is missing"
        if self.kind == "category" and not self.is_coded:
            return [f"{self.name}={category}" if category else missing for category in self.marked]
        return [self.name, missing] if self.has_gaps else [self.name]

    @cached_property
    def _spellings(self) -> dict[str | float, str]:
        return {_loosely(text): text for text in self.seen} | {text: text for text in self.seen}

    def _matched(self, cells: pd.Series) -> tuple[Array, list[str | None]]:
        """Codes and their categories, or None if unseen. A new spelling, such as RED for red or 4.0 for 4, counts."""
        codes, texts = categories(cells)
        spellings = self._spellings
        return codes, [spellings[text] if text in spellings else spellings.get(_loosely(text)) for text in texts]

    def _values(self, cells: pd.Series) -> Array:
        return _finite(self.name, measurements(cells, None if self.median is None else self.kind))

    def encode(self, cells: pd.Series) -> Array:
        """Its encoded columns, (rows, len(positions))."""
        if self.is_coded:
            codes, texts = self._matched(cells)
            return pd.Index(self.seen).get_indexer(texts)[codes, None].astype(float)
        if self.kind == "category":
            codes, texts = self._matched(cells)
            marks = np.equal.outer(np.array(texts, dtype=object), np.array(self.marked, dtype=object)).astype(float)
            if len(self.seen) == 2:
                marks[pd.isna(texts)] = 0.5  # an unseen one is neither
            return marks[codes]
        values = self._values(cells)
        gaps = np.isnan(values)
        if gaps.any():
            if self.median is None:
                raise InputError(f"Column {self.name!r} has NaN, which this older model can't fill in. Fit it again.")
            values = np.where(gaps, self.median, values)
        return np.column_stack([values, gaps]) if self.has_gaps else values[:, None]

    def is_outside(self, cells: pd.Series) -> Array:
        """Whether each cell is unlike any in training: far away, an unseen category, or missing for the first time."""
        if self.kind == "category":
            codes, texts = self._matched(cells)
            return pd.isna(texts)[codes]
        values = self._values(cells)
        margin = FAR * (self.high - self.low)
        far = (values < self.low - margin) | (values > self.high + margin)
        return far if self.has_gaps else far | np.isnan(values)


def _finite(name: str, values: Array) -> Array:
    if np.any(np.abs(values) > LARGEST_VALUE):
        raise InputError(f"Column {name!r} holds infinity, or values beyond {LARGEST_VALUE:g}. Rescale it.")
    return values


@dataclass(frozen=True)
class Encoding:
    """How X becomes the matrix that the kernel sees. A fitted estimator has one as `encoding_`.

    Each of X's columns keeps its position, and any further indicators and markers come after them all. So a column's
    number in a kernel doesn't depend on which categories or gaps the training rows happen to have.

    Attributes
    ----------
    columns : list of Column
        One for each of X's, with its `name`, its `kind` and the `positions` of its encoded columns.
    names : list of str
        The encoded columns' names, such as "age", "age is missing" and "colour=red". No two are the same.

    Examples
    --------
    >>> frame = pd.DataFrame({"age": [30, None, 50], "smokes": ["no", "yes", "no"]})
    >>> Encoding.fit(frame, ["age", "smokes"]).names
    ['age', 'smokes=yes', 'age is missing']
    """

    columns: list[Column]

    @classmethod
    def fit(cls, table: pd.DataFrame, names: Sequence[str], codes: bool = False) -> Self:
        """The encoding of a training table, whose columns are given these names.

        With `codes`, a category with too many levels for indicators becomes one column, for a `Categorical` kernel.
        """
        columns = []
        width = len(names)
        for position, (name, (_, cells)) in enumerate(zip(names, table.items())):
            column = Column.fit(name, cells, codes)
            further = len(column.labels()) - 1
            columns.append(replace(column, positions=[position, *range(width, width + further)]))
            width += further
        indicators = sum(len(column.marked) for column in columns)
        if indicators > MOST_INDICATORS:
            raise InputError(
                f"The categories make {indicators:,} columns, and the limit is {MOST_INDICATORS:,}. Drop some."
            )
        return cls(columns)

    @cached_property
    def names(self) -> list[str]:
        """The encoded columns' names. One that is taken, by a column of X above all, gains a number."""
        taken = {column.name for column in self.columns}
        names = {}
        for column in self.columns:
            for position, label in zip(column.positions, column.labels()):
                name = label
                copies = 1
                while label != column.name and name in taken:
                    copies += 1
                    name = f"{label} ({copies})"
                taken.add(name)
                names[position] = name
        return [names[position] for position in sorted(names)]

    @cached_property
    def is_identity(self) -> bool:
        """Whether an array of finite floats is its own encoding."""
        return not any(column.kind == "category" or column.has_gaps for column in self.columns)

    def encode(self, table: pd.DataFrame) -> Array:
        """The matrix (rows, len(names)) for a table with the training table's columns, in their order."""
        encoded = np.empty((len(table), len(self.names)))
        for column, (_, cells) in zip(self.columns, table.items()):
            encoded[:, column.positions] = column.encode(cells)
        return encoded

    def positions(self, chosen: Sequence[int | str]) -> list[int]:
        """The encoded columns that a kernel's `columns` mean. A category's name or number is all its indicators."""
        positions: list[int] = []
        for choice in chosen:
            positions += self._named(choice) if isinstance(choice, str) else self._numbered(choice, chosen)
        return positions

    def _named(self, name: str) -> list[int]:
        for column in self.columns:
            if column.name == name:
                return column.positions if column.kind == "category" else column.positions[:1]
        if name not in self.names:
            raise unknown("column", name, dict.fromkeys([*(column.name for column in self.columns), *self.names]))
        return [self.names.index(name)]

    def _numbered(self, position: int, chosen: Sequence[int | str]) -> list[int]:
        """A fitted kernel lists a category's indicators itself, and is left as it is."""
        for column in self.columns:
            first, *further = column.positions
            if column.kind == "category" and first == position and set(further).isdisjoint(chosen):
                return column.positions
        return [position]
