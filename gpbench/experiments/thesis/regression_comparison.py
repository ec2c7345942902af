"""Least squares, Bayesian linear regression and a GP on a line, a sine and the Advertising data.

On the line, the GP's kernel is 1 + xx', under which it equals Bayesian linear regression; the listing's xx' has no
intercept, and the thesis omits its data. On Advertising, the listing's noise is a third of the real one, so a second
figure, our addition, learns the hyperparameters. Scores use fresh points, or leave-one-out on Advertising.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from gpbench import datasets, plots, scores
from gpbench.core.fitting.search import tune
from gpbench.core.inference.exact import exact
from gpbench.core.inference.linear import bayesian_linear, least_squares
from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Kernel, Linear, SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.distributions import Distribution, Normal
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, scale
from gpbench.workers import Workers

Function = Callable[[Array], Array]

MODELS = ("least_squares", "linear", "gp")
FRESH_POINTS = 1000


class Settings(Parameters):
    """The hyperparameters that the thesis sets by hand."""

    sine_lengthscale: float = scale(0.2, "The GP's ℓ on the sine.")
    advertising_lengthscale: float = scale(30.0, "The GP's ℓ on Advertising, in thousands of dollars.")
    advertising_noise_sd: float = scale(1.0, "The noise's sd on Advertising, in thousands of units.")


@dataclass(frozen=True)
class Models:
    """The three models' hyperparameters on one data set. Least squares has none."""

    kernel: Kernel
    gp_noise_variance: float
    linear_noise_variance: float
    linear_prior_variance: float = 1.0

    def fit(self, key: str, X: Array, y: Array) -> tuple[Posterior, Gaussian]:
        """One model's posterior and noise."""
        if key == "gp":
            noise = Gaussian(self.gp_noise_variance)
            return exact(self.kernel, noise, X, y), noise
        if key == "linear":
            line = bayesian_linear(X, y, self.linear_prior_variance, self.linear_noise_variance)
        else:
            line = least_squares(X, y)
        return line, Gaussian(line.noise_variance)

    def predict(self, key: str, X: Array, y: Array, X_test: Array) -> Distribution:
        """One model's distribution for new observations."""
        posterior, noise = self.fit(key, X, y)
        return noise.predictive(*posterior.predict(X_test))

    def leave_one_out(self, key: str, X: Array, y: Array) -> Distribution:
        """One model's distribution for each target, given the others."""
        rows = [self.predict(key, np.delete(X, i, axis=0), np.delete(y, i), X[[i]]) for i in range(len(y))]
        return Normal(np.concatenate([row.mean() for row in rows]), np.concatenate([row.var() for row in rows]))


@dataclass(frozen=True)
class Case:
    """The three models on one data set: their figure, and their predictions of unseen targets y."""

    figure: Figure
    y: Array
    predictions: dict[str, Distribution]

    def scores(self) -> dict[str, dict[str, float]]:
        """Each model's scores."""
        return {key: scores.regression(self.y, predicted) for key, predicted in self.predictions.items()}

    def errors(self, *keys: str) -> list[Array]:
        """The named models' errors, row by row."""
        return [self.y - self.predictions[key].mean() for key in keys]


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figures 6 to 8, and compare the models' errors."""
    rng = np.random.default_rng(settings.seed)
    line = _line_case(rng)
    sine = _sine_case(settings, rng)

    X, y = datasets.arrays(datasets.load("advertising")[["tv", "sales"]])
    noise_variance = settings.advertising_noise_sd**2
    given = Models(SquaredExponential(settings.advertising_lengthscale, 10.0), noise_variance, noise_variance)
    advertising = _advertising_case(given, X, y)
    learned = _advertising_case(_learned_models(X, y), X, y)
    learned.figure.suptitle("With learned hyperparameters (our addition)")

    named = {"linear": line, "sine": sine, "advertising": advertising, "advertising-learned": learned}
    cases = {name: {"models": case.scores()} for name, case in named.items()}
    cases["advertising"]["models"]["least_squares"] |= _fitted_line(X, y)
    comparisons = {
        "line_rmse_ratio": scores.bootstrap(_worst_over_best, *line.errors(*MODELS)),
        "sine_rmse_ratio": scores.bootstrap(_over_best_rival, *sine.errors("gp", "least_squares", "linear")),
        "advertising_rmse_ratio": scores.bootstrap(_over_best_rival, *advertising.errors("gp", "linear")),
    }
    figures = {
        "fig06-linear": line.figure,
        "fig07-sine": sine.figure,
        "fig08-advertising": advertising.figure,
        "advertising-learned": learned.figure,
    }
    return Result({"cases": cases, "comparisons": comparisons}, figures)


