"""`summary()` says what a fit chose."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpbench
from gpbench import GPClassifier, GPRegressor
from gpbench.core.likelihoods.flexible import Flexible
from gpbench.core.likelihoods.transforms import Warp
from gpbench.estimators.summary import choices

TEXTBOOK = {"likelihood": "gaussian", "hyperparameters": "evidence"}


def line(model, start):
    (found,) = [text.strip() for text in model.summary().splitlines() if text.strip().startswith(start)]
    return found


def numbers(text):
    return [float(number) for number in re.findall(r"(?<![\w.])-?\d[\d.]*(?:e[+-]\d+)?", text)]


@pytest.mark.parametrize(
    ("likelihood", "words"),
    [
        (Flexible(1.0, Warp(2.0, 1.0, 9.0, bend=0.5)), "the logarithm, 2 · log(y)"),
        (Flexible(1.0, Warp(2.0, 1.0, 9.0, bend=0.2)), "a shifted logarithm, 5 · log(y + 3)"),
        (Flexible(1.0, Warp(2.0, 1.0, 9.0, bend=-0.1)), "-10 · log(12 - y)"),
        (Flexible(1.0, Warp(2.0, 1.0, 9.0, floor=True, ceiling=True)), "a floor at 1 and a ceiling at 9"),
        (Flexible(1.0, degrees_of_freedom=4.0), "heavy, like Student's t on 4 degrees"),
    ],
)
def test_the_scale_the_limits_and_the_tails(likelihood, words):
    assert words in "\n".join(choices.target_lines(likelihood))


def test_it_says_where_the_noise_is_larger_and_says_the_same_after_loading(rng, tmp_path):
    X = pd.DataFrame({"x": rng.uniform(0, 6, 300), "site": rng.choice(["A", "B"], 300)})
    y = np.sin(X["x"]) + np.where(X["site"] == "B", 0.5, 0.1) * rng.standard_normal(300)
    model = GPRegressor(likelihood="heteroscedastic").fit(X, y)
    said = line(model, "noise: varies")
    assert "where site=B" in said
    assert numbers(said) == pytest.approx([0.5, 0.1], rel=0.25)
    model.save(tmp_path / "m.gp")
    assert gpbench.load(tmp_path / "m.gp").summary() == model.summary()


def test_inputs_get_their_share_of_the_variation(rng):
    X = pd.DataFrame(rng.standard_normal((300, 3)), columns=["idle", "weak", "strong"])
    model = GPRegressor("linear", **TEXTBOOK).fit(X, X["weak"] + 2 * X["strong"] + 0.1 * rng.standard_normal(300))
    said = line(model, "inputs that matter")
    assert re.findall(r"(\w+) \d+%", said) == ["strong", "weak"]
    assert numbers(said) == pytest.approx([80, 20], abs=6)
    assert line(model, "inputs that hardly").endswith(": idle")


@pytest.mark.parametrize("settings", [{}, {"method": "vecchia", "n_neighbours": 32}])
def test_the_noise_s_interval_is_the_chi_squared_one(rng, settings):
    X = rng.standard_normal((300, 1))
    model = GPRegressor("linear", **TEXTBOOK, **settings).fit(X, X[:, 0] + rng.standard_normal(300))
    sd, *ends = numbers(line(model, "noise sd:"))
    assert ends == pytest.approx(sd * np.sqrt(298 / stats.chi2(298).ppf([0.95, 0.05])), rel=0.01)


def test_an_interval_from_draws_is_near_the_chi_squared_one_too(rng):
    X = rng.standard_normal((30, 1))
    model = GPRegressor("linear", likelihood="gaussian").fit(X, X[:, 0] + rng.standard_normal(30))
    assert len(model.posterior_.posteriors) > 1
    sd, *ends = numbers(line(model, "noise sd:"))
    assert ends == pytest.approx(sd * np.sqrt(28 / stats.chi2(28).ppf([0.95, 0.05])), rel=0.12)


def test_a_classifier_s_interval_holds_the_true_slope(rng):
    X = rng.standard_normal((200, 1))
    model = GPClassifier("linear(bias=0)", method="ep").fit(X, 2 * X[:, 0] + rng.standard_normal(200) > 0)
    _, low, high = numbers(line(model, "Linear sd"))
    assert low < 2 < high < 30 * low


@pytest.mark.parametrize(("low", "is_hit"), [(15, True), (0.1, False)])
def test_a_bound_that_was_given_is_named_when_it_is_hit(rng, low, is_hit):
    x = np.linspace(0, 12, 40)
    y = np.sin(x) + x + 0.05 * rng.standard_normal(40)
    summary = GPRegressor(f"se(lengthscale=bounded({1.2 * low}, {low}, 90))").fit(x[:, None], y).summary()
    assert ("length-scale for x0: 15 (on its lower bound)" in summary) == is_hit
    assert ("on a bound" in summary) == is_hit


def test_a_default_bound_is_named_too():
    x = np.linspace(0, 3, 20)
    assert "lower bound" in line(GPRegressor("se", **TEXTBOOK).fit(x[:, None], np.sin(x)), "noise sd:")


def test_a_shared_length_scale_is_printed_once(rng):
    X = rng.standard_normal((40, 3)) * [1, 10, 100]
    model = GPRegressor("matern32(units=sd)", **TEXTBOOK).fit(X, np.sin(X[:, 0]))
    assert "shared by 3 columns" in line(model, "Matern length-scale")


def test_a_season_copies_and_outliers_are_named(rng):
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=60)})
    y = np.sin(2 * np.pi * np.arange(60) / 7) + 0.1 * rng.standard_normal(60)
    y[9] = 50
    model = GPRegressor("periodic(period=fixed(7))").fit(pd.concat([X, X]), np.tile(y, 2))
    assert line(model, "season") == "season: repeats every 7 days along day"
    assert numbers(line(model, "copies")) == [120, 60]
    assert line(model, "rows left out").endswith("(counting from 0): 9, 69")
    assert "outliers: 109, 169" in model.summary(range(100, 220))
