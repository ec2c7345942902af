"""Columns that identify rows, and columns that seem to hold the target's known errors."""

import re

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.tables.schema.cells import Cells

ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|rownames)|.*[a-z]I[dD]")
COUNTER_NAME = re.compile(r"index|row[ _]?(no|number)?|unnamed:? \d+", re.I)
ERROR_WORDS = {"e", "err", "error", "errors", "sd", "se", "sem", "std", "stdev", "sigma", "unc", "uncertainty"}
FEWEST_IDS = 10  # an ID with fewer values, which repeat, is a category like any other
MOST_REPEATED = 0.9


def is_named_like_an_id(name: str) -> bool:
    """Whether the name is that of an ID or of a row counter."""
    return bool(ID_NAME.fullmatch(name) or COUNTER_NAME.fullmatch(name))


def is_id(cells: Cells, numbers: Array) -> bool:
    """Whether both the name and the cells say so. `numbers` has each row's number, or NaN if it has none."""
    known = numbers[np.isfinite(numbers)]
    if np.any(np.floor(known) < known):
        return False
    if COUNTER_NAME.fullmatch(cells.name):
        if len(known) < len(numbers):
            return False
        # Rows may have been removed from a counted table, or shuffled, but a measurement does neither exactly.
        steps = np.diff(np.sort(known))
        is_unnamed = cells.name.lower().startswith("unnamed")
        return bool(np.all(steps > 0) and (is_unnamed or np.mean(steps == 1) > 0.6))
    fewest = min(FEWEST_IDS, len(cells.column))
    return cells.column.iloc[:1000].nunique() >= fewest or cells.column.nunique() >= fewest  # the top usually tells


def are_labels(categories: pd.Categorical) -> bool:
    """Whether nearly every row has its own category, from which nothing can be learned about another row."""
    return len(categories.unique()) > max(20, MOST_REPEATED * len(categories))


def repeats(column: pd.Series) -> bool:
    """Whether an ID names subjects that have several rows."""
    return bool(FEWEST_IDS <= column.nunique() < MOST_REPEATED * column.count())


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def seem_to_be_errors(name: str, values: Array, target: str, y: Array) -> bool:
    """Whether the column is positive, and named for the target's error or, with no names, small and just after it."""
    if not np.all(values[~np.isnan(values)] > 0):
        return False
    if name.isdigit() and target.isdigit():
        return int(name) == int(target) + 1 and bool(np.nanmedian(values) < y.std() and np.nanmax(values) % 1)
    own_words = _words(name) - _words(target)
    joined = name.casefold().replace(target.casefold(), "", 1)
    return joined in {*ERROR_WORDS, "d"} - {name.casefold()} or bool(own_words and own_words <= ERROR_WORDS - {"e"})
