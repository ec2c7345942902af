"""The predictive mean is a weighted sum of the targets (section 3.7).

The weights, (K + σn²I)⁻¹k*, oscillate and are narrower than the kernel. More noise widens and smooths them.
"""

import numpy as np

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

NOISE_SDS = (0.1, 1.0, 3.0)


class Settings(Parameters):
    """The inputs and the kernel."""

    points: int = option(80, "Training inputs, evenly spaced on [-5, 5].", 2, 2000)
    lengthscale: float = scale(1.0, "The kernel's ℓ.")
    test_input: float = option(0.0, "Where the mean is predicted.", -5, 5)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw the targets' weights at three levels of noise."""
    X = np.linspace(-5, 5, settings.points)[:, None]
    y = np.zeros(len(X))  # the weights don't depend on the targets
    X_test = np.array([[settings.test_input]])
    kernel = SquaredExponential(settings.lengthscale, 1.0)

    models = {}
    figure, axes = plots.panels(1, 3, sharey=True)
    for panel, noise_sd in zip(axes, NOISE_SDS):
        weights = exact(kernel, Gaussian(noise_sd**2), X, y).equivalent_kernel(X_test)[:, 0]
        panel.plot(X, weights, ".-", markersize=3, label="weight of each target")
        plots.guide(panel, X, weights.max() * kernel(X, X_test), "the kernel, scaled to the same peak")
        panel.set(title=f"σn = {noise_sd:g}", xlabel="training input x", ylabel="weight")
        models[f"noise_sd={noise_sd:g}"] = {"sum": weights.sum(), "largest": weights.max(), "smallest": weights.min()}
    return Result({"models": models}, {"weights": plots.legend(figure)})
