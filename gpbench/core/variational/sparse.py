"""Collapsed sparse regression: VFE (Titsias, 2009) and FITC (Snelson and Ghahramani, 2006).

With Q = AᵀA and d = diag(K - Q), both maximise

    L = log N(y | 0, Q + Λ) - (1 - α) Σ d / 2σ²,    where Λ = diag(σ² + α d).

α is 0 for VFE and 1 for FITC, and each row may have its own σ². Rows stream in blocks, so no n × M array exists.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from gpbench.core.inference.posterior import GaussianPosterior, Projection
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import LOG_2PI, Array, blocks, column_norms, dot, times_lower
from gpbench.core.variational.inducing import Inducing

BLOCK_ENTRIES = 2**17
LEAST_NOISE = 1e-10  # relative to the prior variance


@dataclass(frozen=True, eq=False, kw_only=True)
class SparsePosterior(GaussianPosterior):
    """A GP whose whitened inducing values have the mean `coefficients` (M,), and the covariance rootᵀ root."""

    inducing: Inducing
    coefficients: Array
    root: Array

    def _mean(self, X: Array) -> Array:
        weights = dot(self.inducing.whitener.T, self.coefficients)
        return dot(self.inducing.kernel(self.inducing.Z, X).T, weights)

    def _project(self, X: Array) -> Projection:
        A = self.inducing.project(X)
        return Projection(dot(A.T, self.coefficients), removed=A, added=times_lower(self.root, A))


@dataclass(frozen=True, eq=False, kw_only=True)
class CollapsedPosterior(SparsePosterior):
    """A sparse posterior that keeps the data, which the gradient's second pass over the rows needs."""

    alpha: float
    likelihood: Gaussian
    X: Array
    y: Array
    precision: Array  # P = I + A Λ⁻¹ Aᵀ, in the lower triangle
    unexplained: Array  # d

    def compact(self) -> SparsePosterior:
        """The same posterior without the data."""
        return SparsePosterior(
            kernel=self.kernel,
            inducing=self.inducing,
            coefficients=self.coefficients,
            root=self.root,
            log_evidence=self.log_evidence,
            convergence=self.convergence,
        )

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """L's gradient for the inducing inputs' `theta`, then the likelihood's. It never needs to `overwrite`.

        With m the coefficients, β = Λ⁻¹(y - Aᵀm), and a one row's column of A:

            ∂L/∂λ  = (β² - 1/λ + aᵀP⁻¹a / λ²) / 2
            ∂L/∂d  = α ∂L/∂λ - (1 - α) / 2σ²
            dL/dσ² = ∂L/∂λ + (1 - α) d / 2σ⁴
            dL/dA  = (I - P⁻¹) A Λ⁻¹ + m βᵀ - A diag(e),    where e = 2 ∂L/∂d + 1/λ, which is zero for VFE.
        """
        kernel = self.inducing.kernel
        Z = self.inducing.Z
        W = self.inducing.whitener
        m = self.coefficients
        alpha = self.alpha
        noise = _noise(kernel, self.likelihood, self.X)
        identity = np.eye(len(Z))
        covariance = dot(self.root.T, self.root)  # P⁻¹
        shrinkage = identity - covariance
        # Taken through W, so that VFE needs only one product with each block of K(Z, X).
        unwhitened_shrinkage = dot(W.T, dot(shrinkage, W))
        weights = dot(W.T, m)
        # (dL/dA) Aᵀ, so far without the term in e.
        outer = np.asfortranarray(linalg.symmetric(self.precision) - 2 * identity + covariance + np.outer(m, m))
        # If all rows share one λ, then Σ aᵀP⁻¹a / λ = tr(I - P⁻¹), and no row needs its own aᵀP⁻¹a.
        shared_spread = alpha == 0 and np.ptp(noise) == 0

        d_theta = np.zeros(len(kernel.theta))
        dZ = np.zeros(Z.shape)
        d_noise = 0.5 * np.trace(shrinkage) / noise[0] if shared_spread else 0.0
        for rows in _row_blocks(len(self.y), len(Z)):
            cross, contract_cross = kernel.cross(Z, self.X[rows])
            unexplained = self.unexplained[rows]
            spread = noise[rows] + alpha * unexplained  # λ
            beta = (self.y[rows] - dot(weights, cross)) / spread

            d_spread = 0.5 * (beta**2 - 1 / spread)
            if not shared_spread:
                A = times_lower(W, cross)
                d_spread += 0.5 * column_norms(times_lower(self.root, A)) / spread**2
            d_unexplained = alpha * d_spread - 0.5 * (1 - alpha) / noise[rows]
            d_noise += np.sum(d_spread + 0.5 * (1 - alpha) * unexplained / noise[rows] ** 2)

            d_cross = dot(unwhitened_shrinkage, cross)
            d_cross /= spread
            d_cross = blas.dger(1.0, beta, weights, a=d_cross.T, overwrite_a=1).T  # adds weights βᵀ in place
            if alpha:
                root_e = np.sqrt((2 * d_unexplained + 1 / spread).clip(min=0))
                A *= root_e
                outer = linalg.add_outer(outer, A, weight=-1.0)
                d_cross -= times_lower(W, A * root_e, transpose=True, overwrite=True)

            through_cross = contract_cross(d_cross)
            _, contract_prior = kernel.diagonal(self.X[rows])
            d_theta += through_cross.theta
            d_theta += contract_prior(d_unexplained).theta
            dZ += through_cross.X
        return np.concatenate([self.inducing.gradient(d_theta, dZ, outer), self.likelihood.chain(d_noise)])


