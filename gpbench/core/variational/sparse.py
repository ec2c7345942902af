"""Collapsed sparse regression: VFE (Titsias, 2009) and FITC (Snelson and Ghahramani, 2006).

With Q = AᵀA and d = diag(K - Q), both maximise log N(y | 0, Q + Λ) - (1 - α) Σ d / 2σ², where Λ = σ² + α d.
α is 0 for VFE and 1 for FITC. Rows stream in blocks, so no n × M array exists.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gpbench.core.inference.posterior import GaussianPosterior, Projection
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import LOG_2PI, Array, blocks, column_norms, dot, times_lower
from gpbench.core.variational.inducing import Inducing

BLOCK_ENTRIES = 2**17


@dataclass(frozen=True, eq=False, kw_only=True)
class SparsePosterior(GaussianPosterior):
    """The whitened inducing values have this mean, and covariance rootᵀ root."""

    inducing: Inducing
    coefficients: Array
    root: Array

    def _mean(self, X: Array) -> Array:
        return dot(self.kernel(self.inducing.Z, X).T, dot(self.inducing.whitener.T, self.coefficients))

    def _project(self, X: Array) -> Projection:
        A = self.inducing.project(X)
        return Projection(dot(A.T, self.coefficients), A, times_lower(self.root, A))


@dataclass(frozen=True, eq=False, kw_only=True)
class CollapsedPosterior(SparsePosterior):
    """Keeps the data, which the gradient's second pass needs."""

    alpha: float
    likelihood: Gaussian
    X: Array
    y: Array
    precision: Array  # P = I + A Λ⁻¹ Aᵀ
    unexplained: Array  # d

    def compact(self) -> SparsePosterior:
        return SparsePosterior(**{name: getattr(self, name) for name in SparsePosterior.__dataclass_fields__})

    def evidence_gradient(self) -> Array:
        """dL/dA = (I - P⁻¹) A Λ⁻¹ + m βᵀ - A diag(e), where β = Λ⁻¹(y - Aᵀm), and e is zero for VFE."""
        alpha, W, m, Z = self.alpha, self.inducing.whitener, self.coefficients, self.inducing.Z
        noise, covariance = _noise(self.kernel, self.likelihood, self.X), dot(self.root.T, self.root)
        shrink = np.eye(len(Z)) - covariance
        outer = np.asfortranarray(linalg.symmetric(self.precision) - 2 * np.eye(len(Z)) + covariance + np.outer(m, m))
        through, weights = dot(W.T, dot(shrink, W)), dot(W.T, m)
        d_theta, dZ, d_noise = 0.0, 0.0, 0.5 * (np.trace(shrink) - len(self.y))
        for rows in blocks(len(self.y), BLOCK_ENTRIES // len(Z) + 1):
            (cross, contract), d = self.kernel.cross(Z, self.X[rows]), self.unexplained[rows]
            spread, residual = noise[rows] + alpha * d, self.y[rows] - dot(weights, cross)
            beta, d_unexplained = residual / spread, -0.5 * (1 - alpha) / noise[rows]
            d_cross = dot(through, cross)
            d_cross /= spread
            d_cross = linalg.blas.dger(1.0, beta, weights, a=d_cross.T, overwrite_a=1).T
            d_noise += 0.5 * (beta @ residual) - d_unexplained @ d
            if alpha:
                A = times_lower(W, cross)
                d_spread = 0.5 * (beta**2 - 1 / spread + column_norms(times_lower(self.root, A)) / spread**2)
                d_unexplained, d_noise = d_unexplained + alpha * d_spread, d_noise - alpha * d_spread @ d
                scale = np.sqrt((2 * d_unexplained + 1 / spread).clip(min=0))  # √e
                A *= scale
                outer = linalg.add_outer(outer, A, weight=-1.0)
                d_cross -= times_lower(W, A * scale, transpose=True, overwrite=True)
            part = contract(d_cross)
            d_theta, dZ = d_theta + part.theta + self.kernel.diagonal(self.X[rows])[1](d_unexplained).theta, dZ + part.X
        return np.concatenate(
            [self.inducing.gradient(np.asarray(d_theta), np.asarray(dZ), outer), self.likelihood.chain(d_noise)]
        )


def _noise(kernel: Kernel, likelihood: Gaussian, X: Array) -> Array:
    """Each row's noise variance. Zero noise gets the jitter, since sparse models divide by it."""
    floor = 1e-10 * kernel.diagonal(X[:100])[0].mean()
    return np.broadcast_to(np.where(likelihood.noise_variance > 0, likelihood.noise_variance, floor), len(X))


def collapsed(alpha: float, inducing: Inducing, likelihood: Gaussian, X: Array, y: Array) -> CollapsedPosterior:
    """Condition on y (n,), or on each column of y (n, B) at once."""
    kernel, size = inducing.kernel, len(inducing.Z)
    noise, unexplained = _noise(kernel, likelihood, X), np.empty(len(X))
    precision, shift, misfit = np.eye(size, order="F"), np.zeros((size, *y.shape[1:])), 0.0
    for rows in blocks(len(X), BLOCK_ENTRIES // size + 1):
        A = inducing.project(X[rows])
        d = unexplained[rows] = (kernel.diagonal(X[rows])[0] - column_norms(A)).clip(min=0)
        spread = noise[rows] + alpha * d
        A *= spread**-0.5
        scaled = (y[rows].T * spread**-0.5).T
        precision, shift = linalg.add_outer(precision, A), shift + dot(A, scaled)
        misfit += np.sum(scaled**2, axis=0) + np.sum(np.log(spread) + (1 - alpha) * d / noise[rows])
    chol = linalg.cholesky(precision.copy(order="F"))
    coefficients = linalg.solve(chol, shift)
    return CollapsedPosterior(
        kernel=kernel,
        inducing=inducing,
        coefficients=coefficients,
        root=linalg.invert_lower(chol),
        log_evidence=-0.5 * (misfit - np.sum(shift * coefficients, axis=0) + linalg.log_det(chol) + len(X) * LOG_2PI),
        alpha=alpha,
        likelihood=likelihood,
        X=X,
        y=y,
        precision=precision,
        unexplained=unexplained,
    )


vfe, fitc = partial(collapsed, 0.0), partial(collapsed, 1.0)
