"""A gallery of planted bugs, each with the shape that it leaves in the ranks.

Each bug has two panels: the latent value's ranks, and the log-likelihood's. A "posterior" that returns the prior is
perfect on the first, and only the second catches it. The thesis's slips give no joint posterior, so they have only one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator
from scipy import linalg

from gpbench import plots
from gpbench.calibration.figures import histogram
from gpbench.calibration.sbc.functions import Function
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.sbc import Calibration, GenerativeModel, calibrate
from gpbench.thesis import listings
from gpbench.thesis.listings import Moments
from gpbench.workers import Workers

NOISE_SD = 0.15

Listing = Callable[[Array, Array, Array], Moments]  # of K, y and the covariances with the test inputs


class Settings(Parameters):
    """The options of `sbc-planted`."""

    SMOKE = {"replications": 20}

    replications: int = option(1000, "Data sets for each bug.", 10, 10**6)


def no_bug(X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Moments:
    """Exact regression."""
    return exact(prior.kernel, Gaussian(prior.noise_variance), X, y).predict_joint(X_test)


def noise_sd_for_variance(X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Moments:
    """Passes σn where σn² belongs."""
    return exact(prior.kernel, Gaussian(NOISE_SD), X, y).predict_joint(X_test)


def missing_transpose(X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Array:
    """Draws z L where z Lᵀ belongs."""
    mean, covariance = no_bug(X, y, X_test, prior, rng)
    L = linalg.cholesky(covariance + 1e-9 * np.eye(len(mean)), lower=True)
    return mean + rng.standard_normal((199, len(mean))) @ L


def shifted_mean(X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Moments:
    """Adds 0.3 sd to the mean."""
    mean, covariance = no_bug(X, y, X_test, prior, rng)
    return mean + 0.3 * np.sqrt(covariance.diagonal()), covariance


def dropped_observation(X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Moments:
    """Skips the first row."""
    return no_bug(X[1:], y[1:], X_test, prior, rng)


def returns_the_prior(X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Moments:
    """Ignores the data."""
    return np.zeros(len(X_test)), prior.kernel(X_test)


def _as_printed(listing: Listing, X: Array, y: Array, X_test: Array, prior: GenerativeModel, rng: Generator) -> Moments:
    return listing(listings.se(X, X) + 1e-6 * np.eye(len(X)), y, listings.se(X, X_test))


REGRESSION: dict[str, Function] = {
    "no_bug": no_bug,
    "noise_sd_for_variance": noise_sd_for_variance,
    "missing_transpose": missing_transpose,
    "shifted_mean": shifted_mean,
    "dropped_observation": dropped_observation,
    "returns_the_prior": returns_the_prior,
}
SLIPS: dict[str, Listing] = {
    "thesis_sbc_laplace": listings.sbc_laplace,
    "thesis_laplace": listings.laplace,
    "thesis_ep": listings.ep,
}
SLIP_TITLES = {
    "thesis_sbc_laplace": "thesis's SBC Laplace",
    "thesis_laplace": "thesis's Laplace",
    "thesis_ep": "thesis's EP",
}
BUGS = [*REGRESSION, *SLIPS]


def try_bug(replications: int, seed: int, name: str) -> Calibration:
    """One bug's result, in the thesis's setting for regression or for classification."""
    if name in SLIPS:
        method = partial(_as_printed, SLIPS[name])
        return calibrate(method, link="probit", log_likelihood=False, replications=replications, seed=seed)
    kernel = SquaredExponential(0.5, 1.0)
    return calibrate(REGRESSION[name], noise_variance=NOISE_SD**2, kernel=kernel, replications=replications, seed=seed)


def run(settings: Settings, workers: Workers) -> Result:
    """Try every bug."""
    found = workers.gather("bugs", partial(try_bug, settings.replications, settings.seed), BUGS)
    results = dict(zip(BUGS, found))
    metrics = {"models": {name: result.metrics() for name, result in results.items()}}
    return Result(metrics, {"gallery": _gallery(results)})


def _gallery(results: dict[str, Calibration]) -> Figure:
    shown = [(name, quantity) for name, result in results.items() for quantity in result.ranks]
    figure, axes = plots.panels(4, 4, size=(2.9, 2.3))
    for panel, (name, quantity) in zip(axes, shown):
        result = results[name]
        caught = result.quantities[quantity]["p_value"] < result.alpha / len(result.ranks)
        histogram(panel, result.ranks[quantity], result.problem.draws, plots.ORANGE if caught else plots.BLUE)
        title = SLIP_TITLES.get(name, name.replace("_", " "))
        outcome = "caught" if caught else "passes"
        panel.set(title=f"{title}\n{quantity.replace('_', '-')}: {outcome}", xlabel="rank")
    for panel in axes[len(shown) :]:
        panel.set_axis_off()
    return plots.legend(figure)
