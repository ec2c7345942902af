"""Integrals in one dimension, many at once, and fixed draws for integrals in more."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from gpbench.core.numerics.linalg import Array

LEGENDRE_NODES, LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(6)
MOMENT_NODES = 96  # enough for the variance of exp(f) while f's own is under 40
MEHLER_TERMS = 40
NORMAL_STEPS = np.array([-8.0, -4, -2, 0, 2, 4, 8])  # breakpoints, in sds
FEATURE_STEPS = np.array([-24.0, -8, -3, -1, 0, 1, 3, 8, 24])  # and in a feature's widths


@cache
def hermite_rule(count: int) -> tuple[Array, Array]:
    """Nodes z and weights w with E g(Z) ≈ Σ w g(z) for a standard normal Z."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def panel_rule(breakpoints: Array) -> tuple[Array, Array]:
    """Gauss–Legendre's nodes and weights between breakpoints, which lie in any order along the last axis.

    An integrand with features of very different widths is smooth within each panel if every feature adds its own
    breakpoints.
    """
    ends = np.sort(breakpoints, axis=-1)
    half_widths = np.diff(ends, axis=-1)[..., None] / 2
    nodes = ends[..., :-1, None] + half_widths * (1 + LEGENDRE_NODES)
    weights = half_widths * LEGENDRE_WEIGHTS
    shape = (*ends.shape[:-1], -1)
    return nodes.reshape(shape), weights.reshape(shape)


def normal_nodes(mean: Array, variance: Array, count: int = MOMENT_NODES) -> tuple[Array, Array]:
    """Gauss–Hermite's nodes (..., count) for each normal, and the weights that they share."""
    nodes, weights = hermite_rule(count)
    return mean[..., None] + np.sqrt(variance)[..., None] * nodes, weights


def nodes_round_feature(mean: Array, variance: Array, centre: Array, width: Array) -> tuple[Array, Array]:
    """Nodes and weights (n, k) for E g(f) under n normals, where g changes within `width` of `centre`.

    Gauss–Hermite's nodes would step over a feature that is much narrower than the normal.
    """
    sd = np.sqrt(variance).clip(min=1e-100)[:, None]
    feature = ((centre - mean)[:, None] + width[:, None] * FEATURE_STEPS) / sd
    own = np.tile(NORMAL_STEPS, (len(mean), 1))
    z, weights = panel_rule(np.hstack([own, feature.clip(NORMAL_STEPS[0], NORMAL_STEPS[-1])]))
    weights *= np.exp(-0.5 * z**2)
    return mean[:, None] + sd * z, weights / weights.sum(axis=1, keepdims=True)


def moments_of(function: Callable[[Array], Array], mean: Array, variance: Array) -> tuple[Array, Array]:
    """The mean and variance of function(f), for each normal f."""
    nodes, weights = normal_nodes(mean, variance)
    values = function(nodes)
    centre = values @ weights
    return centre, (values - centre[..., None]) ** 2 @ weights


def covariance_of(function: Callable[[Array], Array], mean: Array, covariance: Array) -> Array:
    """The covariance of function(f) for jointly normal f, by Mehler's formula: Σ_k a_k(i) a_k(j) ρ_ij^k.

    a_k is the function's coefficient on the kth orthonormal Hermite polynomial.
    """
    sd = np.sqrt(covariance.diagonal()).clip(min=1e-150)
    correlation = (covariance / np.outer(sd, sd)).clip(-1, 1)
    z, weights = hermite_rule(MOMENT_NODES)
    orders = np.arange(MEHLER_TERMS + 1)
    polynomials = np.polynomial.hermite_e.hermevander(z, MEHLER_TERMS) / np.sqrt(special.factorial(orders))
    coefficients = (function(mean[:, None] + sd[:, None] * z) * weights) @ polynomials
    total = np.zeros_like(covariance)
    for order in reversed(orders[1:]):
        total += np.outer(coefficients[:, order], coefficients[:, order])
        total *= correlation
    return total


@cache
def fixed_normals(count: int, dimensions: int) -> Array:
    """Quasi-random standard normals (count, dimensions) in mirrored pairs, the same at every call."""
    from scipy.stats import qmc  # slow to import

    half = special.ndtri(qmc.Sobol(dimensions, seed=0).random(count // 2))
    return np.vstack([half, -half])
