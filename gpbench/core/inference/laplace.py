"""Laplace's approximation: a Gaussian at the posterior's mode, found by damped Newton steps (R&W algorithm 3.1)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpbench.core.inference.sites import GramPrior, SitePosterior, Sites, Solution
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Bernoulli, Expansion
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array

TOLERANCE = 1e-4  # on the last Newton step, which leaves an error of about its square
MAX_ITERATIONS = 100


def _total(values: Array) -> Array:
    return np.einsum("bi->b", values.reshape(len(values), -1))


def _sites_at(f: Array, expansion: Expansion) -> Sites:
    """The Gaussian sites that match the likelihood's slope and curvature at f."""
    _, slope, W = expansion
    if f.ndim == 2:
        return Sites(W, W * f + slope)
    return Sites(W, W * (f - np.sum(W * f, axis=-1, keepdims=True)) + slope)  # softmax: diag(π) - ππᵀ


def find_mode(
    prior: Any, likelihood: Any, y: Array, shape: tuple[int, ...], start: Sites | None = None, slack: float = 1
) -> Solution:
    """Maximise Ψ = log p(y | f) - fᵀK⁻¹f / 2 for each row of y (B, n). `shape` is one problem's latent shape.

    A Newton step is the posterior mean under the current sites. Problems leave the batch as they converge.
    """
    f = np.zeros((len(y), *shape))
    weights = np.zeros_like(f)  # K⁻¹f, carried along so that K is never inverted
    expansion = likelihood.expand(y, f)
    height, sites = _total(expansion.value), start or _sites_at(f, expansion)
    final = Solution(Sites(np.empty_like(f), np.empty_like(f)), np.zeros(len(y), bool), np.zeros(len(y), int))
    active = np.arange(len(y))
    for iteration in range(1, MAX_ITERATIONS + 1):
        target = prior.condition(sites)
        small = np.abs(target.mean - f).reshape(len(f), -1).max(axis=1) < slack * TOLERANCE
        f, weights, expansion, height = _climb(
            likelihood.expand, y, (f, weights), (target.mean, target.weights), height
        )
        sites = _sites_at(f, expansion)
        done = small | (iteration == MAX_ITERATIONS)
        if done.any():
            finished, keep = active[done], ~done
            final.sites.precision[finished], final.sites.shift[finished] = sites.precision[done], sites.shift[done]
            final.converged[finished], final.iterations[finished] = small[done], iteration
            if done.all():
                break
            active, y, f, weights, height = active[keep], y[keep], f[keep], weights[keep], height[keep]
            sites = Sites(sites.precision[keep], sites.shift[keep])
    return final


def _climb(
    expand: Callable[[Array, Array], Expansion],
    y: Array,
    origin: tuple[Array, Array],
    target: tuple[Array, Array],
    height: Array,
) -> tuple[Array, Array, Expansion, Array]:
    """Move (f, K⁻¹f) toward the target, halving the step of each problem whose Ψ would fall."""
    f, weights = target
    for _ in range(30):
        expansion = expand(y, f)
        reached = _total(expansion.value) - 0.5 * _total(weights * f)
        fell = ~(reached >= height - 1e-9 * (1 + np.abs(height)))
        if not fell.any():
            break
        f[fell], weights[fell] = (f[fell] + origin[0][fell]) / 2, (weights[fell] + origin[1][fell]) / 2
    return f, weights, expansion, reached


def laplace_sites(
    prior: Any, likelihood: Bernoulli, y: Array, start: Sites | None = None, slack: float = 1
) -> Solution:
    return find_mode(prior, likelihood, y, y.shape[1:], start, slack)


def laplace_evidence(likelihood: Any, y: Array, fitted: Any) -> Array:
    """Ψ(f̂) - log|B| / 2 for each problem (R&W 3.32)."""
    return _total(likelihood.log_density(y, fitted.mean)) - 0.5 * (
        _total(fitted.weights * fitted.mean) + fitted.log_det
    )


def laplace(
    kernel: Kernel, likelihood: Bernoulli, X: Array, y: Array, start: Sites | None = None, slack: float = 1
) -> SitePosterior:
    """Binary classification, with y (n,) in {0, 1}. `slack` multiplies the tolerance."""
    linalg.require_memory(len(X), 4, 'Use the sparse method, method="svgp".')
    prior = GramPrior(kernel.gram(X))
    solution = laplace_sites(prior, likelihood, y[None], start, slack)
    fitted = prior.condition(solution.sites)
    return SitePosterior.of(
        fitted,
        kernel=kernel,
        X=X,
        sites=solution.sites,
        mode_gradient=0.5 * fitted.variance[0] * likelihood.third_derivative(y, fitted.mean[0]),  # R&W 5.23
        log_evidence=float(laplace_evidence(likelihood, y[None], fitted)[0]),
        convergence=solution.record(),
    )
