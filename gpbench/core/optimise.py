"""Hyperparameters by maximising the evidence (R&W 5.4)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian, Likelihood
from gpbench.core.linalg import Array
from gpbench.core.posterior import Convergence

Objective = Callable[[Array], tuple[float, Array]]
REACHES, NOISE_SHARES = (1.0, 0.3, 0.1, 0.03, 0.01), (0.1, 0.001)  # of the inputs' extent, and of the variance
MANY_PARAMETERS = 20  # beyond which a search's long tail only fits noise, and is cut short
WINDOW = 8
SLACK = 300  # the evidence's error is second order in an iteration's, so a search can stop those early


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


class Tuned(NamedTuple):
    kernel: Any  # or inducing inputs, which hold one
    likelihood: Any
    convergence: Convergence = Convergence()


def _best_start(
    infer: Callable[..., Any], kernel: Any, likelihood: Likelihood, X: Array, y: Array, variance: float
) -> tuple[Any, Likelihood]:
    """A start that is too smooth or too noisy takes structure for noise, so unset values try a few sizes first."""
    dense = X.shape[1] <= 2  # in more dimensions, points are too far apart to show fine structure
    sizes = product(REACHES, NOISE_SHARES) if dense else product(REACHES[: 1 + (X.shape[1] <= 10)], NOISE_SHARES[:1])
    pairs = ((kernel.started(X, variance, reach), likelihood.started(variance, share)) for reach, share in sizes)
    starts = list({(*start.theta, *noise.theta): (start, noise) for start, noise in pairs}.values())
    few: Any = slice(None) if dense else np.random.default_rng(0).permutation(len(X))[:300]
    if len(starts) == 1:
        return starts[0]
    return max(starts, key=lambda start: infer(start[0], start[1].at(few), X[few], y[few]).log_evidence)


def _unexplained_inputs(X: Array, residuals: Array) -> Array:
    """Whether neighbours along each input have residuals that are alike, by four standard errors or more."""
    shuffle = np.random.default_rng(0).permutation(len(X))  # so that equal inputs aren't left in the file's order
    X, residuals = X[shuffle], (residuals - residuals.mean(axis=0))[shuffle].reshape(len(X), -1)
    ordered = residuals[np.argsort(X, axis=0, kind="stable")]
    return np.sum(ordered[1:] * ordered[:-1], axis=(0, 2)) * np.sqrt(len(X)) > 4 * np.sum(residuals**2)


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
    iterative = not isinstance(likelihood, Gaussian)
    warm: dict[str, Any] = {"slack": SLACK} if iterative else {}

    unset, last = kernel, {}
    kernel, likelihood = _best_start(partial(infer, **warm), kernel, likelihood, X, y, variance)
    split = len(kernel.theta)

    def unpack(theta: Array) -> tuple[Any, Likelihood]:
        return kernel.with_theta(theta[:split]), likelihood.with_theta(theta[split:])

    def evidence(theta: Array) -> tuple[float, Array]:
        posterior = infer(*unpack(theta), X, y, **warm)
        if iterative:
            warm["start"] = posterior.sites
        last["residuals"] = getattr(posterior, "weights", None)  # a dual posterior's are in proportion to them
        return posterior.log_evidence, posterior.evidence_gradient()

    first = np.concatenate([kernel.theta, likelihood.theta])
    if not len(first):
        return Tuned(kernel, likelihood)
    if len(first) > MANY_PARAMETERS and isinstance(kernel, Kernel):
        tolerance = max(tolerance, 1e-5)
    bounds = np.vstack([kernel.bounds(X, variance), likelihood.bounds(variance)])
    others = (first + np.random.default_rng(seed).uniform(-2.5, 2.5, (restarts, len(first)))).clip(*bounds.T)
    optima = [maximise(evidence, first, bounds, len(X), tolerance)]
    # Among many inputs, fine structure along one is taken for noise unless that input's ℓ starts short.
    if last["residuals"] is not None and (missed := _unexplained_inputs(X, last["residuals"])).any():
        short = unset.started(X * np.where(missed, 0.2 / np.sqrt(X.shape[1]), 1), variance).theta
        if not np.allclose(short, unset.started(X, variance).theta):
            others = np.vstack([np.concatenate([short, likelihood.theta]).clip(*bounds.T), others])
    optima += [maximise(evidence, start, bounds, len(X), tolerance) for start in others]
    best = max(optima, key=lambda optimum: optimum.value)
    return Tuned(*unpack(best.theta), best.convergence)
