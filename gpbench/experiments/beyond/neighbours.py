"""Accuracy and coverage against time for exact inference, VFE and Vecchia, on a surface with fine detail.

Each method gets ever more to work with: exact inference more of the rows, VFE more inducing inputs, and Vecchia more
neighbours. The last two see all rows. Times include the search for hyperparameters, and prediction. Every method's
intervals can cover, since detail that it can't resolve counts as noise, but then they are wide.
"""

import time
from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from pydantic import Field

from gpbench import plots, scores
from gpbench.core.numerics.linalg import Array
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

NU = 1.5
WAVES = 1000
NOISE_SD = 0.1
LABELS = {"exact": "exact, by rows", "vfe": "VFE, by inducing inputs", "vecchia": "Vecchia, by neighbours"}

Scores = dict[str, float]


class Settings(Parameters):
    """The surface, and the sizes at which each method is tried."""

    SMOKE = {"rows": 300, "test_rows": 100, "subset": [50, 100], "inducing": [8], "neighbours": [16]}
    MEASURES_TIME = True

    rows: int = option(8000, "Training rows on the unit square.", 20, 10**6)
    test_rows: int = option(2000, "Held-out rows.", 20, 10**6)
    lengthscale: float = scale(0.08, "The surface's ℓ.")
    subset: list[Annotated[int, Field(ge=10, le=10_000)]] = option(
        [200, 400, 800], "Repeatable: the rows that exact inference gets.", min_length=1
    )
    inducing: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [16, 32, 64], "Repeatable: VFE's inducing inputs.", min_length=1
    )
    neighbours: list[Annotated[int, Field(ge=2, le=2000)]] = option(
        [32, 96], "Repeatable: Vecchia's neighbours.", min_length=1
    )


def run(settings: Settings, workers: Workers) -> Result:
    """Fit and score each method at each of its sizes, one at a time."""
    rng = np.random.default_rng(settings.seed)
    X = rng.random((settings.rows + settings.test_rows, 2))
    y = _surface(X / settings.lengthscale, rng) + NOISE_SD * rng.standard_normal(len(X))
    test = slice(settings.rows, None)

    sizes = {
        "exact": {min(rows, settings.rows) for rows in settings.subset},
        "vfe": set(settings.inducing),
        "vecchia": set(settings.neighbours),
    }
    trials = [(method, size) for method in sizes for size in sorted(sizes[method])]
    found: dict[str, dict[int, Scores]] = {method: {} for method in sizes}
    for done, (method, size) in enumerate(trials):
        workers.progress("fits", done, len(trials))
        train = slice(size if method == "exact" else settings.rows)
        started = time.perf_counter()
        distribution = _model(method, size, settings.seed).fit(X[train], y[train]).predict_distribution(X[test])
        seconds = time.perf_counter() - started
        found[method][size] = scores.regression(y[test], distribution) | {"seconds": seconds}
    workers.progress("fits", len(trials), len(trials))

    units = {"exact": "N", "vfe": "M", "vecchia": "neighbours"}
    models = {f"{method} {units[method]}={size}": found[method][size] for method, size in trials}
    return Result({"models": models}, {"against-time": _figure(found)})


def _surface(X: Array, rng: np.random.Generator) -> Array:
    """Nearly a draw from a Matérn GP of unit ℓ and variance: a sum of waves from its spectrum, which is Student's t."""
    frequencies = rng.standard_normal((WAVES, X.shape[1])) / np.sqrt(rng.gamma(NU, 1 / NU, (WAVES, 1)))
    phases = rng.uniform(0, 2 * np.pi, WAVES)
    total = np.zeros(len(X))
    for frequency, phase in zip(frequencies, phases):
        total += np.cos(X @ frequency + phase)
    return total * np.sqrt(2 / WAVES)


def _model(method: str, size: int, seed: int) -> GPRegressor:
    model = GPRegressor("matern32", method=method, random_state=seed, likelihood="gaussian", hyperparameters="evidence")
    if method == "vfe":
        model.set_params(n_inducing=size)
    if method == "vecchia":
        model.set_params(n_neighbours=size)
    return model


def _figure(found: dict[str, dict[int, Scores]]) -> Figure:
    figure, (error, density, coverage) = plots.panels(1, 3)
    for method, by_size in found.items():
        seconds = [each["seconds"] for each in by_size.values()]
        errors = [each["rmse"] for each in by_size.values()]
        error.plot(seconds, errors, marker=".", label=LABELS[method])
        density.plot(seconds, [each["nlpd"] for each in by_size.values()], marker=".")
        coverage.plot(seconds, [100 * each["coverage_95"] for each in by_size.values()], marker=".")
        for size, point in zip(by_size, zip(seconds, errors)):
            error.annotate(f"{size:,}", point, xytext=(2, 4), textcoords="offset points", fontsize="x-small")
    times = sorted(each["seconds"] for by_size in found.values() for each in by_size.values())
    plots.guide(error, times, [NOISE_SD] * len(times), "the noise's sd, and 95%")
    plots.guide(coverage, times, [95] * len(times))
    coverage.update_datalim([(times[0], 90), (times[0], 100)])  # so that chance doesn't look like a trend
    error.set(title="Error", ylabel="RMSE")
    density.set(title="Density", ylabel="NLPD")
    coverage.set(title="Coverage", ylabel="95% intervals cover (%)")
    for panel in (error, density, coverage):
        panel.set(xlabel="seconds to fit and predict")
        panel.margins(0.1)
        plots.log_axis(panel.xaxis)
    return plots.legend(figure)
