"""Vecchia's evidence and the predictions from neighbours, against exact inference."""

import numpy as np
import pytest
from helpers import finite_differences, regression_data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from gpbench.core.fitting.solvers import Dense, Neighbours, Sparse
from gpbench.core.inference.bases import Polynomial
from gpbench.core.inference.exact import exact
from gpbench.core.inference.neighbours import Block, make_blocks
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.likelihoods import Gaussian
from gpbench.kernels import Linear, Matern, Periodic

X, y = regression_data(120)
X_NEW = 1.2 * regression_data(25, seed=1)[0]
KERNEL = Matern(1.5, [0.9, 1.7], 1.4) * Periodic(2.0, 1.0, 5.0, columns=[0]) + Linear(0.1, 0.2)
NOISE = Gaussian(0.05, known=np.linspace(0, 0.1, 120))
BASES = [None, Polynomial(1), Polynomial(2, prior_variance=2.0)]


@pytest.mark.parametrize("basis", BASES)
def test_with_every_earlier_row_as_a_neighbour_the_evidence_is_exact(basis):
    blocks = [Block(np.arange(end), end - 30) for end in (30, 60, 90, 120)]
    ours = BlockEvidence(blocks, basis, KERNEL, NOISE, X, y)
    truth = Dense(KERNEL, X, basis).posterior(y, NOISE)
    assert ours.log_evidence == pytest.approx(truth.log_evidence)
    assert_allclose(ours.evidence_gradient(), truth.evidence_gradient(), atol=1e-8)


@pytest.mark.parametrize("basis", BASES)
def test_with_every_row_as_a_neighbour_the_posterior_is_exact(basis):
    ours, truth = (
        solver.posterior(y, NOISE) for solver in (Neighbours(KERNEL, X, basis, 120), Dense(KERNEL, X, basis))
    )
    assert_allclose(ours.predict(X_NEW), truth.predict(X_NEW), atol=1e-9)
    assert_allclose(ours.predict_joint(X_NEW)[1], truth.predict_joint(X_NEW)[1], atol=1e-7)
    if basis is None:
        assert_allclose(ours.leave_one_out(), truth.leave_one_out())


@pytest.mark.parametrize("basis", BASES)
def test_the_gradient_of_a_sample_of_blocks(basis, rng):
    blocks = make_blocks(X, 8, rng, most=10)

    def evidence(theta):
        return BlockEvidence(blocks, basis, KERNEL.with_theta(theta[:-1]), NOISE.with_theta(theta[-1:]), X, y)

    theta = np.concatenate([KERNEL.theta, NOISE.theta])
    numeric = finite_differences(lambda theta: evidence(theta).log_evidence, theta)
    assert_allclose(evidence(theta).evidence_gradient(), numeric, atol=1e-6)


@given(st.integers(1, 400), st.integers(2, 40), st.sampled_from([None, 5]))
def test_blocks_stand_for_each_row_once_and_look_only_backward(rows, neighbours, most):
    rng = np.random.default_rng(rows)
    blocks = make_blocks(rng.integers(0, 9, (rows, 2)).astype(float), neighbours, rng, most)
    assert sum(block.weight * (len(block.rows) - block.neighbours) for block in blocks) == pytest.approx(rows)
    seen = set()
    for block in blocks:
        own = set(block.rows[block.neighbours :])
        assert not own & seen
        assert most or set(block.rows[: block.neighbours]) <= seen
        seen |= own


def test_few_neighbours_come_close_to_the_exact_model(rng):
    inputs = regression_data(1500)[0]
    kernel, noise = Matern(0.5, 1.0, 1.0), Gaussian(0.01)
    targets = noise.sample(np.linalg.cholesky(kernel(inputs)) @ rng.standard_normal(1500), rng)
    ours, truth = (
        Neighbours(kernel, inputs, None, 96, 96).posterior(targets, noise),
        exact(kernel, noise, inputs, targets),
    )
    line = np.linspace([-1.8, -1], [1.8, 1], 300)
    (mean, covariance), (true_mean, true_covariance) = ours.predict_joint(line), truth.predict_joint(line)
    sd = np.sqrt(true_covariance.diagonal())
    assert len(ours.anchors) > 50
    assert ours.log_evidence == pytest.approx(truth.log_evidence, abs=0.02 * 1500)
    assert np.abs((mean - true_mean) / sd).max() < 0.1
    assert_allclose(covariance.diagonal(), ours.predict(line)[1])
    assert_allclose((covariance - true_covariance) / np.outer(sd, sd), 0, atol=0.05)  # across the cells' borders too


def test_a_prediction_depends_on_neither_its_company_nor_the_threads():
    posterior = Neighbours(KERNEL, X, None, 12).posterior(y, NOISE)
    together = posterior.predict(X_NEW)
    assert_allclose(np.hstack([posterior.predict(row[None]) for row in X_NEW]), together, atol=1e-12)
    for threads in (1, 2):
        with threadpool_limits(threads):
            assert_array_equal(posterior.predict(X_NEW), together)


def test_a_gap_is_predicted_from_both_of_its_sides():
    inputs = np.concatenate([np.linspace(0, 1, 2000), np.linspace(2, 3, 2000)])[:, None]
    targets = np.where(inputs[:, 0] < 1.5, 0.0, 1.0)
    posterior = Neighbours(Matern(0.5, 100.0, 100.0), inputs, None, 64).posterior(targets, Gaussian(1e-6))
    assert_allclose(posterior.predict_mean([1.3, 1.5, 1.7]), [0.3, 0.5, 0.7], atol=0.02)  # a bridge, whose sd is 0.7


def test_a_lone_row_far_out_is_its_own_neighbour(rng):
    inputs = np.vstack([rng.normal(size=(2000, 2)), [[8.0, 8.0]]])
    posterior = Neighbours(Matern(1.5, 1.0, 1.0), inputs, None, 32).posterior(np.arange(2001) // 2000.0, Gaussian(1e-6))
    assert posterior.predict_mean([[8.0, 8.0]]) == pytest.approx(1, abs=1e-4)


def test_with_an_inducing_input_at_every_row_leaving_one_out_is_exact():
    found = Sparse(KERNEL, X, None, 120).leave_one_out(y, NOISE)
    assert_allclose(found, exact(KERNEL, NOISE, X, y).leave_one_out(), atol=1e-5)
