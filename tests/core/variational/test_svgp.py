"""The variational trainer, under every kind of likelihood."""

import numpy as np
import pytest
from helpers import classification_data, finite_differences, regression_data
from numpy.testing import assert_allclose

from gpbench.core.inference.ep import ep
from gpbench.core.inference.exact import exact
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.kernels import Linear, Matern
from gpbench.core.likelihoods import Gaussian, Logit, Poisson, Probit, Softmax, StudentT
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational.inducing import Inducing, movable
from gpbench.core.variational.layer import Weights
from gpbench.core.variational.sparse import vfe
from gpbench.core.variational.svgp import Trainer, bound, sparse_posterior, train

X, y = regression_data()
X_NEW = regression_data(7, seed=1)[0]
KERNEL = Matern(2.5, [0.9, 1.7], 1.4) + Linear(0.2, 0.1)
INDUCING = Inducing(KERNEL, X_NEW + 0.1, units=np.array([1.0, 2.0]))
COUNTS = np.random.default_rng(0).poisson(3 * np.exp(y)).astype(float)
KNOWN = np.linspace(0.01, 0.5, len(y))
ONLY_Q = Schedule(max_steps=0)


@pytest.mark.parametrize(
    ("likelihood", "targets", "tolerance"),
    [
        (Gaussian(0.05), y, 1e-6),
        (Gaussian(0.05, known=KNOWN), y, 1e-6),
        (Poisson(3.0), COUNTS, 1e-5),
        (StudentT(4.0, 5.0), y, 1e-3),
        (Probit(), classification_data()[1], 1e-4),
        (Logit(), classification_data()[1], 1e-4),
        (Softmax(3, draws=4000), classification_data(classes=3)[1], 0.1),
    ],
    ids=["gaussian", "known noise", "poisson", "student", "probit", "logit", "softmax"],
)
def test_the_bound_s_gradient(likelihood, targets, tolerance, rng):
    outputs = max(likelihood.latent_shape, default=1)
    weights = Weights(rng.normal(size=(7, outputs)), np.tril(rng.uniform(0.1, 0.3, (outputs, 7, 7))))
    split = len(INDUCING.theta)

    def at(theta):
        inducing = INDUCING.with_theta(theta[:split])
        return bound(inducing, weights, likelihood.with_theta(theta[split:]), X, targets, 2.0, np.random.default_rng(0))

    theta = np.concatenate([INDUCING.theta, likelihood.theta])
    expected = finite_differences(lambda theta: at(theta).value, theta)
    assert_allclose(at(theta).gradient, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("noise", [Gaussian(0.05), Gaussian(0.05, known=KNOWN)])
def test_at_its_optimum_it_is_vfe(noise, rng):
    ours = sparse_posterior(train(INDUCING, noise, X, y, ONLY_Q, rng))
    truth = vfe(INDUCING, noise, X, y)
    assert ours.log_evidence == pytest.approx(truth.log_evidence)
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW))


def test_classification_bounds_and_nears_ep(rng):
    labels = classification_data()[1]
    ours = sparse_posterior(train(Inducing(KERNEL, X), Probit(), X, labels, ONLY_Q, rng))
    truth = ep(KERNEL, Probit(), X, labels)
    assert truth.log_evidence - 0.2 < ours.log_evidence < truth.log_evidence
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW), atol=0.05)


@pytest.mark.parametrize("likelihood", [Poisson(3.0), StudentT(0.3, 4.0)], ids=["poisson", "student"])
def test_the_posterior_nears_slice_sampling(likelihood, rng):
    inputs = np.linspace(-2, 2, 24)[:, None]
    kernel = Matern(2.5, 2.0, 1.0)
    targets = likelihood.sample(np.sin(inputs[:, 0]), rng).astype(float)
    if not likelihood.log_concave:
        targets[[5, 15]] += [2.0, -6.0]  # their curvature is negative
    root = np.linalg.cholesky(kernel(inputs))
    chains = np.tile(targets, (200, 1))
    draws = np.concatenate(list(slice_sample(root, likelihood, chains, 10, rng)[0]))

    posterior = sparse_posterior(train(Inducing(kernel, inputs), likelihood, inputs, targets, ONLY_Q, rng))
    mean, variance = posterior.predict(inputs)
    assert_allclose((mean - draws.mean(axis=0)) / draws.std(axis=0), 0, atol=0.15)
    assert_allclose(np.sqrt(variance), draws.std(axis=0), rtol=0.15)


