"""Exact GP regression (R&W algorithm 2.1), with or without a mean whose coefficients are integrated out (R&W 2.7)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpbench.core.inference.bases import Basis
from gpbench.core.inference.posterior import DualPosterior, Projection, scaled_system
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics import linalg
from gpbench.core.numerics.cholesky import Cholesky
from gpbench.core.numerics.linalg import LOG_2PI, Array, dot


@dataclass(frozen=True, eq=False, kw_only=True)
class ExactPosterior(DualPosterior):
    """The posterior under normal noise. `jitter` is what had to be added to the noise to factor the covariance."""

    likelihood: Gaussian
    y: Array
    jitter: float

    def evidence_terms(self) -> dict[str, float]:
        """The log evidence as data fit + complexity + constant (R&W 2.30)."""
        fit = -0.5 * float(self.y @ self.weights)
        constant = -0.5 * len(self.y) * LOG_2PI
        return {"fit": fit, "complexity": self.log_evidence - fit - constant, "constant": constant}

    def equivalent_kernel(self, X: Array) -> Array:
        """(K + σ²I)⁻¹ k* (n, m): the weight of each target in the mean at each of m points (R&W 2.6)."""
        return self.factor.solve(self.kernel(self.X, X))

    def _precision(self, overwrite: bool) -> Array:
        """The lower triangle of the targets' precision matrix."""
        return self.factor.inverse(overwrite)

    def _precision_diagonal(self) -> Array:
        return self.factor.inverse_diagonal()

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each target's mean and observed variance given all the others (R&W 5.12)."""
        variance = 1 / self._precision_diagonal()
        return self.y - (self.weights.T * variance).T, variance

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """For the kernel's `theta`, then the noise's, from dL/dK = (ααᵀ - K⁻¹) / 2 (R&W 5.9).

        Whoever has no further use for this posterior can let it `overwrite` its factor, which halves the memory.
        """
        columns = self.weights.reshape(len(self.X), -1)  # with several, it is the gradient of their evidences' sum
        dK = linalg.add_outer(self._precision(overwrite), columns, weight=0.5, keep=-0.5 * columns.shape[1])
        return np.concatenate([self.kernel.contract_gram(self.X, dK).theta, self.likelihood.chain(dK.diagonal())])


def exact(kernel: Kernel, likelihood: Gaussian, X: Array, y: Array) -> ExactPosterior:
    """Condition on y (n,), or on each column of y (n, B) at once, which gives B means and evidences."""
    linalg.require_memory(len(X), 1, 'Use method="auto", "vecchia" or "vfe".')
    noise = likelihood.variances
    lower, jitter = linalg.jittered_cholesky(lambda: scaled_system(kernel.gram(X), None, noise))
    factor = Cholesky(lower)
    weights = factor.solve(y)
    return ExactPosterior(
        kernel=kernel,
        likelihood=likelihood,
        X=X,
        y=y,
        weights=weights,
        factor=factor,
        diagonal=noise + jitter,
        jitter=jitter,
        log_evidence=-0.5 * (np.sum(y * weights, axis=0) + factor.log_det() + len(y) * LOG_2PI),
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class BasisPosterior(ExactPosterior):
    """Adds h(x)ᵀβ, where β's posterior has mean `coefficients` and covariance root rootᵀ."""

    basis: Basis
    coefficients: Array
    root: Array
    directions: Array  # K⁻¹ H root: what not knowing β takes from the targets' precision

    def _precision(self, overwrite: bool) -> Array:
        return linalg.add_outer(self.factor.inverse(overwrite), self.directions, weight=-1.0)

    def _precision_diagonal(self) -> Array:
        known = self.factor.inverse_diagonal()
        # It is 0 but for rounding where a row alone decides a coefficient.
        return np.maximum(known - linalg.column_norms(self.directions.T), 1e-10 * known)

    def _mean(self, X: Array) -> Array:
        return super()._mean(X) + dot(self.basis(X), self.coefficients)

    def _project(self, X: Array) -> Projection:
        mean, removed, _ = super()._project(X)
        H = self.basis(X)
        unexplained = dot(H, self.root).T - dot(self.directions.T, self.kernel(self.X, X))  # R&W 2.41
        return Projection(mean + dot(H, self.coefficients), removed, unexplained)


class Coefficients(NamedTuple):
    """The posterior of a mean's coefficients, N(mean, root rootᵀ), and what integrating them adds to the evidence."""

    mean: Array
    root: Array
    gain: float


def integrate_coefficients(basis: Basis, information: Array, pull: Array) -> Coefficients:
    """From Hᵀ K⁻¹ H and Hᵀ K⁻¹ y. The gain is from R&W 2.44 under a Gaussian prior, and 2.45 in its vague limit."""
    prior_precision = 0.0 if basis.prior_variance is None else 1 / basis.prior_variance
    values, vectors = np.linalg.eigh(information + prior_precision * np.eye(len(pull)))
    known = values > 1e-12 * values[-1]  # a vague prior leaves repeated basis functions undetermined
    root = vectors[:, known] / np.sqrt(values[known])
    whitened = pull @ root
    normaliser = np.log(prior_precision) if prior_precision else LOG_2PI
    gain = 0.5 * (whitened @ whitened + np.sum(normaliser - np.log(values[known])))
    return Coefficients(root @ whitened, root, gain)


def exact_with_basis(basis: Basis, kernel: Kernel, likelihood: Gaussian, X: Array, y: Array) -> BasisPosterior:
    """Condition on y (n,), with the mean's coefficients integrated out."""
    plain = exact(kernel, likelihood, X, y)
    H = basis(X)
    solved = plain.factor.solve(H)
    mean, root, gain = integrate_coefficients(basis, dot(H.T, solved), dot(y, solved))
    shifted = replace(plain, weights=plain.weights - dot(solved, mean), log_evidence=plain.log_evidence + gain)
    return BasisPosterior(**vars(shifted), basis=basis, coefficients=mean, root=root, directions=dot(solved, root))
