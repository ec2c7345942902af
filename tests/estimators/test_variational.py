"""The decoupled, deep and implicit regressors."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import regression_data
from scipy import integrate

import gpbench as gp
from gpbench.core.variational.implicit import NetworkPrior
from gpbench.experiments.beyond.held_out import simulate, with_a_gap
from gpbench.experiments.beyond.implicit_process import se_draw
from gpbench.kernels import Fixed

X, y = regression_data(20, 3)


def test_an_extra_basis_follows_what_few_inducing_inputs_cannot(rng):
    data = simulate(lambda x: np.sin(4 * x), lambda n: rng.uniform(-5, 5, n), 200, 0.1, rng)
    few, more = (data.score(data.fit(gp.DecoupledGPRegressor("se(fixed(0.5))", 8, extra))) for extra in (0, 60))
    assert more["rmse"] < 0.5 * few["rmse"]


def test_a_deep_gp_beats_a_stationary_one_on_a_step_and_scores_its_mixture(rng):
    data = simulate(np.sign, lambda n: rng.uniform(-1, 1, n), 150, 0.05, rng)
    data = data._replace(X_test=data.X_test[:500], y_test=data.y_test[:500])
    deep = data.fit(gp.DeepGPRegressor(n_inducing=15))
    stationary = data.fit(gp.GPRegressor(likelihood="gaussian", hyperparameters="evidence"))
    assert data.score(deep)["nlpd"] < data.score(stationary)["nlpd"] - 0.2
    _, _, lower, upper = deep.predict_summary([[1.2]], level=0.8)
    grid = np.linspace(lower[0], upper[0], 401)
    assert integrate.simpson(np.exp(deep.log_density(np.full((401, 1), 1.2), grid)), x=grid) == pytest.approx(0.8, 1e-3)


def test_with_a_gp_s_sampler_an_implicit_process_nears_that_gp(rng):
    data, grid = with_a_gap(30, rng), np.linspace(-3, 3, 20)[:, None]
    truth = data.fit(gp.GPRegressor("se(1, 1)", 0.02, "zero", optimize=False)).predict_latent(grid)
    fits = (data.fit(gp.ImplicitProcessRegressor(se_draw, count, noise_variance=Fixed(0.02))) for count in (10, 1500))
    coarse, fine = (np.abs(np.subtract(fit.predict_latent(grid), truth)).max() for fit in fits)
    assert fine < min(0.07, coarse / 3)
    with pytest.raises(gp.InputError, match="each row"):
        data.fit(gp.ImplicitProcessRegressor(lambda rng: lambda X: [0.0, np.nan]))


def test_a_user_s_sampler_can_have_parameters_to_learn(rng):
    prior = NetworkPrior.drawn([3, 4], 20, rng)
    start, learned = (
        gp.ImplicitProcessRegressor(replace(prior), noise_variance=Fixed(0.05), max_steps=n) for n in (1, 20_000)
    )
    with pytest.warns(match="converge"):
        assert learned.fit(X, y).log_evidence_ > start.fit(X, y).log_evidence_ + 3
