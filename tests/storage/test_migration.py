"""Files of version 1 predict what release 0.1.0 predicted from them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpbench
from gpbench.core.parameters import Fixed
from gpbench.storage import archive, model_file

STORED = Path(__file__).parents[1] / "stored"
# What 0.1.0 itself predicted from every estimator in both folders.
PREDICTED = json.loads((STORED / "0.1.0-more/predictions.json").read_bytes())
TABLE_MODELS = ["0.1.0/regression.gp", "0.1.0/classification.gp", "0.1.0-more/linear_log.gp"]


def assert_same(found, expected):
    assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def inputs(model, rows):
    if hasattr(model, "feature_names_in_"):
        return pd.DataFrame(rows, columns=model.feature_names_in_)
    return np.array(rows)


@pytest.mark.parametrize("name", PREDICTED)
def test_an_estimator_predicts_what_it_did(name):
    model = gpbench.load(STORED / name)
    expected = PREDICTED[name]
    X = inputs(model, expected["X"])
    assert_same(model.predict_latent(X), expected["latent"])
    if "labels" in expected:
        assert model.predict(X).tolist() == expected["labels"]
        assert_same(model.predict_proba(X), expected["probabilities"])
        return
    mean, sd, *interval = model.predict_summary(X)
    correction = 1.0
    if isinstance(model, gpbench.LeastSquares):  # 0.1.0 gave the t's scale as its sd
        correction = np.sqrt(model.degrees_of_freedom_ / (model.degrees_of_freedom_ - 2))
    assert_same(mean, expected["mean"])
    assert_same(sd / correction, expected["sd"])
    assert_same(model.log_density(X, np.add(expected["mean"], expected["sd"])), expected["log_density"])
    if isinstance(model, gpbench.DeepGPRegressor):  # 0.1.0 found a mixture's quantiles to about seven digits
        assert_allclose(interval, expected["interval"], rtol=0, atol=1e-7)
    else:
        assert_same(interval, expected["interval"])
    if "leave_one_out" in expected:
        assert_same(np.array(model.leave_one_out())[:, :3], expected["leave_one_out"])


@pytest.mark.parametrize("name", TABLE_MODELS)
def test_a_table_model_predicts_what_it_did(name):
    path = STORED / name
    found = gpbench.load(path).predict(pd.read_csv(path.with_name("rows.csv")))
    expected = pd.read_csv(path.with_suffix(".csv")).drop(columns="id")
    pd.testing.assert_frame_equal(found.drop(columns="id"), expected, rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", [*PREDICTED, *TABLE_MODELS])
def test_the_migration_gives_the_fields_that_saving_writes(name, tmp_path):
    gpbench.load(STORED / name).save(tmp_path / "saved")
    saved = archive.read(tmp_path / "saved")
    assert saved["version"] == model_file.VERSION
    assert_within(model_file.read(STORED / name), saved["model"])


def assert_within(migrated, saved):
    """Saving adds only the settings that version 1 didn't have."""
    if isinstance(migrated, dict):
        for key, value in migrated.items():
            assert_within(value, saved[key])
    elif isinstance(migrated, list):
        for pair in zip(migrated, saved, strict=True):
            assert_within(*pair)
    else:
        assert_array_equal(migrated, saved)


def test_a_regressor_keeps_its_parameters_and_the_textbook_likelihood():
    model = gpbench.load(STORED / "0.1.0-more/estimators/fourier.gp")
    assert model.likelihood == "gaussian"
    assert model.kernel == "se"
    assert model.noise_variance == Fixed(0.05)
    assert (model.mean.period, model.mean.harmonics, model.mean.prior_variance) == (6.0, 2, 4.0)
