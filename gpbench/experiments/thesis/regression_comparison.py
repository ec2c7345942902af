"""Least squares, Bayesian linear regression and a GP on a line, a sine and the Advertising data.

On the line, the GP's kernel is 1 + xx', under which it equals Bayesian linear regression; the listing's xx' has no
intercept, and the thesis omits its data. On Advertising, the listing's noise is a third of the real one, so a second
figure, our addition, learns the hyperparameters. Scores use fresh points, or leave-one-out on Advertising.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpbench import datasets, plots, scores
from gpbench.core.fitting.tuning import tune
from gpbench.core.inference.exact import exact
from gpbench.core.inference.linear import bayesian_linear, least_squares
from gpbench.core.kernels import Kernel, Linear, SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, scale
from gpbench.workers import Workers

Recipes = dict[str, Callable[[Array, Array], tuple[Any, float]]]  # from data to a posterior and its noise variance


class Settings(Parameters):
    sine_lengthscale: float = scale(0.2, "The GP's ℓ on the sine.")
    advertising_lengthscale: float = scale(30.0, "The GP's ℓ on Advertising, in thousands of dollars.")
    advertising_noise_sd: float = scale(1.0, "The noise's sd on Advertising, in thousands of units.")


def _recipes(kernel: Kernel, noise: float, prior: float = 1.0, linear_noise: float | None = None) -> Recipes:
    return {
        "least_squares": lambda X, y: (fit := least_squares(X, y), fit.noise_variance),
        "linear": lambda X, y: (fit := bayesian_linear(X, y, prior, linear_noise or noise), fit.noise_variance),
        "gp": lambda X, y: (exact(kernel, Gaussian(noise), X, y), noise),
    }


def _predict(fit: tuple[Any, float], X: Array) -> Array:
    mean, variance = fit[0].predict(X)
    return np.array([mean, variance + fit[1]])


def _figure(recipes: Recipes, X: Array, y: Array, grid: Array, truth: Any = None, **labels: str) -> Figure:
    figure, axes = plots.panels(1, 3, sharey=True)
    for panel, (key, recipe) in zip(axes, recipes.items()):
        mean, variance = recipe(X, y)[0].predict(grid)
        plots.band(panel, grid, mean, variance * (key != "least_squares"))
        plots.points(panel, X, y)
        if truth:
            plots.guide(panel, grid, truth(grid), "truth")
        panel.set(**{"title": plots.name(key), "xlabel": "x", "ylabel": "y"} | labels)
    return plots.legend(figure)


def run(settings: Settings, workers: Workers) -> Result:
    rng, figures, cases, errors = np.random.default_rng(settings.seed), {}, {}, {}

    def record(case: str, y: Array, predictions: dict[str, Array]) -> None:
        cases[case] = {"models": {key: scores.regression(y, *moments) for key, moments in predictions.items()}}
        errors[case] = [y - mean for mean, _ in predictions.values()]

    def line(x: Array) -> Array:
        return 0.5 + 2 * x

    def sine(x: Array) -> Array:
        return np.sin(2 * np.pi * x)

    sine_kernel, sine_noise = SquaredExponential(settings.sine_lengthscale, 1.0), np.random.RandomState(settings.seed)
    for name, truth, x, noise, sd, kernel, span, shown in (
        ("fig06-linear", line, rng.uniform(-5, 5, 30), rng, 0.5, Linear(1.0, 1.0), (-5, 5), (-6, 6)),
        ("fig07-sine", sine, np.linspace(0, 1, 25), sine_noise, 0.1, sine_kernel, (0, 1), (-0.2, 1.2)),
    ):
        X, y, recipes = x[:, None], truth(x) + noise.normal(0, sd, len(x)), _recipes(kernel, sd**2)
        fresh = rng.uniform(span[0], span[1], 1000)
        predictions = {key: _predict(recipe(X, y), fresh) for key, recipe in recipes.items()}
        record(name[6:], truth(fresh) + rng.normal(0, sd, 1000), predictions)
        figures[name] = _figure(recipes, X, y, np.linspace(shown[0], shown[1], 200), truth)

    X, y = datasets.arrays(datasets.load("advertising")[["tv", "sales"]])
    kernel, likelihood, _ = tune(exact, SquaredExponential(), Gaussian(), X, y, float(np.mean(y**2)))
    learned = bayesian_linear(X, y, None, None)
    given = _recipes(SquaredExponential(settings.advertising_lengthscale, 10.0), settings.advertising_noise_sd**2)
    tuned = _recipes(kernel, likelihood.noise_variance, learned.prior_variance, learned.noise_variance)
    labels = {"xlabel": "TV budget (thousands of dollars)", "ylabel": "sales (thousands of units)"}
    for name, recipes in {"fig08-advertising": given, "advertising-learned": tuned}.items():
        left_out = {
            key: np.hstack([_predict(recipe(np.delete(X, i, 0), np.delete(y, i)), X[[i]]) for i in range(len(y))])
            for key, recipe in recipes.items()
        }
        record(name.removeprefix("fig08-"), y, left_out)
        figures[name] = _figure(recipes, X, y, np.linspace(0, 300, 200), **labels)
    figures["advertising-learned"].suptitle("With learned hyperparameters (our addition)")
    fit = least_squares(X, y)
    line_fit = dict(zip(["intercept", "slope", "noise_sd"], [*fit.coefficients, np.sqrt(fit.noise_variance)]))
    cases["advertising"]["models"]["least_squares"] |= line_fit

    def spread(*each: Array) -> Array:
        return np.max(scores.rmse(np.array(each)), axis=0) / np.min(scores.rmse(np.array(each)), axis=0)

    def last_to_best(*each: Array) -> Array:
        return scores.rmse(each[-1]) / np.min(scores.rmse(np.array(each[:-1])), axis=0)

    comparisons = {
        "line_rmse_ratio": scores.bootstrap(spread, *errors["linear"]),
        "sine_rmse_ratio": scores.bootstrap(last_to_best, *errors["sine"]),
        "advertising_rmse_ratio": scores.bootstrap(last_to_best, *errors["advertising"][1:]),
    }
    return Result({"cases": cases, "comparisons": comparisons}, figures)
