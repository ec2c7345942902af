"""A GP against Bayesian linear regression on the compressive strength of concrete.

Test mixes are sorted by their prediction, and a right 95% band holds about 95% of them. The listing ties ℓ to σf and
leaves the noise out of its band. One ℓ per input, and a learned noise for the line, are our additions. As in the
thesis, columns are standardised over all rows, test rows included.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from sklearn.model_selection import train_test_split

from gpbench import datasets, plots, scores
from gpbench.core.fitting.tuning import tune
from gpbench.core.inference.exact import exact
from gpbench.core.inference.linear import bayesian_linear
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, seed_option
from gpbench.experiments.thesis.sources import SOURCE, Source, thesis_table
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers


class Settings(Parameters):
    SMOKE = {"train_size": 100}
    FREE = {"source"}

    seed: int = seed_option(42)
    source: Source = SOURCE
    train_size: int = option(800, "Training rows, of 1,030.", 20, 1000)


def run(settings: Settings, workers: Workers) -> Result:
    X, strength = datasets.arrays(thesis_table("concrete", settings.source))
    centre, unit = strength.mean(), strength.std()
    X, X_test, y, y_test = train_test_split(
        stats.zscore(X), stats.zscore(strength), train_size=settings.train_size, random_state=settings.seed
    )
    truth, models, predictions = centre + unit * y_test, {}, {}

    def record(key: str, posterior: Any, noise: float, **extra: float) -> None:
        mean, variance = posterior.predict(X_test)
        predictions[key] = centre + unit * mean, unit**2 * (variance + noise)
        learned = {"log_evidence": posterior.log_evidence, **extra, "noise_sd": np.sqrt(noise)}
        models[key] = scores.regression(truth, *predictions[key]) | learned

    for key, start in {"gp": SquaredExponential(1.0, 1.0), "gp_ard": SquaredExponential(ard=True)}.items():
        kernel: Any
        kernel, likelihood, _ = tune(exact, start, Gaussian(0.01 if key == "gp" else None), X, y)
        shared = {"lengthscale": kernel.lengthscale} if key == "gp" else {}
        posterior = exact(kernel, likelihood, X, y)
        record(key, posterior, likelihood.noise_variance, **shared, signal_sd=np.sqrt(kernel.variance))
    for key, noise in {"linear": 0.1, "linear_tuned": None}.items():
        line = bayesian_linear(X, y, 1.0, noise)
        record(key, line, line.noise_variance)

    titles = {"gp": "GP", "gp_ard": "GP, one ℓ per input (our addition)"}
    figures = {"fig12-gp": _figure(truth, {title: predictions[key] for key, title in titles.items()})}
    titles = {"linear": "Bayesian linear, noise variance 0.1", "linear_tuned": "Noise learned (our addition)"}
    figures["fig13-linear"] = _figure(truth, {title: predictions[key] for key, title in titles.items()})
    metrics = {"models": models, "comparisons": _comparisons(truth, predictions["gp"], predictions["linear"])}
    if settings.as_in_thesis:
        mean, variance, found = listings.concrete_gp(X, y, X_test)
        mean, variance = centre + unit * mean, unit**2 * variance
        gp = {"rmse": scores.rmse(truth - mean), "coverage_95": np.mean((truth - mean) ** 2 <= 4 * variance)} | found
        linear = {key: models["linear"][key] for key in ("rmse", "coverage_95")}  # this listing has no slip
        metrics |= {"as_printed": {"gp": gp, "linear": linear}, "reported": reported("concrete")}
        title = "As printed: ℓ tied to σf, and a ±2 sd band without the noise"
        figures["fig12-gp-as-printed"] = _figure(truth, {title: (mean, variance)}, width=2)
    return Result(metrics, figures)


def _figure(truth: Array, predictions: dict[str, tuple[Array, Array]], width: float = scores.Z_95) -> Figure:
    figure, axes = plots.panels(1, len(predictions), size=(5.2, 3.5), sharey=True)
    for panel, (title, (mean, variance)) in zip(axes, predictions.items()):
        order, place = np.argsort(mean), np.arange(len(mean))
        mean, spread, seen = mean[order], width * np.sqrt(variance[order]), truth[order]
        inside = np.abs(seen - mean) <= spread
        panel.fill_between(
            place, mean - spread, mean + spread, color=plots.BLUE, alpha=0.2, linewidth=0, label="95% band"
        )
        panel.plot(place, mean, label="prediction")
        plots.points(panel, place[inside], seen[inside], "measured, inside")
        panel.scatter(place[~inside], seen[~inside], 14, plots.ORANGE, marker="x", linewidths=1, label="outside")
        summary = f"RMSE {scores.rmse(seen - mean):.2f} MPa; the band holds {inside.mean():.1%}"
        panel.set(title=f"{title}\n{summary}", xlabel="test mix, by predicted strength", ylabel="strength (MPa)")
    return plots.legend(figure)


def _comparisons(truth: Array, gp: tuple[Array, Array], linear: tuple[Array, Array]) -> dict[str, Any]:
    def correlation(errors: Array, widths: Array) -> Array:
        standard = [stats.zscore(stats.rankdata(each, axis=-1), axis=-1) for each in (np.abs(errors), widths)]
        return np.mean(standard[0] * standard[1], axis=-1)

    columns = (truth - gp[0], gp[1], truth - linear[0], linear[1])
    return {
        "rmse_ratio": scores.bootstrap(lambda a, b: scores.rmse(a) / scores.rmse(b), *columns[::2]),
        "gp_width_error": scores.bootstrap(correlation, *columns[:2]),
        "width_error_gap": scores.bootstrap(lambda *c: correlation(*c[:2]) - correlation(*c[2:]), *columns),
    }
