"""Integrating the hyperparameters out: draws from their posterior, round its peak."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from gpbench.core.fitting.objective import Objective
from gpbench.core.numerics.hamiltonian import hamiltonian
from gpbench.core.numerics.linalg import Array

# Plugging in the peak narrows intervals by about one part in (rows for each hyperparameter), while a finite number of
# draws adds an error of its own. Beyond this many, the second outweighs the first.
ROWS_FOR_EACH = 30
MOST_ROWS = 400
DRAWS = (16, 48)  # the fewest, and the most
DRAWN_ROWS = 2400  # the rows times the draws, between those
LEAST_CURVATURE = 0.3  # about a default prior's own
DIFFERENCE = 1e-3
LEAPS = 5
WARM_UP = 5


class Draws(NamedTuple):
    """Values of `theta` (draws, p), the peak first, and their weights."""

    objective: Objective
    theta: Array
    weights: Array


def is_worthwhile(rows: int, hyperparameters: int) -> bool:
    """Whether integrating would change predictions."""
    return rows <= min(ROWS_FOR_EACH * hyperparameters, MOST_ROWS)


def spread(objective: Objective, peak: Array) -> Array:
    """A root (p, p) of the covariance in Laplace's approximation to the posterior of `theta`."""
    gradient = objective(peak)[1]
    steps = np.where(peak + DIFFERENCE > objective.bounds[:, 1], -DIFFERENCE, DIFFERENCE)
    curvature = np.array([gradient - objective(peak + step)[1] for step in np.diag(steps)]) / steps[:, None]
    values, vectors = np.linalg.eigh((curvature + curvature.T) / 2)
    return vectors / np.sqrt(np.maximum(values, LEAST_CURVATURE)) @ vectors.T


def _chain(objective: Objective, peak: Array, root: Array, count: int, rng: np.random.Generator) -> Draws:
    """Hamiltonian Monte Carlo from the peak, in coordinates that its curvature makes round."""
    low, high = objective.bounds.T
    root = root * (low < high)[:, None]

    def log_density(positions: Array) -> tuple[Array, Array]:
        theta = peak + root @ positions[0]
        if np.all((low <= theta) & (theta <= high)):
            value, gradient = objective(theta)
            return np.array([value]), (gradient @ root)[None]
        return np.array([-np.inf]), np.zeros_like(positions)

    positions, _ = hamiltonian(log_density, np.zeros((1, len(peak))), count - 1, LEAPS, rng, WARM_UP, 0.4)
    visited = np.vstack([np.zeros(len(peak)), positions[:, 0]])
    moved = np.flatnonzero(np.r_[True, np.diff(visited, axis=0).any(axis=1)])  # a rejected move repeats a draw
    return Draws(objective, peak + visited[moved] @ root.T, np.diff([*moved, count]) / count)


def integrate(objectives: Sequence[Objective], rng: np.random.Generator) -> list[Draws]:
    """Draws round the start of each objective, which is a peak, in proportion to its mass. The heaviest comes first."""
    roots = [spread(objective, objective.start) for objective in objectives]
    heights = [objective(objective.start)[0] for objective in objectives]
    shares = special.softmax(heights + np.linalg.slogdet(roots)[1])
    total = np.clip(DRAWN_ROWS // len(objectives[0].y), *DRAWS)
    counts = np.round(total * shares).astype(int)
    kept = [peak for peak in np.argsort(-shares) if counts[peak] > 1]
    chains = [_chain(objectives[peak], objectives[peak].start, roots[peak], counts[peak], rng) for peak in kept]
    shares = shares[kept] / shares[kept].sum()
    return [chain._replace(weights=share * chain.weights) for chain, share in zip(chains, shares)]
