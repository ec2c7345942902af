"""Inducing inputs Z, which turn a kernel into M features: A = L⁻¹ K(Z, X), with L Lᵀ = K(Z, Z)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gpbench.core.kernels import Gradient, Kernel
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array, column_norms, dot, times_lower
from gpbench.core.parameters import LogNormal
from gpbench.core.scales import column_units
from gpbench.core.variational.features import Backward, Features, unbounded

JITTER = 1e-8  # relative to the mean prior variance
CANDIDATES = 5000  # rows among which inducing inputs are chosen


@dataclass(frozen=True, eq=False)
class Inducing:
    """A kernel and its inducing inputs, Z = origin + units · displacement.

    `theta` is the kernel's, then the displacement. Without `units`, Z stays at its origin.
    """

    kernel: Kernel
    origin: Array  # (M, d)
    units: Array | None = None  # (d,)
    displacement: Array | float = 0.0  # (M, d)
    jitter: float = JITTER  # added to K(Z, Z)'s diagonal, relative to that diagonal's mean

    @cached_property
    def Z(self) -> Array:
        """The inducing inputs, (M, d)."""
        if self.units is None:
            return self.origin
        return self.origin + self.units * self.displacement

    @cached_property
    def whitener(self) -> Array:
        """L⁻¹, (M, M)."""
        chol, _ = linalg.jittered_cholesky(lambda: self.kernel.gram(self.Z), self.jitter)
        return linalg.invert_lower(chol)

    @property
    def theta(self) -> Array:
        """The kernel's log hyperparameters, then Z's displacement if Z can move."""
        if self.units is None:
            return self.kernel.theta
        displacement = np.broadcast_to(self.displacement, self.origin.shape)
        return np.concatenate([self.kernel.theta, displacement.ravel()])

    @property
    def divergence(self) -> float:
        """Zero, since Z is a parameter with no prior."""
        return 0.0

    def with_theta(self, theta: Array) -> Self:
        """A copy with this kernel and displacement."""
        if self.units is None:
            return replace(self, kernel=self.kernel.with_theta(theta))
        split = len(theta) - self.origin.size
        displacement = theta[split:].reshape(self.origin.shape)
        return replace(self, kernel=self.kernel.with_theta(theta[:split]), displacement=displacement)

    def priors(self) -> list[LogNormal | None]:
        """The kernel's priors. Z has none."""
        moving = 0 if self.units is None else self.origin.size
        return self.kernel.priors() + [None] * moving

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """Itself: the kernel had its values already when Z was chosen."""
        return self

    def bounds(self, X: Array, variance: float) -> Array:
        """The kernel's limits on `theta`. Z has none."""
        moving = 0 if self.units is None else self.origin.size
        return np.vstack([self.kernel.bounds(X, variance), unbounded(moving)])

    def project(self, X: Array) -> Array:
        """A, (M, n)."""
        return times_lower(self.whitener, self.kernel(self.Z, X), overwrite=True)

    def gradient(self, d_theta: Array, dZ: Array, outer: Array) -> Array:
        """The gradient for `theta`, from its parts that don't flow through L, and `outer` = (dL/dA) Aᵀ.

        The part through L is dL/dK(Z, Z) = -L⁻ᵀ S L⁻¹ / 2, where S mirrors `outer`'s lower triangle.
        """
        half = times_lower(self.whitener, linalg.symmetric(outer), transpose=True, overwrite=True)
        dK = -0.5 * times_lower(self.whitener, half.T, transpose=True)
        np.fill_diagonal(dK, dK.diagonal() + self.jitter * dK.diagonal().mean())  # the jitter grows with the kernel
        through_gram = self.kernel.contract_gram(self.Z, dK)
        d_kernel = d_theta + through_gram.theta
        if self.units is None:
            return d_kernel
        d_displacement = (dZ + through_gram.X) * self.units
        return np.concatenate([d_kernel, d_displacement.ravel()])

    def features(self, X: Array, rng: np.random.Generator | None = None) -> tuple[Features, Backward]:
        """A, and the prior variance that it leaves out, k(x, x) - aᵀa."""
        cross, contract_cross = self.kernel.cross(self.Z, X)
        prior, contract_prior = self.kernel.diagonal(X)
        A = times_lower(self.whitener, cross)
        residual = (prior - column_norms(A)).clip(min=0)

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            dA = dA - 2 * d_residual * A
            outer = dot(dA, A.T)
            through_prior = contract_prior(d_residual)
            through_cross = contract_cross(times_lower(self.whitener, dA, transpose=True, overwrite=True))
            # The cross covariance is K(Z, X), so its gradient's `X` is for our Z, and its `Z` for our X.
            d_theta = self.gradient(through_cross.theta + through_prior.theta, through_cross.X, outer)
            return Gradient(d_theta, through_cross.Z + through_prior.X)

        return Features(A, residual), backward


def choose_inducing(kernel: Kernel, X: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` rows of X, each drawn in proportion to the variance that those before it leave unexplained.

    This is a randomly pivoted Cholesky factorisation (Chen, Epperly, Tropp and Webber, 2022). The plain greedy choice
    spends its rows on outliers.
    """
    if len(X) <= count:
        return X
    candidates = min(len(X), max(CANDIDATES, 2 * count))
    X = X[rng.choice(len(X), candidates, replace=False)]
    unexplained = kernel.diagonal(X)[0].copy()
    jitter = JITTER * unexplained.mean()
    factor = np.zeros((count, len(X)))
    chosen: list[int] = []
    for step in range(count):
        odds = unexplained.clip(min=0) + jitter  # once all is explained, any other row will do
        odds[chosen] = 0
        row = rng.choice(len(X), p=odds / odds.sum())
        chosen.append(row)
        covariance = kernel(X[[row]], X)[0] - dot(factor[:step, row], factor[:step])
        factor[step] = covariance / np.sqrt(max(unexplained[row], 0) + jitter)
        unexplained -= factor[step] ** 2
    return X[chosen]


def movable(kernel: Kernel, X: Array, count: int, rng: np.random.Generator) -> Inducing:
    """Inducing inputs for Adam, whose steps should be a small part of their spacing."""
    if len(X) <= count:  # with one at every row, there is nowhere better to go
        return Inducing(kernel, X)
    spacing = column_units(X) / count ** (1 / X.shape[1])
    return Inducing(kernel, choose_inducing(kernel, X, count, rng), spacing)
