"""Each kernel's shape, functions drawn from it, and a composed kernel at work.

Matérn draws get smoother as ν grows, toward SE's. The forecast of Mauna Loa's CO2 adds a smooth trend, a slowly
changing season and irregularities (R&W 5.4.3), and is scored on the years that it didn't see.
"""

import numpy as np
from matplotlib.figure import Figure

from gpbench import GPRegressor, datasets, plots, scores
from gpbench.core.inference.posterior import draw
from gpbench.experiments.base import Parameters, Result, option
from gpbench.kernels import Fixed, Kernel, Linear, Matern, Periodic, RationalQuadratic
from gpbench.kernels import SquaredExponential as SE
from gpbench.workers import Workers


class Settings(Parameters):
    SMOKE = {"forecast_from": 1962}

    nu: float = option(4.2, "One more Matérn ν to draw, by the Bessel form.", 0.1, 1000)
    forecast_from: int = option(1992, "The first year of CO2 that is held out.", 1961, 2000)


def _gallery(families: dict[str, dict[str, Kernel]], rng: np.random.Generator) -> Figure:
    x = np.linspace(-4, 4, 321)
    figure, axes = plots.panels(len(families), 2, size=(4.9, 1.9), sharex=True)
    for (shape, draws), (title, kernels) in zip(axes.reshape(-1, 2), families.items()):
        for colour, (label, kernel) in zip(plots.COLOURS, kernels.items()):
            shape.plot(x, kernel(x, [1.0]), label=label)
            draws.plot(x, draw(0.0, kernel(x), 1, rng)[0], "-", color=colour, linewidth=1)
        shape.set(title=title, ylabel="k(x, 1)")
        shape.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        draws.set(title="One draw from each", ylabel="f(x)")
    for panel in axes[-2:]:
        panel.set_xlabel("x")
    return figure


def run(settings: Settings, workers: Workers) -> Result:
    wave, line = Periodic(1.0, 1.0, 1.0), Linear(0.3, 0.0)
    families: dict[str, dict[str, Kernel]] = {
        "Squared exponential": {f"ℓ = {each}": SE(each, 1.0) for each in (0.2, 1, 2)},
        "Matérn": {f"ν = {nu:g}": Matern(nu, 1.0, 1.0) for nu in (0.5, 1.5, 2.5, settings.nu)} | {"SE": SE(1.0, 1.0)},
        "Periodic": {f"p = {period}": Periodic(1.0, 1.0, period) for period in (0.5, 2, 5)},
        "Linear": {f"c = {offset}": Linear(1.0, 0.5, offset) for offset in (-1, 0, 2)},
        "Sums and products": {"lin + per": line + wave, "lin × per": line * wave, "SE × per": SE(2.0, 1.0) * wave},
    }
    monthly = datasets.load("co2").set_index("date").resample("MS").mean().dropna()
    years, co2 = (monthly.index.year + (monthly.index.month - 0.5) / 12).to_numpy()[:, None], monthly["co2"].to_numpy()
    seen = years[:, 0] < settings.forecast_from
    season = SE(100.0, 4.0) * Periodic(1.0, Fixed(1.0), Fixed(1.0))
    kernel = SE(50.0, 2500.0) + season + RationalQuadratic(1.0, 0.25, 1.0) + SE(0.1, 0.01)
    model = GPRegressor(kernel, noise_variance=0.01).fit(years[seen], co2[seen])
    mean, sd = model.predict(years, return_std=True)
    forecast, (axes,) = plots.panels(size=(8, 3.4))
    plots.band(axes, years[~seen], mean[~seen], sd[~seen] ** 2, label="forecast ± 2 sd, noise included")
    plots.points(axes, years[seen], co2[seen], "monthly means, seen")
    axes.scatter(years[~seen], co2[~seen], 6, plots.ORANGE, marker="x", linewidths=0.7, label="held out")
    axes.set(xlabel="year", ylabel="CO₂ (ppm)", title="Trend + season + irregularities")
    metrics = scores.regression(co2[~seen], mean[~seen], sd[~seen] ** 2) | {"log_evidence": model.log_evidence_}
    figures = {"kernels": _gallery(families, np.random.default_rng(settings.seed)), "co2": plots.legend(forecast)}
    return Result({"models": {"gp": metrics}, "notes": [f"Fitted kernel, in years: {model.kernel_}"]}, figures)
