"""Random one-hidden-layer networks become a GP as they widen (Neal, 1996).

Hidden units are erf(a + bx), and output weights have variance 1/H, so the limit is the arcsine kernel (R&W 4.29). Given
its hidden layer, a network is a GP whose kernel nears that limit like 1/√H. Its output's excess kurtosis, which is zero
for a normal variable, falls like 1/H.
"""

import numpy as np
from scipy import special, stats

from gpbench import plots
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

WIDTHS = (1, 3, 10, 30, 100, 300, 1000)


class Settings(Parameters):
    SMOKE = {"networks": 20}

    networks: int = option(400, "Hidden layers drawn at each width.", 10, 20_000)
    weight_sd: float = option(1.5, "The sd of the hidden weights and biases.", 0.01, 100)


def limiting_kernel(x: Array, sd: float) -> Array:
    inner = 2 * sd**2 * (1 + np.outer(x, x))
    return 2 / np.pi * np.arcsin(inner / np.sqrt(np.outer(1 + inner.diagonal(), 1 + inner.diagonal())))


def run(settings: Settings, workers: Workers) -> Result:
    rng, x, fine = np.random.default_rng(settings.seed), np.linspace(-3, 3, 13), np.linspace(-3, 3, 200)
    limit, models = limiting_kernel(x, settings.weight_sd), {}

    def hidden(width: int, inputs: Array) -> Array:
        bias, slope = rng.normal(0, settings.weight_sd, (2, width, 1))
        return special.erf(bias + slope * inputs) / np.sqrt(width)

    for width in WIDTHS:
        kernels = np.array([(layer := hidden(width, x)).T @ layer for _ in range(settings.networks)])
        distance = np.linalg.norm(kernels - limit, axis=(1, 2)).mean() / np.linalg.norm(limit)
        # f(0) is normal given the hidden layer, so its kurtosis follows from how that variance varies.
        models[f"H={width}"] = {
            "kernel_distance": distance,
            "excess_kurtosis": 3 * stats.variation(kernels[:, 6, 6]) ** 2,
        }
    figure, axes = plots.panels(2, 3, size=(3.3, 2.5))
    for panel, width in zip(axes, (1, 10, 100, 1000)):
        for _ in range(5):
            panel.plot(fine, rng.standard_normal(width) @ hidden(width, fine), "-", linewidth=1)
        panel.set(title=f"Five networks, H = {width}", xlabel="x", ylabel="f(x)")
    for panel, key, power in zip(axes[4:], ("kernel_distance", "excess_kurtosis"), (0.5, 1)):
        values = [model[key] for model in models.values()]
        panel.loglog(WIDTHS, values, "o", markersize=4, label="measured")
        plots.guide(panel, WIDTHS, values[0] / np.array(WIDTHS) ** power, "the rate in theory")
        title = "Distance to the limiting kernel" if power < 1 else "Distance to normality"
        panel.set(
            title=title, xlabel="hidden units H", ylabel="relative Frobenius norm" if power < 1 else "excess kurtosis"
        )
    return Result({"models": models}, {"limit": plots.legend(figure)})
