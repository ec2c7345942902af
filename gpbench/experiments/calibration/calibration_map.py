"""When is Laplace good enough? The coverage of its 95% intervals, and of EP's, across priors and sizes of data.

Each cell is coverage minus 95, in percentage points, so 0 is calibrated and a negative number overconfident. The
prior variance matters most: a large one makes labels nearly certain, and the posterior skewed.
"""

from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gpbench import plots, scores
from gpbench.calibration.sbc.problem import grid
from gpbench.core.kernels import SquaredExponential
from gpbench.experiments.base import Parameters, Result, option
from gpbench.sbc import calibrate
from gpbench.workers import Workers

METHODS = ("laplace", "ep")
Scale = Annotated[float, Field(ge=1e-3, le=1e4)]


class Settings(Parameters):
    SMOKE = {"replications": 50, "lengthscale": [1.0], "variance": [1.0, 9.0], "points": [5, 10]}

    lengthscale: list[Scale] = option([0.5, 1.0, 2.0, 4.0], "Repeatable: the map's ℓ.", min_length=1, max_length=12)
    variance: list[Scale] = option(
        [0.3, 1.0, 3.0, 9.0, 30.0, 100.0], "Repeatable: its variance.", min_length=1, max_length=12
    )
    points: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [3, 10, 25, 60, 150], "Repeatable: sizes.", min_length=1
    )
    replications: int = option(3000, "Data sets in each cell.", 10, 10**7)


def _cell(task: tuple[str, float, float, int, Settings]) -> dict[str, Any]:
    method, lengthscale, variance, points, settings = task
    kernel, sizes = SquaredExponential(lengthscale, variance), settings.model_dump(include={"replications", "seed"})
    result = calibrate(method, link="probit", kernel=kernel, X=grid(2, points), **sizes)
    return result.quantities["latent"] | {"failed": result.failures}


def run(settings: Settings, workers: Workers) -> Result:
    cells = [(*pair, 25) for pair in product(settings.lengthscale, settings.variance)]
    cells = list(dict.fromkeys(cells + [(1.0, *pair) for pair in product((1.0, 9.0), settings.points)]))
    keys = [(method, *cell) for method in METHODS for cell in cells]
    found = dict(zip(keys, workers.gather("cells", _cell, [(*key, settings) for key in keys])))
    errors = {key: 100 * summary["coverage_95"] - 95 for key, summary in found.items()}
    limit = max(1, *map(abs, errors.values()))

    heat, axes = plots.panels(1, 2, size=(4.4, 3.2), sharey=True)
    for panel, method in zip(axes, METHODS):
        table = np.array([[errors[method, a, b, 25] for b in settings.variance] for a in settings.lengthscale])
        image = panel.imshow(table, cmap="PuOr", vmin=-limit, vmax=limit, origin="lower", aspect="auto")
        for (row, column), error in np.ndenumerate(table):
            panel.text(
                column,
                row,
                f"{error:+.1f}",
                ha="center",
                va="center",
                color="white" if abs(error) > limit / 2 else "black",
            )
        panel.set_xticks(range(len(settings.variance)), [f"{each:g}" for each in settings.variance])
        panel.set_yticks(range(len(settings.lengthscale)), [f"{each:g}" for each in settings.lengthscale])
        panel.set(title=plots.name(method), xlabel="prior variance", ylabel="length-scale ℓ")
    heat.colorbar(image, ax=axes, label="coverage − 95 (% points)")
    heat.suptitle(
        f"25 points; a cell near 0 has a standard error of {100 * np.sqrt(0.0475 / settings.replications):.1f}"
    )

    curves, axes = plots.panels(1, 2, size=(4, 2.9), sharey=True)
    for panel, variance in zip(axes, (1.0, 9.0)):
        for method in METHODS:
            row = [found[method, 1.0, variance, points] for points in sorted(settings.points)]
            coverage, error = (100 * np.array([each[key] for each in row]) for key in ("coverage_95", "coverage_95_se"))
            panel.errorbar(sorted(settings.points), coverage, scores.Z_95 * error, marker=".", label=plots.name(method))
        plots.guide(panel, sorted(settings.points), [95] * len(settings.points), "calibrated")
        panel.set(
            title=f"ℓ = 1, prior variance {variance:g}", xlabel="training points", ylabel="95% intervals cover (%)"
        )
        plots.log_axis(panel.xaxis)
    models = {"{} lengthscale={:g} variance={:g} points={}".format(*key): summary for key, summary in found.items()}
    return Result({"models": models}, {"map": heat, "points": plots.legend(curves)})
