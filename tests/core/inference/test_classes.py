"""Several classes: the multinomial probit's EP, regressions of several columns, and a kernel for each class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats

from gpbench.core.inference.classes import SharedPosterior, class_ep
from gpbench.core.inference.exact import exact
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.neighbours import make_blocks
from gpbench.core.inference.softmax import softmax_laplace
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Constant, Linear, Matern, SquaredExponential
from gpbench.core.kernels.per_class import PerClass
from gpbench.core.likelihoods import Gaussian, Softmax
from gpbench.core.likelihoods.multinomial import Indicators, MultinomialProbit

RNG = np.random.default_rng(0)
X = RNG.standard_normal((24, 2))
X_NEW = RNG.standard_normal((5, 2))
LABELS = np.digitize(X[:, 0] + 0.5 * RNG.standard_normal(24), [-0.5, 0.5])
COLUMNS = np.eye(3)[LABELS]
KERNEL = Matern(1.5, [1.0, 2.0], 3.0) + Constant(0.5)
OWN = PerClass(SquaredExponential(1.0, 3.0), KERNEL, Linear(2.0, 1.0, 0.0))


def differences(function, point, step=1e-4):
    return np.array([function(point + move) - function(point - move) for move in step * np.eye(len(point))]) / (
        2 * step
    )


@pytest.mark.parametrize("label", range(3))
def test_the_multinomial_probit_s_moments_are_an_orthant_s(label):
    mean = np.array([2.0, -4.0, 0.5])
    variance = np.array([3.0, 1.0, 6.0])
    contrasts = np.delete(np.eye(3) - np.eye(3)[label], label, axis=0)
    covariance = contrasts * (1 + variance) @ contrasts.T

    def log_mass(centre):
        return stats.multivariate_normal.logcdf(-contrasts @ centre, cov=covariance)

    value, slope, curvature = MultinomialProbit().tilted(np.array([label]), mean[None], variance[None])
    bends = [2 * log_mass(mean) - log_mass(mean + move) - log_mass(mean - move) for move in 0.05 * np.eye(3)]
    assert value[0] == pytest.approx(log_mass(mean), abs=1e-3)
    assert_allclose(slope[0], differences(log_mass, mean, 0.05), atol=2e-3)
    assert_allclose(curvature[0], np.array(bends) / 0.05**2, atol=2e-3)


def test_ep_s_gradient_is_its_evidence_s():
    def fitted(theta):
        return class_ep(KERNEL.with_theta(theta), MultinomialProbit(), X, LABELS)

    expected = differences(lambda theta: fitted(theta).log_evidence, KERNEL.theta, 1e-2)
    assert fitted(KERNEL.theta).convergence.converged
    assert_allclose(fitted(KERNEL.theta).evidence_gradient(), expected, atol=5e-3)


def test_ep_s_evidence_and_predictions_are_near_those_of_simulation(rng):
    rows = 5
    kernel = Matern(1.5, 1.0, 1.0)
    inputs = X[: rows + 1]
    latent = np.linalg.cholesky(kernel(inputs)) @ rng.standard_normal((600_000, rows + 1, 3))
    labels = MultinomialProbit().sample(latent, rng)
    agree = np.all(labels[:, :rows] == LABELS[:rows], axis=1)
    fitted = class_ep(kernel, MultinomialProbit(), X[:rows], LABELS[:rows])
    probabilities = np.exp(MultinomialProbit().log_averages(*fitted.compact().predict(inputs[rows:])))
    assert fitted.log_evidence == pytest.approx(np.log(agree.mean()), abs=0.1)
    assert_allclose(probabilities[0], np.bincount(labels[agree, rows]) / agree.sum(), atol=0.03)


def test_outputs_of_zero_give_the_base_rates():
    link = Indicators([70, 20, 10], margin=9.0, share=0.4, doubt=3.0)
    assert_allclose(link.probabilities(np.zeros((1, 3)), np.ones((1, 3))), [[0.7, 0.2, 0.1]])


def test_several_columns_have_the_sum_of_their_evidences_and_gradients():
    noise = Gaussian(0.2)
    alone = [exact(KERNEL, noise, X, column) for column in COLUMNS.T]
    blocks = make_blocks(X, len(X), np.random.default_rng(0))
    for together in (exact(KERNEL, noise, X, COLUMNS), BlockEvidence(blocks, None, KERNEL, noise, X, COLUMNS)):
        assert np.sum(together.log_evidence) == pytest.approx(sum(each.log_evidence for each in alone))
        assert_allclose(together.evidence_gradient(), sum(each.evidence_gradient() for each in alone), atol=1e-7)


@pytest.mark.parametrize(
    "regression", [exact(KERNEL, Gaussian(0.2), X, COLUMNS), NeighbourPosterior.of(KERNEL, X, COLUMNS, 0.2, len(X))]
)
def test_several_columns_are_predicted_as_each_is_alone(regression, rng):
    alone = [exact(KERNEL, Gaussian(0.2), X, column) for column in COLUMNS.T]
    shared = SharedPosterior(regression=regression)
    mean, variance = np.stack([each.predict(X_NEW) for each in alone], axis=-1)
    assert_allclose(shared.predict(X_NEW), [mean, variance], atol=1e-8)
    assert_allclose(regression.leave_one_out()[0].T, [each.leave_one_out()[0] for each in alone], atol=1e-8)
    draws = shared.sample(X_NEW, 20_000, rng)
    assert_allclose(draws.mean(axis=0), mean, atol=0.05)
    expected = np.kron(alone[0].predict_joint(X_NEW)[1], np.eye(3))
    assert_allclose(np.cov(draws.reshape(len(draws), -1).T), expected, atol=0.07)


def test_a_kernel_for_each_class_has_its_evidence_s_gradient():
    def fitted(theta):
        return softmax_laplace(OWN.with_theta(theta), Softmax(3), X, LABELS)

    expected = differences(lambda theta: fitted(theta).log_evidence, OWN.theta, 1e-3)
    assert_allclose(fitted(OWN.theta).evidence_gradient(), expected, atol=1e-4)


def test_a_kernel_for_each_class_predicts_as_one_large_problem_does():
    K = linalg.block_diag(*(part(X) for part in OWN.parts))
    cross = linalg.block_diag(*(part(X, X_NEW) for part in OWN.parts))

    def probabilities(weights):
        return special.softmax((K @ weights).reshape(3, -1), axis=0)

    weights = optimize.fsolve(lambda weights: (COLUMNS.T - probabilities(weights)).ravel() - weights, np.zeros(len(K)))
    stacked = np.vstack(list(map(np.diag, probabilities(weights))))
    W = np.diag(stacked.sum(axis=1)) - stacked @ stacked.T
    removed = cross.T @ np.linalg.solve(np.eye(len(K)) + W @ K, W) @ cross
    prior = np.concatenate([part(X_NEW).diagonal() for part in OWN.parts])
    mean, covariance = softmax_laplace(OWN, Softmax(3), X, LABELS).predict(X_NEW)
    assert_allclose(mean.T.ravel(), cross.T @ weights, atol=1e-5)
    assert_allclose(np.einsum("mcc->cm", covariance).ravel(), prior - removed.diagonal(), atol=1e-5)
