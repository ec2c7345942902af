"""SBC with hyperparameters drawn from a prior (section 5.1): plug in the evidence's maximum, or integrate?

ℓ, σf and σn have log-normal priors. Each data set is fitted twice by `GPRegressor`: at the peak of the evidence, and
with those priors, which it integrates over while the rows are few. The exact integral would be calibrated, so any
departure is the estimator's. Plugging in ignores the doubt about the hyperparameters, and is overconfident.
"""

import warnings
from functools import partial
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from gpbench import plots, scores
from gpbench.calibration.figures import histogram
from gpbench.calibration.sbc.diagnosis import Summary, summarise
from gpbench.calibration.sbc.problem import grid
from gpbench.core.inference.ensemble import Ensemble, members_of
from gpbench.core.inference.exact import exact
from gpbench.core.inference.posterior import draw
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.distributions import Mixture, Normal
from gpbench.core.parameters import LogNormal
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

DRAWS = 9
LENGTHSCALE = LogNormal(0.7, 0.5)
VARIANCE = LogNormal(1.0, 1.0)
NOISE_VARIANCE = LogNormal(0.04, 1.0)
TEST_INPUTS = np.linspace(-1.9, 1.9, 11)[:, None]  # coverage is averaged over them, and the rank is taken at 0
TITLES = {"plug_in": "Evidence maximised", "integrated": "With the priors"}


class Settings(Parameters):
    """The options of `sbc-hyperparameters`."""

    SMOKE = {"replications": 10, "points": [4, 64]}

    points: list[Annotated[int, Field(ge=2, le=500)]] = option([4, 16, 64], "Repeatable: sizes.", min_length=1)
    replications: int = option(80, "Data sets of each size.", 10, 100_000)


class Outcome(NamedTuple):
    """How one fit to one data set did."""

    rank: int
    coverage: float
    is_ensemble: bool


def run(settings: Settings, workers: Workers) -> Result:
    """Both ways of treating the hyperparameters, at each size of data."""
    sizes = sorted(set(settings.points))
    replications = range(settings.replications)
    tasks = list(product(sizes, replications))
    found = dict(zip(tasks, workers.gather("data sets", partial(_replicate, settings.seed), tasks)))
    models: dict[int, dict[str, Summary]] = {points: {} for points in sizes}
    figure, (*histograms, curve) = plots.panels(1, 3)
    for panel, colour, (name, title) in zip(histograms, plots.COLOURS, TITLES.items()):
        outcomes = np.array([[found[points, index][name] for index in replications] for points in sizes])
        ranks = outcomes[..., 0].astype(int)  # (sizes, replications)
        coverage = outcomes[..., 1].mean(axis=1)
        error = outcomes[..., 1].std(axis=1, ddof=1) / np.sqrt(settings.replications)
        for i, points in enumerate(sizes):
            models[points][name] = summarise(ranks[i], DRAWS) | {
                "coverage_95": coverage[i],
                "coverage_95_se": error[i],
                "ensemble_share": outcomes[i, :, 2].mean(),
            }
        histogram(panel, ranks[0], DRAWS, colour)
        panel.set_title(f"{title}, {sizes[0]} points")
        curve.errorbar(sizes, 100 * coverage, 100 * scores.Z_95 * error, marker=".", label=title.lower())
    plots.guide(curve, sizes, [95] * len(sizes), "calibrated")
    curve.set(title="As the data grow", xlabel="training points", ylabel="95% intervals cover (%)")
    plots.log_axis(curve.xaxis)
    cases = {f"points={points}": {"models": models[points]} for points in sizes}
    return Result({"cases": cases}, {"hyperparameters": plots.legend(figure)})


def _from_prior(prior: LogNormal, rng: np.random.Generator) -> float:
    return rng.lognormal(np.log(prior.median), prior.sd)


def _replicate(seed: int, task: tuple[int, int]) -> dict[str, Outcome]:
    """Simulate one data set, and fit it both ways."""
    rng = np.random.default_rng([seed, *task])
    X = grid(2, task[0])
    kernel = SquaredExponential(_from_prior(LENGTHSCALE, rng), _from_prior(VARIANCE, rng))
    likelihood = Gaussian(_from_prior(NOISE_VARIANCE, rng))
    y = likelihood.sample(draw(0.0, kernel(X), 1, rng), rng)[0]
    # Given the data and the true hyperparameters, the true function's values have this distribution.
    truth = Normal(*exact(kernel, likelihood, X, y).predict(TEST_INPUTS))
    at_zero = truth.rvs(random_state=rng)[len(TEST_INPUTS) // 2]

    models = {
        "plug_in": GPRegressor(SquaredExponential(), hyperparameters="evidence"),
        "integrated": GPRegressor(SquaredExponential(LENGTHSCALE, VARIANCE), NOISE_VARIANCE),
    }
    outcomes = {}
    for name, model in models.items():
        model.set_params(mean="zero", likelihood="gaussian", random_state=int(rng.integers(2**31)))
        with warnings.catch_warnings(action="ignore"):  # with four points, the evidence's peak is often on a bound
            model.fit(X, y)
        rank = int(np.sum(model.sample_latent([[0.0]], DRAWS, rng) < at_zero))
        outcomes[name] = Outcome(rank, _coverage(model, truth), isinstance(model.posterior_, Ensemble))
    return outcomes


def _coverage(model: GPRegressor, truth: Normal) -> float:
    """The chance that the model's 95% interval holds the function, which varies far less than a count of hits."""
    members = members_of(model.posterior_, model.likelihood_)
    weights = np.array([member.weight for member in members])
    latent = Mixture(weights, [Normal(*member.posterior.predict(TEST_INPUTS)) for member in members])
    lower, upper = latent.interval(0.95)
    return float(np.mean(truth.cdf(upper) - truth.cdf(lower)))
