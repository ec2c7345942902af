import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import classification_data, regression_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpbench as gp
from gpbench import GPClassifier, GPRegressor, InputError, datasets
from gpbench.core.fitting import Objective
from gpbench.core.inference.exact import exact
from gpbench.kernels import Bounded, Fixed, Matern, Periodic, SquaredExponential
from gpbench.likelihoods import Gaussian

X, y = regression_data(60)
X_NEW = regression_data(9, seed=1)[0]
LABELS = classification_data(60)[1]
ESTIMATORS = [
    GPRegressor(),
    GPRegressor(method="vfe", n_inducing=8),
    GPRegressor(likelihood="student", optimize=False),
    GPClassifier(max_steps=50, n_inducing=20),
    GPClassifier(method="laplace", optimize=False),
    gp.DecoupledGPRegressor(n_inducing=8, n_mean_basis=8, max_steps=5),
    gp.DeepGPRegressor(n_inducing=20, max_steps=30),
    gp.ImplicitProcessRegressor(n_draws=30, max_steps=20),
    gp.FixedMeanRegressor(Ridge(), n_inducing=5, max_steps=5),
    gp.FixedMeanClassifier(LogisticRegression(), n_inducing=5, max_steps=5),
    gp.LeastSquares(),
    gp.BayesianLinearRegression(),
    gp.BayesianLogisticRegression(),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_pipelines_and_searches_over_kernel_settings():
    pipeline = make_pipeline(StandardScaler(), GPRegressor(SquaredExponential(), optimize=False))
    search = GridSearchCV(pipeline, {"gpregressor__kernel__lengthscale": [0.01, 0.7, 100]}).fit(pd.DataFrame(X), y)
    assert search.best_params_ == {"gpregressor__kernel__lengthscale": 0.7}


@pytest.mark.parametrize("method", ["exact", "vfe", "svgp"])
@pytest.mark.parametrize(("factor", "shift", "a", "b"), [([1e6, 1e-6], 0, 1e5, 3e7), (1, 1.7e9, -1e-6, 0)])
def test_units_and_origins_do_not_matter(method, factor, shift, a, b):
    model = GPRegressor(method=method, n_inducing=20)
    mean, sd = model.fit(X, y).predict(X_NEW, return_std=True)
    moved = model.fit(X * factor + shift, a * y + b).predict(X_NEW * factor + shift, return_std=True)
    assert_allclose([(moved[0] - b) / a, moved[1] / abs(a)], [mean, sd], atol=1e-4 if method == "exact" else 0.02)


def test_a_classifier_ignores_units_and_label_names():
    expected = GPClassifier().fit(X, LABELS).predict_proba(X_NEW)
    for names in ([-1, 1], [1, 2], ["B", "M"], [False, True]):
        model = GPClassifier().fit(X * [1e6, 1e-6], np.array(names)[LABELS])
        assert_allclose(model.predict_proba(X_NEW * [1e6, 1e-6]), expected, atol=1e-5)
    with pytest.raises(InputError, match="one class"):
        GPClassifier().fit(X, 0 * LABELS)


def test_far_from_the_data_a_classifier_nears_the_base_rate(rng):
    inputs = rng.uniform(-10, 10, (300, 1))
    labels = np.sin(3 * inputs[:, 0]) + 0.3 * rng.standard_normal(300) > 0.8
    assert GPClassifier().fit(inputs, labels).predict_proba([[1e4]])[0, 1] == pytest.approx(labels.mean(), abs=0.07)


def test_a_fast_wiggle_is_not_taken_for_noise(rng):
    x = rng.uniform(0, 100, (400, 1))
    assert GPRegressor().fit(x, np.sin(3 * x[:, 0]) + 0.1 * rng.standard_normal(400)).noise_variance_ < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_fast_wiggle_along_one_of_many_inputs_is_found(seed):
    X = (rng := np.random.default_rng(seed)).uniform(-2, 2, (600, 12))
    y = np.sin(8 * X[:, 0]) + seed % 2 * X[:, 1] + 0.1 * rng.standard_normal(600)
    assert gp.GPRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9


@pytest.mark.parametrize("wild", [9999, 1e12])
def test_one_wild_input_does_not_flatten_the_fit(wild, rng):
    X = rng.standard_normal((500, 5))
    y, X[0, 0] = np.sin(2 * X[:, 0]) + 0.1 * rng.standard_normal(500), wild
    assert gp.GPRegressor().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9
    assert gp.GPClassifier().fit(X[:300], y[:300] > 0).score(X[300:], y[300:] > 0) > 0.85


def test_several_classes_that_depend_on_one_of_many_inputs(rng):
    X = rng.standard_normal((600, 8))
    y = np.digitize(np.sin(3 * X[:, 0]), [-0.5, 0.5])
    assert gp.GPClassifier(n_inducing=32).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


def test_the_noise_is_found_under_a_huge_trend(rng):
    x = rng.uniform(0, 3, (150, 1))
    y = (1e5 * x + np.sin(9 * x))[:, 0] + 0.1 * rng.standard_normal(150)
    assert gp.GPRegressor(mean="linear").fit(x, y).noise_variance_ == pytest.approx(0.01, rel=0.5)


@pytest.mark.parametrize(("rows", "columns"), [(5, 1), (12, 8)])
def test_least_squares_intervals_are_exact_with_few_rows(rows, columns, rng):
    def coverage():
        X, y = rng.standard_normal((rows + 20, columns)), rng.standard_normal(rows + 20)
        _, _, lower, upper = gp.LeastSquares().fit(X[:rows], y[:rows]).predict_summary(X[rows:])
        return np.mean((lower < y[rows:]) & (y[rows:] < upper))

    assert np.mean([coverage() for _ in range(300)]) == pytest.approx(0.95, abs=0.02)


def test_an_implicit_process_is_not_overconfident_with_few_rows(rng):
    X = rng.standard_normal((540, 4))
    y = np.sin(X[:, 0]) + 0.5 * X[:, 1] + 0.5 * rng.standard_normal(540)
    _, _, lower, upper = gp.ImplicitProcessRegressor().fit(X[:40], y[:40]).predict_summary(X[40:])
    assert np.mean((lower < y[40:]) & (y[40:] < upper)) > 0.85


@pytest.mark.parametrize("copies", [3, 100])
def test_copied_rows_do_not_collapse_the_noise(copies, rng):
    X = rng.standard_normal((100, 2))
    y, rows = 0.3 * X[:, 0] + rng.standard_normal(100), np.arange(100 + copies) % 100
    assert gp.GPRegressor().fit(X[rows], y[rows]).noise_variance_ == pytest.approx(1, rel=0.3)


@pytest.mark.parametrize("columns", [1, 2, 8])
def test_noise_is_not_taken_for_a_rough_function(columns):
    for seed in range(5):
        X = (rng := np.random.default_rng(seed)).standard_normal((330, columns))
        y = 0.3 * X[:, 0] + rng.standard_normal(330)
        model = gp.GPRegressor().fit(X[:30], y[:30])
        assert -model.log_density(X[30:], y[30:]).mean() < 1.9  # the truth scores 1.42


def test_a_function_without_noise_is_still_interpolated():
    x = np.linspace(0, 6, 12)[:, None]
    assert_allclose(gp.GPRegressor().fit(x, np.sin(x[:, 0])).predict(x), np.sin(x[:, 0]), atol=1e-3)


def test_a_season_on_a_large_trend_is_not_taken_for_noise():
    weeks = datasets.load("co2").dropna()[::3]
    assert GPRegressor().fit(weeks[["date"]], weeks["co2"]).noise_variance_ < 0.5


def test_length_scales_part_only_when_the_data_ask_for_that(rng):
    inputs, noise = rng.normal(size=(150, 5)), 0.1 * rng.standard_normal(150)

    def lengthscales(targets):
        return next(GPRegressor().fit(inputs, targets + noise).kernel_.leaves()).lengthscale

    one_matters = lengthscales(np.sin(2 * inputs[:, 0]))
    assert one_matters[1:].min() > 10 * one_matters[0]
    assert np.ptp(np.log(lengthscales(np.linalg.norm(inputs, axis=1)))) < 0.5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("convert", [np.float32, np.int32, np.ndarray.tolist, pd.DataFrame])
def test_types_and_shapes(convert):
    whole = np.round(25_000 * X)
    expected = GPRegressor("se + linear").fit(whole, y).predict(whole)
    assert_allclose(GPRegressor("se + linear").fit(convert(whole), y[:, None]).predict(convert(whole)), expected)


@pytest.mark.parametrize(
    "model", [GPRegressor(), GPRegressor(method="vfe", n_inducing=5), gp.BayesianLinearRegression()]
)
def test_when_nothing_varies(model):
    for rows in (1, 20):
        mean, sd = model.fit(X[:rows], np.full(rows, 0.1)).predict(X_NEW, return_std=True)
        assert_allclose(mean, 0.1)
        assert np.isfinite(sd).all()


@pytest.mark.parametrize("kernel", [None, Matern(), Matern(units="sd")])
def test_a_constant_column_changes_nothing(kernel):
    def padded(inputs):
        return np.column_stack([inputs, np.full(len(inputs), 0.1)])

    expected = GPRegressor(kernel).fit(X[:20], y[:20]).predict(X_NEW)
    assert_allclose(GPRegressor(kernel).fit(padded(X[:20]), y[:20]).predict(padded(X_NEW)), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["exact", "vfe"])
def test_refits_are_fresh_and_restarts_never_lose(method):
    model = GPRegressor(Periodic(), method=method, n_inducing=10)
    fresh = clone(model).fit(X, y)
    assert_array_equal(model.fit(X_NEW, y[:9]).fit(X, y).predict(X_NEW), fresh.predict(X_NEW))
    assert model.set_params(n_restarts=3).fit(X, y).log_evidence_ >= fresh.log_evidence_


def test_known_noise_matches_scikit_learn_and_follows_the_folds(rng):
    noise = rng.uniform(0.01, 0.5, len(y))
    ours = GPRegressor(SquaredExponential(1.0, 1.0), mean="zero", optimize=False)
    theirs = GaussianProcessRegressor(RBF(1.0), alpha=noise, optimizer=None).fit(X, y)
    mine = ours.fit(X, y, noise_variance=noise).predict(X_NEW, return_std=True, noise_variance=0)
    assert_allclose(mine, theirs.predict(X_NEW, return_std=True))
    assert cross_val_score(GPRegressor(), X, y, params={"noise_variance": noise / 10}).mean() > 0.9


def test_dates_named_columns_and_constraints():
    table = pd.DataFrame({"noise": X[:, 0], "day": pd.date_range("2020-01-01", periods=60, tz="Europe/Rome")})
    kernel = Periodic(Bounded(None, 0.5, 0.8), period=Fixed(7), columns=["day"])
    model = GPRegressor(kernel, Fixed(0.01)).fit(table[:40], np.sin(2 * np.pi * np.arange(40) / 7))
    assert_allclose(model.predict(table), np.sin(2 * np.pi * np.arange(60) / 7), atol=0.02)
    assert (model.kernel_.period, model.kernel_.lengthscale, model.noise_variance_) == pytest.approx((7, 0.8, 0.01))
    assert "period=Fixed(7)" in model.summary()


def test_stopping_early_says_so():
    with pytest.warns(ConvergenceWarning, match="max_steps"):
        assert not GPClassifier(method="svgp", max_steps=3).fit(X, LABELS).converged_


def test_memory_is_linear_in_test_points_and_free_of_the_input_count(rng):
    many, wide = rng.normal(size=(1_000_000, 2)), rng.normal(size=(1000, 9))
    model = GPRegressor(likelihood="gaussian", hyperparameters="evidence").fit(X[:5], y[:5])
    tracemalloc.start()
    model.predict(many, return_std=True)
    assert tracemalloc.get_traced_memory()[1] < 4 * many.nbytes
    tracemalloc.reset_peak()
    objective = Objective(exact, Matern(ard=True).initialised(wide, 1.0), Gaussian(0.1), wide, wide[:, 0])
    objective(objective.start)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * 1000**2
    with pytest.raises(InputError, match="vfe"):
        GPRegressor(method="exact").fit(many, many[:, 0])
