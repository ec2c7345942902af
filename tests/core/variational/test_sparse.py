"""VFE and FITC."""

import numpy as np
import pytest
from helpers import finite_differences, regression_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from gpbench.core.inference.exact import exact
from gpbench.core.likelihoods import Gaussian
from gpbench.core.variational import sparse
from gpbench.core.variational.inducing import Inducing, choose_inducing
from gpbench.core.variational.sparse import fitc, vfe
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
    assert vfe(INDUCING, Gaussian(0.0, known=noise), X, y).log_evidence == pytest.approx(expected)
    expected = stats.multivariate_normal(cov=Q + np.diag(noise + gap)).logpdf(y)
    assert fitc(INDUCING, Gaussian(0.0, known=noise), X, y).log_evidence == pytest.approx(expected)


@given(st.integers(1, 29), st.integers(0, 100))
def test_vfe_is_never_above_the_exact_evidence(count, seed):
    Z = choose_inducing(KERNEL, X, count, np.random.default_rng(seed))
    assert len(np.unique(Z, axis=0)) == count
    assert vfe(Inducing(KERNEL, Z), NOISE, X, y).log_evidence <= exact(KERNEL, NOISE, X, y).log_evidence


@pytest.mark.parametrize("infer", [vfe, fitc])
@pytest.mark.parametrize("known", [None, np.linspace(0, 0.5, len(y))], ids=["one noise", "known noise too"])
def test_collapsed_gradients(infer, known, monkeypatch):
    monkeypatch.setattr(sparse, "BLOCK_ENTRIES", 50)
    noise = Gaussian(0.05, known=known)
    numeric = finite_differences(
        lambda t: infer(INDUCING.with_theta(t[:-1]), noise.with_theta(t[-1:]), X, y).log_evidence,
        [*INDUCING.theta, *noise.theta],
    )
    assert_allclose(infer(INDUCING, noise, X, y).evidence_gradient(), numeric, atol=1e-6)


def test_the_jitter_is_the_inducing_inputs_own():
    inducing = Inducing(KERNEL, X_NEW, jitter=0.1)
    gram = KERNEL(X_NEW)
    jittered = gram + 0.1 * gram.diagonal().mean() * np.eye(len(gram))
    A = inducing.project(X)
    assert_allclose(A.T @ A, KERNEL(X, X_NEW) @ np.linalg.solve(jittered, KERNEL(X_NEW, X)))
    numeric = finite_differences(lambda t: vfe(inducing.with_theta(t), NOISE, X, y).log_evidence, inducing.theta)
    assert_allclose(vfe(inducing, NOISE, X, y).evidence_gradient()[:-1], numeric, atol=1e-6)
