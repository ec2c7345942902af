"""Variational implicit processes (Ma, Li and Hernández-Lobato, 2019): a prior that is known only by its draws.

S functions give the GP with their empirical mean and covariance. Their deviations from the mean are its features, so
SVGP's bound trains q, and through it the sampler's parameters.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.inference.posterior import GaussianPosterior, Projection
from gpbench.core.kernels import Gradient
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array, dot, times_lower
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational.features import Backward, Features, unbounded
from gpbench.core.variational.network import network, sources
from gpbench.core.variational.svgp import train
from gpbench.errors import InputError

MOST_NOISE_ROWS = 5000  # on each side of the split that sets the noise

Function = Callable[[Array], ArrayLike]
# Values (S, n), and the map from their gradient to that of `theta`.
Draws = tuple[Array, Callable[[Array], Array]]


@runtime_checkable
class Sampler(Protocol):
    """S functions g_θ(x, z), whose randomness z is drawn once and kept."""

    @property
    def theta(self) -> Array:
        """The parameters to learn, as one unconstrained vector."""

    def with_theta(self, theta: Array) -> Self:
        """A copy with these parameters and the same randomness."""

    def draws(self, X: Array) -> Draws:
        """The functions' values at X, (S, n), and the map from a gradient for those to the one for `theta`."""


@dataclass(frozen=True, eq=False)
class NetworkPrior:
    """A Bayesian network. `theta` is a mean for each group of weights, then a log sd for each.

    A layer's biases are a group, and so are the weights out of each input or unit. A mean and sd for every weight
    would fit the noise: on Concrete, 95% intervals then cover under 80%.
    """

    widths: Sequence[int]
    noise: Array  # standard normals, (S, weights)
    theta: Array

    @classmethod
    def drawn(cls, widths: Sequence[int], count: int, rng: np.random.Generator) -> Self:
        """`count` networks with N(0, 1) weights. `widths` are the input's and then the hidden layers'."""
        groups = sources(widths)
        noise = rng.standard_normal((count, len(groups)))
        return cls(widths, noise, np.zeros(2 * (groups.max() + 1)))

    def with_theta(self, theta: Array) -> Self:
        """A copy with these means and log sds."""
        return replace(self, theta=theta)

    def draws(self, X: Array) -> Draws:
        """The networks' outputs at X, for the weights mean + sd · noise."""
        mean, log_sd = np.split(self.theta, 2)
        groups = sources(self.widths)
        deviations = np.exp(log_sd)[groups] * self.noise
        values, through_network = network(mean[groups] + deviations, self.widths, X)

        def backward(d_values: Array) -> Array:
            d_weights = through_network(d_values)
            d_mean = np.bincount(groups, d_weights.sum(axis=0))
            d_log_sd = np.bincount(groups, (d_weights * deviations).sum(axis=0))
            return np.concatenate([d_mean, d_log_sd])

        return values, backward


@dataclass(frozen=True, eq=False)
class Functions:
    """Draws that are plain functions of X, with nothing to learn."""

    functions: Sequence[Function]

    @property
    def theta(self) -> Array:
        """Empty."""
        return np.empty(0)

    def with_theta(self, theta: Array) -> Self:
        """Itself."""
        return self

    def draws(self, X: Array) -> Draws:
        """Each function's values at X."""
        values = np.array([_checked_values(function, X) for function in self.functions], dtype=float)
        return values, lambda d_values: np.empty(0)


def _checked_values(function: Function, X: Array) -> Array:
    if callable(function):
        values = np.ravel(function(X))
        if len(values) == len(X) and np.isfinite(values).all():
            return values
    raise InputError("sampler(rng) must return a function that gives one finite number for each row of X.")


@dataclass(frozen=True, eq=False)
class Implicit:
    """The feature map of a sampler's S functions."""

    sampler: Sampler

    @property
    def theta(self) -> Array:
        """The sampler's."""
        return self.sampler.theta

    @property
    def divergence(self) -> float:
        """Zero, since the sampler's parameters have no prior."""
        return 0.0

    def with_theta(self, theta: Array) -> Self:
        """A copy whose sampler has these parameters."""
        return type(self)(self.sampler.with_theta(theta))

    def bounds(self, X: Array, variance: float) -> Array:
        """No limits."""
        return unbounded(len(self.theta))

    def features(self, X: Array, rng: np.random.Generator | None = None) -> tuple[Features, Backward]:
        """The functions' mean as the offset, and their deviations from it over √(S - 1) as the design."""
        values, through_sampler = self.sampler.draws(X)
        count = len(values)
        mean = values.mean(axis=0)
        scale = (count - 1) ** -0.5

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            d_values = scale * (dA - dA.mean(axis=0)) + d_offset.T / count
            return Gradient(through_sampler(d_values))

        return Features(scale * (values - mean), np.zeros(len(X)), mean[:, None]), backward


@dataclass(frozen=True, eq=False, kw_only=True)
class ImplicitPosterior(GaussianPosterior):
    """A GP whose weights on the S features have the mean `coefficients`, and the covariance rootᵀ root."""

    mapping: Implicit
    coefficients: Array
    root: Array

    def _project(self, X: Array) -> Projection:
        features, _ = self.mapping.features(X)
        mean = np.ravel(features.offset) + dot(self.coefficients, features.design)
        return Projection(mean, added=times_lower(self.root, features.design))


def train_implicit(
    mapping: Implicit,
    noise: Gaussian,
    X: Array,
    y: Array,
    variance: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[ImplicitPosterior, Gaussian]:
    """The posterior and the noise. `variance` is the function's rough size.

    A learned sampler fits some of the noise, so rows that it didn't see set the noise. Then q uses all rows.
    """
    both_learned = len(mapping.theta) > 0 and len(noise.theta) > 0
    held_out = 0
    if both_learned and len(y) >= 6:
        held_out = min(max(len(y) // 5, 30), len(y) // 2, MOST_NOISE_ROWS)
    unseen, seen = np.split(rng.permutation(len(y)), [held_out])
    learned = train(mapping, noise, X[seen], y[seen], schedule, rng, variance=variance)

    def conditioned(noise: Gaussian, rows: Array | slice) -> ImplicitPosterior:
        only_q = replace(schedule, max_steps=0)
        found = train(learned.mapping, noise, X[rows], y[rows], only_q, rng, variance=variance)
        return ImplicitPosterior(
            mapping=learned.mapping,
            coefficients=found.weights.mean[:, 0],
            root=found.weights.roots[0],
            log_evidence=found.bound,
            convergence=learned.convergence if found.convergence.converged else found.convergence,
        )

    noise = learned.likelihood
    if held_out:
        for _ in range(2):  # more noise changes q, and so the errors
            errors = y[unseen] - conditioned(noise, seen[:MOST_NOISE_ROWS]).predict_mean(X[unseen])
            noise_variance = max(learned.likelihood.noise_variance, np.mean(errors**2))
            noise = noise.with_theta(np.log([noise_variance]))
    return conditioned(noise, slice(None)), noise
