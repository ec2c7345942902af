"""The methods that SBC can test: those with a batched form, the rest of the core's table, and users' functions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpbench.calibration.sbc import batched, imports
from gpbench.calibration.sbc.beliefs import Belief
from gpbench.calibration.sbc.functions import Function, call_fit, call_function, load_function
from gpbench.calibration.sbc.problem import Problem
from gpbench.core.fitting import methods as fitting
from gpbench.core.likelihoods import Likelihood, Softmax
from gpbench.core.numerics.linalg import Array
from gpbench.core.variational.sparse import fitc, vfe
from gpbench.errors import InputError, unknown

Inference = Callable[[Problem, Array, np.random.Generator], Belief]  # of a batch of observations (B, n)

SPARSE: dict[str, batched.SparseInference] = {"vfe": vfe, "fitc": fitc}


def _any_likelihood(likelihood: Likelihood) -> bool:
    return True


def _is_softmax(likelihood: Likelihood) -> bool:
    return isinstance(likelihood, Softmax)


@dataclass(frozen=True)
class Method:
    """An inference method as SBC runs it. Each batch has its own random stream, so the sizes affect the ranks."""

    name: str
    infer: Inference
    accepts: Callable[[Likelihood], bool] = _any_likelihood
    task_size: int = 5000  # replications in one unit of work, and of checkpointing
    batch_size: int = 1000  # the most data sets that `infer` takes at once
    fingerprint: str | None = ""  # of settings and code outside gpbench; None if there can't be one


def sparse_method(name: str, inducing: int) -> Method:
    """VFE or FITC, with so many inducing inputs."""
    infer = partial(batched.sparse_regression, SPARSE[name], inducing)
    return Method(name, infer, fitting.METHODS[name].accepts, fingerprint=str(inducing))


def neighbour_method(neighbours: int) -> Method:
    """Vecchia's predictions under normal noise, with so many neighbours."""
    infer = partial(batched.neighbour_regression, neighbours)
    return Method("vecchia", infer, fitting.METHODS["exact"].accepts, fingerprint=str(neighbours))


METHODS = {
    "exact": Method("exact", batched.exact_regression, fitting.METHODS["exact"].accepts, task_size=50_000),
    "vfe": sparse_method("vfe", 10),
    "fitc": sparse_method("fitc", 10),
    "laplace": Method("laplace", batched.laplace, fitting.METHODS["laplace"].accepts),
    "ep": Method("ep", batched.ep, fitting.METHODS["ep"].accepts),
    "softmax": Method("softmax", batched.laplace, _is_softmax, task_size=1000),
    "ess": Method("ess", batched.slice_sampling, task_size=500),
}


def is_batched(method: object) -> bool:
    """Whether this names a method that takes many data sets at once."""
    return isinstance(method, str) and method.lower() in METHODS


def find_method(method: str | Function) -> Method:
    """The method that a name, "package.module:function" or a function stands for."""
    if callable(method):
        name = getattr(method, "__name__", "method")  # partials and callable objects have none
        return _one_at_a_time(name, partial(call_function, method), fingerprint=None)
    if not isinstance(method, str):
        raise InputError(f'method must be a name such as "laplace", or a function, not {method!r}.')
    if ":" in method:
        load_function(method)
        return _one_at_a_time(method, partial(call_function, method), imports.code_fingerprint(method))
    if is_batched(method):
        return METHODS[method.lower()]
    for name, entry in fitting.METHODS.items():
        if name.lower() == method.lower():
            # The table is open to users, and nothing tells when the code behind an entry has changed.
            found = _one_at_a_time(name, partial(call_fit, entry), fingerprint=None)
            return replace(found, accepts=entry.accepts)
    raise unknown("method", method, [*METHODS, *fitting.METHODS, "package.module:function"])


def check_suits(method: Method, problem: Problem) -> None:
    """Refuse a method that can't take the problem's likelihood, and name those that can."""
    likelihood = problem.model.likelihood
    if method.accepts(likelihood):
        return
    suitable = [name for name in METHODS | fitting.METHODS if find_method(name).accepts(likelihood)]
    raise InputError(
        f"The method {method.name!r} doesn't suit the {problem.model.likelihood_name} likelihood. "
        f"Choose from: {', '.join(suitable)}."
    )


def _one_at_a_time(name: str, infer: Inference, fingerprint: str | None) -> Method:
    return Method(name, infer, task_size=50, batch_size=1, fingerprint=fingerprint)
