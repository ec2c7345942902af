"""Decoupled, deep, implicit and fixed-mean models."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import classification_data, finite_differences, regression_data
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import gpbench as gp
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.hamiltonian import hamiltonian
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational import fixed_mean
from gpbench.core.variational.decoupled import Decoupled
from gpbench.core.variational.deep import Deep, deep_start
from gpbench.core.variational.implicit import Implicit, NetworkPrior
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.layer import Layer, Weights
from gpbench.core.variational.svgp import bound, train
from gpbench.experiments.beyond.held_out import simulate, with_a_gap
from gpbench.experiments.beyond.implicit_process import se_draw
from gpbench.kernels import Fixed, Matern

X, y = regression_data(20, 3)
KERNEL, NOISE = Matern(2.5, [1.0, 1.5, 2.0], 0.8), Gaussian(0.2)
INDUCING = Inducing(KERNEL, X[:4] + 0.1, np.ones(3))
CENTRES = regression_data(70, 3, seed=1)[0]


def shaken(mapping):
    return mapping.with_theta(mapping.theta + 0.2 * np.random.default_rng(1).standard_normal(len(mapping.theta)))


@pytest.mark.parametrize(
    "mapping",
    [
        Decoupled(INDUCING, CENTRES[:9], np.zeros(9), 2.0),
        Decoupled(INDUCING, CENTRES, np.zeros(70)),
        deep_start(X, 2, 3, 4, np.random.default_rng(0)),
        deep_start(X, 4, 2, 4, np.random.default_rng(0)),
        Implicit(NetworkPrior.drawn([3, 5, 2], 4, np.random.default_rng(0))),
    ],
    ids=["decoupled", "decoupled, probed", "two layers", "four narrow layers", "implicit"],
)
def test_gradients(mapping, rng):
    mapping, weights = shaken(mapping), Weights(rng.normal(size=(4, 1)), np.tril(rng.uniform(0.1, 0.5, (1, 4, 4))))

    def at(theta):
        return bound(mapping.with_theta(theta), weights, NOISE, X, y, 2.0, np.random.default_rng(0))

    expected = finite_differences(lambda theta: at(theta).value, mapping.theta)
    assert_allclose(at(mapping.theta).gradient[:-1], expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("outputs", [1, 3])
def test_fixed_mean_gradients(outputs, rng):
    score = fixed_mean.regression_score if outputs == 1 else fixed_mean.classification_score
    targets, given = y if outputs == 1 else rng.integers(3, size=20), rng.normal(size=(20, outputs))
    model = shaken(
        fixed_mean.FixedMean(Layer(INDUCING, Weights(np.zeros((4, outputs)), np.eye(4)[None])), NOISE, NOISE)
    )

    def at(theta):
        return model.with_theta(theta).objective(score, X, targets, given, 2.0)

    assert_allclose(at(model.theta)[1], finite_differences(lambda t: at(t)[0], model.theta), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("mapping", [Decoupled(INDUCING, X[:0], np.zeros(0)), Deep.of([], INDUCING, np.eye(3))])
def test_no_extra_basis_and_one_layer_are_svgp(mapping):
    ours, svgp = (train(m, NOISE, X, y, Schedule(8, 40), np.random.default_rng(0)) for m in (mapping, INDUCING))
    assert_allclose(ours.mapping.theta, svgp.mapping.theta, rtol=1e-6)
    assert ours.bound == pytest.approx(svgp.bound)


def test_the_decoupled_penalty_is_the_dense_one_and_its_estimate_is_unbiased(rng):
    mapping, Z = Decoupled(INDUCING, CENTRES, rng.normal(size=70)), INDUCING.Z
    left_out = KERNEL(CENTRES) - KERNEL(CENTRES, Z) @ np.linalg.solve(KERNEL(Z), KERNEL(Z, CENTRES))
    dense = mapping.coefficients @ left_out @ mapping.coefficients / 2
    assert mapping.divergence == pytest.approx(dense)
    assert np.mean([mapping.features(X, rng)[0].penalty for _ in range(500)]) == pytest.approx(dense, rel=0.03)


def test_an_extra_basis_follows_what_few_inducing_inputs_cannot(rng):
    data = simulate(lambda x: np.sin(4 * x), lambda n: rng.uniform(-5, 5, n), 200, 0.1, rng)
    few, more = (data.score(data.fit(gp.DecoupledGPRegressor("se(fixed(0.5))", 8, extra))) for extra in (0, 60))
    assert more["rmse"] < 0.5 * few["rmse"]


def test_a_deep_gp_beats_a_stationary_one_on_a_step_and_scores_its_mixture(rng):
    data = simulate(np.sign, lambda n: rng.uniform(-1, 1, n), 150, 0.05, rng)
    data = data._replace(X_test=data.X_test[:500], y_test=data.y_test[:500])
    deep = data.fit(gp.DeepGPRegressor(n_inducing=15))
    assert data.score(deep)["nlpd"] < data.score(data.fit(gp.GPRegressor()))["nlpd"] - 0.2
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


def test_a_fixed_mean_changes_no_prediction_and_is_not_fooled_by_memorised_rows(rng):
    data = with_a_gap(300, rng)
    tree = DecisionTreeRegressor(min_samples_leaf=2).fit(data.X, data.y)
    honest, fooled = (data.fit(gp.FixedMeanRegressor(tree, held_out)) for held_out in (False, True))
    assert_array_equal(honest.predict(data.X_test, return_std=True)[0], tree.predict(data.X_test))
    assert data.score(fooled)["coverage_95"] < 0.85 < 0.92 < data.score(honest)["coverage_95"] < 0.985
    inside, gap = honest.predict([[2.0], [0.0]], return_std=True)[1]
    assert gap > 1.5 * inside
    with pytest.raises(gp.InputError, match="held_out=True"):
        data.fit(gp.FixedMeanRegressor(FrozenEstimator(tree)))


@pytest.mark.parametrize("model", [RandomForestClassifier(10, random_state=0), LinearSVC(), LogisticRegression()])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fixed_mean_classifier_keeps_the_labels_and_gives_useful_probabilities(model, classes):
    inputs, labels = classification_data(700, classes)
    names = np.array(list("cab"))[labels]
    wrapped = gp.FixedMeanClassifier(model.fit(inputs[:200], names[:200]), n_inducing=10).fit(inputs[:200], names[:200])
    probabilities = wrapped.predict_proba(inputs[200:])
    assert_array_equal(wrapped.classes_[probabilities.argmax(axis=1)], model.predict(inputs[200:]))
    assert log_loss(names[200:], probabilities) < np.log(classes)


def test_hamiltonian_monte_carlo_finds_a_correlated_gaussian(rng):
    covariance = np.array([[2.0, 0.9], [0.9, 0.5]])
    precision = np.linalg.inv(covariance)
    draws, _ = hamiltonian(
        lambda w: (-0.5 * np.sum(w @ precision * w, 1), -w @ precision), np.ones((20, 2)), 300, 8, rng
    )
    assert_allclose(np.cov(draws.reshape(-1, 2).T), covariance, rtol=0.1)
