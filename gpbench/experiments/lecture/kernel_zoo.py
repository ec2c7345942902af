"""Each kernel's shape, functions drawn from it, and a composed kernel at work.

Matérn draws get smoother as ν grows, toward SE's. The forecast of Mauna Loa's CO2 adds a smooth trend, a slowly
changing season and irregularities (R&W 5.4.3), and is scored on the years that it didn't see.
"""

import numpy as np
from matplotlib.figure import Figure

from gpbench import datasets, plots, scores
from gpbench.core.inference.posterior import draw
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.kernels import Fixed, Kernel, Linear, Matern, Periodic, RationalQuadratic
from gpbench.kernels import SquaredExponential as SE
from gpbench.workers import Workers

Families = dict[str, dict[str, Kernel]]  # each row's title, and its kernels by label


class Settings(Parameters):
    """One more kernel to draw, and where the forecast starts."""

    SMOKE = {"forecast_from": 1962}

    nu: float = option(4.2, "One more Matérn ν to draw, by the Bessel form.", 0.1, 1000)
    forecast_from: int = option(1992, "The first year of CO2 that is held out.", 1961, 2000)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw the kernels, and forecast CO2."""
    years, co2 = _monthly_co2()
    seen = years[:, 0] < settings.forecast_from
    model = GPRegressor(_co2_kernel(), noise_variance=0.01, likelihood="gaussian", hyperparameters="evidence")
    model.fit(years[seen], co2[seen])
    forecast = model.predict_distribution(years[~seen])
    metrics = scores.regression(co2[~seen], forecast) | {"log_evidence": model.log_evidence_}
    figures = {
        "kernels": _gallery(_families(settings.nu), np.random.default_rng(settings.seed)),
        "co2": _forecast_figure(years, co2, seen, forecast),
    }
    return Result({"models": {"gp": metrics}, "notes": [f"Fitted kernel, in years: {model.kernel_}"]}, figures)


def _families(extra_nu: float) -> Families:
    wave = Periodic(1.0, 1.0, 1.0)
    line = Linear(0.3, 0.0)
    materns = {f"ν = {nu:g}": Matern(nu, 1.0, 1.0) for nu in (0.5, 1.5, 2.5, extra_nu)}
    return {
        "Squared exponential": {f"ℓ = {lengthscale}": SE(lengthscale, 1.0) for lengthscale in (0.2, 1, 2)},
        "Matérn": {**materns, "SE": SE(1.0, 1.0)},
        "Periodic": {f"p = {period}": Periodic(1.0, 1.0, period) for period in (0.5, 2, 5)},
        "Linear": {f"c = {offset}": Linear(1.0, 0.5, offset) for offset in (-1, 0, 2)},
        "Sums and products": {"lin + per": line + wave, "lin × per": line * wave, "SE × per": SE(2.0, 1.0) * wave},
    }


def _gallery(families: Families, rng: np.random.Generator) -> Figure:
    x = np.linspace(-4, 4, 321)
    figure, axes = plots.panels(len(families), 2, size=(4.9, 1.9), sharex=True)
    for (shape, draws), (title, kernels) in zip(axes.reshape(-1, 2), families.items()):
        for colour, (label, kernel) in zip(plots.COLOURS, kernels.items()):
            shape.plot(x, kernel(x, [1.0]), label=label)
            draws.plot(x, draw(np.zeros(len(x)), kernel(x), 1, rng)[0], "-", color=colour, linewidth=1)
        shape.set(title=title, ylabel="k(x, 1)")
        shape.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        draws.set(title="One draw from each", ylabel="f(x)")
    for panel in axes[-2:]:
        panel.set_xlabel("x")
    return figure


def _monthly_co2() -> tuple[Array, Array]:
    """The middle of each month in years (n, 1), and its mean CO2 (n,)."""
    monthly = datasets.load("co2").set_index("date").resample("MS").mean().dropna()
    years = monthly.index.year + (monthly.index.month - 0.5) / 12
    return years.to_numpy()[:, None], monthly["co2"].to_numpy()


def _co2_kernel() -> Kernel:
    trend = SE(50.0, 2500.0)
    season = SE(100.0, 4.0) * Periodic(1.0, Fixed(1.0), Fixed(1.0))
    irregularities = RationalQuadratic(1.0, 0.25, 1.0)
    weather = SE(0.1, 0.01)
    return trend + season + irregularities + weather


def _forecast_figure(years: Array, co2: Array, seen: Array, forecast: Distribution) -> Figure:
    figure, (axes,) = plots.panels(size=(8, 3.4))
    plots.band(axes, years[~seen], forecast.mean(), forecast.var(), label="forecast ± 2 sd, noise included")
    plots.points(axes, years[seen], co2[seen], "monthly means, seen")
    axes.scatter(years[~seen], co2[~seen], 6, plots.ORANGE, marker="x", linewidths=0.7, label="held out")
    axes.set(xlabel="year", ylabel="CO₂ (ppm)", title="Trend + season + irregularities")
    return plots.legend(figure)
