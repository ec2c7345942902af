"""What the thesis's listings compute, slips included. docs/findings.md sets each beside the right formula.

These stand apart from the core on purpose: the diverging iterations amplify any change in rounding.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from gpbench.core.numerics.linalg import Array

Moments = tuple[Array, Array]


def se(X: Array, Z: Array, lengthscale: float = 1.0, variance: float = 1.0) -> Array:
    return variance * np.exp(-0.5 * cdist(X, Z, "sqeuclidean") / lengthscale**2)


def _pdf(z: Array) -> Array:
    return np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)


def _through_b(K: Array, W: Array, rhs: Array) -> Array:
    """S B⁻¹ S rhs."""
    s = np.sqrt(W)
    factor = linalg.cho_factor(np.eye(len(K)) + s[:, None] * K * s, lower=True)
    return (s * linalg.cho_solve(factor, (s * rhs.T).T).T).T


def _variance(cross: Array, solved: Array) -> Array:
    return 1 - np.sum(cross * solved, axis=0)


def concrete_gp(X: Array, y: Array, X_test: Array) -> tuple[Array, Array, dict[str, float]]:
    """Slip: the kernel divides by σf where ℓ belongs. The variance returned is the latent one, as its band is."""
    r2 = cdist(X, X, "sqeuclidean")

    def loss(theta: Array) -> tuple[float, Array]:
        signal, noise = np.exp(2 * theta)
        K = signal * np.exp(-0.5 * r2 / signal)
        factor = linalg.cho_factor(K + noise * np.eye(len(X)), lower=True)
        weights = linalg.cho_solve(factor, y)
        dK = linalg.cho_solve(factor, np.eye(len(X))) - np.outer(weights, weights)
        gradient = np.array([np.sum(dK * K * (1 + 0.5 * r2 / signal)), noise * np.trace(dK)])
        return y @ weights / 2 + np.log(factor[0].diagonal()).sum(), gradient

    found = optimize.minimize(loss, np.log([1.0, 0.1]), jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * 2)
    signal_sd, noise_sd = np.exp(found.x)
    cross = se(X, X_test, signal_sd, signal_sd**2)
    solved = linalg.solve(se(X, X, signal_sd, signal_sd**2) + noise_sd**2 * np.eye(len(X)), cross, assume_a="pos")
    settings = {"lengthscale": signal_sd, "signal_sd": signal_sd, "noise_sd": noise_sd}
    return y @ solved, signal_sd**2 - np.sum(cross * solved, axis=0), settings


def laplace(K: Array, y: Array, cross: Array, floor: float = 1e-6, passes: int = 10) -> Moments:
    """Slips: the logistic link's derivatives with a probit p, and a Newton step whose second term lacks its K."""
    f = np.zeros(len(y))
    for _ in range(passes):
        p = ndtr(f)
        W = p * (1 - p) + floor
        pushed = K @ (W * f + y - p)
        f = pushed - _through_b(K, W, pushed)
    return cross.T @ (y - ndtr(f)), _variance(cross, _through_b(K, W, cross))


def ep(K: Array, y: Array, cross: Array, floor: float = 1e-6, largest_step: float = np.inf) -> Moments:
    """Slips: new site values are added to the old ones, and prediction uses posterior moments as the sites'."""
    sign, tau, nu, K_inverse = 2 * y - 1, np.zeros(len(y)), np.zeros(len(y)), np.linalg.inv(K)
    for _ in range(25):
        precision = K_inverse + np.diag(tau)
        covariance = np.linalg.inv(precision)
        mean, marginal = covariance @ nu, covariance.diagonal()
        v = 1 / (1 / marginal - tau + floor)
        m = v * (mean / marginal - nu)
        z = sign * m / np.sqrt(1 + v)
        ratio = _pdf(z) / np.maximum(ndtr(z), 1e-10)
        tilted_mean = m + sign * v * ratio / np.sqrt(1 + v)
        tilted_variance = v - v**2 * ratio * (z + ratio) / (1 + v)
        tau = tau + np.clip(1 / tilted_variance - 1 / v, -largest_step, largest_step)
        nu = nu + np.clip(tilted_mean / tilted_variance - m / v, -largest_step, largest_step)
    solved = np.linalg.solve(K + precision, cross)
    return mean @ solved, _variance(cross, solved)


def sbc_laplace(K: Array, y: Array, cross: Array) -> Moments:
    """Slips: W f where the prior's K⁻¹f belongs, and a row scaling where a matrix product belongs."""
    sign, f = 2 * y - 1, np.zeros(len(y))
    for _ in range(20):
        t = sign * f
        ratio = _pdf(t.clip(-10, 10)) / np.maximum(ndtr(t.clip(-10, 10)), 1e-12)
        W = ratio * (t + ratio)
        u = K @ (sign * ratio - W * f)
        f = f + u - _through_b(K, np.maximum(W, 1e-12), u) * K.sum(axis=1)
        if np.linalg.norm(u) < 1e-6:
            break
    return cross.T @ np.linalg.solve(K, f), _variance(cross, _through_b(K, np.maximum(W, 1e-12), cross))


def replay(
    joint: Array,
    observe: Callable[[Array], Array],
    methods: dict[str, Callable[[Array], Moments]],
    count: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Ranks from random numbers used in the listings' order. All the methods see the same data and the same draws."""
    chol, ranks = np.linalg.cholesky(joint), {name: np.zeros(count, np.uint8) for name in methods}
    for i in range(count):
        f = chol @ rng.standard_normal(len(joint))
        y, normals = observe(f[:-1]), rng.standard_normal(50)
        for name, infer in methods.items():
            mean, variance = infer(y)
            ranks[name][i] = np.sum(mean + np.sqrt(np.maximum(variance, 0)) * normals < f[-1])
    return ranks
