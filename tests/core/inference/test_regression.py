from functools import partial

import numpy as np
import pytest
from helpers import finite_differences, regression_data
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as peer

from gpbench.core.inference.bases import Fourier, Polynomial
from gpbench.core.inference.exact import exact, exact_with_basis
from gpbench.core.inference.linear import bayesian_linear, least_squares
from gpbench.core.inference.posterior import draw
from gpbench.core.likelihoods import Gaussian
from gpbench.errors import InputError
from gpbench.kernels import Linear, Matern, SquaredExponential

X, y = regression_data()
X_NEW = regression_data(7, seed=1)[0]
KERNEL, NOISE = Matern(2.5, [0.9, 1.7], 1.4), Gaussian(0.05)
MODELS = [exact, partial(exact_with_basis, Polynomial(2)), partial(exact_with_basis, Fourier(3.0, prior_variance=2.0))]


def test_exact_matches_scikit_learn():
    ours = exact(KERNEL, NOISE, X, y)
    theirs = GaussianProcessRegressor(1.4 * peer.Matern([0.9, 1.7], nu=2.5), alpha=0.05, optimizer=None).fit(X, y)
    for mine, other in zip(ours.predict_joint(X_NEW), theirs.predict(X_NEW, return_cov=True)):
        assert_allclose(mine, other, atol=1e-10)
    assert ours.log_evidence == pytest.approx(theirs.log_marginal_likelihood_value_)
    assert ours.evidence_terms()["complexity"] == pytest.approx(-np.log(theirs.L_.diagonal()).sum())
    assert_allclose(y @ ours.equivalent_kernel(X_NEW), theirs.predict(X_NEW))


@pytest.mark.parametrize("infer", MODELS)
def test_evidence_gradient(infer):
    def evidence(theta):
        return infer(KERNEL.with_theta(theta[:3]), NOISE.with_theta(theta[3:]), X, y).log_evidence

    posterior = infer(KERNEL, NOISE, X, y)
    before = posterior.predict(X_NEW)
    assert_allclose(posterior.evidence_gradient(), finite_differences(evidence, [*KERNEL.theta, *NOISE.theta]), 1e-6)
    assert_allclose(posterior.predict(X_NEW), before)


@pytest.mark.parametrize("infer", MODELS)
def test_leave_one_out_equals_refitting(infer):
    refits = [infer(KERNEL, NOISE, np.delete(X, i, 0), np.delete(y, i)).predict(X[[i]]) for i in range(len(y))]
    assert_allclose(infer(KERNEL, NOISE, X, y).leave_one_out(), np.squeeze(refits).T + np.array([[0], [0.05]]))


@pytest.mark.parametrize(("prior_variance", "as_kernel"), [(2.0, 2.0), (None, 1e7)])
def test_an_integrated_mean_is_a_linear_kernel(prior_variance, as_kernel):
    ours = exact_with_basis(Polynomial(1, prior_variance=prior_variance), KERNEL, NOISE, X, y)
    summed = exact(KERNEL + Linear(as_kernel, as_kernel), NOISE, X, y)
    for mine, other in zip(ours.predict_joint(3 * X_NEW), summed.predict_joint(3 * X_NEW)):
        assert_allclose(mine, other, atol=1e-5)
    vague_constant = 0 if prior_variance else 1.5 * np.log(2 * np.pi * as_kernel)
    assert ours.log_evidence == pytest.approx(summed.log_evidence + vague_constant, abs=1e-5)


@pytest.mark.parametrize("rows", [2, 30])
def test_weight_space_equals_function_space(rows):
    primal, dual = bayesian_linear(X[:rows], y[:rows], 2.0, 0.05), exact(Linear(2.0, 2.0), NOISE, X[:rows], y[:rows])
    assert_allclose(primal.predict(X_NEW), dual.predict(X_NEW))
    assert primal.log_evidence == pytest.approx(dual.log_evidence)


def test_learned_variances_are_a_maximum():
    best = bayesian_linear(X, y, None, None)
    for a, b in [(1.05, 1), (0.95, 1), (1, 1.05), (1, 0.95)]:
        assert bayesian_linear(X, y, a * best.prior_variance, b * best.noise_variance).log_evidence < best.log_evidence


def test_least_squares_matches_scipy():
    ours, theirs = least_squares(X[:, :1], y), stats.linregress(X[:, 0], y)
    assert_allclose(ours.coefficients, [theirs.intercept, theirs.slope])
    assert_allclose(np.linalg.norm(ours.root, axis=0), [theirs.intercept_stderr, theirs.stderr])


@pytest.mark.parametrize(("kernel", "rows"), [(KERNEL, [0, 0, 1, 1, 2]), (Linear(1.0, 1.0), range(10))])
def test_singular_covariance_gets_a_bounded_recorded_jitter(kernel, rows):
    inputs = X[list(rows)]
    posterior = exact(kernel, Gaussian(0.0), inputs, inputs @ [1.0, 2.0])
    mean, variance = posterior.predict(inputs)
    assert 0 < posterior.jitter <= 1e-6 * kernel(inputs).diagonal().mean()
    assert_allclose(mean, inputs @ [1.0, 2.0], atol=1e-6)
    assert variance.min() >= 0
    assert_allclose(variance, posterior.predict_joint(inputs)[1].diagonal(), atol=1e-12)


def test_sampling_a_thousand_close_points(rng):
    K = SquaredExponential(1.0, 1.0)(np.linspace(0, 1, 1000))
    assert_allclose(np.cov(draw(0.0, K, 4000, rng)[:, ::333].T), K[::333, ::333], atol=0.08)


def test_a_fit_that_cannot_fit_in_memory_is_refused():
    with pytest.raises(InputError, match="vfe"):
        exact(KERNEL, NOISE, np.zeros((2_000_000, 2)), np.zeros(2_000_000))
