"""Rows of totals, which are told from data by their labels and by adding up."""

import re
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.schema import kinds
from gpbench.tables.schema.cells import Cells
from gpbench.tables.schema.numbers import Mark

WORDS = ("total", "totale", "totaal", "sum", "summe", "gesamt", "ergebnis", "average", "mean")
LABEL = re.compile(rf"\b(sub-?|grand ?|zwischen|gesamt)?({'|'.join(WORDS)})s?\b", re.I)
BARE_LABEL = re.compile(rf"^{LABEL.pattern}:?$", re.I)
SUM_TOLERANCE = 1e-3  # since the parts and their totals may have been rounded
MEAN_TOLERANCE = 1e-2
MOST_FAILURES = 100  # labels that fail to add up, before any does, until they are taken for a category


class Parts(NamedTuple):
    """What some rows come to in each column. It is NaN where they have no number, or for a mean no spread."""

    rows: int
    sums: Array
    means: Array

    @classmethod
    def of(cls, table: Array) -> Self:
        """The sums and means of these numbers, (rows, columns)."""
        counts = np.sum(~np.isnan(table), axis=0)
        sums = np.where(counts > 0, np.nansum(table, axis=0), np.nan)
        varying = np.fmax.reduce(table, initial=-np.inf) > np.fmin.reduce(table, initial=np.inf)
        return cls(len(table), sums, np.where(varying, sums / np.maximum(counts, 1), np.nan))

    def come_to(self, row: Array, exactly: bool) -> bool:
        """Whether all the row's numbers are the sums, or if not `exactly`, half of them are the sums or the means."""
        filled = ~np.isnan(row) & ~np.isnan(self.sums) & (row != 0)
        if not filled.any():
            return False
        sums = np.isclose(row, self.sums, SUM_TOLERANCE, 0)[filled]
        if exactly or self.rows == 1:
            return bool(sums.all())
        means = np.isclose(row, self.means, MEAN_TOLERANCE, 0)[filled]
        return bool(np.mean(sums | means) >= 0.5)


def _rows_with(pattern: re.Pattern[str], columns: list[Cells]) -> Array:
    found = np.zeros(len(columns[0].column), dtype=bool)
    for cells in columns:
        joined = "\n".join(cells.texts).lower()
        if any(word in joined for word in WORDS):
            places = [place for place, text in enumerate(cells.texts) if pattern.search(text)]
            found |= np.isin(cells.positions, places)
    return found


def _confirmed(candidates: Array, columns: list[Cells], mark: Mark, exactly: bool) -> Array:
    """Those candidates that add up the data just above them, just below them, or in the whole table."""
    confirmed = np.zeros_like(candidates)
    if not candidates.any():
        return confirmed
    table = np.column_stack([kinds.as_numbers(cells, mark) for cells in columns])
    table[np.isinf(table)] = np.nan
    whole = Parts.of(table[~candidates])
    bounds = [-1, *np.flatnonzero(candidates), len(table)]
    for count, (before, position, after) in enumerate(zip(bounds, bounds[1:], bounds[2:])):
        groups = (Parts.of(table[before + 1 : position]), Parts.of(table[position + 1 : after]), whole)
        confirmed[position] = any(parts.come_to(table[position], exactly) for parts in groups)
        if count == MOST_FAILURES and not confirmed.any():
            break
    return confirmed


def _are_beyond_the_rest(rows: Array, target: Array) -> Array:
    """Those of the rows whose target is larger than that of any row outside them."""
    rest = np.abs(target[~rows & ~np.isnan(target)])
    return rows & (np.abs(target) > (rest.max() if len(rest) >= 5 else np.inf))


def find(columns: list[Cells], target: Array, mark: Mark, rows: pd.Index) -> Array:
    """Whether each row is a total. A label alone isn't enough, since a firm or a category may be called Total."""
    labelled = _rows_with(LABEL, columns)
    totals = _confirmed(labelled, columns, mark, exactly=False)
    bare = _rows_with(BARE_LABEL, columns) if labelled.any() else labelled
    if totals.sum() < labelled.sum() / 2:  # such matches are by chance
        totals[:-1] = False
        totals &= bare
    if totals[:-1].any():
        doubtful = (bare | _are_beyond_the_rest(labelled, target)) & ~totals
    elif (bare[-1] and bare.sum() == 1) or np.array_equal(_are_beyond_the_rest(labelled, target), labelled):
        doubtful = (bare if bare.any() else labelled & (labelled.sum() > 1)) & ~totals
    else:
        doubtful = np.zeros_like(totals)
    if doubtful.any():
        raise InputError(f"Row {rows[doubtful.argmax()]} looks like a row of totals. Delete it, or change its label.")
    if totals.any():
        return totals
    # A total with no label is the last row, or has empty cells.
    suspects = np.any([cells.positions < 0 for cells in columns], axis=0)
    suspects[-1] = True
    return _confirmed(_are_beyond_the_rest(suspects, target), columns, mark, exactly=True)
