"""Laplace and EP on three clusters of labelled points, after R&W's figure 3.6.

Slice sampling gives the exact posterior. EP nearly coincides with it. Laplace sits at the mode, which lies closer to
zero than the mean does, so its probabilities are more timid. The error scored is the gap from the sampler's.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import special, stats

from gpbench import plots
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.posterior import Posterior
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Probit
from gpbench.core.numerics.linalg import Array, square_root
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

# The three clusters.
CENTRES = np.array([-6, 0, 2])
COUNTS = np.array([20, 30, 10])
LABELS = np.array([1, 0, 1])
SPREAD = 0.8

GRID = np.linspace(-9, 5, 85)
CHAINS = 32


class Settings(Parameters):
    """The kernel, and the sampler's effort."""

    SMOKE = {"draws": 2, "signal_sd": 1.0}
    FREE = {"draws"}

    lengthscale: float = scale(2.6, "The kernel's ℓ.")
    signal_sd: float = option(7.0, "The kernel's σf.", 1e-3, 100)
    draws: int = option(60, f"Thinned draws from each of {CHAINS} chains.", 2, 10_000)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figure 14, and measure each approximation against the sampler."""
    rng = np.random.default_rng(settings.seed)
    x = rng.normal(np.repeat(CENTRES, COUNTS), SPREAD)
    y = np.repeat(LABELS, COUNTS)
    kernel = SquaredExponential(settings.lengthscale, settings.signal_sd**2)

    root = square_root(kernel(np.concatenate([x, GRID])))
    states, thinning, converged = slice_sample(root, Probit(), np.tile(y, (CHAINS, 1)), settings.draws, rng)
    draws = np.concatenate([state[:, len(x) :] for state in states])  # of the latent function on the grid
    models: dict[str, dict[str, float]] = {"ess": {"draws": len(draws), "thinning": thinning, "converged": converged}}

    fits: dict[str, Posterior] = {
        "laplace": laplace(kernel, Probit(), x[:, None], y),
        "ep": ep(kernel, Probit(), x[:, None], y),
    }
    for key, posterior in fits.items():
        error = np.abs(_probability(posterior) - _sampled_probability(draws)).max()
        models[key] = {"log_evidence": posterior.log_evidence, "largest_probability_error": error}
    return Result({"models": models}, {"fig14-laplace-ep": _figure(fits, draws, x, y)})


def _probability(posterior: Posterior) -> Array:
    return Probit().probabilities(*posterior.predict(GRID))[:, 1]


def _sampled_probability(draws: Array) -> Array:
    return special.ndtr(draws).mean(axis=0)


def _true_probability() -> Array:
    densities = COUNTS * stats.norm.pdf(GRID[:, None], CENTRES, SPREAD)
    return densities @ LABELS / densities.sum(axis=1)


def _figure(fits: dict[str, Posterior], draws: Array, x: Array, y: Array) -> Figure:
    figure, (left, right) = plots.panels(1, 2, size=(4.6, 3.4))
    for colour, (key, posterior) in zip(plots.COLOURS, fits.items()):
        mean, variance = posterior.predict(GRID)
        left.plot(GRID, _probability(posterior), "-", color=colour)
        plots.band(right, GRID, mean, variance, colour, plots.name(key))

    left.plot(GRID, _sampled_probability(draws), "--", color="black", linewidth=1, label="slice sampling")
    plots.guide(left, GRID, _true_probability(), "true probability")
    left.scatter(x, np.where(y == 1, 1.05, -0.05), 25, "black", marker="|", linewidths=0.7, label="data")
    left.set(title="(a) Class probability", xlabel="x", ylabel="p(y = +1 | x)")

    for sds in (-2, 0, 2):
        right.plot(GRID, draws.mean(axis=0) + sds * draws.std(axis=0), "--", color="black", linewidth=0.8)
    right.set(title="(b) Latent mean ± 2 sd", xlabel="x", ylabel="f(x)")
    return plots.legend(figure, 5)
