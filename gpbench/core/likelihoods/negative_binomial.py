"""Counts that scatter more than Poisson's do."""

from typing import ClassVar

import numpy as np
from scipy import special

from gpbench.core.likelihoods.counts import LARGEST_RATE, Counts
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Bounded, Setting

DISPERSION = Bounded(0.3, 1e-4, 20.0)  # with more, zeros would say nothing of the mean


class NegativeBinomial(Counts):
    """y is a count with the mean μ = baseline · exp(f) and the variance μ + dispersion · μ².

    It is a Poisson count whose rate has a gamma factor of its own, with the mean 1 and the shape r = 1 / dispersion.

    Parameters
    ----------
    baseline
        The mean where f is 0. An estimator sets it to y's mean.
    dispersion
        The variance of that factor. By default it is learned, up to 20. `Fixed(number)` pins it.
    straight_above
        A mean beyond which it grows linearly with f. None keeps it exponential.

    Examples
    --------
    >>> from gpbench import GPRegressor
    >>> from gpbench.kernels import Fixed
    >>> likelihood = NegativeBinomial(dispersion=Fixed(0.2))
    >>> model = GPRegressor(likelihood=likelihood).fit([[0], [1], [2], [3]], [0, 3, 1, 12])
    """

    SPAN: ClassVar = {"dispersion": (1e-4, 100.0)}
    dispersion: float

    def __init__(
        self, baseline: float = 1.0, dispersion: Setting = DISPERSION, straight_above: float | None = None
    ) -> None:
        super().__init__(baseline, straight_above, dispersion=dispersion)

    @property
    def _shape(self) -> float:
        return 1 / self.dispersion

    def log_density(self, y: Array, f: Array) -> Array:
        """log C(y + r - 1, y) + y log(μ / r) - (y + r) log(1 + μ / r)."""
        trials = y + self._shape
        log_ways = -np.log(trials) - special.betaln(y + 1.0, self._shape)
        log_odds = self._log_relative_mean(f) + np.log(self.baseline * self.dispersion)
        return log_ways + y * log_odds - trials * (np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds))))

    def _in_log_mean(self, y: Array, mean: Array) -> tuple[Array, Array]:
        inflation = 1 + self.dispersion * mean
        return (y - mean) / inflation, mean * (1 + self.dispersion * y) / inflation**2

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One count for each latent value."""
        rates = self.mean(f) * rng.gamma(self._shape, self.dispersion, f.shape)
        return rng.poisson(np.minimum(rates, LARGEST_RATE))

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""
        chance = 1 / (1 + self.dispersion * self.mean(f))
        return np.where(y < 0, 0.0, special.betainc(self._shape, np.floor(np.maximum(y, 0)) + 1, chance))

    def variance(self, f: Array) -> Array:
        """μ + dispersion · μ²."""
        mean = self.mean(f)
        return mean + self.dispersion * mean**2
