"""A GP against Bayesian linear regression on the compressive strength of concrete.

Test mixes are sorted by their prediction, and a right 95% band holds about 95% of them. The listing ties ℓ to σf and
leaves the noise out of its band. One ℓ per input, and a learned noise for the line, are our additions. As in the
thesis, columns are standardised over all rows, test rows included.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from gpbench import plots, scores
from gpbench.core.fitting.search import tune
from gpbench.core.inference.exact import exact
from gpbench.core.inference.linear import bayesian_linear
from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.distributions import Distribution, Normal
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Result
from gpbench.experiments.thesis.sources import ConcreteSplit, Rows
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers

# Each figure's models, with their panels' titles.
FIGURES = {
    "fig12-gp": {"gp": "GP", "gp_ard": "GP, one ℓ per input (our addition)"},
    "fig13-linear": {"linear": "Bayesian linear, noise variance 0.1", "linear_tuned": "Noise learned (our addition)"},
}
TWO_SD = 2 * stats.norm.cdf(2) - 1  # the level of the listing's band


class Settings(ConcreteSplit):
    """The split is all there is to choose."""


class Fit(NamedTuple):
    """A model's prediction of the test rows in MPa, and what it learned on the standardised scale."""

    predicted: Distribution
    learned: dict[str, float]


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figures 12 and 13, and at the thesis's setting replay its listing too."""
    rows = settings.rows()
    strength = rows.offset + rows.scale * rows.y_test
    fits = {
        "gp": _gp(rows, SquaredExponential(1.0, 1.0), Gaussian(0.01)),
        "gp_ard": _gp(rows, SquaredExponential(ard=True), Gaussian()),
        "linear": _linear(rows, noise_variance=0.1),
        "linear_tuned": _linear(rows, noise_variance=None),
    }
    models = {key: scores.regression(strength, fit.predicted) | fit.learned for key, fit in fits.items()}
    comparisons = _comparisons(strength, fits["gp"].predicted, fits["linear"].predicted)
    figures = {
        name: _figure(strength, {title: fits[key].predicted for key, title in titles.items()})
        for name, titles in FIGURES.items()
    }
    metrics: dict[str, object] = {"models": models, "comparisons": comparisons}
    if settings.as_in_thesis:
        gp, figures["fig12-gp-as-printed"] = _as_printed(rows, strength)
        linear = {metric: models["linear"][metric] for metric in ("rmse", "coverage_95")}  # this listing has no slip
        metrics["as_printed"] = {"gp": gp, "linear": linear}
        metrics["reported"] = reported("concrete")
    return Result(metrics, figures)


def _gp(rows: Rows, start: SquaredExponential, noise: Gaussian) -> Fit:
    kernel, noise, _ = tune(exact, start, noise, rows.X, rows.y)
    learned = {} if np.ndim(kernel.lengthscale) else {"lengthscale": float(kernel.lengthscale)}
    learned["signal_sd"] = np.sqrt(kernel.variance)
    return _fit(rows, exact(kernel, noise, rows.X, rows.y), noise, learned)


def _linear(rows: Rows, noise_variance: float | None) -> Fit:
    line = bayesian_linear(rows.X, rows.y, 1.0, noise_variance)
    return _fit(rows, line, Gaussian(line.noise_variance), {})


def _fit(rows: Rows, posterior: Posterior, noise: Gaussian, learned: dict[str, float]) -> Fit:
    predicted = noise.predictive(*posterior.predict(rows.X_test)).affine(rows.offset, rows.scale)
    noise_sd = np.sqrt(noise.noise_variance)
    return Fit(predicted, {"log_evidence": posterior.log_evidence, **learned, "noise_sd": noise_sd})


def _as_printed(rows: Rows, strength: Array) -> tuple[dict[str, float], Figure]:
    mean, variance, learned = listings.concrete_gp(rows.X, rows.y, rows.X_test)
    latent = Normal(mean, variance).affine(rows.offset, rows.scale)
    errors = strength - latent.mean()
    metrics = {"rmse": scores.rmse(errors), "coverage_95": np.mean(np.abs(errors) <= 2 * latent.std()), **learned}
    title = "As printed: ℓ tied to σf, and a ±2 sd band without the noise"
    return metrics, _figure(strength, {title: latent}, TWO_SD)


def _figure(strength: Array, predictions: dict[str, Distribution], level: float = 0.95) -> Figure:
    place = np.arange(len(strength))
    figure, axes = plots.panels(1, len(predictions), size=(5.2, 3.5), sharey=True)
    for panel, (title, predicted) in zip(axes, predictions.items()):
        order = np.argsort(predicted.mean())
        mean = predicted.mean()[order]
        lower, upper = (end[order] for end in predicted.interval(level))
        measured = strength[order]
        inside = (lower <= measured) & (measured <= upper)
        plots.shade(panel, place, lower, upper, label="95% band")
        panel.plot(place, mean, label="prediction")
        plots.points(panel, place[inside], measured[inside], "measured, inside")
        panel.scatter(place[~inside], measured[~inside], 14, plots.ORANGE, marker="x", linewidths=1, label="outside")
        summary = f"RMSE {scores.rmse(measured - mean):.2f} MPa; the band holds {inside.mean():.1%}"
        panel.set(title=f"{title}\n{summary}", xlabel="test mix, by predicted strength", ylabel="strength (MPa)")
    return plots.legend(figure)


def _comparisons(strength: Array, gp: Distribution, linear: Distribution) -> dict[str, Mapping[str, float]]:
    gp_errors = strength - gp.mean()
    linear_errors = strength - linear.mean()
    return {
        "rmse_ratio": scores.bootstrap(_rmse_ratio, gp_errors, linear_errors),
        "gp_width_error": scores.bootstrap(_width_correlation, gp_errors, gp.var()),
        "width_error_gap": scores.bootstrap(_correlation_gap, gp_errors, gp.var(), linear_errors, linear.var()),
    }


def _rmse_ratio(gp_errors: Array, linear_errors: Array) -> scores.Score:
    return scores.rmse(gp_errors) / scores.rmse(linear_errors)


def _width_correlation(errors: Array, variances: Array) -> Array:
    """Spearman's correlation of the errors' sizes with the bands' widths, along the last axis."""
    error_ranks = stats.zscore(stats.rankdata(np.abs(errors), axis=-1), axis=-1)
    width_ranks = stats.zscore(stats.rankdata(variances, axis=-1), axis=-1)
    return np.mean(error_ranks * width_ranks, axis=-1)


def _correlation_gap(gp_errors: Array, gp_variances: Array, linear_errors: Array, linear_variances: Array) -> Array:
    return _width_correlation(gp_errors, gp_variances) - _width_correlation(linear_errors, linear_variances)
