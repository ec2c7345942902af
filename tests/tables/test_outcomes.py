"""Counts and floors are scored as events, so that probabilities and densities can be compared."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpbench
from gpbench.core.likelihoods import Poisson
from gpbench.core.likelihoods.distributions import Normal
from gpbench.core.likelihoods.transforms import Transformed, Warp
from gpbench.tables.outcomes import Outcomes, coverage

LEVELS = np.array([0.2, 0.5, 0.8, 0.95])


def test_a_density_is_scored_on_the_unit_bin_of_a_whole_number(rng):
    y = np.array([3.0, 4.0, 5.0, 60.0])
    narrow = stats.norm(4, 0.3)  # whose density at 4 exceeds 1, as no probability can
    loss = Outcomes.of(y, seen=y).score(Normal(np.full(4, 4.0), np.full(4, 0.09)), rng).loss
    assert_allclose(loss[:3], -np.log(narrow.cdf(y[:3] + 0.5) - narrow.cdf(y[:3] - 0.5)))
    assert loss[3] == pytest.approx(-narrow.logpdf(60))


def test_the_true_distribution_of_counts_covers_at_every_level(rng):
    rate = rng.uniform(0.2, 2, 5000)
    y = rng.poisson(rate).astype(float)
    loss, ranks = Outcomes.of(y, seen=y).score(Poisson().predictive(np.log(rate), np.full(5000, 1e-12)), rng)
    assert_allclose(loss, -stats.poisson.logpmf(y, rate), atol=1e-4)
    assert_allclose(coverage(ranks, LEVELS), LEVELS, atol=0.02)


def test_values_on_a_floor_or_a_ceiling_are_scored_alike_whether_or_not_a_model_knows_of_it(rng):
    latent = Normal(rng.uniform(0, 1, 5000), np.full(5000, 0.25))
    y = latent.rvs(random_state=rng).clip(0, 1)
    limited = Transformed(latent, Warp(0.0, 0.0, 1.0, floor=True, ceiling=True))
    outcomes = Outcomes.of(y, seen=y)
    loss, ranks = outcomes.score(limited, rng)
    assert_allclose(loss, -limited.logpdf(y), atol=1e-9)
    assert_allclose(loss, outcomes.score(latent, rng).loss, atol=1e-9)
    assert_allclose(coverage(ranks, LEVELS), LEVELS, atol=0.02)


def test_compare_does_not_call_intervals_too_wide_for_being_discrete(rng):
    x = rng.uniform(0, 6, 400)
    frame = pd.DataFrame({"x": x, "y": rng.poisson(0.4 * np.exp(np.sin(x)))})
    found = gpbench.compare(frame, "y", task="regression", models=["linear", "auto"], folds=2, jobs=1)
    assert found.best == "auto"
    assert found.leaderboard.loc["auto", "coverage_95"] == pytest.approx(0.95, abs=0.025)
    assert "too large" not in found.conclusion[-1]
