"""Splitting a table for cross-validation, so that no fold is tested on what it has seen."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.dataset import Dataset
from gpbench.tables.schema.cells import listed

FEWEST_TIMES = 4
USUAL_FOLDS = 5
FEWER_FOLDS = 3
MANY_ROWS = 5000  # above which a third of them is enough to test on
MANY_EVENTS = 300  # and the same for the rows outside the commonest class
MOST_STRATIFIED_GROUPS = 5000  # beyond which scikit-learn's stratified split of groups is slow


class Fold(NamedTuple):
    """The positions of the rows to train on, and of those to test on."""

    train: Array
    test: Array


def make_folds(data: Dataset, count: int | None, seed: int) -> list[Fold]:
    """At most `count` folds, or as many as suit the table. How the rows were split is added to the data's notes."""
    usual = FEWER_FOLDS if len(data.y) > MANY_ROWS else USUAL_FOLDS
    if "time" in data.extras:
        folds = _later_rows(data, count or usual)
    elif count is None and _one_split_is_enough(data):
        folds = _one_split(data, seed)
    else:
        folds, reason = _shuffled(data, count or usual, seed)
        data.notes.append(f"{len(folds)} shuffled folds{reason}.")
    if data.classes and any(len(np.unique(data.y[fold.train])) < 2 for fold in folds):
        raise InputError("One fold would train on a single class. Add rows of the rarer class, or split another way.")
    return folds


def _one_split_is_enough(data: Dataset) -> bool:
    if len(data.y) <= MANY_ROWS or "group" in data.extras:
        return False
    return not data.classes or len(data.y) - np.bincount(data.y).max() >= MANY_EVENTS


def _one_split(data: Dataset, seed: int) -> list[Fold]:
    """Folds that divide a third of the rows and all train on the rest, so that each model is fitted once."""
    slices, reason = _shuffled(data, FEWER_FOLDS * USUAL_FOLDS, seed)
    tests = [fold.test for fold in slices[:USUAL_FOLDS]]
    train = np.setdiff1d(np.arange(len(data.y)), np.concatenate(tests))
    data.notes.append(
        f"One third of the rows is held out (--folds overrides), and scored in {len(tests)} parts{reason}."
    )
    return [Fold(train, test) for test in tests]


def _later_rows(data: Dataset, count: int) -> list[Fold]:
    distinct, times = np.unique(data.extras["time"], return_inverse=True)
    if len(distinct) < FEWEST_TIMES:
        raise InputError(f"--time needs at least {FEWEST_TIMES} different times.")
    later_half = np.arange(len(distinct) // 2, len(distinct))
    periods = [period for period in np.array_split(later_half, count) if len(period)]
    data.notes.append(
        f"{len(periods)} folds cover the later half of the times, each trained on all the rows before it."
    )
    return [Fold(np.flatnonzero(times < period[0]), np.flatnonzero(np.isin(times, period))) for period in periods]


def _groups(data: Dataset, count: int) -> tuple[Array | None, str]:
    """Each row's group number, if some rows must stay together, and the end of a sentence that says why."""
    if "group" in data.extras:
        groups, names = pd.factorize(data.extras["group"])
        if len(names) < 2:
            raise InputError("--group needs at least 2 different groups.")
        return groups, ", which keep each group together"
    alike, _ = pd.factorize(pd.util.hash_pandas_object(data.inputs, index=False))
    repeats = int(pd.DataFrame({"inputs": alike, "y": data.y}).duplicated().sum())
    if not repeats:
        return None, ""
    # Where inputs take only a few values, repeats are expected, and new rows will repeat them too.
    if alike.max() < max(2 * count, len(alike) / 5):
        return None, f". The {repeats:,} repeated rows count as separate cases, since the inputs take few values"
    return alike, f", which keep rows with equal inputs together, since there are duplicates ({repeats:,})"


def _testable_rows(data: Dataset) -> Array:
    """All but those that are alone in their class."""
    if not data.classes:
        return np.arange(len(data.y))
    lone = np.flatnonzero(np.bincount(data.y) == 1)
    if len(lone):
        names = listed(data.classes[label] for label in lone)
        data.notes.append(f"Classes with one row are trained on but never tested: {names}.")
    return np.flatnonzero(~np.isin(data.y, lone))


def _shuffled(data: Dataset, count: int, seed: int) -> tuple[list[Fold], str]:
    """The folds, and the end of a sentence about the rows that they keep together."""
    groups, reason = _groups(data, count)
    rows = _testable_rows(data)
    largest_stratum = int(np.bincount(data.y).max()) if data.classes else len(rows)
    if largest_stratum < 2:
        raise InputError("Every class has just one row, so none can be tested.")
    count = min(count, largest_stratum)
    if groups is None:
        splitter = StratifiedKFold if data.classes else KFold
    else:
        count = min(count, int(groups.max()) + 1)
        splitter = StratifiedGroupKFold if data.classes and groups.max() < MOST_STRATIFIED_GROUPS else GroupKFold
        groups = groups[rows]
    with warnings.catch_warnings(action="ignore"):  # about classes with fewer rows than folds
        splits = splitter(count, shuffle=True, random_state=seed).split(rows, data.y[rows], groups)
        tests = [rows[test] for _, test in splits if len(test)]
    return [Fold(np.setdiff1d(np.arange(len(data.y)), test), test) for test in tests], reason
