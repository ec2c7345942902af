"""The SVGP layer: Gaussian weights on features, with gradients that flow back to the features and so to the inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from gpbench.core.inference.posterior import Posterior, draw
from gpbench.core.kernels import Gradient
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.variational.features import Features, unbounded
from gpbench.core.variational.inducing import Inducing

ROOT_STEP = 0.1  # Adam moves every entry equally far, and a root has very many, so they take shorter steps


class Marginals(NamedTuple):
    """The latent values' moments under q."""

    mean: Array  # (b, D)
    variance: Array  # (b, D), or (b, 1) if the outputs share a root
    # From the gradients for those two, to the ones for A, (M, b), and for the stacked products root A, (D M, b).
    backward: Callable[[Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Weights:
    """q(v) for each of D outputs: means (M, D), and lower triangular roots (D, M, M) with covariance rootᵀ root.

    Outputs can also share one root, (1, M, M), and so one variance.
    """

    mean: Array
    roots: Array

    @classmethod
    def centred(cls, size: int, outputs: int, sd: float = 1.0) -> Self:
        """N(0, sd² I) for each output."""
        return cls(np.zeros((size, outputs)), np.tile(sd * np.eye(size), (outputs, 1, 1)))

    @property
    def divergence(self) -> float:
        """KL(q ‖ N(0, I)) = (tr S + mᵀm - M - log |S|) / 2, summed over the outputs."""
        squares = np.einsum("dij,dij->", self.roots, self.roots) + np.sum(self.mean**2)
        diagonals = self.roots.diagonal(axis1=1, axis2=2)
        return 0.5 * (squares - diagonals.size) - np.log(diagonals).sum()

    def marginals(self, features: Features) -> Marginals:
        """At each row, the mean offset + aᵀm and the variance residual + ‖root a‖²."""
        A = features.design
        stacked = self.roots.reshape(-1, len(A))
        spread = dot(stacked, A).reshape(len(self.roots), *A.shape)
        mean = features.offset + dot(A.T, self.mean)
        variance = features.residual + np.einsum("dmb,dmb->db", spread, spread)

        def backward(d_mean: Array, d_variance: Array) -> tuple[Array, Array]:
            slopes = np.ascontiguousarray(2 * d_variance.T)
            d_spread = (spread * slopes[:, None]).reshape(len(stacked), -1)
            dA = dot(self.mean, d_mean.T) + dot(stacked.T, d_spread)
            return dA, d_spread

        return Marginals(mean, variance.T, backward)

    def sample(self, inducing: Inducing, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m, D) of the outputs at X: the features' part, plus what the features leave out."""
        A = inducing.project(X)
        outputs = len(self.roots)
        v = self.mean.T[:, None] + rng.standard_normal((outputs, count, len(A))) @ self.roots
        left_out = draw(0.0, inducing.kernel(X) - dot(A.T, A), outputs * count, rng)
        return (v @ A + left_out.reshape(outputs, count, -1)).transpose(1, 2, 0)


@cache
def _below_diagonal(size: int) -> Array:
    """Positions in a flattened square matrix."""
    return np.flatnonzero(np.tri(size, k=-1))


def _packed(mean: Array, log_diagonals: Array, roots: Array, scale: float) -> Array:
    """q's parameters, or their gradients, in the order of `Layer.theta`."""
    below = roots.reshape(len(roots), -1).take(_below_diagonal(len(mean)), axis=1)
    return np.concatenate([mean.ravel(), log_diagonals.ravel(), scale * below.ravel()])


class LayerOutput(NamedTuple):
    """A layer's moments at some inputs."""

    mean: Array
    variance: Array
    backward: Callable[[Array, Array], Gradient]  # from L's gradients for those two, to those of L - KL


@dataclass(frozen=True, eq=False)
class Layer:
    """A sparse GP whose q is part of `theta`, for objectives that have no natural gradient in closed form."""

    inducing: Inducing
    weights: Weights

    @property
    def theta(self) -> Array:
        """q's means, the logs of its roots' diagonals, the entries below those, then the inducing inputs' `theta`."""
        roots = self.weights.roots
        log_diagonals = np.log(roots.diagonal(axis1=1, axis2=2))
        q = _packed(self.weights.mean, log_diagonals, roots, 1 / ROOT_STEP)
        return np.concatenate([q, self.inducing.theta])

    def with_theta(self, theta: Array) -> Self:
        """A copy with these parameters."""
        count, size, _ = self.weights.roots.shape
        below_diagonal = _below_diagonal(size)
        lengths = [self.weights.mean.size, count * size, count * len(below_diagonal)]
        mean, log_diagonals, below, inducing_theta = np.split(theta, np.cumsum(lengths))
        flat_roots = np.zeros((count, size * size))
        for root, entries in zip(flat_roots, ROOT_STEP * below.reshape(count, -1)):
            root[below_diagonal] = entries
        flat_roots[:, :: size + 1] = np.exp(log_diagonals).reshape(count, size)
        weights = Weights(mean.reshape(self.weights.mean.shape), flat_roots.reshape(count, size, size))
        return type(self)(self.inducing.with_theta(inducing_theta), weights)

    def bounds(self, X: Array, variance: float) -> Array:
        """Limits on `theta`, of which q has none."""
        inducing_bounds = self.inducing.bounds(X, variance)
        return np.vstack([unbounded(len(self.theta) - len(inducing_bounds)), inducing_bounds])

    def forward(self, X: Array) -> LayerOutput:
        """The outputs' means and variances at X, and the way back to gradients for `theta` and X."""
        q = self.weights
        features, through_features = self.inducing.features(X)
        mean, variance, through_weights = q.marginals(features)

        def backward(d_mean: Array, d_variance: Array) -> Gradient:
            A = features.design
            dA, d_spread = through_weights(d_mean, d_variance)
            # Each last term is the KL divergence's.
            d_weights = dot(A, d_mean) - q.mean
            d_roots = dot(d_spread, A.T).reshape(q.roots.shape) - q.roots
            d_log_diagonals = np.einsum("dii,dii->di", d_roots, q.roots) + 1
            d_q = _packed(d_weights, d_log_diagonals, d_roots, ROOT_STEP)
            below = through_features(dA, d_variance.sum(axis=1), d_mean)
            return Gradient(np.concatenate([d_q, below.theta]), below.X)

        return LayerOutput(mean, variance, backward)


@dataclass(frozen=True, eq=False, kw_only=True)
class MultiOutputPosterior(Posterior):
    """Independent sparse GPs, one for each class. `predict` gives means and variances (m, C)."""

    inducing: Inducing
    weights: Weights

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        features, _ = self.inducing.features(X)
        mean, variance, _ = self.weights.marginals(features)
        return mean, variance

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws at X, (count, m, C)."""
        return self.weights.sample(self.inducing, X, count, rng)
