"""How many replications does it take to see each method's error?

One large run estimates a method's distribution of ranks. Samples of each size are drawn from it and tested at the 5%
level. The large run's own noise looks like an error too, so sizes stop at a tenth of it, and the dotted curve shows
what that noise gives a perfect method.
"""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import ndtri

from gpbench import plots, scores
from gpbench.calibration import uniformity
from gpbench.calibration.sbc import api
from gpbench.calibration.sbc.problem import Prior, Problem, grid
from gpbench.core.kernels import SquaredExponential
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

DRAWS, THESIS_SIZE, TRIALS = 50, 200, 2000


class Settings(Parameters):
    SMOKE = {"replications": 2000, "variance": [9.0]}

    variance: list[Annotated[float, Field(ge=1e-3, le=1e4)]] = option(
        [1.0, 9.0], "Repeatable.", min_length=1, max_length=6
    )
    replications: int = option(100_000, "Data sets in the large run.", 2000, 10**8)


def _power(counts: Array, sizes: list[int], rng: np.random.Generator) -> Array:
    power = []
    for size in sizes:
        low, high = uniformity.band(uniformity.threshold(size, DRAWS), size, DRAWS)
        below = rng.multinomial(size, counts / counts.sum(), TRIALS).cumsum(axis=1)[:, :-1]
        power.append(np.mean(np.any((below < low) | (below > high), axis=1)))
    return np.array(power)


def run(settings: Settings, workers: Workers) -> Result:
    rng, cases = np.random.default_rng(settings.seed), {}
    sizes = [size for power in range(8) for size in (20 * 10**power, 50 * 10**power, 100 * 10**power)]
    sizes = [size for size in sizes if size <= settings.replications / 10]
    uniform = np.full(DRAWS + 1, 1 / (DRAWS + 1))
    floor = np.mean([_power(rng.multinomial(settings.replications, uniform), sizes, rng) for _ in range(10)], axis=0)
    figure, axes = plots.panels(1, len(settings.variance), size=(4.2, 3), sharey=True)
    for panel, variance in zip(axes, settings.variance):
        prior, models = Prior(SquaredExponential(1.0, variance), link="probit"), {}
        problem = Problem(prior, grid(2, 25), np.zeros((1, 1)), seed=settings.seed)
        for result in api.run(problem, ["laplace", "ep"], settings.replications, workers):
            counts = np.bincount(result.ranks["latent"], minlength=DRAWS + 1)
            power = _power(counts, sizes, rng)
            panel.plot(sizes, 100 * power, marker=".", label=plots.name(result.name))
            models[result.name] = {
                "coverage_95": result.coverage_95,
                "power_at_200": power[sizes.index(THESIS_SIZE)],
                f"power_at_{sizes[-1]}": power[-1],
            } | _needed(counts)
        plots.guide(panel, sizes, 100 * floor, "a perfect method")
        panel.axvline(THESIS_SIZE, color="black", linewidth=0.7, label="the thesis's 200")
        panel.set(title=f"Prior variance {variance:g}", xlabel="replications", ylabel="error detected (% of runs)")
        plots.log_axis(panel.xaxis)
        cases[f"variance={variance:g}"] = {"models": models}
    note = "replications_needed gives 80% power, with a 95% interval. It is blank where the large run found no error."
    return Result({"cases": cases, "notes": [note]}, {"power": plots.legend(figure)})


def _needed(counts: Array) -> dict[str, int]:
    """Where the most displaced count would sit 0.84 sd past the band's edge, by the normal approximation."""
    total, level = int(counts.sum()), uniformity.levels(DRAWS)
    edge = -ndtri(uniformity.threshold(total, DRAWS) / 2)
    displaced = np.max(np.abs(counts.cumsum()[:-1] / total - level) / np.sqrt(level * (1 - level)))
    if displaced * np.sqrt(total) <= edge:
        return {}
    sizes = ((edge + ndtri(0.8)) / (displaced + np.array([0, 1, -1]) * scores.Z_95 / np.sqrt(total))) ** 2
    return {
        name: int(float(f"{size:.2g}")) for name, size in zip(("replications_needed", "at_least", "at_most"), sizes)
    }
