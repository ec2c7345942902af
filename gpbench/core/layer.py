"""The SVGP layer: Gaussian weights on features, with gradients that flow back to the features and so to the inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpbench.core.inducing import Features, Inducing
from gpbench.core.linalg import Array, dot
from gpbench.core.posterior import Posterior, draw


@dataclass(frozen=True, eq=False)
class Weights:
    """q(v) for each of D outputs: means (M, D), and lower triangular roots (D, M, M) with covariance rootᵀ root."""

    mean: Array
    roots: Array

    @classmethod
    def centred(cls, size: int, outputs: int, sd: float = 1.0) -> Self:
        return cls(np.zeros((size, outputs)), np.tile(sd * np.eye(size), (outputs, 1, 1)))

    @property
    def divergence(self) -> float:
        """KL(q ‖ N(0, I))."""
        squares = np.einsum("dij,dij->", self.roots, self.roots) + np.sum(self.mean**2)
        return 0.5 * (squares - self.mean.size) - np.log(self.roots.diagonal(axis1=1, axis2=2)).sum()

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


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiOutputPosterior(Posterior):
    """Independent outputs, one for each class. `predict` gives means and variances (m, C)."""

    inducing: Inducing
    weights: Weights

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        return self.weights.marginals(self.inducing.features(X)[0])[:2]

    def sample(self, X: Any, count: int, rng: np.random.Generator) -> Array:
        return self.weights.sample(self.inducing, X, count, rng)
