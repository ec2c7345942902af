import numpy as np
import pytest

from gpbench.experiments.beyond import neighbours
from gpbench.experiments.calibration import sbc_sparse
from gpbench.kernels import Matern
from gpbench.workers import Workers


def test_the_surface_has_the_matern_covariance(rng):
    X = rng.uniform(0, 1000, (1000, 2))
    here, there = neighbours._surface(np.vstack([X, X + np.array([0.6, 0.8])]), rng).reshape(2, -1)
    correlation = Matern(1.5, 1.0, 1.0)([[0.0]], [[1.0]]).item()
    assert ((here - there) ** 2).mean() / 2 == pytest.approx(1 - correlation, abs=0.08)


def test_few_neighbours_cost_width_and_not_coverage():
    settings = sbc_sparse.Settings(inducing=[3], neighbours=[4, 200], neighbour_points=200, replications=1000)
    models = sbc_sparse.run(settings, Workers(1)).metrics["models"]
    few = models["vecchia neighbours=4"]
    assert few["coverage_95"] == pytest.approx(0.95, abs=0.007)
    assert few["relative_width"] > 1.5
    assert models["vecchia neighbours=200"]["relative_width"] == pytest.approx(1)
