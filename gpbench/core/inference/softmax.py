"""Joint Laplace for three or more classes: one latent GP a class, sharing a kernel (R&W algorithms 3.3 and 3.4).

Latent values have shape (n, C). The sites' `precision` holds π, which stands for W = diag(π) - ππᵀ.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from gpbench.core.inference.laplace import find_mode, laplace_evidence
from gpbench.core.inference.posterior import Posterior, draw, scaled_system
from gpbench.core.inference.sites import LEAST_PRECISION, FeaturePrior, Sites, plus_identity
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Softmax
from gpbench.core.numerics import linalg, stacks
from gpbench.core.numerics.linalg import Array, dot


class Coupling:
    """R = (K + W⁻¹)⁻¹, whose blocks are δ_cd E_c - E_c (Σ E)⁻¹ E_d, with E_c = (K + diag(1/π_c))⁻¹ (R&W 3.47)."""

    def __init__(self, gram: Array, probabilities: Array) -> None:
        self.log_det, self.blocks = 0.0, []
        for scale in np.sqrt(probabilities.T.clip(min=LEAST_PRECISION)):
            chol = linalg.cholesky(scaled_system(gram, scale, 1.0))
            self.log_det += linalg.log_det(chol)
            block = linalg.invert_in_place(chol)
            block *= scale
            block *= scale[:, None]
            self.blocks.append(block)
        self.chol = linalg.cholesky(sum(self.blocks[1:], self.blocks[0]))
        self.log_det += linalg.log_det(self.chol)  # log|I + KW| needs the coupling's term too

    def times(self, values: Array) -> Array:
        own = [linalg.blas.dsymv(1.0, E, column, lower=1) for E, column in zip(self.blocks, values.T)]
        shared = linalg.solve(self.chol, np.sum(own, axis=0))
        return np.column_stack([v - linalg.blas.dsymv(1.0, E, shared, lower=1) for E, v in zip(self.blocks, own)])

    def project(self, cross: Array) -> tuple[list[Array], Array]:
        """E_c k* for each class, and the same whitened by Σ E, stacked (C, n, m)."""
        own = [linalg.blas.dsymm(1.0, E, cross.T, side=1, lower=1).T for E in self.blocks]
        return own, np.stack([linalg.solve_lower(self.chol, part) for part in own])

    def covariances(self, cross: Array, prior_variance: Array) -> Array:
        """The classes' latent covariance (m, C, C) at each of m points."""
        own, shared = self.project(cross)
        covariance = np.einsum("cnm,dnm->mcd", shared, shared)
        for c, part in enumerate(own):
            covariance[:, c, c] += (prior_variance - np.einsum("nm,nm->m", cross, part)).clip(min=0)
        return covariance


class SoftmaxGramConditional:
    def __init__(self, gram: Array, sites: Sites) -> None:
        (probabilities,), (shift,) = sites  # one problem: batches go through features
        self.coupling = Coupling(gram, probabilities)
        weights = shift - self.coupling.times(dot(gram, shift))
        self.weights, self.mean, self.log_det = weights[None], dot(gram, weights)[None], self.coupling.log_det


@dataclass(frozen=True, eq=False)
class SoftmaxGramPrior:
    gram: Array  # both triangles

    def condition(self, sites: Sites) -> SoftmaxGramConditional:
        return SoftmaxGramConditional(self.gram, sites)


class SoftmaxFeatureConditional:
    """The posterior over all classes' weights, ordered class by class, for a batch of sites (B, n, C)."""

    def __init__(self, prior: FeaturePrior, sites: Sites) -> None:
        (p, shift), F = sites, prior.features
        (count, _, classes), rank = p.shape, F.shape[1]
        information = np.empty((classes, rank, classes, rank, count))
        for c, d in combinations_with_replacement(range(classes), 2):
            information[c, :, d] = information[d, :, c] = prior.information(p[..., c] * ((c == d) - p[..., d]))
        self.chol = stacks.cholesky(plus_identity(information.reshape(classes * rank, classes * rank, count)))
        self.coefficients = stacks.solve(self.chol, (F.T @ shift).transpose(2, 1, 0).reshape(-1, count)).T
        self.mean = F @ self.coefficients.reshape(count, classes, rank).transpose(0, 2, 1)
        self.weights = shift - p * (self.mean - np.sum(p * self.mean, axis=-1, keepdims=True))
        self.log_det = stacks.log_det(self.chol)


class SoftmaxFeaturePrior(FeaturePrior):
    def condition(self, sites: Sites) -> SoftmaxFeatureConditional:  # type: ignore[override]
        return SoftmaxFeatureConditional(self, sites)


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftmaxPosterior(Posterior):
    """`predict` gives means (m, C) and covariances between the classes (m, C, C)."""

    kernel: Kernel
    X: Array
    weights: Array
    sites: Sites

    @cached_property
    def coupling(self) -> Coupling:
        return Coupling(self.kernel(self.X).T, self.sites.precision[0])

    def _mean(self, X: Array) -> Array:
        return dot(self.kernel(self.X, X).T, self.weights)

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        cross = self.kernel(self.X, X)
        return dot(cross.T, self.weights), self.coupling.covariances(cross, self.kernel.diagonal(X)[0])

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        cross, prior = self.kernel(self.X, X), self.kernel(X)
        own, shared = self.coupling.project(cross)
        common = rng.standard_normal((count, len(self.X)))
        parts = [draw(0.0, prior - dot(cross.T, a), count, rng) + dot(common, b) for a, b in zip(own, shared)]
        return self._mean(X) + np.stack(parts, axis=-1)

    def evidence_gradient(self) -> Array:
        """As in the binary case, summed over classes. The mode moves the evidence through tr(Σ_i W_i) at each row."""
        gram, coupling, p = self.kernel(self.X), self.coupling, self.sites.precision[0]
        covariance = coupling.covariances(gram, gram.diagonal())
        pull = np.einsum("ncc->nc", covariance) - 2 * np.einsum("ncd,nd->nc", covariance, p)
        mode_gradient = -0.5 * p * (pull - np.sum(p * pull, axis=1, keepdims=True))
        left = self.weights / 2 + mode_gradient - coupling.times(dot(gram, mode_gradient))
        dK = linalg.blas.dsyr2k(0.5, left, self.weights, beta=-0.5, c=sum(coupling.blocks), lower=1, overwrite_c=1)
        for block in coupling.blocks:
            dK = linalg.add_outer(dK, linalg.solve_lower(coupling.chol, linalg.symmetric(block)).T, weight=0.5)
        return self.kernel.contract_gram(self.X, dK).theta


def softmax_laplace(
    kernel: Kernel, likelihood: Softmax, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> SoftmaxPosterior:
    """Labels y (n,) count from 0; the largest tells how many classes there are."""
    classes = int(y.max()) + 1
    linalg.require_memory(len(X), 4 * classes + 3, 'Use the sparse method, method="svgp".')
    prior = SoftmaxGramPrior(kernel(X).T)
    solution = find_mode(prior, likelihood, y[None], (len(y), classes), start, slack)
    fitted = prior.condition(solution.sites)
    posterior = SoftmaxPosterior(
        kernel=kernel,
        X=X,
        weights=fitted.weights[0],
        sites=solution.sites,
        log_evidence=float(laplace_evidence(likelihood, y[None], fitted)[0]),
        convergence=solution.record(),
    )
    vars(posterior)["coupling"] = fitted.coupling
    return posterior
