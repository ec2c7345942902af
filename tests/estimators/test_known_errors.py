"""Known errors on each row, with further noise still learned."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpbench as gp
from gpbench.kernels import Fixed, SquaredExponential

rng = np.random.default_rng(0)
X = rng.uniform(-3, 3, (400, 1))
KNOWN = rng.choice([0.05, 1.0], 400) ** 2
y = np.sin(X[:, 0]) + rng.normal(0, np.sqrt(KNOWN + 0.2**2))


@pytest.mark.parametrize("method", ["exact", "vfe"])
def test_the_noise_beyond_the_known_errors_is_learned(method):
    model = gp.GPRegressor(method=method, n_inducing=15).fit(X, y, measurement_variance=KNOWN)
    assert np.sqrt(model.likelihood_.noise_variance) == pytest.approx(0.2, abs=0.03)  # three standard errors


def test_new_rows_are_predicted_with_their_own_errors():
    model = gp.GPRegressor(SquaredExponential(1.0, 1.0), Fixed(0.04), mean="zero", optimize=False)
    model.fit(X[:30], y[:30], measurement_variance=KNOWN[:30])
    joint = np.exp(-0.5 * (X[:31] - X[:31].T) ** 2) + np.diag(KNOWN[:31] + 0.04)
    all_rows = stats.multivariate_normal(cov=joint).logpdf(y[:31])
    training_rows = stats.multivariate_normal(cov=joint[:30, :30]).logpdf(y[:30])
    assert_allclose(model.predict_distribution(X[30:31], KNOWN[30:31]).logpdf(y[30:31]), all_rows - training_rows)


@pytest.mark.parametrize(
    ("settings", "keywords", "message"),
    [
        ({"likelihood": "student"}, {"measurement_variance": KNOWN}, "normal noise"),
        ({}, {"measurement_variance": KNOWN, "noise_variance": KNOWN}, "not both"),
        ({}, {"measurement_variance": KNOWN[:5]}, "one for each row"),
        ({}, {"measurement_variance": -KNOWN}, "at least 0"),
    ],
)
def test_errors_that_can_t_be_used_are_refused(settings, keywords, message):
    with pytest.raises(gp.InputError, match=message):
        gp.GPRegressor(**settings).fit(X, y, **keywords)


def test_errors_are_not_added_to_a_noise_that_includes_them():
    with pytest.raises(gp.InputError, match="already includes"):
        gp.LeastSquares().fit(X, y).predict_distribution(X, KNOWN)
