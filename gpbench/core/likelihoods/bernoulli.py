"""Two classes, labelled 0 and 1."""

from abc import abstractmethod

import numpy as np
from scipy import special

from gpbench.core.likelihoods.base import Expansion, Likelihood
from gpbench.core.numerics.linalg import LOG_2PI, Array, blocks

FAR_TAIL = -30.0  # below which Φ underflows


class Bernoulli(Likelihood):
    """p(y = 1 | f) = link(f), for a link with link(-f) = 1 - link(f). Subclasses work with z = ±f."""

    labels = True
    discrete = True

    @abstractmethod
    def _log_link(self, z: Array) -> Expansion:
        """log link(z), expanded in z."""

    @abstractmethod
    def _log_average(self, mean: Array, variance: Array) -> Expansion:
        """log E link(z) for Gaussian z, expanded in its mean."""

    def locate(self, y: Array) -> Array:
        """One label says little, so iterations start at even odds."""
        return np.zeros(y.shape)

    def log_density(self, y: Array, f: Array) -> Array:
        """The label's log probability."""
        return self._log_link((2.0 * y - 1) * f).value

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log probability's expansion in f."""
        sign = 2.0 * y - 1
        value, slope, curvature = self._log_link(sign * f)
        return Expansion(value, sign * slope, curvature)

    def tilted(self, y: Array, mean: Array, variance: Array) -> Expansion:
        """log ∫ p(y | f) N(f | mean, variance) df, expanded in the mean (R&W 3.58)."""
        sign = 2.0 * y - 1
        value, slope, curvature = self._log_average(sign * mean, variance)
        return Expansion(value, sign * slope, curvature)

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One label for each latent value."""
        return (np.log1p(-rng.random(f.shape)) < self.log_density(np.array(1), f)).astype(int)

    def probabilities(self, mean: Array, variance: Array) -> Array:
        """Both classes' predictive probabilities, (n, 2)."""
        both = np.empty((len(mean), 2))
        for rows in blocks(len(mean), 4096):
            # The smaller one is computed, so that it keeps its digits.
            rarer = np.exp(self._log_average(-np.abs(mean[rows]), variance[rows]).value).clip(max=0.5)
            positive = mean[rows] >= 0
            both[rows, 0] = np.where(positive, rarer, 1 - rarer)
            both[rows, 1] = np.where(positive, 1 - rarer, rarer)
        return both


def _log_normal_cdf(z: Array) -> Array:
    """log Φ(z), at half the cost of `log_ndtr`, which only the far tail needs."""
    value = np.log(special.ndtr(np.maximum(z, FAR_TAIL)))
    far = z < FAR_TAIL
    if far.any():
        value[far] = special.log_ndtr(z[far])
    return value


class Probit(Bernoulli):
    """p(y = 1 | f) = Φ(f)."""

    def log_density(self, y: Array, f: Array) -> Array:
        """log Φ(±f)."""
        return _log_normal_cdf((2.0 * y - 1) * f)

    def _log_link(self, z: Array) -> Expansion:
        value = _log_normal_cdf(z)
        ratio = np.exp(-0.5 * (z * z + LOG_2PI) - value)  # φ/Φ
        far = z < FAR_TAIL
        if far.any():
            ratio[far] = np.sqrt(2 / np.pi) / special.erfcx(-z[far] / np.sqrt(2))
        return Expansion(value, ratio, (ratio * (z + ratio)).clip(0, 1))

    def _log_average(self, mean: Array, variance: Array) -> Expansion:
        total = 1 + variance
        sd = np.sqrt(total)
        value, ratio, curvature = self._log_link(mean / sd)
        return Expansion(value, ratio / sd, curvature / total)

    def precision_slope(self, y: Array, f: Array) -> Array:
        """Minus the log probability's third derivative."""
        sign = 2.0 * y - 1
        _, ratio, curvature = self._log_link(sign * f)
        return sign * (ratio - curvature * (sign * f + 2 * ratio))


def _logistic_as_probits() -> tuple[Array, Array]:
    """Scales s and weights w with σ(z) = Σ w Φ(z / s) to 1e-9.

    A logistic variable is a normal one times twice a Kolmogorov variable (Andrews and Mallows, 1974). This is the
    trapezoid rule over the log of that scale.
    """
    scales = np.geomspace(0.5, 7.5, 19)
    k = np.arange(1, 30)[:, None]
    weights = np.sum((-1.0) ** (k - 1) * (k * scales) ** 2 * np.exp(-0.5 * (k * scales) ** 2), axis=0)
    return scales, weights / weights.sum()


class Logit(Bernoulli):
    """p(y = 1 | f) = 1 / (1 + exp(-f))."""

    SCALES, SHARES = _logistic_as_probits()

    def _log_link(self, z: Array) -> Expansion:
        small = np.exp(-np.abs(z))
        larger = 1 / (1 + small)
        return Expansion(np.minimum(z, 0) - np.log1p(small), np.where(z > 0, small, 1) * larger, small * larger**2)

    def _log_average(self, mean: Array, variance: Array) -> Expansion:
        # σ(z) = eᶻ σ(-z) mirrors the far left tail, where a finite mixture fails, onto the right.
        mirrored = mean < -variance / 2
        centre = np.where(mirrored, -mean - variance, mean)[..., None]
        parts = Probit()._log_average(centre / self.SCALES, variance[..., None] / self.SCALES**2)
        highest = parts.value[..., 0].clip(min=parts.value[..., -1])
        share = self.SHARES * np.exp(parts.value - highest[..., None])
        total = share.sum(axis=-1)
        slopes = parts.slope / self.SCALES
        slope = (share * slopes).sum(axis=-1) / total
        curvatures = parts.curvature / self.SCALES**2 - (slopes - slope[..., None]) ** 2
        curvature = (share * curvatures).sum(axis=-1) / total
        value = highest + np.log(total) + np.where(mirrored, mean + variance / 2, 0)
        return Expansion(value, np.where(mirrored, 1 - slope, slope), curvature.clip(min=0))

    def precision_slope(self, y: Array, f: Array) -> Array:
        """Minus the log probability's third derivative."""
        return -self._log_link(f).curvature * np.tanh(f / 2)
