"""Laplace's approximation: a Gaussian at the posterior's mode, found by damped Newton steps (R&W algorithm 3.1)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from gpbench.core.inference.sites import Conditional, FittedSites, GramPrior, LatentPrior, Solution
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Expansion, Likelihood, Sites
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array

TOLERANCE = 1e-4  # on the last Newton step, which leaves an error of about its square
LINEAR_TOLERANCE = 1e-6  # where the curvature is replaced, and the error is about the step itself
MAX_ITERATIONS = 200
MAX_HALVINGS = 30


class _Point(NamedTuple):
    """Where each problem stands."""

    f: Array
    weights: Array  # K⁻¹f, carried along so that K is never inverted
    height: Array  # Ψ

    def only(self, problems: Array) -> "_Point":
        return _Point(self.f[problems], self.weights[problems], self.height[problems])


def _total(values: Array) -> Array:
    return np.einsum("bi->b", values.reshape(len(values), -1))


def _climb(likelihood: Likelihood, y: Array, origin: _Point, target: Conditional) -> tuple[_Point, Expansion]:
    """Move toward the target, halving the step of each problem whose Ψ would fall."""
    f = target.mean
    weights = target.weights
    least = origin.height - 1e-9 * (1 + np.abs(origin.height))
    for _ in range(MAX_HALVINGS):
        expansion = likelihood.expand(y, f)
        height = _total(expansion.value) - 0.5 * _total(weights * f)
        fell = ~(height >= least)
        if not fell.any():
            break
        f[fell] = (f[fell] + origin.f[fell]) / 2
        weights[fell] = (weights[fell] + origin.weights[fell]) / 2
    return _Point(f, weights, height), expansion


def _newton_sites(likelihood: Likelihood, y: Array, f: Array, expansion: Expansion, damping: Array | float) -> Sites:
    """The sites whose posterior mean is a Newton step from f.

    A curvature that can be negative is held above a share, `damping`, of the likelihood's positive stand-in.
    """
    if likelihood.log_concave:
        return likelihood.sites(f, expansion.slope, expansion.curvature)
    return likelihood.sites(f, expansion.slope, np.maximum(expansion.curvature, damping * likelihood.precision(y, f)))


def laplace_sites(
    prior: LatentPrior, likelihood: Likelihood, y: Array, start: Sites | None = None, slack: float = 1
) -> Solution:
    """Maximise Ψ = log p(y | f) - fᵀK⁻¹f / 2 for each row of y (B, n). Problems leave the batch as they converge."""
    zeros = np.zeros((*y.shape, *likelihood.latent_shape))
    expansion = likelihood.expand(y, zeros)
    point = _Point(zeros, zeros, _total(expansion.value))
    sites = start or _first_sites(likelihood, y, zeros, expansion)
    tolerance = slack * likelihood.unit * (TOLERANCE if likelihood.log_concave else LINEAR_TOLERANCE)
    final = Solution.empty(zeros.shape)
    active = np.arange(len(y))
    for iteration in range(1, MAX_ITERATIONS + 1):
        target = prior.condition(sites)
        step = np.abs(target.mean - point.f).reshape(len(y), -1).max(axis=1)
        point, expansion = _climb(likelihood, y, point, target)
        damping = np.minimum(step / likelihood.unit, 1)[:, None]  # long steps are safer by reweighting
        sites = _newton_sites(likelihood, y, point.f, expansion, damping)
        small = step < tolerance
        done = small | (iteration == MAX_ITERATIONS)
        if not done.any():
            continue
        ended = Sites(sites.precision[done], sites.shift[done])
        if not likelihood.log_concave:
            mode = point.f[done]
            ended = likelihood.sites(mode, expansion.slope[done], likelihood.precision(y[done], mode))
        final.enter(active[done], ended, small[done], iteration)
        if done.all():
            break
        active = active[~done]
        y = y[~done]
        point = point.only(~done)
        sites = Sites(sites.precision[~done], sites.shift[~done])
    return final


def _first_sites(likelihood: Likelihood, y: Array, zeros: Array, at_zero: Expansion) -> Sites:
    """Labels start at f = 0, where the expansion is at hand."""
    if likelihood.labels:
        return likelihood.sites(zeros, at_zero.slope, at_zero.curvature)
    return likelihood.first_sites(y)


def laplace_evidence(likelihood: Likelihood, y: Array, fitted: Conditional) -> Array:
    """Ψ(f̂) - log|B| / 2 for each problem (R&W 3.32)."""
    fit = _total(likelihood.log_density(y, fitted.mean))
    return fit - 0.5 * (_total(fitted.weights * fitted.mean) + fitted.log_det)


@dataclass(frozen=True, eq=False, kw_only=True)
class LaplacePosterior(FittedSites):
    """The Gaussian at the mode."""

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """For the kernel's `theta`, then the likelihood's. Both move the mode, and so log|B| (R&W 5.21 to 5.24)."""
        y = self.y
        mode = self.conditional.mean[0]
        variance = self.conditional.variance[0]
        through_mode = self._through_mode(-0.5 * variance * self.likelihood.precision_slope(y, mode))
        through_slope = self.conditional.times_gram(through_mode[None])[0]

        def evidence(nearby: Likelihood) -> float:
            value, slope, _ = nearby.expand(y, mode)
            return np.sum(value - 0.5 * variance * nearby.precision(y, mode) + through_slope * slope)

        return np.concatenate([self._kernel_gradient(through_mode, overwrite), self.likelihood.gradient(evidence)])

    def _through_mode(self, d_mode: Array) -> Array:
        """(I + W K)⁻¹ d_mode, with the true curvature W: the factor's own, unless that can be negative."""
        if self.likelihood.log_concave:
            pushed = self.conditional.times_gram(d_mode[None])[0]
            return d_mode - self.scale * self.factor.solve(self.scale * pushed)
        curvature = self.likelihood.expand(self.y, self.conditional.mean[0]).curvature
        system = curvature[:, None] * linalg.symmetric(self.conditional.gram)
        np.fill_diagonal(system, system.diagonal() + 1)
        return lu_solve(lu_factor(system, overwrite_a=True, check_finite=False), d_mode, check_finite=False)


def laplace(
    kernel: Kernel, likelihood: Likelihood, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> LaplacePosterior:
    """For any likelihood of one latent value a row. `start` is an earlier run's sites; `slack` widens the tolerance."""
    linalg.require_memory(len(X), 4, 'Use the sparse method, method="svgp".')
    prior = GramPrior(kernel.gram(X))
    solution = laplace_sites(prior, likelihood, y[None], start, slack)
    fitted = prior.condition(solution.sites)
    evidence = laplace_evidence(likelihood, y[None], fitted)[0]
    return LaplacePosterior.of(kernel, likelihood, X, y, fitted, evidence, solution.record())
