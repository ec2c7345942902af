"""Simulation-based calibration of GP regression.

Latent values and data are drawn from the prior, and the true value is ranked among draws from the posterior. Right
inference gives uniform ranks, which stay in the grey. A U means overconfidence, a hump underconfidence, a slope bias.
"""

import numpy as np

from gpbench import plots
from gpbench.calibration.figures import ecdf_difference, histogram
from gpbench.calibration.sbc.diagnosis import summarise
from gpbench.calibration.sbc.methods import sparse_method
from gpbench.calibration.sbc.problem import Problem
from gpbench.core.inference.exact import exact
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Result, option, scale
from gpbench.experiments.calibration.sbc_shared import METHOD_HELP, SbcSettings, calibrate
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers


class Settings(SbcSettings):
    lengthscale: float = scale(0.5, "The kernel's ℓ.")
    method: list[str] = option(["exact"], METHOD_HELP.format("exact, vfe, fitc"))
    noise_sd: float = option(0.15, "The noise's sd.", 1e-4, 1e6)
    inducing: int = option(10, "Inducing inputs, for vfe and fitc.", 1, 2000)


def run(settings: Settings, workers: Workers) -> Result:
    problem = settings.problem(noise_variance=settings.noise_sd**2)
    methods = [sparse_method(name, settings.inducing) if name in ("vfe", "fitc") else name for name in settings.method]
    result, found = calibrate(settings, problem, workers, "fig19-ranks" if "exact" in methods else "ranks", methods)
    if settings.as_in_thesis and "exact" in found:
        ranks = result.arrays["ranks_exact_as_printed"] = _replay(problem)
        result.metrics |= {"as_printed": {"exact": summarise(ranks, 50)}, "reported": reported("sbc-gpr")}
        figure, axes = plots.panels(1, 2, size=(4, 2.8))
        histogram(axes[0], ranks, 50)
        ecdf_difference(axes[1], ranks, 50)
        figure.suptitle("As printed: the thesis's 800 replications, which have no slip")
        result.figures["fig19-ranks-as-printed"] = plots.legend(figure)
    return result


def _replay(problem: Problem) -> Array:
    rng, joint = np.random.default_rng(123), listings.se(problem.inputs, problem.inputs, 0.5) + 1e-10 * np.eye(26)

    def infer(y: Array) -> listings.Moments:
        return exact(problem.prior.kernel, Gaussian(0.15**2), problem.X, y).predict(problem.X_test)

    return listings.replay(joint, lambda f: f + 0.15 * rng.standard_normal(25), {"exact": infer}, 800, rng)["exact"]
