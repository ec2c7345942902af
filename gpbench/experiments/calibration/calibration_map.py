"""When is Laplace good enough? The coverage of its 95% intervals, and of EP's, across priors and sizes of data.

Each cell is coverage minus 95, in percentage points, so 0 is calibrated and a negative number overconfident. The
prior variance matters most: a large one makes labels nearly certain, and the posterior skewed.
"""

from functools import partial
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from pydantic import Field

from gpbench import plots, scores
from gpbench.calibration.sbc.diagnosis import Summary
from gpbench.calibration.sbc.problem import grid
from gpbench.core.kernels import SquaredExponential
from gpbench.experiments.base import Parameters, Result, option
from gpbench.sbc import calibrate
from gpbench.workers import Workers

METHODS = ("laplace", "ep")
MAP_POINTS = 25  # the map varies the prior at this size
CURVE_LENGTHSCALE = 1.0  # and the curves vary the size under these priors
CURVE_VARIANCES = (1.0, 9.0)

Scale = Annotated[float, Field(ge=1e-3, le=1e4)]


class Settings(Parameters):
    """The options of `calibration-map`."""

    SMOKE = {"replications": 50, "lengthscale": [1.0], "variance": [1.0, 9.0], "points": [5, 10]}

    lengthscale: list[Scale] = option([0.5, 1.0, 2.0, 4.0], "Repeatable: the map's ℓ.", min_length=1, max_length=12)
    variance: list[Scale] = option(
        [0.3, 1.0, 3.0, 9.0, 30.0, 100.0], "Repeatable: its variance.", min_length=1, max_length=12
    )
    points: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [3, 10, 25, 60, 150], "Repeatable: sizes.", min_length=1
    )
    replications: int = option(3000, "Data sets in each cell.", 10, 10**7)


class Cell(NamedTuple):
    """One SBC run."""

    method: str
    lengthscale: float
    variance: float
    points: int

    def __str__(self) -> str:
        return f"{self.method} lengthscale={self.lengthscale:g} variance={self.variance:g} points={self.points}"


def run(settings: Settings, workers: Workers) -> Result:
    """Every cell of the map and of the curves."""
    cells = _cells(settings)
    summaries = dict(zip(cells, workers.gather("cells", partial(_summary, settings), cells)))
    models = {str(cell): summary for cell, summary in summaries.items()}
    figures = {"map": _map_figure(settings, summaries), "points": _curve_figure(settings, summaries)}
    return Result({"models": models}, figures)


def _cells(settings: Settings) -> list[Cell]:
    cells = []
    for method in METHODS:
        for lengthscale, variance in product(settings.lengthscale, settings.variance):
            cells.append(Cell(method, lengthscale, variance, MAP_POINTS))
        for variance, points in product(CURVE_VARIANCES, settings.points):
            cells.append(Cell(method, CURVE_LENGTHSCALE, variance, points))
    return list(dict.fromkeys(cells))  # the map and the curves share some


def _summary(settings: Settings, cell: Cell) -> Summary:
    result = calibrate(
        cell.method,
        link="probit",
        kernel=SquaredExponential(cell.lengthscale, cell.variance),
        X=grid(2, cell.points),
        replications=settings.replications,
        seed=settings.seed,
    )
    return result.quantities["latent"] | {"failed": result.failures}


def _map_figure(settings: Settings, summaries: dict[Cell, Summary]) -> Figure:
    errors = {cell: 100 * summary["coverage_95"] - 95 for cell, summary in summaries.items()}
    limit = max(1, *map(abs, errors.values()))
    figure, axes = plots.panels(1, 2, size=(4.4, 3.2), sharey=True)
    for panel, method in zip(axes, METHODS):
        table = [
            [errors[Cell(method, lengthscale, variance, MAP_POINTS)] for variance in settings.variance]
            for lengthscale in settings.lengthscale
        ]
        image = panel.imshow(table, cmap="PuOr", vmin=-limit, vmax=limit, origin="lower", aspect="auto")
        for (row, column), error in np.ndenumerate(table):
            colour = "white" if abs(error) > limit / 2 else "black"
            panel.text(column, row, f"{error:+.1f}", ha="center", va="center", color=colour)
        panel.set_xticks(range(len(settings.variance)), [f"{each:g}" for each in settings.variance])
        panel.set_yticks(range(len(settings.lengthscale)), [f"{each:g}" for each in settings.lengthscale])
        panel.set(title=plots.name(method), xlabel="prior variance", ylabel="length-scale ℓ")
    figure.colorbar(image, ax=axes, label="coverage − 95 (% points)")
    standard_error = 100 * np.sqrt(0.95 * 0.05 / settings.replications)
    figure.suptitle(f"{MAP_POINTS} points; a cell near 0 has a standard error of {standard_error:.1f}")
    return figure


def _curve_figure(settings: Settings, summaries: dict[Cell, Summary]) -> Figure:
    sizes = sorted(settings.points)
    figure, axes = plots.panels(1, 2, size=(4, 2.9), sharey=True)
    for panel, variance in zip(axes, CURVE_VARIANCES):
        for method in METHODS:
            by_size = [summaries[Cell(method, CURVE_LENGTHSCALE, variance, points)] for points in sizes]
            coverage = [100 * summary["coverage_95"] for summary in by_size]
            margins = [100 * scores.Z_95 * summary["coverage_95_se"] for summary in by_size]
            panel.errorbar(sizes, coverage, margins, marker=".", label=plots.name(method))
        plots.guide(panel, sizes, [95] * len(sizes), "calibrated")
        title = f"ℓ = {CURVE_LENGTHSCALE:g}, prior variance {variance:g}"
        panel.set(title=title, xlabel="training points", ylabel="95% intervals cover (%)")
        plots.log_axis(panel.xaxis)
    return plots.legend(figure)
