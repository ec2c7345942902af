"""`GPRegressor(likelihood=...)` as a user meets it."""

import joblib
import numpy as np
import pytest
from helpers import regression_data
from numpy.testing import assert_allclose

from gpbench import GPRegressor, InputError
from gpbench.likelihoods import StudentT

X, y = regression_data(100)
X_NEW, Y_NEW = regression_data(50, seed=1)


@pytest.mark.parametrize("method", ["laplace", "svgp"])
def test_heavy_tails_ignore_a_wild_target(method):
    wild = np.append(y[:-1], 1000.0)
    clean = GPRegressor(likelihood="gaussian").fit(X[:-1], y[:-1])
    robust = GPRegressor(likelihood="student", method=method, n_inducing=40).fit(X, wild)
    assert_allclose(robust.predict(X_NEW), clean.predict(X_NEW), atol=0.15)


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0.0), (1e6, 1e9)])
def test_heavy_tails_ignore_units(factor, shift):
    model = GPRegressor(likelihood="student")
    expected = model.fit(X, y).predict(X_NEW)
    assert_allclose((model.fit(X, factor * y + shift).predict(X_NEW) - shift) / factor, expected, atol=1e-3)


@pytest.mark.parametrize("method", ["ep", "laplace", "svgp"])
@pytest.mark.parametrize("level", [5.0, 5000.0])
def test_a_count_s_rate_is_recovered(method, level, rng):
    def rate(inputs):
        return level * np.exp(np.sin(2 * inputs[:, 0]))

    model = GPRegressor(likelihood="poisson", method=method, n_inducing=40).fit(X[:, :1], rng.poisson(rate(X)))
    mean, variance = model.predict_latent(X_NEW[:, :1])
    assert np.abs((mean - rate(X_NEW)) / np.sqrt(variance)).max() < 3.5
    assert np.mean(variance / mean) < 1  # it knows more than one count would tell


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (GPRegressor(likelihood="poisson"), "can't give y"),
        (GPRegressor(likelihood="poisson", noise_variance=1.0), "no noise_variance"),
        (GPRegressor(likelihood="studnet"), "Did you mean 'student'"),
        (GPRegressor(likelihood=StudentT(), method="ep"), "Use 'laplace'"),
        (GPRegressor(hyperparameters="evidense"), "Did you mean 'evidence'"),
    ],
)
def test_settings_that_do_not_suit_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_memory_mapped_model_is_only_read(mode, tmp_path):
    model = GPRegressor(likelihood="gaussian", hyperparameters="evidence").fit(X, y)
    joblib.dump(model, tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    mapped = joblib.load(tmp_path / "model", mmap_mode=mode)
    assert_allclose(mapped.leave_one_out(), model.leave_one_out())
    assert_allclose(mapped.posterior_.evidence_gradient(), model.posterior_.evidence_gradient())
    assert_allclose(mapped.predict(X_NEW, return_std=True), model.predict(X_NEW, return_std=True))
    assert (tmp_path / "model").read_bytes() == before
