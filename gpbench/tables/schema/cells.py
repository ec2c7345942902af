"""A column as its distinct cells, so that each is read once, and columns of categories."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias, get_args

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.estimators.columns import DAY, TypedKind, days_since_1970, typed_value
from gpbench.tables.reading.shape import SPREADSHEET_ERRORS

Kind: TypeAlias = TypedKind
KINDS: tuple[Kind, ...] = get_args(Kind)

MISSING = frozenset({"", "na", "n/a", "nan", "null", "?", "<na>", "nat", *SPREADSHEET_ERRORS})
MISSING_MEASUREMENT = MISSING | {"none", "-", "–", "—", "--", ".", "..", "..."}  # which could be categories
SAMPLED_TEXTS = 200


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted."""
    quoted = [repr(name) for name in names]
    shown = ", ".join(quoted[:most])
    return f"{shown} and {len(quoted) - most} more" if len(quoted) > most else shown


def label(value: object) -> str:
    """A cell as text, in one Unicode form and without spare spaces. The number 4.0 is "4"."""
    if isinstance(value, float | np.floating):
        return f"{value:.15g}"
    return unicodedata.normalize("NFC", " ".join(str(value).split()))


def _are_tidy_texts(cells: list[str], absent: frozenset[str]) -> bool:
    """Whether all are text that `label` would leave alone, and none is missing. This spares a long column a loop."""
    try:
        joined = " ".join(cells)
    except TypeError:
        return False
    if not (joined.isascii() and joined.isprintable()) or "  " in joined or joined != joined.strip():
        return False
    return min(map(len, cells), default=0) > max(map(len, absent)) or absent.isdisjoint(map(str.lower, cells))


