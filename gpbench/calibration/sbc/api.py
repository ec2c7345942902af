"""SBC from Python."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.calibration.sbc.methods import METHODS, Method
from gpbench.calibration.sbc.outside import outside_method
from gpbench.calibration.sbc.problem import Prior, Problem, grid
from gpbench.calibration.sbc.ranking import rank
from gpbench.core.kernels import Kernel, SquaredExponential
from gpbench.core.likelihoods import LINKS
from gpbench.core.numerics.linalg import as_rows
from gpbench.core.parameters import check_count, check_positive
from gpbench.errors import InputError, unknown
from gpbench.workers import Workers


def find_method(method: str | Method | Callable[..., Any]) -> Method:
    if isinstance(method, Method):
        return method
    if not isinstance(method, str) or ":" in method:
        return outside_method(method)
    if method.lower() not in METHODS:
        raise unknown("method", method, [*METHODS, "package.module:function"])
    return METHODS[method.lower()]


def run(
    problem: Problem, methods: list[Any], replications: int, workers: Workers, alpha: float = 0.05
) -> list[Calibration]:
    found = [find_method(method) for method in methods]
    rankings = rank(problem, found, replications, workers)
    return [Calibration(method.name, problem, ranking, alpha) for method, ranking in zip(found, rankings)]


def with_unit_defaults(kernel: Kernel, X: Any, **defaults: float) -> Kernel:
    """A prior can't take its values from data, so whatever is unset becomes its given default, or else 1."""

    def filled(leaf: Any) -> Kernel:
        settings = leaf.settings()
        unset = [
            name for name in ("lengthscale", "variance", "period", "alpha", "bias") if settings.get(name, 0) is None
        ]
        return leaf.replace(**{name: defaults.get(name, 1.0) for name in unset})

    return kernel.map_leaves(filled).initialised(X, 1.0)


def calibrate(
    method: str | Callable[..., Any],
    *,
    noise_variance: float | None = None,
    link: str | None = None,
    classes: int = 3,
    kernel: Kernel | None = None,
    X: Any = None,
    X_test: Any = None,
    replications: int = 1000,
    draws: int = 50,
    log_likelihood: bool | None = None,
    alpha: float = 0.05,
    seed: int = 0,
    jobs: int | None = 1,
    scheduler: str | None = None,
    checkpoints: str | Path | None = None,
) -> Calibration:
    """Test a method: a built-in one's name, "package.module:function", or a function of (X, y, X_test, prior, rng).

    Give `noise_variance` for regression, or `link` ("probit", "logit" or "softmax") for classification. The default
    design is the thesis's: 25 points on [-2, 2], a test input at 0, and SE with ℓ = 1 and variance 1.
    """
    if (noise_variance is None) == (link is None):
        raise InputError('Give either noise_variance, for regression, or link, such as "probit", for classification.')
    if link not in (None, "softmax", *LINKS):
        raise unknown("link", link, [*LINKS, "softmax"])
    if noise_variance is not None:
        check_positive("noise_variance", noise_variance)
    check_count("replications", replications, 2, 10**8)
    check_count("draws", draws, 1, 1000)
    check_count("classes", classes, 2, 10)
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    X = grid(2, 25) if X is None else as_rows(X)
    X_test = np.zeros((1, X.shape[1])) if X_test is None else as_rows(X_test)
    if X.shape[1] != X_test.shape[1] or not (X.size and X_test.size and np.isfinite(np.vstack([X, X_test])).all()):
        raise InputError("X and X_test need the same columns, at least one row each, and finite values.")
    prior = Prior(
        with_unit_defaults(kernel or SquaredExponential(), X), noise_variance, link, classes if link == "softmax" else 2
    )
    outside = callable(method) or ":" in method
    problem = Problem(prior, X, X_test, draws, outside if log_likelihood is None else log_likelihood, seed)
    workers = Workers(jobs, scheduler, None if checkpoints is None else Path(checkpoints))
    return run(problem, [method], replications, workers, alpha)[0]


def assert_calibrated(method: str | Callable[..., Any], *, alpha: float = 0.001, **options: Any) -> Calibration:
    """For tests: takes `calibrate`'s options, and fails with the verdict. One seed in 1,000 fails by luck."""
    __tracebackhide__ = True
    result = calibrate(method, alpha=alpha, **options)
    if not result.calibrated:
        raise AssertionError(repr(result))
    if result.problem.log_likelihood and "log_likelihood" not in result.ranks:
        raise AssertionError(
            "Variances alone can't show that a method uses the data. Return a covariance or joint draws, "
            "or pass log_likelihood=False."
        )
    return result
