"""One suite that every posterior passes."""

import dataclasses

import numpy as np
import pytest
from helpers import classification_data, regression_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

import gpbench as gp

X, y = regression_data(40)
TWO, THREE = (classification_data(40, classes)[1] for classes in (2, 3))
X_NEW = 1.5 * regression_data(6, seed=1)[0]
QUICK = {"n_inducing": 8, "max_steps": 30}
MODELS = {
    **{method: (gp.GPRegressor(method=method, **QUICK), y) for method in ("exact", "vfe", "fitc", "svgp")},
    "basis": (gp.GPRegressor(mean=gp.Polynomial(2)), y),
    "least squares": (gp.LeastSquares(), y),
    "linear": (gp.BayesianLinearRegression(), y),
    **{f"binary {method}": (gp.GPClassifier(method=method, **QUICK), TWO) for method in ("ep", "laplace", "svgp")},
    **{f"softmax {method}": (gp.GPClassifier(method=method, **QUICK), THREE) for method in ("laplace", "svgp")},
    "decoupled": (gp.DecoupledGPRegressor(n_mean_basis=20, **QUICK), y),
    "deep": (gp.DeepGPRegressor(**QUICK), y),
    "implicit": (gp.ImplicitProcessRegressor(max_steps=30), y),
    "fixed mean": (gp.FixedMeanRegressor(Ridge(), **QUICK), y),
    "binary fixed mean": (gp.FixedMeanClassifier(LogisticRegression(), **QUICK), TWO),
    "softmax fixed mean": (gp.FixedMeanClassifier(LogisticRegression(), **QUICK), THREE),
    "logistic": (gp.BayesianLogisticRegression(), TWO),
    **{f"linear softmax {way}": (gp.BayesianLogisticRegression(method=way), THREE) for way in ("auto", "laplace")},
}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    estimator, targets = MODELS[request.param]
    return estimator.fit(X, targets)


def test_a_row_s_prediction_does_not_depend_on_its_company(model):
    mean, variance = model.predict_latent(X_NEW)
    alone = model.predict_latent(X_NEW[2:3])
    assert variance.min() >= 0
    assert_allclose([alone[0][0], alone[1][0]], [mean[2], variance[2]], rtol=1e-7, atol=1e-9)
    assert_allclose(model.posterior_.predict_mean(X_NEW), model.posterior_.predict(X_NEW)[0], atol=1e-7)


def test_draws_have_the_predicted_moments(model):
    (mean, variance), draws = model.predict_latent(X_NEW), model.sample_latent(X_NEW, 3000)
    assert np.abs((draws.mean(axis=-1) - mean) / np.sqrt(variance)).max() < 0.12
    assert_allclose(draws.var(axis=-1), variance, rtol=0.2)


def test_observations_differ_from_latent_values_by_the_likelihood_alone(model):
    variance = model.predict_latent(X_NEW)[1]
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X_NEW)
        assert_allclose(probabilities.sum(axis=1), 1)
        assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(X_NEW)).all()
        return
    assert_allclose(model.predict(X_NEW, return_std=True)[1] ** 2, variance + model.noise_variance_)
    if hasattr(model.posterior_, "predict_joint"):
        covariance = model.predict(X_NEW, return_cov=True)[1] - model.noise_variance_ * np.eye(6)
        assert_allclose(covariance.diagonal(), variance, atol=1e-9)
        assert np.linalg.eigvalsh(covariance).min() > -1e-9
        assert_allclose(np.cov(model.sample_latent(X_NEW, 20_000)), covariance, atol=0.05 * variance.max())


def test_a_saved_model_predicts_exactly_the_same(model, tmp_path):
    if hasattr(model, "estimator"):
        with pytest.raises(gp.InputError, match="pickle"):
            model.save(tmp_path / "model")
        return
    model.save(tmp_path / "model")
    loaded = gp.load(tmp_path / "model")
    assert_array_equal(loaded.predict_latent(X_NEW), model.predict_latent(X_NEW))
    assert_array_equal(loaded.predict(X_NEW), model.predict(X_NEW))
    assert repr(loaded) == repr(model)


def test_posteriors_are_immutable_and_carry_their_record(model):
    assert model.posterior_.convergence.converged or not model.converged_
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.posterior_.log_evidence = 0
