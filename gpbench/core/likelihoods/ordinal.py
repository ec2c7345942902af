"""Ratings and other ordered levels: a normal that is seen through cut points (Chu and Ghahramani, 2005)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gpbench.core.likelihoods.base import Expansion, Sites
from gpbench.core.likelihoods.distributions import Distribution, Shape, normal_log_density
from gpbench.core.likelihoods.regression import RegressionLikelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Bounded, Setting
from gpbench.errors import InputError

ENDLESS = 1e100  # the outermost cut points, which an infinity would turn into NaN
USUAL_LEVELS = np.arange(1.0, 6.0)
MOST_LEVELS = 50
LEAST_SHARE = 1e-7  # which keeps a cut point within about five sds


def _log_normal_mass(low: Array, high: Array) -> Array:
    """log(Φ(high) - Φ(low)). An interval on the right is mirrored to the left, where Φ keeps its digits."""
    outer = special.log_ndtr(np.minimum(low, -high))
    inner = special.log_ndtr(np.minimum(high, -low))
    return inner + np.log(-np.expm1(np.minimum(outer - inner, -1e-300)))


class Ordinal(RegressionLikelihood):
    """y is the kth level if f plus normal noise falls between the (k - 1)th cut point and the kth.

    Parameters
    ----------
    levels
        The values that y can take, in rising order. None takes the training targets' own, or 1 to 5 in a simulation.
    shares
        A weight for each level. The cut points divide a standard normal in these proportions, so they are always in
        order. None starts them from how often each level occurs.
    noise_variance
        On that standard scale. None starts it from the data.

    Examples
    --------
    >>> from gpbench import GPRegressor
    >>> model = GPRegressor(likelihood=Ordinal([1, 2, 3])).fit([[0], [1], [2], [3], [4]], [1, 1, 2, 3, 3])
    >>> chance_of_three = model.predict_distribution([[2.5]]).pdf(3)
    """

    SPAN: ClassVar = {"noise_variance": (1e-3, 10.0), "shares": (1e-4, 10.0)}
    additive = False
    discrete = True
    noise_variance: float
    shares: Array

    def __init__(self, levels: ArrayLike | None = None, shares: Setting = None, noise_variance: Setting = None) -> None:
        self._given_levels = None if levels is None else np.array(levels, dtype=float)
        self.levels = USUAL_LEVELS if self._given_levels is None else self._given_levels
        if self.levels.ndim != 1 or not (np.all(np.diff(self.levels) > 0) and np.isfinite(self.levels).all()):
            raise InputError(f"levels must be numbers in rising order, such as [1, 2, 3], not {levels!r}.")
        if not 1 <= len(self.levels) <= MOST_LEVELS:
            raise InputError(
                f"The ordinal likelihood takes up to {MOST_LEVELS} levels, not {len(self.levels):,}. "
                "Round the targets, or choose another likelihood."
            )
        super().__init__(shares=shares, noise_variance=noise_variance)
        if "shares" not in self._unset and (levels is None or np.shape(self.shares) != self.levels.shape):
            raise InputError("Give the levels, and one of the shares for each.")

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this likelihood."""
        return {"levels": self.levels if np.ndim(self.shares) else self._given_levels} | super().settings()

    def for_targets(self, y: Array) -> Self:
        """With y's own levels and their frequencies, unless those were given."""
        if "shares" not in self._unset:
            return self
        levels = np.unique(y) if self._given_levels is None else self._given_levels
        sized = type(self)(**self.settings() | {"levels": levels})
        counts = np.bincount(sized._places(y), minlength=len(levels)) + 0.5
        shares = Bounded(np.maximum(counts / counts.sum(), LEAST_SHARE), LEAST_SHARE, 1.0)
        settings = sized.settings()
        settings["shares"] = shares
        return type(self)(**settings)

    def centred(self, y: Array) -> tuple[Self, float]:
        """The cut points centre f, and y stays as it is."""
        return self.for_targets(y), 0.0

    def initialised(self, variance: float, share: float = 0.1) -> Self:
        """A copy whose unset noise is a `share` of `variance`, and whose unset shares are equal."""
        equal = np.full(len(self.levels), 1 / len(self.levels))
        return self._initialised({"noise_variance": share * variance, "shares": equal})

    @property
    def _proportions(self) -> Array:
        weights = np.broadcast_to(self.shares, self.levels.shape)
        return weights / weights.sum()

    @property
    def cut_points(self) -> Array:
        """The boundaries between the levels, on the latent scale."""
        return special.ndtri(np.cumsum(self._proportions)[:-1].clip(max=1 - 1e-16))

    @property
    def _edges(self) -> Array:
        return np.concatenate([[-ENDLESS], self.cut_points, [ENDLESS]])

    def _places(self, y: Array) -> Array:
        """The number of each value's level, from 0."""
        return np.searchsorted(self.levels[:-1], y)

    @property
    def unit(self) -> float:
        """The noise's sd."""
        return self.noise_variance**0.5

    def allows(self, y: Array) -> Array:
        """Whether each value is one of the levels."""
        return np.isin(y, self.levels)

    def locate(self, y: Array) -> Array:
        """The median of a standard normal within each value's level."""
        proportions = self._proportions
        return special.ndtri(np.cumsum(proportions) - proportions / 2)[self._places(y)]

    def latent_variance(self, y: Array) -> float:
        """The cut points are on the standard scale."""
        return 1.0

    def first_sites(self, y: Array) -> Sites:
        """From a standard normal cavity, since the log probability can be flat in the middle of a level."""
        _, slope, curvature = self.tilted(y, np.zeros(()), np.ones(()))
        return Sites(curvature / (1 - curvature), slope / (1 - curvature))

    def tilted(self, y: Array, mean: Array, variance: Array) -> Expansion:
        """log(Φ(high) - Φ(low)) for the level's standardised ends, expanded in the mean."""
        total = variance + self.noise_variance
        sd = np.sqrt(total)
        edges = self._edges
        places = self._places(y)
        low = (edges[places] - mean) / sd
        high = (edges[places + 1] - mean) / sd
        value = _log_normal_mass(low, high)
        at_low = np.exp(normal_log_density(low, 0.0, 1.0) - value)
        at_high = np.exp(normal_log_density(high, 0.0, 1.0) - value)
        curvature = (at_low - at_high) ** 2 + high * at_high - low * at_low
        return Expansion(value, (at_low - at_high) / sd, curvature.clip(0, 1) / total)

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log probability's expansion in f."""
        return self.tilted(y, f, np.zeros(()))

    def log_density(self, y: Array, f: Array) -> Array:
        """The level's log probability."""
        return self.expand(y, f).value

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One level for each latent value."""
        return self.levels[np.searchsorted(self.cut_points, f + self.unit * rng.standard_normal(f.shape))]

    def predictive(self, mean: Array, variance: Array) -> "Levels":
        """In closed form."""
        sd = np.sqrt(variance + self.noise_variance)
        return Levels(self.levels, (self._edges - mean[..., None]) / sd[..., None])

    def probabilities(self, mean: Array, variance: Array) -> Array:
        """Each level's predictive probability, (n, levels)."""
        return self.predictive(mean, variance).probabilities

    def cdf(self, y: Array, f: Array) -> Array:
        """P(Y ≤ y | f)."""
        return self.predictive(f, np.zeros(())).cdf(y)

    def mean(self, f: Array) -> Array:
        """The expected level."""
        steps = special.ndtr((f[..., None] - self.cut_points) / self.unit)
        return self.levels[0] + steps @ np.diff(self.levels)

    def variance(self, f: Array) -> Array:
        """Var(y | f)."""
        return self.predictive(f, np.zeros(())).var()


