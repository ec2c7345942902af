import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from gpbench.core.likelihoods import Poisson
from gpbench.core.likelihoods.distributions import Mixture, Normal, Student
from gpbench.core.likelihoods.transforms import Log, Transformed, Warp
from gpbench.core.numerics.quadrature import covariance_of
from gpbench.errors import InputError

MEAN = np.array([-1.0, 0.5, 2.0])
SD = np.array([0.2, 1.0, 0.7])
NORMAL = Normal(MEAN, SD**2)
SHARES = np.array([[0.001], [0.3], [0.975]])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (NORMAL.affine(3.0, 2.0), stats.norm(3 + 2 * MEAN, 2 * SD)),
        (Student(5, MEAN, SD).affine(3.0, 2.0), stats.t(5, 3 + 2 * MEAN, 2 * SD)),
        (Mixture(np.array([0.3, 0.7]), [NORMAL, NORMAL]), stats.norm(MEAN, SD)),
        (Transformed(NORMAL, Log(1e9)), stats.lognorm(SD, scale=np.exp(MEAN))),
    ],
)
def test_a_distribution_is_scipy_s(ours, theirs):
    y = theirs.ppf(SHARES)
    assert_allclose(ours.ppf(SHARES), y)
    assert_allclose(ours.interval(0.9), theirs.interval(0.9))
    assert_allclose([ours.mean(), ours.std(), ours.median()], [theirs.mean(), theirs.std(), theirs.median()])
    assert_allclose([ours.logpdf(y), ours.cdf(y), ours.sf(y)], [theirs.logpdf(y), theirs.cdf(y), theirs.sf(y)])
    assert stats.kstest(theirs.cdf(ours.rvs((3000, 3), 0)).ravel(), "uniform").pvalue > 0.001


@given(st.floats(0, 1e3), st.floats(1e-6, 1e3), st.floats(0.001, 0.999), st.floats(1e-6, 1 - 1e-6))
def test_a_mixture_s_quantile_inverts_its_cdf(gap, sd, weight, share):
    mixture = Mixture(np.array([weight, 1 - weight]), [NORMAL, Normal(MEAN + gap, np.full(3, sd**2))])
    assert_allclose(mixture.cdf(mixture.ppf(share)), share, rtol=1e-5)


@pytest.mark.parametrize("rate", [1e-3, 0.7, 30.0, 1e6])
def test_a_count_s_quantile_is_the_smallest_that_is_enough(rate):
    counts = Poisson(rate).predictive(MEAN, np.zeros(3))
    assert_allclose(counts.ppf(SHARES), stats.poisson.ppf(SHARES, rate * np.exp(MEAN)), rtol=0)


@pytest.mark.parametrize("sd", [0.3, 3.0, 300.0])
def test_beyond_its_ceiling_a_log_model_is_still_one_distribution(sd):
    distribution = Transformed(Normal(np.array([1.5]), np.array([sd**2])), Log(5.0))
    quantiles = distribution.ppf((np.arange(200_000) + 0.5) / 200_000)
    assert_allclose([distribution.mean(), distribution.std()], [[quantiles.mean()], [quantiles.std()]], rtol=1e-4)
    y = np.array([1.0, 4.9, 8.0])
    assert_allclose(distribution.pdf(y), (distribution.cdf(y + 1e-5) - distribution.cdf(y - 1e-5)) / 2e-5, rtol=1e-5)


def test_the_covariance_of_exponentials_is_a_log_normal_s():
    covariance = np.array([[1.0, -0.6, 0.9], [-0.6, 2.0, 0.1], [0.9, 0.1, 1.5]])
    means = np.exp(MEAN + covariance.diagonal() / 2)
    assert_allclose(covariance_of(np.exp, MEAN, covariance), np.outer(means, means) * np.expm1(covariance))


@pytest.mark.parametrize("call", [lambda: NORMAL.interval(95), lambda: NORMAL.ppf(90), lambda: NORMAL.rvs(100)])
def test_bad_arguments_are_named(call):
    with pytest.raises(InputError, match=r"such as|as in"):
        call()


@given(
    st.sampled_from([-0.3, 0.0, 1e-3, 0.5]),
    st.sampled_from([{}, {"positive": True}, {"floor": True}, {"floor": True, "ceiling": True}]),
    st.floats(-3, 3),
    st.floats(0.05, 3),
)
def test_a_warped_normal_is_one_distribution(bend, ends, mean, sd):
    warp = Warp(2.0, 0.5, 4.0, bend, **ends)
    distribution = Transformed(Normal(np.array([mean]), np.array([sd**2])), warp)
    z = np.linspace(-9, 9, 200_001)
    values = warp.inverse(mean + sd * z)
    centre = np.average(values, weights=stats.norm.pdf(z))
    variance = np.average((values - centre) ** 2, weights=stats.norm.pdf(z))
    assert_allclose(np.ravel(distribution.moments()), [centre, variance], rtol=1e-5, atol=1e-9)
    y = np.array([0.2, 1.0, 3.0, 5.0])
    slopes = (distribution.cdf(y + 1e-6) - distribution.cdf(y - 1e-6)) / 2e-6
    assert_allclose(distribution.pdf(y), slopes, rtol=1e-5, atol=1e-8)
    assert_allclose(warp.inverse(warp.forward(y)), y.clip(*warp.support))
