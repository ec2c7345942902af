"""Laplace and EP on three clusters of labelled points, after R&W's figure 3.6.

Slice sampling gives the exact posterior. EP nearly coincides with it. Laplace sits at the mode, which lies closer to
zero than the mean does, so its probabilities are more timid. The error scored is the gap from the sampler's.
"""

import numpy as np
from scipy import special, stats

from gpbench import plots
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.slice_sampling import slice_sample
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Probit
from gpbench.core.numerics.linalg import square_root
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

CENTRES, COUNTS, LABELS, SPREAD = np.array([-6, 0, 2]), np.array([20, 30, 10]), np.array([1, 0, 1]), 0.8


class Settings(Parameters):
    SMOKE = {"draws": 2, "signal_sd": 1.0}
    FREE = {"draws"}

    lengthscale: float = scale(2.6, "The kernel's ℓ.")
    signal_sd: float = option(7.0, "The kernel's σf.", 1e-3, 100)
    draws: int = option(60, "Thinned draws from each of 32 chains.", 2, 10_000)


def run(settings: Settings, workers: Workers) -> Result:
    rng, kernel = np.random.default_rng(settings.seed), SquaredExponential(settings.lengthscale, settings.signal_sd**2)
    x, y, grid = rng.normal(np.repeat(CENTRES, COUNTS), SPREAD), np.repeat(LABELS, COUNTS), np.linspace(-9, 5, 85)
    root = square_root(kernel(np.concatenate([x, grid])))
    states, thinning, mixed = slice_sample(root, Probit(), np.tile(y, (32, 1)), settings.draws, rng)
    f = np.concatenate([state[:, len(x) :] for state in states])
    exact_probability = special.ndtr(f).mean(axis=0)
    models = {"ess": {"draws": len(f), "thinning": thinning, "converged": mixed}}

    figure, (left, right) = plots.panels(1, 2, size=(4.6, 3.4))
    for colour, (key, infer) in zip(plots.COLOURS, {"laplace": laplace, "ep": ep}.items()):
        posterior = infer(kernel, Probit(), x[:, None], y)
        mean, variance = posterior.predict(grid)
        probability = Probit().probabilities(mean, variance)[:, 1]
        left.plot(grid, probability, "-", color=colour)
        plots.band(right, grid, mean, variance, colour, plots.name(key))
        error = np.abs(probability - exact_probability).max()
        models[key] = {"log_evidence": posterior.log_evidence, "largest_probability_error": error}
    left.plot(grid, exact_probability, "--", color="black", linewidth=1, label="slice sampling")
    right.plot(grid, f.mean(axis=0)[:, None] + np.outer(f.std(axis=0), [-2, 0, 2]), "--", color="black", linewidth=0.8)
    densities = COUNTS * stats.norm.pdf(grid[:, None], CENTRES, SPREAD)
    plots.guide(left, grid, densities @ LABELS / densities.sum(axis=1), "true probability")
    left.scatter(x, 1.1 * y - 0.05, 25, "black", marker="|", linewidths=0.7, label="data")
    left.set(title="(a) Class probability", xlabel="x", ylabel="p(y = +1 | x)")
    right.set(title="(b) Latent mean ± 2 sd", xlabel="x", ylabel="f(x)")
    return Result({"models": models}, {"fig14-laplace-ep": plots.legend(figure, 5)})