def _row_blocks(rows: int, inducing_inputs: int) -> Iterator[slice]:
    return blocks(rows, BLOCK_ENTRIES // inducing_inputs + 1)


def _noise(kernel: Kernel, likelihood: Gaussian, X: Array) -> Array:
    """Each row's noise variance, (n,). Zero noise is raised a little, since sparse models divide by it."""
    floor = LEAST_NOISE * kernel.diagonal(X[:100])[0].mean()
    variances = np.where(likelihood.variances > 0, likelihood.variances, floor)
    return np.broadcast_to(variances, len(X))


def _collapsed(alpha: float, inducing: Inducing, likelihood: Gaussian, X: Array, y: Array) -> CollapsedPosterior:
    """q(v) = N(P⁻¹ A Λ⁻¹ y, P⁻¹), and L by the matrix inversion and determinant lemmas."""
    kernel = inducing.kernel
    size = len(inducing.Z)
    noise = _noise(kernel, likelihood, X)

    unexplained = np.empty(len(X))
    precision = np.eye(size, order="F")
    shift = np.zeros((size, *y.shape[1:]))  # A Λ⁻¹ y
    misfit = 0.0  # yᵀΛ⁻¹y + log |Λ| + (1 - α) Σ d / σ²
    for rows in _row_blocks(len(X), size):
        A = inducing.project(X[rows])
        d = (kernel.diagonal(X[rows])[0] - column_norms(A)).clip(min=0)
        unexplained[rows] = d
        spread = noise[rows] + alpha * d
        scale = spread**-0.5
        A *= scale
        scaled_y = (y[rows].T * scale).T
        precision = linalg.add_outer(precision, A)
        shift += dot(A, scaled_y)
        misfit += np.sum(scaled_y**2, axis=0) + np.sum(np.log(spread) + (1 - alpha) * d / noise[rows])

    chol = linalg.cholesky(precision.copy(order="F"))
    coefficients = linalg.solve(chol, shift)
    explained = np.sum(shift * coefficients, axis=0)
    return CollapsedPosterior(
        kernel=kernel,
        inducing=inducing,
        coefficients=coefficients,
        root=linalg.invert_lower(chol),
        log_evidence=-0.5 * (misfit - explained + linalg.log_det(chol) + len(X) * LOG_2PI),
        alpha=alpha,
        likelihood=likelihood,
        X=X,
        y=y,
        precision=precision,
        unexplained=unexplained,
    )


def vfe(inducing: Inducing, likelihood: Gaussian, X: Array, y: Array) -> CollapsedPosterior:
    """Titsias's posterior and lower bound on the evidence, for y (n,), or for each column of y (n, B) at once."""
    return _collapsed(0.0, inducing, likelihood, X, y)


def fitc(inducing: Inducing, likelihood: Gaussian, X: Array, y: Array) -> CollapsedPosterior:
    """The exact posterior and evidence under the prior Q + diag(K - Q), for y (n,) or (n, B)."""
    return _collapsed(1.0, inducing, likelihood, X, y)
