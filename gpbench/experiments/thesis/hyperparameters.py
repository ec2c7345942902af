"""What the length-scale ℓ, the signal's sd σf and the noise's sd σn each do to a fit.

Each pair of panels changes one of them. The last figure splits the log evidence into its terms: a longer ℓ costs less
in complexity and more in fit, and the evidence peaks between.
"""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpbench import plots
from gpbench.core.inference.exact import ExactPosterior, exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale, seed_option
from gpbench.workers import Workers

# Each figure's number, the hyperparameter that it changes, and the values in its two panels.
TERMS = ("fit", "complexity", "constant")
PAIRS = [(9, "lengthscale", (0.5, 4)), (10, "signal_sd", (0.5, 4)), (11, "noise_sd", (0, 1))]


class Settings(Parameters):
    """The values from which each pair of panels departs."""

    seed: int = seed_option(42)
    points: int = option(10, "Training points.", 2, 1000)
    lengthscale: float = scale(1.0, "The base ℓ.")
    signal_sd: float = scale(1.0, "The base σf.")
    noise_sd: float = scale(0.1, "The base σn.")


@dataclass(frozen=True)
class Model:
    """A GP with a squared exponential kernel, whose noise is also the data's."""

    lengthscale: float
    signal_sd: float
    noise_sd: float

    def observe(self, x: Array, rng: np.random.Generator) -> Array:
        """Noisy values of sin x."""
        return np.sin(x) + self.noise_sd * rng.standard_normal(len(x))

    def fit(self, x: Array, y: Array) -> ExactPosterior:
        """The posterior at these hyperparameters."""
        kernel = SquaredExponential(self.lengthscale, self.signal_sd**2)
        return exact(kernel, Gaussian(self.noise_sd**2), x[:, None], y)

    def __str__(self) -> str:
        return f"ℓ = {self.lengthscale:g}, σf = {self.signal_sd:g}, σn = {self.noise_sd:g}"


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figures 9 to 11, and the evidence's terms."""
    rng = np.random.default_rng(settings.seed)
    x = np.linspace(-4.5, 4.5, settings.points)
    base = Model(settings.lengthscale, settings.signal_sd, settings.noise_sd)
    models = {}
    figures = {}
    for number, changed, values in PAIRS:
        name = changed.replace("_", "-")
        figure, axes = plots.panels(1, 2, size=(4.2, 3), sharey=True)
        for panel, value in zip(axes, values):
            model = replace(base, **{changed: value})
            y = model.observe(x, rng)
            posterior = model.fit(x, y)
            _draw_fit(panel, str(model), posterior, x, y)
            models[f"{name}={value}"] = {"log_evidence": posterior.log_evidence} | posterior.evidence_terms()
        figures[f"fig{number:02}-{name}"] = plots.legend(figure)
    curves = _evidence_curves(base, x, base.observe(x, rng))
    figures["evidence-terms"] = _evidence_figure(curves, len(x))
    return Result({"models": models, "plotted": {"evidence-terms": curves}}, figures)


def _draw_fit(panel: Axes, title: str, posterior: ExactPosterior, x: Array, y: Array) -> None:
    grid = np.linspace(-5, 5, 300)
    plots.band(panel, grid, *posterior.predict(grid))
    plots.points(panel, x, y)
    plots.guide(panel, grid, np.sin(grid), "sin x")
    panel.set(title=title, xlabel="x", ylabel="y")


def _evidence_curves(base: Model, x: Array, y: Array) -> dict[str, Array]:
    lengthscales = np.geomspace(0.2, 5, 80)
    fits = [replace(base, lengthscale=lengthscale).fit(x, y) for lengthscale in lengthscales]
    terms = {term: np.array([fit.evidence_terms()[term] for fit in fits]) for term in TERMS}
    return {"lengthscale": lengthscales, "log_evidence": np.array([fit.log_evidence for fit in fits]), **terms}


def _evidence_figure(curves: dict[str, Array], points: int) -> Figure:
    figure, (axes,) = plots.panels(size=(6, 3.4))
    axes.plot(curves["lengthscale"], curves["log_evidence"], linewidth=2.2, label="log evidence")
    for term in TERMS:
        axes.plot(curves["lengthscale"], curves[term], label=term)
    # The fit plunges at long ℓ, and would flatten the other curves if all of it were shown.
    limits = (curves["log_evidence"].max() - 3 * points, curves["complexity"].max() + 2)
    axes.set(xlabel="length-scale ℓ", ylabel="nats", ylim=limits)
    plots.log_axis(axes.xaxis)
    return plots.legend(figure)
