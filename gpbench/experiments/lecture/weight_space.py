"""Bayesian regression on polynomial bases, in weight space (primal) and in function space (dual).

The evidence prefers the simplest degree that fits; the data are cubic. The two solutions are equal. The primal one
factors a D × D matrix and the dual one an N × N matrix, so their costs cross at D = N. Last, a GP tightens with data.
"""

import numpy as np

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.inference.linear import bayesian_linear
from gpbench.core.kernels import Linear, SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers


class Settings(Parameters):
    points: int = option(25, "Training points N.", 8, 1000)
    noise_sd: float = scale(0.3, "The noise's sd.")


def _powers(x: Array, degree: int) -> Array:
    return x[:, None] ** np.arange(1, degree + 1)


def run(settings: Settings, workers: Workers) -> Result:
    rng, count, noise = np.random.default_rng(settings.seed), settings.points, Gaussian(settings.noise_sd**2)
    x, grid = rng.uniform(-2, 2, count), np.linspace(-2.2, 2.2, 200)
    y, models = noise.sample(0.5 - 1.5 * x + 0.6 * x**3, rng), {}
    fits, axes = plots.panels(2, 3, size=(3.3, 2.5))
    shown = dict(zip((1, 2, 3, 8), axes))
    for degree in range(1, 9):
        primal = bayesian_linear(_powers(x, degree), y, 1.0, noise.noise_variance)
        dual = exact(Linear(1.0, 1.0), noise, _powers(x, degree), y)
        moments = primal.predict(_powers(grid, degree))
        gap = np.abs(np.subtract(moments, dual.predict(_powers(grid, degree)))).max()
        models[f"degree={degree}"] = {"log_evidence": primal.log_evidence, "primal_dual_gap": gap}
        if panel := shown.get(degree):
            plots.band(panel, grid, *moments)
            plots.points(panel, x, y)
            panel.set(title=f"Degree {degree}", xlabel="x", ylabel="y", ylim=(-3, 4))
    axes[4].plot(range(1, 9), [model["log_evidence"] for model in models.values()], marker=".")
    axes[4].set(title="Evidence", xlabel="degree", ylabel="log evidence (nats)")
    sizes = np.geomspace(count / 10, count * 10, 50)
    axes[5].plot(sizes, count * sizes**2 + sizes**3 / 3, "-", color=plots.GREEN, label="primal: ND² + D³/3")
    axes[5].plot(sizes, count**2 * sizes + count**3 / 3, "--", color=plots.ORANGE, label="dual: N²D + N³/3")
    axes[5].set(title=f"Cost at N = {count}", xlabel="basis functions D", ylabel="operations", yscale="log")
    plots.log_axis(axes[5].xaxis)

    tightening, axes = plots.panels(1, 4, size=(2.6, 2.5), sharey=True)
    for panel, seen in zip(axes, (1, 3, 8, count)):
        plots.band(panel, grid, *exact(SquaredExponential(1.0, 2.0), noise, x[:seen, None], y[:seen]).predict(grid))
        plots.points(panel, x[:seen], y[:seen])
        panel.set(title=f"A GP after {seen}", xlabel="x", ylabel="y")
    return Result({"models": models}, {"polynomials": plots.legend(fits), "tightening": plots.legend(tightening)})
