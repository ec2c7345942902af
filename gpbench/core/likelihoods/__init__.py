"""How observations arise from latent values. Labels count from 0, and every function broadcasts over leading axes."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from gpbench.core.numerics.linalg import LOG_2PI, Array, blocks
from gpbench.core.parameters import Bounded, Fixed, Setting, Tunable

Random = np.random.Generator


class Expansion(NamedTuple):
    """A log density, its first derivative, and minus its second."""

    value: Array
    slope: Array
    curvature: Array


class Expectation(NamedTuple):
    """A sum over rows, and its gradients for the latent means, the latent variances and the likelihood's `theta`."""

    value: float
    mean: Array
    variance: Array
    theta: Array = np.empty(0)


class Likelihood(Tunable, ABC):
    conjugate: ClassVar[bool] = False
    labels: ClassVar[bool] = True
    latent_shape: tuple[int, ...] = ()

    @abstractmethod
    def log_density(self, y: Array, f: Array) -> Array: ...

    @abstractmethod
    def sample(self, f: Array, rng: Random) -> Array: ...

    @abstractmethod
    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: Random) -> Expectation:
        """Σ_i E log p(y_i | f_i) under independent Gaussians. Moments have shape (n, outputs)."""

    def at(self, rows: Any) -> Self:
        """The likelihood of some of the training rows."""
        return self

    def initialised(self, variance: float, share: float = 0.1) -> Self:
        return self._initialised({"noise_variance": share * variance})

    def bounds(self, variance: float) -> Array:
        return self._bounds({"noise_variance": variance})


class Gaussian(Likelihood):
    """y = f + noise. An array of variances, one for each training row, is known and so never optimised."""

    SPAN: ClassVar = {"noise_variance": (1e-8, 10.0)}
    MAY_BE_ZERO = ("noise_variance",)
    conjugate = True
    labels = False
    noise_variance: Any

    def __init__(self, noise_variance: Setting = None) -> None:
        super().__init__(noise_variance=noise_variance)
        if np.ndim(self.noise_variance):
            self._free = []

    def at(self, rows: Any) -> Self:
        return type(self)(self.noise_variance[rows]) if np.ndim(self.noise_variance) else self

    def scaled(self, factor: float) -> Self:
        """The same noise, with its variance and bounds in other units."""
        setting = self.settings()["noise_variance"]
        if isinstance(setting, Fixed | Bounded):
            return type(self)(type(setting)(*(factor * each for each in vars(setting).values())))
        return type(self)(factor * setting)

    @property
    def variances(self) -> Any:
        return self.noise_variance

    def chain(self, gradient: Any) -> Array:
        return self.chain_log(self.noise_variance * gradient)

    def chain_log(self, log_noise_gradient: Any) -> Array:
        """dL/dlog σ² as a gradient for `theta`, which is empty when the noise is fixed."""
        return self._flatten({"noise_variance": log_noise_gradient})

    def log_density(self, y: Array, f: Array) -> Array:
        return normal_log_density(y, f, self.noise_variance)

    def sample(self, f: Array, rng: Random) -> Array:
        return f + np.sqrt(self.noise_variance) * rng.standard_normal(f.shape)

    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: Random) -> Expectation:
        noise, residual = self.noise_variance, y[:, None] - mean
        misfit = (residual**2 + variance) / noise
        value = -0.5 * np.sum(LOG_2PI + np.log(noise) + misfit)
        return Expectation(value, residual / noise, np.full(mean.shape, -0.5 / noise), self.chain_log((misfit - 1) / 2))


def normal_log_density(y: Any, mean: Any, variance: Any) -> Array:
    return -0.5 * (LOG_2PI + np.log(variance) + (y - mean) ** 2 / variance)


