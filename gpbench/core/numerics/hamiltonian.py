"""Hamiltonian Monte Carlo (Neal, 2011), on several chains at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpbench.core.numerics.linalg import Array

TARGET_ACCEPTANCE = 0.8

# From positions (chains, P) to their log densities (chains,) and gradients (chains, P).
LogDensity = Callable[[Array], tuple[Array, Array]]


class _Point(NamedTuple):
    position: Array
    log_density: Array
    gradient: Array


def _kinetic_energy(momentum: Array) -> Array:
    return 0.5 * np.sum(momentum**2, axis=1)


def _leapfrog(log_density: LogDensity, point: _Point, momentum: Array, step: Array, leaps: int) -> tuple[_Point, Array]:
    """The point and momentum after `leaps` steps along Hamilton's equations."""
    for _ in range(leaps):
        momentum = momentum + step / 2 * point.gradient
        position = point.position + step * momentum
        point = _Point(position, *log_density(position))
        momentum = momentum + step / 2 * point.gradient
    return point, momentum


def hamiltonian(
    log_density: LogDensity,
    start: Array,
    draws: int,
    leaps: int,
    rng: np.random.Generator,
    warm_up: int | None = None,
    first_step: float = 0.01,
) -> tuple[Array, float]:
    """Draws (draws, chains, P) from `start` (chains, P), and the mean probability of accepting a proposal.

    `warm_up` draws come first, by default as many again, and are discarded. In them, each chain tunes its step.
    """
    current = _Point(start, *log_density(start))
    step = np.full((len(start), 1), first_step)
    warm_up = draws if warm_up is None else warm_up
    kept = []
    acceptances = []
    for iteration in range(warm_up + draws):
        momentum = rng.standard_normal(start.shape)
        varied_step = step * rng.uniform(0.7, 1.3, step.shape)  # a fixed length could be an orbit's period
        energy = _kinetic_energy(momentum) - current.log_density
        with np.errstate(over="ignore", invalid="ignore"):  # a trajectory that diverges is rejected
            proposal, momentum = _leapfrog(log_density, current, momentum, varied_step, leaps)
            log_ratio = energy + proposal.log_density - _kinetic_energy(momentum)
            acceptance = np.nan_to_num(np.exp(np.minimum(log_ratio, 0)))
        accepted = rng.random(len(start)) < acceptance
        current = _Point(
            np.where(accepted[:, None], proposal.position, current.position),
            np.where(accepted, proposal.log_density, current.log_density),
            np.where(accepted[:, None], proposal.gradient, current.gradient),
        )
        if iteration < warm_up:
            step = step * np.exp((acceptance[:, None] - TARGET_ACCEPTANCE) / np.sqrt(iteration + 1))
        else:
            kept.append(current.position)
            acceptances.append(acceptance)
    return np.array(kept), float(np.mean(acceptances))
