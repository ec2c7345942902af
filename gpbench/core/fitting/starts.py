"""Where a search starts. The evidence has several peaks, and the start decides which one is climbed."""

from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from gpbench.core.fitting.objective import C, Inference, L
from gpbench.core.fitting.priors import Prior
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods.base import Rows
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import column_units

REACHES = (1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6)  # of the inputs' extent
NOISE_SHARES = (0.1, 0.8, 0.001)  # of the target's variance
TRIAL_ROWS = 300


def usual_gap(X: Array) -> float:
    """The median distance from a row to the nearest different one, as a share of the inputs' extent."""
    points = (X - X[0]) / column_units(X)
    gaps = []
    for row in np.random.default_rng(0).permutation(len(X))[:15]:
        distances = cdist(points[[row]], points)
        gaps.append(distances.min(where=distances > 0, initial=np.inf))
    return float(np.median(gaps)) / np.sqrt(X.shape[1])


def best_start(
    infer: Inference[C, L],
    kernel: C,
    likelihood: L,
    X: Array,
    y: Array,
    variance: float,
    cheap: bool = False,
    prior: Prior | None = None,
) -> tuple[C, L]:
    """The model with its unset values at whichever sizes have the highest evidence, times any prior.

    Length-scales are tried from the inputs' extent down to the gaps between rows. Unless inference is `cheap`, many
    inputs are tried on a few rows, since their gaps are too wide to show fine structure anyway.
    """
    rows: Rows = slice(None)
    shares: tuple[float, ...] = NOISE_SHARES
    if X.shape[1] > 2 and not cheap:
        rows = np.random.default_rng(0).permutation(len(X))[:TRIAL_ROWS]
        shares = NOISE_SHARES[:1]
    X_trial = X[rows]
    shortest = min(usual_gap(X_trial) / 2, 0.01 if X.shape[1] <= 2 else 1.0)
    kernels = [kernel.initialised(X, variance, reach) for reach in REACHES if reach >= shortest]
    noises = [likelihood.initialised(variance, share) for share in shares]
    starts = {(*start.theta, *noise.theta): (start, noise) for start, noise in product(kernels, noises)}
    if len(starts) == 1:
        return starts.popitem()[1]

    def height(theta: tuple[float, ...]) -> float:
        start, noise = starts[theta]
        evidence = infer(start, noise.at(rows), X_trial, y[rows]).log_evidence
        return evidence if prior is None else evidence + prior.log_density(np.array(theta))[0]

    return starts[max(starts, key=height)]


def unexplained_inputs(X: Array, residuals: Array) -> Array:
    """Whether neighbours along each input have residuals that are alike, by four standard errors or more."""
    shuffle = np.random.default_rng(0).permutation(len(X))  # so that equal inputs aren't left in the file's order
    residuals = (residuals - residuals.mean(axis=0))[shuffle].reshape(len(X), -1)
    ordered = residuals[np.argsort(X[shuffle], axis=0, kind="stable")]
    return np.sum(ordered[1:] * ordered[:-1], axis=(0, 2)) * np.sqrt(len(X)) > 4 * np.sum(residuals**2)


def short_start(kernel: Kernel, X: Array, variance: float, residuals: Array) -> Array | None:
    """The kernel's `theta` with a short ℓ on each input along which the residuals still vary smoothly.

    Among many inputs, fine structure along one is found only from such a start. None if it would be nothing new.
    """
    missed = unexplained_inputs(X, residuals)
    if not missed.any():
        return None
    narrowed = X * np.where(missed, 0.2 / np.sqrt(X.shape[1]), 1)
    usual = kernel.initialised(X, variance)
    change = usual.usual_theta(narrowed, variance) - usual.usual_theta(X, variance)
    return usual.theta + change.clip(max=0) if change.min(initial=0) < -1e-6 else None
