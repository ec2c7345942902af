"""Joint Laplace for three or more classes: one latent GP a class (R&W algorithms 3.3 and 3.4).

The classes share a kernel, unless it is a `PerClass`.
Latent values have shape (n, C). The sites' `precision` holds π, which stands for W = diag(π) - ππᵀ.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from gpbench.core.inference.laplace import laplace_evidence, laplace_sites
from gpbench.core.inference.posterior import Posterior, Residuals, draw, scaled_system
from gpbench.core.inference.sites import LEAST_PRECISION, FeaturePrior, plus_identity
from gpbench.core.kernels import Kernel
from gpbench.core.kernels.per_class import PerClass, each_class
from gpbench.core.likelihoods import Sites, Softmax
from gpbench.core.numerics import linalg, stacks
from gpbench.core.numerics.linalg import Array, dot


def class_grams(kernel: Kernel, X: Array, classes: int) -> Array:
    """Each class's K (C, n, n), in Fortran order."""
    return each_class(kernel, X, X, classes).transpose(0, 2, 1)


def _times(matrices: Array, values: Array) -> Array:
    """Each class's matrix (C, m, n) times its own column of values (n, C)."""
    return np.column_stack([dot(matrix, column) for matrix, column in zip(matrices, values.T)])


class Coupling:
    """R = (K + W⁻¹)⁻¹, whose blocks are δ_cd E_c - E_c (Σ E)⁻¹ E_d, with E_c = (K_c + diag(1/π_c))⁻¹ (R&W 3.47)."""

    def __init__(self, grams: Array, probabilities: Array) -> None:
        self.log_det = 0.0
        self.blocks: list[Array] = []
        for gram, scale in zip(grams, np.sqrt(probabilities.T.clip(min=LEAST_PRECISION))):
            chol = linalg.cholesky(scaled_system(gram, scale, 1.0))
            self.log_det += linalg.log_det(chol)
            block = linalg.invert_in_place(chol)
            block *= scale
            block *= scale[:, None]
            self.blocks.append(block)
        self.chol = linalg.cholesky(sum(self.blocks[1:], self.blocks[0]))
        self.log_det += linalg.log_det(self.chol)  # log|I + KW| needs the coupling's term too

    def times(self, values: Array) -> Array:
        """R times latent values (n, C)."""
        own = [linalg.blas.dsymv(1.0, E, column, lower=1) for E, column in zip(self.blocks, values.T)]
        shared = linalg.solve(self.chol, np.sum(own, axis=0))
        return np.column_stack([v - linalg.blas.dsymv(1.0, E, shared, lower=1) for E, v in zip(self.blocks, own)])

    def project(self, cross: Array) -> tuple[list[Array], Array]:
        """E_c k*_c for each class, and the same whitened by Σ E, stacked (C, n, m)."""
        own = [linalg.blas.dsymm(1.0, E, part.T, side=1, lower=1).T for E, part in zip(self.blocks, cross)]
        return own, np.stack([linalg.solve_lower(self.chol, part) for part in own])

    def covariances(self, cross: Array, prior_variance: Array) -> Array:
        """The classes' latent covariance (m, C, C) at m points, from their priors' (C, n, m) and (C, m)."""
        own, shared = self.project(cross)
        covariance = np.einsum("cnm,dnm->mcd", shared, shared)
        for c, part in enumerate(own):
            covariance[:, c, c] += (prior_variance[c] - np.einsum("nm,nm->m", cross[c], part)).clip(min=0)
        return covariance


class SoftmaxGramConditional:
    """The posterior given one problem's sites. Batches go through features."""

    def __init__(self, grams: Array, sites: Sites) -> None:
        shift = sites.shift[0]
        self.coupling = Coupling(grams, sites.precision[0])
        weights = shift - self.coupling.times(_times(grams, shift))
        self.weights = weights[None]
        self.mean = _times(grams, weights)[None]
        self.log_det = np.array([self.coupling.log_det])


@dataclass(frozen=True, eq=False)
class SoftmaxGramPrior:
    """Each class's f ~ N(0, K_c), with both of its triangles given."""

    grams: Array

    def condition(self, sites: Sites) -> SoftmaxGramConditional:
        """The posterior given these sites."""
        return SoftmaxGramConditional(self.grams, sites)


