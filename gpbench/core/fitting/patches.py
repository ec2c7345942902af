"""Structure that a fit has missed because it shows only in a few inputs together, such as the month and the day."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from gpbench.core.inference.posterior import Residuals
from gpbench.core.numerics.linalg import Array

BINS = (6, 32)  # along each input
PAIRED_INPUTS = 16  # the most of which every pair is tried
PLAIN = 5.0  # standard errors
FEWEST_ROWS = 150


class Patches(NamedTuple):
    """A grid over some inputs, and by how many standard errors the residuals in one cell are alike."""

    score: float
    columns: tuple[int, ...]
    bins: int


def agreement(cells: Array, errors: Array) -> float:
    """Σ e_i e_j over the pairs of rows that share a cell, divided by its sd if the signs were random."""
    squares = errors**2
    products = np.sum(np.bincount(cells, errors) ** 2) - squares.sum()
    variance = 2 * (np.sum(np.bincount(cells, squares) ** 2) - np.sum(squares**2))
    return float(products / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _binned(values: Array, bins: int) -> Array:
    """Each value has a bin of its own if there are few enough. Otherwise the bins are equally full."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= bins:
        return codes
    return ((np.cumsum(counts) - counts) * bins // len(values))[codes]


def _best_patches(X: Array, errors: Array, columns: list[int], bins: int) -> Patches:
    codes = {column: _binned(X[:, column], bins) for column in columns}

    def scored(chosen: tuple[int, ...]) -> Patches:
        cells = np.ravel_multi_index([codes[column] for column in chosen], [bins] * len(chosen))
        return Patches(agreement(cells, errors), chosen, bins)

    singles = sorted((scored((column,)) for column in columns), reverse=True)
    paired = [single.columns[0] for single in singles[:PAIRED_INPUTS]]
    best = max([singles[0], *map(scored, combinations(paired, 2))])
    return max([best, *(scored((*best.columns, column)) for column in paired if column not in best.columns)])


def missed_patches(residuals: Residuals, columns: list[int]) -> Patches | None:
    """The grid over up to three of these inputs whose cells' residuals agree most, if they plainly do."""
    X, errors = residuals
    if len(X) < FEWEST_ROWS:
        return None
    ranks = np.argsort(np.argsort(errors)) / (len(errors) - 1) - 0.5  # so that heavy tails hide nothing
    best = max(_best_patches(X, ranks, columns, bins) for bins in BINS)
    return best if best.score > PLAIN else None
