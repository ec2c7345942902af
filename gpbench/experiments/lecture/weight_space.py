"""Bayesian regression on polynomial bases, in weight space (primal) and in function space (dual).

The evidence prefers the simplest degree that fits; the data are cubic. The two solutions are equal. The primal one
factors a D × D matrix and the dual one an N × N matrix, so their costs cross at D = N. Last, a GP tightens with data.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.inference.linear import LinearPosterior, bayesian_linear
from gpbench.core.kernels import Linear, SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

DEGREES = range(1, 9)
DRAWN_DEGREES = (1, 2, 3, 8)
GRID = np.linspace(-2.2, 2.2, 200)


class Settings(Parameters):
    """The data's size and noise."""

    points: int = option(25, "Training points N.", 8, 1000)
    noise_sd: float = scale(0.3, "The noise's sd.")


def run(settings: Settings, workers: Workers) -> Result:
    """Fit each degree both ways, and draw the fits, their evidence and their cost."""
    rng = np.random.default_rng(settings.seed)
    noise_variance = settings.noise_sd**2
    noise = Gaussian(noise_variance)
    x = rng.uniform(-2, 2, settings.points)
    y = noise.sample(0.5 - 1.5 * x + 0.6 * x**3, rng)

    fits = {degree: bayesian_linear(_powers(x, degree), y, 1.0, noise_variance) for degree in DEGREES}
    models = {}
    for degree, primal in fits.items():
        dual = exact(Linear(1.0, 1.0), noise, _powers(x, degree), y)
        features = _powers(GRID, degree)
        gap = np.abs(np.subtract(primal.predict(features), dual.predict(features))).max()  # in mean or variance
        models[f"degree={degree}"] = {"log_evidence": primal.log_evidence, "primal_dual_gap": gap}
    figures = {"polynomials": _polynomials_figure(fits, x, y), "tightening": _tightening_figure(noise, x, y)}
    return Result({"models": models}, figures)


def _powers(x: Array, degree: int) -> Array:
    return x[:, None] ** np.arange(1, degree + 1)


def _polynomials_figure(fits: dict[int, LinearPosterior], x: Array, y: Array) -> Figure:
    figure, (*curves, evidence, cost) = plots.panels(2, 3, size=(3.3, 2.5))
    for panel, degree in zip(curves, DRAWN_DEGREES):
        plots.band(panel, GRID, *fits[degree].predict(_powers(GRID, degree)))
        plots.points(panel, x, y)
        panel.set(title=f"Degree {degree}", xlabel="x", ylabel="y", ylim=(-3, 4))
    evidence.plot(DEGREES, [fit.log_evidence for fit in fits.values()], marker=".")
    evidence.set(title="Evidence", xlabel="degree", ylabel="log evidence (nats)")
    _draw_costs(cost, len(x))
    return plots.legend(figure)


def _draw_costs(panel: Axes, N: int) -> None:
    D = np.geomspace(N / 10, N * 10, 50)
    panel.plot(D, N * D**2 + D**3 / 3, "-", color=plots.GREEN, label="primal: ND² + D³/3")
    panel.plot(D, N**2 * D + N**3 / 3, "--", color=plots.ORANGE, label="dual: N²D + N³/3")
    panel.set(title=f"Cost at N = {N}", xlabel="basis functions D", ylabel="operations", yscale="log")
    plots.log_axis(panel.xaxis)


def _tightening_figure(noise: Gaussian, x: Array, y: Array) -> Figure:
    figure, axes = plots.panels(1, 4, size=(2.6, 2.5), sharey=True)
    for panel, seen in zip(axes, (1, 3, 8, len(x))):
        posterior = exact(SquaredExponential(1.0, 2.0), noise, x[:seen, None], y[:seen])
        plots.band(panel, GRID, *posterior.predict(GRID))
        plots.points(panel, x[:seen], y[:seen])
        panel.set(title=f"A GP after {seen}", xlabel="x", ylabel="y")
    return plots.legend(figure)
