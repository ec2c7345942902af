"""Laplace and EP under counts, heavy tails, and a likelihood that gives only its density."""

import numpy as np
import pytest
from helpers import finite_differences, regression_data
from numpy.testing import assert_allclose
from scipy import optimize, stats

from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.likelihoods import Gaussian, Likelihood, NegativeBinomial, Ordinal, Poisson, StudentT
from gpbench.core.numerics.linalg import square_root
from gpbench.kernels import Matern, SquaredExponential

X, y = regression_data(30)
COUNTS = np.random.default_rng(0).poisson(3 * np.exp(y)).astype(float)
WILD = y + np.where(np.arange(30) % 10 == 0, 4.0, 0.0)
KERNEL = Matern(2.5, [0.9, 1.7], 1.4)


class LogisticNoise(Likelihood):
    def __init__(self, scale):
        super().__init__(scale=scale)

    def log_density(self, y, f):
        return stats.logistic.logpdf(y, f, self.scale)

    def sample(self, f, rng):
        return rng.logistic(f, self.scale)


@pytest.mark.parametrize(
    ("infer", "likelihood", "targets"),
    [
        (laplace, Poisson(3.0), COUNTS),
        (ep, Poisson(3.0), COUNTS),
        (laplace, NegativeBinomial(3.0), COUNTS),
        (ep, NegativeBinomial(3.0), COUNTS),
        (laplace, Ordinal([0, 1, 2], [0.2, 0.3, 0.5], 0.3), COUNTS.clip(max=2)),
        (ep, Ordinal([0, 1, 2], [0.2, 0.3, 0.5], 0.3), COUNTS.clip(max=2)),
        (laplace, StudentT(0.1, 4.0), WILD),
        (laplace, Gaussian(0.1), y),
        (laplace, LogisticNoise(0.3), y),
        (ep, LogisticNoise(0.3), y),
    ],
)
def test_the_gradient_covers_the_likelihood_s_hyperparameters(infer, likelihood, targets):
    def evidence(theta):
        return infer(KERNEL.with_theta(theta[:3]), likelihood.with_theta(theta[3:]), X, targets).log_evidence

    numeric = finite_differences(evidence, [*KERNEL.theta, *likelihood.theta], 1e-3)
    assert_allclose(infer(KERNEL, likelihood, X, targets).evidence_gradient(), numeric, atol=2e-3)


def test_laplace_finds_the_mode_among_outliers():
    likelihood = StudentT(0.1, 4.0)
    root = np.linalg.cholesky(KERNEL(X))
    found = optimize.minimize(lambda w: w @ w / 2 - likelihood.log_density(WILD, root @ w).sum(), np.zeros(30))
    assert_allclose(laplace(KERNEL, likelihood, X, WILD).predict_mean(X), root @ found.x, atol=1e-4)


@pytest.mark.parametrize(
    ("infer", "likelihood", "targets", "mean_gap", "sd_gap"),
    [
        (ep, Poisson(3.0), COUNTS, 0.06, 0.04),
        (laplace, Poisson(3.0), COUNTS, 0.3, 0.05),  # a skewed posterior's mode isn't its mean
        (laplace, StudentT(0.5, 4.0), WILD, 0.2, 0.15),
    ],
)
def test_the_moments_are_near_slice_sampling_s(infer, likelihood, targets, mean_gap, sd_gap, rng):
    kernel = SquaredExponential([1.2, 4.0], 1.0)
    draws, _, mixed = slice_sample(square_root(kernel(X), 1e-6), likelihood, np.tile(targets, (200, 1)), 20, rng)
    draws = np.concatenate(list(draws))
    mean, variance = infer(kernel, likelihood, X, targets).predict(X)
    assert mixed
    assert np.abs((mean - draws.mean(axis=0)) / draws.std(axis=0)).max() < mean_gap
    assert_allclose(np.sqrt(variance), draws.std(axis=0), rtol=sd_gap)


@pytest.mark.parametrize("infer", [laplace, ep])
def test_counts_from_none_to_billions(infer):
    inputs = np.linspace(0, 1, 40)[:, None]
    counts = np.round(np.exp(26 * inputs[:, 0] - 5))
    posterior = infer(Matern(2.5, 1.0, 100.0), Poisson(counts.mean()), inputs, counts)
    assert posterior.convergence.converged
    assert_allclose(counts.mean() * np.exp(posterior.predict_mean(inputs[-10:])), counts[-10:], rtol=0.01)