@pytest.mark.parametrize("schedule", [ONLY_Q, Schedule(batch_size=50)], ids=["only q", "minibatches"])
def test_counts_from_zero_to_thousands_do_not_overshoot(schedule, rng):
    inputs = rng.uniform(-3, 3, (200, 1))
    log_rate = 3 + 6 * np.sin(inputs[:, 0])
    counts = rng.poisson(np.exp(log_rate)).astype(float)
    start = movable(Matern(2.5, 3.0, 30.0), inputs, 25, rng)
    trained = train(start, Poisson(), inputs, counts, schedule, rng, variance=30.0)
    mean, variance = sparse_posterior(trained).predict(inputs)
    assert trained.convergence.converged
    assert np.all(np.abs(mean - log_rate) < 4 * np.sqrt(variance))
    assert_allclose(mean[log_rate > 7], log_rate[log_rate > 7], atol=0.05)


def test_the_warm_up_alone_brings_q_to_large_counts(rng):
    counts = 1000 * (COUNTS + 1)
    trainer = Trainer(Inducing(Matern(0.5, 1.0, 25.0), X), Poisson(), X, counts, rng)
    trainer.warm_up()
    mean, variance, _ = trainer.weights.marginals(trainer.mapping.features(X)[0])
    # Counts this large swamp the prior: each log rate is log y, with the variance 1 / y.
    assert_allclose(mean[:, 0], np.log(counts), atol=0.03)
    assert_allclose(variance[:, 0], 1 / counts, rtol=0.05)


def test_a_natural_step_that_would_overshoot_is_shortened(rng):
    trainer = Trainer(Inducing(KERNEL, X), Poisson(), X, 1000 * COUNTS, rng)
    rows = np.arange(len(y))
    levels = [trainer.step(rows, 1.0)[0] for _ in range(10)]  # whole steps, from the prior
    assert np.all(np.diff(levels) > 0)


def test_student_s_t_learns_its_noise_and_ignores_outliers(rng):
    inputs = rng.uniform(-3, 3, (400, 1))
    truth = np.sin(inputs[:, 0])
    targets = truth + 0.1 * rng.standard_t(3, 400)
    targets[:8] += 30
    start = movable(Matern(2.5, 1.0, 1.0), inputs, 12, rng)
    trained = train(start, StudentT(0.3), inputs, targets, Schedule(batch_size=100), rng)
    assert trained.likelihood.unit == pytest.approx(0.1, rel=0.2)
    assert_allclose(sparse_posterior(trained).predict_mean(inputs), truth, atol=0.1)


def test_zero_noise_interpolates(rng):
    trained = train(Inducing(KERNEL, X), Gaussian(0.0), X, y, Schedule(max_steps=20), rng)
    truth = exact(trained.mapping.kernel, Gaussian(0.0), X, y)
    assert trained.likelihood.noise_variance == 0
    assert_allclose(sparse_posterior(trained).predict(X_NEW), truth.predict(X_NEW), atol=1e-4)


@pytest.mark.parametrize("schedule", [ONLY_Q, Schedule(patience=1)], ids=["only q", "with steps"])
def test_a_nan_bound_is_not_converged(schedule, rng):
    class Broken(Gaussian):
        def expected_log_density(self, *arguments):
            return super().expected_log_density(*arguments)._replace(value=np.nan)

    assert not train(INDUCING, Broken(0.05), X, y, schedule, rng).convergence.converged
