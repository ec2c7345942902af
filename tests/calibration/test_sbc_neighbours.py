"""Vecchia's approximation under SBC."""

import pytest
from numpy.testing import assert_allclose

from gpbench import GPRegressor
from gpbench.calibration.sbc.methods import neighbour_method
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.kernels import Matern
from gpbench.likelihoods import Gaussian
from gpbench.sbc import GenerativeModel, assert_calibrated


def test_the_batched_form_is_the_estimator(rng):
    kernel = Matern(1.5, 0.7, 1.0)
    problem = Problem(GenerativeModel(kernel, Gaussian(0.1)), grid(2, 300, 2), rng.uniform(-2, 2, (20, 2)))
    y = rng.standard_normal((2, 300))
    belief = neighbour_method(12).infer(problem, y, rng)
    model = GPRegressor(kernel, 0.1, mean="zero", method="vecchia", n_neighbours=12, optimize=False)
    mean, variance = model.fit(problem.X, y[1]).posterior_.predict(problem.X_test)
    assert_allclose(belief.mean[1], mean, atol=1e-9)
    assert_allclose(belief.variance, variance, atol=1e-9)


@pytest.mark.parametrize("likelihood", [Gaussian(0.1), "probit"])
def test_it_can_be_named(likelihood):
    assert assert_calibrated("vecchia", likelihood=likelihood, X=grid(2, 6), replications=50).failures == 0
