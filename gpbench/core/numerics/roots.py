"""Quantiles from a cdf, for many distributions at once."""

from collections.abc import Callable

import numpy as np
from scipy import special

from gpbench.core.numerics.linalg import Array

SMALLEST_SHARE = 1e-15  # that a cdf near 1 can resolve
MAX_STEPS = 400


def invert_cdf(cdf: Callable[[Array], Array], q: Array, mean: Array, variance: Array, discrete: bool) -> Array:
    """The smallest x, or whole number, with cdf(x) ≥ q.

    Cantelli's inequality brackets it. Secant steps on the normal scale, where most cdfs are nearly straight, close
    the bracket, and one that would leave it or has stalled gives way to bisection.
    """
    q = q.clip(SMALLEST_SHARE, 1 - SMALLEST_SHARE)
    sd = np.sqrt(variance)
    low = mean - 1.01 * sd * np.sqrt((1 - q) / q)
    high = mean + 1.01 * sd * np.sqrt(q / (1 - q))
    if discrete:
        low = np.floor(low) - 1
        high = np.ceil(high)
    target = special.ndtri(q)
    x = mean + sd * target
    last_x = x + sd
    last_gap = np.full(x.shape, np.nan)
    done = np.zeros(x.shape, bool)
    for step in range(MAX_STEPS):
        if discrete:
            x = np.clip(np.round(x), low + 1, np.maximum(high - 1, low + 1))
        gap = special.ndtri(cdf(x).clip(1e-300, 1 - 1e-16)) - target
        hit = np.abs(gap) < (0 if discrete else 1e-10)
        high = np.where(~done & (hit | (gap >= 0)), x, high)
        low = np.where(~done & (gap < 0), x, low)
        done |= hit | (high - low <= np.maximum(1e-14 * np.abs(high), 1 if discrete else 1e-30 * sd))
        if done.all():
            break
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            run = sd if step == 0 else (x - last_x) / (gap - last_gap)
            secant = x - gap * run
        stalled = np.abs(gap) > 0.7 * np.abs(last_gap)
        last_x = x
        last_gap = gap
        x = np.where((low < secant) & (secant < high) & ~stalled, secant, (low + high) / 2)
    return high
