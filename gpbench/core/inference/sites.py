"""A GP prior times Gaussian sites exp(ν f - τ f² / 2): the one linear solve inside Laplace and EP.

Sites have shape (B, n): B problems that share the prior. `GramPrior` suits one large problem, and `FeaturePrior` many
small ones, or a linear model. The iterations above them don't know which they have.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from gpbench.core.inference.posterior import DualPosterior, scaled_system
from gpbench.core.numerics import linalg, stacks
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array, column_norms, dot

LEAST_PRECISION = 1e-40  # keeps √τ a number that can be divided by


class Sites(NamedTuple):
    precision: Array  # τ
    shift: Array  # ν


class Solution(NamedTuple):
    """The sites that an iteration ended with, and each problem's record."""

    sites: Sites
    converged: Array
    iterations: Array

    def record(self, factorisations_per_step: int = 1) -> Convergence:
        steps = int(self.iterations.max())
        return Convergence(bool(self.converged.all()), steps, factorisations_per_step * (steps + 1))


class GramConditional:
    """The posterior given sites, through B = I + S K S (R&W 3.26, 3.27)."""

    def __init__(self, gram: Array, sites: Sites) -> None:
        self.gram = gram
        self.scale = np.sqrt(sites.precision.clip(min=LEAST_PRECISION))
        self.chols = [linalg.cholesky(scaled_system(gram, scale, 1.0)) for scale in self.scale]
        pulls = self.scale * self._times_gram(sites.shift)
        self.weights = sites.shift - self.scale * np.stack(list(map(linalg.solve, self.chols, pulls)))
        self.mean = self._times_gram(self.weights)
        self.log_det = np.array([linalg.log_det(chol) for chol in self.chols])

    def _times_gram(self, rows: Array) -> Array:
        return np.stack([linalg.blas.dsymv(1.0, self.gram, row, lower=1) for row in rows])

    @cached_property
    def variance(self) -> Array:
        return np.stack(list(map(self._variance, self.chols, self.scale**2)))

    def _variance(self, chol: Array, precision: Array) -> Array:
        """Σ_ii = (1 - B⁻¹_ii) / τ_i. The 1 is cancelled by hand, so that a tiny τ keeps its digits."""
        pivots, inverse = chol.diagonal().copy(), linalg.invert_lower(chol)
        np.fill_diagonal(inverse, 0)
        np.fill_diagonal(chol, 0)
        excess = precision * self.gram.diagonal() - column_norms(chol.T)  # L_ii² - 1
        np.fill_diagonal(chol, pivots)
        return (excess / pivots**2 - column_norms(inverse)) / precision


@dataclass(frozen=True, eq=False)
class GramPrior:
    gram: Array  # lower triangle, Fortran order

    def condition(self, sites: Sites) -> GramConditional:
        return GramConditional(self.gram, sites)


class FeatureConditional:
    """The posterior over w given sites on f = F w, whose precision is I + Fᵀ T F."""

    def __init__(self, prior: "FeaturePrior", sites: Sites) -> None:
        self.prior, self.sites = prior, sites
        self.chol = stacks.cholesky(plus_identity(prior.information(sites.precision)))
        self.coefficients = stacks.solve(self.chol, dot(prior.features.T, sites.shift.T)).T
        self.mean = dot(self.coefficients, prior.features.T)

    @property
    def weights(self) -> Array:
        """α with mean = K α."""
        return self.sites.shift - self.sites.precision * self.mean

    @property
    def variance(self) -> Array:
        return stacks.variances(self.chol, self.prior.features, self.prior.products)

    @property
    def log_det(self) -> Array:
        return stacks.log_det(self.chol)


def plus_identity(stack: Array) -> Array:
    diagonal = np.arange(len(stack))
    stack[diagonal, diagonal] += 1
    return stack


@dataclass(frozen=True, eq=False)
class FeaturePrior:
    """f = F w with w ~ N(0, I), so K = F Fᵀ."""

    features: Array

    @cached_property
    def products(self) -> Array | None:
        """Each row's outer product (n, r²), which turns a whole batch's Fᵀ T F into one matrix product."""
        rows, rank = self.features.shape
        if rank > stacks.LARGEST_INTERLEAVED or rows * rank**2 > 2**21:
            return None
        return np.einsum("ni,nj->nij", self.features, self.features).reshape(rows, -1)

    def information(self, precision: Array) -> Array:
        """Fᵀ diag(τ) F for each row of τ, as a stack (r, r, B)."""
        F = self.features
        if self.products is None:
            return np.stack([dot(F.T * row, F) for row in precision]).transpose(1, 2, 0)
        return dot(self.products.T, precision.T).reshape(F.shape[1], F.shape[1], -1)

    def condition(self, sites: Sites) -> FeatureConditional:
        return FeatureConditional(self, sites)


Prior = GramPrior | FeaturePrior


@dataclass(frozen=True, eq=False, kw_only=True)
class SitePosterior(DualPosterior):
    """What Laplace and EP return. `sites` can start another run: no warm start is hidden."""

    scale: Array
    sites: Sites
    # dL/d(mode), through which Laplace's evidence also depends on K. EP's is stationary in its sites.
    mode_gradient: Array | None = None

    @classmethod
    def of(cls, fitted: GramConditional, **fields: Any) -> Self:
        """From a batch of one, whose factor it keeps."""
        posterior = cls(weights=fitted.weights[0], scale=fitted.scale[0], **fields)
        vars(posterior)["chol"] = fitted.chols[0]
        return posterior

    def evidence_gradient(self) -> Array:
        """dL/dK = (ααᵀ - R) / 2 + uαᵀ with R = S B⁻¹ S; u is Laplace's implicit term (R&W 5.22 to 5.24, 5.27)."""
        left = self.weights / 2
        if self.mode_gradient is not None:
            pushed = linalg.blas.dsymv(1.0, self.kernel.gram(self.X), self.mode_gradient, lower=1)
            left += self.mode_gradient - self.scale * linalg.solve(self.chol, self.scale * pushed)
        dK = self._take_inverse()
        dK *= -0.5 * self.scale
        dK *= self.scale[:, None]
        dK = linalg.blas.dsyr2(0.5, left, self.weights, a=dK, lower=1, overwrite_a=1)
        return self.kernel.contract_gram(self.X, dK).theta
