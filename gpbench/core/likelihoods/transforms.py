"""Increasing maps from the target to the scale on which it is modelled, and distributions carried back from it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from gpbench.core.likelihoods.distributions import Distribution, Shape
from gpbench.core.numerics.linalg import Array

TINY = 1e-300
LARGEST_LOG = 300.0


class Transform(ABC):
    """z = g(y), an increasing map from positive targets onto the whole line."""

    @abstractmethod
    def forward(self, y: Array) -> Array:
        """g(y)."""

    @abstractmethod
    def inverse(self, z: Array) -> Array:
        """g⁻¹(z)."""

    @abstractmethod
    def log_slope(self, y: Array) -> Array:
        """log g′(y), the Jacobian's term in a density."""

    @abstractmethod
    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The mean and variance of g⁻¹(z) for normal z."""


@dataclass(frozen=True)
class Log(Transform):
    """The logarithm up to the largest training value, `ceiling`, and its tangent from there.

    The data say nothing for an exponential beyond their range, where it would make a mean out of the tail alone.
    """

    ceiling: float

    def forward(self, y: Array) -> Array:
        """log(y), continued along its tangent."""
        return np.log(y.clip(TINY, self.ceiling)) + np.maximum(y / self.ceiling - 1, 0)

    def inverse(self, z: Array) -> Array:
        """exp(z), continued along its tangent."""
        excess = z - np.log(self.ceiling)
        return self.ceiling * (np.exp(np.minimum(excess, 0)) + np.maximum(excess, 0))

    def log_slope(self, y: Array) -> Array:
        """-log(y), and constant above the ceiling."""
        return -np.log(y.clip(TINY, self.ceiling))

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """From the partial moments of a log-normal below the ceiling, and of a normal above it."""
        excess = mean - np.log(self.ceiling)
        sd = np.sqrt(variance).clip(min=1e-100)
        z = excess / sd
        above = special.ndtr(z)
        edge = sd * np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)

        def below(power: int) -> Array:
            return np.exp(power * excess + power**2 * variance / 2 + special.log_ndtr(-z - power * sd))

        first = below(1) + (1 + excess) * above + edge
        second = below(2) + ((1 + excess) ** 2 + variance) * above + (2 + excess) * edge
        return self.ceiling * first, self.ceiling**2 * np.maximum(second - first**2, 0)


@dataclass(frozen=True)
class CappedLog(Transform):
    """The plain logarithm, with moments taken at a variance of at most `largest_variance`. Version 1 files hold it."""

    largest_variance: float

    def forward(self, y: Array) -> Array:
        """log(y)."""
        return np.log(np.maximum(y, TINY))

    def inverse(self, z: Array) -> Array:
        """exp(z)."""
        return np.exp(np.minimum(z, LARGEST_LOG))

    def log_slope(self, y: Array) -> Array:
        """-log(y)."""
        return -self.forward(y)

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """A log-normal's."""
        capped = np.minimum(variance, self.largest_variance)
        centre = self.inverse(mean + capped / 2)
        return centre, centre**2 * np.expm1(capped)


@dataclass(frozen=True, eq=False, repr=False)
class Transformed(Distribution):
    """The distribution of y, where transform(y) has the normal distribution `base`."""

    base: Distribution
    transform: Transform

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.base.shape

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        return self.transform.moments(self.base.mean(), self.base.var())

    def _logpdf(self, y: Array) -> Array:
        return np.where(y > 0, self.base.logpdf(self.transform.forward(y)) + self.transform.log_slope(y), -np.inf)

    def _cdf(self, y: Array) -> Array:
        return np.where(y > 0, self.base.cdf(self.transform.forward(y)), 0.0)

    def _ppf(self, q: Array) -> Array:
        return self.transform.inverse(self.base.ppf(q))

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.transform.inverse(self.base.rvs(shape, rng))
