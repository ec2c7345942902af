"""Predictive distributions. Every mean, sd, interval, density, draw and score of a regression comes from one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gpbench.core.numerics.linalg import LOG_2PI, Array, blocks
from gpbench.core.numerics.roots import invert_cdf
from gpbench.errors import InputError

Shape = tuple[int, ...]
BLOCK_VALUES = 1024  # each has about a hundred quadrature nodes, which should stay in the cache


def normal_log_density(y: Array | float, mean: Array | float, variance: Array | float) -> Array:
    """log N(y | mean, variance)."""
    return -0.5 * (LOG_2PI + np.log(variance) + (y - mean) ** 2 / variance)


def in_blocks(function: Callable[..., Array], *arrays: Array) -> Array:
    """An elementwise function of arrays that broadcast, a block of values at a time. It may add leading axes."""
    together = np.broadcast_arrays(*arrays)
    flat = [array.ravel() for array in together]
    parts = [function(*(array[block] for array in flat)) for block in blocks(len(flat[0]), BLOCK_VALUES)]
    joined = np.concatenate(parts, axis=-1)
    return joined.reshape(*joined.shape[:-1], *together[0].shape)


class Distribution(ABC):
    """The distribution of a new observation at each of m rows. It is used like a frozen one from `scipy.stats`.

    An argument is one number for all rows, m numbers, or any array that broadcasts against m numbers.

    Examples
    --------
    >>> from gpbench import GPRegressor
    >>> model = GPRegressor().fit([[0], [1], [2], [3]], [0.1, 0.9, 1.1, 0.2])
    >>> distribution = model.predict_distribution([[1.5], [4.0]])
    >>> lower, upper = distribution.interval(0.9)
    >>> chance_above_one = distribution.sf(1.0)
    """

    @property
    @abstractmethod
    def shape(self) -> Shape:
        """One entry for each row."""

    @property
    def discrete(self) -> bool:
        """Whether the values are whole numbers."""
        return False

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""

    @abstractmethod
    def _logpdf(self, y: Array) -> Array: ...

    @abstractmethod
    def _cdf(self, y: Array) -> Array: ...

    @abstractmethod
    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array: ...

    def _ppf(self, q: Array) -> Array:
        return invert_cdf(self._cdf, q, *self.moments(), self.discrete)

    def mean(self) -> Array:
        """Each row's mean."""
        return self.moments()[0]

    def var(self) -> Array:
        """Each row's variance."""
        return self.moments()[1]

    def std(self) -> Array:
        """Each row's standard deviation."""
        return np.sqrt(self.var())

    def median(self) -> Array:
        """Each row's median."""
        return self.ppf(0.5)

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density at y. For a discrete value, it is the log probability."""
        return self._logpdf(np.asarray(y, dtype=float))

    def pdf(self, y: ArrayLike) -> Array:
        """The density at y. For a discrete value, it is the probability."""
        return np.exp(self.logpdf(y))

    def cdf(self, y: ArrayLike) -> Array:
        """The probability of a value of at most y."""
        return self._cdf(np.asarray(y, dtype=float))

    def sf(self, y: ArrayLike) -> Array:
        """The probability of a value above y."""
        return 1 - self.cdf(y)

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile: the smallest value whose cdf is at least q."""
        shares = np.asarray(q, dtype=float)
        if not np.all((shares >= 0) & (shares <= 1)):
            raise InputError(f"A quantile's share lies between 0 and 1, such as 0.9, not {q!r}.")
        return self._ppf(shares)

    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central interval that holds this share of new values, or at least it if they are discrete."""
        if not 0 < confidence < 1:
            raise InputError(f"The level is a fraction between 0 and 1, such as 0.95, not {confidence!r}.")
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def rvs(
        self,
        size: int | Sequence[int] | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
    ) -> Array:
        """Draws that are independent between rows: one for each, or 100 for each with `size=(100, m)`."""
        shape = self.shape if size is None else tuple(np.atleast_1d(size).tolist())
        if self.shape != (1,) and shape[-len(self.shape) :] != self.shape:
            raise InputError(f"size must end with the number of rows, as in (100, {self.shape[0]}), not {size!r}.")
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        return self._draw(shape, np.random.default_rng(random_state))

    def affine(self, shift: Array | float, scale: float) -> "Distribution":
        """The distribution of shift + scale · y, for a positive scale."""
        return self if scale == 1 and not np.any(shift) else Affine(self, shift, scale)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} predictive distribution at {len(self):,} rows>"


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Distribution):
    """N(location, variance)."""

    location: Array
    variance: Array

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.location.shape

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        return self.location, self.variance

    @property
    def _safe_variance(self) -> Array:
        """A model without noise is certain at its training inputs."""
        return np.maximum(self.variance, 1e-280)

    def _logpdf(self, y: Array) -> Array:
        with np.errstate(over="ignore"):
            return normal_log_density(y, self.location, self._safe_variance)

    def _cdf(self, y: Array) -> Array:
        return special.ndtr((y - self.location) / np.sqrt(self._safe_variance))

    def _ppf(self, q: Array) -> Array:
        return self.location + np.sqrt(self._safe_variance) * special.ndtri(q)

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.location + np.sqrt(self.variance) * rng.standard_normal(shape)

    def affine(self, shift: Array | float, scale: float) -> "Normal":
        """The distribution of shift + scale · y."""
        return Normal(shift + scale * self.location, scale**2 * self.variance)


def student_log_density(residual: Array, degrees_of_freedom: float, squared_scale: Array | float) -> Array:
    """The log density of Student's t, centred on 0."""
    width = degrees_of_freedom * squared_scale
    normaliser = special.betaln(degrees_of_freedom / 2, 0.5) + 0.5 * np.log(width)
    return -(degrees_of_freedom + 1) / 2 * np.log1p(residual**2 / width) - normaliser


