"""The latent predictive variance of Laplace and EP, over the breast cancer data's first two principal components.

Both are small near the data and return to the prior's 1 away from them. Corrected, the maps nearly coincide. As
printed, Laplace's iteration never converges, so its map depends on the number of passes.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from gpbench import plots, scores
from gpbench.core.inference.ep import ep
from gpbench.core.inference.laplace import laplace
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Probit
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Result, option, scale
from gpbench.experiments.thesis.breast_cancer import Split
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers


class Settings(Split):
    lengthscale: float = scale(1.5, "The kernel's ℓ.")
    grid: int = option(50, "Grid points on each side.", 2, 300)


def _summaries(maps: dict[str, Array]) -> dict[str, Any]:
    return {
        key: {"variance_mean": v.mean(), "variance_sd": v.std(), "variance_min": v.min()} for key, v in maps.items()
    }


def run(settings: Settings, workers: Workers) -> Result:
    X, _, y, _ = settings.data()
    X = PCA(2, svd_solver="full").fit_transform(X)
    sides = np.linspace(X.min(axis=0) - 1, X.max(axis=0) + 1, settings.grid).T
    grid, kernel = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2), SquaredExponential(settings.lengthscale, 1.0)
    maps = {
        key: infer(kernel, Probit(), X, y).predict(grid)[1] for key, infer in {"laplace": laplace, "ep": ep}.items()
    }
    comparisons = {
        "mean_ratio": scores.bootstrap(lambda a, b: a.mean(axis=-1) / b.mean(axis=-1), *maps.values()),
        "sd_ratio": scores.bootstrap(lambda a, b: a.std(axis=-1) / (b.std(axis=-1) + 1e-300), *maps.values()),
    }
    notes = [f"The corrected maps differ by at most {np.abs(maps['laplace'] - maps['ep']).max():.3f}."]
    metrics = {"models": _summaries(maps), "comparisons": comparisons, "notes": notes}
    figures = {"fig18-variance": _figure(maps, sides, X, y, "")}
    if settings.as_in_thesis:
        K, cross = listings.se(X, X, 1.5) + 1e-6 * np.eye(len(X)), listings.se(X, grid, 1.5)
        printed = {"laplace": listings.laplace(K, y, cross, 1e-8)[1], "ep": listings.ep(K, y, cross, 1e-8, 100)[1]}
        metrics |= {"as_printed": _summaries(printed), "reported": reported("variance-maps")}
        swing = [listings.laplace(K, y, cross, 1e-8, passes)[1].mean() for passes in range(1, 16)]
        notes.append(
            f"As printed, Laplace's mean swings from {min(swing):.2f} to {max(swing):.2f} over 1 to 15 passes."
        )
        figures["fig18-variance-as-printed"] = _figure(printed, sides, X, y, ", as printed")
    return Result(metrics, figures, {f"variance_{key}": v.reshape(settings.grid, -1) for key, v in maps.items()})


def _figure(maps: dict[str, Array], sides: Array, X: Array, y: Array, suffix: str) -> Figure:
    figure, axes = plots.panels(1, 3, size=(3.8, 3.1), sharey=True)
    for panel, (key, variance) in zip(axes, maps.items()):
        image = panel.pcolormesh(*sides, variance.reshape(sides.shape[1], -1), vmin=0, vmax=1, rasterized=True)
        for label, (name, colour, marker) in enumerate([("benign", plots.SKY, "o"), ("malignant", plots.ORANGE, "^")]):
            panel.scatter(*X[y == label].T, 5, colour, marker=marker, linewidths=0, label=name)
        panel.set_title(f"{plots.name(key)}{suffix}: mean {variance.mean():.3f}")
    figure.colorbar(image, ax=axes[:2], label="latent variance")
    gap = (maps["laplace"] - maps["ep"]).reshape(sides.shape[1], -1)
    image = axes[2].pcolormesh(
        *sides, gap, cmap="PuOr", vmin=-np.abs(gap).max(), vmax=np.abs(gap).max(), rasterized=True
    )
    figure.colorbar(image, ax=axes[2], label="difference in variance")
    axes[2].set_title("Laplace − EP")
    for panel in axes:
        panel.set_xlabel("first principal component")
    axes[0].set_ylabel("second principal component")
    return plots.legend(figure)
