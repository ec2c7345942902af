"""Counts of independent events."""

import numpy as np
from scipy import special

from gpbench.core.likelihoods.base import Expansion
from gpbench.core.likelihoods.regression import LogLink
from gpbench.core.numerics.linalg import Array

LARGEST_RATE = 1e18  # that NumPy can draw from


class Poisson(LogLink):
    """y is a Poisson count with the rate baseline · exp(f). An estimator sets the baseline to y's mean."""

    discrete = True

    def log_density(self, y: Array, f: Array) -> Array:
        """The log probability of the count."""
        return y * (f + np.log(self.baseline)) - self.mean(f) - special.gammaln(y + 1.0)

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log probability's expansion in f."""
        rate = self.mean(f)
        return Expansion(self.log_density(y, f), y - rate, rate)

    def precision(self, y: Array, f: Array) -> Array:
        """The rate."""
        return self.mean(f)

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One count for each latent value."""
        return rng.poisson(np.minimum(self.mean(f), LARGEST_RATE))

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""
        return np.where(y < 0, 0.0, special.pdtr(np.maximum(y, 0), self.mean(f)))

    def variance(self, f: Array) -> Array:
        """The rate."""
        return self.mean(f)
