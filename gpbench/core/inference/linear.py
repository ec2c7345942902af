"""Linear models in weight space (R&W 2.1, 3.2): the baselines. Each has an intercept."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from gpbench.core.inference.laplace import laplace_evidence, laplace_sites
from gpbench.core.inference.posterior import GaussianPosterior, Posterior, Projection
from gpbench.core.inference.sites import FeaturePrior
from gpbench.core.inference.softmax import SoftmaxFeaturePrior
from gpbench.core.likelihoods import Bernoulli, Softmax
from gpbench.core.numerics import stacks
from gpbench.core.numerics.linalg import LOG_2PI, Array, dot
from gpbench.core.numerics.optimise import maximise

RANK_TOLERANCE = 1e-10  # relative to the largest singular value
LOG_VARIANCE_REACH = 20.0  # how far a learned variance's log may move from its start


def design(X: Array) -> Array:
    """The design matrix F = [1, X], (n, D)."""
    return np.column_stack([np.ones(len(X)), X])


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearPosterior(GaussianPosterior):
    """Coefficients (D,), intercept first, with covariance rootᵀ root."""

    coefficients: Array
    root: Array
    noise_variance: float = 0.0
    prior_variance: float = np.inf

    def _project(self, X: Array) -> Projection:
        F = design(X)
        return Projection(dot(F, self.coefficients), added=dot(self.root, F.T))


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxLinearPosterior(Posterior):
    """Coefficients (C, D), whose covariance, flattened, is rootᵀ root. `predict` gives covariances (m, C, C)."""

    coefficients: Array
    root: Array
    prior_variance: float

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        F = design(X)
        classes, width = self.coefficients.shape
        spread = dot(F, self.root.reshape(-1, width).T).reshape(len(F), -1, classes)
        return dot(F, self.coefficients.T), spread.transpose(0, 2, 1) @ spread

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws at X, (count, m, C)."""
        deviations = rng.standard_normal((count, len(self.root))) @ self.root
        coefficients = self.coefficients + deviations.reshape(count, *self.coefficients.shape)
        return design(X) @ coefficients.transpose(0, 2, 1)


def least_squares(X: Array, y: Array) -> LinearPosterior:
    """The estimate F⁺y, with its sampling covariance s² (FᵀF)⁺ and the unbiased noise variance s².

    `root` has as many rows as F has rank.
    """
    U, singular, Vt = svd(design(X), full_matrices=False)
    rank = int(np.sum(singular > RANK_TOLERANCE * singular[0]))
    root = Vt[:rank] / singular[:rank, None]
    projected = dot(y, U[:, :rank])
    if len(y) > rank:
        residuals = y - dot(U[:, :rank], projected)
        noise = float(np.sum(residuals**2) / (len(y) - rank))
    else:  # a fit through every row says nothing of the noise, which could be all of y's variance
        noise = float(y.var())
    return LinearPosterior(coefficients=projected @ root, root=np.sqrt(noise) * root, noise_variance=noise)


def bayesian_linear(X: Array, y: Array, prior_variance: float | None, noise_variance: float | None) -> LinearPosterior:
    """The posterior under the prior N(0, prior_variance · I) (R&W 2.8). A variance that is None maximises the evidence.

    With F = U S Vᵀ, y's parts along U's columns are independent, with variances prior · s² + noise. What lies outside
    U is noise alone. So after one SVD, the evidence costs almost nothing.
    """
    F = design(X)
    U, singular, Vt = svd(F, full_matrices=len(F) < F.shape[1])
    projected = dot(y, U)
    # One entry for each of U's columns, and a last one for all the other directions together.
    squares = np.append(projected**2, np.sum((y - dot(U, projected)) ** 2))
    gains = np.append(singular**2, 0)
    counts = np.append(np.ones(len(singular)), len(y) - len(singular))

    def evidence(theta: Array) -> tuple[float, Array]:
        signal = np.exp(theta[0]) * gains
        noise = np.exp(theta[1])
        total = signal + noise
        value = -0.5 * np.sum(squares / total + counts * (np.log(total) + LOG_2PI))
        d_total = 0.5 * (squares / total - counts) / total
        return value, np.array([d_total @ signal, d_total.sum() * noise])

    size = float(np.mean(y**2)) if y.any() else 1.0
    matching_prior = size * max(len(y), 1) / (gains.sum() or 1)  # under which the function is as large as y
    theta = np.log([prior_variance or matching_prior, noise_variance or size / 2])
    free = np.array([prior_variance is None, noise_variance is None])
    if free.any():
        reach = np.where(free, LOG_VARIANCE_REACH, 0.0)
        theta = maximise(evidence, theta, np.column_stack([theta - reach, theta + reach]), len(y)).theta
    prior, noise = np.exp(theta)

    seen = len(singular)  # with fewer rows than columns, V's other directions keep their prior
    precision = 1 / prior + np.pad(singular**2, (0, len(Vt) - seen)) / noise
    return LinearPosterior(
        coefficients=(singular * projected / noise / precision[:seen]) @ Vt[:seen],
        root=Vt / np.sqrt(precision)[:, None],
        noise_variance=float(noise),
        prior_variance=float(prior),
        log_evidence=evidence(theta)[0],
    )


def bayesian_logistic(
    likelihood: Bernoulli | Softmax, X: Array, y: Array, prior_variance: float
) -> LinearPosterior | SoftmaxLinearPosterior:
    """Laplace's approximation over the coefficients, under the prior N(0, prior_variance · I)."""
    sd = np.sqrt(prior_variance)
    features = sd * design(X)
    multiclass = isinstance(likelihood, Softmax)
    prior = SoftmaxFeaturePrior(features) if multiclass else FeaturePrior(features)
    solution = laplace_sites(prior, likelihood, y[None])
    fitted = prior.condition(solution.sites)
    posterior_type = SoftmaxLinearPosterior if multiclass else LinearPosterior
    return posterior_type(
        coefficients=sd * fitted.coefficients[0].reshape(*likelihood.latent_shape, -1),
        root=sd * stacks.invert_lower(fitted.chol)[..., 0],
        prior_variance=prior_variance,
        log_evidence=float(laplace_evidence(likelihood, y[None], fitted)[0]),
        convergence=solution.record(),
    )
