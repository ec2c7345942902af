"""Counts of independent events."""

import numpy as np
from scipy import special

from gpbench.core.likelihoods.counts import LARGEST_RATE, Counts
from gpbench.core.numerics.linalg import Array


class Poisson(Counts):
    """y is a Poisson count with the rate baseline · exp(f).

    Parameters
    ----------
    baseline
        The rate where f is 0. An estimator sets it to y's mean.
    straight_above
        A rate beyond which it grows linearly with f. None keeps it exponential.

    Examples
    --------
    >>> from gpbench import GPRegressor
    >>> model = GPRegressor(likelihood=Poisson(straight_above=20)).fit([[0], [1], [2], [3]], [0, 3, 1, 12])
    """

    def __init__(self, baseline: float = 1.0, straight_above: float | None = None) -> None:
        super().__init__(baseline, straight_above)

    def log_density(self, y: Array, f: Array) -> Array:
        """The log probability of the count."""
        log_rate = self._log_relative_mean(f) + np.log(self.baseline)
        return y * log_rate - self.mean(f) - special.gammaln(y + 1.0)

    def _in_log_mean(self, y: Array, mean: Array) -> tuple[Array, Array]:
        return y - mean, mean

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One count for each latent value."""
        return rng.poisson(np.minimum(self.mean(f), LARGEST_RATE))

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""
        return np.where(y < 0, 0.0, special.pdtr(np.maximum(y, 0), self.mean(f)))

    def variance(self, f: Array) -> Array:
        """The rate."""
        return self.mean(f)