@cache
def fixed_normals(count: int, dimensions: int) -> Array:
    """Quasi-random standard normals (count, dimensions) in mirrored pairs, the same at every call."""
    from scipy.stats import qmc  # slow to import

    half = special.ndtri(qmc.Sobol(dimensions, seed=0).random(count // 2))
    return np.vstack([half, -half])


class Bernoulli(Likelihood):
    """p(y = 1 | f) = link(f), for a link with link(-f) = 1 - link(f). Subclasses work with z = ±f."""

    NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(24)

    @abstractmethod
    def _log_link(self, z: Array) -> Expansion: ...

    @abstractmethod
    def _log_average(self, mean: Array, variance: Array) -> Expansion:
        """log E link(z) for Gaussian z, expanded in its mean."""

    @abstractmethod
    def third_derivative(self, y: Array, f: Array) -> Array: ...

    def expand(self, y: Array, f: Array) -> Expansion:
        sign = 2.0 * y - 1
        value, slope, curvature = self._log_link(sign * f)
        return Expansion(value, sign * slope, curvature)

    def tilted(self, y: Array, mean: Array, variance: Array) -> Expansion:
        """log ∫ p(y | f) N(f | mean, variance) df, expanded in the mean: EP's moments (R&W 3.58)."""
        sign = 2.0 * y - 1
        value, slope, curvature = self._log_average(sign * mean, variance)
        return Expansion(value, sign * slope, curvature)

    def probabilities(self, mean: Array, variance: Array) -> Array:
        """Both classes' predictive probabilities, (n, 2)."""
        out = np.empty((len(mean), 2))
        for rows in blocks(len(mean), 4096):
            # The smaller one is computed, so that it keeps its digits.
            rarer = np.exp(self._log_average(-np.abs(mean[rows]), variance[rows]).value).clip(max=0.5)[:, None]
            out[rows] = np.where((mean[rows] >= 0)[:, None] == [True, False], rarer, 1 - rarer)
        return out

    def log_density(self, y: Array, f: Array) -> Array:
        return self._log_link((2.0 * y - 1) * f).value

    def sample(self, f: Array, rng: Random) -> Array:
        return (np.log1p(-rng.random(f.shape)) < self.log_density(np.array(1), f)).astype(int)

    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: Random) -> Expectation:
        weights = self.WEIGHTS[:, None] / self.WEIGHTS.sum()
        value, slope, curvature = self.expand(y[:, None], mean + np.sqrt(variance) * self.NODES)
        return Expectation(np.sum(value @ weights), slope @ weights, -0.5 * curvature @ weights)


def _log_normal_cdf(z: Array) -> Array:
    """log Φ(z), at half the cost of `log_ndtr`, which only the far tail needs."""
    value = np.log(special.ndtr(np.maximum(z, -30.0)))
    if (far := z < -30).any():
        value[far] = special.log_ndtr(z[far])
    return value


class Probit(Bernoulli):
    def log_density(self, y: Array, f: Array) -> Array:
        return _log_normal_cdf((2.0 * y - 1) * f)

    def _log_link(self, z: Array) -> Expansion:
        value = _log_normal_cdf(z)
        ratio = np.exp(-0.5 * (z * z + LOG_2PI) - value)  # φ/Φ
        if (far := z < -30).any():
            ratio[far] = np.sqrt(2 / np.pi) / special.erfcx(-z[far] / np.sqrt(2))
        return Expansion(value, ratio, (ratio * (z + ratio)).clip(0, 1))

    def _log_average(self, mean: Array, variance: Array) -> Expansion:
        total = 1 + variance
        sd = np.sqrt(total)
        value, ratio, curvature = self._log_link(mean / sd)
        return Expansion(value, ratio / sd, curvature / total)

    def third_derivative(self, y: Array, f: Array) -> Array:
        sign = 2.0 * y - 1
        _, ratio, curvature = self._log_link(sign * f)
        return sign * (curvature * (sign * f + 2 * ratio) - ratio)


def _logistic_as_probits() -> tuple[Array, Array]:
    """Scales s and weights w with σ(z) = Σ w Φ(z / s) to 1e-9.

    A logistic variable is a normal one times twice a Kolmogorov variable (Andrews and Mallows, 1974). This is the
    trapezoid rule over the log of that scale.
    """
    scales, k = np.geomspace(0.5, 7.5, 19), np.arange(1, 30)[:, None]
    weights = np.sum((-1.0) ** (k - 1) * (k * scales) ** 2 * np.exp(-0.5 * (k * scales) ** 2), axis=0)
    return scales, weights / weights.sum()


class Logit(Bernoulli):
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
        peak = parts.value[..., 0].clip(min=parts.value[..., -1])
        share = self.SHARES * np.exp(parts.value - peak[..., None])
        total = share.sum(axis=-1)
        slopes = parts.slope / self.SCALES
        slope = (share * slopes).sum(axis=-1) / total
        curvature = (share * (parts.curvature / self.SCALES**2 - (slopes - slope[..., None]) ** 2)).sum(axis=-1) / total
        value = peak + np.log(total) + mirrored * (mean + variance / 2)
        return Expansion(value, np.where(mirrored, 1 - slope, slope), curvature.clip(min=0))

    def third_derivative(self, y: Array, f: Array) -> Array:
        return self._log_link(f).curvature * np.tanh(f / 2)


class Softmax(Likelihood):
    """One latent value for each class, on the last axis."""

    def __init__(self, classes: int = 0, draws: int = 8) -> None:
        super().__init__()
        self.latent_shape = (classes,)
        self.draws = draws

    def log_density(self, y: Array, f: Array) -> Array:
        return self.expand(y, f).value

    def expand(self, y: Array, f: Array) -> Expansion:
        """In place of the curvature diag(π) - ππᵀ, this holds π."""
        log_p = special.log_softmax(f, axis=-1)
        chosen, p = y[..., None] == np.arange(f.shape[-1]), np.exp(log_p)
        return Expansion(np.sum(log_p * chosen, axis=-1), chosen - p, p)

    def sample(self, f: Array, rng: Random) -> Array:
        return np.argmax(f + rng.gumbel(size=f.shape), axis=-1)

    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: Random) -> Expectation:
        noise = np.sqrt(variance) * rng.standard_normal((self.draws // 2, *mean.shape))
        value, slope, p = self.expand(y, mean + np.concatenate([noise, -noise]))
        # Price's theorem keeps the variance's gradient negative, which natural gradients need.
        return Expectation(value.mean(axis=0).sum(), slope.mean(axis=0), -0.5 * (p * (1 - p)).mean(axis=0))

    def probabilities(self, mean: Array, covariance: Array) -> Array:
        """E softmax(f) for means (n, C) and covariances (n, C, C), or variances (n, C) (R&W algorithm 3.4).

        All rows share 1,024 fixed quasi-random draws, so that a row's answer doesn't depend on its company.
        """
        classes = mean.shape[1]
        normals, out = fixed_normals(1024, classes).T.copy(), np.empty_like(mean)
        for rows in blocks(len(mean), max(1, 128 // classes)):
            if covariance.ndim == 2:
                f = np.sqrt(covariance[rows])[..., None] * normals
            else:
                values, vectors = np.linalg.eigh(covariance[rows])
                f = (vectors * np.sqrt(values.clip(min=0))[:, None]) @ vectors.transpose(0, 2, 1) @ normals
            f += mean[rows, :, None]
            f -= f.max(axis=1, keepdims=True)
            np.exp(f, out=f)
            out[rows] = np.einsum("ncs,ns->nc", f, 1 / f.sum(axis=1)) / f.shape[2]
        return out


LINKS: dict[str, Bernoulli] = {"probit": Probit(), "logit": Logit()}
