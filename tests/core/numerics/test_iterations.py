from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpbench.core.inference.slice_sampling import advance, autocorrelation_time
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.hamiltonian import hamiltonian
from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches


def test_hamiltonian_draws_have_the_targets_moments(rng):
    mean = np.array([1.0, -2.0])
    sd = np.array([0.5, 2.0])

    def log_density(x):
        return -0.5 * np.sum(((x - mean) / sd) ** 2, axis=1), (mean - x) / sd**2

    draws, acceptance = hamiltonian(log_density, np.zeros((40, 2)), 400, 5, rng)
    assert_allclose(draws.mean(axis=(0, 1)), mean, atol=0.08)
    assert_allclose(draws.std(axis=(0, 1)), sd, rtol=0.04)
    assert acceptance == pytest.approx(0.8, abs=0.04)


def test_each_slice_chain_reaches_its_own_conjugate_posterior(rng):
    y = rng.normal(0, 2, 4000)
    w = advance(np.zeros((len(y), 1)), lambda chains, w: -0.5 * (y[chains] - w[:, 0]) ** 2, 60, rng)
    residuals = w[:, 0] - y / 2
    assert np.mean(residuals**2) == pytest.approx(0.5, rel=0.08)


def test_autocorrelation_time_of_an_autoregression(rng):
    trace = rng.normal(size=(3000, 30, 1))
    for step in range(1, len(trace)):
        trace[step] += 0.6 * trace[step - 1]
    assert autocorrelation_time(trace) == pytest.approx((1 + 0.6) / (1 - 0.6), rel=0.08)


def test_an_epoch_holds_each_row_once(rng):
    epoch = list(islice(minibatches(10, 4, rng), 3))
    assert [len(batch) for batch in epoch] == [4, 3, 3]
    assert sorted(np.concatenate(epoch)) == list(range(10))


def test_adam_finds_a_bounded_peak_and_says_whether_it_did(rng):
    peak = np.array([0.5, 3.0])
    bounds = np.array([[-1.0, 1.0], [-1.0, 1.0]])

    def objective(theta, pace):
        return -0.5 * np.sum((theta - peak) ** 2), peak - theta + rng.normal(0, 0.05, 2)

    theta, convergence = ascend(objective, np.zeros(2), bounds, Schedule())
    assert convergence.converged
    assert_allclose(theta, [0.5, 1.0], atol=0.03)
    assert ascend(objective, np.zeros(2), bounds, Schedule(max_steps=60))[1] == Convergence(False, 60)
