"""A GP prior times Gaussian sites exp(ν f - τ f² / 2): the one linear solve inside Laplace and EP.

Sites have shape (B, n): B problems that share the prior. `GramPrior` suits one large problem, and `FeaturePrior` many
small ones, or a linear model. The iterations above them don't know which they have.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from gpbench.core.inference.posterior import DualPosterior, scaled_system
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Likelihood, Sites
from gpbench.core.numerics import linalg, stacks
from gpbench.core.numerics.cholesky import Cholesky
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array, column_norms, dot

LEAST_PRECISION = 1e-40  # keeps √τ a number that can be divided by


class Conditional(Protocol):
    """The posterior given sites, as Newton's method needs it."""

    @property
    def mean(self) -> Array:
        """Of f at the training rows, (B, n)."""

    @property
    def weights(self) -> Array:
        """α with mean = K α."""

    @property
    def log_det(self) -> Array:
        """log |I + K T| for each problem, (B,)."""


class Marginals(Protocol):
    """The posterior given sites, as EP needs it."""

    @property
    def mean(self) -> Array:
        """Of f at the training rows, (B, n)."""

    @property
    def variance(self) -> Array:
        """Of f at the training rows, (B, n)."""


class LatentPrior(Protocol):
    """A Gaussian prior over the training rows' latent values."""

    def condition(self, sites: Sites) -> Conditional:
        """The posterior given these sites."""


class MarginalPrior(Protocol):
    """A latent prior whose posteriors know their variances."""

    def condition(self, sites: Sites) -> Marginals:
        """The posterior given these sites."""


class Solution(NamedTuple):
    """The sites that an iteration ended with, and each problem's record."""

    sites: Sites
    converged: Array
    iterations: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Solution":
        """Room for a batch of problems whose latent values have this shape."""
        return cls(Sites(np.empty(shape), np.empty(shape)), np.zeros(shape[0], bool), np.zeros(shape[0], int))

    def enter(self, problems: Array, sites: Sites, converged: Array, iterations: int) -> None:
        """Fill in the results of problems that have finished."""
        self.sites.precision[problems] = sites.precision
        self.sites.shift[problems] = sites.shift
        self.converged[problems] = converged
        self.iterations[problems] = iterations

    def record(self, factorisations_per_step: int = 1) -> Convergence:
        """The slowest problem's."""
        steps = int(self.iterations.max())
        return Convergence(bool(self.converged.all()), steps, factorisations_per_step * (steps + 1))


class GramConditional:
    """The posterior given sites, through B = I + S K S (R&W 3.26, 3.27)."""

    def __init__(self, gram: Array, sites: Sites) -> None:
        self.gram = gram
        self.sites = sites
        self.scale = np.sqrt(sites.precision.clip(min=LEAST_PRECISION))
        self.chols = [linalg.cholesky(scaled_system(gram, scale, 1.0)) for scale in self.scale]
        # α = ν - S B⁻¹ S K ν cancels badly for strong sites, and α = S B⁻¹ S⁻¹ ν for weak ones, so each takes its own.
        weak = np.where(sites.precision * gram.diagonal() < 1, sites.shift, 0.0)
        pulls = (sites.shift - weak) / self.scale - self.scale * self.times_gram(weak)
        self.weights = weak + self.scale * np.stack(list(map(linalg.solve, self.chols, pulls)))
        self.mean = self.times_gram(self.weights)
        self.log_det = np.array([linalg.log_det(chol) for chol in self.chols])

    def times_gram(self, rows: Array) -> Array:
        """K times each of the rows (B, n)."""
        return np.stack([linalg.blas.dsymv(1.0, self.gram, row, lower=1) for row in rows])

    @cached_property
    def variance(self) -> Array:
        """Of f at the training rows, (B, n)."""
        return np.stack(list(map(self._variance, self.chols, self.scale**2)))

    def _variance(self, chol: Array, precision: Array) -> Array:
        """Σ_ii = (1 - B⁻¹_ii) / τ_i. The 1 is cancelled by hand, so that a tiny τ keeps its digits."""
        pivots = chol.diagonal().copy()
        inverse = linalg.invert_lower(chol)
        np.fill_diagonal(inverse, 0)
        np.fill_diagonal(chol, 0)
        excess = precision * self.gram.diagonal() - column_norms(chol.T)  # L_ii² - 1
        np.fill_diagonal(chol, pivots)
        return (excess / pivots**2 - column_norms(inverse)) / precision


@dataclass(frozen=True, eq=False)
class GramPrior:
    """f ~ N(0, K), with K's lower triangle in Fortran order."""

    gram: Array

    def condition(self, sites: Sites) -> GramConditional:
        """The posterior given these sites."""
        return GramConditional(self.gram, sites)


class FeatureConditional:
    """The posterior over w given sites on f = F w, whose precision is I + Fᵀ T F."""

    def __init__(self, prior: "FeaturePrior", sites: Sites) -> None:
        self.prior = prior
        self.sites = sites
        self.chol = stacks.cholesky(plus_identity(prior.information(sites.precision)))
        self.coefficients = stacks.solve(self.chol, dot(prior.features.T, sites.shift.T)).T
        self.mean = dot(self.coefficients, prior.features.T)

    @property
    def weights(self) -> Array:
        """α with mean = K α."""
        return self.sites.shift - self.sites.precision * self.mean

    @property
    def variance(self) -> Array:
        """Of f at the training rows, (B, n)."""
        return stacks.variances(self.chol, self.prior.features, self.prior.products)

    @property
    def log_det(self) -> Array:
        """log |I + K T| for each problem."""
        return stacks.log_det(self.chol)


def plus_identity(stack: Array) -> Array:
    """Add 1 to each diagonal of a stack (r, r, B), in place."""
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
        """The posterior given these sites."""
        return FeatureConditional(self, sites)


@dataclass(frozen=True, eq=False, kw_only=True)
class SitePosterior(DualPosterior):
    """The Gaussian that Laplace or EP ends with, as prediction needs it."""

    scale: Array = field()


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedSites(SitePosterior):
    """Adds what the evidence's gradient needs. `sites` can start another run: no warm start is hidden."""

    likelihood: Likelihood
    y: Array
    sites: Sites
    conditional: GramConditional

    @classmethod
    def of(
        cls,
        kernel: Kernel,
        likelihood: Likelihood,
        X: Array,
        y: Array,
        conditional: GramConditional,
        log_evidence: float,
        convergence: Convergence,
    ) -> Self:
        """From a batch of one, whose factor it keeps."""
        return cls(
            kernel=kernel,
            likelihood=likelihood,
            X=X,
            y=y,
            weights=conditional.weights[0],
            scale=conditional.scale[0],
            factor=Cholesky(conditional.chols[0]),
            sites=conditional.sites,
            conditional=conditional,
            log_evidence=float(log_evidence),
            convergence=convergence,
        )

    def compact(self) -> SitePosterior:
        """The same predictions, without the data's targets or K."""
        return SitePosterior(**{name: vars(self)[name] for name in SitePosterior.__dataclass_fields__})

    def _kernel_gradient(self, through_mode: Array | float, overwrite: bool) -> Array:
        """dL/dK = (ααᵀ - R) / 2 + uαᵀ, with R = S B⁻¹ S and u = `through_mode` (R&W 5.22 to 5.24, 5.27)."""
        dK = self.factor.inverse(overwrite)
        dK *= -0.5 * self.scale
        dK *= self.scale[:, None]
        dK = linalg.blas.dsyr2(0.5, self.weights / 2 + through_mode, self.weights, a=dK, lower=1, overwrite_a=1)
        return self.kernel.contract_gram(self.X, dK).theta
