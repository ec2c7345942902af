"""Posteriors with one independent latent function for each class, under one kernel. Latent values have shape (n, C)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.inference.ep import TOLERANCE, cavity, matched_sites, site_masses
from gpbench.core.inference.exact import ExactPosterior
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.posterior import Posterior, draw
from gpbench.core.inference.sites import GramConditional, SitePosterior
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Sites
from gpbench.core.likelihoods.multinomial import MultinomialProbit
from gpbench.core.numerics import linalg
from gpbench.core.numerics.cholesky import Cholesky
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array

MOST_SWEEPS = 200
STEP = 0.8  # of a full update, since parallel ones overshoot
FIRST_PRECISION = 0.3


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedPosterior(Posterior):
    """Regressions of several columns with one noise, which share a covariance and so a factorisation."""

    regression: ExactPosterior | NeighbourPosterior

    @property
    def kernel(self) -> Kernel:
        """Every class's."""
        return self.regression.kernel

    @property
    def X(self) -> Array:
        """The training inputs."""
        return self.regression.X

    def predict(self, X: ArrayLike) -> tuple[Array, Array]:
        """Each class's latent mean and variance, (m, C)."""
        mean, variance = self.regression.predict(X)
        return mean, np.repeat(variance[:, None], mean.shape[1], axis=1)

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        return self.predict(X)

    def predict_mean(self, X: ArrayLike) -> Array:
        """Each class's latent mean, (m, C)."""
        return self.regression.predict_mean(X)

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m, C)."""
        mean, covariance = self.regression.predict_joint(X)
        deviations = draw(0.0, covariance, count * mean.shape[1], rng)
        return mean + deviations.reshape(count, -1, len(X)).transpose(0, 2, 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class SeparatePosterior(Posterior):
    """Each class has sites of its own."""

    posteriors: Sequence[SitePosterior]

    @property
    def kernel(self) -> Kernel:
        """Every class's."""
        return self.posteriors[0].kernel

    @property
    def X(self) -> Array:
        """The training inputs."""
        return self.posteriors[0].X

    def _mean(self, X: Array) -> Array:
        weights = np.column_stack([posterior.weights for posterior in self.posteriors])
        return linalg.dot(self.kernel(X, self.X), weights)

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        mean, variance = np.stack([posterior.predict(X) for posterior in self.posteriors], axis=-1)
        return mean, variance

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, m, C)."""
        return np.stack([posterior.sample(X, count, rng) for posterior in self.posteriors], axis=-1)


@dataclass(frozen=True, eq=False)
class ClassSites:
    """Where `class_ep` ended."""

    kernel: Kernel
    X: Array
    sites: Sites
    conditional: GramConditional
    cavities: tuple[Array, Array]  # each row's latent means and variances given the other rows
    log_evidence: float
    convergence: Convergence

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """dL/dK = Σ (ααᵀ - S B⁻¹ S) / 2 over the classes (R&W 5.27)."""
        fitted = self.conditional
        total = np.zeros_like(fitted.gram)
        for chol, scale in zip(fitted.chols, fitted.scale):
            inverse = Cholesky(chol).inverse(overwrite)
            inverse *= scale
            inverse *= scale[:, None]
            total += inverse
        dK = linalg.add_outer(total, fitted.weights.T, weight=0.5, keep=-0.5)
        return self.kernel.contract_gram(self.X, dK).theta

    def compact(self) -> SeparatePosterior:
        """The posterior as prediction needs it."""
        fitted = self.conditional
        posteriors = [
            SitePosterior(kernel=self.kernel, X=self.X, weights=weights, scale=scale, factor=Cholesky(chol))
            for weights, scale, chol in zip(fitted.weights, fitted.scale, fitted.chols)
        ]
        return SeparatePosterior(posteriors=posteriors, log_evidence=self.log_evidence, convergence=self.convergence)


def class_ep(
    kernel: Kernel, likelihood: MultinomialProbit, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> ClassSites:
    """EP with a site for each row and class. Labels y (n,) count from 0.

    `start` is an earlier run's sites, and `slack` widens the tolerance.
    """
    gram = kernel.gram(X)
    if start is None:
        indicators = y[:, None] == np.arange(likelihood.classes)
        start = Sites(np.full(indicators.shape, FIRST_PRECISION), indicators - 1 / likelihood.classes)
    sites = start
    step = STEP
    last_change = np.inf
    for sweep in range(1, MOST_SWEEPS + 1):
        fitted = GramConditional(gram, Sites(sites.precision.T, sites.shift.T))
        mean = fitted.mean.T
        variance = fitted.variance.T
        # Labels say nothing of what the classes have in common, which sweeps would take very long to forget.
        common = mean.mean(axis=1, keepdims=True)
        centred = Sites(sites.precision, sites.shift - sites.precision * common - fitted.weights.mean(axis=0)[:, None])
        update = matched_sites(likelihood, y, *cavity(centred, mean - common, variance))
        precision_change = update.precision - sites.precision
        mean_change = (update.shift - sites.shift - precision_change * mean) * np.sqrt(variance)
        change = max(np.abs(precision_change * variance).max(), np.abs(mean_change).max())
        converged = bool(change < slack * TOLERANCE)
        if converged or sweep == MOST_SWEEPS:
            break
        step = max(step / 2, STEP / 4) if change > last_change else min(1.2 * step, STEP)
        last_change = change
        sites = Sites(*(old + step * (new - old) for old, new in zip(centred, update)))
    cavities = cavity(sites, mean, variance)
    from_sites = np.sum(sites.shift * mean - site_masses(sites, *cavities)) - fitted.log_det.sum()
    evidence = likelihood.tilted(y, *cavities).value.sum() + from_sites / 2  # R&W 3.65
    record = Convergence(converged, sweep, sweep * likelihood.classes)
    return ClassSites(kernel, X, sites, fitted, cavities, float(evidence), record)
