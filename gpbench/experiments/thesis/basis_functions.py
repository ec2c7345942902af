"""A mean h(x)ᵀβ whose coefficients are integrated out (section 3.8), on a trend with a wave.

Away from the data, a zero-mean GP returns to zero. With a basis it follows the fitted mean, and its band grows with
the coefficients' uncertainty. Scores are on points beyond the training range. Evidences under the vague prior are
not comparable between bases.
"""

import numpy as np
from matplotlib.figure import Figure

from gpbench import plots, scores
from gpbench.core.inference.bases import Basis, Fourier, Polynomial
from gpbench.core.inference.exact import ExactPosterior, exact, exact_with_basis
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

TITLES = {"linear_gaussian_prior": "linear, Gaussian prior", "fourier": "Fourier"}  # the others' keys read well


class Settings(Parameters):
    """The data, and the prior on the mean's coefficients."""

    points: int = option(30, "Training points on [-4, 4].", 6, 2000)
    noise_sd: float = scale(0.2, "The noise's sd.")
    prior_variance: float = scale(0.1, "β's prior variance in the panel that isn't vague.")


def run(settings: Settings, workers: Workers) -> Result:
    """Fit a GP with each mean, and score it beyond the training range."""
    rng = np.random.default_rng(settings.seed)
    x = rng.uniform(-4, 4, settings.points)
    x_beyond = rng.choice([-1, 1], 200) * rng.uniform(4, 9, 200)
    y = _truth(x) + settings.noise_sd * rng.standard_normal(len(x))
    y_beyond = _truth(x_beyond) + settings.noise_sd * rng.standard_normal(len(x_beyond))

    kernel = SquaredExponential(0.8, 1.0)
    noise = Gaussian(settings.noise_sd**2)
    bases: dict[str, Basis] = {
        "constant": Polynomial(0),
        "linear": Polynomial(1),
        "linear_gaussian_prior": Polynomial(1, prior_variance=settings.prior_variance),
        "quadratic": Polynomial(2),
        "fourier": Fourier(np.pi),
    }
    fits = {"zero": exact(kernel, noise, x[:, None], y)}
    for key, basis in bases.items():
        fits[key] = exact_with_basis(basis, kernel, noise, x[:, None], y)
    models = {key: scores.regression(y_beyond, noise.predictive(*fit.predict(x_beyond))) for key, fit in fits.items()}
    return Result({"models": models}, {"extrapolation": _figure(fits, x, y)})


def _truth(x: Array) -> Array:
    return 2 + 0.6 * x + np.sin(2 * x)


def _figure(fits: dict[str, ExactPosterior], x: Array, y: Array) -> Figure:
    grid = np.linspace(-9, 9, 300)
    figure, axes = plots.panels(2, 3, size=(3.4, 2.5), sharey=True)
    for panel, (key, posterior) in zip(axes, fits.items()):
        plots.band(panel, grid, *posterior.predict(grid))
        plots.points(panel, x, y)
        plots.guide(panel, grid, _truth(grid), "truth")
        panel.set(title=f"Mean: {TITLES.get(key, key)}", xlabel="x", ylabel="y", ylim=(-8, 11))
    return plots.legend(figure)
