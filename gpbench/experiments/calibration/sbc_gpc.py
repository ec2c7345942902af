"""Simulation-based calibration of GP classification.

Latent values and labels are drawn from the prior, and the true value is ranked among draws from the posterior. Right
inference gives uniform ranks, which stay in the grey. A U means overconfidence, a hump underconfidence, a slope bias.
At range 2 the thesis's U comes from an iteration that diverges; a right Laplace has only a small error.
"""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from matplotlib.figure import Figure
from pydantic import model_validator
from scipy import special

from gpbench import plots, scores
from gpbench.calibration.figures import histogram
from gpbench.calibration.sbc.diagnosis import Calibration, summarise
from gpbench.calibration.sbc.problem import Problem
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.likelihoods import Probit
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Result, option
from gpbench.experiments.calibration.sbc_shared import METHOD_HELP, SbcSettings, calibrate
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers


class Settings(SbcSettings):
    FREE = SbcSettings.FREE | {"range"}

    method: list[str] = option(["laplace", "ep"], METHOD_HELP.format("laplace, ep, softmax"))
    link: Literal["probit", "logit", "softmax"] = option(
        "probit", "probit, logit or softmax. Your method must use it too."
    )
    classes: int = option(2, "Classes. Three or more need the softmax link.", 2, 10)

    @model_validator(mode="before")
    @classmethod
    def _softmax_goes_together(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("link") == "softmax" or "softmax" in values.get("method", []) or values.get("classes", 2) != 2:
            return {"link": "softmax", "method": ["softmax"], "classes": 3} | values
        return values

    @model_validator(mode="after")
    def _link_suits_classes(self) -> Self:
        if self.classes > 2 and self.link != "softmax":
            raise ValueError("Three or more --classes need --link softmax")
        return self

    @property
    def as_in_thesis(self) -> bool:
        return super().as_in_thesis and self.range in (2, 30) and bool({"laplace", "ep"} & set(self.method))


def run(settings: Settings, workers: Workers) -> Result:
    problem, number = settings.problem(link=settings.link, classes=settings.classes), 21 if settings.range == 30 else 20
    result, found = calibrate(settings, problem, workers, f"fig{number}-ranks")
    if {"laplace", "ep"} <= found.keys():
        result.metrics["comparisons"] = {"coverage_error_gap": _coverage_error_gap(found["laplace"], found["ep"])}
    if settings.as_in_thesis:
        ranks = _replay(problem)
        result.arrays |= {f"ranks_{key}_as_printed": ranks[key] for key in ("laplace", "ep")}
        result.metrics["as_printed"] = {key: summarise(ranks[key], 50) for key in ("laplace", "ep")}
        result.metrics["reported"] = reported("sbc-gpc range 30" if number == 21 else "sbc-gpc")
        figure, axes = plots.panels(1, 2, size=(4, 2.8))
        for panel, key, colour in zip(axes, ("laplace", "ep"), plots.COLOURS):
            histogram(panel, ranks[key], 50, colour)
            panel.set_title(f"{plots.name(key)}, as printed: mean rank {ranks[key].mean():.5g}")
        result.figures[f"fig{number}-ranks-as-printed"] = plots.legend(figure)
        if "laplace" in found:
            result.figures["finding"] = _finding(ranks["laplace"], ranks["corrected"], found["laplace"])
    return result


def _coverage_error_gap(first: Calibration, second: Calibration) -> dict[str, float]:
    """In percentage points, at the first test input. The error is paired, since both saw the same data."""
    fine = ~(first.ranking.failed | second.ranking.failed)
    misses = [each.ranking.covered[fine, 0].astype(np.float32) - 0.95 for each in (first, second)]
    return scores.mean_interval(100 * np.subtract(*(miss * np.sign(miss.mean()) for miss in misses)))


def _replay(problem: Problem) -> dict[str, Array]:
    """One stream of random numbers serves Laplace's 200 replications, and then EP's."""
    rng, joint = np.random.default_rng(0), listings.se(problem.inputs, problem.inputs)
    K, cross = joint[:-1, :-1] + 1e-6 * np.eye(25), joint[:-1, -1:]

    def observe(f: Array) -> Array:
        return rng.binomial(1, special.ndtr(f).clip(1e-9, 1 - 1e-9))

    def core(infer: Any, y: Array) -> listings.Moments:
        return infer(problem.prior.kernel, Probit(), problem.X, y).predict(problem.X_test)

    replay = partial(listings.replay, joint + 1e-9 * np.eye(26), observe, count=200, rng=rng)
    first = replay({"laplace": lambda y: listings.sbc_laplace(K, y, cross), "corrected": partial(core, laplace)})
    return first | replay({"ep": partial(core, ep)})  # this listing's EP is right


def _finding(printed: Array, corrected: Array, large: Calibration) -> Figure:
    figure, axes = plots.panels(1, 3, size=(3.6, 3))
    ranks, summary = large.ranks["latent"], large.quantities["latent"]
    small = [summarise(each, 50) for each in (printed, corrected)]
    coverage = f"{summary['coverage_95']:.1%} ± {100 * summary['coverage_95_se']:.1f}"
    titles = (
        f"Laplace as printed, 200 data sets\n{small[0]['extreme_share']:.0%} of ranks are 0 or 50",
        f"Laplace corrected, the same 200\n{small[1]['extreme_share']:.0%} are; p = {small[1]['p_value']:.2g}",
        f"Laplace corrected, {len(ranks):,} data sets\n95% intervals cover {coverage}",
    )
    for panel, each, title, colour in zip(
        axes, (printed, corrected, ranks), titles, (plots.ORANGE, plots.BLUE, plots.BLUE)
    ):
        histogram(panel, each, 50, colour)
        panel.set_title(title)
    axes[1].sharey(axes[0])
    axes[0].set_ylim(0, max(2.5, axes[0].dataLim.y1 * 1.05))
    axes[2].set_ylabel("count ÷ expected (magnified)")
    return plots.legend(figure)
