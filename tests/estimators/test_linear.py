"""The linear baselines."""

import numpy as np
import pytest
from helpers import regression_data
from numpy.testing import assert_allclose
from scipy import stats

import gpbench as gp

X, y = regression_data(11)
X_NEW = np.array([[0.0, 0.0], [3.0, 1.0], [4.0, 2.0]])
DEGREES = 8


def textbook_t():
    """The location and the scale matrix of new observations, from the normal equations."""
    F = np.column_stack([np.ones(len(X)), X])
    F_new = np.column_stack([np.ones(len(X_NEW)), X_NEW])
    inverse = np.linalg.inv(F.T @ F)
    coefficients = inverse @ F.T @ y
    noise = np.sum((y - F @ coefficients) ** 2) / DEGREES
    return F_new @ coefficients, noise * (np.eye(len(X_NEW)) + F_new @ inverse @ F_new.T)


def test_least_squares_predicts_student_s_t():
    model = gp.LeastSquares().fit(X, y)
    location, scale = textbook_t()
    t = stats.t(DEGREES, location, np.sqrt(scale.diagonal()))
    assert_allclose(model.predict(X_NEW, return_std=True), [t.mean(), t.std()])
    assert_allclose(model.predict_summary(X_NEW, 0.9), [t.mean(), t.std(), *t.interval(0.9)])
    assert_allclose(model.log_density(X_NEW, y[:3]), t.logpdf(y[:3]))
    assert_allclose(model.predict(X_NEW, return_cov=True)[1], scale * DEGREES / (DEGREES - 2))
    assert_allclose(model.intercept_ + X_NEW @ model.coef_, location)


def test_least_squares_draws_from_the_multivariate_t():
    location, scale = textbook_t()
    deviations = gp.LeastSquares().fit(X, y).sample_y(X_NEW, 20_000) - location[:, None]
    distances = np.sum(deviations * np.linalg.solve(scale, deviations), axis=0)
    assert stats.kstest(distances / len(X_NEW), stats.f(len(X_NEW), DEGREES).cdf).pvalue > 0.01


def test_with_two_degrees_of_freedom_there_are_intervals_but_no_variance():
    model = gp.LeastSquares().fit(X[:5], y[:5])
    _, sd, lower, upper = model.predict_summary(X_NEW)
    assert np.isinf(sd).all()
    assert np.isfinite([lower, upper]).all()
    with pytest.raises(gp.InputError, match="more rows"):
        model.predict(X_NEW, return_cov=True)
