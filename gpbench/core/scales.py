"""The natural size of each column of data, from which hyperparameters start."""

import numpy as np

from gpbench.core.numerics.linalg import Array

SORTED_ROWS = 2000  # enough to find a column's usual range


def column_spread(X: Array) -> Array:
    """Each column's sd, exactly 0 for a constant one. A few wild values, such as 9999 for "unknown", can't swamp it."""
    spread = (X - X[0]).std(axis=0)
    ordered = np.sort(X[:: len(X) // SORTED_ROWS + 1], axis=0)
    wild = len(ordered) // 50 + 1 if len(ordered) >= 10 else 0
    low = ordered[wild]
    high = ordered[-1 - wild]
    tame = (ordered.clip(low, high) - low).std(axis=0)
    return np.where(tame > 0, np.minimum(spread, 3 * tame), spread)


def tamed(values: Array) -> Array:
    """The values, with any of the few most extreme drawn in to within the others' range of those others."""
    wild = len(values) // 50 + 1 if len(values) >= 8 else 0
    low, high = np.partition(values, [wild, -1 - wild])[[wild, -1 - wild]]
    return values.clip(2 * low - high, 2 * high - low) if low < high else values


def column_units(X: Array) -> Array:
    """Each column's sd. A constant column, which has none, is measured by its size."""
    spread = column_spread(X)
    size = np.where(X[0] == 0, 1.0, np.abs(X[0]))
    return np.where(spread > 0, spread, size)


def comparable_units(X: Array) -> Array:
    """As `column_units`, but a column of two values is measured by half their gap, however rare one of them is."""
    low = X.min(axis=0)
    high = X.max(axis=0)
    two_valued = np.all((low == X) | (high == X), axis=0) & (low < high)
    return np.where(two_valued, (high - low) / 2, column_units(X))
