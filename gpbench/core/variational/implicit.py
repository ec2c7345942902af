"""Variational implicit processes (Ma, Li and Hernández-Lobato, 2019): a prior that is known only by its draws.

S functions give the GP with their empirical mean and covariance. Their deviations from the mean are its features, so
SVGP's bound trains q, and through it the sampler's parameters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from gpbench.core.inference.posterior import GaussianPosterior, Projection
from gpbench.core.kernels import Gradient
from gpbench.core.numerics.linalg import Array, dot, times_lower
from gpbench.core.variational.inducing import Backward, Features, unbounded
from gpbench.core.variational.network import network, sources
from gpbench.errors import InputError

# Values (S, n), and the map from their gradient to that of `theta`.
Draws = tuple[Array, Callable[[Array], Array]]


class Sampler(Protocol):
    """S functions g_θ(x, z), whose randomness z is drawn once and kept."""

    @property
    def theta(self) -> Array: ...

    def with_theta(self, theta: Array) -> Self: ...

    def draws(self, X: Array) -> Draws: ...


@dataclass(frozen=True, eq=False)
class NetworkPrior:
    """A Bayesian network. `theta` is a mean and a log sd for each group of weights.

    A layer's biases are a group, and so are the weights out of each input or unit. A mean and sd for every weight
    would fit the noise: on Concrete, 95% intervals then cover under 80%.
    """

    widths: Sequence[int]
    noise: Array  # (S, weights)
    theta: Array

    @classmethod
    def drawn(cls, widths: Sequence[int], count: int, rng: np.random.Generator) -> Self:
        groups = sources(widths)
        return cls(widths, rng.standard_normal((count, len(groups))), np.zeros(2 * (groups.max() + 1)))

    def with_theta(self, theta: Array) -> Self:
        return replace(self, theta=theta)

    def draws(self, X: Array) -> Draws:
        (mean, log_sd), groups = np.split(self.theta, 2), sources(self.widths)
        deviations = np.exp(log_sd)[groups] * self.noise
        values, through_network = network(mean[groups] + deviations, self.widths, X)

        def backward(d_values: Array) -> Array:
            d_weights = through_network(d_values)
            return np.concatenate([np.bincount(groups, d.sum(axis=0)) for d in (d_weights, d_weights * deviations)])

        return values, backward


@dataclass(frozen=True, eq=False)
class Functions:
    """Draws that are plain functions of X, with nothing to learn."""

    functions: Sequence[Callable[[Array], Any]]

    @property
    def theta(self) -> Array:
        return np.empty(0)

    def with_theta(self, theta: Array) -> Self:
        return self

    def draws(self, X: Array) -> Draws:
        values = [np.ravel(function(X)) if callable(function) else np.empty(0) for function in self.functions]
        if not all(len(row) == len(X) and np.isfinite(row).all() for row in values):
            raise InputError("sampler(rng) must return a function that gives one finite number for each row of X.")
        return np.array(values, dtype=float), lambda _: np.empty(0)


@dataclass(frozen=True, eq=False)
class Implicit:
    sampler: Sampler

    @property
    def theta(self) -> Array:
        return self.sampler.theta

    def with_theta(self, theta: Array) -> Self:
        return type(self)(self.sampler.with_theta(theta))

    def bounds(self, X: Array, variance: float) -> Array:
        return unbounded(len(self.theta))

    def features(self, X: Array, rng: Any = None) -> tuple[Features, Backward]:
        values, through_sampler = self.sampler.draws(X)
        mean, scale = values.mean(axis=0), (len(values) - 1) ** -0.5

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            return Gradient(through_sampler(scale * (dA - dA.mean(axis=0)) + d_offset.T / len(values)))

        return Features(scale * (values - mean), np.zeros(len(X)), mean[:, None]), backward


@dataclass(frozen=True, eq=False, kw_only=True)
class ImplicitPosterior(GaussianPosterior):
    mapping: Implicit
    coefficients: Array
    root: Array

    def _project(self, X: Array) -> Projection:
        design, _, offset, _ = self.mapping.features(X)[0]
        return Projection(offset[:, 0] + dot(self.coefficients, design), added=times_lower(self.root, design))
