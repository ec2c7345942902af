"""Linear models in weight space (R&W 2.1, 3.2): the baselines. Each has an intercept."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, svd

from gpbench.core.inference.laplace import find_mode, laplace_evidence
from gpbench.core.inference.posterior import GaussianPosterior, Posterior, Projection
from gpbench.core.inference.sites import FeaturePrior
from gpbench.core.inference.softmax import SoftmaxFeaturePrior
from gpbench.core.kernels import Gradient
from gpbench.core.likelihoods import Bernoulli, Softmax
from gpbench.core.numerics import stacks
from gpbench.core.numerics.linalg import LOG_2PI, Array, dot
from gpbench.core.numerics.optimise import maximise
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational.inducing import Backward, Features
from gpbench.core.variational.svgp import train


def design(X: Array) -> Array:
    return np.column_stack([np.ones(len(X)), X])


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearPosterior(GaussianPosterior):
    """Coefficients, intercept first, with covariance rootᵀ root."""

    coefficients: Array
    root: Array
    noise_variance: float = 0.0
    prior_variance: float = np.inf

    def _project(self, X: Array) -> Projection:
        F = design(X)
        return Projection(dot(F, self.coefficients), added=dot(self.root, F.T))


def least_squares(X: Array, y: Array) -> LinearPosterior:
    """The estimate, with its sampling covariance and the unbiased noise variance. `root` has `rank` rows."""
    U, singular, Vt = svd(design(X), full_matrices=False)
    rank = int(np.sum(singular > 1e-10 * singular[0]))
    root, projected = Vt[:rank] / singular[:rank, None], dot(y, U[:, :rank])
    # A fit through every row says nothing of the noise, which could be all of y's variance.
    noise = float(np.sum((y - dot(U[:, :rank], projected)) ** 2) / (len(y) - rank) if len(y) > rank else y.var())
    return LinearPosterior(coefficients=projected @ root, root=np.sqrt(noise) * root, noise_variance=noise)


def bayesian_linear(X: Array, y: Array, prior_variance: float | None, noise_variance: float | None) -> LinearPosterior:
    """Prior N(0, prior_variance · I). A variance that is None maximises the evidence, cheaply after one SVD."""
    F = design(X)
    U, singular, Vt = svd(F, full_matrices=len(F) < F.shape[1])
    projected = dot(y, U)
    # Under the prior, y's parts along U are independent, and what lies outside U is noise alone.
    squares = np.append(projected**2, np.sum((y - dot(U, projected)) ** 2))
    gains, counts = np.append(singular**2, 0), np.append(np.ones(len(singular)), len(y) - len(singular))

    def evidence(theta: Array) -> tuple[float, Array]:
        signal, noise = np.exp(theta[0]) * gains, np.exp(theta[1])
        total = signal + noise
        slope = 0.5 * (squares / total - counts) / total
        value = -0.5 * np.sum(squares / total + counts * (np.log(total) + LOG_2PI))
        return value, np.array([slope @ signal, slope.sum() * noise])

    scale = (float(np.mean(y**2)) if len(y) else 0.0) or 1.0
    theta = np.log([prior_variance or scale * max(len(y), 1) / (gains.sum() or 1), noise_variance or scale / 2])
    free = np.array([prior_variance is None, noise_variance is None])
    if free.any():
        theta = maximise(evidence, theta, theta[:, None] + np.outer(free, [-20, 20]), len(y)).theta
    prior, noise = np.exp(theta)
    precision = 1 / prior + np.pad(singular**2, (0, len(Vt) - len(singular))) / noise
    return LinearPosterior(
        coefficients=(singular * projected / noise / precision[: len(singular)]) @ Vt[: len(singular)],
        root=Vt / np.sqrt(precision)[:, None],
        noise_variance=float(noise),
        prior_variance=float(prior),
        log_evidence=evidence(theta)[0],
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxLinearPosterior(Posterior):
    """Coefficients (C, D), whose covariance, flattened, is rootᵀ root."""

    coefficients: Array
    root: Array
    prior_variance: float

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        F, (classes, width) = design(X), self.coefficients.shape
        spread = dot(F, self.root.reshape(-1, width).T).reshape(len(F), -1, classes)
        return dot(F, self.coefficients.T), spread.transpose(0, 2, 1) @ spread

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((count, len(self.root))) @ self.root
        return design(X) @ (self.coefficients + noise.reshape(count, *self.coefficients.shape)).transpose(0, 2, 1)


class _Design(NamedTuple):
    """The feature map of a linear model, whose one hyperparameter is the log of the prior's sd."""

    theta: Array

    def with_theta(self, theta: Array) -> "_Design":
        return _Design(theta)

    def bounds(self, X: Array, variance: float) -> Array:
        return np.log([[0.01, 10.0]])

    def features(self, X: Array, rng: Any) -> tuple[Features, Backward]:
        A = np.exp(self.theta) * design(X).T
        return Features(A, np.zeros(len(X))), lambda dA, *_: Gradient(np.array([np.sum(dA * A)]))


def variational_softmax(X: Array, y: Array, prior_variance: float | None) -> SoftmaxLinearPosterior:
    """On SVGP's bound. Where classes barely overlap, Laplace's softmax probabilities are far too timid."""
    schedule = Schedule(512, 0 if prior_variance else 20_000, learning_rate=0.05, patience=1)
    start, rng = _Design(np.log([prior_variance or 1.0]) / 2), np.random.default_rng(0)
    mapping, weights, _, record = train(start, Softmax(), X, y, schedule, rng, int(y.max()) + 1)
    sd = float(np.exp(mapping.theta[0]))
    root = sd * block_diag(*weights.roots)
    return SoftmaxLinearPosterior(coefficients=sd * weights.mean.T, root=root, prior_variance=sd**2, **record)


def bayesian_logistic(
    likelihood: Bernoulli | Softmax, X: Array, y: Array, prior_variance: float
) -> LinearPosterior | SoftmaxLinearPosterior:
    """Laplace's approximation over the weights, under the prior N(0, prior_variance · I)."""
    sd, multiclass = np.sqrt(prior_variance), isinstance(likelihood, Softmax)
    prior = (SoftmaxFeaturePrior if multiclass else FeaturePrior)(sd * design(X))
    solution = find_mode(prior, likelihood, y[None], (len(y), int(y.max()) + 1) if multiclass else y.shape)
    fitted = prior.condition(solution.sites)
    coefficients = sd * fitted.coefficients[0]
    return (SoftmaxLinearPosterior if multiclass else LinearPosterior)(
        coefficients=coefficients.reshape(-1, X.shape[1] + 1) if multiclass else coefficients,
        root=sd * stacks.invert_lower(fitted.chol)[..., 0],
        prior_variance=prior_variance,
        log_evidence=float(laplace_evidence(likelihood, y[None], fitted)[0]),
        convergence=solution.record(),
    )
