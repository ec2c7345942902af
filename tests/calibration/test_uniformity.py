from itertools import product

import numpy as np
import pytest

from gpbench.calibration import uniformity
from gpbench.calibration.figures import bin_edges


@pytest.mark.parametrize(
    ("count", "draws", "threshold", "coverage"),
    [(200, 99, 0.00353184, 0.950456), (1000, 99, 0.00266961, 0.950061), (10**6, 50, 0.00296028, 0.95)],
)
def test_thresholds_match_reference_values(count, draws, threshold, coverage):
    assert uniformity.threshold(count, draws) == pytest.approx(threshold, rel=1e-5)
    low, high = uniformity.simultaneous_band(count, draws)
    assert uniformity.stays_inside(low, high, count) == pytest.approx(coverage, abs=5e-6)


def test_p_values_equal_an_enumeration():
    outcomes = np.array(list(product(range(4), repeat=5)))
    gammas = np.array([uniformity.gamma(uniformity.counts_below(ranks, 3), 5) for ranks in outcomes])
    for index in (0, 7, 100, 333, 600):
        expected = np.mean(gammas <= gammas[index] * (1 + 1e-9))
        assert uniformity.p_value(outcomes[index], 3) == pytest.approx(expected)


def test_the_band_rejects_one_uniform_set_in_twenty(rng):
    low, high = uniformity.simultaneous_band(300, 50)
    below = np.array([uniformity.counts_below(ranks, 50) for ranks in rng.integers(0, 51, (4000, 300))])
    assert 0.04 < np.any((below < low) | (below > high), axis=1).mean() < 0.06


@pytest.mark.parametrize("draws", [1, 50, 100])
def test_bins_hold_whole_ranks_and_every_rank(draws):
    edges = bin_edges(draws, 200)
    assert (edges[0], edges[-1]) == (0, draws + 1)
    assert np.diff(edges).min() >= 1
