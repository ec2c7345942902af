"""A gallery of planted bugs, each with the shape that it leaves in the ranks.

Each bug has two panels: the latent value's ranks, and the log-likelihood's. A "posterior" that returns the prior is
perfect on the first, and only the second catches it. The thesis's slips give no joint posterior, so they have only one.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from gpbench import plots
from gpbench.calibration.figures import histogram
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.sbc import Calibration, Prior, calibrate
from gpbench.thesis import listings
from gpbench.workers import Workers


class Settings(Parameters):
    SMOKE = {"replications": 20}

    replications: int = option(1000, "Data sets for each bug.", 10, 10**6)


def no_bug(X: Array, y: Array, X_test: Array, prior: Any, rng: Any) -> listings.Moments:
    return exact(prior.kernel, prior.likelihood, X, y).predict_joint(X_test)


def noise_sd_for_variance(X: Array, y: Array, X_test: Array, prior: Any, rng: Any) -> listings.Moments:
    return exact(prior.kernel, Gaussian(np.sqrt(prior.noise_variance)), X, y).predict_joint(X_test)


def missing_transpose(X: Array, y: Array, X_test: Array, prior: Any, rng: Any) -> Array:
    """Draws z L where z Lᵀ belongs."""
    mean, covariance = no_bug(X, y, X_test, prior, rng)
    return mean + rng.standard_normal((199, len(mean))) @ linalg.cholesky(
        covariance + 1e-9 * np.eye(len(mean)), lower=True
    )


def shifted_mean(X: Array, y: Array, X_test: Array, prior: Any, rng: Any) -> listings.Moments:
    mean, covariance = no_bug(X, y, X_test, prior, rng)
    return mean + 0.3 * np.sqrt(covariance.diagonal()), covariance


def dropped_observation(X: Array, y: Array, X_test: Array, prior: Any, rng: Any) -> listings.Moments:
    return no_bug(X[1:], y[1:], X_test, prior, rng)


def returns_the_prior(X: Array, y: Array, X_test: Array, prior: Prior, rng: Any) -> listings.Moments:
    return np.zeros(len(X_test)), prior.kernel(X_test)


def _listing(recipe: Callable[..., Any], X: Array, y: Array, X_test: Array, prior: Prior, rng: Any) -> listings.Moments:
    return recipe(listings.se(X, X) + 1e-6 * np.eye(len(X)), y, listings.se(X, X_test))


REGRESSION = (no_bug, noise_sd_for_variance, missing_transpose, shifted_mean, dropped_observation, returns_the_prior)
SLIPS = {"thesis_sbc_laplace": listings.sbc_laplace, "thesis_laplace": listings.laplace, "thesis_ep": listings.ep}
BUGS = [function.__name__ for function in REGRESSION] + list(SLIPS)


def try_bug(replications: int, seed: int, name: str) -> Calibration:
    if name in SLIPS:
        method = partial(_listing, SLIPS[name])
        return calibrate(method, link="probit", log_likelihood=False, replications=replications, seed=seed)
    kernel = SquaredExponential(0.5, 1.0)
    return calibrate(
        REGRESSION[BUGS.index(name)], noise_variance=0.15**2, kernel=kernel, replications=replications, seed=seed
    )


def run(settings: Settings, workers: Workers) -> Result:
    results = dict(zip(BUGS, workers.gather("bugs", partial(try_bug, settings.replications, settings.seed), BUGS)))
    shown = [(name, result, quantity) for name, result in results.items() for quantity in result.ranks]
    figure, axes = plots.panels(4, 4, size=(2.9, 2.3))
    for panel, (name, result, quantity) in zip(axes, shown):
        caught = result.quantities[quantity]["p_value"] < result.alpha / len(result.ranks)
        histogram(panel, result.ranks[quantity], 50, plots.ORANGE if caught else plots.BLUE)
        title = name.replace("_", " ").replace("thesis", "thesis's").replace("sbc", "SBC").replace("laplace", "Laplace")
        outcome = f"{quantity.replace('_', '-')}: {'caught' if caught else 'passes'}"
        panel.set(title=f"{title.replace(' ep', ' EP')}\n{outcome}", xlabel="rank")
    axes[-1].set_axis_off()
    return Result(
        {"models": {name: result.metrics() for name, result in results.items()}}, {"gallery": plots.legend(figure)}
    )
