"""A sparse GP with separate bases for its mean (Mα) and its covariance (Mβ).

Ten inducing inputs can't follow this function. A hundred more basis functions for the mean can, at a cost linear in
their number, but the error bars still rest on ten, and stay wide between them. The second figure trains each kind of
model at several sizes on a function of four inputs. At equal Mβ the extra basis helps, but at equal time more inducing
inputs help more: at these sizes their cubic cost is still small, and they also narrow the error bars.
"""

import time
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpbench import DecoupledGPRegressor, plots
from gpbench.core.kernels import SquaredExponential
from gpbench.core.parameters import Fixed
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import Split, simulate
from gpbench.workers import Workers

PANELS = {"coupled M=10": (0, 10), "decoupled Mα=100 Mβ=10": (100, 10), "coupled M=100": (0, 100)}
RACE = {"coupled": [(0, 32), (0, 64), (0, 128)], "decoupled": [(64, 32), (256, 32), (256, 64)]}


class Settings(Parameters):
    SMOKE = {"rows": 300, "steps": 20}
    MEASURES_TIME = True

    rows: int = option(4000, "Training rows in the race.", 300, 10**6)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


def _model(settings: Settings, extra: int, inducing: int, lengthscale: float) -> DecoupledGPRegressor:
    """All sizes share one fixed ℓ. Left to learn it, a small basis would choose a ℓ too long to show the difference."""
    kernel = SquaredExponential(Fixed(lengthscale))
    return DecoupledGPRegressor(kernel, inducing, extra, settings.seed, batch_size=256, max_steps=settings.steps)


def _panels(settings: Settings, rng: np.random.Generator) -> tuple[dict, Figure]:
    data = simulate(lambda x: np.sin(4 * x) + 0.5 * np.cos(1.3 * x), lambda n: rng.uniform(-5, 5, n), 500, 0.15, rng)
    (figure, axes), grid, models = plots.panels(1, 3, sharey=True), np.linspace(-6, 6, 400)[:, None], {}
    for panel, (name, sizes) in zip(axes, PANELS.items()):
        models[name] = data.score(model := data.fit(_model(settings, *sizes, 0.5)))
        data.draw(panel, name, grid, model.predict_summary(grid))
    return models, plots.legend(figure)


def _race(settings: Settings, rng: np.random.Generator) -> tuple[dict, Figure]:
    X = rng.uniform(-2, 2, (settings.rows + 2000, 4))
    y = np.sin(1.5 * X[:, 0] + X[:, 1]) + np.cos(X[:, 2] * X[:, 3]) + 0.1 * rng.standard_normal(len(X))
    data = Split(X[2000:], y[2000:], X[:2000], y[:2000])
    models: dict[str, Any] = {}
    figure, axes = plots.panels(1, 3)
    for kind, sizes in RACE.items():
        found = {}
        for extra, inducing in sizes:
            started = time.perf_counter()
            model = data.fit(_model(settings, extra, inducing, 1.2))
            seconds = time.perf_counter() - started
            found[f"Mα={extra} Mβ={inducing}" if extra else f"M={inducing}"] = data.score(model) | {"seconds": seconds}
        for panel, metric in zip(axes, ("rmse", "nlpd", "coverage_95")):
            panel.plot(*zip(*((row["seconds"], row[metric]) for row in found.values())), marker="o", label=kind)
        for name, row in found.items():
            axes[0].annotate(name, (row["seconds"], row["rmse"]), (4, 4), textcoords="offset points", fontsize=7)
        models |= {f"{kind} {name}": row for name, row in found.items()}
    for panel, label in zip(axes, ("RMSE", "negative log density (nats)", "95% intervals' coverage")):
        panel.set(xlabel="training time (s)", ylabel=label, xmargin=0.25, ymargin=0.1)
    return models, plots.legend(figure)


def run(settings: Settings, workers: Workers) -> Result:
    rng = np.random.default_rng(settings.seed)
    (models, fits), (raced, race) = _panels(settings, rng), _race(settings, rng)
    return Result({"models": models, "cases": {"race": {"models": raced}}}, {"fits": fits, "equal-time": race})
