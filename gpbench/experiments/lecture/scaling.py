"""Time and memory of one evidence and gradient against the number of rows N, and of prediction against M.

On these log axes a slope is an exponent. Theory gives 3 for exact inference, 1 for sparse, and 2 for sparse
prediction in M; at small sizes, the kernel's own cost pulls them down. Memory is the peak beyond the data.
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpbench import plots
from gpbench.core.inference.exact import exact
from gpbench.core.kernels import SquaredExponential
from gpbench.core.likelihoods import Gaussian
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.sparse import vfe
from gpbench.experiments.base import Parameters, Result, option
from gpbench.workers import Workers

INDUCING = (100, 250, 500)


class Settings(Parameters):
    SMOKE = {"exact_rows": 200, "sparse_rows": 4000}
    MEASURES_TIME = True

    exact_rows: int = option(3200, "The largest N for exact inference.", 80, 30_000)
    sparse_rows: int = option(32_000, "The largest N for VFE.", 4000, 10**7)


def _measure(work: Callable[[], Any]) -> tuple[float, float]:
    """Seconds, and peak megabytes from a separate run, since tracing slows it."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    started = time.perf_counter()
    work()
    return time.perf_counter() - started, peak / 1e6


def _exponent(sizes: Any, values: Any) -> float:
    return np.polyfit(np.log(sizes[-3:]), np.log(values[-3:]), 1)[0]


def run(settings: Settings, workers: Workers) -> Result:
    rng, kernel, noise = np.random.default_rng(settings.seed), SquaredExponential([2.0] * 8, 1.0), Gaussian(0.1)
    X = rng.standard_normal((max(settings.sparse_rows, settings.exact_rows), 8))
    y, models = noise.sample(np.sin(X[:, 0]) + X[:, 1], rng), {}
    series: dict[str, Any] = {"exact": (partial(exact, kernel), settings.exact_rows)}
    series |= {
        f"vfe M={m}": (partial(vfe, Inducing(kernel, X[:m], np.ones(8))), settings.sparse_rows) for m in INDUCING
    }
    figure, (times, memory, prediction) = plots.panels(1, 3)
    for done, (name, (infer, largest)) in enumerate(series.items()):
        workers.progress("series", done, len(series))
        sizes = [largest // part for part in (8, 4, 2, 1)]
        measured = [_measure(lambda n=n, f=infer: f(noise, X[:n], y[:n]).evidence_gradient()) for n in sizes]  # type: ignore[misc]
        seconds, megabytes = zip(*measured)
        times.loglog(sizes, seconds, marker=".", label=name.replace("vfe", "VFE,"))
        memory.loglog(sizes, megabytes, marker=".")
        exponents = {"time_exponent": _exponent(sizes, seconds), "memory_exponent": _exponent(sizes, megabytes)}
        models[name] = {"rows": largest, "seconds": seconds[-1], "megabytes": megabytes[-1]} | exponents
    workers.progress("series", len(series), len(series))
    fits = [vfe(Inducing(kernel, X[:m]), noise, X[:4000], y[:4000]) for m in INDUCING]
    each = [1e6 * _measure(partial(fit.predict, X[:20_000]))[0] / len(X[:20_000]) for fit in fits]
    models["vfe prediction, against M"] = {"time_exponent": _exponent(INDUCING, each)}
    prediction.plot(INDUCING, each, marker=".", color="black")
    prediction.set(title="Sparse prediction", xlabel="inducing inputs M", ylabel="microseconds a point")
    plots.log_axis(prediction.xaxis)
    plots.log_axis(prediction.yaxis)
    times.set(title="Time", xlabel="rows N", ylabel="seconds")
    memory.set(title="Memory", xlabel="rows N", ylabel="megabytes")
    return Result({"models": models}, {"scaling": plots.legend(figure)})
