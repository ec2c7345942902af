"""The default's choice among counts, ordered levels and a continuous target, and the turns that fit them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpbench import GPRegressor
from gpbench.core.fitting import discrete, stages
from gpbench.core.fitting.automatic import fit_in_stages
from gpbench.core.fitting.methods import METHODS
from gpbench.core.fitting.task import Task
from gpbench.core.kernels import Matern
from gpbench.core.likelihoods import NegativeBinomial, Ordinal, Poisson, Probit

RATINGS = Ordinal([1, 2, 3, 4, 5], [3, 1, 1, 4, 1], 0.2)


def simulate(truth, rows, rng):
    X = rng.uniform(-3, 3, (rows, 1))
    return X, truth.sample(np.sin(X[:, 0]), rng)


@pytest.mark.parametrize("truth", [Poisson(1.0), NegativeBinomial(2.0, 0.8), RATINGS], ids=repr)
def test_the_true_family_is_chosen_and_stays_within_its_values(truth, rng):
    X, y = simulate(truth, 300, rng)
    model = GPRegressor().fit(X, y)
    assert type(model.likelihood_) is type(truth)
    new = np.array([[-1e4], [-1.5], [1.5], [1e4]])
    predictive = model.predict_distribution(new)
    draws = np.vstack([*predictive.interval(0.99), model.sample_y(new, 50).T, predictive.rvs((50, 4), rng)])
    assert truth.allows(draws).all()
    assert_allclose(predictive.mean()[1:3], truth.mean(np.sin(new[1:3, 0])), rtol=0.35)
    assert np.isfinite(predictive.logpdf([[-1], [2.5], [60]])).all()


def test_a_trend_in_counts_is_not_exponentiated_beyond_the_data(rng):
    X = rng.uniform(-2, 2, (150, 1))
    model = GPRegressor().fit(X, rng.poisson(np.exp(X[:, 0])))
    assert isinstance(model.likelihood_, Poisson)
    near, far = model.predict([[100.0], [1000.0]])
    assert far / near == pytest.approx(10, rel=0.2)


def test_many_rows_are_judged_on_some_and_fitted_on_all(rng, monkeypatch):
    monkeypatch.setattr(stages, "WORKING_BLOCKS", 2)
    X, y = simulate(NegativeBinomial(2.0, 0.8), 600, rng)
    model = GPRegressor().fit(X, y)
    assert model.likelihood_.dispersion == pytest.approx(0.8, rel=0.3)
    assert len(model.leave_one_out()[0]) == 600


@pytest.mark.parametrize("truth", [Poisson(2.0), RATINGS], ids=repr)
def test_a_mistyped_target_changes_little(truth, rng):
    X, y = simulate(truth, 200, rng)
    clean = GPRegressor().fit(X, y)
    y[7] = 555
    model = GPRegressor().fit(X, y)
    assert model.likelihood_.discrete
    assert model.outliers_.tolist() == [7]
    assert_allclose(model.predict(X, return_std=True), clean.predict(X, return_std=True), rtol=0.15)


@pytest.mark.parametrize("others", [[3], [1, 1, 1, 2, 1, 1, 3, 1]])
def test_a_target_of_mostly_zeros_keeps_its_noise(others, rng):
    X = rng.normal(size=(150, 2))
    y = np.pad(others, (0, 150 - len(others)))
    assert GPRegressor().fit(X, y).predict_distribution(X).std().mean() == pytest.approx(y.std(), rel=0.5)


def test_rare_large_amounts_keep_their_frequency(rng):
    for _ in range(3):
        X = rng.uniform(-3, 3, (200, 2))
        y = np.pad(rng.uniform(200, 2000, 10), (0, 190))
        chances = GPRegressor().fit(X, y).predict_distribution(rng.uniform(-3, 3, (200, 2))).sf(0)
        assert np.median(chances) == pytest.approx(0.05, rel=0.6)  # two of a count of ten's sds


@pytest.mark.parametrize(
    ("settings", "scale"), [({}, 1000), ({"mean": "linear"}, 1), ({"kernel": "matern32(variance=2)"}, 1)]
)
def test_prices_and_pinned_units_pay_for_no_discrete_fit(settings, scale, rng, monkeypatch):
    monkeypatch.delattr(discrete, "first_turn")
    X, y = simulate(Poisson(8.0), 60, rng)
    assert not GPRegressor(**settings).fit(X, scale * y).likelihood_.discrete


@pytest.mark.parametrize("side", [2, 3, 5])
def test_an_addition_table_stays_continuous(side):
    X = np.indices((side, side)).reshape(2, -1).T
    model = GPRegressor().fit(X, X.sum(axis=1))
    assert not model.likelihood_.discrete
    assert model.predict([[0.5, 0.75]]) == pytest.approx(1.25, abs=0.15)


@pytest.mark.parametrize("truth", [Poisson(0.3), NegativeBinomial(3.0, 0.5), Probit(), RATINGS], ids=repr)
def test_the_turns_reach_the_peak_of_ep_s_own_evidence(truth, rng):
    X, y = simulate(truth, 150, rng)
    task = Task(Matern(2.5), truth, X, y)
    peak = METHODS["ep"].fit(task).posterior.log_evidence
    assert fit_in_stages(replace(task, solver="exact")).posterior.log_evidence == pytest.approx(peak, abs=0.1)