@dataclass(frozen=True, eq=False, repr=False)
class Student(Distribution):
    """location + scale · t. With at most two degrees of freedom its variance is infinite."""

    degrees_of_freedom: float
    location: Array
    scale: Array

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.location.shape

    @property
    def _safe_scale(self) -> Array:
        return np.maximum(self.scale, 1e-140)

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        if self.degrees_of_freedom <= 2:
            return self.location, np.full(self.shape, np.inf)
        return self.location, self.scale**2 * self.degrees_of_freedom / (self.degrees_of_freedom - 2)

    def _logpdf(self, y: Array) -> Array:
        with np.errstate(over="ignore"):
            return student_log_density(y - self.location, self.degrees_of_freedom, self._safe_scale**2)

    def _cdf(self, y: Array) -> Array:
        return special.stdtr(self.degrees_of_freedom, (y - self.location) / self._safe_scale)

    def _ppf(self, q: Array) -> Array:
        return self.location + self._safe_scale * special.stdtrit(self.degrees_of_freedom, q)

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.location + self.scale * rng.standard_t(self.degrees_of_freedom, shape)


@dataclass(frozen=True, eq=False, repr=False)
class Affine(Distribution):
    """shift + scale · a continuous distribution."""

    base: Distribution
    shift: Array | float
    scale: float

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.base.shape

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        mean, variance = self.base.moments()
        return self.shift + self.scale * mean, self.scale**2 * variance

    def _logpdf(self, y: Array) -> Array:
        return self.base._logpdf((y - self.shift) / self.scale) - np.log(self.scale)

    def _cdf(self, y: Array) -> Array:
        return self.base._cdf((y - self.shift) / self.scale)

    def _ppf(self, q: Array) -> Array:
        return self.shift + self.scale * self.base._ppf(q)

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.shift + self.scale * self.base._draw(shape, rng)


@dataclass(frozen=True, eq=False, repr=False)
class Mixture(Distribution):
    """Components in these proportions, which sum to 1."""

    weights: Array
    components: Sequence[Distribution]

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.components[0].shape

    @property
    def discrete(self) -> bool:
        """Whether the values are whole numbers."""
        return self.components[0].discrete

    def _weighted(self) -> Iterator[tuple[float, Distribution]]:
        return zip(self.weights, self.components)

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        origin = self.components[0].mean()  # so that a large mean doesn't cancel the variance's digits
        first = np.zeros(self.shape)
        second = np.zeros(self.shape)
        for weight, component in self._weighted():
            mean, variance = component.moments()
            first += weight * (mean - origin)
            second += weight * (variance + (mean - origin) ** 2)
        return origin + first, second - first**2

    def _logpdf(self, y: Array) -> Array:
        total = np.array(-np.inf)
        for weight, component in self._weighted():
            total = np.logaddexp(total, np.log(weight) + component._logpdf(y))
        return total

    def _cdf(self, y: Array) -> Array:
        return np.minimum(sum(weight * component._cdf(y) for weight, component in self._weighted()), 1.0)

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), shape, p=self.weights)
        draws = np.empty(shape)
        for index in np.unique(chosen):
            np.copyto(draws, self.components[index]._draw(shape, rng), where=chosen == index)
        return draws


@dataclass(frozen=True, eq=False, repr=False)
class Hedged(Distribution):
    """A distribution whose form was inferred from data, and so may rule out a value wrongly.

    Its density has a share of one in 100,000 from Student's t with the same mean and sd, so that no value is
    impossible. That is too little to show in a cdf, an interval or draws, which are the base's own.
    """

    SHARE: ClassVar[float] = 1e-5
    base: Distribution

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.base.shape

    @property
    def discrete(self) -> bool:
        """Whether the values are whole numbers."""
        return self.base.discrete

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self.base.moments()

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        return self._moments

    def _logpdf(self, y: Array) -> Array:
        mean, variance = self.moments()
        hedge = Student(3.0, mean, np.sqrt(variance / 3))
        own = self.base._logpdf(y)
        # What may be a probability, as on a floor, must stay at most 1.
        spare = np.where(own > 0, hedge._logpdf(y), np.minimum(hedge._logpdf(y), 0))
        return np.logaddexp(np.log1p(-self.SHARE) + own, np.log(self.SHARE) + spare)

    def _cdf(self, y: Array) -> Array:
        return self.base._cdf(y)

    def _ppf(self, q: Array) -> Array:
        return self.base._ppf(q)

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self.base._draw(shape, rng)
