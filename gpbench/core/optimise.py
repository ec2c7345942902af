"""Hyperparameters by maximising the evidence (R&W 5.4)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpbench.core.likelihoods import Likelihood
from gpbench.core.linalg import Array
from gpbench.core.posterior import Convergence

Objective = Callable[[Array], tuple[float, Array]]
REACHES = (1.0, 0.3, 0.1, 0.03, 0.01)


class Optimum(NamedTuple):
    theta: Array
    value: float
    convergence: Convergence


def maximise(
    objective: Objective, start: Array, bounds: Array, rows: int, tolerance: float = 1e-9, max_iterations: int = 2000
) -> Optimum:
    """L-BFGS-B, until a step gains under `tolerance` nats a row.

    It sees the gain per row since the start, so neither its first step nor its last depends on the data's units.
    """
    from scipy.optimize import minimize  # slow to import, and prediction doesn't need it

    values: list[float] = []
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

    options = {"maxiter": max_iterations, "ftol": tolerance, "gtol": 1e-7, "maxcor": 30, "maxls": 12}
    result = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    # Status 2 is a line search that rounding stopped, which is as far as this objective can be taken.
    return Optimum(best, max(values, default=-np.inf), Convergence(result.status != 1, int(result.nit)))


class Tuned(NamedTuple):
    kernel: Any  # or inducing inputs, which hold one
    likelihood: Any
    convergence: Convergence = Convergence()


def tune(
    infer: Callable[..., Any],
    kernel: Any,
    likelihood: Likelihood,
    X: Array,
    y: Array,
    variance: float = 1.0,
    restarts: int = 0,
    seed: Any = 0,
    tolerance: float = 1e-9,
) -> Tuned:
    """Maximise `infer(kernel, likelihood, X, y).log_evidence`. `variance` is the latent function's rough size."""
    likelihood = likelihood.started(variance)
    # A start that is too smooth can slide to "all noise", so unset length-scales try a few sizes first.
    starts = {start.theta.tobytes(): start for start in (kernel.started(X, variance, reach) for reach in REACHES)}
    kernel, *shorter = starts.values()
    if shorter:
        few = np.random.default_rng(0).permutation(len(X))[:500] if X.shape[1] > 2 else slice(None)
        kernel = max(starts.values(), key=lambda start: infer(start, likelihood.at(few), X[few], y[few]).log_evidence)
    split, warm = len(kernel.theta), {}

    def unpack(theta: Array) -> tuple[Any, Likelihood]:
        return kernel.with_theta(theta[:split]), likelihood.with_theta(theta[split:])

    def evidence(theta: Array) -> tuple[float, Array]:
        posterior = infer(*unpack(theta), X, y, **warm)
        if hasattr(posterior, "sites"):
            warm["start"] = posterior.sites
        return posterior.log_evidence, posterior.evidence_gradient()

    first = np.concatenate([kernel.theta, likelihood.theta])
    if not len(first):
        return Tuned(kernel, likelihood)
    bounds = np.vstack([kernel.bounds(X, variance), likelihood.bounds(variance)])
    others = (first + np.random.default_rng(seed).uniform(-2.5, 2.5, (restarts, len(first)))).clip(*bounds.T)
    optima = [maximise(evidence, start, bounds, len(X), tolerance) for start in (first, *others)]
    best = max(optima, key=lambda optimum: optimum.value)
    return Tuned(*unpack(best.theta), best.convergence)
