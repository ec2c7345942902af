"""The likelihood's contract. A log density and a sampler are enough: the rest has numerical defaults."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import numpy as np

from gpbench.core.likelihoods.distributions import normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.quadrature import nodes_round_feature, normal_nodes, panel_rule
from gpbench.core.parameters import Tunable

Rows = Array | slice

LATENT_STEP = 1e-3  # for differences in f, in units of `Likelihood.unit`
THETA_STEP = 1e-4
EXPECTATION_NODES = 24
# Breakpoints for a tilted distribution: round its peak, along the prior's tails, and round the likelihood's own peak.
PEAK_STEPS = np.array([-16.0, -8, -4, -2, 0, 2, 4, 8, 16])
TAIL_STEPS = np.array([-8.0, -3.5, 3.5, 8])
LIKELIHOOD_STEPS = np.array([-5.0, -2, 0, 1, 2, 5])


class Expansion(NamedTuple):
    """A log density, its first derivative, and minus its second."""

    value: Array
    slope: Array
    curvature: Array


class Sites(NamedTuple):
    """Gaussian factors exp(ν f - τ f² / 2), which stand in for a likelihood's."""

    precision: Array  # τ
    shift: Array  # ν


class Expectation(NamedTuple):
    """A sum over rows, and its gradients for the latent means, the latent variances and the likelihood's `theta`."""

    value: float
    mean: Array
    variance: Array
    theta: Array = np.empty(0)


class Likelihood(Tunable, ABC):
    """p(y | f), for each row on its own. Every method broadcasts over leading axes.

    A subclass gives `log_density` and `sample`, and passes its hyperparameters to `Tunable.__init__`. It may replace
    any other method with a closed form.
    """

    conjugate: ClassVar[bool] = False  # whether a Gaussian prior stays Gaussian
    log_concave: ClassVar[bool] = True  # in f. If not, the subclass gives `precision`, and EP doesn't apply
    labels: ClassVar[bool] = False  # whether y holds class numbers, which count from 0
    discrete: ClassVar[bool] = False

    @abstractmethod
    def log_density(self, y: Array, f: Array) -> Array:
        """log p(y | f)."""

    @abstractmethod
    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One observation for each latent value."""

    @property
    def latent_shape(self) -> tuple[int, ...]:
        """The shape of one row's latent values."""
        return ()

    @property
    def unit(self) -> float:
        """A change in f that matters, against which steps and tolerances are measured."""
        return 1.0

    def at(self, rows: Rows) -> Self:
        """The likelihood of some of the training rows."""
        return self

    def initialised(self, variance: float, share: float = 0.1) -> Self:
        """A copy whose unset noise is a `share` of the target's `variance`. Other unset hyperparameters start at 1."""
        return self._initialised({"noise_variance": share * variance})

    def bounds(self, variance: float) -> Array:
        """Bounds (p, 2) on `theta`, for a target of this variance."""
        return self._bounds({"noise_variance": variance})

    def locate(self, y: Array) -> Array:
        """The latent value that each observation suggests on its own, where iterations start."""
        return np.asarray(y, dtype=float)

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log density's expansion in f."""
        step = LATENT_STEP * self.unit
        below, value, above = (self.log_density(y, f + offset) for offset in (-step, 0.0, step))
        return Expansion(value, (above - below) / (2 * step), (2 * value - above - below) / step**2)

    def precision(self, y: Array, f: Array) -> Array:
        """What an observation adds to the precision of f in Laplace's approximation. It must not be negative."""
        return self.expand(y, f).curvature

    def precision_slope(self, y: Array, f: Array) -> Array:
        """The derivative of `precision` in f."""
        step = LATENT_STEP * self.unit
        return (self.precision(y, f + step) - self.precision(y, f - step)) / (2 * step)

    def sites(self, f: Array, slope: Array, precision: Array) -> Sites:
        """The sites that have this slope and precision at f."""
        return Sites(precision, precision * f + slope)

    def first_sites(self, y: Array) -> Sites:
        """Sites from the observations alone."""
        f = self.locate(y)
        return self.sites(f, self.expand(y, f).slope, self.precision(y, f))

    def tilted(self, y: Array, mean: Array, variance: Array) -> Expansion:
        """log ∫ p(y | f) N(f | mean, variance) df, expanded in the mean: EP's moments (R&W 3.58)."""
        y, mean, variance = np.broadcast_arrays(y, mean, np.maximum(variance, (1e-7 * self.unit) ** 2))
        f, weights = panel_rule(self._breakpoints(y, mean, variance))
        heights = self.log_density(y[..., None], f) + normal_log_density(f, mean[..., None], variance[..., None])
        highest = heights.max(axis=-1)
        masses = weights * np.exp(heights - highest[..., None])
        total = masses.sum(axis=-1)
        centre = np.sum(masses * f, axis=-1) / total
        spread = np.sum(masses * (f - centre[..., None]) ** 2, axis=-1) / total
        curvature = (1 - spread / variance) / variance
        if self.log_concave:
            curvature = np.maximum(curvature, 0)
        return Expansion(highest + np.log(total), (centre - mean) / variance, curvature)

    def peak(self, y: Array) -> tuple[Array, Array]:
        """Where each observation's likelihood is highest, or turns, and the width of that feature."""
        f = self.locate(y)
        return f, self.precision(y, f) ** -0.5

    def _breakpoints(self, y: Array, mean: Array, variance: Array) -> Array:
        """Newton's method finds the tilted distribution's peak, which can be far from both of its factors'."""
        guess, reach = self.peak(y)
        f = (mean * reach**2 + guess * variance) / (reach**2 + variance)
        for _ in range(100):
            precision = self.precision(y, f) + 1 / variance
            step = (self.expand(y, f).slope - (f - mean) / variance) / precision
            longest = np.abs(guess - f) + reach
            f = f + np.clip(step, -longest, longest)
            if not np.any(step**2 * precision > 1e-6):
                break
        tails = f[..., None] + np.sqrt(variance)[..., None] * TAIL_STEPS
        near_peak = f[..., None] + precision[..., None] ** -0.5 * PEAK_STEPS
        near_guess = guess[..., None] + reach[..., None] * LIKELIHOOD_STEPS
        return np.concatenate([tails, near_peak, near_guess], axis=-1).clip(tails[..., :1], tails[..., -1:])

    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: np.random.Generator) -> Expectation:
        """Σ_i E log p(y_i | f_i) under independent Gaussians. Moments have shape (n, outputs)."""
        if self.log_concave:
            f, weights = normal_nodes(mean[:, 0], variance[:, 0], EXPECTATION_NODES)
        else:  # the curvature changes sign within the width of the likelihood's peak
            f, weights = nodes_round_feature(mean[:, 0], variance[:, 0], *self.peak(y))
        value, slope, curvature = (np.sum(weights * part, axis=1, keepdims=True) for part in self.expand(y[:, None], f))
        theta = self.gradient(lambda nearby: np.sum(weights * nearby.log_density(y[:, None], f)))
        return Expectation(value.sum(), slope, -0.5 * curvature, theta)

    def gradient(self, total: Callable[[Self], float]) -> Array:
        """The gradient for `theta` of any total that depends on this likelihood, by central differences.

        A likelihood has few hyperparameters and each total costs O(n), so this is cheap beside inference.
        """
        theta = self.theta
        steps = THETA_STEP * np.eye(len(theta))
        rises = [total(self.with_theta(theta + step)) - total(self.with_theta(theta - step)) for step in steps]
        return np.array(rises) / (2 * THETA_STEP)
