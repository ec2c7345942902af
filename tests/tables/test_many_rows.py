"""Tables of any size get the same models, and few calls to predict."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import gpbench
from gpbench.tables import candidates, dataset, recipes, validation
from gpbench.tables.folds import make_folds
from gpbench.tables.model import TableModel
from gpbench.tables.options import CompareOptions


def waves(rng, rows):
    frame = pd.DataFrame(rng.uniform(0, 6, (rows, 2)), columns=["x", "idle"])
    y = np.sin(2 * frame["x"]) + 0.1 * rng.standard_normal(rows)
    return frame.assign(y=y, high=np.where(y > 0, "yes", "no"))


def loaded(frame, target):
    return dataset.load(CompareOptions.checked({"data": "frame", "target": target, "features": ["x", "idle"]}), frame)


def test_many_rows_get_the_same_field(rng):
    data = loaded(waves(rng, 9000), "high")
    assert [recipe.name for recipe in candidates.default_field(data)] == ["logistic", "auto"]


def test_vecchia_can_be_compared(rng):
    found = gpbench.compare(waves(rng, 200), "y", features=["x", "idle"], models="vecchia", folds=2, jobs=1)
    assert found.leaderboard.loc["vecchia", "rmse"] == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize(("target", "name"), [("y", "linear"), ("high", "logistic")])
def test_relevance_is_the_same_from_one_stack_or_many(rng, monkeypatch, target, name):
    data = loaded(waves(rng, 200), target)
    model = TableModel.fit(recipes.find(name, data), data, None, 0)
    parts = np.arange(200) % 2
    stacked = validation._relevance(model, data.inputs, data.y, parts, np.random.default_rng(0))
    monkeypatch.setattr(validation, "MOST_STACKED_VALUES", 1)
    assert_allclose(
        stacked, validation._relevance(model, data.inputs, data.y, parts, np.random.default_rng(0)), atol=1e-12
    )
    assert np.all(stacked[:, 0] > np.abs(stacked[:, 1]))


def test_many_rows_are_fitted_once_and_scored_in_parts(rng, monkeypatch):
    frame = waves(rng, 6000)
    folds = make_folds(loaded(frame, "y"), None, 0)
    train = folds[0].train
    test = np.concatenate([fold.test for fold in folds])
    assert (len(folds), len(test), sorted([*train, *test])) == (5, 2000, list(range(6000)))
    fits = []
    fit = TableModel.fit
    monkeypatch.setattr(TableModel, "fit", lambda *given: fits.append(given) or fit(*given))
    found = gpbench.compare(frame, "y", features=["x", "idle"], models="least_squares", jobs=1)
    X = frame[["x", "idle"]].to_numpy()
    errors = LinearRegression().fit(X[train], frame["y"][train]).predict(X[test]) - frame["y"][test]
    assert len(fits) == 1
    assert found.leaderboard.loc["least_squares", "rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)


def test_a_rare_event_or_an_option_brings_the_folds_back(rng):
    frame = waves(rng, 6000).assign(rare=np.where(np.arange(6000) < 30, "yes", "no"))
    for target, count in (("rare", None), ("y", 3)):
        assert sum(len(fold.test) for fold in make_folds(loaded(frame, target), count, 0)) == 6000
