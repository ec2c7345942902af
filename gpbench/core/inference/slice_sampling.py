"""Elliptical slice sampling (Murray, Adams and MacKay, 2010): exact in the limit, and so the gold standard."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array

PILOT_LENGTH = 100  # states recorded in a pilot run
PILOT_TIMES = 20  # autocorrelation times that a pilot run must span
BURN_IN_TIMES = 10
FIRST_STRIDE = 4
LONGEST_STRIDE = 256
WATCHED_CHAINS = 32

# From some chains' numbers (B,) and their states (B, r) to their log likelihoods (B,).
LogLikelihood = Callable[[Array, Array], Array]


class _Chains:
    """The chains that still have steps to take, each part-way through a step (the paper's figure 2).

    A chain searches the ellipse w cos θ + ν sin θ, for θ between `low` and `high`, for a log likelihood that reaches
    its `threshold`. Every attribute has one row a chain.
    """

    def __init__(self, w: Array, log_likelihood: Array, steps: int) -> None:
        count = len(w)
        self.numbers = np.arange(count)
        self.steps_left = np.full(count, steps)
        self.w = w.copy()
        self.moved = np.ones(count, bool)  # whether the last proposal was accepted
        self.proposed_log_likelihood = log_likelihood
        self.nu = np.empty_like(w)
        self.threshold = np.empty(count)
        self.angle = np.empty(count)
        self.low = np.empty(count)
        self.high = np.empty(count)

    def draw_ellipses(self, rng: np.random.Generator) -> None:
        """Start a new step in each chain that has just moved."""
        moved = self.moved
        count = np.count_nonzero(moved)
        self.nu[moved] = rng.standard_normal((count, self.w.shape[1]))
        self.threshold[moved] = self.proposed_log_likelihood[moved] - rng.exponential(size=count)
        angle = rng.uniform(0, 2 * np.pi, count)
        self.angle[moved] = angle
        self.low[moved] = angle - 2 * np.pi
        self.high[moved] = angle

    def try_angles(self, log_likelihood: LogLikelihood) -> None:
        """Move each chain whose angle gives a point on its slice."""
        proposal = self.w * np.cos(self.angle)[:, None] + self.nu * np.sin(self.angle)[:, None]
        self.proposed_log_likelihood = log_likelihood(self.numbers, proposal)
        self.moved = self.proposed_log_likelihood >= self.threshold
        self.w[self.moved] = proposal[self.moved]
        self.steps_left[self.moved] -= 1

    def shrink_brackets(self, rng: np.random.Generator) -> None:
        """Close each bracket in to the angle just tried, and draw the next from what is left."""
        negative = self.angle < 0
        self.low = np.where(negative, self.angle, self.low)
        self.high = np.where(negative, self.high, self.angle)
        self.angle = self.low + (self.high - self.low) * rng.random(len(self.numbers))

    def keep(self, chosen: Array) -> None:
        """Drop every other chain."""
        for name, rows in vars(self).items():
            setattr(self, name, rows[chosen])


def advance(w: Array, log_likelihood: LogLikelihood, steps: int, rng: np.random.Generator) -> Array:
    """Move chains w (B, r), whose prior is N(0, I), by `steps` steps each.

    Each pass tries one angle for every chain. One that accepts starts its next ellipse without waiting for the rest.
    """
    chains = _Chains(w, log_likelihood(np.arange(len(w)), w), steps)
    final = np.empty_like(w)
    while len(chains.numbers):
        chains.draw_ellipses(rng)
        chains.try_angles(log_likelihood)
        chains.shrink_brackets(rng)
        if not chains.steps_left.all():
            finished = chains.steps_left == 0
            final[chains.numbers[finished]] = chains.w[finished]
            chains.keep(~finished)
    return final


def autocorrelation_time(trace: Array) -> float:
    """Steps per effective draw for the slowest quantity in a trace (steps, chains, quantities), pooled over chains.

    It is 1 + 2 Σ_t ρ_t, summed up to the first lag t whose correlation is not positive, and at least 1.
    """
    steps = len(trace)
    standard = trace - trace.mean(axis=0)
    standard /= standard.std(axis=0) + 1e-300
    # Padding to twice the length keeps the transform from wrapping round.
    power = (np.abs(np.fft.rfft(standard, 2 * steps, axis=0)) ** 2).mean(axis=1)
    correlation = np.fft.irfft(power, axis=0)[:steps] / steps
    before_noise = np.logical_and.accumulate(correlation > 0, axis=0)
    times = 2 * np.where(before_noise, correlation, 0.0).sum(axis=0) - 1
    return float(max(1.0, times.max()))


def slice_sample(
    root: Array, likelihood: Likelihood, y: Array, draws: int, rng: np.random.Generator
) -> tuple[Iterator[Array], int, bool]:
    """Nearly independent draws of the latent function from its posterior.

    A pilot run on some of the chains lengthens its stride until it is 20 autocorrelation times long.

    Parameters
    ----------
    root : (m, r) array
        The prior covariance is root rootᵀ. The first n of its m points are observed.
    likelihood : Likelihood
        Its `latent_shape` is (C,) if each point has C latent values, which are independent under the prior.
    y : (B, n) array
        B sets of observations, each of which gets one chain.
    draws : int
        The draws from each chain.
    rng : Generator

    Returns
    -------
    states : iterator of (B, m) or (B, m, C) arrays
        The draws, which are made as they are asked for.
    thinning : int
        The steps between draws.
    mixed : bool
        Whether the chains were seen to mix.
    """
    observed_root = root[: y.shape[1]]

    def latent(w: Array, rows: Array = root) -> Array:
        if likelihood.latent_shape:
            return rows @ w.reshape(len(w), -1, *likelihood.latent_shape)
        return w @ rows.T

    def log_likelihood(chains: Array, w: Array) -> Array:
        return likelihood.log_density(y[chains], latent(w, observed_root)).sum(axis=1)

    def states(w: Array, stride: int, count: int) -> Iterator[Array]:
        for _ in range(count):
            w = advance(w, log_likelihood, stride, rng)
            yield w

    def watched_quantities(w: Array) -> Array:
        return np.column_stack([latent(w).reshape(len(w), -1), log_likelihood(np.arange(len(w)), w)])

    start = rng.standard_normal((len(y), root.shape[1] * math.prod(likelihood.latent_shape)))
    pilot = [start[:WATCHED_CHAINS]]
    stride = FIRST_STRIDE
    while True:
        pilot = list(states(pilot[-1], stride, PILOT_LENGTH))
        time = autocorrelation_time(np.array([watched_quantities(w) for w in pilot]))
        mixed = PILOT_TIMES * time <= PILOT_LENGTH
        if mixed or stride >= LONGEST_STRIDE:
            break
        stride *= 4

    thinning = int(np.ceil(time * stride))
    burnt_in = advance(start, log_likelihood, BURN_IN_TIMES * thinning, rng)
    return map(latent, states(burnt_in, thinning, draws)), thinning, mixed
