"""L-BFGS-B for objectives that are sums over rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

Differentiable = Callable[[Array], tuple[float, Array]]  # gives a value and its gradient
PROBES = (1e-2, 1e-4, 1e-6)  # the longest sees past an objective's rounding, and the shortest fits a sharp peak
SLOPE_ERROR = 2e-3  # nats a row, for a unit step: a gradient that is wrong by less still finds the peak


class Optimum(NamedTuple):
    """The best point that a search visited, and how the search ended."""

    theta: Array
    value: float
    convergence: Convergence


class _Evaluation(NamedTuple):
    theta: Array
    value: float
    gradient: Array

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.value) and np.isfinite(self.gradient).all())


def _evaluate(objective: Differentiable, theta: Array) -> _Evaluation:
    """A covariance that can't be factored is a point where the objective has no value."""
    try:
        return _Evaluation(theta.copy(), *objective(theta))
    except np.linalg.LinAlgError:
        return _Evaluation(theta, np.nan, theta)


def _gradient_is_true(objective: Differentiable, end: _Evaluation, bounds: Array, rows: int) -> bool:
    """Whether a short step uphill changes the value as the gradients at its two ends say that it should.

    L-BFGS-B ends in the same ways at a peak, at the edge of a region of NaNs, and under a wrong gradient.
    """
    direction = np.where(end.gradient < 0, -1, 1) * np.random.default_rng(0).uniform(0.5, 1, len(end.theta))
    misses = []
    for length in PROBES:
        probe = _evaluate(objective, (end.theta + length * direction).clip(*bounds.T))
        if not probe.is_finite:
            return False
        promised = (end.gradient + probe.gradient) @ (probe.theta - end.theta) / 2
        misses.append(abs(probe.value - end.value - promised))
        if misses[-1] <= SLOPE_ERROR * rows * length + 0.1 * abs(promised):
            return True
    # A wrong gradient misses in proportion to the step. Rounding in the value misses every step alike.
    return misses[0] < 30 * max(misses[1:]) and misses[1] < 30 * misses[2]


def maximise(
    objective: Differentiable,
    start: Array,
    bounds: Array,
    rows: int,
    tolerance: float = 1e-9,
    max_iterations: int = 2000,
    patience: int = 8,
    checked: bool = True,
) -> Optimum:
    """L-BFGS-B within bounds (p, 2), until `patience` steps in a row gain under `tolerance` nats a row each.

    It sees the gain per row since the start, so neither its first step nor its last depends on the data's units. A
    search that only leads to another needn't be `checked` at its end.
    """
    from scipy.optimize import minimize  # slow to import, and prediction doesn't need it

    first = best = _Evaluation(start, *objective(start))
    if not first.is_finite:
        return Optimum(start, -np.inf, Convergence(converged=False))
    if np.all(bounds[:, 0] == bounds[:, 1]):
        return Optimum(start, first.value, Convergence())
    scale = max(rows, np.abs(first.gradient).max())  # the first step is the gradient, and must not leap
    tolerance *= rows / scale
    losses: list[float] = []

    def loss(theta: Array) -> tuple[float, Array]:
        nonlocal best
        found = first if np.array_equal(theta, start) else _evaluate(objective, theta)
        if not found.is_finite:
            return 1.0, np.zeros_like(theta)  # worse than the start, so the line search backs off
        if found.value > best.value:
            best = found
        return (first.value - found.value) / scale, -found.gradient / scale

    def watch(intermediate_result: "OptimizeResult") -> None:
        """A loose tolerance is held against several steps together, since a single one can be short by chance."""
        losses.append(intermediate_result.fun)
        if len(losses) > patience and losses[-patience - 1] - losses[-1] < patience * tolerance:
            raise StopIteration

    fine = 1e-7 * rows / scale
    options = {"maxiter": max_iterations, "ftol": min(tolerance, fine), "gtol": fine, "maxcor": 30, "maxls": 12}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, callback=watch, options=options)
    converged = result.nit < max_iterations and (not checked or _gradient_is_true(objective, best, bounds, rows))
    return Optimum(best.theta, best.value, Convergence(converged, int(result.nit)))
