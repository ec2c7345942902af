"""A mean h(x)ᵀβ whose coefficients are integrated out (section 3.8), on a trend with a wave.

Away from the data, a zero-mean GP returns to zero. With a basis it follows the fitted mean, and its band grows with
the coefficients' uncertainty. Scores are on points beyond the training range. Evidences under the vague prior are
not comparable between bases.
"""

import numpy as np

from gpbench import plots, scores
from gpbench.core.inference.bases import Fourier, Polynomial
from gpbench.core.inference.exact import exact, exact_with_basis
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers


class Settings(Parameters):
    points: int = option(30, "Training points on [-4, 4].", 6, 2000)
    noise_sd: float = scale(0.2, "The noise's sd.")
    prior_variance: float = scale(0.1, "β's prior variance in the panel that isn't vague.")


def _truth(x: Array) -> Array:
    return 2 + 0.6 * x + np.sin(2 * x)


def run(settings: Settings, workers: Workers) -> Result:
    rng, grid = np.random.default_rng(settings.seed), np.linspace(-9, 9, 300)
    x, beyond = rng.uniform(-4, 4, settings.points), rng.choice([-1, 1], 200) * rng.uniform(4, 9, 200)
    y, y_beyond = (_truth(each) + settings.noise_sd * rng.standard_normal(len(each)) for each in (x, beyond))
    model = (SquaredExponential(0.8, 1.0), Gaussian(settings.noise_sd**2), x[:, None], y)
    fits = {
        "zero": exact(*model),
        "constant": exact_with_basis(Polynomial(0), *model),
        "linear": exact_with_basis(Polynomial(1), *model),
        "linear_gaussian_prior": exact_with_basis(Polynomial(1, prior_variance=settings.prior_variance), *model),
        "quadratic": exact_with_basis(Polynomial(2), *model),
        "fourier": exact_with_basis(Fourier(np.pi), *model),
    }
    figure, axes = plots.panels(2, 3, size=(3.4, 2.5), sharey=True)
    models = {}
    for panel, (name, posterior) in zip(axes, fits.items()):
        plots.band(panel, grid, *posterior.predict(grid))
        plots.points(panel, x, y)
        plots.guide(panel, grid, _truth(grid), "truth")
        title = name.replace("_gaussian_prior", ", Gaussian prior").replace("fourier", "Fourier")
        panel.set(title=f"Mean: {title}", xlabel="x", ylabel="y", ylim=(-8, 11))
        mean, variance = posterior.predict(beyond)
        models[name] = scores.regression(y_beyond, mean, variance + settings.noise_sd**2)
    return Result({"models": models}, {"extrapolation": plots.legend(figure)})
