"""Joint softmax Laplace on three interleaved spirals (sections 4.2 and 4.4), beside Bayesian softmax regression.

Colour mixes the three class probabilities. The GP follows the spirals and fades to grey away from the data; its
linear case can only cut the plane into wedges. The evidence favours a large variance, under which Laplace's
probabilities are timid: compare the log losses.
"""

import numpy as np
from matplotlib.colors import to_rgb

from gpbench import plots, scores
from gpbench.core.fitting.tuning import tune
from gpbench.core.inference.linear import bayesian_logistic
from gpbench.core.inference.softmax import softmax_laplace
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Softmax
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers


class Settings(Parameters):
    SMOKE = {"points": 30}

    points: int = option(150, "Training points.", 6, 1500)
    lengthscale: float = scale(0.7, "The untuned kernel's ℓ.")
    variance: float = scale(9.0, "The untuned kernel's variance.")


def _spirals(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    y, radius = np.arange(count) % 3, rng.uniform(0.1, 2, count)
    angle = 2 * np.pi * y / 3 + 2 * radius + rng.normal(0, 0.45, count)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def run(settings: Settings, workers: Workers) -> Result:
    rng, softmax, models = np.random.default_rng(settings.seed), Softmax(), {}
    (X, y), (X_test, y_test) = _spirals(settings.points, rng), _spirals(900, rng)
    kernel = tune(softmax_laplace, SquaredExponential(), softmax, X, y).kernel
    fits = {
        "laplace": softmax_laplace(SquaredExponential(settings.lengthscale, settings.variance), softmax, X, y),
        "laplace_tuned": softmax_laplace(kernel, softmax, X, y),
        "logistic": bayesian_logistic(softmax, X, y, 1.0),
    }
    grid = np.stack(np.meshgrid(*[np.linspace(-3, 3, 60)] * 2), axis=-1).reshape(-1, 2)
    colours = np.array([to_rgb(colour) for colour in plots.COLOURS[:3]])
    figure, axes = plots.panels(1, 3, size=(3.6, 3.6))
    for panel, title, (key, posterior) in zip(
        axes, ["GP", "GP, evidence maximised", "Softmax regression"], fits.items()
    ):
        models[key] = scores.classification(y_test, softmax.probabilities(*posterior.predict(X_test)))
        models[key]["log_evidence"] = posterior.log_evidence
        mixed = 0.45 + 0.55 * softmax.probabilities(*posterior.predict(grid)) @ colours
        panel.imshow(
            mixed.reshape(60, 60, 3), extent=(-3, 3, -3, 3), origin="lower", interpolation="bilinear", aspect="auto"
        )
        for c, marker in enumerate("o^s"):
            panel.scatter(
                *X[y == c].T,
                14,
                plots.COLOURS[c],
                marker=marker,
                edgecolors="black",
                linewidths=0.4,
                label=f"class {c}",
            )
        panel.set(title=f"{title}\naccuracy {models[key]['accuracy']:.1%}", xlabel="x₁", ylabel="x₂")
    return Result({"models": models}, {"probabilities": plots.legend(figure)})
