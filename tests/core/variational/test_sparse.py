import numpy as np
import pytest
from helpers import classification_data, finite_differences, regression_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from gpbench.core.inference.ep import ep
from gpbench.core.inference.exact import exact
from gpbench.core.likelihoods import Gaussian, Logit, Probit, Softmax
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational import sparse
from gpbench.core.variational.inducing import Inducing, choose_inducing
from gpbench.core.variational.layer import Weights
from gpbench.core.variational.sparse import fitc, vfe
from gpbench.core.variational.svgp import bound, sparse_posterior, train
from gpbench.experiments.lecture.sparse import fit, snelson
from gpbench.kernels import Linear, Matern

X, y = regression_data()
X_NEW = regression_data(7, seed=1)[0]
KERNEL, NOISE = Matern(2.5, [0.9, 1.7], 1.4) + Linear(0.2, 0.1), Gaussian(0.05)
INDUCING = Inducing(KERNEL, X_NEW + 0.1, units=np.array([1.0, 2.0]))


def test_titsias_s_values():
    inputs, targets = snelson()
    assert fit("exact", None, inputs, targets).log_evidence == pytest.approx(-55.5647, abs=5e-5)
    assert fit("vfe", np.linspace(0, 6, 15), inputs, targets).log_evidence == pytest.approx(-55.5708, abs=5e-5)


@pytest.mark.parametrize("infer", [vfe, fitc])
def test_inducing_at_the_data_is_exact(infer):
    ours, truth = infer(Inducing(KERNEL, X), Gaussian(9.0), X, y), exact(KERNEL, Gaussian(9.0), X, y)
    assert ours.log_evidence == pytest.approx(truth.log_evidence, abs=1e-6)
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW), atol=1e-6)


def test_evidences_equal_their_dense_formulas(monkeypatch, rng):
    monkeypatch.setattr(sparse, "BLOCK_ENTRIES", 50)
    Z, noise = INDUCING.Z, rng.uniform(0.1, 1, len(y))
    Q = KERNEL(X, Z) @ np.linalg.solve(KERNEL(Z), KERNEL(Z, X))
    gap = np.diag(KERNEL(X) - Q)
    expected = stats.multivariate_normal(cov=Q + np.diag(noise)).logpdf(y) - np.sum(gap / noise) / 2
    assert vfe(INDUCING, Gaussian(noise), X, y).log_evidence == pytest.approx(expected)
    expected = stats.multivariate_normal(cov=Q + np.diag(noise + gap)).logpdf(y)
    assert fitc(INDUCING, Gaussian(noise), X, y).log_evidence == pytest.approx(expected)


@given(st.integers(1, 29), st.integers(0, 100))
def test_vfe_is_never_above_the_exact_evidence(count, seed):
    Z = choose_inducing(KERNEL, X, count, np.random.default_rng(seed))
    assert len(np.unique(Z, axis=0)) == count
    assert vfe(Inducing(KERNEL, Z), NOISE, X, y).log_evidence <= exact(KERNEL, NOISE, X, y).log_evidence


@pytest.mark.parametrize("infer", [vfe, fitc])
def test_collapsed_gradients(infer, monkeypatch):
    monkeypatch.setattr(sparse, "BLOCK_ENTRIES", 50)
    numeric = finite_differences(
        lambda t: infer(INDUCING.with_theta(t[:-1]), NOISE.with_theta(t[-1:]), X, y).log_evidence,
        [*INDUCING.theta, *NOISE.theta],
    )
    assert_allclose(infer(INDUCING, NOISE, X, y).evidence_gradient(), numeric, atol=1e-6)


@pytest.mark.parametrize(
    ("likelihood", "outputs", "tolerance"),
    [(NOISE, 1, 1e-6), (Probit(), 1, 1e-4), (Logit(), 1, 1e-4), (Softmax(3, 4000), 3, 0.1)],
)
def test_svgp_gradients(likelihood, outputs, tolerance, rng):
    targets, split = y if likelihood is NOISE else classification_data(classes=max(outputs, 2))[1], len(INDUCING.theta)
    weights = Weights(rng.normal(size=(7, outputs)), np.tril(rng.uniform(0.1, 0.3, (outputs, 7, 7))))

    def at(theta):
        parts = INDUCING.with_theta(theta[:split]), weights, likelihood.with_theta(theta[split:])
        return bound(*parts, X, targets, 2.0, np.random.default_rng(0))

    theta = np.concatenate([INDUCING.theta, likelihood.theta])
    assert_allclose(
        at(theta).gradient, finite_differences(lambda t: at(t).value, theta), atol=tolerance, rtol=tolerance
    )


def test_svgp_at_its_optimum_is_vfe(rng):
    trained, truth = train(INDUCING, NOISE, X, y, Schedule(max_steps=0), rng), vfe(INDUCING, NOISE, X, y)
    ours = sparse_posterior(trained)
    assert ours.log_evidence == pytest.approx(truth.log_evidence)
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW))


def test_svgp_classification_bounds_and_nears_ep(rng):
    labels = classification_data()[1]
    trained, truth = (
        train(Inducing(KERNEL, X), Probit(), X, labels, Schedule(max_steps=0), rng),
        ep(KERNEL, Probit(), X, labels),
    )
    ours = sparse_posterior(trained)
    assert truth.log_evidence - 0.2 < ours.log_evidence < truth.log_evidence
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW), atol=0.05)
