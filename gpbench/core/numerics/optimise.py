"""L-BFGS-B for objectives that are sums over rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array

Objective = Callable[[Array], tuple[float, Array]]
WINDOW = 8


class Optimum(NamedTuple):
    theta: Array
    value: float
    convergence: Convergence


def maximise(
    objective: Objective, start: Array, bounds: Array, rows: int, tolerance: float = 1e-9, max_iterations: int = 2000
) -> Optimum:
    """L-BFGS-B, until steps gain under `tolerance` nats a row.

    It sees the gain per row since the start, so neither its first step nor its last depends on the data's units.
    """
    from scipy.optimize import minimize  # slow to import, and prediction doesn't need it

    values: list[float] = []
    losses: list[float] = []
    best = start

    def loss(theta: Array) -> tuple[float, Array]:
        nonlocal best
        try:
            value, gradient = objective(theta)
        except np.linalg.LinAlgError:
            if not values:
                raise
            value = np.nan
        if not np.isfinite(value):
            return 1.0, np.zeros_like(theta)  # worse than the start, so the line search backs off
        if not values or value > max(values):
            best = theta.copy()
        values.append(value)
        return (values[0] - value) / rows, -gradient / rows

    def watch(intermediate_result: Any) -> None:
        """A loose tolerance is held against several steps together, since a single one can be short by chance."""
        losses.append(intermediate_result.fun)
        if len(losses) > WINDOW and losses[-WINDOW - 1] - losses[-1] < WINDOW * tolerance:
            raise StopIteration

    options = {"maxiter": max_iterations, "ftol": min(tolerance, 1e-7), "gtol": 1e-7, "maxcor": 30, "maxls": 12}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=watch, options=options)
    # Status 2 is a line search that rounding stopped, which is as far as this objective can be taken.
    return Optimum(best, max(values, default=-np.inf), Convergence(result.status != 1, int(result.nit)))
