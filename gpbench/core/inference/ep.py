"""Expectation propagation (R&W 3.6), updating all sites at once so that a sweep costs one factorisation."""

from typing import Any

import numpy as np

from gpbench.core.inference.sites import GramPrior, Prior, SitePosterior, Sites, Solution
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Bernoulli
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array

TOLERANCE = 1e-6  # on what a full update would change in a marginal, in units of its own spread
MAX_SWEEPS = 300


def _cavity(sites: Sites, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Each marginal without its own site (R&W 3.56)."""
    inflation = 1 / (1 - sites.precision * variance)
    return (mean - variance * sites.shift) * inflation, variance * inflation


def _matched(likelihood: Bernoulli, y: Array, mean: Array, variance: Array) -> Sites:
    """The sites that give each cavity its tilted distribution's moments (R&W 3.59)."""
    _, slope, curvature = likelihood.tilted(y, mean, variance)
    gain = 1 / (1 - curvature * variance)
    return Sites(curvature * gain, (slope + curvature * mean) * gain)


def ep_sites(prior: Prior, likelihood: Bernoulli, y: Array, start: Sites | None = None, slack: float = 1) -> Solution:
    """EP's fixed point for each row of y (B, n). Problems leave the batch as they converge.

    Parallel updates overshoot when sites are correlated, so each problem's are mixed with its previous ones in the
    proportion that would cancel their two residuals (Anderson acceleration of depth one).
    """
    count = len(y)
    final = Solution(Sites(np.empty(y.shape), np.empty(y.shape)), np.zeros(count, bool), np.zeros(count, int))
    if start is None:
        _, slope, curvature = likelihood.expand(y, np.zeros(y.shape))
        start = Sites(curvature, slope)
    state, active = np.stack(start), np.arange(count)
    last_update, last_residual = state, np.zeros_like(state)
    for sweep in range(1, MAX_SWEEPS + 1):
        sites = Sites(*state)
        fitted = prior.condition(sites)
        mean, variance = fitted.mean, fitted.variance
        update = np.stack(_matched(likelihood, y, *_cavity(sites, mean, variance)))
        residual = update - state
        residual[1] -= residual[0] * mean
        residual[1] *= np.sqrt(variance)
        residual[0] *= variance
        small = np.abs(residual).max(axis=0).max(axis=1) < slack * TOLERANCE
        change = residual - last_residual
        mix = np.einsum("sbn,sbn->b", residual, change) / (np.einsum("sbn,sbn->b", change, change) + 1e-300)
        state = update + (last_update - update) * (mix.clip(-1, 0.9)[:, None] if sweep > 1 else 0.0)
        np.maximum(state[0], 0.1 * update[0], out=state[0])  # extrapolation must not make a precision negative
        last_update, last_residual = update, residual
        done = small | (sweep == MAX_SWEEPS)
        if done.any():
            finished, keep = active[done], ~done
            final.sites.precision[finished], final.sites.shift[finished] = state[:, done]
            final.converged[finished], final.iterations[finished] = small[done], sweep
            if done.all():
                break
            active, y, state = active[keep], y[keep], state[:, keep]
            last_update, last_residual = update[:, keep], residual[:, keep]
    return final


def ep_evidence(likelihood: Bernoulli, y: Array, sites: Sites, fitted: Any) -> Array:
    """R&W 3.65, arranged so that no site precision is divided by."""
    (tau, nu), (mean, variance) = sites, _cavity(sites, fitted.mean, fitted.variance)
    site_mass = (2 * mean * nu + variance * nu**2 - tau * mean**2) / (1 + tau * variance) - np.log1p(tau * variance)
    terms = likelihood.tilted(y, mean, variance).value + 0.5 * (nu * fitted.mean - site_mass)
    return terms.sum(axis=1) - 0.5 * fitted.log_det


def ep(
    kernel: Kernel, likelihood: Bernoulli, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> SitePosterior:
    """Binary classification, with y (n,) in {0, 1}. `slack` multiplies the tolerance."""
    linalg.require_memory(len(X), 4, 'Use the sparse method, method="svgp".')
    prior = GramPrior(kernel.gram(X))
    solution = ep_sites(prior, likelihood, y[None], start, slack)
    fitted = prior.condition(solution.sites)
    return SitePosterior.of(
        fitted,
        kernel=kernel,
        X=X,
        sites=solution.sites,
        log_evidence=float(ep_evidence(likelihood, y[None], solution.sites, fitted)[0]),
        convergence=solution.record(factorisations_per_step=2),
    )
