import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from gpbench.core.likelihoods.distributions import Mixture, Normal

scoring = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/default_scores.py")))


def summary(forecast, y):
    rows = scoring.score_rows(forecast, y, scoring.Bins.of(y))
    return scoring.summarise(rows | {"seconds": [0.0]}, y.std())


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_a_normal_gets_its_known_scores_in_any_unit(unit):
    y = unit * stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    found = summary(stats.norm(np.zeros(len(y)), unit), y)
    assert found["NLPD"] == pytest.approx(stats.norm.entropy(), abs=0.002)
    assert found["CRPS"] == pytest.approx(1 / np.sqrt(np.pi), abs=0.004)
    assert found["covered %"] == pytest.approx(95, abs=0.05)


def test_counts_are_scored_by_probability_and_randomised_rank():
    y = stats.poisson(0.6).ppf((np.arange(4000) + 0.5) / 4000)
    forecast = stats.poisson(np.full(len(y), 0.6))
    forecast.logpdf = forecast.logpmf
    found = summary(forecast, y)
    assert found["NLPD"] + np.log(y.std()) == pytest.approx(stats.poisson(0.6).entropy(), abs=0.002)
    assert found["covered %"] == pytest.approx(95, abs=0.05)


def test_a_sharper_spike_on_a_repeated_value_gains_nothing(rng):
    y = np.r_[np.zeros(300), rng.exponential(size=300).round(2)]
    zeros = np.zeros(len(y))
    found = [
        summary(Mixture(np.array([0.5, 0.5]), [Normal(zeros, zeros + spike), Normal(zeros + 1, zeros + 1)]), y)["NLPD"]
        for spike in (1e-8, 1e-20)
    ]
    assert found[0] == pytest.approx(found[1])
