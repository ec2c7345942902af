"""Where a search starts. The evidence has several peaks, and the start decides which one is climbed."""

from itertools import product

import numpy as np

from gpbench.core.fitting.objective import C, Inference, L
from gpbench.core.likelihoods.base import Rows
from gpbench.core.numerics.linalg import Array

REACHES = (1.0, 0.3, 0.1, 0.03, 0.01)  # of the inputs' extent
NOISE_SHARES = (0.1, 0.8, 0.001)  # of the target's variance
TRIAL_ROWS = 300


def best_start(infer: Inference[C, L], kernel: C, likelihood: L, X: Array, y: Array, variance: float) -> tuple[C, L]:
    """The model with its unset values at whichever of a few sizes has the highest evidence."""
    rows: Rows = slice(None)
    if X.shape[1] <= 2:
        sizes = product(REACHES, NOISE_SHARES)
    else:  # points are too far apart to show fine structure
        sizes = product(REACHES[:2] if X.shape[1] <= 10 else REACHES[:1], NOISE_SHARES[:1])
        rows = np.random.default_rng(0).permutation(len(X))[:TRIAL_ROWS]
    starts = {}
    for reach, share in sizes:
        start = kernel.initialised(X, variance, reach)
        noise = likelihood.initialised(variance, share)
        starts[*start.theta, *noise.theta] = (start, noise)
    if len(starts) == 1:
        return starts.popitem()[1]
    return max(starts.values(), key=lambda model: infer(model[0], model[1].at(rows), X[rows], y[rows]).log_evidence)


def unexplained_inputs(X: Array, residuals: Array) -> Array:
    """Whether neighbours along each input have residuals that are alike, by four standard errors or more."""
    shuffle = np.random.default_rng(0).permutation(len(X))  # so that equal inputs aren't left in the file's order
    residuals = (residuals - residuals.mean(axis=0))[shuffle].reshape(len(X), -1)
    ordered = residuals[np.argsort(X[shuffle], axis=0, kind="stable")]
    return np.sum(ordered[1:] * ordered[:-1], axis=(0, 2)) * np.sqrt(len(X)) > 4 * np.sum(residuals**2)


def short_start(kernel: C, X: Array, variance: float, residuals: Array) -> Array | None:
    """The kernel's `theta` with a short ℓ on each input along which the residuals still vary smoothly.

    Among many inputs, fine structure along one is found only from such a start. None if it would be nothing new.
    """
    missed = unexplained_inputs(X, residuals)
    if not missed.any():
        return None
    narrowed = X * np.where(missed, 0.2 / np.sqrt(X.shape[1]), 1)
    short = kernel.initialised(narrowed, variance).theta
    return None if np.allclose(short, kernel.initialised(X, variance).theta) else short
