"""The prediction protocol that every model's posterior follows, and GPML's form of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpbench.core.kernels import Kernel
from gpbench.core.numerics import linalg
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array, as_rows, blocks, column_norms, dot


@dataclass(frozen=True, eq=False, kw_only=True)
class Posterior(ABC):
    """A distribution over latent functions. Observation noise is the likelihood's business."""

    log_evidence: Any = np.nan
    convergence: Convergence = Convergence()

    @abstractmethod
    def _marginals(self, X: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws at X, one in each row."""

    def predict(self, X: Any) -> tuple[Array, Array]:
        """The latent mean and variance at each row, in memory linear in the rows."""
        X = as_rows(X)
        means, variances = zip(*(self._marginals(X[rows]) for rows in blocks(len(X), 1024)))
        return np.concatenate(means), np.concatenate(variances)

    def predict_mean(self, X: Any) -> Array:
        X = as_rows(X)
        return np.concatenate([self._mean(X[rows]) for rows in blocks(len(X), 256)])

    def _mean(self, X: Array) -> Array:
        return self._marginals(X)[0]


class Projection(NamedTuple):
    """A posterior at m points: its covariance is the prior's, less removedᵀ removed, plus addedᵀ added."""

    mean: Array
    removed: Array | None = None
    added: Array | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianPosterior(Posterior):
    """A posterior that is itself a GP. A model in weight space has no kernel: all its covariance is added."""

    kernel: Any = None

    @abstractmethod
    def _project(self, X: Array) -> Projection: ...

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        mean, removed, added = self._project(X)
        variance = np.zeros(len(X)) if removed is None else self.kernel.diagonal(X)[0] - column_norms(removed)
        return mean, variance.clip(min=0) + (0 if added is None else column_norms(added))

    def predict_joint(self, X: Any) -> tuple[Array, Array]:
        """The latent mean (m,) and covariance (m, m)."""
        X = as_rows(X)
        linalg.require_memory(len(X), 4, "Ask for a joint covariance or draws at fewer points.")
        mean, removed, added = self._project(X)
        covariance = np.zeros((len(X), len(X))) if removed is None else self.kernel(X) - dot(removed.T, removed)
        np.fill_diagonal(covariance, covariance.diagonal().clip(min=0))
        return mean, linalg.symmetric(covariance if added is None else covariance + dot(added.T, added))

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        return draw(*self.predict_joint(X), count, rng)


def draw(mean: Any, covariance: Array, count: int, rng: np.random.Generator) -> Array:
    """Draws (count, m) from a Gaussian whose covariance may be singular."""
    root = linalg.square_root(covariance)
    return mean + dot(rng.standard_normal((count, root.shape[1])), root.T)


def scaled_system(gram: Array, scale: Array | None, diagonal: Any) -> Array:
    """S K S + diag(diagonal). Without a scale, it overwrites K."""
    if scale is not None:
        gram = gram * scale
        gram *= scale[:, None]
    np.fill_diagonal(gram, gram.diagonal() + diagonal)
    return gram


@dataclass(frozen=True, eq=False, kw_only=True)
class DualPosterior(GaussianPosterior):
    """Mean k*ᵀ weights; covariance k** - k*ᵀ S (S K S + D)⁻¹ S k*.

    Exact regression has S = I and the noise in D, which survives zero noise. Laplace and EP have the roots of their
    site precisions in S, and D = I (R&W 3.26).
    """

    kernel: Kernel
    X: Array
    weights: Array
    diagonal: Any = 1.0
    scale: Array | None = None

    @cached_property
    def chol(self) -> Array:
        """Derived from the fields, so a saved model needn't hold it. Inference hands over the one it has."""
        return linalg.cholesky(scaled_system(self.kernel.gram(self.X), self.scale, self.diagonal))

    def _take_inverse(self) -> Array:
        """The lower triangle of (S K S + D)⁻¹. It uses up the cached factor, so that only one n × n array exists."""
        chol = self.chol
        del vars(self)["chol"]
        return linalg.invert_in_place(chol)

    def _mean(self, X: Array) -> Array:
        return dot(self.kernel(self.X, X).T, self.weights)

    def _project(self, X: Array) -> Projection:
        cross = self.kernel(self.X, X)
        scaled = cross if self.scale is None else self.scale[:, None] * cross
        return Projection(dot(cross.T, self.weights), linalg.solve_lower(self.chol, scaled))
