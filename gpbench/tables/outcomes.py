"""Held-out targets as events, on which every model's predictions can be scored alike.

One model may give a value a probability, and another a density, and the two can't be compared. So a whole number
stands for the unit bin round it, and a value on a floor or a ceiling for everything beyond that too.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gpbench.core.fitting.warping import straight
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array

LEAST_PROBABILITY = 1e-10  # that a difference of two cdfs still resolves


class Scored(NamedTuple):
    """Each row's negative log probability or density, and its rank, which is uniform if the predictions are right."""

    loss: Array
    rank: Array


@dataclass(frozen=True)
class Outcomes:
    """Each target `y` (m,), and the bin (start, end] that it stands for. A continuous value's bin has no width."""

    y: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, y: Array, seen: Array) -> Self:
        """The training targets, `seen`, say whether values are whole, and whether they pile up at either end."""
        half_width = 0.0 if np.any(seen % 1) else 0.5
        start = y - half_width
        end = y + half_width
        if np.ptp(seen) == 0:
            return cls(y, start, end)
        limits = straight(seen, True)
        if limits.floor or seen.min() == 0:  # a model may take a single zero for a floor
            start = np.where(y == seen.min(), -np.inf, start)
        if limits.ceiling:
            on_ceiling = y == limits.high
            start = np.where(on_ceiling, np.minimum(start, np.nextafter(y, -np.inf)), start)
            end = np.where(on_ceiling, np.inf, end)
        return cls(y, start, end)

    def shuffled(self, rng: np.random.Generator) -> Self:
        """The same outcomes, no longer paired with their rows."""
        order = rng.permutation(len(self.y))
        return type(self)(self.y[order], self.start[order], self.end[order])

    def score(self, distribution: Distribution, rng: np.random.Generator) -> Scored:
        """A rank is drawn uniformly from those that its bin spans (Dunn and Smyth, 1996)."""
        loss = -distribution.logpdf(self.y)
        below = self._cdf(distribution, self.start)
        is_binned = self.start < self.end
        if not is_binned.any():
            return Scored(loss, below)
        probability = self._cdf(distribution, self.end) - below
        resolved = is_binned & (probability > LEAST_PROBABILITY)  # far out in a tail, the density stands in
        loss[resolved] = -np.log(probability[resolved])
        return Scored(loss, below + rng.random(len(below)) * probability)

    def _cdf(self, distribution: Distribution, edges: Array) -> Array:
        finite = np.where(np.isfinite(edges), edges, self.y)
        return np.select([edges == -np.inf, edges == np.inf], [0.0, 1.0], distribution.cdf(finite))


def coverage(ranks: Array, levels: Array) -> Array:
    """The share of values inside the central interval of each level, given their ranks."""
    levels_needed = np.sort(np.abs(2 * ranks - 1))
    return np.searchsorted(levels_needed, levels) / len(ranks)
