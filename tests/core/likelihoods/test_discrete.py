"""The negative binomial and ordinal likelihoods against SciPy and brute force, and through every method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from gpbench import GPRegressor
from gpbench.core.likelihoods import Likelihood
from gpbench.errors import InputError
from gpbench.kernels import Fixed
from gpbench.likelihoods import NegativeBinomial, Ordinal, Poisson

LEVELS = np.array([1.0, 2, 3.5, 7])
RATINGS = Ordinal(LEVELS, [1, 4, 3, 2], 0.25)
EDGES = stats.norm.ppf([0, 0.1, 0.5, 0.8, 1])
GRID = np.linspace(-25, 25, 50_001)


@pytest.mark.parametrize(("mean", "variance"), [(0.3, 0.01), (-1.0, 0.4), (2.5, 4.0), (-9.0, 0.1), (9.0, 0.1)])
@pytest.mark.parametrize(
    ("likelihood", "values"),
    [(RATINGS, LEVELS), (NegativeBinomial(2.0, 0.02), [0, 3, 200]), (NegativeBinomial(2.0, 3.0), [0, 3, 200])],
)
def test_tilted_moments_and_the_cdf_match_brute_force(likelihood, values, mean, variance):
    moments = np.array([mean]), np.array([variance])
    prior = stats.norm.logpdf(GRID, mean, variance**0.5)
    for y in np.array(values, float):
        log_mass = likelihood.log_density(y, GRID) + prior
        mass = np.exp(log_mass - log_mass.max())
        centre = np.average(GRID, weights=mass)
        spread = np.average((GRID - centre) ** 2, weights=mass)
        value, slope, curvature = np.ravel(likelihood.tilted(np.array([y]), *moments))
        assert value == pytest.approx(np.log(integrate.trapezoid(mass, GRID)) + log_mass.max(), abs=1e-4)
        assert mean + variance * slope == pytest.approx(centre, abs=1e-3 * spread**0.5)
        assert variance - variance**2 * curvature == pytest.approx(spread, rel=2e-3)
        below = np.average(likelihood.cdf(y, GRID[::20]), weights=np.exp(prior[::20]))
        assert likelihood.predictive(*moments).cdf(y) == pytest.approx(below, abs=3e-4)


@pytest.mark.parametrize("kind", [Poisson, NegativeBinomial])
def test_a_straightened_link_follows_its_tangent(kind):
    likelihood = kind(2.0, straight_above=10.0)
    f = np.log(5) + np.array([-1.0, 0.5, 3.0])
    means = np.array([10 / np.e, 15, 40])
    y = np.array([3.0, 20, 45])
    assert_allclose(likelihood.mean(f), means)
    assert_allclose(likelihood.mean(likelihood.locate(y)), y + 0.5)
    assert_allclose(likelihood.log_density(y, f), kind(2.0).log_density(y, np.log(means / 2)))
    assert_allclose(likelihood.expand(y, f), Likelihood.expand(likelihood, y, f), rtol=1e-5)


def test_a_rating_s_distribution_is_a_normal_s_between_the_cut_points(rng):
    mean = np.array([-0.7, 1.5])
    variance = np.array([0.0, 2.0])
    predictive = RATINGS.predictive(mean, variance)
    expected = np.diff(stats.norm.cdf(EDGES[:, None], mean, np.sqrt(variance + 0.25)), axis=0)
    peers = [stats.rv_discrete(values=(LEVELS, column)) for column in expected.T]
    assert_allclose(RATINGS.probabilities(mean, variance), expected.T)
    assert_allclose(predictive.pdf(LEVELS[:, None]), expected)
    assert_allclose(predictive.cdf(LEVELS[:, None] + 0.2), expected.cumsum(axis=0))
    assert_allclose(predictive.moments(), [LEVELS @ expected, LEVELS**2 @ expected - (LEVELS @ expected) ** 2])
    shares = np.array([0.01, 0.3, 0.6, 0.99])
    assert_allclose(predictive.ppf(shares[:, None]).T, [peer.ppf(shares) for peer in peers])
    assert not predictive.pdf([[0], [3], [8]]).any()
    assert not predictive.cdf(0.9).any()
    assert_allclose(np.mean(predictive.rvs((20_000, 2), rng) == 2, axis=0), expected[1], atol=0.015)
    assert np.mean(RATINGS.sample(np.full(20_000, -0.7), rng) == 2) == pytest.approx(expected[1, 0], abs=0.015)
    assert_allclose([RATINGS.mean(mean)[0], RATINGS.variance(mean)[0]], np.array(predictive.moments())[:, 0])


def test_a_rating_s_derivatives_equal_finite_differences():
    f = np.array([0.3, -1.0, 4.0, 1.2])
    assert_allclose(RATINGS.expand(LEVELS, f), Likelihood.expand(RATINGS, LEVELS, f), rtol=1e-5)


@pytest.mark.parametrize(
    "settings", [{"levels": [2, 1]}, {"levels": range(99)}, {"shares": [1, 2]}, {"levels": [1, 2], "shares": 1.0}]
)
def test_impossible_levels_are_refused(settings):
    with pytest.raises(InputError, match="levels"):
        Ordinal(**settings)


def test_given_levels_are_kept_and_enforced():
    X = np.arange(6.0)[:, None]
    likelihood = Ordinal([1, 2, 3], noise_variance=Fixed(0.3))
    model = GPRegressor(likelihood=likelihood, mean="zero").fit(X, [1, 1, 1, 3, 3, 3])
    assert model.likelihood_.noise_variance == 0.3
    assert_allclose(model.predict_distribution(X).pdf([[1], [2], [3]]).sum(axis=0), 1)
    with pytest.raises(InputError, match=r"y\[5\] = 4"):
        model.fit(X, [1, 1, 1, 3, 3, 4])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", ["auto", "laplace", "ep", "svgp", "vecchia"])
@pytest.mark.parametrize(("name", "truth"), [("ordinal", RATINGS), ("negative_binomial", NegativeBinomial(4.0, 0.5))])
def test_every_method_predicts_nearly_as_well_as_the_truth(name, truth, method, rng):
    X = rng.uniform(-3, 3, (1150, 1))
    f = 1.2 * np.sin(X[:, 0])
    y = truth.sample(f, rng)
    model = GPRegressor("matern52", likelihood=name, method=method, n_inducing=12, max_steps=100).fit(X[:150], y[:150])
    regret = truth.log_density(y[150:], f[150:]) - model.log_density(X[150:], y[150:])
    assert regret.mean() < 0.08  # ten parameters cost 10 / (2 · 150) on average, and a constant f over 0.2
