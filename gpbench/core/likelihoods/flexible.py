"""The likelihood that the data shape: a transform, heavy tails, noise that varies, and a floor or a ceiling."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods.distributions import Distribution, Normal
from gpbench.core.likelihoods.gaussian import Gaussian
from gpbench.core.likelihoods.regression import RegressionLikelihood
from gpbench.core.likelihoods.student import scale_mixture
from gpbench.core.likelihoods.transforms import Transformed, Warp, mix
from gpbench.core.numerics.linalg import Array, blocks, dot
from gpbench.core.parameters import Setting, check_positive


@cache
def tail_mixture(degrees_of_freedom: float | None) -> tuple[Array, Array]:
    """Weights and variances of a few normals that stand in for a t, or of one normal if it is None.

    A t itself has no mean under a logarithm, and a finite mixture does.
    """
    if degrees_of_freedom is None:
        return np.ones(1), np.ones(1)
    return scale_mixture(degrees_of_freedom, rarest=3e-4, step=1.5)


@dataclass(frozen=True, eq=False)
class NoiseField:
    """The log of a row's noise variance, relative to the usual: the mean of a second GP, a sum of kernels.

    Its inputs are the row's own, then the function's mean there. They are held within the training rows' range, since
    the noise is no better known beyond it.
    """

    kernels: Sequence[Kernel]
    Z: Array  # (M, d + 1)
    weights: Array  # (kernels, M)
    low: Array
    high: Array
    least: float  # of the field itself at the training rows
    greatest: float

    def __call__(self, X: Array, latent_mean: Array) -> Array:
        """The field at these rows."""
        inputs = np.column_stack([X, latent_mean]).clip(self.low, self.high)
        field = np.zeros(len(X))
        for rows in blocks(len(X), 2048):
            for kernel, weights in zip(self.kernels, self.weights):
                field[rows] += dot(kernel(inputs[rows], self.Z), weights)
        return field.clip(self.least, self.greatest)


class Flexible(RegressionLikelihood):
    """warp(y) = f + noise. `GPRegressor` finds its settings, and shows them in `summary()`.

    Parameters
    ----------
    noise_variance
        The square of the noise's scale in a usual row, on the modelled scale.
    warp
        From the target to the modelled scale. By default they are the same.
    degrees_of_freedom
        Of the Student's t that the noise resembles. None makes it normal.
    field
        How the noise varies from row to row. None makes it constant.
    strays
        The share of targets that land anywhere in the range, whatever their inputs.
    average
        The noise's variance in the target's units, over the training rows.
    """

    SPAN = Gaussian.SPAN  # its scale is fitted as that of normal noise
    additive = False
    log_concave = False
    noise_variance: float

    def __init__(
        self,
        noise_variance: Setting = None,
        warp: Warp | None = None,
        degrees_of_freedom: float | None = None,
        field: NoiseField | None = None,
        strays: float = 0.0,
        average: float | None = None,
    ) -> None:
        super().__init__(noise_variance=noise_variance)
        if degrees_of_freedom is not None:
            check_positive("degrees_of_freedom", degrees_of_freedom)
        self.warp = warp or Warp(0.0, 0.0, 1.0)
        self.degrees_of_freedom = degrees_of_freedom
        self.field = field
        self.strays = strays
        self.average = average
        self._relative: Array | float = 1.0

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this likelihood."""
        own = ("warp", "degrees_of_freedom", "field", "strays", "average")
        return super().settings() | {name: vars(self)[name] for name in own}

    def given(self, X: Array, latent_mean: Callable[[], Array]) -> Self:
        """The likelihood of new rows with these inputs, which are on the last axis of any f."""
        if self.field is None:
            return self
        return self.with_relative_noise(np.exp(self.field(X, latent_mean())))

    def with_relative_noise(self, relative: Array | float) -> Self:
        """A copy with a factor on each row's noise variance."""
        local = copy.copy(self)
        local._relative = relative
        return local

    @property
    def average_variance(self) -> float:
        """Var(y | f) for an average row."""
        return super().average_variance if self.average is None else self.average

    def predictive(self, mean: Array, variance: Array) -> Distribution:
        """A mixture of normals, carried back to the target's scale."""
        weights, factors = tail_mixture(self.degrees_of_freedom)
        noise = self.noise_variance * self._relative
        normals = [Normal(mean, variance + noise * factor) for factor in factors]
        if self.strays:
            span = np.ptp(self.warp.forward(np.array([self.warp.low, self.warp.high])))
            normals.append(Normal(mean, variance + (span / 4) ** 2))
            weights = np.append((1 - self.strays) * weights, self.strays)
        return Transformed(mix(weights, normals), self.warp)

    def _conditional(self, f: Array) -> Distribution:
        return self.predictive(f, np.zeros(f.shape))

    def log_density(self, y: Array, f: Array) -> Array:
        """log p(y | f), which is a log probability on a floor or a ceiling."""
        return self._conditional(f).logpdf(y)

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One observation for each latent value."""
        return self._conditional(f).rvs(random_state=rng)

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""
        return self._conditional(f).cdf(y)

    def mean(self, f: Array) -> Array:
        """The function in the target's units, which is y's median."""
        return self.warp.inverse(f)

    def function_moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """In closed form."""
        return self.warp.moments(mean, variance)

    def variance(self, f: Array) -> Array:
        """Var(y | f)."""
        return self._conditional(f).var()

    def __repr__(self) -> str:
        return f"Flexible(noise_variance={self.noise_variance:.5g}, {self.warp}, {self.degrees_of_freedom})"
