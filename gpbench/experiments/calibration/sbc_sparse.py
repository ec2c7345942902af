"""The calibration of VFE and FITC against the number of inducing inputs M, on data from the full GP.

Coverage is of the latent value, averaged over test inputs across the range. With few inducing inputs, VFE treats the
part of the function that it can't represent as absent from the data, and FITC treats it as noise.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from gpbench import plots, scores
from gpbench.calibration.sbc import api
from gpbench.calibration.sbc.methods import sparse_method
from gpbench.calibration.sbc.problem import Prior, Problem, grid
from gpbench.core.kernels import SquaredExponential
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers


class Settings(Parameters):
    SMOKE = {"replications": 100, "inducing": [3, 6]}

    inducing: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [3, 5, 7, 9, 11, 14, 20], "Repeatable: M.", min_length=1
    )
    points: int = option(100, "Training inputs on [-2, 2].", 2, 2000)
    lengthscale: float = scale(0.5, "The kernel's ℓ.")
    replications: int = option(10_000, "Data sets.", 10, 10**7)


def run(settings: Settings, workers: Workers) -> Result:
    prior, sizes = Prior(SquaredExponential(settings.lengthscale, 1.0), 0.15**2), sorted(set(settings.inducing))
    problem, models = Problem(prior, grid(2, settings.points), grid(1.9, 15), seed=settings.seed), {}
    figure, (average, worst) = plots.panels(1, 2, size=(4, 3), sharey=True)
    for name in ("vfe", "fitc"):
        results = api.run(problem, [sparse_method(name, size) for size in sizes], settings.replications, workers)
        covered = np.array([result.ranking.covered for result in results])
        coverage, least = covered.mean(axis=(1, 2)), covered.mean(axis=1).min(axis=1)
        errors = covered.mean(axis=2).std(axis=1) / np.sqrt(settings.replications)
        average.errorbar(sizes, 100 * coverage, 100 * scores.Z_95 * errors, marker=".", label=plots.name(name))
        worst.plot(sizes, 100 * least, marker=".")
        for size, result, share, error, low in zip(sizes, results, coverage, errors, least):
            summary = {"coverage_95": share, "coverage_95_se": error, "least_coverage": low, "p_value": result.p_value}
            models[f"{name} M={size}"] = summary
    for panel, title in ((average, "Averaged over 15 test inputs"), (worst, "At the worst of them")):
        plots.guide(panel, sizes, [95] * len(sizes), "calibrated")
        panel.set(title=title, xlabel="inducing inputs M", ylabel="95% intervals cover (%)", xticks=sizes)
    return Result({"models": models}, {"coverage": plots.legend(figure)})