def _line(x: Array) -> Array:
    return 0.5 + 2 * x


def _sine(x: Array) -> Array:
    return np.sin(2 * np.pi * x)


def _line_case(rng: np.random.Generator) -> Case:
    sd = 0.5
    X = rng.uniform(-5, 5, (30, 1))
    y = _line(X[:, 0]) + rng.normal(0, sd, len(X))
    x_test = rng.uniform(-5, 5, FRESH_POINTS)
    y_test = _line(x_test) + rng.normal(0, sd, FRESH_POINTS)
    models = Models(Linear(1.0, 1.0), sd**2, sd**2)
    figure = _figure(models, X, y, np.linspace(-6, 6, 200), _line)
    return Case(figure, y_test, {key: models.predict(key, X, y, x_test) for key in MODELS})


def _sine_case(settings: Settings, rng: np.random.Generator) -> Case:
    sd = 0.1
    X = np.linspace(0, 1, 25)[:, None]
    y = _sine(X[:, 0]) + np.random.RandomState(settings.seed).normal(0, sd, len(X))  # the listing's generator
    x_test = rng.uniform(0, 1, FRESH_POINTS)
    y_test = _sine(x_test) + rng.normal(0, sd, FRESH_POINTS)
    models = Models(SquaredExponential(settings.sine_lengthscale, 1.0), sd**2, sd**2)
    figure = _figure(models, X, y, np.linspace(-0.2, 1.2, 200), _sine)
    return Case(figure, y_test, {key: models.predict(key, X, y, x_test) for key in MODELS})


def _advertising_case(models: Models, X: Array, y: Array) -> Case:
    figure = _figure(models, X, y, np.linspace(0, 300, 200))
    for panel in figure.axes:
        panel.set(xlabel="TV budget (thousands of dollars)", ylabel="sales (thousands of units)")
    return Case(figure, y, {key: models.leave_one_out(key, X, y) for key in MODELS})


def _learned_models(X: Array, y: Array) -> Models:
    gp = tune(exact, SquaredExponential(), Gaussian(), X, y, float(np.mean(y**2)))
    line = bayesian_linear(X, y, None, None)
    return Models(gp.kernel, gp.likelihood.noise_variance, line.noise_variance, line.prior_variance)


def _fitted_line(X: Array, y: Array) -> dict[str, float]:
    line = least_squares(X, y)
    intercept, slope = line.coefficients
    return {"intercept": intercept, "slope": slope, "noise_sd": np.sqrt(line.noise_variance)}


def _figure(models: Models, X: Array, y: Array, grid: Array, truth: Function | None = None) -> Figure:
    figure, axes = plots.panels(1, 3, sharey=True)
    for panel, key in zip(axes, MODELS):
        posterior, _ = models.fit(key, X, y)
        mean, variance = posterior.predict(grid)
        if key == "least_squares":  # drawn as a point estimate
            variance = np.zeros(len(grid))
        plots.band(panel, grid, mean, variance)
        plots.points(panel, X, y)
        if truth:
            plots.guide(panel, grid, truth(grid), "truth")
        panel.set(title=plots.name(key), xlabel="x", ylabel="y")
    return plots.legend(figure)


def _worst_over_best(*errors: Array) -> Array:
    rmses = scores.rmse(np.array(errors))
    return np.max(rmses, axis=0) / np.min(rmses, axis=0)


def _over_best_rival(errors: Array, *rivals: Array) -> Array:
    return scores.rmse(errors) / np.min(scores.rmse(np.array(rivals)), axis=0)
