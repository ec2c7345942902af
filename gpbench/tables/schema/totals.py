"""Rows of totals, which are told from data by their labels and by adding up."""

import re

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.schema import kinds
from gpbench.tables.schema.cells import Cells
from gpbench.tables.schema.numbers import Mark

WORDS = r"(?:sub-?|grand )?totals?|totale|totaal|sum|summe|gesamt|(?:zwischen|gesamt)summe|ergebnis|average|mean"
LABEL = re.compile(rf"\b(?:{WORDS})\b", re.I)
BARE_LABEL = re.compile(r"(sub-?|grand )?(totals?|sum):?", re.I)
TOLERANCE = 1e-3  # for totals of values that were rounded


def _rows_with(pattern: re.Pattern[str], columns: list[Cells]) -> Array:
    found = np.zeros(len(columns[0].column), dtype=bool)
    for cells in columns:
        joined = "\n".join(cells.texts).lower()
        if any(stem in joined for stem in ("tota", "sum", "gesamt", "ergebnis", "average", "mean")):
            match = pattern.fullmatch if pattern is BARE_LABEL else pattern.search
            found |= np.isin(cells.positions, [place for place, text in enumerate(cells.texts) if match(text)])
    return found


def _adds_up(row: Array, parts: Array, with_means: bool) -> bool:
    """Whether most of the row's numbers, (columns,), are the sums or the means of those of `parts`, (rows, columns)."""
    filled = ~np.isnan(row) & ~np.isnan(parts).all(axis=0) & (row != 0)
    if not filled.any():
        return False
    sums = np.isclose(row[filled], np.nansum(parts[:, filled], axis=0), TOLERANCE, 0)
    means = np.isclose(row[filled], np.nanmean(parts[:, filled], axis=0), TOLERANCE, 0)
    varying = np.nanmax(parts[:, filled], axis=0) > np.nanmin(parts[:, filled], axis=0)
    if len(parts) == 1:
        return bool(sums.all())
    return bool((sums.any() or (with_means and np.any(means & varying))) and np.mean(sums | means) >= 0.5)


def _confirmed(candidates: Array, table: Array, with_means: bool) -> Array:
    """Those candidates that add up the data just above them, just below them, or in the whole table."""
    positions = np.flatnonzero(candidates)
    bounds = [-1, *positions, len(table)]
    data = table[~candidates]
    confirmed = np.zeros_like(candidates)
    for before, position, after in zip(bounds, bounds[1:], bounds[2:]):
        groups = [table[before + 1 : position], table[position + 1 : after]]
        if position == 0 or not len(groups[0]) or not len(groups[1]):
            groups.append(data)
        confirmed[position] = any(_adds_up(table[position], parts, with_means) for parts in groups if len(parts))
    return confirmed


def _unlabelled(columns: list[Cells], target: Array) -> Array:
    """Rows that are the last or have empty cells, and whose target is well beyond all the others'."""
    open_to_doubt = np.any([cells.positions < 0 for cells in columns], axis=0)
    open_to_doubt[-1] = True
    others = np.abs(target[~open_to_doubt & ~np.isnan(target)])
    if len(others) < 5:
        return np.zeros(len(target), dtype=bool)
    return open_to_doubt & (np.abs(target) > 2 * others.max())


def find(columns: list[Cells], target: Array, mark: Mark, rows: pd.Index) -> Array:
    """Whether each row is a total. A label alone isn't enough, since a firm or a category may be called Total."""
    labelled = _rows_with(LABEL, columns)
    unlabelled = _unlabelled(columns, target) & ~labelled
    candidates = labelled | unlabelled
    if not candidates.any() or candidates.all():
        return np.zeros(len(rows), dtype=bool)
    table = np.column_stack([kinds.as_numbers(cells, mark) for cells in columns])
    totals = _confirmed(candidates, table, with_means=True)
    if totals[labelled].sum() < labelled.sum() / 2:  # what matches there are, are by chance
        totals[:-1] &= ~labelled[:-1]
    if np.any(totals & unlabelled):
        totals &= labelled | _confirmed(candidates, target[:, None], with_means=False)
    bare = _rows_with(BARE_LABEL, columns)
    doubtful = bare & ~totals
    if doubtful.any() and (np.any(bare & totals) or (doubtful[-1] and bare.sum() == 1)):
        raise InputError(f"Row {rows[doubtful.argmax()]} looks like a row of totals. Delete it, or change its label.")
    return totals
