"""The default priors, the integration over them, and the noise's shape, against brute force."""

import numpy as np
import pytest
from helpers import finite_differences, regression_data
from numpy.testing import assert_allclose
from scipy import integrate as quadrature
from scipy import special, stats

from gpbench.core.fitting import Objective
from gpbench.core.fitting.integration import integrate
from gpbench.core.fitting.noise import Observed, terms
from gpbench.core.fitting.priors import Belief, Hierarchical, default_prior
from gpbench.core.fitting.pseudo import Cavities
from gpbench.core.fitting.search import Search
from gpbench.core.inference.exact import exact
from gpbench.core.likelihoods import Gaussian
from gpbench.kernels import Fixed, Linear, LogNormal, Matern, Periodic

X, y = regression_data(8)


def test_the_default_prior_s_gradient(rng):
    kernel = (Matern(1.5, ard=True) * Periodic(LogNormal(1.0)) + Linear(units="sd")).initialised(X, 1.0)
    prior = default_prior(kernel, Gaussian(0.1), X, 1.0)
    theta = 2 * rng.standard_normal(len(kernel.theta) + 1)
    assert_allclose(
        prior.log_density(theta)[1], finite_differences(lambda t: prior.log_density(t)[0], theta), atol=1e-8
    )


def test_the_shared_value_is_integrated_out():
    theta = np.array([0.3, -2.0, 1.0])
    prior = Hierarchical(np.arange(3), np.zeros(3), Belief(0.5, 0.9, 0.7))
    truth = quadrature.quad(lambda s: stats.t.pdf(s, 4, 0.5, 0.9) * stats.t.pdf(theta, 4, s, 0.7).prod(), -20, 20)[0]
    assert prior.log_density(theta)[0] == pytest.approx(np.log(truth), abs=1e-4)


def test_the_draws_follow_the_posterior_on_a_grid(rng):
    objective = Objective(exact, Matern(1.5, LogNormal(1.0), Fixed(1.0)), Gaussian(LogNormal(0.1)), X, y)
    peak = Objective(exact, *objective.model(Search(objective, 1e-9).from_start().theta), X, y)
    grid = np.stack(np.meshgrid(np.linspace(-4, 4, 40), np.linspace(-6, 2, 40)), axis=-1).reshape(-1, 2)
    masses = special.softmax([objective(theta)[0] for theta in grid])
    mean = masses @ grid
    sd = np.sqrt(masses @ (grid - mean) ** 2)
    chains = [integrate([peak], rng)[0] for _ in range(15)]
    weights = np.concatenate([chain.weights for chain in chains]) / 15
    draws = np.vstack([chain.theta for chain in chains])
    assert_allclose((weights @ draws - mean) / sd, 0, atol=0.15)
    assert_allclose(np.sqrt(weights @ (draws - mean) ** 2), sd, rtol=0.12)


@pytest.mark.parametrize("degrees", [None, 3.0])
def test_a_row_s_slope_and_score_are_its_density_s_derivatives(degrees):
    observed = Observed.of(np.array([0.4, -1.0, 2.0, 3.0]), np.array([0, -1, 1, 0]), mistakes=False)

    def at(point):
        return terms(observed, Cavities(point[0], np.full(4, 0.3)), np.exp(point[1]), degrees)

    point = np.array([[0.1, -0.5, 0.3, 0.0], [-1.0, 0.2, -0.4, -0.5]])
    assert_allclose([at(point).slope, at(point).score], finite_differences(lambda p: at(p).value.sum(), point), 1e-6)
    if degrees is None:
        normal = stats.norm(point[0], np.sqrt(0.3 + np.exp(point[1])))
        expected = [normal.logpdf(0.4)[0], normal.logcdf(-1)[1], normal.logsf(2)[2], normal.logpdf(3)[3]]
        assert_allclose(at(point).value, expected)
