"""Each likelihood of numbers against SciPy's distribution and brute-force integration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

from gpbench.core.likelihoods import LIKELIHOODS, Gaussian, Likelihood, NegativeBinomial, Poisson, StudentT
from gpbench.core.parameters import Bounded, Fixed
from gpbench.errors import InputError

CASES = {
    "gaussian": (Gaussian(0.3), lambda f: stats.norm(f, 0.3**0.5)),
    "student": (StudentT(0.6, 3.0), lambda f: stats.t(3, f, 0.2**0.5)),
    "poisson": (Poisson(2.0), lambda f: stats.poisson(2 * np.exp(f))),
    "negative_binomial": (NegativeBinomial(2.0, 0.4), lambda f: stats.nbinom(2.5, 2.5 / (2.5 + 2 * np.exp(f)))),
}
Y = np.array([0.0, 1, 2, 9])
F = np.array([0.3, -1.0, 0.1, 1.2])


def log_density(peer, y):
    return peer.logpmf(y) if isinstance(peer.dist, stats.rv_discrete) else peer.logpdf(y)


@pytest.mark.parametrize("name", CASES)
def test_the_conditional_distribution_is_scipy_s(name, rng):
    likelihood, peer = CASES[name]
    assert_allclose(likelihood.log_density(Y, F), log_density(peer(F), Y))
    assert_allclose(likelihood.cdf(Y, F), peer(F).cdf(Y))
    assert_allclose([likelihood.mean(F), likelihood.variance(F)], peer(F).stats())
    draws = likelihood.sample(np.tile(F, (40_000, 1)), rng)
    assert_allclose(np.mean(draws <= Y, axis=0), peer(F).cdf(Y), atol=0.01)


@pytest.mark.parametrize("name", ["gaussian", "student", "poisson", "negative_binomial", "probit", "logit"])
def test_closed_form_derivatives_equal_the_numerical_defaults(name):
    likelihood = LIKELIHOODS[name]()
    y = Y.clip(max=1) if likelihood.labels else Y
    assert_allclose(likelihood.expand(y, F), Likelihood.expand(likelihood, y, F), rtol=1e-5, atol=1e-7)
    assert_allclose(likelihood.precision_slope(y, F), Likelihood.precision_slope(likelihood, y, F), atol=1e-6)


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_every_entry_is_rebuilt_by_its_settings(name):
    likelihood = LIKELIHOODS[name]().initialised(2.0)
    assert repr(type(likelihood)(**likelihood.settings())) == repr(likelihood)


@given(st.sampled_from([0, 1, 7, 3000]), st.floats(-6, 8), st.floats(-3, 1.5))
def test_tilted_moments_and_the_cdf_of_a_count_match_brute_force(count, mean, log_variance):
    variance = 10**log_variance
    f = np.linspace(-60, 50, 220_001)
    prior = stats.norm.logpdf(f, mean, variance**0.5)
    log_mass = Poisson().log_density(count, f) + prior
    mass = np.exp(log_mass - log_mass.max())
    centre = np.average(f, weights=mass)
    spread = np.average((f - centre) ** 2, weights=mass)
    moments = np.array([mean]), np.array([variance])
    value, slope, curvature = np.ravel(Poisson().tilted(np.array([count]), *moments))
    assert value == pytest.approx(np.log(integrate.trapezoid(mass, f)) + log_mass.max(), abs=1e-4)
    assert mean + variance * slope == pytest.approx(centre, abs=1e-3 * spread**0.5)
    assert variance - variance**2 * curvature == pytest.approx(spread, rel=2e-3)
    below = np.average(stats.poisson.cdf(count, np.exp(f)), weights=np.exp(prior))
    assert Poisson().predictive(*moments).cdf(count) == pytest.approx(below, abs=3e-4)


@pytest.mark.parametrize("degrees", [2.5, 4.0, 100.0])
def test_with_a_known_function_the_predictive_is_student_s_t(degrees):
    predictive = StudentT(2.0, degrees).predictive(np.ones(1), np.zeros(1))
    peer = stats.t(degrees, 1, np.sqrt(2 * (degrees - 2) / degrees))
    y = peer.ppf([1e-6, 0.025, 0.4, 0.999])
    assert_allclose(predictive.logpdf(y), peer.logpdf(y), atol=1e-4)
    assert_allclose(predictive.ppf([1e-6, 0.025, 0.4, 0.999]), y, rtol=1e-4)
    assert predictive.var() == pytest.approx(2.0, rel=1e-3)


def test_student_s_precision_averages_to_the_fisher_information():
    likelihood, peer = CASES["student"]
    information = peer(0).expect(lambda y: likelihood.expand(y, 0.0).slope ** 2)
    assert peer(0).expect(lambda y: likelihood.precision(y, 0.0)) == pytest.approx(information)


def test_a_count_s_moments_are_those_of_a_poisson_log_normal():
    rate = stats.lognorm(1.5, scale=2 * np.exp(0.4))
    predictive = Poisson(2.0).predictive(np.array([0.4]), np.array([2.25]))
    assert_allclose([predictive.mean(), predictive.var()], [[rate.mean()], [rate.mean() + rate.var()]])
    assert np.all(predictive.logpdf([-1, 0.5]) == -np.inf)
    assert predictive.cdf(-1) == 0


def test_a_gradient_at_a_limit_is_whole():
    likelihood = StudentT(Fixed(1.0), Bounded(3.0, 3.0, 10.0))
    assert likelihood.gradient(lambda nearby: nearby.degrees_of_freedom) == pytest.approx(3.0)


@pytest.mark.parametrize("degrees", [2.0, Fixed(1.0), Bounded(4.0, 1.0, 9.0), None])
def test_a_t_without_an_sd_is_refused(degrees):
    with pytest.raises(InputError, match="above 2"):
        StudentT(degrees_of_freedom=degrees)


@pytest.mark.parametrize("sd", [0.1, 2.0, 30.0])
def test_a_t_s_expectation_holds_under_a_far_wider_normal(sd, rng):
    likelihood, peer = CASES["student"]
    f = np.linspace(-9 * sd, 9 * sd, 200_001)
    weights = stats.norm.pdf(f, 0, sd)
    value = peer(f).logpdf(0.3)
    scores = [1, f / sd**2, (f**2 - sd**2) / (2 * sd**4)]  # of the normal, for nothing, its mean and its variance
    found = likelihood.expected_log_density(np.array([0.3]), np.zeros((1, 1)), np.full((1, 1), sd**2), rng)
    expected = [np.average(value * score, weights=weights) for score in scores]
    assert_allclose([found.value, found.mean.item(), found.variance.item()], expected, rtol=5e-3)
