"""A sparse GP with a larger basis for its mean (Cheng and Boots, 2017), made orthogonal (Salimbeni et al., 2018).

The mean gains g(x) = r(x, Γ) a, where r = k - AᵀA is what the inducing inputs leave out. That adds aᵀ r(Γ, Γ) a / 2 =
aᵀ g(Γ) / 2 to the KL divergence, which training estimates from a few of Γ's rows, so a step is linear in Γ's size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gpbench.core.inference.posterior import Projection
from gpbench.core.kernels import Gradient
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array, blocks, dot
from gpbench.core.variational.features import Backward, Features, unbounded
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.sparse import SparsePosterior
from gpbench.core.variational.svgp import Trained

PROBED_ROWS = 64


@dataclass(frozen=True, eq=False)
class Decoupled:
    """The feature map of inducing inputs, with g as its offset."""

    inducing: Inducing
    centres: Array  # Γ, (G, d)
    coefficients: Array  # a, (G,)
    unit: float = 1.0  # a's rough size

    @property
    def theta(self) -> Array:
        """a in its unit, then the inducing inputs' `theta`."""
        return np.concatenate([self.coefficients / self.unit, self.inducing.theta])

    @property
    def divergence(self) -> float:
        """aᵀ g(Γ) / 2 in full, which `features` only estimates."""
        total = 0.0
        for rows in blocks(len(self.centres), 256):
            total += 0.5 * float(self.coefficients[rows] @ self.extra_mean(self.centres[rows]))
        return total

    def with_theta(self, theta: Array) -> Self:
        """A copy with these parameters."""
        coefficients, inducing_theta = np.split(theta, [len(self.centres)])
        return replace(self, inducing=self.inducing.with_theta(inducing_theta), coefficients=self.unit * coefficients)

    def bounds(self, X: Array, variance: float) -> Array:
        """Limits on `theta`, of which a has none."""
        return np.vstack([unbounded(len(self.centres)), self.inducing.bounds(X, variance)])

    @cached_property
    def _expansion(self) -> tuple[Array, Array]:
        """g as one sum of kernels: its points, which are Γ and Z, and their weights."""
        Z = self.inducing.Z
        if not len(self.centres):
            return Z, np.zeros(len(Z))
        explained = dot(self.inducing.project(self.centres), self.coefficients)
        weights_on_Z = -dot(self.inducing.whitener.T, explained)
        return np.vstack([self.centres, Z]), np.concatenate([self.coefficients, weights_on_Z])

    def extra_mean(self, X: Array) -> Array:
        """g(X), (n,)."""
        points, weights = self._expansion
        return dot(weights, self.inducing.kernel(points, X))

    def features(self, X: Array, rng: np.random.Generator) -> tuple[Features, Backward]:
        """The inducing inputs' features, with g(X) as the offset, and a penalty from g at a few rows of Γ."""
        a = self.coefficients
        b = len(X)
        size = len(self.centres)
        probed = np.arange(size) if size <= PROBED_ROWS else rng.choice(size, PROBED_ROWS, replace=False)
        share = 0.5 * size / max(len(probed), 1)  # each probed row's weight in the penalty

        # A is needed at X and all of Γ, and g only at X and the probed rows.
        inputs = np.vstack([X, self.centres])
        needed = np.concatenate([np.arange(b), b + probed])
        features, through_inducing = self.inducing.features(inputs)
        A = features.design
        cross, contract_cross = self.inducing.kernel.cross(inputs[needed], self.centres)
        explained = dot(A[:, b:], a)
        g = dot(cross, a) - dot(explained, A)[needed]
        penalty = share * float(a[probed] @ g[b:])

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            dg = np.concatenate([d_offset[:, 0], -share * a[probed]])
            dg_at_inputs = np.zeros(len(inputs))
            dg_at_inputs[needed] = dg
            pulled = dot(A, dg_at_inputs)

            da = dot(dg, cross) - dot(pulled, A)[b:]
            da[probed] -= share * g[b:]

            # A appears twice in g: at the row where g is taken, and at Γ.
            a_at_inputs = np.pad(a, (b, 0))
            dA_at_inputs = dot(np.column_stack([explained, pulled]), -np.stack([dg_at_inputs, a_at_inputs]))
            dA_at_inputs[:, :b] += dA
            d_inducing = through_inducing(dA_at_inputs, np.pad(d_residual, (0, size)), d_offset).theta
            d_kernel = contract_cross(np.outer(dg, a)).theta
            d_inducing[: len(d_kernel)] += d_kernel
            return Gradient(np.concatenate([self.unit * da, d_inducing]))

        return Features(A[:, :b], features.residual[:b], g[:b, None], penalty), backward


@dataclass(frozen=True, eq=False, kw_only=True)
class DecoupledPosterior(SparsePosterior):
    """A sparse posterior with g added to its mean."""

    mapping: Decoupled

    def _mean(self, X: Array) -> Array:
        return super()._mean(X) + self.mapping.extra_mean(X)

    def _project(self, X: Array) -> Projection:
        sparse = super()._project(X)
        return sparse._replace(mean=sparse.mean + self.mapping.extra_mean(X))


def decoupled_posterior(trained: Trained[Decoupled, Likelihood]) -> DecoupledPosterior:
    """The posterior of a trained decoupled model, whose `log_evidence` is the bound."""
    inducing = trained.mapping.inducing
    return DecoupledPosterior(
        mapping=trained.mapping,
        kernel=inducing.kernel,
        inducing=inducing,
        coefficients=trained.weights.mean[:, 0],
        root=trained.weights.roots[0],
        log_evidence=trained.bound,
        convergence=trained.convergence,
    )
