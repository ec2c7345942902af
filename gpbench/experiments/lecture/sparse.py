"""The full GP beside VFE and FITC on Snelson's 200 points.

The inducing inputs start bunched at the left, and spread out as they are learned; FITC's can stop short, in a local
optimum. From evenly spaced starts, VFE's bound closes on the exact evidence from below as M grows. FITC's is no bound:
it passes the exact one by shrinking the noise, and so overfits.
"""

from typing import Any

import numpy as np

from gpbench import datasets, plots
from gpbench.core.fitting.tuning import tune
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.sparse import fitc, vfe
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

METHODS, SIZES = {"vfe": vfe, "fitc": fitc}, (6, 8, 10, 12, 15, 20)


class Settings(Parameters):
    inducing: int = option(10, "Inducing inputs in the first figure.", 1, 200)


def snelson() -> tuple[Array, Array]:
    """With y centred, as in Titsias (2009)."""
    X, y = datasets.arrays(datasets.load("snelson"))
    return X, y - y.mean()


def fit(method: str, Z: Array | None, X: Array, y: Array) -> Any:
    kernel, infer = SquaredExponential(1.0, 1.0), METHODS.get(method, exact)
    start = kernel if Z is None else Inducing(kernel, Z[:, None], units=np.ones(1))
    return infer(*tune(infer, start, Gaussian(0.1), X, y, tolerance=1e-13 if method == "vfe" else 1e-8)[:2], X, y)


def _summary(posterior: Any) -> dict[str, float]:
    sds = {"signal_sd": np.sqrt(posterior.kernel.variance), "noise_sd": np.sqrt(posterior.likelihood.noise_variance)}
    return {"log_evidence": posterior.log_evidence, "lengthscale": posterior.kernel.lengthscale} | sds


def run(settings: Settings, workers: Workers) -> Result:
    (X, y), grid, bunched = snelson(), np.linspace(-1, 7, 300), np.linspace(0, 1.5, settings.inducing)
    fits = {"gp": fit("exact", None, X, y)} | {method: fit(method, bunched, X, y) for method in METHODS}
    figure, axes = plots.panels(1, 3, size=(3.5, 3), sharey=True)
    for panel, (key, posterior) in zip(axes, fits.items()):
        mean, variance = posterior.predict(grid)
        plots.band(
            panel, grid, mean, variance + posterior.likelihood.noise_variance, label="mean ± 2 sd, noise included"
        )
        plots.points(panel, X, y)
        if key != "gp":
            panel.scatter(bunched, 0 * bunched + 2.4, 20, plots.GREY, marker="+", label="inducing inputs, at the start")
            panel.scatter(posterior.inducing.Z, 0 * bunched - 2.4, 20, plots.ORANGE, marker="^", label="learned")
        panel.set(title=f"{plots.name(key)}: {posterior.log_evidence:.2f} nats", xlabel="x", ylabel="y", xlim=(-1, 7))

    models = {key: _summary(posterior) for key, posterior in fits.items()}
    growth: dict[str, Any] = {}
    against, axes = plots.panels(1, 2, size=(4, 2.9))
    for method in METHODS:
        found = {
            f"{method} M={size}": _summary(fit(method, np.linspace(X.min(), X.max(), size), X, y)) for size in SIZES
        }
        growth |= found
        for panel, key in zip(axes, ("log_evidence", "noise_sd")):
            panel.plot(SIZES, [each[key] for each in found.values()], marker=".", label=plots.name(method))
    for panel, key, label in zip(axes, ("log_evidence", "noise_sd"), ("objective (nats)", "learned noise sd")):
        plots.guide(panel, SIZES, [models["gp"][key]] * len(SIZES), "full GP")
        panel.set(xlabel="inducing inputs M", ylabel=label, xticks=SIZES)
    metrics = {"models": models, "cases": {"evenly spaced starts": {"models": growth}}}
    return Result(metrics, {"fits": plots.legend(figure), "against-m": plots.legend(against)})
