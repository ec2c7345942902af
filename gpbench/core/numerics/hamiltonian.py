"""Hamiltonian Monte Carlo (Neal, 2011), on several chains at once."""

from collections.abc import Callable

import numpy as np

from gpbench.core.numerics.linalg import Array

TARGET_ACCEPTANCE = 0.8


def hamiltonian(
    log_density: Callable[[Array], tuple[Array, Array]], start: Array, draws: int, leaps: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Draws (draws, chains, P), and the share of proposals accepted. `log_density` gives values and gradients.

    As many draws again come first, and are discarded. In them, each chain tunes its step.
    """
    position, (height, slope), step = start, log_density(start), np.full((len(start), 1), 0.01)
    kept, chances = [], []
    for iteration in range(2 * draws):
        momentum, size = rng.standard_normal(start.shape), step * rng.uniform(0.7, 1.3, step.shape)
        energy, moved, new_slope = 0.5 * np.sum(momentum**2, axis=1) - height, position, slope
        with np.errstate(over="ignore", invalid="ignore"):  # a trajectory that diverges is rejected
            for _ in range(leaps):
                momentum = momentum + size / 2 * new_slope
                new_height, new_slope = log_density(moved := moved + size * momentum)
                momentum = momentum + size / 2 * new_slope
            chance = np.nan_to_num(np.exp(np.minimum(energy + new_height - 0.5 * np.sum(momentum**2, axis=1), 0)))
        take = rng.random(len(start)) < chance
        position, slope = np.where(take[:, None], moved, position), np.where(take[:, None], new_slope, slope)
        height = np.where(take, new_height, height)
        if iteration < draws:
            step = step * np.exp((chance[:, None] - TARGET_ACCEPTANCE) / np.sqrt(iteration + 1))
        else:
            kept.append(position)
            chances.append(chance)
    return np.array(kept), float(np.mean(chances))
