import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpbench
from gpbench import GPClassifier, GPRegressor, datasets
from gpbench.core.fitting.patches import agreement, missed_patches
from gpbench.core.fitting.periodogram import Periodogram
from gpbench.core.fitting.seasons import likely_seasons
from gpbench.core.fitting.task import Task
from gpbench.core.inference.posterior import Residuals
from gpbench.core.kernels import Matern, Periodic
from gpbench.core.likelihoods import Gaussian


def periods(model):
    return sorted(leaf.period for leaf in model.kernel_.leaves() if isinstance(leaf, Periodic))


def rmse(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


def test_the_periodogram_is_schusters_sum(rng):
    times = rng.choice(200, 150, replace=False).astype(float)
    values = rng.normal(size=150)
    found = Periodogram.of(times, values)
    waves = np.exp(-2j * np.pi * np.outer(found.frequencies, times))
    assert_allclose(found.power, np.abs(waves @ (values - values.mean())) ** 2, atol=1e-8)


@pytest.mark.parametrize("even", [True, False])
@pytest.mark.parametrize("kernel", ["periodic", *(f"periodic(period={start})" for start in (9.5, 10.5, 11, 40))])
def test_a_free_period_is_found_from_any_start(kernel, even, rng):
    x = np.arange(150.0) if even else rng.uniform(0, 150, 150)
    y = np.sin(2 * np.pi * x / 10) + 0.2 * rng.normal(size=150)
    assert periods(GPRegressor(kernel).fit(x[:, None], y)) == pytest.approx([10], rel=0.005)


@pytest.mark.parametrize("edges", [[0], [-0.5, 0.5]])
def test_a_classifier_finds_a_free_period(edges, rng):
    x = np.arange(120.0)
    labels = np.digitize(np.sin(x) + 0.2 * rng.normal(size=120), edges)
    assert periods(GPClassifier("periodic").fit(x[:, None], labels)) == pytest.approx([2 * np.pi], rel=0.005)


def test_a_start_chooses_among_aliases(rng):
    x = np.arange(100.0)
    y = np.sin(2 * np.pi * x / 10) + 0.2 * rng.normal(size=100)
    assert periods(GPRegressor("periodic(period=0.909)").fit(x[:, None], y)) == pytest.approx([1 / 1.1], rel=0.005)


@pytest.mark.parametrize("kernel", ["periodic", None])
def test_a_strong_harmonic_is_not_taken_for_the_period(kernel, rng):
    x = np.arange(200.0)
    y = 0.4 * np.sin(2 * np.pi * x / 17) + np.sin(4 * np.pi * x / 17) + 0.2 * rng.normal(size=200)
    assert periods(GPRegressor(kernel).fit(x[:, None], y)) == pytest.approx([17], rel=0.005)


@pytest.mark.parametrize("kernel", ["se + se * periodic(period=fixed(365.25)) + matern32", None])
def test_co2_is_forecast_with_its_season(kernel):
    table = datasets.load("co2").dropna()
    seen = table[table["date"].between("1988-08-01", "2000-01-31")]
    later = table[table["date"] > "2000-01-31"]
    model = GPRegressor(kernel).fit(seen[["date"]], seen["co2"])
    assert periods(model) == [365.25]
    assert rmse(model, later[["date"]], later["co2"]) < 1  # the season alone has an sd of 2


def test_hours_show_the_day_and_the_week_and_are_stored(rng, tmp_path):
    hours = np.arange(0, 1500, 3)
    X = pd.DataFrame({"time": pd.Timestamp("2020-01-06") + pd.to_timedelta(hours, "h")})
    truth = np.sin(2 * np.pi * hours / 24) + np.sin(2 * np.pi * hours / 168)
    model = GPRegressor().fit(X[:400], truth[:400] + 0.3 * rng.normal(size=400))
    assert periods(model) == [1, 7]
    assert rmse(model, X[400:], truth[400:]) < 0.15  # half the noise
    model.save(tmp_path / "model.gp")
    assert_allclose(gpbench.load(tmp_path / "model.gp").predict(X), model.predict(X))


def test_a_season_is_found_on_one_uneven_input_of_several(rng):
    X = rng.uniform(0, 100, (250, 3))
    y = np.sin(X[:, 1]) + 3 * np.sin(X[:, 0] / 20) + 0.2 * rng.normal(size=250)
    assert periods(GPRegressor().fit(X, y)) == pytest.approx([2 * np.pi], rel=0.005)


@pytest.mark.parametrize("wanders", [False, True])
def test_noise_has_no_season(wanders, rng):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=120)})
    for noise in rng.normal(size=(8, 120)):
        assert periods(GPRegressor(likelihood="gaussian").fit(X, noise.cumsum() if wanders else noise)) == []


def test_noise_seldom_costs_a_try(rng):
    X = rng.random((200, 3))
    draws = rng.normal(size=(100, 200))
    tries = [likely_seasons(Task(Matern(), Gaussian(), X, y), y, Residuals(X, y), [0, 1, 2]) for y in draws]
    assert sum(map(bool, tries)) <= 6
    assert not any(missed_patches(Residuals(X, y), [0, 1, 2]) for y in draws)


def test_agreement_is_a_sum_over_pairs(rng):
    cells = rng.integers(5, size=30)
    errors = rng.normal(size=30)
    products = np.outer(errors, errors)[np.triu(cells[:, None] == cells, 1)]
    assert agreement(cells, errors) == pytest.approx(products.sum() / np.linalg.norm(products))


def test_structure_in_a_pair_of_inputs_is_found(rng):
    month = rng.integers(12, size=4500)
    day = rng.integers(30, size=4500)
    X = np.column_stack([month, day, rng.normal(size=(4500, 5))])
    effects = rng.normal(size=(12, 30))
    effects -= effects.mean(axis=0)
    effects -= effects.mean(axis=1, keepdims=True)
    truth = 3 * X[:, 2] + X[:, 3] + effects[month, day]
    model = GPRegressor(likelihood="gaussian").fit(X[:4000], truth[:4000] + rng.normal(size=4000))
    assert rmse(model, X[4000:], truth[4000:]) < 0.5  # eleven rows a date allow 0.29, and missing the dates gives 0.95
