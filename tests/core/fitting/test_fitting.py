import numpy as np
import pytest
from helpers import finite_differences, regression_data
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from gpbench import GPRegressor, InputError
from gpbench.core.fitting import Objective
from gpbench.core.inference.exact import exact
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.optimise import maximise
from gpbench.core.numerics.stochastic import Schedule, ascend
from gpbench.kernels import Bounded, LogNormal, Matern

X, y = regression_data(40)
BOUNDS = np.array([[-10.0, 10.0]] * 2)


def bowl(theta):
    return -np.sum((theta - 3) ** 2), -2 * (theta - 3)


def test_a_peak_is_found_and_a_bound_is_one_too():
    assert_allclose(maximise(bowl, np.zeros(2), BOUNDS, 1).theta, 3)
    found = maximise(bowl, np.zeros(2), BOUNDS / 10, 1)
    assert (found.theta.tolist(), found.convergence.converged) == ([1, 1], True)


@pytest.mark.parametrize(
    "objective",
    [
        lambda theta: (np.nan, np.zeros(2)),
        lambda theta: (bowl(theta)[0], np.full(2, np.nan)),
        lambda theta: bowl(theta) if theta.max() < 1 else (np.nan, theta),
        lambda theta: (bowl(theta)[0], -bowl(theta)[1]),
        lambda theta: (bowl(theta)[0], np.zeros(2)),
        lambda theta: (bowl(theta)[0], bowl(theta + 1)[1]),
        lambda theta: (bowl(theta)[0], bowl(theta)[1] * [1, 0]),
    ],
    ids=["nan", "nan gradient", "wall of nans", "wrong sign", "zero", "shifted", "one entry missing"],
)
def test_a_nan_or_a_wrong_gradient_is_never_convergence(objective):
    assert not maximise(objective, np.zeros(2), BOUNDS, 1).convergence.converged


def test_adam_does_not_take_nans_for_a_stall():
    assert not ascend(lambda theta, pace: (np.nan, theta), np.zeros(2), BOUNDS, Schedule())[1].converged


def test_the_objective_is_the_evidence_plus_the_priors():
    objective = Objective(exact, Matern(1.5, LogNormal(2.0, 0.5, 1.0), 1.0), Gaussian(LogNormal(0.1)), X, y)
    evidence = exact(Matern(1.5, 1.0, 1.0), Gaussian(0.1), X, y).log_evidence
    value, gradient = objective(objective.start)
    assert value == pytest.approx(evidence + stats.norm.logpdf(0, np.log(2), 0.5) + stats.norm.logpdf(0))
    assert_allclose(gradient, finite_differences(lambda theta: objective(theta)[0], objective.start), rtol=1e-6)


def test_a_tight_prior_decides_and_is_never_silently_ignored():
    kernel = "se(lengthscale=lognormal(0.3, 0.001))"
    assert GPRegressor(kernel).fit(X, y).kernel_.lengthscale == pytest.approx(0.3, rel=0.01)
    with pytest.raises(InputError, match="priors"):
        GPRegressor(kernel, hyperparameters="evidence").fit(X, y)


def test_the_plain_peak_is_scikit_learn_s():
    ours = GPRegressor("se", mean="zero", likelihood="gaussian", hyperparameters="evidence").fit(X, y)
    theirs = GaussianProcessRegressor(1.0 * RBF() + WhiteKernel(0.1)).fit(X, y)
    assert ours.log_evidence_ == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-5)


@pytest.mark.parametrize("method", ["exact", "vfe", "svgp"])
@pytest.mark.parametrize("variance", [None, Bounded(1.0, 1.0, 1.0)])
def test_equal_bounds_pin_a_value(method, variance):
    kernel = Matern(1.5, Bounded(2.0, 2.0, 2.0), variance)
    model = GPRegressor(kernel, Bounded(0.1, 0.1, 0.1), method=method).fit(X, y)
    assert (model.kernel_.lengthscale, model.noise_variance_, model.converged_) == (2.0, 0.1, True)