@dataclass(frozen=True)
class Cells:
    """A column, as its distinct cells. Those that are missing, being empty or a word that says so, are left out.

    Attributes
    ----------
    column : Series
        As it came from the reader.
    positions : array of int, (rows,)
        Each row's place in `texts` followed by `typed`, or -1 if it is missing.
    texts : list of str
        The cells that are text.
    typed : array of float
        The cells that came as numbers or times.
    typed_kinds : array of int
        The place in `KINDS` of the kind of each of those.
    factors : tuple or None
        What `pandas.factorize` made of the column, if it was needed.
    """

    column: pd.Series
    positions: Array
    texts: list[str]
    typed: Array
    typed_kinds: Array
    factors: tuple[Array, pd.Index] | None = None

    @classmethod
    def of(cls, column: pd.Series, missing: Sequence[str] = ()) -> Self:
        """The cells of a column, where `missing` are the user's own words for no value."""
        if column.dtype.kind in "iufMm":
            return cls._of_one_type(column)
        codes, uniques = pd.factorize(column)
        absent = MISSING_MEASUREMENT | {label(word).casefold() for word in missing}
        distinct = uniques.tolist()
        if _are_tidy_texts(distinct, absent):
            return cls(column, codes, distinct, np.empty(0), np.empty(0, dtype=np.int8), (codes, uniques))
        texts: dict[int, str] = {}
        typed: dict[int, tuple[Kind, float]] = {}
        for code, value in enumerate(distinct):
            if not isinstance(value, str) and (measured := typed_value(value))[0] != "text":
                typed[code] = measured
            elif (text := label(value)).casefold() not in absent:
                texts[code] = text
        places = np.full(len(uniques) + 1, -1)
        places[[*texts, *typed]] = np.arange(len(texts) + len(typed))
        values = np.array([value for _, value in typed.values()], dtype=float)
        kinds = np.array([KINDS.index(kind) for kind, _ in typed.values()], dtype=np.int8)
        return cls(column, places[codes], list(texts.values()), values, kinds, (codes, uniques))

    @classmethod
    def _of_one_type(cls, column: pd.Series) -> Self:
        """Such cells need no reading, so finding the distinct ones would save nothing."""
        kind: Kind
        if column.dtype.kind == "M":
            kind = "date"
            values = days_since_1970(pd.DatetimeIndex(column))
        elif column.dtype.kind == "m":
            kind = "duration"
            values = pd.TimedeltaIndex(column).to_numpy() / DAY
        else:
            kind = "number"
            values = column.to_numpy(float, na_value=np.nan)
        known = ~np.isnan(values)
        if known.all():
            positions = np.arange(len(values))
        else:
            positions = np.where(known, np.cumsum(known) - 1, -1)
            values = values[known]
        return cls(column, positions, [], values, np.full(len(values), KINDS.index(kind), dtype=np.int8))

    @property
    def name(self) -> str:
        """The column's name."""
        return str(self.column.name)

    @property
    def sample(self) -> list[str]:
        """A few of the distinct texts, from all parts of the column."""
        return self.texts[:: len(self.texts) // SAMPLED_TEXTS + 1]

    @cached_property
    def counts(self) -> Array:
        """The number of rows that have each distinct cell."""
        return np.bincount(self.positions + 1, minlength=len(self.texts) + len(self.typed) + 1)[1:]

    def typed_as(self, kind: Kind) -> Array:
        """Whether each of the typed cells is of this kind."""
        return self.typed_kinds == KINDS.index(kind)

    def by_row(self, values: Array) -> Array:
        """Each row's value, given each distinct cell's."""
        if self.factors is None and len(values) == len(self.positions):
            return values
        return np.append(values, np.nan)[self.positions]

    def _first_row(self, position: int) -> int:
        return int(np.argmax(self.positions == position))

    def shown(self, position: int) -> str:
        """The start of this distinct cell, as text."""
        return label(self.column.iloc[self._first_row(position)])[:60]

    def locate(self, position: int) -> str:
        """Words that name the first row with this distinct cell, and what it holds."""
        return f"row {self.column.index[self._first_row(position)]} has {self.shown(position)!r}"

    def categories(self, missing: Sequence[str] = ()) -> pd.Categorical:
        """Each row's category, which is "" where it is missing."""
        codes, uniques = self.factors or pd.factorize(self.column)
        absent = MISSING | {label(word).casefold() for word in missing}
        texts = ["" if text.casefold() in absent else text for text in map(label, uniques.tolist())]
        return _merged(codes, [*texts, ""] if np.any(codes < 0) else texts)


def _merged(codes: Array, texts: list[str]) -> pd.Categorical:
    """The categories `texts[codes]`, where some of the texts may be alike."""
    places, distinct = pd.factorize(np.array(texts, dtype=object))
    return pd.Categorical.from_codes(places[codes], pd.Index(distinct, dtype=object))


def _is_a_code(text: str) -> bool:
    """Whether letter case could be the point, as in the genotypes Aa and AaBb."""
    short = sum(map(str.isalpha, text)) <= 2 and text.casefold() not in ("no", "y", "n", "m", "f", "t", "ok")
    return short or bool(re.fullmatch(r"([A-Z][a-z]){2,}", text))


def in_one_case(name: str, values: pd.Categorical, notes: list[str]) -> pd.Categorical:
    """Categories that differ only in letter case take the commonest spelling, unless they look like codes."""
    commonest: dict[str, str] = {}
    changes = {}
    for text in values.value_counts().sort_values(ascending=False, kind="stable").index:
        usual = commonest.setdefault(text.casefold(), text)
        if usual != text:
            changes[text] = usual
    if not changes:
        return values
    for text, usual in changes.items():
        if _is_a_code(text) or _is_a_code(usual):
            notes.append(f"In {name!r}, kept {text!r} and {usual!r} apart. If they are one, spell them alike.")
            return values
    notes.append(f"In {name!r}, ignored letter case, as in {text!r} for {usual!r} (--categorical overrides).")
    return _merged(values.codes, [changes.get(text, text) for text in values.categories])