class SoftmaxFeatureConditional:
    """The posterior over all classes' weights, ordered class by class, for a batch of sites (B, n, C)."""

    def __init__(self, prior: FeaturePrior, sites: Sites) -> None:
        p, shift = sites
        F = prior.features
        count, _, classes = p.shape
        rank = F.shape[1]
        information = np.empty((classes, rank, classes, rank, count))
        for c, d in combinations_with_replacement(range(classes), 2):
            curvature = p[..., c] * (1 - p[..., c]) if c == d else -p[..., c] * p[..., d]
            information[c, :, d] = information[d, :, c] = prior.information(curvature)
        self.chol = stacks.cholesky(plus_identity(information.reshape(classes * rank, classes * rank, count)))
        self.coefficients = stacks.solve(self.chol, (F.T @ shift).transpose(2, 1, 0).reshape(-1, count)).T
        self.mean = F @ self.coefficients.reshape(count, classes, rank).transpose(0, 2, 1)
        self.weights = shift - p * (self.mean - np.sum(p * self.mean, axis=-1, keepdims=True))
        self.log_det = stacks.log_det(self.chol)


class SoftmaxFeaturePrior(FeaturePrior):
    """Each class's f = F w, with w ~ N(0, I)."""

    def condition(self, sites: Sites) -> SoftmaxFeatureConditional:  # type: ignore[override]
        """The posterior given these sites."""
        return SoftmaxFeatureConditional(self, sites)


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxPosterior(Posterior):
    """`predict` gives means (m, C) and covariances between the classes (m, C, C)."""

    kernel: Kernel
    X: Array
    weights: Array
    sites: Sites
    coupling: Coupling  # follows from the kernel and the sites, so a saved model needn't hold it

    def residuals(self) -> Residuals:
        """The weights, which are each class's indicator less its probability."""
        return Residuals(self.X, self.weights)

    def _cross(self, X: Array, Z: Array) -> Array:
        return each_class(self.kernel, X, Z, self.weights.shape[1])

    def _mean(self, X: Array) -> Array:
        return _times(self._cross(self.X, X).transpose(0, 2, 1), self.weights)

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        cross = self._cross(self.X, X)
        prior_variance = np.broadcast_to(self.kernel.diagonal(X)[0], (len(cross), len(X)))
        return _times(cross.transpose(0, 2, 1), self.weights), self.coupling.covariances(cross, prior_variance)

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m, C)."""
        cross = self._cross(self.X, X)
        prior = self._cross(X, X)
        own, shared = self.coupling.project(cross)
        common = rng.standard_normal((count, len(self.X)))
        parts = [
            draw(0.0, prior[c] - dot(cross[c].T, own[c]), count, rng) + dot(common, shared[c]) for c in range(len(own))
        ]
        return self._mean(X) + np.stack(parts, axis=-1)

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """As in the binary case, for each class. The mode moves the evidence through tr(Σ_i W_i) at each row."""
        grams = self._cross(self.X, self.X)
        coupling = self.coupling
        p = self.sites.precision[0]
        covariance = coupling.covariances(grams, grams.diagonal(axis1=1, axis2=2))
        pull = np.einsum("ncc->nc", covariance) - 2 * np.einsum("ncd,nd->nc", covariance, p)
        mode_gradient = -0.5 * p * (pull - np.sum(p * pull, axis=1, keepdims=True))
        left = self.weights / 2 + mode_gradient - coupling.times(_times(grams, mode_gradient))

        def by_gram(c: int) -> Array:
            block = coupling.blocks[c]
            dK = linalg.blas.dsyr2(0.5, left[:, c], self.weights[:, c], a=-0.5 * block, lower=1, overwrite_a=1)
            return linalg.add_outer(dK, linalg.solve_lower(coupling.chol, linalg.symmetric(block)).T, weight=0.5)

        dKs = map(by_gram, range(len(grams)))
        if isinstance(self.kernel, PerClass):
            return np.concatenate([part.contract_gram(self.X, dK).theta for part, dK in zip(self.kernel.parts, dKs)])
        return self.kernel.contract_gram(self.X, sum(dKs, next(dKs))).theta


def softmax_laplace(
    kernel: Kernel, likelihood: Softmax, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> SoftmaxPosterior:
    """Labels y (n,) count from 0. `start` is an earlier run's sites, and `slack` widens the tolerance."""
    linalg.require_memory(len(X), 4 * likelihood.classes + 3, 'Use the sparse method, method="svgp".')
    prior = SoftmaxGramPrior(class_grams(kernel, X, likelihood.classes))
    solution = laplace_sites(prior, likelihood, y[None], start, slack)
    fitted = prior.condition(solution.sites)
    return SoftmaxPosterior(
        kernel=kernel,
        X=X,
        weights=fitted.weights[0],
        sites=solution.sites,
        coupling=fitted.coupling,
        log_evidence=float(laplace_evidence(likelihood, y[None], fitted)[0]),
        convergence=solution.record(),
    )
