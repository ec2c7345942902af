"""What a method believes about a batch of data sets, and where the truth falls in that belief."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from gpbench.core.numerics.linalg import Array


class Placement(NamedTuple):
    """The true latent values within a belief. Right inference makes both (B, m) arrays uniform."""

    ranks: Array  # among L draws
    positions: Array  # the belief's probability below the truth; NaN where it has none


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate(ABC):
    """A posterior at the test inputs for each data set."""

    failed: Array  # (B,): the data sets whose posterior is not to be used
    reason: str = "it didn't converge"  # why, if there are any
    log_likelihoods: Array | None = None  # of L or more joint draws, (B, S)

    @abstractmethod
    def place(self, truth: Array, draws: int, rng: np.random.Generator) -> Placement:
        """Where the true values (B, m) fall."""


@dataclass(frozen=True, eq=False)
class Moments(Estimate):
    """Gaussian marginals."""

    mean: Array  # (B, m)
    variance: Array  # (B, m), or (m,) if all the data sets share it

    def place(self, truth: Array, draws: int, rng: np.random.Generator) -> Placement:
        """The number of L draws below the truth is binomial, so no draws are made."""
        positions = special.ndtr((truth - self.mean) / np.sqrt(self.variance + 1e-300))
        tied = (truth == self.mean) & (self.variance == 0)
        positions[tied] = rng.random(tied.sum())
        return Placement(rng.binomial(draws, np.nan_to_num(positions)), positions)


@dataclass(frozen=True, eq=False)
class Draws(Estimate):
    """Independent draws."""

    samples: Array  # (B, S, m), with S ≥ L

    def place(self, truth: Array, draws: int, rng: np.random.Generator) -> Placement:
        """Ranks use L of the draws, and positions all of them."""
        ranks = rank_among(truth, thinned(self.samples, draws), rng)
        # Spreading a rank over its own slot makes it exactly uniform, so 95% means 95% for any number of draws.
        spread = rank_among(truth, self.samples, rng) + rng.random(truth.shape)
        return Placement(ranks, spread / (self.samples.shape[1] + 1))


@dataclass(frozen=True)
class Failure:
    """No usable answer for any data set of the batch."""

    reason: str


Belief = Moments | Draws | Failure


def rank_among(truth: Array, samples: Array, rng: np.random.Generator) -> Array:
    """How many samples (axis 1) lie below the truth. Ties are broken at random."""
    below = np.sum(samples < truth[:, None], axis=1)
    ties = np.sum(samples == truth[:, None], axis=1)
    return below + rng.integers(ties + 1)


def thinned(samples: Array, count: int) -> Array:
    """`count` evenly spaced samples along axis 1."""
    return samples[:, np.linspace(0, samples.shape[1] - 1, count).round().astype(int)]
