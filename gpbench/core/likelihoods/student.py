"""Noise with heavy tails, under which a wild target barely moves the fit."""

from numbers import Real
from typing import ClassVar, Self

import numpy as np
from scipy import special

from gpbench.core.likelihoods.base import Expansion
from gpbench.core.likelihoods.distributions import Mixture, Normal, student_log_density
from gpbench.core.likelihoods.regression import RegressionLikelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Bounded, Fixed, Setting
from gpbench.core.scales import column_spread
from gpbench.errors import InputError

FEWEST_DEGREES = 2.5
MOST_DEGREES = 100.0


def scale_mixture(degrees_of_freedom: float, rarest: float, step: float) -> tuple[Array, Array]:
    """Weights and variances of normals that mix to a t of scale 1, but for its `rarest` share.

    A t is a normal whose precision has a gamma distribution. This is the trapezoid rule over its logarithm.
    """
    shape = degrees_of_freedom / 2
    low = np.log(special.gammaincinv(shape, rarest))
    high = np.log(special.gammainccinv(shape, rarest))
    logs = np.arange(low, high, step / np.sqrt(shape + 0.5))
    return special.softmax(shape * logs - np.exp(logs)), shape / np.exp(logs)


class StudentT(RegressionLikelihood):
    """y = f + noise from Student's t.

    Parameters
    ----------
    noise_variance
        The noise's variance, which is ν / (ν - 2) times the square of its scale. None starts it from the data.
    degrees_of_freedom
        ν, which must be above 2. A number is a start, from which it stays between 2.5 and 100.
    """

    SPAN: ClassVar = {"noise_variance": (1e-8, 10.0)}
    log_concave = False
    noise_variance: float
    degrees_of_freedom: float

    def __init__(self, noise_variance: Setting = None, degrees_of_freedom: Setting = 4.0) -> None:
        if isinstance(degrees_of_freedom, Real) and float(degrees_of_freedom) > 2:
            start = float(degrees_of_freedom)
            degrees_of_freedom = Bounded(start, min(start, FEWEST_DEGREES), max(start, MOST_DEGREES))
        super().__init__(noise_variance=noise_variance, degrees_of_freedom=degrees_of_freedom)
        fewest = degrees_of_freedom.low if isinstance(degrees_of_freedom, Bounded) else self.degrees_of_freedom
        if not isinstance(degrees_of_freedom, Fixed | Bounded) or fewest <= 2:
            raise InputError("degrees_of_freedom must be a number, Fixed or Bounded, and above 2 for an sd to exist.")

    @property
    def _width(self) -> float:
        """ν times the squared scale."""
        return self.noise_variance * (self.degrees_of_freedom - 2)

    @property
    def unit(self) -> float:
        """The t's scale."""
        return (self._width / self.degrees_of_freedom) ** 0.5

    def log_density(self, y: Array, f: Array) -> Array:
        """The log density of the residual."""
        return student_log_density(y - f, self.degrees_of_freedom, self.unit**2)

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log density's expansion in f. An outlier's curvature is negative."""
        squares = (y - f) ** 2
        weight = (self.degrees_of_freedom + 1) / (self._width + squares)
        curvature = weight * (self._width - squares) / (self._width + squares)
        return Expansion(self.log_density(y, f), weight * (y - f), curvature)

    def precision(self, y: Array, f: Array) -> Array:
        """The weight of reweighted least squares, scaled so that its mean is the Fisher information.

        Unlike the curvature it is positive, and unlike the Fisher information it lets an outlier count for nothing.
        """
        degrees = self.degrees_of_freedom
        return (degrees + 1) ** 2 / (degrees + 3) / (self._width + (y - f) ** 2)

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One observation for each latent value."""
        return f + self.unit * rng.standard_t(self.degrees_of_freedom, f.shape)

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""
        return special.stdtr(self.degrees_of_freedom, (y - f) / self.unit)

    def variance(self, f: Array) -> Array:
        """The same for every f."""
        return np.full(f.shape, self.noise_variance)

    def centred(self, y: Array) -> tuple[Self, float]:
        """The median is the offset."""
        return self, float(np.median(y))

    def latent_variance(self, y: Array) -> float:
        """The rough size of f², which a few wild targets don't change."""
        return float(column_spread(y[:, None])[0] ** 2 + np.median(y) ** 2)

    def predictive(self, mean: Array, variance: Array) -> Mixture:
        """A fine mixture of normals."""
        weights, factors = scale_mixture(self.degrees_of_freedom, rarest=1e-20, step=0.6)
        return Mixture(weights, [Normal(mean, variance + self.unit**2 * factor) for factor in factors])
