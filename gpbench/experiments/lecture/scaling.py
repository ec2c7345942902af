"""Time and memory of one evidence and gradient against the number of rows N, and of prediction against M.

On these log axes a slope is an exponent. Theory gives 3 for exact inference, 1 for sparse, and 2 for sparse
prediction in M; at small sizes, the kernel's own cost pulls them down. Memory is the peak beyond the data.
"""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.sparse import vfe
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

INDUCING = (100, 250, 500)
COLUMNS = 8
KERNEL = SquaredExponential([2.0] * COLUMNS, 1.0)
NOISE = Gaussian(0.1)


class Settings(Parameters):
    """The largest sizes to measure."""

    SMOKE = {"exact_rows": 200, "sparse_rows": 4000}
    MEASURES_TIME = True

    exact_rows: int = option(3200, "The largest N for exact inference.", 80, 30_000)
    sparse_rows: int = option(32_000, "The largest N for VFE.", 4000, 10**7)


@dataclass(frozen=True)
class Series:
    """One method's costs at growing numbers of rows."""

    rows: list[int]
    seconds: list[float]
    megabytes: list[float]

    def summary(self) -> dict[str, float]:
        """The costs at the largest size, and the exponents."""
        return {
            "rows": self.rows[-1],
            "seconds": self.seconds[-1],
            "megabytes": self.megabytes[-1],
            "time_exponent": _exponent(self.rows, self.seconds),
            "memory_exponent": _exponent(self.rows, self.megabytes),
        }


def run(settings: Settings, workers: Workers) -> Result:
    """Measure each method at four sizes, then sparse prediction."""
    rng = np.random.default_rng(settings.seed)
    X = rng.standard_normal((max(settings.sparse_rows, settings.exact_rows), COLUMNS))
    y = NOISE.sample(np.sin(X[:, 0]) + X[:, 1], rng)

    total = 1 + len(INDUCING)
    workers.progress("series", 0, total)
    series = {"exact": _measure(_exact_gradient, X[: settings.exact_rows], y[: settings.exact_rows])}
    for count in INDUCING:
        workers.progress("series", len(series), total)
        gradient = partial(_sparse_gradient, Inducing(KERNEL, X[:count], np.ones(COLUMNS)))
        series[f"vfe M={count}"] = _measure(gradient, X[: settings.sparse_rows], y[: settings.sparse_rows])
    workers.progress("series", total, total)

    microseconds = [_prediction_microseconds(count, X, y) for count in INDUCING]
    models = {name: costs.summary() for name, costs in series.items()}
    models["vfe prediction, against M"] = {"time_exponent": _exponent(INDUCING, microseconds)}
    plotted = {
        "costs": {name: asdict(costs) for name, costs in series.items()},
        "prediction": {"inducing": INDUCING, "microseconds": microseconds},
    }
    return Result({"models": models, "plotted": plotted}, {"scaling": _figure(series, microseconds)})


def _exact_gradient(X: Array, y: Array) -> Array:
    return exact(KERNEL, NOISE, X, y).evidence_gradient(overwrite=True)


def _sparse_gradient(inducing: Inducing, X: Array, y: Array) -> Array:
    return vfe(inducing, NOISE, X, y).evidence_gradient(overwrite=True)


def _measure(gradient: Callable[[Array, Array], Array], X: Array, y: Array) -> Series:
    """Memory and time come from separate runs, since tracing slows the work."""
    series = Series(rows=[len(y) // part for part in (8, 4, 2, 1)], seconds=[], megabytes=[])
    for rows in series.rows:
        work = partial(gradient, X[:rows], y[:rows])
        series.megabytes.append(_peak_megabytes(work))
        series.seconds.append(_seconds(work))
    return series


def _prediction_microseconds(count: int, X: Array, y: Array) -> float:
    """The time to predict one point from `count` inducing inputs."""
    posterior = vfe(Inducing(KERNEL, X[:count]), NOISE, X[:4000], y[:4000])
    X_test = X[:20_000]
    posterior.predict(X_test)  # to warm up
    return 1e6 * _seconds(partial(posterior.predict, X_test)) / len(X_test)


def _peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _exponent(sizes: Sequence[int], costs: Sequence[float]) -> float:
    """The slope on log axes, over the three largest sizes."""
    slope, _ = np.polyfit(np.log(sizes[-3:]), np.log(costs[-3:]), 1)
    return slope


def _figure(series: dict[str, Series], microseconds: list[float]) -> Figure:
    figure, (times, memory, prediction) = plots.panels(1, 3)
    for name, costs in series.items():
        times.loglog(costs.rows, costs.seconds, marker=".", label=name.replace("vfe", "VFE,"))
        memory.loglog(costs.rows, costs.megabytes, marker=".")
    times.set(title="Time", xlabel="rows N", ylabel="seconds")
    memory.set(title="Memory", xlabel="rows N", ylabel="megabytes")
    prediction.plot(INDUCING, microseconds, marker=".", color="black")
    prediction.set(title="Sparse prediction", xlabel="inducing inputs M", ylabel="microseconds a point")
    plots.log_axis(prediction.xaxis)
    plots.log_axis(prediction.yaxis)
    return plots.legend(figure)
