"""The kernel that the default chooses for four simulated series, and its forecasts beside the textbook GP's.

The series have a trend, a season, a rough path, and two scales. Each is fitted on its first five sixths, and scored on
the rest. A forecast's errors are strongly correlated, so one series shows what a kernel does, and is no test of
coverage.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from gpbench import plots
from gpbench.core.inference.posterior import draw
from gpbench.core.kernels import Kernel, Matern, SquaredExponential
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import CONTENDERS, Scores, Split, contender
from gpbench.workers import Workers

Name = Literal["trend", "season", "rough", "two_scales"]

SPAN = 12.0
NOISE_SD = 0.15


def _path(kernel: Kernel, t: Array, rng: np.random.Generator) -> Array:
    return draw(0.0, kernel(t[:, None]), 1, rng)[0]


SERIES: dict[Name, Callable[[Array, np.random.Generator], Array]] = {
    "trend": lambda t, rng: 0.5 * t + _path(SquaredExponential(0.5, 0.1), t, rng),
    "season": lambda t, rng: np.sin(2 * np.pi * t) + 0.5 * np.cos(4 * np.pi * t) + 0.1 * t,
    "rough": partial(_path, Matern(0.5, 3.0, 1.0)),
    "two_scales": partial(_path, SquaredExponential(3.0, 4.0) + SquaredExponential(0.12, 0.15)),
}


class Settings(Parameters):
    """The options of `kernel-search`."""

    SMOKE = {"rows": 72, "series": ["trend"]}

    rows: int = option(240, "Rows in each series, those that are forecast included.", 24, 3000)
    series: list[Name] = option(list(SERIES), f"Repeatable: {', '.join(SERIES)}.", min_length=1)


class Forecast(NamedTuple):
    """One model's fit to one series."""

    data: Split
    parts: str
    scores: Scores
    predicted: Distribution  # at the training times, then the test times


def run(settings: Settings, workers: Workers) -> Result:
    """Fit both models to each series, and forecast its end."""
    names = list(dict.fromkeys(settings.series))
    tasks = list(product(names, CONTENDERS))
    forecasts = workers.gather("fits", partial(_forecast, settings), tasks)
    models: dict[str, dict[str, object]] = {name: {} for name in names}
    figure, axes = plots.panels(len(names), len(CONTENDERS), size=(4.6, 2.3), sharey="row")
    for panel, (name, model), (data, parts, found, predicted) in zip(axes, tasks, forecasts):
        models[name][model] = {**found, "kernel": parts}
        title = f"{CONTENDERS[model]}, {name.replace('_', ' ')}\n{parts}"
        data.draw(panel, title, np.vstack([data.X, data.X_test]), predicted)
        panel.scatter(data.X_test, data.y_test, s=6, color=plots.ORANGE, linewidths=0, label="held out", zorder=5)
        panel.set_xlabel("time")
    return Result({"cases": {name: {"models": models[name]} for name in names}}, {"forecasts": plots.legend(figure)})


def _simulate(name: Name, rows: int, seed: int) -> Split:
    rng = np.random.default_rng([seed, list(SERIES).index(name)])
    t = np.linspace(0, SPAN, rows, endpoint=False)
    y = SERIES[name](t, rng) + NOISE_SD * rng.standard_normal(rows)
    seen = rows * 5 // 6
    return Split(t[:seen, None], y[:seen], t[seen:, None], y[seen:])


def _part(leaf: Kernel) -> str:
    if isinstance(leaf, Matern):
        return f"Matérn {round(2 * leaf.nu)}/2"
    return "Squared exponential" if isinstance(leaf, SquaredExponential) else type(leaf).__name__


def _forecast(settings: Settings, task: tuple[Name, str]) -> Forecast:
    data = _simulate(task[0], settings.rows, settings.seed)
    model = data.fit(contender(task[1], data))
    parts = ", ".join(map(_part, model.kernel_.leaves()))
    return Forecast(data, parts, data.score(model), model.predict_distribution(np.vstack([data.X, data.X_test])))
