"""What the length-scale ℓ, the signal's sd σf and the noise's sd σn each do to a fit.

Each pair of panels changes one of them. The last figure splits the log evidence into its terms: a longer ℓ costs less
in complexity and more in fit, and the evidence peaks between.
"""

import numpy as np

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.experiments.base import Parameters, Result, option, scale, seed_option
from gpbench.workers import Workers

PAIRS = {"fig09-lengthscale": (0, (0.5, 4)), "fig10-signal-sd": (1, (0.5, 4)), "fig11-noise-sd": (2, (0, 1))}


class Settings(Parameters):
    seed: int = seed_option(42)
    points: int = option(10, "Training points.", 2, 1000)
    lengthscale: float = scale(1.0, "The base ℓ.")
    signal_sd: float = scale(1.0, "The base σf.")
    noise_sd: float = scale(0.1, "The base σn.")


def run(settings: Settings, workers: Workers) -> Result:
    rng, figures, models = np.random.default_rng(settings.seed), {}, {}
    x, grid = np.linspace(-4.5, 4.5, settings.points), np.linspace(-5, 5, 300)
    for name, (changed, pair) in PAIRS.items():
        figure, axes = plots.panels(1, 2, size=(4.2, 3), sharey=True)
        for panel, value in zip(axes, pair):
            values = [settings.lengthscale, settings.signal_sd, settings.noise_sd]
            values[changed] = value
            lengthscale, signal_sd, noise_sd = values
            y = np.sin(x) + noise_sd * rng.standard_normal(len(x))
            posterior = exact(SquaredExponential(lengthscale, signal_sd**2), Gaussian(noise_sd**2), x[:, None], y)
            plots.band(panel, grid, *posterior.predict(grid))
            plots.points(panel, x, y)
            plots.guide(panel, grid, np.sin(grid), "sin x")
            panel.set(title=f"ℓ = {lengthscale:g}, σf = {signal_sd:g}, σn = {noise_sd:g}", xlabel="x", ylabel="y")
            models[f"{name[6:]}={value}"] = {"log_evidence": posterior.log_evidence} | posterior.evidence_terms()
        figures[name] = plots.legend(figure)

    y, lengthscales = np.sin(x) + settings.noise_sd * rng.standard_normal(len(x)), np.geomspace(0.2, 5, 80)
    noise = Gaussian(settings.noise_sd**2)
    fits = [exact(SquaredExponential(each, settings.signal_sd**2), noise, x[:, None], y) for each in lengthscales]
    figure, (axes,) = plots.panels(size=(6, 3.4))
    evidence = [fit.log_evidence for fit in fits]
    axes.plot(lengthscales, evidence, linewidth=2.2, label="log evidence")
    for term in ("fit", "complexity", "constant"):
        axes.plot(lengthscales, [fit.evidence_terms()[term] for fit in fits], label=term)
    axes.set(xlabel="length-scale ℓ", ylabel="nats", ylim=(max(evidence) - 3 * len(x), None))
    axes.set_ylim(top=max(fit.evidence_terms()["complexity"] for fit in fits) + 2)
    plots.log_axis(axes.xaxis)
    return Result({"models": models}, figures | {"evidence-terms": plots.legend(figure)})