@dataclass(frozen=True, eq=False, repr=False)
class Levels(Distribution):
    """The level between whose edges a standard normal falls. Each row has its own edges, (m, levels + 1)."""

    levels: Array
    edges: Array

    @property
    def shape(self) -> Shape:
        """One entry for each row."""
        return self.edges.shape[:-1]

    @property
    def discrete(self) -> bool:
        """Only the levels can occur."""
        return True

    @cached_property
    def probabilities(self) -> Array:
        """Of each level, (m, levels)."""
        return np.exp(_log_normal_mass(self.edges[..., :-1], self.edges[..., 1:]))

    def moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        mean = (self.probabilities @ self.levels).clip(self.levels[0], self.levels[-1])
        return mean, np.sum(self.probabilities * (self.levels - mean[..., None]) ** 2, axis=-1)

    def _edge(self, numbers: Array) -> Array:
        """Each row's edge with this number."""
        return self.edges[(*np.indices(self.shape), numbers)]

    def _logpdf(self, y: Array) -> Array:
        places = np.searchsorted(self.levels[:-1], y)
        return np.where(self.levels[places] == y, _log_normal_mass(self._edge(places), self._edge(places + 1)), -np.inf)

    def _cdf(self, y: Array) -> Array:
        return special.ndtr(self._edge(np.searchsorted(self.levels, y, side="right")))

    def _ppf(self, q: Array) -> Array:
        return self.levels[np.sum(special.ndtr(self.edges[..., 1:-1]) < q[..., None], axis=-1)]

    def _draw(self, shape: Shape, rng: np.random.Generator) -> Array:
        return self._ppf(rng.random(shape))
