"""A sparse GP with separate bases for its mean (Mα) and its covariance (Mβ).

Ten inducing inputs can't follow this function. A hundred more basis functions for the mean can, at a cost linear in
their number, but the error bars still rest on ten, and stay wide between them. The second figure trains each kind of
model at several sizes on a function of four inputs. At equal Mβ the extra basis helps, but at equal time more inducing
inputs help more: at these sizes their cubic cost is still small, and they also narrow the error bars.
"""

import time
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gpbench import plots
from gpbench.core.kernels import SquaredExponential
from gpbench.core.parameters import Fixed
from gpbench.estimators.variational import DecoupledGPRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import TEST_ROWS, Scores, Split, simulate
from gpbench.workers import Workers


class Size(NamedTuple):
    """A model's inducing inputs, and the further basis functions that only its mean has."""

    inducing: int
    extra: int = 0

    @property
    def kind(self) -> str:
        """Whether the mean and the covariance share a basis."""
        return "decoupled" if self.extra else "coupled"

    @property
    def counts(self) -> str:
        """The sizes in the usual notation."""
        return f"Mα={self.extra} Mβ={self.inducing}" if self.extra else f"M={self.inducing}"

    def __str__(self) -> str:
        return f"{self.kind} {self.counts}"


PANELS = [Size(10), Size(10, extra=100), Size(100)]
RACE = [Size(32), Size(64), Size(128), Size(32, extra=64), Size(32, extra=256), Size(64, extra=256)]
RACE_LABELS = {"rmse": "RMSE", "nlpd": "negative log density (nats)", "coverage_95": "95% intervals' coverage"}


class Settings(Parameters):
    """The race's size, and the training budget."""

    SMOKE = {"rows": 300, "steps": 20}
    MEASURES_TIME = True

    rows: int = option(4000, "Training rows in the race.", 300, 10**6)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw three fits on one input, then race both kinds of model on four."""
    rng = np.random.default_rng(settings.seed)
    models, fits = _panels(settings, rng)
    race = _race(settings, rng)
    cases = {"race": {"models": {str(size): found for size, found in race.items()}}}
    return Result({"models": models, "cases": cases}, {"fits": fits, "equal-time": _race_figure(race)})


def _model(settings: Settings, size: Size, lengthscale: float) -> DecoupledGPRegressor:
    """All sizes share one fixed ℓ. Left to learn it, a small basis would choose a ℓ too long to show the difference."""
    return DecoupledGPRegressor(
        SquaredExponential(Fixed(lengthscale)),
        n_inducing=size.inducing,
        n_mean_basis=size.extra,
        random_state=settings.seed,
        batch_size=256,
        max_steps=settings.steps,
    )


def _panels(settings: Settings, rng: np.random.Generator) -> tuple[dict[str, Scores], Figure]:
    data = simulate(lambda x: np.sin(4 * x) + 0.5 * np.cos(1.3 * x), lambda n: rng.uniform(-5, 5, n), 500, 0.15, rng)
    grid = np.linspace(-6, 6, 400)[:, None]
    models = {}
    figure, axes = plots.panels(1, 3, sharey=True)
    for panel, size in zip(axes, PANELS):
        model = data.fit(_model(settings, size, lengthscale=0.5))
        models[str(size)] = data.score(model)
        data.draw(panel, str(size), grid, model.predict_distribution(grid))
    return models, plots.legend(figure)


def _race(settings: Settings, rng: np.random.Generator) -> dict[Size, Scores]:
    X = rng.uniform(-2, 2, (settings.rows + TEST_ROWS, 4))
    y = np.sin(1.5 * X[:, 0] + X[:, 1]) + np.cos(X[:, 2] * X[:, 3]) + 0.1 * rng.standard_normal(len(X))
    data = Split(X[TEST_ROWS:], y[TEST_ROWS:], X[:TEST_ROWS], y[:TEST_ROWS])
    race = {}
    for size in RACE:
        started = time.perf_counter()
        model = data.fit(_model(settings, size, lengthscale=1.2))
        seconds = time.perf_counter() - started
        race[size] = data.score(model) | {"seconds": seconds}
    return race


def _race_figure(race: dict[Size, Scores]) -> Figure:
    figure, axes = plots.panels(1, 3)
    for panel, (metric, label) in zip(axes, RACE_LABELS.items()):
        for kind in ("coupled", "decoupled"):
            rows = [row for size, row in race.items() if size.kind == kind]
            panel.plot([row["seconds"] for row in rows], [row[metric] for row in rows], marker="o", label=kind)
        panel.set(xlabel="training time (s)", ylabel=label, xmargin=0.25, ymargin=0.1)
    for size, row in race.items():
        axes[0].annotate(size.counts, (row["seconds"], row["rmse"]), (4, 4), textcoords="offset points", fontsize=7)
    return plots.legend(figure)
