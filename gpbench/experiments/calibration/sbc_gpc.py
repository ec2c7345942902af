"""Simulation-based calibration of GP classification.

Latent values and labels are drawn from the prior, and the true value is ranked among draws from the posterior. Right
inference gives uniform ranks, which stay in the grey. A U means overconfidence, a hump underconfidence, a slope bias.
At range 2 the thesis's U comes from an iteration that diverges; a right Laplace has only a small error.
"""

from typing import Literal, Self

import numpy as np
from matplotlib.figure import Figure
from pydantic import model_validator
from scipy import special

from gpbench import plots, scores
from gpbench.calibration.figures import histogram
from gpbench.calibration.sbc.diagnosis import Calibration, summarise
from gpbench.calibration.sbc.model import choose_likelihood
from gpbench.calibration.sbc.problem import Problem
from gpbench.calibration.sbc.runs import run_methods
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.likelihoods import Likelihood, Probit
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Result, option
from gpbench.experiments.calibration.sbc_shared import METHOD_HELP, SbcSettings, as_result, named_methods
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers

# The thesis's setting.
METHODS = ("laplace", "ep")
REPLICATIONS = 200
DRAWS = 50


class Settings(SbcSettings):
    """The options of `sbc-gpc`."""

    FREE = SbcSettings.FREE | {"range"}

    method: list[str] = option(list(METHODS), METHOD_HELP.format("laplace, ep, softmax"))
    link: Literal["probit", "logit", "softmax"] = option(
        "probit", "probit, logit or softmax. Your method must use it too."
    )
    classes: int = option(2, "Classes. Three or more need the softmax link.", 2, 10)

    @model_validator(mode="before")
    @classmethod
    def _softmax_goes_together(cls, values: dict[str, object]) -> dict[str, object]:
        if values.get("link") == "softmax" or "softmax" in named_methods(values) or values.get("classes", 2) != 2:
            return {"link": "softmax", "method": ["softmax"], "classes": 3, **values}
        return values

    @model_validator(mode="after")
    def _link_suits_classes(self) -> Self:
        if self.classes > 2 and self.link != "softmax":
            raise ValueError("Three or more --classes need --link softmax")
        return self

    @property
    def as_in_thesis(self) -> bool:
        """Whether this is one of the thesis's two ranges, with at least one of its methods."""
        return super().as_in_thesis and self.range in (2, 30) and any(name in self.method for name in METHODS)

    def chosen_likelihood(self) -> Likelihood:
        """The likelihood of --link and --classes."""
        return choose_likelihood(link=self.link, classes=self.classes)


def run(settings: Settings, workers: Workers) -> Result:
    """Test the methods, and in the thesis's setting replay its listing too."""
    problem = settings.problem()
    calibrations = run_methods(problem, settings.methods(), settings.replications, workers)
    by_name = {each.name: each for each in calibrations}
    wide = settings.range == 30
    figure_name = "fig21-ranks" if wide else "fig20-ranks"
    result = as_result(calibrations, figure_name)
    if "laplace" in by_name and "ep" in by_name:
        result.metrics["comparisons"] = {"coverage_error_gap": _coverage_error_gap(by_name["laplace"], by_name["ep"])}
    if not settings.as_in_thesis:
        return result

    ranks = _replay(problem)
    result.arrays |= {f"ranks_{name}_as_printed": ranks[name] for name in METHODS}
    result.metrics["as_printed"] = {name: summarise(ranks[name], DRAWS) for name in METHODS}
    result.metrics["reported"] = reported("sbc-gpc range 30" if wide else "sbc-gpc")
    result.figures[f"{figure_name}-as-printed"] = _printed_figure(ranks)
    if "laplace" in by_name:
        result.figures["finding"] = _finding_figure(ranks["laplace"], ranks["corrected"], by_name["laplace"])
    return result


def _coverage_error_gap(first: Calibration, second: Calibration) -> dict[str, float]:
    """In percentage points, at the first test input. The error is paired, since both saw the same data."""
    both_fitted = ~(first.ranking.failed | second.ranking.failed)

    def errors(calibration: Calibration) -> Array:
        """Each replication's term of |coverage - 0.95|."""
        excess = calibration.ranking.covered[both_fitted, 0].astype(np.float32) - 0.95
        return excess * np.sign(excess.mean())

    return scores.mean_interval(100 * (errors(first) - errors(second)))


def _replay(problem: Problem) -> dict[str, Array]:
    """The thesis's ranks, with its jitters. One stream of random numbers serves Laplace's, and then EP's."""
    rng = np.random.default_rng(0)
    kernel = problem.model.kernel
    joint = listings.se(problem.inputs, problem.inputs)
    K = joint[:-1, :-1] + 1e-6 * np.eye(len(problem.X))
    cross = joint[:-1, -1:]
    simulated = joint + 1e-9 * np.eye(len(joint))

    def observe(f: Array) -> Array:
        return rng.binomial(1, special.ndtr(f).clip(1e-9, 1 - 1e-9))

    def printed_laplace(y: Array) -> listings.Moments:
        return listings.sbc_laplace(K, y, cross)

    def corrected_laplace(y: Array) -> listings.Moments:
        return laplace(kernel, Probit(), problem.X, y).predict(problem.X_test)

    def printed_ep(y: Array) -> listings.Moments:
        return ep(kernel, Probit(), problem.X, y).predict(problem.X_test)  # this listing's EP is right

    first = listings.replay(
        simulated, observe, {"laplace": printed_laplace, "corrected": corrected_laplace}, REPLICATIONS, rng
    )
    second = listings.replay(simulated, observe, {"ep": printed_ep}, REPLICATIONS, rng)
    return first | second


def _printed_figure(ranks: dict[str, Array]) -> Figure:
    figure, axes = plots.panels(1, 2, size=(4, 2.8))
    for panel, name, colour in zip(axes, METHODS, plots.COLOURS):
        histogram(panel, ranks[name], DRAWS, colour)
        panel.set_title(f"{plots.name(name)}, as printed: mean rank {ranks[name].mean():.5g}")
    return plots.legend(figure)


def _finding_figure(printed: Array, corrected: Array, large: Calibration) -> Figure:
    """The thesis's U, the same data under a right Laplace, and the small error that a large run shows."""
    figure, (left, middle, right) = plots.panels(1, 3, size=(3.6, 3))

    histogram(left, printed, DRAWS, plots.ORANGE)
    summary = summarise(printed, DRAWS)
    left.set_title(f"Laplace as printed, 200 data sets\n{summary['extreme_share']:.0%} of ranks are 0 or 50")

    histogram(middle, corrected, DRAWS)
    summary = summarise(corrected, DRAWS)
    middle.set_title(
        f"Laplace corrected, the same 200\n{summary['extreme_share']:.0%} are; p = {summary['p_value']:.2g}"
    )
    middle.sharey(left)
    left.set_ylim(0, max(2.5, left.dataLim.y1 * 1.05))

    ranks = large.ranks["latent"]
    histogram(right, ranks, DRAWS)
    summary = large.quantities["latent"]
    coverage = f"{summary['coverage_95']:.1%} ± {100 * summary['coverage_95_se']:.1f}"
    right.set_title(f"Laplace corrected, {len(ranks):,} data sets\n95% intervals cover {coverage}")
    right.set_ylabel("count ÷ expected (magnified)")
    return plots.legend(figure)
