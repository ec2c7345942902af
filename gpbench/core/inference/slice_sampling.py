"""Elliptical slice sampling (Murray, Adams and MacKay, 2010): exact in the limit, and so the gold standard."""

from collections.abc import Callable, Iterator

import numpy as np

from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array

PILOT_LENGTH = 100
LONGEST_STRIDE = 256
WATCHED_CHAINS = 32


def advance(w: Array, log_likelihood: Callable[[Array, Array], Array], steps: int, rng: np.random.Generator) -> Array:
    """Move chains w (B, r), whose prior is N(0, I), by `steps` steps each.

    Each pass tries one angle for every chain. One that accepts starts its next ellipse without waiting for the rest.
    """
    chains, final = np.arange(len(w)), np.empty_like(w)
    w, other, left, height = w.copy(), np.empty_like(w), np.full(len(w), steps), log_likelihood(chains, w)
    (level, low, high, angle), moved = np.empty((4, len(w))), np.ones(len(w), bool)
    while len(chains):
        count = int(moved.sum())
        other[moved], level[moved] = (
            rng.standard_normal((count, w.shape[1])),
            height[moved] - rng.exponential(size=count),
        )
        angle[moved] = high[moved] = rng.uniform(0, 2 * np.pi, count)
        low[moved] = high[moved] - 2 * np.pi
        proposal = w * np.cos(angle)[:, None] + other * np.sin(angle)[:, None]
        height = log_likelihood(chains, proposal)
        moved = height >= level
        w[moved], left = proposal[moved], left - moved
        low, high = np.where(angle < 0, angle, low), np.where(angle < 0, high, angle)
        angle = low + (high - low) * rng.random(len(chains))
        if not left.all():
            final[chains[left == 0]] = w[left == 0]
            state = (chains, w, other, height, level, low, high, angle, moved, left)
            chains, w, other, height, level, low, high, angle, moved, left = (each[left > 0] for each in state)
    return final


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
    """Nearly independent draws (B, m[, C]), the thinning that makes them so, and whether the chains were seen to mix.

    Each row of y (B, n) has one chain. The prior is root rootᵀ, whose first n rows are observed. A pilot run on some
    of the chains lengthens its stride until it is 20 autocorrelation times long.
    """

    def latent(w: Array, rows: Array = root) -> Array:
        return rows @ w.reshape(len(w), -1, classes) if classes else w @ rows.T

    def log_likelihood(chains: Array, w: Array) -> Array:
        return likelihood.log_density(y[chains], latent(w, root[: y.shape[1]])).sum(axis=1)

    def states(w: Array, stride: int, count: int) -> Iterator[Array]:
        for _ in range(count):
            yield (w := advance(w, log_likelihood, stride, rng))

    start, stride = rng.standard_normal((len(y), root.shape[1] * (classes or 1))), 4
    pilot = [start[:WATCHED_CHAINS]]
    while True:
        pilot = list(states(pilot[-1], stride, PILOT_LENGTH))
        watched = [
            np.column_stack([latent(w).reshape(len(w), -1), log_likelihood(np.arange(len(w)), w)]) for w in pilot
        ]
        time = autocorrelation_time(np.array(watched))
        if (mixed := 20 * time <= PILOT_LENGTH) or stride >= LONGEST_STRIDE:
            thinning = int(np.ceil(time * stride))
            burnt_in = advance(start, log_likelihood, 10 * thinning, rng)
            return map(latent, states(burnt_in, thinning, draws)), thinning, mixed
        stride *= 4
