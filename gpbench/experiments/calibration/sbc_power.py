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
from gpbench.calibration.sbc.methods import METHODS
from gpbench.calibration.sbc.model import GenerativeModel
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.calibration.sbc.runs import run_methods
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Probit
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

DRAWS = 50
THESIS_SIZE = 200
TRIALS = 2000  # samples of each size
NOTE = "replications_needed gives 80% power, with a 95% interval. It is blank where the large run found no error."


class Settings(Parameters):
    """The options of `sbc-power`."""

    SMOKE = {"replications": 2000, "variance": [9.0]}

    variance: list[Annotated[float, Field(ge=1e-3, le=1e4)]] = option(
        [1.0, 9.0], "Repeatable.", min_length=1, max_length=6
    )
    replications: int = option(100_000, "Data sets in the large run.", 2000, 10**8)


def run(settings: Settings, workers: Workers) -> Result:
    """Laplace's and EP's power curves, at each prior variance."""
    rng = np.random.default_rng(settings.seed)
    round_sizes = [step * 10**exponent for exponent in range(8) for step in (20, 50, 100)]
    sizes = [size for size in round_sizes if size <= settings.replications / 10]
    floor = _power_of_noise(settings.replications, sizes, rng)
    cases = {}
    curves = {}
    figure, axes = plots.panels(1, len(settings.variance), size=(4.2, 3), sharey=True)
    for panel, variance in zip(axes, settings.variance):
        model = GenerativeModel(SquaredExponential(1.0, variance), Probit())
        problem = Problem(model, grid(2, 25), np.zeros((1, 1)), DRAWS, seed=settings.seed)
        models = {}
        for result in run_methods(problem, [METHODS["laplace"], METHODS["ep"]], settings.replications, workers):
            counts = uniformity.rank_counts(result.ranks["latent"], DRAWS)
            power = _power(counts, sizes, rng)
            curves[f"{result.name} variance={variance:g}"] = power
            panel.plot(sizes, 100 * power, marker=".", label=plots.name(result.name))
            models[result.name] = {
                "coverage_95": result.coverage_95,
                f"power_at_{THESIS_SIZE}": power[sizes.index(THESIS_SIZE)],
                f"power_at_{sizes[-1]}": power[-1],
                **_replications_needed(counts),
            }
        plots.guide(panel, sizes, 100 * floor, "a perfect method")
        panel.axvline(THESIS_SIZE, color="black", linewidth=0.7, label=f"the thesis's {THESIS_SIZE}")
        panel.set(title=f"Prior variance {variance:g}", xlabel="replications", ylabel="error detected (% of runs)")
        plots.log_axis(panel.xaxis)
        cases[f"variance={variance:g}"] = {"models": models}
    plotted = {"replications": sizes, "power": curves, "perfect_method": floor}
    return Result({"cases": cases, "notes": [NOTE], "plotted": plotted}, {"power": plots.legend(figure)})


def _power(counts: Array, sizes: list[int], rng: np.random.Generator) -> Array:
    """How often the test rejects a sample of each size from the histogram `counts`."""
    power = []
    for size in sizes:
        low, high = uniformity.simultaneous_band(size, DRAWS)
        samples = rng.multinomial(size, counts / counts.sum(), TRIALS)
        below = samples.cumsum(axis=1)[:, :-1]
        power.append(np.mean(np.any((below < low) | (below > high), axis=1)))
    return np.array(power)


def _power_of_noise(replications: int, sizes: list[int], rng: np.random.Generator) -> Array:
    """The curve that a perfect method would get, averaged over ten large runs."""
    uniform = np.full(DRAWS + 1, 1 / (DRAWS + 1))
    return np.mean([_power(rng.multinomial(replications, uniform), sizes, rng) for _ in range(10)], axis=0)


def _replications_needed(counts: Array) -> dict[str, int]:
    """Where the most displaced count would sit 0.84 sd past the band's edge, by the normal approximation."""
    total = int(counts.sum())
    level = uniformity.levels(DRAWS)
    edge = -ndtri(uniformity.threshold(total, DRAWS) / 2)
    ecdf = counts.cumsum()[:-1] / total
    displacement = np.max(np.abs(ecdf - level) / np.sqrt(level * (1 - level)))  # in one replication's sds
    if displacement * np.sqrt(total) <= edge:
        return {}

    def size_to_see(displacement: float) -> int:
        size = ((edge + ndtri(0.8)) / displacement) ** 2
        return int(float(f"{size:.2g}"))

    margin = scores.Z_95 / np.sqrt(total)
    return {
        "replications_needed": size_to_see(displacement),
        "at_least": size_to_see(displacement + margin),
        "at_most": size_to_see(displacement - margin),
    }
