import numpy as np
import pytest
from scipy import stats

from gpbench.core.fitting import stages
from gpbench.experiments.beyond import kernel_search, noise_models
from gpbench.experiments.calibration import sbc_hyperparameters
from gpbench.workers import Workers


def with_priors(replications):
    settings = sbc_hyperparameters.Settings(points=[4], replications=replications)
    return sbc_hyperparameters.run(settings, Workers(1)).metrics["cases"]["points=4"]["models"]["integrated"]


def test_the_regressor_s_integration_is_calibrated():
    found = with_priors(40)
    assert found["ensemble_share"] == 1
    assert found["coverage_95"] == pytest.approx(0.95, abs=3 * found["coverage_95_se"])


def test_sbc_notices_when_the_regressor_stops_integrating(monkeypatch):
    monkeypatch.setattr(stages, "is_worthwhile", lambda *_: False)
    found = with_priors(150)
    assert found["ensemble_share"] == 0
    assert found["coverage_95"] < 0.95 - 3 * found["coverage_95_se"]


def test_the_true_distribution_of_counts_gets_its_entropy_and_95_percent():
    truth = stats.poisson(0.6)
    found = noise_models.count_scores(truth.ppf((np.arange(4000) + 0.5) / 4000), truth)
    assert found["nlpd"] == pytest.approx(truth.entropy(), abs=0.002)
    assert found["coverage_95"] == pytest.approx(0.95, abs=0.001)


def test_the_search_finds_a_trend():
    settings = kernel_search.Settings(series=["trend"], rows=120)
    models = kernel_search.run(settings, Workers(1)).metrics["cases"]["trend"]["models"]
    assert "Linear" in models["default"]["kernel"]
    assert models["textbook"]["kernel"] == "Matérn 3/2"
