"""Bayesian linear regression as points arrive.

Each row multiplies the posterior above it by the new points' likelihood. The cross marks the true line. The thesis's
row called "prior" has already seen one point; here the first row has seen none.
"""

import numpy as np

from gpbench import plots
from gpbench.core.inference.linear import bayesian_linear
from gpbench.core.likelihoods import normal_log_density
from gpbench.experiments.base import Parameters, Result, option, scale, seed_option
from gpbench.workers import Workers


class Settings(Parameters):
    seed: int = seed_option(42)
    intercept: float = option(0.3, "The true line's w₀.", -1, 1)
    slope: float = option(0.5, "The true line's w₁.", -1, 1)
    noise_sd: float = scale(0.1, "The noise's sd.")


def run(settings: Settings, workers: Workers) -> Result:
    x = np.concatenate([[-0.8, -0.4, 0, 0.4, 0.8], np.linspace(-1, 1, 15)])
    y = settings.intercept + settings.slope * x + np.random.RandomState(settings.seed).normal(0, settings.noise_sd, 20)
    rng, ends, models = np.random.default_rng(settings.seed), np.array([[-1.0], [1.0]]), {}
    w0, w1 = np.meshgrid(*[np.linspace(-1.5, 1.5, 200)] * 2)
    figure, axes = plots.panels(4, 3, size=(2.7, 2.3))
    for (likelihood, belief, lines), seen in zip(axes.reshape(4, 3), (0, 1, 2, 20)):
        posterior = bayesian_linear(x[:seen, None], y[:seen], 1.0, settings.noise_sd**2)
        offsets = np.stack([w0, w1], axis=-1) - posterior.coefficients
        shown = {belief: -0.5 * np.sum((offsets @ np.linalg.inv(posterior.root)) ** 2, axis=-1)}
        if seen:
            shown[likelihood] = normal_log_density(y[seen - 1], w0 + w1 * x[seen - 1], settings.noise_sd**2)
            likelihood.set_title(f"Likelihood of point {seen}")
        else:
            likelihood.set_axis_off()
        for panel, log_density in shown.items():
            panel.imshow(np.exp(log_density - log_density.max()), extent=(-1.5, 1.5, -1.5, 1.5), origin="lower")
            panel.scatter(settings.intercept, settings.slope, 40, plots.ORANGE, marker="+")
            panel.set(xlabel="intercept w₀", ylabel="slope w₁")
        belief.set_title(f"Posterior after {seen}" if seen else "Prior")
        lines.plot(ends, posterior.sample(ends, 6, rng).T, "-", color=plots.BLUE, linewidth=0.9)
        plots.points(lines, x[:seen], y[:seen])
        lines.set(title="Six sampled lines", xlabel="x", ylabel="y", ylim=(-1.5, 1.5))
        values = [*posterior.coefficients, *np.linalg.norm(posterior.root, axis=0)]
        models[f"after_{seen}"] = dict(zip(["intercept", "slope", "intercept_sd", "slope_sd"], values))
    return Result({"models": models}, {"fig04-updating": figure})
