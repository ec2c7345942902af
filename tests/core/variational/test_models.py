"""The mathematics of the decoupled, deep, implicit and fixed-mean models."""

import numpy as np
import pytest
from helpers import finite_differences, regression_data
from numpy.testing import assert_allclose

from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational import fixed_mean
from gpbench.core.variational.decoupled import Decoupled
from gpbench.core.variational.deep import Deep, DeepPosterior, deep_start
from gpbench.core.variational.implicit import Implicit, NetworkPrior
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.layer import Layer, Weights
from gpbench.core.variational.svgp import bound, train
from gpbench.kernels import Matern

X, y = regression_data(20, 3)
KERNEL = Matern(2.5, [1.0, 1.5, 2.0], 0.8)
NOISE = Gaussian(0.2)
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


def test_a_deep_gp_s_paths_agree_with_its_draws(rng):
    mapping = shaken(deep_start(X, 3, 2, 4, rng))
    weights = Weights(rng.normal(size=(4, 1)), 0.1 * np.eye(4)[None])
    posterior = DeepPosterior(mapping=mapping, weights=weights, paths=1024)
    draws = posterior.sample(X[:3], 2000, rng)
    assert posterior.components(X[:3])[0].shape == (1024, 3)
    mean, variance = posterior.predict(X[:3])
    assert_allclose((mean - draws.mean(axis=0)) / draws.std(axis=0), 0, atol=0.08)
    assert_allclose(variance, draws.var(axis=0), rtol=0.15)


def test_a_nan_score_is_not_converged(rng):
    def score(*arguments):
        return fixed_mean.regression_score(*arguments)._replace(value=np.nan)

    model = fixed_mean.FixedMean(Layer(INDUCING, Weights.centred(4, 1)), NOISE, NOISE)
    posterior, _ = fixed_mean.train_variance(model, score, X, y, y[:, None] + 0.1, 1.0, Schedule(patience=1), rng)
    assert not posterior.convergence.converged
