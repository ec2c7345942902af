"""Bayesian linear regression as points arrive.

Each row multiplies the posterior above it by the new points' likelihood. The cross marks the true line. The thesis's
row called "prior" has already seen one point; here the first row has seen none.
"""

import numpy as np
from matplotlib.axes import Axes

from gpbench import plots
from gpbench.core.inference.linear import LinearPosterior, bayesian_linear
from gpbench.core.likelihoods import normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale, seed_option
from gpbench.workers import Workers

POINTS_SEEN = (0, 1, 2, 20)  # in each row of the figure
REACH = 1.5  # of the weights that are drawn


class Settings(Parameters):
    """The true line and its noise."""

    seed: int = seed_option(42)
    intercept: float = option(0.3, "The true line's w₀.", -1, 1)
    slope: float = option(0.5, "The true line's w₁.", -1, 1)
    noise_sd: float = scale(0.1, "The noise's sd.")


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figure 4, and record the posterior of each of its rows."""
    x = np.concatenate([[-0.8, -0.4, 0, 0.4, 0.8], np.linspace(-1, 1, 15)])
    noise = np.random.RandomState(settings.seed).normal(0, settings.noise_sd, len(x))  # the listing's generator
    y = settings.intercept + settings.slope * x + noise
    rng = np.random.default_rng(settings.seed)
    side = np.linspace(-REACH, REACH, 200)
    w0, w1 = np.meshgrid(side, side)

    models = {}
    figure, axes = plots.panels(4, 3, size=(2.7, 2.3))
    for (left, middle, right), seen in zip(axes.reshape(4, 3), POINTS_SEEN):
        if seen:
            log_likelihood = normal_log_density(y[seen - 1], w0 + w1 * x[seen - 1], settings.noise_sd**2)
            _draw_density(left, f"Likelihood of point {seen}", log_likelihood, settings)
        else:
            left.set_axis_off()
        posterior = bayesian_linear(x[:seen, None], y[:seen], 1.0, settings.noise_sd**2)
        title = f"Posterior after {seen}" if seen else "Prior"
        _draw_density(middle, title, _log_density(posterior, np.dstack([w0, w1])), settings)
        _draw_lines(right, posterior, x[:seen], y[:seen], rng)
        models[f"after_{seen}"] = _summary(posterior)
    return Result({"models": models}, {"fig04-updating": figure})


def _log_density(posterior: LinearPosterior, weights: Array) -> Array:
    """Up to a constant, at weights (..., 2)."""
    whitened = (weights - posterior.coefficients) @ np.linalg.inv(posterior.root)
    return -0.5 * np.sum(whitened**2, axis=-1)


def _summary(posterior: LinearPosterior) -> dict[str, float]:
    intercept, slope = posterior.coefficients
    intercept_sd, slope_sd = np.linalg.norm(posterior.root, axis=0)
    return {"intercept": intercept, "slope": slope, "intercept_sd": intercept_sd, "slope_sd": slope_sd}


def _draw_density(panel: Axes, title: str, log_density: Array, settings: Settings) -> None:
    panel.imshow(np.exp(log_density - log_density.max()), extent=(-REACH, REACH, -REACH, REACH), origin="lower")
    panel.scatter(settings.intercept, settings.slope, 40, plots.ORANGE, marker="+")
    panel.set(title=title, xlabel="intercept w₀", ylabel="slope w₁")


def _draw_lines(panel: Axes, posterior: LinearPosterior, x: Array, y: Array, rng: np.random.Generator) -> None:
    ends = np.array([[-1.0], [1.0]])
    panel.plot(ends, posterior.sample(ends, 6, rng).T, "-", color=plots.BLUE, linewidth=0.9)
    plots.points(panel, x, y)
    panel.set(title="Six sampled lines", xlabel="x", ylabel="y", ylim=(-1.5, 1.5))
