"""Elliptical slice sampling (Murray, Adams and MacKay, 2010): exact in the limit, and so the gold standard."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from gpbench.core.likelihoods import Likelihood
from gpbench.core.linalg import Array

LONGEST_PILOT = 6400


def _chains(root: Array, likelihood: Likelihood, y: Array, classes: int, rng: np.random.Generator) -> Iterator[Array]:
    """States (B, m[, C]) of one chain for each row of y (B, n). The prior is root rootᵀ; its first n rows are seen."""
    count, seen = y.shape

    def from_prior() -> Array:
        if classes:
            return root @ rng.standard_normal((count, root.shape[1], classes))
        return rng.standard_normal((count, root.shape[1])) @ root.T

    f = from_prior()
    height = likelihood.log_density(y, f[:, :seen]).sum(axis=1)
    while True:
        other, level = from_prior(), height - rng.exponential(size=count)
        angle = rng.uniform(0, 2 * np.pi, count)
        low, high, active, f = angle - 2 * np.pi, angle, np.arange(count), f.copy()
        while len(active):
            turn = angle.reshape(-1, *[1] * (f.ndim - 1))
            proposal = f[active] * np.cos(turn) + other[active] * np.sin(turn)
            reached = likelihood.log_density(y[active], proposal[:, :seen]).sum(axis=1)
            inside = reached >= level[active]
            f[active[inside]], height[active[inside]] = proposal[inside], reached[inside]
            low, high = np.where(angle < 0, angle, low)[~inside], np.where(angle < 0, high, angle)[~inside]
            active, angle = active[~inside], rng.uniform(low, high)
        yield f


def autocorrelation_time(trace: Array) -> float:
    """Steps per effective draw for the slowest quantity in a trace (steps, chains, quantities), pooled over chains."""
    centred = trace - trace.mean(axis=0)
    centred /= centred.std(axis=0) + 1e-300
    power = (np.abs(np.fft.rfft(centred, 2 * len(trace), axis=0)) ** 2).mean(axis=1)
    correlation = np.fft.irfft(power, axis=0)[: len(trace)] / len(trace)
    before_noise = np.cumprod(correlation > 0, axis=0)
    return float(max(1.0, np.max(2 * np.sum(correlation * before_noise, axis=0) - 1)))


def slice_sample(
    root: Array, likelihood: Likelihood, y: Array, draws: int, rng: np.random.Generator, classes: int = 0
) -> tuple[Iterator[Array], int, bool]:
    """Nearly independent draws, the thinning that makes them so, and whether the chains were seen to mix.

    A pilot run, which is also the burn-in, doubles until it is 20 autocorrelation times long.
    """
    chains, steps = _chains(root, likelihood, y, classes, rng), 100
    watched = np.linspace(0, len(root) - 1, min(len(root), 16)).astype(int)
    while True:
        trace = np.array([f[:32, watched].reshape(min(len(f), 32), -1) for f in islice(chains, steps)])
        time = autocorrelation_time(trace)
        if (mixed := steps >= 20 * time) or steps >= LONGEST_PILOT:
            thinning = int(np.ceil(time))
            return islice(chains, thinning - 1, thinning * draws, thinning), thinning, mixed
        steps *= 2
