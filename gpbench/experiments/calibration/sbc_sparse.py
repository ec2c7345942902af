"""The calibration of VFE and FITC against the number of inducing inputs M, on data from the full GP.

Coverage is of the latent value, averaged over test inputs across the range. With few inducing inputs, VFE treats the
part of the function that it can't represent as absent from the data, and FITC treats it as noise.
"""

from typing import Annotated

import numpy as np
from matplotlib.figure import Figure
from pydantic import Field

from gpbench import plots, scores
from gpbench.calibration.sbc.diagnosis import Calibration, Summary
from gpbench.calibration.sbc.methods import SPARSE, sparse_method
from gpbench.calibration.sbc.model import GenerativeModel
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.calibration.sbc.runs import run_methods
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

TEST_INPUTS = 15


class Settings(Parameters):
    """The options of `sbc-sparse`."""

    SMOKE = {"replications": 100, "inducing": [3, 6]}

    inducing: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [3, 5, 7, 9, 11, 14, 20], "Repeatable: M.", min_length=1
    )
    points: int = option(100, "Training inputs on [-2, 2].", 2, 2000)
    lengthscale: float = scale(0.5, "The kernel's ℓ.")
    replications: int = option(10_000, "Data sets.", 10, 10**7)


def run(settings: Settings, workers: Workers) -> Result:
    """Both methods at each M, all on the same data."""
    sizes = sorted(set(settings.inducing))
    model = GenerativeModel(SquaredExponential(settings.lengthscale, 1.0), Gaussian(0.15**2))
    problem = Problem(model, grid(2, settings.points), grid(1.9, TEST_INPUTS), seed=settings.seed)
    summaries = {}
    for name in SPARSE:
        methods = [sparse_method(name, size) for size in sizes]
        summaries[name] = [_summary(each) for each in run_methods(problem, methods, settings.replications, workers)]
    models = {f"{name} M={size}": summary for name in SPARSE for size, summary in zip(sizes, summaries[name])}
    return Result({"models": models}, {"coverage": _figure(sizes, summaries)})


def _summary(result: Calibration) -> Summary:
    """The test inputs of one data set are correlated, so the error comes from the spread between data sets."""
    covered = result.ranking.covered  # (replications, test inputs)
    return {
        "coverage_95": covered.mean(),
        "coverage_95_se": covered.mean(axis=1).std() / np.sqrt(len(covered)),
        "least_coverage": covered.mean(axis=0).min(),
        "p_value": result.p_value,
    }


def _figure(sizes: list[int], summaries: dict[str, list[Summary]]) -> Figure:
    figure, (average, worst) = plots.panels(1, 2, size=(4, 3), sharey=True)
    for name, by_size in summaries.items():
        coverage = [100 * summary["coverage_95"] for summary in by_size]
        margins = [100 * scores.Z_95 * summary["coverage_95_se"] for summary in by_size]
        average.errorbar(sizes, coverage, margins, marker=".", label=plots.name(name))
        worst.plot(sizes, [100 * summary["least_coverage"] for summary in by_size], marker=".")
    for panel, title in ((average, f"Averaged over {TEST_INPUTS} test inputs"), (worst, "At the worst of them")):
        plots.guide(panel, sizes, [95] * len(sizes), "calibrated")
        panel.set(title=title, xlabel="inducing inputs M", ylabel="95% intervals cover (%)", xticks=sizes)
    return plots.legend(figure)
