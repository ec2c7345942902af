"""The normal distribution in one and two dimensions, and the graphical model of GP regression.

The variance sets a density's width and the mean its place. Correlation tilts the contours. In the graphical model,
the latent values are all connected, and each observation depends only on its own.
"""

from itertools import combinations

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from gpbench import plots
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers


class Settings(Parameters):
    correlation: float = option(0.8, "ρ in the outer panels of the contours.", -0.999, 0.999)


def run(settings: Settings, workers: Workers) -> Result:
    x, models = np.linspace(-6, 6, 400), {}
    densities, axes = plots.panels(1, 2, size=(4, 2.9), sharey=True)
    for panel, family in zip(axes, ([(0, 0.5), (0, 1.0), (0, 2.0)], [(-2, 1.0), (0, 1.0), (2, 1.0)])):
        for mean, variance in family:
            density = stats.norm.pdf(x, mean, np.sqrt(variance))
            panel.plot(x, density, label=f"N({mean}, {variance})")
            models[f"N({mean}, {variance})"] = {"peak": density.max(), "area": np.trapezoid(density, x)}
        panel.set(xlabel="x", ylabel="density")
        panel.legend(loc="upper right")
    axes[0].set_title("Changing the variance")
    axes[1].set_title("Changing the mean")

    contours, axes = plots.panels(1, 3, size=(2.9, 2.7), sharey=True)
    plane = np.stack(np.meshgrid(*[np.linspace(-3, 3, 120)] * 2), axis=-1)
    top = 1 / (2 * np.pi * np.sqrt(1 - settings.correlation**2))
    for panel, rho in zip(axes, (settings.correlation, 0, -settings.correlation)):
        density = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).pdf(plane)
        filled = panel.contourf(*plane.transpose(2, 0, 1), density, np.linspace(0, top, 10))
        panel.set(title=f"ρ = {rho:g}", xlabel="x₁", ylabel="x₂", aspect="equal")
    contours.colorbar(filled, ax=axes, label="density", format="%.2f", shrink=0.8)
    figures = {"fig01-densities": densities, "fig02-contours": contours, "fig03-graphical-model": _graphical_model()}
    return Result({"models": models}, figures)


def _graphical_model() -> Figure:
    figure, (axes,) = plots.panels(size=(6.4, 3.2))
    columns = {"1": 0.0, "2": 1.3, "n": 3.2, "*": 4.8}
    for index, x in columns.items():
        for height, letter in enumerate("xfy"):
            seen = letter == "x" or (letter == "y" and index != "*")
            marker = "s" if letter == "x" else "o"
            axes.scatter(x, height, 900, "#d4d4d4" if seen else "white", marker=marker, edgecolors="black", zorder=2)
            axes.text(x, height, f"${letter}_{index}$", ha="center", va="center", size=12)
            if height:
                axes.annotate(
                    "",
                    (x, height),
                    (x, height - 1),
                    arrowprops={"arrowstyle": "-|>", "shrinkA": 16, "shrinkB": 16, "color": "black"},
                )
    for (i, left), (j, right) in combinations(enumerate(columns.values()), 2):
        link = {
            "arrowstyle": "-",
            "color": plots.BLUE,
            "linewidth": 1.8,
            "connectionstyle": f"arc3,rad={0.3 * (j > i + 1)}",
        }
        axes.annotate("", (left, 1), (right, 1), arrowprops=link, zorder=1)
    for height, name in enumerate(["inputs", "latent field", "observations"]):
        axes.text(-0.5, height, name, ha="right", va="center")
    for height in (0, 2):
        axes.text(2.25, height, "…", ha="center", va="center", size=14)
    axes.set(xlim=(-1.7, 5.3), ylim=(-0.4, 2.4), title="Grey nodes are observed; * marks the test point")
    axes.set_axis_off()
    return figure
