"""The default kernel, and the choice of its form."""

from dataclasses import replace

import numpy as np

from gpbench.core.fitting.stages import Stages, State
from gpbench.core.kernels import Elementary, Kernel, Linear, Matern, SquaredExponential
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import column_spread

CLEARLY_BETTER = 1.0  # nats, by which another form must beat the one in hand
SMOOTHER = (2.5, np.inf)
ROUGHER = (0.5,)


def default_kernel(X: Array) -> Kernel:
    """Matérn 3/2 with a length-scale for each input that varies, plus a plane, all in standard deviations."""
    varying = np.flatnonzero(column_spread(X))
    columns = varying.tolist() if 0 < len(varying) < X.shape[1] else None
    return Matern(1.5, ard=True, columns=columns, units="sd") + Linear(columns=columns, units="sd")


def with_smoothness(kernel: Kernel, nu: float) -> Kernel:
    """The kernel with this ν in each Matérn part. An infinite one makes it the squared exponential."""

    def changed(leaf: Elementary) -> Kernel:
        if not isinstance(leaf, Matern):
            return leaf
        if np.isfinite(nu):
            return leaf.replace(nu=nu)
        settings = {name: value for name, value in leaf.settings().items() if name != "nu"}
        return SquaredExponential().replace(**settings)

    return kernel.map_leaves(changed)


def choose_form(stages: Stages, state: State) -> State:
    """The default kernel in whichever form is clearly best. A kernel that was given stays as it is."""
    if not (stages.task.free_kernel and stages.task.optimize):
        return state
    infer = stages.evidence(state.kernel)
    first = best = stages.climb(state, infer=infer)
    for ladder in (SMOOTHER, ROUGHER):
        last = first
        for nu in ladder:
            found = stages.climb(replace(last, kernel=with_smoothness(last.kernel, nu)), infer=infer)
            if found.value > best.value + CLEARLY_BETTER:
                best = found
            if found.value < last.value + CLEARLY_BETTER / 2:
                break
            last = found
        if found.value > first.value - CLEARLY_BETTER:  # then the other direction leads downhill
            break
    return best
