"""Joint softmax Laplace on three interleaved spirals (sections 4.2 and 4.4), beside Bayesian softmax regression.

Colour mixes the three class probabilities. The GP follows the spirals and fades to grey away from the data; its
linear case can only cut the plane into wedges. The evidence favours a large variance, under which Laplace's
probabilities are timid: compare the log losses.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from gpbench import plots, scores
from gpbench.core.fitting.objective import WarmStarted
from gpbench.core.fitting.search import tune
from gpbench.core.inference.linear import bayesian_logistic
from gpbench.core.inference.posterior import Posterior
from gpbench.core.inference.softmax import softmax_laplace
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Softmax
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

CLASSES = 3
SOFTMAX = Softmax(CLASSES)
TITLES = {"laplace": "GP", "laplace_tuned": "GP, evidence maximised", "logistic": "Softmax regression"}


class Settings(Parameters):
    """The data's size, and the kernel that is set by hand."""

    SMOKE = {"points": 30}

    points: int = option(150, "Training points.", 6, 1500)
    lengthscale: float = scale(0.7, "The untuned kernel's ℓ.")
    variance: float = scale(9.0, "The untuned kernel's variance.")


def run(settings: Settings, workers: Workers) -> Result:
    """Fit the three models, score them on fresh points, and map their probabilities."""
    rng = np.random.default_rng(settings.seed)
    X, y = _spirals(settings.points, rng)
    X_test, y_test = _spirals(900, rng)
    given = SquaredExponential(settings.lengthscale, settings.variance)
    tuned = tune(WarmStarted(softmax_laplace), SquaredExponential(), SOFTMAX, X, y).kernel
    fits: dict[str, Posterior] = {
        "laplace": softmax_laplace(given, SOFTMAX, X, y),
        "laplace_tuned": softmax_laplace(tuned, SOFTMAX, X, y),
        "logistic": bayesian_logistic(SOFTMAX, X, y, 1.0),
    }

    models = {}
    figure, axes = plots.panels(1, 3, size=(3.6, 3.6))
    for panel, (key, posterior) in zip(axes, fits.items()):
        probabilities = SOFTMAX.probabilities(*posterior.predict(X_test))
        models[key] = scores.classification(y_test, probabilities) | {"log_evidence": posterior.log_evidence}
        _draw_probabilities(panel, posterior)
        _draw_points(panel, X, y)
        panel.set(title=f"{TITLES[key]}\naccuracy {models[key]['accuracy']:.1%}", xlabel="x₁", ylabel="x₂")
    return Result({"models": models}, {"probabilities": plots.legend(figure)})


def _spirals(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    y = np.arange(count) % CLASSES
    radius = rng.uniform(0.1, 2, count)
    angle = 2 * np.pi * y / CLASSES + 2 * radius + rng.normal(0, 0.45, count)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def _draw_probabilities(panel: Axes, posterior: Posterior) -> None:
    side = np.linspace(-3, 3, 60)
    grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
    colours = np.array([to_rgb(colour) for colour in plots.COLOURS[:CLASSES]])
    mixed = 0.45 + 0.55 * SOFTMAX.probabilities(*posterior.predict(grid)) @ colours  # paler than the points
    image = mixed.reshape(len(side), len(side), 3)
    panel.imshow(image, extent=(-3, 3, -3, 3), origin="lower", interpolation="bilinear", aspect="auto")


def _draw_points(panel: Axes, X: Array, y: Array) -> None:
    for label, (colour, marker) in enumerate(zip(plots.COLOURS, "o^s")):
        x1, x2 = X[y == label].T
        panel.scatter(x1, x2, 14, colour, marker=marker, edgecolors="black", linewidths=0.4, label=f"class {label}")
