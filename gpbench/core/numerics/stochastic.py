"""Adam on minibatches, with a step size that falls whenever the objective stops rising."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array

WINDOW = 50  # steps averaged to judge progress
PACES = (1.0, 0.3, 0.1)


@dataclass(frozen=True)
class Schedule:
    batch_size: int = 256
    max_steps: int = 20_000
    learning_rate: float = 0.03
    patience: int = 2  # windows that gain under `tolerance` before the pace drops
    tolerance: float = 2e-3  # nats a row
    report: Callable[[int, float], None] | None = None  # told the step and the objective per row


def minibatches(rows: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Each row once an epoch, so that the batches' noise cancels over one."""
    while True:
        yield from np.array_split(rng.permutation(rows), -(-rows // size))


def ascend(
    objective: Callable[[Array, float], tuple[float, Array]], theta: Array, bounds: Array, schedule: Schedule
) -> tuple[Array, Convergence]:
    """Maximise `objective(theta, pace)`, a noisy value per row with its gradient (Kingma and Ba, 2015)."""
    paces, (momentum, energy), (low, high) = iter(PACES), np.zeros((2, len(theta))), bounds.T.copy()
    pace, total, best, stalled = next(paces), 0.0, -np.inf, 0
    for step in range(1, schedule.max_steps + 1):
        value, gradient = objective(theta, pace)
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient**2 - energy)
        rate = pace * schedule.learning_rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        theta, total = (theta + rate * momentum / np.sqrt(energy + 1e-20)).clip(low, high), total + value
        if step % WINDOW == 0:
            level, total = total / WINDOW, 0.0
            if schedule.report:
                schedule.report(step, level)
            best, stalled = (level, 0) if level > best + schedule.tolerance else (best, stalled + 1)
            if stalled >= schedule.patience:
                pace, stalled = next(paces, 0.0), 0
                if not pace:
                    return theta, Convergence(True, step)
    return theta, Convergence(False, schedule.max_steps)
