"""The calibration of VFE and FITC against the inducing inputs M, and of Vecchia against the neighbours.

The data come from the full GP. Coverage is of the latent value, averaged over test inputs across the range. With few
inducing inputs, VFE treats the part of the function that it can't represent as absent from the data, and FITC treats it
as noise. Vecchia conditions exactly on fewer rows, so it pays in the width of its intervals and not in their coverage.
It has a denser design, of which its neighbours are a small part.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field

from gpbench import plots, scores
from gpbench.calibration.sbc.batched import neighbour_smoother
from gpbench.calibration.sbc.diagnosis import Calibration, Summary
from gpbench.calibration.sbc.methods import SPARSE, neighbour_method, sparse_method
from gpbench.calibration.sbc.model import GenerativeModel
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.calibration.sbc.runs import run_methods
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

TEST_INPUTS = 15
NOISE = Gaussian(0.15**2)


class Settings(Parameters):
    """The options of `sbc-sparse`."""

    SMOKE = {"replications": 100, "inducing": [3, 6], "neighbours": [4, 16], "neighbour_points": 300}

    inducing: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [3, 5, 7, 9, 11, 14, 20], "Repeatable: M.", min_length=1
    )
    points: int = option(100, "Training inputs on [-2, 2].", 2, 2000)
    lengthscale: float = scale(0.5, "The kernel's ℓ.")
    replications: int = option(10_000, "Data sets.", 10, 10**7)
    neighbours: list[Annotated[int, Field(ge=1, le=2000)]] = option(
        [4, 16, 64, 128, 384], "Repeatable: Vecchia's neighbours.", min_length=1
    )
    neighbour_points: int = option(1000, "Training inputs on [-2, 2], for Vecchia.", 2, 2000)


def run(settings: Settings, workers: Workers) -> Result:
    """VFE and FITC at each M, all on the same data. Then Vecchia at each number of neighbours."""
    sizes = sorted(set(settings.inducing))
    model = GenerativeModel(SquaredExponential(settings.lengthscale, 1.0), NOISE)
    problem = Problem(model, grid(2, settings.points), grid(1.9, TEST_INPUTS), seed=settings.seed)
    summaries = {}
    for name in SPARSE:
        methods = [sparse_method(name, size) for size in sizes]
        summaries[name] = [_summary(each) for each in run_methods(problem, methods, settings.replications, workers)]
    models = {f"{name} M={size}": summary for name in SPARSE for size, summary in zip(sizes, summaries[name])}
    dense = replace(problem, X=grid(2, settings.neighbour_points))
    by_neighbours = _vecchia(dense, sorted(set(settings.neighbours)), settings.replications, workers)
    models |= {f"vecchia neighbours={count}": summary for count, summary in by_neighbours.items()}
    figures = {"coverage": _figure(sizes, summaries), "neighbours": _neighbours_figure(by_neighbours, len(dense.X))}
    return Result({"models": models}, figures)


def _vecchia(problem: Problem, counts: list[int], replications: int, workers: Workers) -> dict[int, Summary]:
    """With each number of neighbours, and with its intervals' mean width as a multiple of the exact posterior's."""
    _, exact_variance = exact(problem.model.kernel, NOISE, problem.X, np.zeros(len(problem.X))).predict(problem.X_test)
    results = run_methods(problem, [neighbour_method(count) for count in counts], replications, workers)
    summaries = {}
    for count, result in zip(counts, results):
        _, variance = neighbour_smoother(count, problem)
        summaries[count] = _summary(result) | {"relative_width": np.sqrt(variance / exact_variance).mean()}
    return summaries


def _summary(result: Calibration) -> Summary:
    """The test inputs of one data set are correlated, so the error comes from the spread between data sets."""
    covered = result.ranking.covered  # (replications, test inputs)
    return {
        "coverage_95": covered.mean(),
        "coverage_95_se": covered.mean(axis=1).std() / np.sqrt(len(covered)),
        "least_coverage": covered.mean(axis=0).min(),
        "p_value": result.p_value,
    }


def _draw_coverage(panel: Axes, sizes: list[int], summaries: list[Summary], name: str) -> None:
    coverage = [100 * summary["coverage_95"] for summary in summaries]
    margins = [100 * scores.Z_95 * summary["coverage_95_se"] for summary in summaries]
    panel.errorbar(sizes, coverage, margins, marker=".", label=plots.name(name))


def _neighbours_figure(summaries: dict[int, Summary], rows: int) -> Figure:
    figure, (coverage, width) = plots.panels(1, 2, size=(4, 3))
    counts = list(summaries)
    _draw_coverage(coverage, counts, list(summaries.values()), "vecchia")
    plots.guide(coverage, counts, [95] * len(counts), "exact")
    coverage.set(title=f"Averaged over {TEST_INPUTS} test inputs", ylabel="95% intervals cover (%)")
    coverage.update_datalim([(counts[0], 93), (counts[0], 97)])  # so that chance doesn't look like a trend
    width.plot(counts, [summary["relative_width"] for summary in summaries.values()], marker=".")
    plots.guide(width, counts, [1] * len(counts))
    width.set(title="The price of fewer neighbours", ylabel="width ÷ the exact width")
    for panel in (coverage, width):
        panel.set(xlabel=f"neighbours, of {rows:,} rows")
        plots.log_axis(panel.xaxis)
    return plots.legend(figure)


def _figure(sizes: list[int], summaries: dict[str, list[Summary]]) -> Figure:
    figure, (average, worst) = plots.panels(1, 2, size=(4, 3), sharey=True)
    for name, by_size in summaries.items():
        _draw_coverage(average, sizes, by_size, name)
        worst.plot(sizes, [100 * summary["least_coverage"] for summary in by_size], marker=".")
    for panel, title in ((average, f"Averaged over {TEST_INPUTS} test inputs"), (worst, "At the worst of them")):
        plots.guide(panel, sizes, [95] * len(sizes), "calibrated")
        panel.set(title=title, xlabel="inducing inputs M", ylabel="95% intervals cover (%)", xticks=sizes)
    return plots.legend(figure)
