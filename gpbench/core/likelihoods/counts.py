"""What likelihoods of counts share: a log link that may straighten above the largest count."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gpbench.core.likelihoods.base import Expansion
from gpbench.core.likelihoods.regression import LogLink
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Setting, check_positive

LARGEST_RATE = 1e18  # that NumPy can draw from


class Counts(LogLink):
    """A count whose mean μ is baseline · exp(f) up to `straight_above`, and follows the tangent from there.

    The tangent keeps a trend, or doubt about one, from being exponentiated where no data support that.
    """

    discrete = True

    def __init__(self, baseline: float = 1.0, straight_above: float | None = None, **hyperparameters: Setting) -> None:
        super().__init__(baseline, **hyperparameters)
        if straight_above is not None:
            check_positive("straight_above", straight_above)
        self.straight_above = straight_above

    @abstractmethod
    def _in_log_mean(self, y: Array, mean: Array) -> tuple[Array, Array]:
        """The log probability's slope and curvature in log μ."""

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this likelihood."""
        return super().settings() | {"straight_above": self.straight_above}

    def _excess(self, f: Array) -> Array:
        """How far f lies along the tangent."""
        knee = np.inf if self.straight_above is None else np.log(self.straight_above / self.baseline)
        return np.maximum(f - knee, 0)

    def _log_relative_mean(self, f: Array) -> Array:
        """log(μ / baseline)."""
        if self.straight_above is None:
            return f
        excess = self._excess(f)
        return f - excess + np.log1p(excess)

    def mean(self, f: Array) -> Array:
        """μ."""
        return super().mean(self._log_relative_mean(f))

    def locate(self, y: Array) -> Array:
        """The f at which μ is the count plus a half."""
        logarithm = super().locate(y)
        excess = self._excess(logarithm)
        return logarithm - excess + np.expm1(excess)

    def latent_variance(self, y: Array) -> float:
        """The rough size of f². Small counts can hide a change in their rate, so they leave room for one."""
        seen = np.mean(np.log((y + 0.5) / (self.baseline + 0.5)) ** 2)
        return float(seen + 0.5 / (1 + self.baseline))

    def _derivatives(self, y: Array, f: Array) -> tuple[Array, Array]:
        """The slope and curvature in f, by the chain rule. On the tangent, a negative curvature is taken as none."""
        slope, curvature = self._in_log_mean(y, self.mean(f))
        stretch = 1 + self._excess(f)
        return slope / stretch, np.where(stretch > 1, np.maximum(curvature + slope, 0) / stretch**2, curvature)

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log probability's expansion in f."""
        return Expansion(self.log_density(y, f), *self._derivatives(y, f))

    def precision(self, y: Array, f: Array) -> Array:
        """The curvature."""
        return self._derivatives(y, f)[1]
