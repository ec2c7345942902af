"""Anyone's GP code as an SBC method: a function of (X, y, X_test, prior, rng)."""

import importlib
import importlib.metadata
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gpbench.calibration.sbc.methods import Belief, Method
from gpbench.calibration.sbc.problem import Problem
from gpbench.core.inference.posterior import draw
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.storage.files import digest


def outside_method(function: str | Callable[..., Any]) -> Method:
    """From a function, or from its name as "package.module:function", which each worker imports for itself."""
    if isinstance(function, str):
        name, fingerprint = function, code_fingerprint(function)
    else:
        name, fingerprint = getattr(function, "__name__", "method"), None
    return Method(name, partial(_infer, function), task_size=50, batch_size=1, fingerprint=fingerprint)


@cache
def _import(name: str) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        with redirect_stdout(sys.stderr):
            function = getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(
            f"Cannot load the method {name!r} ({type(error).__name__}: {error}). "
            "Write it as package.module:function, importable from this folder."
        ) from error
    if not callable(function):
        raise InputError(f"The method {name!r} is not a function.")
    return function


def code_fingerprint(name: str) -> str:
    """Changes with the method's own package, any module that it loads from outside the environment, or any upgrade."""
    _import(name)
    package = sys.modules[name.partition(":")[0].partition(".")[0]]
    paths = {path for folder in getattr(package, "__path__", ()) for path in Path(folder).rglob("*.py")}
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        ours = module.__name__.partition(".")[0] in ("gpbench", "__main__") if file else True
        if not ours and not file.startswith((sys.prefix, sys.base_prefix)) and Path(file).is_file():
            paths.add(Path(file))
    versions = sorted(f"{each.name} {each.version}" for each in importlib.metadata.distributions())
    return digest([*(path.read_bytes() for path in sorted(paths)), "\n".join(versions).encode()])


def _infer(function: Any, problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    function = _import(function) if isinstance(function, str) else function
    asked = problem.inputs if problem.log_likelihood else problem.X_test.copy()
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            answer = function(problem.X.copy(), y[0].copy(), asked, problem.prior, rng)
    except Exception as error:
        return Belief(np.ones(1, bool), error=f"{type(error).__name__}: {error}")
    mean, spread, samples = _understood(answer, (len(asked), *problem.prior.latent_shape), problem.draws)
    if not all(np.isfinite(part).all() for part in (mean, spread, samples) if part is not None):
        return Belief(np.ones(1, bool), error="it returned NaN or infinity")
    fine, tested = np.zeros(1, bool), slice(-len(problem.X_test), None)
    if samples is not None:
        scores = problem.score(y, samples[None]) if problem.log_likelihood else None
        return Belief(
            fine, samples=samples.reshape(len(samples), len(asked), -1)[None, :, tested, 0], log_likelihoods=scores
        )
    joint = spread.ndim > mean.ndim
    variance = spread.diagonal() if joint else spread
    scale = problem.prior.kernel.diagonal(asked)[0].max()
    if variance.min() < -1e-8 * scale:
        return Belief(np.ones(1, bool), error="it returned a negative variance")
    if joint and max(np.abs(spread - spread.T).max(), -np.linalg.eigvalsh(spread)[0]) > 1e-4 * scale:
        return Belief(np.ones(1, bool), error="its covariance isn't symmetric and positive semi-definite")
    scores = (
        problem.score(y, draw(mean, spread, problem.draws, rng)[None]) if joint and problem.log_likelihood else None
    )
    mean, variance = (part.reshape(1, len(asked), -1)[:, tested, 0] for part in (mean, variance.clip(min=0)))
    return Belief(fine, mean, variance, log_likelihoods=scores)


def _understood(answer: Any, shape: tuple[int, ...], draws: int) -> tuple[Any, Any, Any]:
    """The answer as (mean, variance or covariance, None) or (None, None, draws)."""
    rows, moments = shape[0], isinstance(answer, tuple | list) and len(answer) == 2
    try:
        parts = [np.asarray(part, dtype=float) for part in (answer if moments else [answer])]
    except (TypeError, ValueError, RuntimeError):
        parts = [np.empty(0)]
    size = int(np.prod(shape))
    if moments and parts[0].size == size and (len(shape) == 1 or parts[0].shape == shape):
        if parts[1].shape == (rows, rows) and len(shape) == 1:
            return parts[0].reshape(shape), parts[1], None
        if parts[1].size == size:
            return parts[0].reshape(shape), parts[1].reshape(shape), None
    if not moments and parts[0].ndim and parts[0].size and (parts[0].shape[1:] or (1,)) == shape:
        if len(parts[0]) < draws:
            raise InputError(f"The method returned {len(parts[0])} draws. Return {draws} or more, or lower --draws.")
        return None, None, parts[0].reshape(-1, *shape)
    raise InputError(
        f"The method returned {type(answer).__name__} of shape {' and '.join(str(part.shape) for part in parts)} for "
        f"{rows} test inputs. Return (mean, variance), (mean, covariance), or an array with one draw in each row."
    )
