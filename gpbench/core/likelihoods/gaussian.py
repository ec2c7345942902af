"""Normal noise: the textbook likelihood."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gpbench.core.likelihoods.base import Expansion, Expectation, Rows
from gpbench.core.likelihoods.distributions import Normal, normal_log_density
from gpbench.core.likelihoods.regression import RegressionLikelihood
from gpbench.core.numerics.linalg import LOG_2PI, Array
from gpbench.core.parameters import Bounded, Fixed, LogNormal, Setting, Value
from gpbench.errors import InputError


class Gaussian(RegressionLikelihood):
    """y = f + normal noise.

    Parameters
    ----------
    noise_variance
        The variance that all rows share. None starts it from the data, and 0 means that there is none.
    known
        A further variance for each training row, which is never fitted. New rows are given its average.
    relative
        A factor on `noise_variance` for each training row, which is never fitted.
    """

    SPAN: ClassVar = {"noise_variance": (1e-8, 10.0)}
    MAY_BE_ZERO = ("noise_variance",)
    conjugate = True
    noise_variance: float

    def __init__(
        self,
        noise_variance: Setting = None,
        known: ArrayLike | None = None,
        relative: Array | None = None,
    ) -> None:
        super().__init__(noise_variance=noise_variance)
        if np.ndim(self.noise_variance):
            raise InputError("noise_variance is one number here. Give one for each row to GPRegressor.fit.")
        self.known = None if known is None else np.atleast_1d(self._checked("noise_variance", known))
        self.relative = None if relative is None else np.atleast_1d(self._checked("relative", relative))

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this likelihood."""
        return super().settings() | {"known": self.known, "relative": self.relative}

    @property
    def variances(self) -> Value:
        """The whole noise variance of the training rows: one number, or one for each."""
        return self._learned if self.known is None else self._learned + self.known

    @property
    def _learned(self) -> Value:
        return self.noise_variance if self.relative is None else self.noise_variance * self.relative

    @property
    def average_variance(self) -> float:
        """The noise variance of a new row."""
        return float(np.mean(self.variances))

    @property
    def unit(self) -> float:
        """The noise's sd."""
        return self.average_variance**0.5

    def at(self, rows: Rows) -> Self:
        """The likelihood of some of the training rows."""
        part = copy.copy(self)
        part.known = None if self.known is None else self.known[rows]
        part.relative = None if self.relative is None else self.relative[rows]
        return part

    def scaled(self, factor: float) -> Self:
        """The same noise, with its variance, bounds and prior in other units."""
        setting: Setting = factor * self.noise_variance
        match self._setting("noise_variance"):
            case Fixed():
                setting = Fixed(factor * self.noise_variance)
            case Bounded(_, low, high):
                setting = Bounded(factor * self.noise_variance, factor * low, factor * high)
            case LogNormal(median, sd):
                setting = LogNormal(factor * median, sd, factor * self.noise_variance)
        return type(self)(setting, None if self.known is None else factor * self.known, self.relative)

    def chain(self, d_variances: Value) -> Array:
        """From the gradient for `variances`, by row or summed, to that for `theta`. `relative` needs it by row."""
        return self._flatten({"noise_variance": self._learned * d_variances})

    def log_density(self, y: Array, f: Array) -> Array:
        """log N(y | f, variances)."""
        return normal_log_density(y, f, self.variances)

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log density's expansion in f."""
        return self.tilted(y, f, np.zeros(()))

    def tilted(self, y: Array, mean: Array, variance: Array) -> Expansion:
        """log N(y | mean, variance + variances), expanded in the mean."""
        total = variance + self.variances
        slope = (y - mean) / total
        return Expansion(normal_log_density(y, mean, total), slope, np.ones(slope.shape) / total)

    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: np.random.Generator) -> Expectation:
        """Σ_i E log p(y_i | f_i), in closed form."""
        noise = np.reshape(self.variances, (-1, 1))
        residual = y[:, None] - mean
        misfit = (residual**2 + variance) / noise
        value = -0.5 * np.sum(LOG_2PI + np.log(noise) + misfit)
        d_variance = np.full(mean.shape, -0.5 / noise)
        return Expectation(value, residual / noise, d_variance, self.chain(np.sum((misfit - 1) / (2 * noise), axis=1)))

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """New observations of f."""
        return f + self.unit * rng.standard_normal(f.shape)

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f) for a new observation."""
        return special.ndtr((y - f) / self.unit)

    def variance(self, f: Array) -> Array:
        """The same for every f."""
        return np.full(f.shape, self.average_variance)

    def predictive(self, mean: Array, variance: Array) -> Normal:
        """The latent normal, widened by the noise."""
        return Normal(mean, variance + self.average_variance)
