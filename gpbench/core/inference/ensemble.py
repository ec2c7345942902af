"""A posterior whose hyperparameters are integrated out: a mixture of posteriors, one for each draw of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.inference.posterior import GaussianPosterior, Posterior, draw
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array

L = TypeVar("L", bound=Likelihood)


class Member(NamedTuple, Generic[L]):
    """One value of the hyperparameters."""

    weight: float
    posterior: Posterior
    likelihood: L


@dataclass(frozen=True, eq=False, kw_only=True)
class Ensemble(Posterior):
    """The first member is the most probable. As a posterior, it is the GP that has the mixture's moments.

    Members that differ in their noise each have one of `likelihoods`, and are then mixed as they are.
    """

    weights: Array
    posteriors: Sequence[GaussianPosterior]
    likelihoods: Sequence[Likelihood] = ()

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        means, variances = np.stack([posterior.predict(X) for posterior in self.posteriors], axis=1)
        mean = self.weights @ means
        return mean, self.weights @ (variances + (means - mean) ** 2)

    def _mean(self, X: Array) -> Array:
        return self.weights @ np.stack([posterior.predict_mean(X) for posterior in self.posteriors])

    def predict_joint(self, X: ArrayLike) -> tuple[Array, Array]:
        """The mixture's mean (m,) and covariance (m, m)."""
        mean = self.predict_mean(X)
        covariance = np.zeros((len(mean), len(mean)))
        for weight, posterior in zip(self.weights, self.posteriors):
            own_mean, own_covariance = posterior.predict_joint(X)
            covariance += weight * (own_covariance + np.outer(own_mean - mean, own_mean - mean))
        return mean, covariance

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m) with the mixture's moments."""
        return draw(*self.predict_joint(X), count, rng)


def members_of(posterior: Posterior, likelihood: L) -> list[Member[L]]:
    """What a prediction mixes, which for most models is one thing."""
    if isinstance(posterior, Ensemble) and posterior.likelihoods:
        return list(map(Member, posterior.weights, posterior.posteriors, cast(Sequence[L], posterior.likelihoods)))
    return [Member(1.0, posterior, likelihood)]


def most_probable(posterior: Posterior) -> Posterior:
    """An ensemble's first member, or any other posterior as it is."""
    return posterior.posteriors[0] if isinstance(posterior, Ensemble) else posterior
