"""The scale on which a target is modelled: its limits, and how much it is bent."""

from dataclasses import replace

import numpy as np

from gpbench.core.fitting.stages import Stages, State
from gpbench.core.likelihoods.transforms import Warp
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import tamed

# How far beyond the data a bend's asymptote lies, in distances from their median to that end.
CLEARANCES = (4.0, 1.5, 0.6, 0.25, 0.1)
ROWS_TO_PLACE = 15  # an asymptote at a clearance of 1. Nearer ones need more, or new targets would fall beyond them
NEAREST = 1e-12  # of the range: an asymptote any nearer is lost in rounding
LOG_COST = 0.5  # nats that the plain logarithm must gain, since so many targets suit it
BEND_COST = 2.0  # and that any other bend must


def _pile(y: Array) -> float | None:
    """The least value, if far more targets lie on it than on any near it. A few mistakes may lie below a large pile."""
    values, counts = np.unique(y, return_counts=True)
    commonest = counts.argmax()
    is_large = counts[commonest] >= len(y) / 10 and counts[:commonest].sum() <= len(y) // 100
    first = commonest if is_large else 0
    nearby = counts[first + 1 : first + 6].max(initial=0)
    return float(values[first]) if nearby and counts[first] >= 2 + 2 * nearby else None


def straight(y: Array, limits: bool) -> Warp:
    """No bend, and a limit at either end where the targets pile up."""
    floor = _pile(y) if limits else None
    ceiling = _pile(-y) if limits else None
    tame = tamed(y)
    low = float(tame.min()) if floor is None else floor
    high = float(tame.max()) if ceiling is None else -ceiling
    return Warp(float(tame.mean()), low, high, floor=floor is not None, ceiling=ceiling is not None)


def sides(warp: Warp, y: Array) -> Array:
    """-1 for a target on the floor, 1 for one on the ceiling, and otherwise 0."""
    return np.select([warp.floor & (y <= warp.low), warp.ceiling & (y >= warp.high)], [-1, 1], 0)


def bent(warp: Warp, asymptote: float, y: Array) -> Warp:
    """The warp that is log |y - asymptote| within the data's range, scaled to keep their usual spread."""
    distances = y.clip(warp.low, warp.high) - asymptote
    usual = np.sign(distances[0]) * np.exp(np.mean(np.log(np.abs(distances))))
    positive = bool(usual > 0 and y.min() > 0 and not warp.floor)
    return replace(warp, centre=float(asymptote + usual), bend=float(1 / usual), positive=positive)


def candidates(warp: Warp, y: Array) -> list[tuple[Warp, float]]:
    """Bends to the right and to the left, each with its cost in nats."""
    free = y[sides(warp, y) == 0]
    middle = np.median(free if len(free) else y)
    found = [(bent(warp, 0.0, y), LOG_COST)] if warp.low > NEAREST * warp.high else []
    clearances = [clearance for clearance in CLEARANCES if clearance * len(y) >= ROWS_TO_PLACE]
    for end in (warp.low, warp.high):
        has_room = abs(end - middle) > NEAREST * (warp.high - warp.low)
        asymptotes = [end + clearance * (end - middle) for clearance in clearances if has_room]
        found += [(bent(warp, asymptote, y), BEND_COST) for asymptote in asymptotes]
    return found


def best_bend(stages: Stages, state: State, warp: Warp, y: Array) -> tuple[Warp, float]:
    """The bend with the highest evidence under this kernel, at its own best scale, and the nats that it gains."""
    infer = stages.evidence(state.kernel)
    X = stages.task.X
    free = sides(warp, y) == 0
    tame = y.clip(warp.low, warp.high)
    determinant = infer(state.kernel, state.noise, X, np.zeros(len(y))).log_evidence

    def evidence(candidate: Warp) -> float:
        z = candidate.forward(tame)
        misfit = determinant - infer(state.kernel, state.noise, X, z - z.mean()).log_evidence
        return -0.5 * free.sum() * np.log(max(misfit, 1e-300)) + candidate.log_slope(tame[free]).sum()

    unbent = evidence(warp)
    return max(((each, evidence(each) - cost - unbent) for each, cost in candidates(warp, y)), key=lambda pair: pair[1])
