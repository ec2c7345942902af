"""The latent predictive variance of Laplace and EP, over the breast cancer data's first two principal components.

Both are small near the data and return to the prior's 1 away from them. Corrected, the maps nearly coincide. As
printed, Laplace's iteration never converges, so its map depends on the number of passes.
"""

from dataclasses import dataclass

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
from gpbench.experiments.thesis.sources import BreastCancerSplit
from gpbench.thesis import listings
from gpbench.thesis.reported import reported
from gpbench.workers import Workers

Maps = dict[str, Array]  # each method's latent variance at the points of the grid

CLASSES = [("benign", plots.SKY, "o"), ("malignant", plots.ORANGE, "^")]  # each label's name, colour and marker


class Settings(BreastCancerSplit):
    """The split, the kernel and the maps' resolution."""

    lengthscale: float = scale(1.5, "The kernel's ℓ.")
    grid: int = option(50, "Grid points on each side.", 2, 300)


@dataclass(frozen=True)
class Plane:
    """The training rows on two principal components, and the two sides (2, points) of a grid round them."""

    X: Array
    y: Array
    sides: Array

    @property
    def grid(self) -> Array:
        """The grid's points (points², 2)."""
        return np.stack(np.meshgrid(*self.sides), axis=-1).reshape(-1, 2)

    def image(self, values: Array) -> Array:
        """Values at the grid's points, as a square."""
        return values.reshape(self.sides.shape[1], -1)


def run(settings: Settings, workers: Workers) -> Result:
    """Draw figure 18, and at the thesis's setting replay its listing too."""
    rows = settings.rows()
    X = PCA(2, svd_solver="full").fit_transform(rows.X)
    plane = Plane(X, rows.y, np.linspace(X.min(axis=0) - 1, X.max(axis=0) + 1, settings.grid).T)
    kernel = SquaredExponential(settings.lengthscale, 1.0)
    maps = {}
    for key, infer in (("laplace", laplace), ("ep", ep)):
        _, maps[key] = infer(kernel, Probit(), plane.X, plane.y).predict(plane.grid)

    comparisons = {
        "mean_ratio": scores.bootstrap(_mean_ratio, maps["laplace"], maps["ep"]),
        "sd_ratio": scores.bootstrap(_sd_ratio, maps["laplace"], maps["ep"]),
    }
    notes = [f"The corrected maps differ by at most {np.abs(maps['laplace'] - maps['ep']).max():.3f}."]
    metrics: dict[str, object] = {"models": _summaries(maps), "comparisons": comparisons, "notes": notes}
    figures = {"fig18-variance": _figure(plane, maps)}
    if settings.as_in_thesis:
        printed, swing = _as_printed(plane, settings.lengthscale)
        notes.append(swing)
        metrics["as_printed"] = _summaries(printed)
        metrics["reported"] = reported("variance-maps")
        figures["fig18-variance-as-printed"] = _figure(plane, printed, ", as printed")
    arrays = {f"variance_{key}": plane.image(variance) for key, variance in maps.items()}
    return Result(metrics, figures, arrays)


def _as_printed(plane: Plane, lengthscale: float) -> tuple[Maps, str]:
    """Listing 14's maps, and a note on how Laplace's depends on the number of passes."""
    K = listings.se(plane.X, plane.X, lengthscale) + 1e-6 * np.eye(len(plane.X))
    cross = listings.se(plane.X, plane.grid, lengthscale)
    _, by_laplace = listings.laplace(K, plane.y, cross, floor=1e-8)
    _, by_ep = listings.ep(K, plane.y, cross, floor=1e-8, largest_step=100)
    means = []
    for passes in range(1, 16):
        _, variance = listings.laplace(K, plane.y, cross, floor=1e-8, passes=passes)
        means.append(variance.mean())
    swing = f"As printed, Laplace's mean swings from {min(means):.2f} to {max(means):.2f} over 1 to 15 passes."
    return {"laplace": by_laplace, "ep": by_ep}, swing


def _summaries(maps: Maps) -> dict[str, dict[str, float]]:
    return {
        key: {"variance_mean": variance.mean(), "variance_sd": variance.std(), "variance_min": variance.min()}
        for key, variance in maps.items()
    }


def _mean_ratio(first: Array, second: Array) -> Array:
    return first.mean(axis=-1) / second.mean(axis=-1)


def _sd_ratio(first: Array, second: Array) -> Array:
    return first.std(axis=-1) / (second.std(axis=-1) + 1e-300)  # a tiny ℓ leaves a map flat


def _figure(plane: Plane, maps: Maps, suffix: str = "") -> Figure:
    figure, axes = plots.panels(1, 3, size=(3.8, 3.1), sharey=True)
    for panel, (key, variance) in zip(axes, maps.items()):
        image = panel.pcolormesh(*plane.sides, plane.image(variance), vmin=0, vmax=1, rasterized=True)
        for label, (name, colour, marker) in enumerate(CLASSES):
            panel.scatter(*plane.X[plane.y == label].T, 5, colour, marker=marker, linewidths=0, label=name)
        panel.set_title(f"{plots.name(key)}{suffix}: mean {variance.mean():.3f}")
    figure.colorbar(image, ax=axes[:2], label="latent variance")

    gap = plane.image(maps["laplace"] - maps["ep"])
    largest = np.abs(gap).max()
    image = axes[2].pcolormesh(*plane.sides, gap, cmap="PuOr", vmin=-largest, vmax=largest, rasterized=True)
    figure.colorbar(image, ax=axes[2], label="difference in variance")
    axes[2].set_title("Laplace − EP")

    for panel in axes:
        panel.set_xlabel("first principal component")
    axes[0].set_ylabel("second principal component")
    return plots.legend(figure)
