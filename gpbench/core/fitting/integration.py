"""Integrating the hyperparameters out: draws from their posterior, round its peak."""

from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.objective import Objective
from gpbench.core.numerics.hamiltonian import hamiltonian
from gpbench.core.numerics.linalg import Array

# Plugging in the peak narrows intervals by about one part in (rows for each hyperparameter), while a finite number of
# draws adds an error of its own. Beyond this many, the second outweighs the first.
ROWS_FOR_EACH = 20
MOST_ROWS = 400
DRAWS = (16, 48)  # the fewest, and the most
DRAWN_ROWS = 2400  # the rows times the draws, between those
LEAST_CURVATURE = 0.3  # about a default prior's own
DIFFERENCE = 1e-3
LEAPS = 5
WARM_UP = 5


class Draws(NamedTuple):
    """Values of `theta` (draws, p), the peak first, and their weights."""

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


def integrate(objective: Objective, peak: Array, rng: np.random.Generator) -> Draws:
    """Hamiltonian Monte Carlo from the peak, in coordinates that its curvature makes round."""
    root = spread(objective, peak)
    low, high = objective.bounds.T
    root[low == high] = 0

    def log_density(positions: Array) -> tuple[Array, Array]:
        theta = peak + root @ positions[0]
        if np.all((low <= theta) & (theta <= high)):
            value, gradient = objective(theta)
            return np.array([value]), (gradient @ root)[None]
        return np.array([-np.inf]), np.zeros_like(positions)

    count = int(np.clip(DRAWN_ROWS // len(objective.y), *DRAWS))
    positions, _ = hamiltonian(log_density, np.zeros((1, len(peak))), count - 1, LEAPS, rng, WARM_UP, 0.4)
    visited = np.vstack([np.zeros(len(peak)), positions[:, 0]])
    moved = np.flatnonzero(np.r_[True, np.diff(visited, axis=0).any(axis=1)])  # a rejected move repeats a draw
    return Draws(peak + visited[moved] @ root.T, np.diff([*moved, count]) / count)
