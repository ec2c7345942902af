"""Functions drawn from a GP prior, and from its posterior after four points.

The points are treated as free of noise, so every posterior draw passes through them, and the band closes there.
"""

import numpy as np

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.inference.posterior import draw
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.experiments.base import Parameters, Result, option, scale, seed_option
from gpbench.workers import Workers


class Settings(Parameters):
    """The prior, and how many functions to draw."""

    seed: int = seed_option(42)
    lengthscale: float = scale(1.0, "The kernel's ℓ.")
    variance: float = scale(1.0, "The kernel's variance.")
    draws: int = option(3, "Functions drawn in each panel.", 1, 100)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figure 5."""
    rng = np.random.default_rng(settings.seed)
    X = np.array([[-4.0], [-1], [1], [3]])
    y = np.sin(X[:, 0]) + 0.1 * rng.standard_normal(len(X))
    kernel = SquaredExponential(settings.lengthscale, settings.variance)
    posterior = exact(kernel, Gaussian(0.0), X, y)

    grid = np.linspace(-5, 5, 201)
    moments = {"Prior": (np.zeros(len(grid)), kernel(grid)), "Posterior": posterior.predict_joint(grid)}
    figure, axes = plots.panels(1, 2, size=(4.2, 3), sharey=True)
    for panel, (title, (mean, covariance)) in zip(axes, moments.items()):
        plots.band(panel, grid, mean, covariance.diagonal())
        functions = draw(mean, covariance, settings.draws, rng)
        lines = panel.plot(grid, functions.T, "--", color=plots.ORANGE, linewidth=0.9)
        lines[0].set_label("draws")
        panel.set(title=title, xlabel="x", ylabel="f(x)")
    plots.points(axes[1], X, y)

    _, variance = posterior.predict(grid)
    metrics = {"log_evidence": posterior.log_evidence, "variance_mean": variance.mean()}
    return Result({"models": {"gp": metrics}}, {"fig05-prior-posterior": plots.legend(figure)})
