"""Random one-hidden-layer networks become a GP as they widen (Neal, 1996).

Hidden units are erf(a + bx), and output weights have variance 1/H, so the limit is the arcsine kernel (R&W 4.29). Given
its hidden layer, a network is a GP whose kernel nears that limit like 1/√H. Its output's excess kurtosis, which is zero
for a normal variable, falls like 1/H.
"""

import numpy as np
from matplotlib.axes import Axes
from scipy import special, stats

from gpbench import plots
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

WIDTHS = (1, 3, 10, 30, 100, 300, 1000)
DRAWN_WIDTHS = (1, 10, 100, 1000)


class Settings(Parameters):
    """The networks' prior, and how many are drawn."""

    SMOKE = {"networks": 20}

    networks: int = option(400, "Hidden layers drawn at each width.", 10, 20_000)
    weight_sd: float = option(1.5, "The sd of the hidden weights and biases.", 0.01, 100)


def run(settings: Settings, workers: Workers) -> Result:
    """Measure how far networks of each width are from their limit, and draw some."""
    rng = np.random.default_rng(settings.seed)
    models = {f"H={width}": _gaps(width, settings, rng) for width in WIDTHS}

    figure, (*samples, left, right) = plots.panels(2, 3, size=(3.3, 2.5))
    for panel, width in zip(samples, DRAWN_WIDTHS):
        _draw_networks(panel, width, settings.weight_sd, rng)
    _draw_decay(left, [gaps["kernel_distance"] for gaps in models.values()], power=0.5)
    left.set(title="Distance to the limiting kernel", ylabel="relative Frobenius norm")
    _draw_decay(right, [gaps["excess_kurtosis"] for gaps in models.values()], power=1)
    right.set(title="Distance to normality", ylabel="excess kurtosis")
    return Result({"models": models}, {"limit": plots.legend(figure)})


def limiting_kernel(x: Array, sd: float) -> Array:
    """The arcsine kernel (n, n) at inputs x (n,), for weights and biases with this sd (R&W 4.29)."""
    inner = 2 * sd**2 * (1 + np.outer(x, x))
    lengths = 1 + inner.diagonal()
    return 2 / np.pi * np.arcsin(inner / np.sqrt(np.outer(lengths, lengths)))


def _hidden_layer(width: int, x: Array, sd: float, rng: np.random.Generator) -> Array:
    """A random layer's outputs (width, n), scaled for output weights of variance 1."""
    bias, slope = rng.normal(0, sd, (2, width, 1))
    return special.erf(bias + slope * x) / np.sqrt(width)


def _gaps(width: int, settings: Settings, rng: np.random.Generator) -> dict[str, float]:
    x = np.linspace(-3, 3, 13)
    limit = limiting_kernel(x, settings.weight_sd)
    layers = (_hidden_layer(width, x, settings.weight_sd, rng) for _ in range(settings.networks))
    kernels = np.array([layer.T @ layer for layer in layers])
    distance = np.linalg.norm(kernels - limit, axis=(1, 2)).mean() / np.linalg.norm(limit)
    # f(0) is normal given the hidden layer, so its kurtosis follows from how that variance varies.
    origin = len(x) // 2
    return {"kernel_distance": distance, "excess_kurtosis": 3 * stats.variation(kernels[:, origin, origin]) ** 2}


def _draw_networks(panel: Axes, width: int, sd: float, rng: np.random.Generator) -> None:
    x = np.linspace(-3, 3, 200)
    for _ in range(5):
        output_weights = rng.standard_normal(width)
        panel.plot(x, output_weights @ _hidden_layer(width, x, sd, rng), "-", linewidth=1)
    panel.set(title=f"Five networks, H = {width}", xlabel="x", ylabel="f(x)")


def _draw_decay(panel: Axes, values: list[float], power: float) -> None:
    panel.loglog(WIDTHS, values, "o", markersize=4, label="measured")
    plots.guide(panel, WIDTHS, values[0] / np.array(WIDTHS) ** power, "the rate in theory")
    panel.set_xlabel("hidden units H")
