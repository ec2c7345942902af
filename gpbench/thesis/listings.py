"""What the thesis's listings compute, slips included. docs/findings.md sets each beside the right formula.

These stand apart from the core on purpose: the diverging iterations amplify any change in rounding, so even the order
of the arithmetic matters. Throughout, K (n, n) is the training covariance, `cross` (n, m) is the covariance with the
test inputs, and the labels y (n,) are 0 or 1.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from gpbench.core.numerics.linalg import Array

Moments = tuple[Array, Array]  # the latent mean and variance at the test inputs

DRAWS = 50  # posterior draws in each replication of the calibration listings


def se(X: Array, Z: Array, lengthscale: float = 1.0, variance: float = 1.0) -> Array:
    """The squared exponential covariance between the rows of X and of Z."""
    return variance * np.exp(-0.5 * cdist(X, Z, "sqeuclidean") / lengthscale**2)


def _pdf(z: Array) -> Array:
    return np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)


def _through_b(K: Array, W: Array, rhs: Array) -> Array:
    """S B⁻¹ S rhs, where S = √W and B = I + S K S (R&W 3.26). `rhs` is (n,) or (n, m)."""
    s = np.sqrt(W)
    factor = linalg.cho_factor(np.eye(len(K)) + s[:, None] * K * s, lower=True)
    solved = linalg.cho_solve(factor, (s * rhs.T).T)
    return (s * solved.T).T


def _variance(cross: Array, solved: Array) -> Array:
    """What is left of a prior variance of 1."""
    return 1 - np.sum(cross * solved, axis=0)


def concrete_gp(X: Array, y: Array, X_test: Array) -> tuple[Array, Array, dict[str, float]]:
    """Listing 9: the mean and variance at X_test, and the hyperparameters that it learns.

    Slip: the kernel divides by σf where ℓ belongs. The variance returned is the latent one, as its band is.
    """
    squared_distances = cdist(X, X, "sqeuclidean")
    identity = np.eye(len(X))

    def loss(log_sds: Array) -> tuple[float, Array]:
        signal, noise = np.exp(2 * log_sds)
        K = signal * np.exp(-0.5 * squared_distances / signal)
        factor = linalg.cho_factor(K + noise * identity, lower=True)
        weights = linalg.cho_solve(factor, y)
        value = y @ weights / 2 + np.log(factor[0].diagonal()).sum()
        dK = linalg.cho_solve(factor, identity) - np.outer(weights, weights)
        gradient = np.array([np.sum(dK * K * (1 + 0.5 * squared_distances / signal)), noise * np.trace(dK)])
        return value, gradient

    optimum = optimize.minimize(loss, np.log([1.0, 0.1]), jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * 2)
    signal_sd, noise_sd = np.exp(optimum.x)
    K = se(X, X, lengthscale=signal_sd, variance=signal_sd**2)
    cross = se(X, X_test, lengthscale=signal_sd, variance=signal_sd**2)
    solved = linalg.solve(K + noise_sd**2 * identity, cross, assume_a="pos")
    variance = signal_sd**2 - np.sum(cross * solved, axis=0)
    return y @ solved, variance, {"lengthscale": signal_sd, "signal_sd": signal_sd, "noise_sd": noise_sd}


def laplace(K: Array, y: Array, cross: Array, floor: float = 1e-6, passes: int = 10) -> Moments:
    """The Laplace approximation of the Breast Cancer listings. `floor` keeps the curvature W positive.

    Slips: the logistic link's derivatives with a probit p, and a Newton step whose second term lacks its K.
    """
    f = np.zeros(len(y))
    for _ in range(passes):
        p = ndtr(f)
        W = p * (1 - p) + floor
        Kb = K @ (W * f + y - p)
        f = Kb - _through_b(K, W, Kb)
    return cross.T @ (y - ndtr(f)), _variance(cross, _through_b(K, W, cross))


def _tilted_moments(sign: Array, mean: Array, variance: Array) -> Moments:
    """The mean and variance of a normal cavity times a probit likelihood (R&W 3.58)."""
    z = sign * mean / np.sqrt(1 + variance)
    ratio = _pdf(z) / np.maximum(ndtr(z), 1e-10)
    tilted_mean = mean + sign * variance * ratio / np.sqrt(1 + variance)
    tilted_variance = variance - variance**2 * ratio * (z + ratio) / (1 + variance)
    return tilted_mean, tilted_variance


def ep(K: Array, y: Array, cross: Array, floor: float = 1e-6, largest_step: float = np.inf) -> Moments:
    """The EP of the Breast Cancer listings. `floor` is added to each cavity's precision.

    Slips: new site values are added to the old ones, and prediction uses posterior moments as the sites'.
    """
    sign = 2 * y - 1
    K_inverse = np.linalg.inv(K)
    tau = np.zeros(len(y))
    nu = np.zeros(len(y))
    for _ in range(25):
        precision = K_inverse + np.diag(tau)
        covariance = np.linalg.inv(precision)
        mean = covariance @ nu
        variance = covariance.diagonal()
        cavity_variance = 1 / (1 / variance - tau + floor)
        cavity_mean = cavity_variance * (mean / variance - nu)
        tilted_mean, tilted_variance = _tilted_moments(sign, cavity_mean, cavity_variance)
        new_tau = 1 / tilted_variance - 1 / cavity_variance
        new_nu = tilted_mean / tilted_variance - cavity_mean / cavity_variance
        tau = tau + np.clip(new_tau, -largest_step, largest_step)
        nu = nu + np.clip(new_nu, -largest_step, largest_step)
    solved = np.linalg.solve(K + precision, cross)
    return mean @ solved, _variance(cross, solved)


def sbc_laplace(K: Array, y: Array, cross: Array) -> Moments:
    """The Laplace approximation of the calibration listings.

    Slips: W f where the prior's K⁻¹f belongs, and a row scaling where a matrix product belongs.
    """
    sign = 2 * y - 1
    f = np.zeros(len(y))
    for _ in range(20):
        margin = sign * f
        clipped = margin.clip(-10, 10)
        ratio = _pdf(clipped) / np.maximum(ndtr(clipped), 1e-12)
        W = ratio * (margin + ratio)
        positive_W = np.maximum(W, 1e-12)
        u = K @ (sign * ratio - W * f)
        f = f + u - _through_b(K, positive_W, u) * K.sum(axis=1)
        if np.linalg.norm(u) < 1e-6:
            break
    return cross.T @ np.linalg.solve(K, f), _variance(cross, _through_b(K, positive_W, cross))


def replay(
    joint: Array,
    observe: Callable[[Array], Array],
    methods: Mapping[str, Callable[[Array], Moments]],
    count: int,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Each method's ranks over `count` replications, from random numbers used in the listings' order.

    `joint` (n + 1, n + 1) is the prior covariance, with the test input last. `observe` turns the n latent values into
    targets. All the methods see the same data and the same draws.
    """
    chol = np.linalg.cholesky(joint)
    ranks = {name: np.zeros(count, np.uint8) for name in methods}
    for replication in range(count):
        f = chol @ rng.standard_normal(len(joint))
        y = observe(f[:-1])
        normals = rng.standard_normal(DRAWS)
        for name, infer in methods.items():
            mean, variance = infer(y)
            draws = mean + np.sqrt(np.maximum(variance, 0)) * normals
            ranks[name][replication] = np.sum(draws < f[-1])
    return ranks
