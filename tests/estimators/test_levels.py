import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpbench
from gpbench import GPClassifier, GPRegressor
from gpbench.core.kernels import Categorical


def shops(rng, levels, rows, spread=1.0):
    shop = rng.integers(levels, size=rows)
    X = pd.DataFrame({"shop": [f"s{number}" for number in shop], "x": rng.normal(size=rows)})
    return X, spread * rng.normal(size=levels)[shop] + np.sin(2 * X["x"].to_numpy())


def test_levels_are_shrunk_as_in_a_random_effects_model(rng):
    X, _ = shops(rng, 100, 400)
    effects = dict(zip(X["shop"].unique(), rng.normal(size=100)))
    y = X["shop"].map(effects) + rng.normal(size=400)
    model = GPRegressor(likelihood="gaussian").fit(X[["shop"]], y)
    groups = y.groupby(X["shop"]).agg(["mean", "size"])
    shrunk = y.mean() + (groups["mean"] - y.mean()) * groups["size"] / (groups["size"] + 1)
    assert_allclose(model.predict(groups.index.to_frame()), shrunk, atol=0.25)
    _, sd = model.predict(pd.DataFrame({"shop": ["new"]}), return_std=True)
    assert sd == pytest.approx(np.sqrt(2), rel=0.15)


@pytest.mark.parametrize(("levels", "rows"), [(100, 500), (1000, 5000)])
def test_every_level_is_learned_from_one_column_and_stored(levels, rows, rng, tmp_path):
    X, truth = shops(rng, levels, rows + 200)
    model = GPRegressor(likelihood="gaussian").fit(X[:rows], truth[:rows] + 0.3 * rng.normal(size=rows))
    assert model.encoding_.names == ["shop", "x"]
    predicted = model.predict(X[rows:])
    assert np.median(np.abs(predicted - truth[rows:])) == pytest.approx(0.674 * 0.3 / np.sqrt(4.5), rel=0.3)
    assert "shop" in model.summary()
    model.save(tmp_path / "model.gp")
    assert_allclose(gpbench.load(tmp_path / "model.gp").predict(X[rows:]), predicted)


def test_levels_that_explain_nothing_are_dropped_from_many_rows(rng):
    X, truth = shops(rng, 200, 2000, spread=0.0)
    model = GPRegressor(likelihood="gaussian").fit(X, truth + 0.3 * rng.normal(size=2000))
    assert not any(isinstance(leaf, Categorical) for leaf in model.kernel_.leaves())


@pytest.mark.parametrize("edges", [[0], [-1.5, 1.5]])
def test_a_classifier_learns_every_level(edges, rng):
    X, truth = shops(rng, 60, 500, spread=4.0)
    labels = np.digitize(truth, edges)
    assert GPClassifier().fit(X[:350], labels[:350]).score(X[350:], labels[350:]) > 0.8


@pytest.mark.parametrize("settings", [{"kernel": "se"}, {"mean": "linear"}, {"hyperparameters": "evidence"}])
def test_models_that_would_take_codes_for_numbers_keep_indicators(settings, rng):
    X, y = shops(rng, 40, 150)
    assert len(GPRegressor(**settings).fit(X, y + rng.normal(size=150)).encoding_.names) == 31
