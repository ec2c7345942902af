"""Inducing inputs Z, which turn a kernel into M features: A = L⁻¹ K(Z, X), with L Lᵀ = K(Z, Z)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from gpbench.core.kernels import Gradient, Kernel
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array, column_norms, dot, times_lower
from gpbench.core.parameters import column_units

JITTER = 1e-8  # relative to the mean diagonal
CANDIDATES = 5000


class Features(NamedTuple):
    """f = offset + designᵀ v + independent noise of variance `residual`, where v ~ N(0, I) a priori."""

    design: Array  # (M, b)
    residual: Array  # (b,)
    offset: Any = 0.0  # (b, outputs)
    penalty: float = 0.0  # any KL divergence beyond v's


# From gradients for the design, the residual and the offset, to those of L - penalty for `theta` and the inputs.
Backward = Callable[[Array, Array, Array], Gradient]


class FeatureMap(Protocol):
    """What sparse, decoupled, deep and implicit models differ in."""

    @property
    def theta(self) -> Array: ...

    def with_theta(self, theta: Array) -> Self: ...

    def bounds(self, X: Array, variance: float) -> Array: ...

    def features(self, X: Array, rng: Any) -> tuple[Features, Backward]: ...


def unbounded(count: int) -> Array:
    return np.tile([-np.inf, np.inf], (count, 1))


@dataclass(frozen=True, eq=False)
class Inducing:
    """`theta` is the kernel's, then Z's displacement in each column's `units`. Without units, Z stays where it is."""

    kernel: Kernel
    origin: Array
    units: Array | None = None
    displacement: Any = 0.0
    jitter: float = JITTER

    @cached_property
    def Z(self) -> Array:
        return self.origin if self.units is None else self.origin + self.units * self.displacement

    @cached_property
    def whitener(self) -> Array:
        """L⁻¹."""
        return linalg.invert_lower(linalg.jittered_cholesky(lambda: self.kernel.gram(self.Z), self.jitter)[0])

    @property
    def theta(self) -> Array:
        if self.units is None:
            return self.kernel.theta
        return np.concatenate([self.kernel.theta, np.broadcast_to(self.displacement, self.origin.shape).ravel()])

    def with_theta(self, theta: Array) -> Self:
        split = len(theta) - (0 if self.units is None else self.origin.size)
        moved = 0.0 if self.units is None else theta[split:].reshape(self.origin.shape)
        return replace(self, kernel=self.kernel.with_theta(theta[:split]), displacement=moved)

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        return self

    def bounds(self, X: Array, variance: float) -> Array:
        return np.vstack([self.kernel.bounds(X, variance), unbounded(0 if self.units is None else self.origin.size)])

    def project(self, X: Array) -> Array:
        return times_lower(self.whitener, self.kernel(self.Z, X), overwrite=True)

    def gradient(self, d_theta: Array, dZ: Array, outer: Array) -> Array:
        """Complete the gradient for `theta` with the part that flows through L. `outer` is (dL/dA) Aᵀ."""
        half = times_lower(self.whitener, linalg.symmetric(outer), transpose=True, overwrite=True)
        dK = -0.5 * times_lower(self.whitener, half.T, transpose=True)
        np.fill_diagonal(dK, dK.diagonal() + self.jitter * dK.diagonal().mean())
        through = self.kernel.contract_gram(self.Z, dK)
        moves = [] if self.units is None else ((dZ + through.X) * self.units).ravel()
        return np.concatenate([d_theta + through.theta, moves])

    def features(self, X: Array, rng: Any = None) -> tuple[Features, Backward]:
        (cross, contract_cross), (prior, contract_prior) = self.kernel.cross(self.Z, X), self.kernel.diagonal(X)
        A = times_lower(self.whitener, cross)

        def backward(dA: Array, d_residual: Array, d_offset: Any = None) -> Gradient:
            dA = dA - 2 * d_residual * A
            outer, own = dot(dA, A.T), contract_prior(d_residual)
            shared = contract_cross(times_lower(self.whitener, dA, transpose=True, overwrite=True))
            return Gradient(self.gradient(shared.theta + own.theta, shared.X, outer), shared.Z + own.X)

        return Features(A, (prior - column_norms(A)).clip(min=0)), backward


def choose_inducing(kernel: Kernel, X: Array, count: int, rng: np.random.Generator) -> Array:
    """Rows picked in turn where those before explain least: greedy variance, drawn at random in proportion to it.

    The plain greedy choice spends its rows on outliers (Chen, Epperly, Tropp and Webber, 2022).
    """
    if len(X) <= count:
        return X
    X = X[rng.choice(len(X), min(len(X), max(CANDIDATES, 2 * count)), replace=False)]
    prior = kernel.diagonal(X)[0]
    residual, factor = prior.copy(), np.zeros((count, len(X)))
    chosen: list[int] = []
    for step in range(count):
        odds = residual.clip(min=0) + JITTER * prior.mean()  # once all is explained, any other row will do
        odds[chosen] = 0
        chosen.append(row := rng.choice(len(X), p=odds / odds.sum()))
        factor[step] = (kernel(X[[row]], X)[0] - dot(factor[:step, row], factor[:step])) / np.sqrt(
            max(residual[row], 0) + JITTER * prior.mean()
        )
        residual -= factor[step] ** 2
    return X[chosen]


def movable(kernel: Kernel, X: Array, count: int, rng: np.random.Generator) -> Inducing:
    """Inducing inputs for Adam, whose steps should be a small part of their spacing."""
    Z = choose_inducing(kernel, X, count, rng)
    return Inducing(kernel, Z, None if Z is X else column_units(X) / count ** (1 / X.shape[1]))
