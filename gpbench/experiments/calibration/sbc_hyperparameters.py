"""SBC with hyperparameters drawn from a prior (section 5.1): plug in the evidence's maximum, or integrate?

ℓ, σf and σn have log-normal priors on a grid, so that the integral is an exact sum and must be calibrated. Plugging in
ignores the doubt about them, which makes it overconfident until the data pin them down.
"""

from functools import partial
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy import special

from gpbench import plots, scores
from gpbench.calibration.figures import histogram
from gpbench.calibration.sbc.diagnosis import Summary, summarise
from gpbench.calibration.sbc.problem import grid
from gpbench.core.inference.exact import exact
from gpbench.core.inference.posterior import draw
from gpbench.core.kernels import Kernel, SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

DRAWS = 50
MEDIANS = np.array([0.7, 1.0, 0.2])  # of ℓ, σf and σn
LOG_SD = 0.5
TITLES = {"plug_in": "Evidence maximised", "integrated": "Integrated"}


class Settings(Parameters):
    """The options of `sbc-hyperparameters`."""

    SMOKE = {"replications": 100, "levels": 3, "points": [4, 8]}

    points: list[Annotated[int, Field(ge=1, le=500)]] = option([4, 8, 16, 32, 64], "Repeatable: sizes.", min_length=1)
    levels: int = option(7, "Grid values of each hyperparameter, within 2 sd of its median.", 2, 15)
    replications: int = option(5000, "Data sets of each size.", 10, 100_000)


class Node(NamedTuple):
    """One point of the grid of hyperparameters."""

    kernel: Kernel
    likelihood: Gaussian
    log_prior: float


def run(settings: Settings, workers: Workers) -> Result:
    """Both ways of treating the hyperparameters, at each size of data."""
    sizes = sorted(set(settings.points))
    rng = np.random.default_rng(settings.seed)
    by_size = workers.gather("sizes", partial(_positions, settings), sizes)
    models: dict[int, dict[str, Summary]] = {points: {} for points in sizes}
    figure, (*histograms, curve) = plots.panels(1, 3)
    for panel, colour, (name, title) in zip(histograms, plots.COLOURS, TITLES.items()):
        positions = np.array([each[name] for each in by_size])  # (sizes, replications)
        ranks = rng.binomial(DRAWS, positions)
        coverage = np.mean(np.abs(positions - 0.5) <= 0.475, axis=1)
        error = np.sqrt(coverage * (1 - coverage) / settings.replications)
        for i, points in enumerate(sizes):
            models[points][name] = summarise(ranks[i], DRAWS) | {"coverage_95": coverage[i], "coverage_95_se": error[i]}
        histogram(panel, ranks[0], DRAWS, colour)
        panel.set_title(f"{title}, {sizes[0]} points")
        curve.errorbar(sizes, 100 * coverage, 100 * scores.Z_95 * error, marker=".", label=title.lower())
    plots.guide(curve, sizes, [95] * len(sizes), "calibrated")
    curve.set(title="As the data grow", xlabel="training points", ylabel="95% intervals cover (%)")
    plots.log_axis(curve.xaxis)
    cases = {f"points={points}": {"models": models[points]} for points in sizes}
    return Result({"cases": cases}, {"hyperparameters": plots.legend(figure)})


def _nodes(levels: int) -> list[Node]:
    z = np.array(list(product(np.linspace(-2, 2, levels), repeat=3)))
    log_priors = special.log_softmax(-0.5 * np.sum(z**2, axis=1))
    return [
        Node(SquaredExponential(lengthscale, signal_sd**2), Gaussian(noise_sd**2), log_prior)
        for (lengthscale, signal_sd, noise_sd), log_prior in zip(MEDIANS * np.exp(LOG_SD * z), log_priors)
    ]


def _simulate(nodes: list[Node], X: Array, replications: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The true latent values at 0 (N,) and the data (n, N), each from hyperparameters drawn from their prior."""
    counts = rng.multinomial(replications, np.exp([node.log_prior for node in nodes]))
    inputs = np.vstack([X, [0]])
    latent = [draw(0.0, node.kernel(inputs), count, rng) for node, count in zip(nodes, counts)]
    y = np.vstack([node.likelihood.sample(f[:, :-1], rng) for node, f in zip(nodes, latent)])
    return np.vstack(latent)[:, -1], y.T


def _positions(settings: Settings, points: int) -> dict[str, Array]:
    """Each method's posterior probability below the true latent value at 0."""
    X = grid(2, points)
    nodes = _nodes(settings.levels)
    truth, y = _simulate(nodes, X, settings.replications, np.random.default_rng([settings.seed, points]))

    # A running maximum and a running weighted mean keep memory flat in the number of nodes.
    best_evidence = np.full(len(truth), -np.inf)
    log_total = np.full(len(truth), -np.inf)
    plug_in = np.zeros(len(truth))
    integrated = np.zeros(len(truth))
    for node in nodes:
        posterior = exact(node.kernel, node.likelihood, X, y)
        (mean,), variance = posterior.predict([0.0])
        position = special.ndtr((truth - mean) / np.sqrt(variance))
        plug_in = np.where(posterior.log_evidence > best_evidence, position, plug_in)
        best_evidence = np.maximum(posterior.log_evidence, best_evidence)
        log_weight = posterior.log_evidence + node.log_prior
        log_total = np.logaddexp(log_total, log_weight)
        integrated += (position - integrated) * np.exp(log_weight - log_total)
    return {"plug_in": plug_in, "integrated": integrated.clip(0, 1)}
