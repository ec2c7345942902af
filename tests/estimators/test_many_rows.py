"""`method="vecchia"`, and what "auto" does when rows are many."""

import numpy as np
import pytest
from helpers import classification_data, regression_data
from numpy.testing import assert_allclose
from scipy import stats

from gpbench import GPClassifier, GPRegressor
from gpbench.core.fitting.solvers import NEIGHBOURS
from gpbench.core.fitting.stages import DENSE_ROWS
from gpbench.kernels import Matern

X, y = regression_data(60)
X_NEW = regression_data(9, seed=1)[0]
LIMITS = [DENSE_ROWS, 2 * NEIGHBOURS[-1]]


def waves(rows, rng):
    inputs = rng.random((rows, 2))
    return inputs, np.sin(20 * inputs[:, 0]) * np.sin(20 * inputs[:, 1])


@pytest.mark.parametrize(
    ("kind", "settings", "targets"),
    [
        (GPClassifier, {}, classification_data(60)[1]),
        (GPRegressor, {"likelihood": "poisson"}, np.random.default_rng(0).poisson(3 * np.exp(y))),
    ],
)
def test_with_every_row_as_a_neighbour_labels_and_counts_get_ep(kind, settings, targets):
    settings = settings | {"kernel": "matern32", "hyperparameters": "evidence"}
    ours = kind(method="vecchia", n_neighbours=60, **settings).fit(X, targets)
    truth = kind(method="ep", **settings).fit(X, targets)
    assert ours.log_evidence_ == pytest.approx(truth.log_evidence_, abs=0.5)  # the rounds stop near the peak
    ours.set_params(kernel=truth.kernel_, optimize=False).fit(X, targets)
    assert ours.log_evidence_ == pytest.approx(truth.log_evidence_, abs=1e-4)
    assert_allclose(ours.predict_latent(X_NEW), truth.predict_latent(X_NEW), rtol=1e-3, atol=1e-3)


def test_known_noise_and_a_linear_mean(rng):
    noise = rng.uniform(0.01, 0.5, 60)
    ours, truth = (
        GPRegressor(Matern(1.5, 1.0, 1.0), mean="linear", method=method, optimize=False).fit(X, y, noise_variance=noise)
        for method in ("vecchia", "exact")
    )
    assert_allclose(ours.predict(5 * X_NEW, return_std=True), truth.predict(5 * X_NEW, return_std=True))


def test_heavy_tails_on_many_rows(rng):
    inputs, f = waves(2500, rng)
    targets = f + 0.1 * rng.standard_t(3, 2500)
    targets[:5] = 300
    model = GPRegressor(likelihood="student", method="vecchia").fit(inputs[:2000], targets[:2000])
    mean, variance = model.predict_latent(inputs[2000:])
    assert np.std(mean - f[2000:]) < 0.1
    assert np.mean(np.abs(mean - f[2000:]) < 1.96 * np.sqrt(variance)) > 0.9


def test_hundreds_of_cycles_are_not_taken_for_noise(rng):
    x = rng.uniform(0, 300, (2300, 1))
    targets = np.sin(2 * np.pi * x[:, 0]) + 0.1 * rng.standard_normal(2300)
    model = GPRegressor().fit(x[:2000], targets[:2000])
    assert model.noise_variance_ == pytest.approx(0.01, rel=0.3)
    assert model.score(x[2000:], targets[2000:]) > 0.8


def test_a_long_series_beats_joining_the_dots(rng):
    t = rng.permutation(9000).astype(float)
    targets = 4 * np.sin(2 * np.pi * t / 48) + 3 * np.sin(t / 900) + 0.2 * rng.standard_normal(9000)
    order = np.argsort(t[400:])
    joined = np.interp(t[:400], t[400:][order], targets[400:][order])
    model = GPRegressor().fit(t[400:, None], targets[400:])
    assert np.std(model.predict(t[:400, None]) - targets[:400]) < np.std(joined - targets[:400])


@pytest.mark.parametrize("limit", LIMITS)
def test_one_more_row_changes_little(limit, rng):
    inputs, f = waves(limit + 2001, rng)
    targets = f + 0.1 * rng.standard_normal(len(f))
    labels = rng.random(len(f)) < stats.norm.cdf(3 * f)
    test = slice(-2000, None)
    losses = []
    for rows in (limit, limit + 1):
        density = GPRegressor().fit(inputs[:rows], targets[:rows]).log_density(inputs[test], targets[test])
        chances = GPClassifier().fit(inputs[:rows], labels[:rows]).predict_proba(inputs[test])
        losses.append([density.mean(), np.log(chances[np.arange(2000), labels[test].astype(int)]).mean()])
    assert_allclose(losses[1], losses[0], atol=0.05)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_the_smoothness_is_chosen(nu, rng):
    x = rng.uniform(0, 100, (1500, 1))
    targets = np.linalg.cholesky(Matern(nu, 1.0, 1.0)(x) + 1e-4 * np.eye(1500)) @ rng.standard_normal(1500)
    assert next(GPRegressor(likelihood="gaussian").fit(x, targets).kernel_.leaves()).nu == nu


def test_a_smooth_function_under_much_noise_gets_inducing_inputs(rng):
    inputs = rng.uniform(-1, 1, (12_000, 5))
    f = np.sin(inputs.sum(axis=1))
    model = GPRegressor(likelihood="gaussian").fit(inputs, f + rng.standard_normal(12_000))
    assert model.method_ == "vfe"
    assert np.std(model.predict(inputs) - f) < 0.12
