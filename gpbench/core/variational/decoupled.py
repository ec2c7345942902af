"""A sparse GP with a larger basis for its mean (Cheng and Boots, 2017), made orthogonal (Salimbeni et al., 2018).

The mean gains g(x) = r(x, Γ) a, where r = k - AᵀA is what the inducing inputs leave out. That adds aᵀ r(Γ, Γ) a / 2 =
aᵀ g(Γ) / 2 to the KL divergence, which training estimates from a few of Γ's rows, so a step is linear in Γ's size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpbench.core.inference.posterior import Projection
from gpbench.core.kernels import Gradient
from gpbench.core.numerics.linalg import Array, blocks, dot
from gpbench.core.variational.inducing import Backward, Features, Inducing, unbounded
from gpbench.core.variational.sparse import SparsePosterior

PROBED_ROWS = 64


@dataclass(frozen=True, eq=False)
class Decoupled:
    inducing: Inducing
    centres: Array  # Γ
    coefficients: Array  # a
    unit: float = 1.0  # a's rough size

    @property
    def theta(self) -> Array:
        return np.concatenate([self.coefficients / self.unit, self.inducing.theta])

    def with_theta(self, theta: Array) -> Self:
        own, rest = np.split(theta, [len(self.centres)])
        return replace(self, inducing=self.inducing.with_theta(rest), coefficients=self.unit * own)

    def bounds(self, X: Array, variance: float) -> Array:
        return np.vstack([unbounded(len(self.centres)), self.inducing.bounds(X, variance)])

    @cached_property
    def _expansion(self) -> tuple[Array, Array]:
        """g as one sum of kernels, on Γ and the inducing inputs."""
        Z, a = self.inducing.Z, self.coefficients
        explained = (
            dot(self.inducing.whitener.T, dot(self.inducing.project(self.centres), a)) if len(a) else 0 * Z[:, 0]
        )
        return np.vstack([self.centres, Z]), np.concatenate([a, -explained])

    def extra_mean(self, X: Array) -> Array:
        return dot(self._expansion[1], self.inducing.kernel(self._expansion[0], X))

    @property
    def divergence(self) -> float:
        """The penalty that `features` estimates, in full."""
        parts = blocks(len(self.centres), 256)
        return sum(0.5 * float(self.coefficients[rows] @ self.extra_mean(self.centres[rows])) for rows in parts)

    def features(self, X: Array, rng: Any) -> tuple[Features, Backward]:
        a, b, size = self.coefficients, len(X), len(self.centres)
        probed = np.arange(size) if size <= PROBED_ROWS else rng.choice(size, PROBED_ROWS, replace=False)
        inputs, rows = np.vstack([X, self.centres]), np.concatenate([np.arange(b), b + probed])
        (A, residual, *_), through_inducing = self.inducing.features(inputs)
        cross, contract = self.inducing.kernel.cross(inputs[rows], self.centres)
        explained, share = dot(A[:, b:], a), 0.5 * size / max(len(probed), 1)
        g = dot(cross, a) - dot(explained, A)[rows]

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            dg, scattered = np.concatenate([d_offset[:, 0], -share * a[probed]]), np.zeros(len(inputs))
            scattered[rows] = dg
            pull = dot(A, scattered)
            da = dot(dg, cross) - dot(pull, A)[b:]
            da[probed] -= share * g[b:]
            d_all = dot(np.column_stack([explained, pull]), -np.stack([scattered, np.pad(a, (b, 0))]))
            d_all[:, :b] += dA
            theta = through_inducing(d_all, np.pad(d_residual, (0, size)), d_offset).theta
            direct = contract(np.outer(dg, a)).theta
            theta[: len(direct)] += direct
            return Gradient(np.concatenate([self.unit * da, theta]))

        return Features(A[:, :b], residual[:b], g[:b, None], share * float(a[probed] @ g[b:])), backward


@dataclass(frozen=True, eq=False, kw_only=True)
class DecoupledPosterior(SparsePosterior):
    mapping: Decoupled

    def _mean(self, X: Array) -> Array:
        return super()._mean(X) + self.mapping.extra_mean(X)

    def _project(self, X: Array) -> Projection:
        shared = super()._project(X)
        return shared._replace(mean=shared.mean + self.mapping.extra_mean(X))
