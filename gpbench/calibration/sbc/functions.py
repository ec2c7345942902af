"""Inference on one data set at a time, by a function of (X, y, X_test, prior, rng): anyone's, or the core's."""

import math
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout

import numpy as np

from gpbench.calibration.sbc import imports
from gpbench.calibration.sbc.batched import SAMPLER_DRAWS
from gpbench.calibration.sbc.beliefs import Belief, Draws, Failure, Moments
from gpbench.calibration.sbc.model import GenerativeModel
from gpbench.calibration.sbc.problem import Problem
from gpbench.core.fitting import methods as fitting
from gpbench.core.fitting.task import Task
from gpbench.core.inference.posterior import GaussianPosterior, draw
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError, RunError

# Returns (mean, variance), (mean, covariance) or draws, in any arrays that NumPy can read.
Function = Callable[[Array, Array, Array, GenerativeModel, np.random.Generator], object]

NOT_FINITE = Failure("it returned NaN or infinity")


def load_function(name: str) -> Function:
    """The function that "package.module:function" names."""
    function = imports.load(name, "method")
    if not callable(function):
        raise InputError(f"The method {name!r} is not a function.")
    return function


def call_function(function: Function | str, problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    """A function's belief about a batch of one, y (1, n). A name is loaded here, so that each worker imports it."""
    if isinstance(function, str):
        function = load_function(function)
    asked = problem.inputs if problem.log_likelihood else problem.X_test
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            answer = function(problem.X.copy(), y[0].copy(), asked.copy(), problem.model, rng)
    except Exception as error:
        return Failure(f"{type(error).__name__}: {error}")
    return _read_answer(answer, asked, problem, y, rng)


def call_fit(method: fitting.Method, problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    """The belief about a batch of one of an entry in the core's table, held at the true hyperparameters."""

    def fit(X: Array, y: Array, X_test: Array, model: GenerativeModel, rng: np.random.Generator) -> object:
        task = Task(model.kernel, model.likelihood, X, y, optimize=False, seed=int(rng.integers(2**32)))
        posterior = method.fit(task).posterior
        if not posterior.convergence.converged:
            raise RunError("it didn't converge")
        if isinstance(posterior, GaussianPosterior):
            return posterior.predict_joint(X_test)
        return posterior.sample(X_test, max(problem.draws, SAMPLER_DRAWS), rng)

    return call_function(fit, problem, y, rng)


def _read_answer(answer: object, asked: Array, problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    """Tell from an answer's shapes what it is. A wrong shape is a mistake in the code, so it stops the run."""
    shape = (len(asked), *problem.latent_shape)
    parts = _as_arrays(answer)
    match parts:
        case [mean, spread] if _is_mean(mean, shape):
            if not problem.latent_shape and spread.shape == (len(asked), len(asked)):
                return _read_moments(mean.reshape(shape), spread, asked, problem, y, rng)
            if spread.size == mean.size:
                return _read_moments(mean.reshape(shape), spread.reshape(shape), asked, problem, y, rng)
        case [samples] if _are_draws(samples, shape):
            return _read_draws(samples.reshape(-1, *shape), problem, y)
    shapes = " and ".join(str(part.shape) for part in parts)
    raise InputError(
        f"The method returned {type(answer).__name__} of shape {shapes} for {len(asked)} test inputs. "
        "Return (mean, variance), (mean, covariance), or an array with one draw in each row."
    )


def _as_arrays(answer: object) -> list[Array]:
    """A pair as two arrays, and anything else as one, which is empty if it can't be read as numbers."""
    parts = list(answer) if isinstance(answer, tuple | list) and len(answer) == 2 else [answer]
    try:
        return [np.asarray(part, dtype=float) for part in parts]
    except (TypeError, ValueError, RuntimeError):
        return [np.empty(0)]


def _is_mean(array: Array, shape: tuple[int, ...]) -> bool:
    if len(shape) == 1:
        return array.size == math.prod(shape)  # many libraries return a column
    return array.shape == shape


def _are_draws(array: Array, shape: tuple[int, ...]) -> bool:
    if array.ndim == 0 or array.size == 0:
        return False
    if array.ndim == 1:
        return shape == (1,)
    return array.shape[1:] == shape


def _read_draws(samples: Array, problem: Problem, y: Array) -> Draws | Failure:
    if len(samples) < problem.draws:
        raise InputError(f"The method returned {len(samples)} draws. Return {problem.draws} or more, or lower --draws.")
    if not np.isfinite(samples).all():
        return NOT_FINITE
    scores = problem.score(y, samples[None]) if problem.log_likelihood else None
    return Draws(problem.ranked(samples[None]), failed=np.zeros(1, bool), log_likelihoods=scores)


def _read_moments(
    mean: Array, spread: Array, asked: Array, problem: Problem, y: Array, rng: np.random.Generator
) -> Moments | Failure:
    """`spread` is a variance in the mean's shape, or a covariance. Errors as small as rounding are forgiven."""
    if not (np.isfinite(mean).all() and np.isfinite(spread).all()):
        return NOT_FINITE
    joint = spread.ndim > mean.ndim
    variance = spread.diagonal() if joint else spread
    prior_variance = problem.model.kernel.diagonal(asked)[0].max()
    if variance.min() < -1e-8 * prior_variance:
        return Failure("it returned a negative variance")
    if joint and not _is_covariance(spread, tolerance=1e-4 * prior_variance):
        return Failure("its covariance isn't symmetric and positive semi-definite")
    scores = None
    if joint and problem.log_likelihood:
        scores = problem.score(y, draw(mean, spread, problem.draws, rng)[None])
    return Moments(
        problem.ranked(mean[None]),
        problem.ranked(variance.clip(min=0)[None]),
        failed=np.zeros(1, bool),
        log_likelihoods=scores,
    )


def _is_covariance(matrix: Array, tolerance: float) -> bool:
    asymmetry = np.abs(matrix - matrix.T).max()
    least_eigenvalue = np.linalg.eigvalsh(matrix)[0]
    return bool(asymmetry <= tolerance and least_eigenvalue >= -tolerance)
