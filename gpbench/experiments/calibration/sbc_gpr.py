"""Simulation-based calibration of GP regression.

Latent values and data are drawn from the prior, and the true value is ranked among draws from the posterior. Right
inference gives uniform ranks, which stay in the grey. A U means overconfidence, a hump underconfidence, a slope bias.
"""

import numpy as np
from matplotlib.figure import Figure
from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from gpbench import plots
from gpbench.calibration.figures import ecdf_difference, histogram
from gpbench.calibration.sbc.diagnosis import summarise
from gpbench.calibration.sbc.methods import SPARSE, Method, find_method, sparse_method
from gpbench.calibration.sbc.model import as_likelihood, choose_likelihood, has_unset_noise
from gpbench.calibration.sbc.problem import Problem
from gpbench.calibration.sbc.runs import run_methods
from gpbench.core.inference.exact import exact
from gpbench.core.likelihoods import Gaussian, Likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.experiments.base import Result, option, scale
from gpbench.experiments.calibration.sbc_shared import METHOD_HELP, SbcSettings, as_result
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers

# The thesis's setting.
LENGTHSCALE = 0.5
NOISE_SD = 0.15
DRAWS = 50


class Settings(SbcSettings):
    """The options of `sbc-gpr`."""

    lengthscale: float = scale(LENGTHSCALE, "The kernel's ℓ.")
    method: list[str] = option(["exact"], METHOD_HELP.format("exact, vfe, fitc, laplace, ep"))
    noise_sd: float = option(NOISE_SD, "The noise's sd.", 1e-4, 1e6)
    inducing: int = option(10, "Inducing inputs, for vfe and fitc.", 1, 2000)
    likelihood: str = option(
        "gaussian",
        "gaussian, student, poisson, or an object as package.module:name. With any but gaussian, the default "
        "method is laplace.",
    )

    @model_validator(mode="before")
    @classmethod
    def _default_method(cls, values: dict[str, object]) -> dict[str, object]:
        if values.get("likelihood", "gaussian") == "gaussian":
            return values
        return {"method": ["laplace"], **values}

    @model_serializer(mode="wrap")
    def _gaussian_goes_unsaid(self, serialise: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Stored parameters name a likelihood only if it isn't the Gaussian."""
        values = serialise(self)
        if self.likelihood == "gaussian":
            values.pop("likelihood", None)
        return values

    def chosen_likelihood(self) -> Likelihood:
        """--likelihood, with --noise-sd if it has a noise to set."""
        likelihood = as_likelihood(self.likelihood)
        if likelihood.labels:
            raise InputError(f"The likelihood {self.likelihood!r} is for classification. Run sbc-gpc, with --link.")
        if has_unset_noise(likelihood):
            return choose_likelihood(likelihood, noise_variance=self.noise_sd**2)
        if self.noise_sd != NOISE_SD:
            raise InputError(f"Leave out --noise-sd: the likelihood {self.likelihood!r} has no noise to set.")
        return choose_likelihood(likelihood)

    def methods(self) -> list[Method]:
        """The methods to test, the sparse ones with --inducing."""
        return [
            sparse_method(name.lower(), self.inducing) if name.lower() in SPARSE else find_method(name)
            for name in self.method
        ]


def run(settings: Settings, workers: Workers) -> Result:
    """Test the methods, and in the thesis's setting replay its listing too."""
    problem = settings.problem()
    calibrations = run_methods(problem, settings.methods(), settings.replications, workers)
    has_exact = any(each.name == "exact" for each in calibrations)
    result = as_result(calibrations, "fig19-ranks" if has_exact else "ranks")
    if settings.as_in_thesis and has_exact:
        ranks = _replay(problem)
        result.arrays["ranks_exact_as_printed"] = ranks
        result.metrics["as_printed"] = {"exact": summarise(ranks, DRAWS)}
        result.metrics["reported"] = reported("sbc-gpr")
        result.figures["fig19-ranks-as-printed"] = _printed_figure(ranks)
    return result


def _replay(problem: Problem) -> Array:
    """The thesis's 800 ranks, from its seed and with its jitter."""
    rng = np.random.default_rng(123)
    inputs = problem.inputs
    joint = listings.se(inputs, inputs, LENGTHSCALE) + 1e-10 * np.eye(len(inputs))

    def observe(f: Array) -> Array:
        return f + NOISE_SD * rng.standard_normal(len(f))

    def infer(y: Array) -> listings.Moments:
        return exact(problem.model.kernel, Gaussian(NOISE_SD**2), problem.X, y).predict(problem.X_test)

    return listings.replay(joint, observe, {"exact": infer}, 800, rng)["exact"]


def _printed_figure(ranks: Array) -> Figure:
    figure, (left, right) = plots.panels(1, 2, size=(4, 2.8))
    histogram(left, ranks, DRAWS)
    ecdf_difference(right, ranks, DRAWS)
    figure.suptitle("As printed: the thesis's 800 replications, which have no slip")
    return plots.legend(figure)
