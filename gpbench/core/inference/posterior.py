"""The prediction protocol that every model's posterior follows, and GPML's form of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.kernels import Kernel
from gpbench.core.numerics import linalg
from gpbench.core.numerics.cholesky import Cholesky
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array, as_rows, blocks, column_norms, dot


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(ABC):
    """A distribution over latent functions. Observation noise is the likelihood's business."""

    log_evidence: float = np.nan
    convergence: Convergence = field(default_factory=Convergence)

    @abstractmethod
    def _marginals(self, X: Array) -> tuple[Array, Array]:
        """The mean and variance at a block of rows."""

    @abstractmethod
    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws at X, one in each row."""

    def _mean(self, X: Array) -> Array:
        return self._marginals(X)[0]

    @property
    def _block_rows(self) -> int:
        return 1024

    def predict(self, X: ArrayLike) -> tuple[Array, Array]:
        """The latent mean and variance at each row, in memory linear in the rows."""
        X = as_rows(X)
        means, variances = zip(*(self._marginals(X[rows]) for rows in blocks(len(X), self._block_rows)))
        return np.concatenate(means), np.concatenate(variances)

    def predict_mean(self, X: ArrayLike) -> Array:
        """The latent mean alone, which costs far less."""
        X = as_rows(X)
        return np.concatenate([self._mean(X[rows]) for rows in blocks(len(X), 256)])

    def compact(self) -> "Posterior":
        """The same predictions, without what only the evidence's gradient needs."""
        return self


class Residuals(NamedTuple):
    """What a model leaves unexplained at some training rows, up to a scale."""

    X: Array
    values: Array


class Projection(NamedTuple):
    """A posterior at m points: its covariance is the prior's, less removedᵀ removed, plus addedᵀ added."""

    mean: Array
    removed: Array | None = None
    added: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianPosterior(Posterior):
    """A posterior that is itself a GP. A model in weight space has no kernel: all its covariance is added."""

    kernel: Kernel | None = None

    @abstractmethod
    def _project(self, X: Array) -> Projection:
        """The posterior at a block of rows."""

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        mean, removed, added = self._project(X)
        variance = np.zeros(len(X))
        if self.kernel is not None and removed is not None:
            variance = (self.kernel.diagonal(X)[0] - column_norms(removed)).clip(min=0)
        if added is not None:
            variance += column_norms(added)
        return mean, variance

    def predict_joint(self, X: ArrayLike) -> tuple[Array, Array]:
        """The latent mean (m,) and covariance (m, m)."""
        X = as_rows(X)
        linalg.require_memory(len(X), 4, "Ask for a joint covariance or draws at fewer points.")
        mean, removed, added = self._project(X)
        covariance = np.zeros((len(X), len(X)))
        if self.kernel is not None and removed is not None:
            covariance = self.kernel(X) - dot(removed.T, removed)
            np.fill_diagonal(covariance, covariance.diagonal().clip(min=0))
        if added is not None:
            covariance += dot(added.T, added)
        return mean, linalg.symmetric(covariance)

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m)."""
        return draw(*self.predict_joint(X), count, rng)


def draw(mean: Array | float, covariance: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws (count, m) from a Gaussian whose covariance may be singular."""
    root = linalg.square_root(covariance)
    return mean + dot(rng.standard_normal((count, root.shape[1])), root.T)


def scaled_system(gram: Array, scale: Array | None, diagonal: Array | float) -> Array:
    """S K S + diag(diagonal). Without a scale, it overwrites K."""
    if scale is not None:
        gram = gram * scale
        gram *= scale[:, None]
    np.fill_diagonal(gram, gram.diagonal() + diagonal)
    return gram


def dual_factor(kernel: Kernel, X: Array, scale: Array | None, diagonal: Array | float) -> Cholesky:
    """A `DualPosterior`'s factor from its other fields, so that a saved model needn't hold it."""
    return Cholesky(linalg.cholesky(scaled_system(kernel.gram(X), scale, diagonal)))


@dataclass(frozen=True, eq=False, kw_only=True)
class DualPosterior(GaussianPosterior):
    """Mean k*ᵀ weights; covariance k** - k*ᵀ S (S K S + D)⁻¹ S k*, where `factor` is that of S K S + D.

    Exact regression has S = I and the noise in D, which survives zero noise. Laplace and EP have the roots of their
    site precisions in S, and D = I (R&W 3.26).
    """

    kernel: Kernel = field()
    X: Array
    weights: Array
    factor: Cholesky
    diagonal: Array | float = 1.0
    scale: Array | None = None

    @property
    def _block_rows(self) -> int:
        """With few training rows, a call costs more than its arithmetic."""
        return max(1024, 2**16 // len(self.X))

    def residuals(self) -> Residuals:
        """The weights, which are in proportion to the residuals."""
        return Residuals(self.X, self.weights)

    def _mean(self, X: Array) -> Array:
        return dot(self.kernel(self.X, X).T, self.weights)

    def _project(self, X: Array) -> Projection:
        cross = self.kernel(self.X, X)
        scaled = cross if self.scale is None else self.scale[:, None] * cross
        return Projection(dot(cross.T, self.weights), self.factor.whiten(scaled))
