"""Expectation propagation (R&W 3.6), updating all sites at once so that a sweep costs one factorisation."""

from dataclasses import dataclass

import numpy as np

from gpbench.core.inference.sites import FittedSites, GramConditional, GramPrior, MarginalPrior, Solution
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Likelihood, Sites
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array

TOLERANCE = 1e-6  # on what a full update would change in a marginal, in units of its own spread
MAX_SWEEPS = 300
LEAST_SHARE = 0.1  # of the precision that Laplace would give a row


def cavity(sites: Sites, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Each marginal without its own site (R&W 3.56)."""
    inflation = 1 / (1 - sites.precision * variance)
    return (mean - variance * sites.shift) * inflation, variance * inflation


def matched_sites(likelihood: Likelihood, y: Array, mean: Array, variance: Array) -> Sites:
    """The sites that give each cavity its tilted distribution's moments (R&W 3.59)."""
    _, slope, curvature = likelihood.tilted(y, mean, variance)
    if not likelihood.log_concave:  # an outlier would widen its cavity, which no site with a noise variance can
        least = LEAST_SHARE * likelihood.precision(y, mean)
        curvature = np.maximum(curvature, least / (1 + least * variance))
    gain = 1 / (1 - curvature * variance)
    return Sites(curvature * gain, (slope + curvature * mean) * gain)


def _in_marginal_units(change: Array, mean: Array, variance: Array) -> Array:
    """What a change in the sites (2, B, n) does to each marginal's variance and mean, relative to its spread."""
    change[1] -= change[0] * mean
    change[1] *= np.sqrt(variance)
    change[0] *= variance
    return change


def _cancelling_share(residual: Array, last_residual: Array) -> Array:
    """For each problem, the share of the last update that would best cancel the two residuals, (B, 1)."""
    change = residual - last_residual
    share = np.einsum("sbn,sbn->b", residual, change) / (np.einsum("sbn,sbn->b", change, change) + 1e-300)
    return share.clip(-1, 0.9)[:, None]


def ep_sites(
    prior: MarginalPrior,
    likelihood: Likelihood,
    y: Array,
    start: Sites | None = None,
    slack: float = 1,
    max_sweeps: int | None = None,
) -> Solution:
    """EP's fixed point for each row of y (B, n). Problems leave the batch as they converge.

    Parallel updates overshoot when sites are correlated, so each problem's are mixed with its previous ones
    (Anderson acceleration of depth one).
    """
    max_sweeps = max_sweeps or MAX_SWEEPS
    final = Solution.empty(y.shape)
    active = np.arange(len(y))
    state = np.stack(start or likelihood.first_sites(y))
    last_update = state
    last_residual = np.zeros_like(state)
    for sweep in range(1, max_sweeps + 1):
        sites = Sites(*state)
        fitted = prior.condition(sites)
        mean = fitted.mean
        variance = fitted.variance
        update = np.stack(matched_sites(likelihood, y, *cavity(sites, mean, variance)))
        residual = _in_marginal_units(update - state, mean, variance)
        share = _cancelling_share(residual, last_residual) if sweep > 1 else 0.0
        state = update + (last_update - update) * share
        np.maximum(state[0], 0.1 * update[0], out=state[0])  # extrapolation must not make a precision negative
        last_update = update
        last_residual = residual
        small = np.abs(residual).max(axis=0).max(axis=1) < slack * TOLERANCE
        done = small | (sweep == max_sweeps)
        if not done.any():
            continue
        final.enter(active[done], Sites(*state[:, done]), small[done], sweep)
        if done.all():
            break
        keep = ~done
        active = active[keep]
        y = y[keep]
        state = state[:, keep]
        last_update = update[:, keep]
        last_residual = residual[:, keep]
    return final


def site_masses(sites: Sites, mean: Array, variance: Array) -> Array:
    """Twice the log of each site's integral under its cavity."""
    tau, nu = sites
    return (2 * mean * nu + variance * nu**2 - tau * mean**2) / (1 + tau * variance) - np.log1p(tau * variance)


def ep_evidence(likelihood: Likelihood, y: Array, sites: Sites, fitted: GramConditional) -> Array:
    """R&W 3.65, arranged so that no site precision is divided by."""
    mean, variance = cavity(sites, fitted.mean, fitted.variance)
    site_mass = site_masses(sites, mean, variance)
    terms = likelihood.tilted(y, mean, variance).value + 0.5 * (sites.shift * fitted.mean - site_mass)
    return terms.sum(axis=1) - 0.5 * fitted.log_det


@dataclass(frozen=True, eq=False, kw_only=True)
class EPPosterior(FittedSites):
    """The Gaussian at EP's fixed point, where the evidence is stationary in the sites."""

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """For the kernel's `theta` (R&W 5.27), then the likelihood's, which acts through the tilted masses alone."""
        mean, variance = cavity(self.sites, self.conditional.mean, self.conditional.variance)
        own = self.likelihood.gradient(lambda nearby: nearby.tilted(self.y[None], mean, variance).value.sum())
        return np.concatenate([self._kernel_gradient(0.0, overwrite), own])


def ep(
    kernel: Kernel, likelihood: Likelihood, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> EPPosterior:
    """For a log-concave likelihood. `start` is an earlier run's sites, and `slack` widens the tolerance."""
    linalg.require_memory(len(X), 4, 'Use the sparse method, method="svgp".')
    prior = GramPrior(kernel.gram(X))
    solution = ep_sites(prior, likelihood, y[None], start, slack)
    fitted = prior.condition(solution.sites)
    evidence = ep_evidence(likelihood, y[None], solution.sites, fitted)[0]
    return EPPosterior.of(kernel, likelihood, X, y, fitted, evidence, solution.record(factorisations_per_step=2))
