"""Increasing maps from the target to the scale on which it is modelled, and distributions carried back from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from gpbench.core.likelihoods.distributions import Distribution, Mixture, Shape, normal_log_density
from gpbench.core.numerics.linalg import Array

TINY = 1e-300
LARGEST_LOG = 300.0


class Transform(ABC):
    """z = g(y), an increasing map from targets onto the whole line."""

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest y. Unless a subclass says otherwise, y is positive."""
        return (0.0, np.inf)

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


class _Piece(NamedTuple):
    """y = origin + slope · (exp(rate · (z - anchor)) - 1) / rate from z = `start` to `end`, or a line."""

    start: float
    end: float
    anchor: float
    origin: float
    slope: float
    rate: float

    def inverse(self, z: Array) -> Array:
        distance = z.clip(self.start, self.end) - self.anchor
        if self.rate:
            return self.origin + self.slope * np.expm1(self.rate * distance) / self.rate
        return self.origin + self.slope * distance if self.slope else np.full(z.shape, self.origin)

    def moments(self, mean: Array, sd: Array, centre: Array) -> Array:
        """E (y - centre) and E (y - centre)² over this piece alone, for normal z."""
        lower = ((self.start - mean) / sd).clip(-1e8, 1e8)
        upper = ((self.end - mean) / sd).clip(-1e8, 1e8)
        mass = np.exp(_log_mass(lower, upper))
        if self.rate:
            size: Array | float = self.slope / self.rate
            level = self.origin - size - centre
            tilts = [power * self.rate * sd for power in (1, 2)]
            first, second = (
                np.exp(tilt * (mean - self.anchor) / sd + tilt**2 / 2 + _log_mass(lower - tilt, upper - tilt))
                for tilt in tilts
            )
        else:
            size = self.slope * sd
            level = self.origin + self.slope * (mean - self.anchor) - centre
            at_lower, at_upper = (np.exp(normal_log_density(end, 0.0, 1.0)) for end in (lower, upper))
            first = at_lower - at_upper
            second = mass + lower * at_lower - upper * at_upper
        return np.stack([level * mass + size * first, level**2 * mass + 2 * level * size * first + size**2 * second])


def _log_mass(lower: Array, upper: Array) -> Array:
    """log(Φ(upper) - Φ(lower)), taken in the left tail, where it keeps its digits."""
    mirrored = lower > 0
    far = special.log_ndtr(np.where(mirrored, -upper, lower))
    near = special.log_ndtr(np.where(mirrored, -lower, upper))
    return near + np.log(np.maximum(-np.expm1(far - near), TINY))


@dataclass(frozen=True)
class Warp(Transform):
    """z = log(1 + bend · (y - centre)) / bend over the training targets' range, from `low` to `high`.

    With no bend it is a shift, with a bend of 1 / centre a logarithm, and between them it is much like a root. A
    negative bend suits a target that is skewed to the left. The data say nothing for a curve beyond their range, so
    there it goes on along its tangent, unless the target is `positive`, or has a `floor` or a `ceiling`.
    """

    centre: float
    low: float
    high: float
    bend: float = 0.0
    positive: bool = False  # below `low` it is a logarithm, so y never reaches 0
    floor: bool = False  # every z below that of `low` is seen as `low`
    ceiling: bool = False

    def _slope(self, y: Array) -> Array:
        """dy/dz, within the range."""
        return 1 + self.bend * (y - self.centre)

    def _within(self, y: Array) -> Array:
        return np.log1p(self.bend * (y - self.centre)) / self.bend if self.bend else y - self.centre

    def forward(self, y: Array) -> Array:
        """The modelled value."""
        inside = y.clip(self.low, self.high)
        beyond = y - inside
        if self.positive:
            beyond = np.where(y < self.low, self.low * np.log(np.maximum(y / self.low, TINY)), beyond)
        return self._within(inside) + beyond / self._slope(inside)

    def log_slope(self, y: Array) -> Array:
        """log dz/dy."""
        within = -np.log(self._slope(y.clip(self.low, self.high)))
        return within - np.log((y / self.low).clip(TINY, 1)) if self.positive else within

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest y."""
        least = 0.0 if self.positive else -np.inf
        return (self.low if self.floor else least, self.high if self.ceiling else np.inf)

    @cached_property
    def _pieces(self) -> list[_Piece]:
        ends = np.array([self.low, self.high])
        z_low, z_high = self._within(ends)
        low_slope, high_slope = np.where([self.floor, self.ceiling], 0.0, self._slope(ends))
        return [
            _Piece(-np.inf, z_low, z_low, self.low, low_slope, low_slope / self.low if self.positive else 0.0),
            _Piece(z_low, z_high, 0.0, self.centre, 1.0, self.bend),
            _Piece(z_high, np.inf, z_high, self.high, high_slope, 0.0),
        ]

    def inverse(self, z: Array) -> Array:
        """The target."""
        below, within, above = self._pieces
        y = np.select([z <= within.start, z >= within.end], [below.inverse(z), above.inverse(z)], within.inverse(z))
        return y.clip(*self.support)

    def moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """From each piece's partial moments, in closed form."""
        if not (self.bend or self.positive or self.floor or self.ceiling):
            return self.centre + mean, variance
        sd = np.sqrt(variance).clip(min=1e-9 * (self.high - self.low))
        median = self.inverse(mean)
        first, second = np.sum([piece.moments(mean, sd, median) for piece in self._pieces], axis=0)
        return median + first, np.maximum(second - first**2, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Transformed(Distribution):
    """The distribution of y, where transform(y) has the distribution `base`: a normal, or a mixture of normals.

    Where the transform has a floor or a ceiling, that value has a probability, which `logpdf` gives.
    """

    base: Distribution
    transform: Transform

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.base.shape

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        if isinstance(self.base, Mixture):
            parts = [Transformed(component, self.transform) for component in self.base.components]
            return Mixture(self.base.weights, parts).moments()
        return self.transform.moments(*self.base.moments())

    def _logpdf(self, y: Array) -> Array:
        least, greatest = self.transform.support
        z = self.transform.forward(y)
        density = np.where((least < y) & (y < greatest), self.base.logpdf(z) + self.transform.log_slope(y), -np.inf)
        if np.any((y == least) | (y == greatest)):
            with np.errstate(divide="ignore"):
                density = np.where(y == least, np.log(self.base.cdf(z)), density)
                density = np.where(y == greatest, np.log(self.base.sf(z)), density)
        return density

    def _cdf(self, y: Array) -> Array:
        least, greatest = self.transform.support
        return np.select([y < least, y >= greatest], [0.0, 1.0], self.base.cdf(self.transform.forward(y)))

    def _ppf(self, q: Array) -> Array:
        return self.transform.inverse(self.base.ppf(q))

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.transform.inverse(self.base.rvs(shape, rng))


def mix(weights: Array, parts: Sequence[Distribution]) -> Distribution:
    """The mixture. Parts that share a transform are mixed beneath it, where quantiles are easier to find."""
    if len(parts) == 1:
        return parts[0]
    transformed = [part for part in parts if isinstance(part, Transformed)]
    if len(transformed) == len(parts) and len({part.transform for part in transformed}) == 1:
        return Transformed(Mixture(weights, [part.base for part in transformed]), transformed[0].transform)
    return Mixture(weights, parts)
