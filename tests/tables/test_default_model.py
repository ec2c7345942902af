"""The commands fit what the library does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpbench


@pytest.fixture
def frame(rng):
    x = rng.uniform(0, 10, 80)
    return pd.DataFrame({"x": x, "y": 40 + 5 * np.sin(x) + rng.standard_normal(80)})


@pytest.mark.parametrize(
    ("option", "settings"),
    [
        ("", {}),
        ("--method gp", {"kernel": "matern32(units=sd)", "likelihood": "gaussian", "hyperparameters": "evidence"}),
    ],
)
def test_fit_saves_the_library_s_model(cli, frame, option, settings):
    frame.to_csv("t.csv", index=False)
    assert cli(f"fit t.csv --target y --model m.gp {option}")[0] == 0
    expected = gpbench.GPRegressor(**settings).fit(frame[["x"]], frame["y"]).predict(frame[["x"]], return_std=True)
    assert_allclose(gpbench.load("m.gp").predict(frame)[["mean", "sd"]].T, expected, rtol=1e-4)


def test_fit_names_a_mistyped_target_by_its_row_in_the_file(cli, frame):
    frame.loc[3, "y"] = np.nan
    frame.loc[20, "y"] *= 100
    frame.to_csv("t.csv", index=False)
    assert "rows left out as outliers: 22\n" in cli("fit t.csv --target y --model m.gp")[1]
    rest = frame.drop([3, 20])
    mean, sd = gpbench.GPRegressor().fit(rest[["x"]], rest["y"]).predict(frame[["x"]], return_std=True)
    assert np.all(np.abs(gpbench.load("m.gp").predict(frame)["mean"] - mean) < sd / 2)


def test_a_prior_in_the_kernel_reaches_the_textbook_model(frame):
    kernel = "se(lengthscale=lognormal(50, 0.01))"
    found = gpbench.compare(frame, "y", kernel=kernel, models="gp", folds=2, jobs=1)
    assert found.leaderboard.loc["gp", "rmse"] > 2  # too long a length-scale for the wave


@pytest.mark.parametrize(("labels", "is_ordered"), [([-1, 2, 9, 10], True), (["a", "b", "c", "d"], False)])
def test_classes_can_be_ordered_only_if_they_are_numbers(cli, rng, labels, is_ordered):
    X = rng.standard_normal((150, 3))
    levels = np.digitize(X.sum(axis=1) + 0.7 * rng.standard_normal(150), [-1, 0, 1])
    pd.DataFrame(X, columns=["u", "v", "w"]).assign(y=np.array(labels)[levels]).to_csv("t.csv", index=False)
    assert ("ordered levels" in cli("fit t.csv --target y --model m.gp")[1]) == is_ordered
    new = pd.DataFrame({"u": [-1.5, 1.5], "v": [-1.5, 1.5], "w": [-1.0, 1.0]})
    assert list(gpbench.load("m.gp").predict(new)["label"]) == [str(labels[0]), str(labels[-1])]


def test_one_mistyped_target_does_not_sink_the_default_model_when_it_is_held_out(frame):
    frame.loc[20, "y"] *= 10
    assert gpbench.compare(frame, "y", models=["least_squares", "auto"], folds=3, jobs=1).best == "auto"
