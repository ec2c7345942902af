"""Adam on minibatches, with a step size that falls whenever the objective stops rising."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array

WINDOW = 50  # steps averaged to judge progress
PACES = (1.0, 0.3, 0.1)  # the multiples of the learning rate, in turn
MEAN_WEIGHT = 0.1  # Adam's 1 - β₁
SQUARE_WEIGHT = 0.01  # Adam's 1 - β₂


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes
    ----------
    batch_size : int
        The most rows in a minibatch.
    max_steps : int
        The steps after which training stops unconverged.
    learning_rate : float
        Adam's step size at full pace.
    patience : int
        The windows of steps in a row that may gain under `tolerance` before the pace drops.
    tolerance : float
        In nats a row.
    report : callable, optional
        Told the step and the mean objective per row after each window.
    """

    batch_size: int = 256
    max_steps: int = 20_000
    learning_rate: float = 0.03
    patience: int = 2
    tolerance: float = 2e-3
    report: Callable[[int, float], None] | None = None


def minibatches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Endless batches of row numbers. Each row comes once an epoch, so that the batches' noise cancels over one."""
    while True:
        yield from np.array_split(rng.permutation(rows), math.ceil(rows / size))


class _Adam:
    """Running means of the gradient and of its square (Kingma and Ba, 2015, section 2)."""

    def __init__(self, size: int) -> None:
        self.mean = np.zeros(size)
        self.square = np.zeros(size)
        self.steps = 0

    def move(self, gradient: Array, rate: float) -> Array:
        """Take in a gradient, and give the change to the parameters."""
        self.steps += 1
        self.mean += MEAN_WEIGHT * (gradient - self.mean)
        self.square += SQUARE_WEIGHT * (gradient**2 - self.square)
        # Both means start at 0, and so fall short by these factors.
        mean_bias = 1 - (1 - MEAN_WEIGHT) ** self.steps
        square_bias = 1 - (1 - SQUARE_WEIGHT) ** self.steps
        corrected_rate = rate * np.sqrt(square_bias) / mean_bias
        return corrected_rate * self.mean / np.sqrt(self.square + 1e-20)


def ascend(
    objective: Callable[[Array, float], tuple[float, Array]], theta: Array, bounds: Array, schedule: Schedule
) -> tuple[Array, Convergence]:
    """Maximise `objective(theta, pace)`, a noisy value per row with its gradient, within `bounds` (p, 2).

    It has converged once the objective has stalled at each of the paces.
    """
    low, high = bounds.T.copy()
    adam = _Adam(len(theta))
    stage = 0
    window_total = 0.0
    best = -np.inf
    stalled_windows = 0
    for step in range(1, schedule.max_steps + 1):
        pace = PACES[stage]
        value, gradient = objective(theta, pace)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return theta, Convergence(False, step)
        theta = (theta + adam.move(gradient, pace * schedule.learning_rate)).clip(low, high)
        window_total += value
        if step % WINDOW:
            continue

        level = window_total / WINDOW
        window_total = 0.0
        if schedule.report:
            schedule.report(step, level)
        if level > best + schedule.tolerance:
            best = level
            stalled_windows = 0
        else:
            stalled_windows += 1
        if stalled_windows >= schedule.patience:
            stage += 1
            stalled_windows = 0
        if stage == len(PACES):
            return theta, Convergence(True, step)
    return theta, Convergence(False, schedule.max_steps)
