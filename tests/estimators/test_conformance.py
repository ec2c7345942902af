"""One suite that every estimator passes."""

import dataclasses
import functools

import numpy as np
import pytest
from helpers import classification_data, regression_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression, Ridge

import gpbench as gp
from gpbench.core.likelihoods.flexible import Flexible

X, y = regression_data(40)
TWO, THREE = (classification_data(40, classes)[1] for classes in (2, 3))
X_NEW = 1.5 * regression_data(6, seed=1)[0]
COUNTS = np.random.default_rng(0).poisson(3 * np.exp(y))
VARYING = y + np.exp(1.5 * X[:, 1] - 2) * np.random.default_rng(1).standard_normal(40)
QUICK = {"n_inducing": 8, "max_steps": 30}
MODELS = {
    **{method: (gp.GPRegressor(method=method, **QUICK), y) for method in ("exact", "vfe", "fitc", "svgp")},
    **{
        f"{likelihood} {method}": (gp.GPRegressor(method=method, likelihood=likelihood, **QUICK), targets)
        for likelihood, targets in [("student", y), ("poisson", COUNTS)]
        for method in ("laplace", "svgp")
    },
    "vecchia": (gp.GPRegressor(method="vecchia", n_neighbours=8), y),
    "vecchia with a mean": (gp.GPRegressor(method="vecchia", mean="linear", n_neighbours=8), y),
    "student vecchia": (gp.GPRegressor(method="vecchia", likelihood="student", n_neighbours=16), y),
    "poisson vecchia": (gp.GPRegressor(method="vecchia", likelihood="poisson", n_neighbours=16), COUNTS),
    "binary vecchia": (gp.GPClassifier(method="vecchia", n_neighbours=16), TWO),
    "skewed": (gp.GPRegressor(), np.exp(2 * y)),
    "varying noise": (gp.GPRegressor(), VARYING),
    "poisson ep": (gp.GPRegressor(method="ep", likelihood="poisson"), COUNTS),
    "basis": (gp.GPRegressor(mean=gp.Polynomial(2)), y),
    "least squares": (gp.LeastSquares(), y),
    "least squares on few rows": (gp.LeastSquares(), y[:12]),
    "linear": (gp.BayesianLinearRegression(), y),
    **{f"binary {method}": (gp.GPClassifier(method=method, **QUICK), TWO) for method in ("ep", "laplace", "svgp")},
    **{f"softmax {method}": (gp.GPClassifier(method=method, **QUICK), THREE) for method in ("laplace", "svgp")},
    "binary": (gp.GPClassifier(), TWO),
    "several classes": (gp.GPClassifier(), THREE.astype(str)),
    "ordered classes": (gp.GPClassifier(), np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))),
    "a kernel for each class": (gp.GPClassifier(["se", "matern32", "linear"]), THREE),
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


@functools.cache
def fitted(name):
    estimator, targets = MODELS[name]
    return estimator.fit(X[: len(targets)], targets)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return fitted(request.param)


@pytest.fixture(scope="module", params=[name for name, (each, _) in MODELS.items() if is_regressor(each)])
def regressor(request):
    return fitted(request.param)


@pytest.fixture(scope="module", params=[name for name, (each, _) in MODELS.items() if is_classifier(each)])
def classifier(request):
    return fitted(request.param)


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


def test_the_likeliest_class_is_the_one_predicted(classifier):
    probabilities = classifier.predict_proba(X_NEW)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(classifier.classes_[probabilities.argmax(axis=1)], classifier.predict(X_NEW))


def test_every_method_answers_from_the_distribution(regressor):
    distribution = regressor.predict_distribution(X_NEW)
    mean, sd = distribution.mean(), distribution.std()
    lower, upper = distribution.interval(0.8)
    assert_allclose(regressor.predict(X_NEW), mean, atol=1e-7)
    assert_allclose(regressor.predict(X_NEW, return_std=True), [mean, sd])
    assert_allclose(regressor.predict_summary(X_NEW, 0.8), [mean, sd, lower, upper])
    assert_allclose(regressor.log_density(X_NEW, upper), distribution.logpdf(upper))
    latent_mean, latent_variance = regressor.predict_latent(X_NEW)
    if isinstance(regressor.likelihood_, Flexible):  # its noise has no one variance, and its function is the median
        assert np.all(latent_variance < sd**2)
        return
    noise = mean if distribution.discrete else regressor.noise_variance_
    spare_rows = getattr(regressor, "degrees_of_freedom_", np.inf)  # least squares is also unsure of its noise
    assert_allclose(
        [latent_mean, (latent_variance + noise) / (1 - 2 / spare_rows)], [mean, sd**2], rtol=1e-3, atol=1e-9
    )


def test_the_density_has_the_distribution_s_moments_and_intervals(regressor):
    distribution = regressor.predict_distribution(X_NEW)
    mean, sd = distribution.mean(), distribution.std()
    if distribution.discrete:
        grid = np.arange(distribution.ppf(1 - 1e-8).max())[:, None]
        masses = distribution.pdf(grid)
    else:
        grid = mean + sd * np.sinh(np.linspace(-9, 9, 6001))[:, None]
        masses = distribution.pdf(grid) * np.gradient(grid, axis=0)
    assert_allclose(masses.sum(axis=0), 1, atol=1e-4)
    assert_allclose((np.sum(masses * grid, axis=0) - mean) / sd, 0, atol=1e-3)
    assert_allclose(np.sum(masses * (grid - mean) ** 2, axis=0), sd**2, rtol=0.02)
    for share, end in zip([0.05, 0.95], distribution.interval(0.9)):
        assert np.all(np.sum(masses * (grid < end), axis=0) < share + 0.002)
        assert np.all(np.sum(masses * (grid <= end), axis=0) > share - 0.002)


def test_both_kinds_of_draws_follow_the_distribution(regressor):
    distribution = regressor.predict_distribution(X_NEW)
    count = 2000 if isinstance(regressor, gp.DeepGPRegressor) else 20_000
    for draws in (regressor.sample_y(X_NEW, count).T, distribution.rvs((count, 6), 0)):
        for share in (0.02, 0.5, 0.9):
            end = distribution.ppf(share)
            expected = distribution.cdf(end)
            errors = (np.mean(draws <= end, axis=0) - expected) / np.sqrt(expected * (1 - expected) / count)
            assert np.abs(errors).max() < 4.5


def test_the_covariance_is_that_of_joint_draws(regressor):
    if isinstance(regressor, gp.DeepGPRegressor):
        with pytest.raises(gp.InputError, match="sample_y"):
            regressor.predict(X_NEW, return_cov=True)
        return
    sd = regressor.predict(X_NEW, return_std=True)[1]
    covariance = regressor.predict(X_NEW, return_cov=True)[1]
    assert_allclose(covariance.diagonal(), sd**2)
    assert np.linalg.eigvalsh(covariance).min() > 0
    assert_allclose((np.cov(regressor.sample_y(X_NEW, 100_000)) - covariance) / np.outer(sd, sd), 0, atol=0.06)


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


def test_posteriors_are_immutable(model):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.posterior_.log_evidence = 0


@pytest.mark.parametrize("name", MODELS)
def test_a_model_says_whether_it_converged(name):
    """Thirty steps are too few for any stochastic training, and nothing else stops short on these data."""
    stochastic = any(word in name for word in ("svgp", "decoupled", "deep", "implicit", "fixed mean"))
    assert fitted(name).converged_ is not stochastic
