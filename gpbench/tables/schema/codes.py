"""Numbers that stand for a missing value, such as -99.99, -999 or -200.

A code is spelt like one, and lies at one end of its column, apart from the rest. Where that is beyond doubt it is
treated as missing. Where it could be a real value, the user is asked.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError

NINES = re.compile(r"-?9(\.?9)+")
OTHER_CODES = re.compile(r"-[1-9]0{2,}|-9|-?99+[78]|-([78])\1{2,}|-3276[78]|-999\.25")
# Other round numbers, such as -100 or -500, are too often real.
USUAL_CODES = re.compile(r"-200|-99+[78]|-([78])\1{2,}|-3276[78]|-999\.25")
FILL_VALUES = re.compile(r"-?(1e\+[23]\d|9\.96921e\+36|3\.40282\d?e\+38)")  # of netCDF and of rasters
MOST_CODES = 3  # at each end of a column


@dataclass(frozen=True)
class Suspect:
    """A value that stands apart from its column and is spelt like a code."""

    column: str
    code: float
    rows: int
    certain: bool


def _is_spelt_like_a_code(value: float) -> bool:
    return any(pattern.fullmatch(f"{value:.7g}") for pattern in (NINES, OTHER_CODES, FILL_VALUES))


def _judge(name: str, code: float, rows: int, rest: Array) -> Suspect | None:
    """`rest` are the column's other distinct values, from the nearest to the farthest."""
    gap = abs(rest[0] - code)
    spread = abs(rest[-1] - rest[0])
    near_spread = abs(rest[min(max(len(rest) // 10, 4), len(rest) - 1)] - rest[0])
    nines = bool(NINES.fullmatch(f"{code:.7g}"))
    if FILL_VALUES.fullmatch(f"{code:.7g}"):
        return Suspect(name, code, rows, certain=True) if abs(code) > 1e10 * np.abs(rest).max() else None
    if code > 0:  # prices and percentages end in nines too, so these are never certain
        apart = gap > (2 if rows > 1 else 8) * spread
        return Suspect(name, code, rows, certain=False) if apart else None
    only_negative = rest[0] >= 0
    if rows > 1:
        apart = gap > spread or (only_negative and (nines or gap > near_spread)) or gap > 4 * near_spread + spread / 2
    else:
        apart = gap > 2 * spread or (only_negative and nines and gap > near_spread)
    if not apart:
        return None
    usual = nines or bool(USUAL_CODES.fullmatch(f"{code:.7g}"))
    return Suspect(name, code, rows, certain=(nines and code <= -99) or (usual and only_negative and rows > 1))


def _suspects(name: str, values: Array) -> list[Suspect]:
    if not any(_is_spelt_like_a_code(end.reduce(values)) for end in (np.fmin, np.fmax)):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    found: list[Suspect] = []
    for side in (-1, 1):
        ends = 0
        while ends < min(MOST_CODES, len(distinct) - 2):
            if np.sign(distinct[ends]) != side or not _is_spelt_like_a_code(distinct[ends]):
                break
            ends += 1
        # Codes come in families, such as -999 and -99, and all of a family must be apart from what is left.
        for size in range(ends, 0, -1):
            family = [_judge(name, float(distinct[i]), int(counts[i]), distinct[size:]) for i in range(size)]
            if all(family):
                found += filter(None, family)
                distinct = distinct[size:]
                counts = counts[size:]
                break
        distinct = distinct[::-1]
        counts = counts[::-1]
    return found


def find(columns: dict[str, Array], notes: list[str]) -> dict[str, tuple[float, ...]]:
    """The codes of each column of numbers. A negative code that recurs in several columns is certain too."""
    suspects = [suspect for name, values in columns.items() for suspect in _suspects(name, values)]
    recurring = Counter(suspect.code for suspect in suspects if suspect.code < 0 and suspect.rows > 1)
    certain = {suspect.code for suspect in suspects if suspect.certain or recurring[suspect.code] > 1}
    for suspect in suspects:
        if suspect.code not in certain:
            rows = "one row" if suspect.rows == 1 else f"{suspect.rows:,} rows"
            raise InputError(
                f"In column {suspect.column!r}, {suspect.code:g} ({rows}) stands far from the other values. If it "
                f"means a missing value, add --missing {suspect.code:g}. If it is real, add --missing none."
            )
    codes = {}
    apart = {(suspect.column, suspect.code) for suspect in suspects}
    for name, values in columns.items():
        # The table's codes hold too wherever nothing else is negative, in the rows to come as well.
        never_negative = bool(certain) and not np.any(values[~np.isin(values, list(certain))] < 0)
        codes[name] = tuple(code for code in sorted(certain) if never_negative or (name, code) in apart)
        for code in codes[name]:
            if rows_with := np.sum(values == code):
                notes.append(
                    f"In {name!r}, took {code:g} for a missing value, in {rows_with:,} of {len(values):,} rows "
                    "(--missing none overrides)."
                )
    return codes
