"""The normal distribution in one and two dimensions, and the graphical model of GP regression.

The variance sets a density's width and the mean its place. Correlation tilts the contours. In the graphical model,
the latent values are all connected, and each observation depends only on its own.
"""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from gpbench import plots
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

# Each panel's normals, as means and variances.
FAMILIES = {
    "Changing the variance": [(0, 0.5), (0, 1.0), (0, 2.0)],
    "Changing the mean": [(-2, 1.0), (0, 1.0), (2, 1.0)],
}
COLUMNS = {"1": 0.0, "2": 1.3, "n": 3.2, "*": 4.8}  # each point's subscript and place in the graphical model


class Settings(Parameters):
    """The correlation to draw."""

    correlation: float = option(0.8, "ρ in the outer panels of the contours.", -0.999, 0.999)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figures 1 to 3."""
    models, densities = _densities()
    figures = {
        "fig01-densities": densities,
        "fig02-contours": _contours(settings.correlation),
        "fig03-graphical-model": _graphical_model(),
    }
    return Result({"models": models}, figures)


def _densities() -> tuple[dict[str, dict[str, float]], Figure]:
    x = np.linspace(-6, 6, 400)
    models = {}
    figure, axes = plots.panels(1, 2, size=(4, 2.9), sharey=True)
    for panel, (title, family) in zip(axes, FAMILIES.items()):
        for mean, variance in family:
            name = f"N({mean}, {variance})"
            density = stats.norm.pdf(x, mean, np.sqrt(variance))
            panel.plot(x, density, label=name)
            models[name] = {"peak": density.max(), "area": np.trapezoid(density, x)}
        panel.set(title=title, xlabel="x", ylabel="density")
        panel.legend(loc="upper right")
    return models, figure


def _contours(correlation: float) -> Figure:
    side = np.linspace(-3, 3, 120)
    x1, x2 = np.meshgrid(side, side)
    highest = 1 / (2 * np.pi * np.sqrt(1 - correlation**2))
    figure, axes = plots.panels(1, 3, size=(2.9, 2.7), sharey=True)
    for panel, rho in zip(axes, (correlation, 0, -correlation)):
        density = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).pdf(np.dstack([x1, x2]))
        filled = panel.contourf(x1, x2, density, np.linspace(0, highest, 10))
        panel.set(title=f"ρ = {rho:g}", xlabel="x₁", ylabel="x₂", aspect="equal")
    figure.colorbar(filled, ax=axes, label="density", format="%.2f", shrink=0.8)
    return figure


def _graphical_model() -> Figure:
    figure, (axes,) = plots.panels(size=(6.4, 3.2))
    for subscript, x in COLUMNS.items():
        _draw_point(axes, subscript, x)
    for (i, left), (j, right) in combinations(enumerate(COLUMNS.values()), 2):
        bend = 0.0 if j == i + 1 else 0.3  # to pass round the nodes between
        link = {"arrowstyle": "-", "color": plots.BLUE, "linewidth": 1.8, "connectionstyle": f"arc3,rad={bend}"}
        axes.annotate("", (left, 1), (right, 1), arrowprops=link, zorder=1)
    for height, name in enumerate(["inputs", "latent field", "observations"]):
        axes.text(-0.5, height, name, ha="right", va="center")
    for height in (0, 2):
        axes.text(2.25, height, "…", ha="center", va="center", size=14)
    axes.set(xlim=(-1.7, 5.3), ylim=(-0.4, 2.4), title="Grey nodes are observed; * marks the test point")
    axes.set_axis_off()
    return figure


def _draw_point(axes: Axes, subscript: str, x: float) -> None:
    """One column of nodes, x → f → y."""
    arrow = {"arrowstyle": "-|>", "shrinkA": 16, "shrinkB": 16, "color": "black"}
    for height, letter in enumerate("xfy"):
        observed = letter == "x" or (letter == "y" and subscript != "*")
        marker = "s" if letter == "x" else "o"
        axes.scatter(x, height, 900, "#d4d4d4" if observed else "white", marker=marker, edgecolors="black", zorder=2)
        axes.text(x, height, f"${letter}_{subscript}$", ha="center", va="center", size=12)
        if height > 0:
            axes.annotate("", (x, height), (x, height - 1), arrowprops=arrow)
