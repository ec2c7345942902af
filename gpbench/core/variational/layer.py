"""The SVGP layer: Gaussian weights on features, with gradients that flow back to the features and so to the inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from gpbench.core.inference.posterior import Posterior, draw
from gpbench.core.kernels import Gradient
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.variational.inducing import Features, Inducing, unbounded

ROOT_STEP = 0.1  # Adam moves every entry equally far, and a root has very many


@dataclass(frozen=True, eq=False)
class Weights:
    """q(v) for each of D outputs: means (M, D), and lower triangular roots (D, M, M) with covariance rootᵀ root.

    Outputs can also share one root, (1, M, M), and so one variance.
    """

    mean: Array
    roots: Array

    @classmethod
    def centred(cls, size: int, outputs: int, sd: float = 1.0) -> Self:
        return cls(np.zeros((size, outputs)), np.tile(sd * np.eye(size), (outputs, 1, 1)))

    @property
    def single(self) -> dict[str, Any]:
        """The only output's q, as a posterior's fields."""
        return {"coefficients": self.mean[:, 0], "root": self.roots[0]}

    @property
    def divergence(self) -> float:
        """KL(q ‖ N(0, I))."""
        squares = np.einsum("dij,dij->", self.roots, self.roots) + np.sum(self.mean**2)
        diagonals = self.roots.diagonal(axis1=1, axis2=2)
        return 0.5 * (squares - diagonals.size) - np.log(diagonals).sum()

    def marginals(self, features: Features) -> tuple[Array, Array, Callable[[Array, Array], tuple[Array, Array]]]:
        """Means and variances (b, D), and the map from their gradients to those of A and of roots A, (D M, b)."""
        A, stacked = features.design, self.roots.reshape(-1, len(self.mean))
        spread = dot(stacked, A).reshape(len(self.roots), *A.shape)

        def backward(d_mean: Array, d_variance: Array) -> tuple[Array, Array]:
            d_spread = (spread * np.ascontiguousarray(2 * d_variance.T)[:, None]).reshape(len(stacked), -1)
            return dot(self.mean, d_mean.T) + dot(stacked.T, d_spread), d_spread

        variance = features.residual + np.einsum("dmb,dmb->db", spread, spread)
        return features.offset + dot(A.T, self.mean), variance.T, backward

    def sample(self, inducing: Inducing, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m, D) of the layer's outputs."""
        A, outputs = inducing.project(X), len(self.roots)
        v = self.mean.T[:, None] + rng.standard_normal((outputs, count, len(A))) @ self.roots
        rest = draw(0.0, inducing.kernel(X) - dot(A.T, A), outputs * count, rng).reshape(outputs, count, -1)
        return (v @ A + rest).transpose(1, 2, 0)


@cache
def _below_diagonal(size: int) -> Array:
    return np.flatnonzero(np.tri(size, k=-1))


def _packed(mean: Array, roots: Array, log_diagonals: Array, scale: float) -> Array:
    below = roots.reshape(len(roots), -1).take(_below_diagonal(len(mean)), axis=1)
    return np.concatenate([mean.ravel(), log_diagonals.ravel(), scale * below.ravel()])


@dataclass(frozen=True, eq=False)
class Layer:
    """A layer whose q is part of `theta`, for where the objective has no natural gradient in closed form."""

    inducing: Inducing
    weights: Weights

    @property
    def theta(self) -> Array:
        mean, roots = self.weights.mean, self.weights.roots
        q = _packed(mean, roots, np.log(roots.diagonal(axis1=1, axis2=2)), 1 / ROOT_STEP)
        return np.concatenate([q, self.inducing.theta])

    def with_theta(self, theta: Array) -> Self:
        (count, size, _), shape = self.weights.roots.shape, self.weights.mean.shape
        sizes = self.weights.mean.size, count * size, count * len(_below_diagonal(size))
        mean, log_diagonals, below, own = np.split(theta, np.cumsum(sizes))
        roots = np.zeros((count, size * size))
        for root, part in zip(roots, ROOT_STEP * below.reshape(count, -1)):
            root[_below_diagonal(size)] = part
        roots[:, :: size + 1] = np.exp(log_diagonals).reshape(count, size)
        return type(self)(self.inducing.with_theta(own), Weights(mean.reshape(shape), roots.reshape(count, size, size)))

    def bounds(self, X: Array, variance: float) -> Array:
        own = self.inducing.bounds(X, variance)
        return np.vstack([unbounded(len(self.theta) - len(own)), own])

    def forward(self, X: Array) -> tuple[Array, Array, Callable[[Array, Array], Gradient]]:
        """Means and variances, and the map from their gradients to those of L - KL for `theta` and X."""
        (features, through_features), q = self.inducing.features(X), self.weights
        mean, variance, through_weights = q.marginals(features)

        def backward(d_mean: Array, d_variance: Array) -> Gradient:
            A, (dA, d_spread) = features.design, through_weights(d_mean, d_variance)
            d_roots = dot(d_spread, A.T).reshape(q.roots.shape) - q.roots
            d_logs = np.einsum("dii,dii->di", d_roots, q.roots) + 1
            below = through_features(dA, d_variance.sum(axis=1), d_mean)
            d_q = _packed(dot(A, d_mean) - q.mean, d_roots, d_logs, ROOT_STEP)
            return Gradient(np.concatenate([d_q, below.theta]), below.X)

        return mean, variance, backward


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiOutputPosterior(Posterior):
    """Independent outputs, one for each class. `predict` gives means and variances (m, C)."""

    inducing: Inducing
    weights: Weights

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        return self.weights.marginals(self.inducing.features(X)[0])[:2]

    def sample(self, X: Any, count: int, rng: np.random.Generator) -> Array:
        return self.weights.sample(self.inducing, X, count, rng)
