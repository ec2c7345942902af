"""The full GP beside VFE and FITC on Snelson's 200 points.

The inducing inputs start bunched at the left, and spread out as they are learned; FITC's can stop short, in a local
optimum. From evenly spaced starts, VFE's bound closes on the exact evidence from below as M grows. FITC's is no bound:
it passes the exact one by shrinking the noise, and so overfits.
"""

import numpy as np
from matplotlib.figure import Figure

from gpbench import datasets, plots
from gpbench.core.fitting.search import tune
from gpbench.core.inference.exact import ExactPosterior, exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.sparse import CollapsedPosterior, fitc, vfe
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

Fit = ExactPosterior | CollapsedPosterior
Summary = dict[str, float]

METHODS = {"vfe": vfe, "fitc": fitc}
TOLERANCES = {"vfe": 1e-13, "fitc": 1e-8}  # VFE's bound is compared with the exact evidence to four decimals
SIZES = (6, 8, 10, 12, 15, 20)


class Settings(Parameters):
    """The size of the sparse models that are drawn."""

    inducing: int = option(10, "Inducing inputs in the first figure.", 1, 200)


def run(settings: Settings, workers: Workers) -> Result:
    """Fit from bunched inducing inputs, then from evenly spaced ones at each size."""
    X, y = snelson()
    bunched = np.linspace(0, 1.5, settings.inducing)
    fits = {"gp": fit("exact", None, X, y)}
    growth = {}
    for method in METHODS:
        fits[method] = fit(method, bunched, X, y)
        for size in SIZES:
            growth[f"{method} M={size}"] = _summary(fit(method, np.linspace(X.min(), X.max(), size), X, y))
    models = {key: _summary(posterior) for key, posterior in fits.items()}
    metrics = {"models": models, "cases": {"evenly spaced starts": {"models": growth}}}
    figures = {"fits": _fits_figure(fits, bunched, X, y), "against-m": _growth_figure(growth, models["gp"])}
    return Result(metrics, figures)


def snelson() -> tuple[Array, Array]:
    """Snelson's inputs (200, 1) and targets, centred as in Titsias (2009)."""
    X, y = datasets.arrays(datasets.load("snelson"))
    return X, y - y.mean()


def fit(method: str, Z: Array | None, X: Array, y: Array) -> Fit:
    """The posterior at the evidence's peak: "vfe" or "fitc" starting from inducing inputs Z (M,), or exact without."""
    kernel = SquaredExponential(1.0, 1.0)
    if Z is None:
        full = tune(exact, kernel, Gaussian(0.1), X, y, tolerance=1e-8)
        return exact(full.kernel, full.likelihood, X, y)
    infer = METHODS[method]
    start = Inducing(kernel, Z[:, None], units=np.ones(1))
    sparse = tune(infer, start, Gaussian(0.1), X, y, tolerance=TOLERANCES[method])
    return infer(sparse.kernel, sparse.likelihood, X, y)


def _summary(posterior: Fit) -> Summary:
    kernel = posterior.kernel
    assert isinstance(kernel, SquaredExponential)
    return {
        "log_evidence": posterior.log_evidence,
        "lengthscale": float(kernel.lengthscale),
        "signal_sd": np.sqrt(kernel.variance),
        "noise_sd": np.sqrt(posterior.likelihood.noise_variance),
    }


def _fits_figure(fits: dict[str, Fit], start: Array, X: Array, y: Array) -> Figure:
    grid = np.linspace(-1, 7, 300)
    height = np.full(len(start), 2.4)
    figure, axes = plots.panels(1, 3, size=(3.5, 3), sharey=True)
    for panel, (key, posterior) in zip(axes, fits.items()):
        predicted = posterior.likelihood.predictive(*posterior.predict(grid))
        plots.band(panel, grid, predicted.mean(), predicted.var(), label="mean ± 2 sd, noise included")
        plots.points(panel, X, y)
        if isinstance(posterior, CollapsedPosterior):
            panel.scatter(start, height, 20, plots.GREY, marker="+", label="inducing inputs, at the start")
            panel.scatter(posterior.inducing.Z, -height, 20, plots.ORANGE, marker="^", label="learned")
        panel.set(title=f"{plots.name(key)}: {posterior.log_evidence:.2f} nats", xlabel="x", ylabel="y", xlim=(-1, 7))
    return plots.legend(figure)


def _growth_figure(growth: dict[str, Summary], full: Summary) -> Figure:
    labels = {"log_evidence": "objective (nats)", "noise_sd": "learned noise sd"}
    figure, axes = plots.panels(1, 2, size=(4, 2.9))
    for panel, (metric, label) in zip(axes, labels.items()):
        for method in METHODS:
            values = [growth[f"{method} M={size}"][metric] for size in SIZES]
            panel.plot(SIZES, values, marker=".", label=plots.name(method))
        plots.guide(panel, SIZES, [full[metric]] * len(SIZES), "full GP")
        panel.set(xlabel="inducing inputs M", ylabel=label, xticks=SIZES)
    return plots.legend(figure)
