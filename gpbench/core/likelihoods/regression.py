"""Likelihoods of numbers, as opposed to labels, and the predictive distribution that each implies."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from gpbench.core.likelihoods.base import Likelihood
from gpbench.core.likelihoods.distributions import Distribution, Shape, in_blocks
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.quadrature import moments_of, nodes_round_feature, normal_nodes
from gpbench.core.parameters import Setting, check_positive
from gpbench.errors import InputError

LARGEST_LOG = 100.0  # a mean's logarithm is cut off here, so that its square stays finite
# A normal that is at most this broad, in widths of the likelihood's peak, needs only this many nodes for a cdf.
HERMITE_BREADTHS = (0.25, 0.6, 1.0, 1.6)
HERMITE_NODES = (5, 10, 20, 40)


class RegressionLikelihood(Likelihood):
    """A likelihood that `GPRegressor` can use. To predict, it adds y's cdf and moments given f."""

    additive: ClassVar[bool] = True  # whether y is f plus noise, so that shifting one shifts the other

    @abstractmethod
    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""

    @abstractmethod
    def variance(self, f: Array) -> Array:
        """Var(y | f)."""

    def mean(self, f: Array) -> Array:
        """E(y | f): the function in the target's units."""
        return f

    def function_moments(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """The mean and variance of the function in the target's units, from the latent ones."""
        centre, spread = in_blocks(lambda *moments: np.stack(moments_of(self.mean, *moments)), mean, variance)
        return centre, spread

    def allows(self, y: Array) -> Array:
        """Whether each value is one that can be observed."""
        return np.isfinite(y)

    def for_targets(self, y: Array) -> Self:
        """The likelihood with whatever it must read from the training targets, such as their levels."""
        return self

    def centred(self, y: Array) -> tuple[Self, float]:
        """A likelihood, and an offset to take from y, under which f = 0 gives y's average."""
        return self, float(y[0] + np.mean(y - y[0]))

    def latent_variance(self, y: Array) -> float:
        """The rough size of f², from which a kernel's variance starts."""
        return float(np.mean(self.locate(y) ** 2))

    def given(self, X: Array, latent_mean: Callable[[], Array]) -> Self:
        """The likelihood of new rows with these inputs. It is this one, unless the noise varies with them."""
        return self

    @property
    def average_variance(self) -> float:
        """Var(y | f) for an average row."""
        return float(self.variance(np.zeros(())))

    def predictive(self, mean: Array, variance: Array) -> Distribution:
        """The distribution of new observations whose latent values have these moments."""
        return Compound(self, mean, variance)


class LogLink(RegressionLikelihood):
    """A positive target or a count, whose mean is baseline · exp(f). An estimator sets the baseline to y's mean."""

    additive = False

    def __init__(self, baseline: float = 1.0, **hyperparameters: Setting) -> None:
        super().__init__(**hyperparameters)
        check_positive("baseline", baseline)
        self.baseline = baseline

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this likelihood."""
        return super().settings() | {"baseline": self.baseline}

    def mean(self, f: Array) -> Array:
        """baseline · exp(f)."""
        return self.baseline * np.exp(np.clip(f, -LARGEST_LOG, LARGEST_LOG))

    def allows(self, y: Array) -> Array:
        """Whole numbers from 0 for a count, and otherwise positive numbers."""
        if self.discrete:
            return np.isfinite(y) & (y >= 0) & (y == np.floor(y))
        return np.isfinite(y) & (y > 0)

    def locate(self, y: Array) -> Array:
        """The logarithm, with a half added to a count so that 0 has one."""
        return np.log((y + 0.5 if self.discrete else y) / self.baseline)

    def centred(self, y: Array) -> tuple[Self, float]:
        """The level goes into the baseline, and y stays as it is."""
        centred = copy.copy(self)
        centred.baseline = float(y.mean()) or 0.5 / len(y)
        return centred, 0.0


def check_targets(likelihood: RegressionLikelihood, y: Array) -> None:
    """Refuse targets that the likelihood can't give."""
    allowed = likelihood.allows(y)
    if not allowed.all():
        row = int(np.argmin(allowed))
        name = type(likelihood).__name__
        raise InputError(f"The {name} likelihood can't give y[{row}] = {y[row]:g}. Correct it, or choose another.")


@dataclass(frozen=True, eq=False, repr=False)
class Compound(Distribution):
    """∫ p(y | f) N(f | latent_mean, latent_variance) df, by quadrature."""

    likelihood: RegressionLikelihood
    latent_mean: Array
    latent_variance: Array

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.latent_mean.shape

    @property
    def discrete(self) -> bool:
        """Whether the values are whole numbers."""
        return self.likelihood.discrete

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""

        def moments(mean: Array, variance: Array) -> Array:
            f, weights = normal_nodes(mean, variance)
            means = self.likelihood.mean(f)
            centre = means @ weights
            return np.stack([centre, (self.likelihood.variance(f) + (means - centre[:, None]) ** 2) @ weights])

        mean, variance = in_blocks(moments, self.latent_mean, self.latent_variance)
        return mean, variance

    def _logpdf(self, y: Array) -> Array:
        def log_density(y: Array, mean: Array, variance: Array) -> Array:
            allowed = self.likelihood.allows(y)
            return np.where(allowed, self.likelihood.tilted(np.where(allowed, y, 1.0), mean, variance).value, -np.inf)

        return in_blocks(log_density, y, self.latent_mean, self.latent_variance)

    def _cdf(self, y: Array) -> Array:
        def cdf(y: Array, mean: Array, variance: Array) -> Array:
            centre, width = self.likelihood.peak(np.where(self.likelihood.allows(y), y, 1.0))
            breadth = np.sqrt(variance) / np.minimum(width, self.likelihood.unit)
            rules = np.searchsorted(HERMITE_BREADTHS, breadth)
            below = np.empty(len(y))
            for rule in np.unique(rules):
                rows = rules == rule
                if rule < len(HERMITE_NODES):
                    f, weights = normal_nodes(mean[rows], variance[rows], HERMITE_NODES[rule])
                else:
                    f, weights = nodes_round_feature(mean[rows], variance[rows], centre[rows], width[rows])
                below[rows] = np.sum(weights * self.likelihood.cdf(y[rows, None], f), axis=1)
            return below.clip(max=1)

        return in_blocks(cdf, np.floor(y) if self.discrete else y, self.latent_mean, self.latent_variance)

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        f = self.latent_mean + np.sqrt(self.latent_variance) * rng.standard_normal(shape)
        return self.likelihood.sample(f, rng)
