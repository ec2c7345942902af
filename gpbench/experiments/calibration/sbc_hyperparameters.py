"""SBC with hyperparameters drawn from a prior (section 5.1): plug in the evidence's maximum, or integrate?

ℓ, σf and σn have log-normal priors on a grid, so that the integral is an exact sum and must be calibrated. Plugging in
ignores the doubt about them, which makes it overconfident until the data pin them down.
"""

from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy import special

from gpbench import plots, scores
from gpbench.calibration.figures import histogram
from gpbench.calibration.sbc.diagnosis import summarise
from gpbench.calibration.sbc.problem import grid
from gpbench.core.inference.exact import exact
from gpbench.core.inference.posterior import draw
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

DRAWS, MEDIANS, LOG_SD = 50, np.array([0.7, 1.0, 0.2]), 0.5
TITLES = {"plug_in": "Evidence maximised", "integrated": "Integrated"}


class Settings(Parameters):
    SMOKE = {"replications": 100, "levels": 3, "points": [4, 8]}

    points: list[Annotated[int, Field(ge=1, le=500)]] = option([4, 8, 16, 32, 64], "Repeatable: sizes.", min_length=1)
    levels: int = option(7, "Grid values of each hyperparameter, within 2 sd of its median.", 2, 15)
    replications: int = option(5000, "Data sets of each size.", 10, 100_000)


def _positions(task: tuple[int, Settings]) -> dict[str, Array]:
    """Each method's posterior probability below the true latent value at 0."""
    points, settings = task
    rng, X = np.random.default_rng([settings.seed, points]), grid(2, points)
    z = np.array(list(product(np.linspace(-2, 2, settings.levels), repeat=3)))
    log_prior = special.log_softmax(-0.5 * np.sum(z**2, axis=1))
    models = [(SquaredExponential(a, b**2), Gaussian(c**2)) for a, b, c in MEDIANS * np.exp(LOG_SD * z)]
    counts = rng.multinomial(settings.replications, np.exp(log_prior))
    latent = [draw(0.0, kernel(np.vstack([X, [0]])), count, rng) for (kernel, _), count in zip(models, counts)]
    y = np.vstack([noise.sample(f[:, :-1], rng) for (_, noise), f in zip(models, latent)]).T
    truth = np.vstack(latent)[:, -1]

    best, total = np.full((2, len(truth)), -np.inf)
    plug_in, integrated = np.zeros((2, len(truth)))
    for model, weight in zip(models, log_prior):
        posterior = exact(*model, X, y)
        (mean,), variance = posterior.predict([0.0])
        position, evidence = special.ndtr((truth - mean) / np.sqrt(variance)), posterior.log_evidence
        plug_in, best = np.where(evidence > best, position, plug_in), np.maximum(evidence, best)
        total = np.logaddexp(total, evidence + weight)
        integrated += (position - integrated) * np.exp(evidence + weight - total)
    return {"plug_in": plug_in, "integrated": integrated.clip(0, 1)}


def run(settings: Settings, workers: Workers) -> Result:
    sizes, rng = sorted(set(settings.points)), np.random.default_rng(settings.seed)
    found = workers.gather("sizes", _positions, [(points, settings) for points in sizes])
    cases: dict[str, Any] = {f"points={points}": {"models": {}} for points in sizes}
    figure, (*histograms, curve) = plots.panels(1, 3)
    for panel, colour, (key, title) in zip(histograms, plots.COLOURS, TITLES.items()):
        ranks = [rng.binomial(DRAWS, positions[key]) for positions in found]
        coverage = np.array([np.mean(np.abs(positions[key] - 0.5) <= 0.475) for positions in found])
        error = np.sqrt(coverage * (1 - coverage) / settings.replications)
        for case, each, share, se in zip(cases.values(), ranks, coverage, error):
            case["models"][key] = summarise(each, DRAWS) | {"coverage_95": share, "coverage_95_se": se}
        histogram(panel, ranks[0], DRAWS, colour)
        panel.set_title(f"{title}, {sizes[0]} points")
        curve.errorbar(sizes, 100 * coverage, 100 * scores.Z_95 * error, marker=".", label=title.lower())
    plots.guide(curve, sizes, [95] * len(sizes), "calibrated")
    curve.set(title="As the data grow", xlabel="training points", ylabel="95% intervals cover (%)")
    plots.log_axis(curve.xaxis)
    return Result({"cases": cases}, {"hyperparameters": plots.legend(figure)})
