"""The core's inference methods as SBC runs them: on a whole batch of data sets at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpbench.calibration.sbc.problem import Problem
from gpbench.core.inference.ep import ep_sites
from gpbench.core.inference.exact import exact
from gpbench.core.inference.laplace import find_mode, laplace_sites
from gpbench.core.inference.sites import FeaturePrior
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.inference.softmax import SoftmaxFeaturePrior
from gpbench.core.numerics import stacks
from gpbench.core.numerics.linalg import Array, blocks, square_root
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.sparse import fitc, vfe

SAMPLER_DRAWS = 199  # so that 95% of the ranks is a whole number of them


class Belief(NamedTuple):
    """What a method believes about B data sets: Gaussian moments at the test inputs (B, m), or samples (B, S, m)."""

    failed: Array
    mean: Any = None
    variance: Any = None
    samples: Array | None = None
    log_likelihoods: Array | None = None  # of `draws` joint draws, (B, L)
    error: str = ""


@dataclass(frozen=True)
class Method:
    name: str
    infer: Callable[[Problem, Array, np.random.Generator], Belief]
    links: tuple[str | None, ...] = (None, "probit", "logit", "softmax")
    task_size: int = 5000  # replications in one unit of work, and of checkpointing
    batch_size: int = 1000
    fingerprint: str | None = field(default="", repr=False)  # of code outside gpbench; None if there can't be one


def _scored_draws(problem: Problem, y: Array, draw: Callable[[slice], Array]) -> Array | None:
    """The log-likelihoods of joint draws, made for a cache-sized part of the batch at a time."""
    if not problem.log_likelihood:
        return None
    parts = blocks(len(y), max(1, 2**15 // (problem.draws * len(problem.X))))
    return np.concatenate([problem.score(y[rows], draw(rows)) for rows in parts])


def from_moments(problem: Problem, y: Array, mean: Array, covariance: Array, rng: np.random.Generator) -> Belief:
    """Regression's belief: means (B, n + m) at the problem's inputs, and the covariance that they share."""
    seen = len(problem.X)
    root = square_root(covariance[:seen, :seen]).T

    def draw(rows: slice) -> Array:
        return mean[rows, None, :seen] + rng.standard_normal((len(y[rows]), problem.draws, len(root))) @ root

    scores = _scored_draws(problem, y, draw)
    return Belief(np.zeros(len(y), bool), mean[:, seen:], covariance.diagonal()[seen:], log_likelihoods=scores)


def regression(infer: Callable[..., Any], problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    posterior = infer(problem.prior.kernel, problem.prior.likelihood, problem.X, y.T)
    mean, covariance = posterior.predict_joint(problem.inputs)
    return from_moments(problem, y, mean.T, covariance, rng)


def sparse_method(name: str, count: int) -> Method:
    """VFE or FITC, with inducing inputs at `count` training inputs spread evenly through the design."""
    return Method(
        name,
        partial(regression, partial(_sparse, {"vfe": vfe, "fitc": fitc}[name], count)),
        links=(None,),
        fingerprint=str(count),
    )


def _sparse(infer: Callable[..., Any], count: int, kernel: Any, likelihood: Any, X: Array, y: Array) -> Any:
    chosen = np.unique(((np.arange(count) + 0.5) * len(X) / count).astype(int))
    return infer(Inducing(kernel, X[chosen]), likelihood, X, y)


def _binary(solve: Callable[..., Any], problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    seen, unseen = map(FeaturePrior, np.split(problem.root, [len(problem.X)]))
    solution = solve(seen, problem.prior.likelihood, y)
    fitted = seen.condition(solution.sites)
    mean = fitted.coefficients @ unseen.features.T
    variance = stacks.variances(fitted.chol, unseen.features, unseen.products)
    return Belief(~solution.converged, mean, variance, log_likelihoods=_weight_draws(problem, y, fitted, rng))


def _softmax(problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    seen, unseen = np.split(problem.root, [len(problem.X)])
    prior, classes = SoftmaxFeaturePrior(seen), problem.prior.classes
    solution = find_mode(prior, problem.prior.likelihood, y, (len(seen), classes))
    fitted = prior.condition(solution.sites)
    first_class = np.kron(np.eye(1, classes), unseen)
    mean, variance = fitted.coefficients @ first_class.T, stacks.variances(fitted.chol, first_class, None)
    return Belief(~solution.converged, mean, variance, log_likelihoods=_weight_draws(problem, y, fitted, rng))


def _weight_draws(problem: Problem, y: Array, fitted: Any, rng: np.random.Generator) -> Array | None:
    if not problem.log_likelihood:
        return None
    roots = np.ascontiguousarray(stacks.invert_lower(fitted.chol).transpose(2, 0, 1))
    features = problem.root[: len(problem.X)]

    def draw(rows: slice) -> Array:
        noise = rng.standard_normal((len(y[rows]), problem.draws, roots.shape[1]))
        weights = fitted.coefficients[rows, None] + noise @ roots[rows]
        f = weights.reshape(-1, features.shape[1]) @ features.T
        return np.moveaxis(f.reshape(*noise.shape[:2], *problem.prior.latent_shape, -1), -1, 2)

    return _scored_draws(problem, y, draw)


def _slice_sampling(problem: Problem, y: Array, rng: np.random.Generator) -> Belief:
    count = max(problem.draws, SAMPLER_DRAWS)
    states, _, mixed = slice_sample(problem.root, problem.prior.likelihood, y, count, rng)
    samples, scores = zip(*((problem.ranked(f), problem.score(y, f[:, None])) for f in states))
    return Belief(
        np.full(len(y), not mixed),
        samples=np.stack(samples, axis=1),
        log_likelihoods=np.hstack(scores) if problem.log_likelihood else None,
        error="" if mixed else "the chains didn't mix",
    )


METHODS = {
    method.name: method
    for method in (
        Method("exact", partial(regression, exact), links=(None,), task_size=50_000),
        sparse_method("vfe", 10),
        sparse_method("fitc", 10),
        Method("laplace", partial(_binary, laplace_sites), links=("probit", "logit")),
        Method("ep", partial(_binary, ep_sites), links=("probit", "logit")),
        Method("softmax", _softmax, links=("softmax",), task_size=1000),
        Method("ess", _slice_sampling, task_size=500),
    )
}
