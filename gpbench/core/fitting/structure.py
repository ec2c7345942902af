"""The default kernel, and the choice of its form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpbench.core.fitting.objective import Inference
from gpbench.core.fitting.patches import missed_patches
from gpbench.core.fitting.search import residuals_of
from gpbench.core.fitting.seasons import Season, likely_seasons
from gpbench.core.fitting.solvers import NEIGHBOURS
from gpbench.core.fitting.stages import DENSE_ROWS, FINE, Stages, State
from gpbench.core.inference.posterior import Residuals
from gpbench.core.kernels import (
    Categorical,
    Constant,
    Elementary,
    Kernel,
    Linear,
    Matern,
    Periodic,
    SquaredExponential,
    Stationary,
    Sum,
)
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Fixed
from gpbench.core.scales import column_spread, comparable_units

CLEARLY_BETTER = 1.0  # nats, by which another form must beat the one in hand
SAMPLED_ROWS = 2000  # beyond which the evidence is a sample's, scaled up
ROOM_FOR_TWO = 5.0  # length-scales in the inputs' extent
PART_PRICE = 0.1  # nats a row, which is like intervals a tenth narrower
SMOOTHER = (2.5, np.inf)
ROUGHER = (0.5,)
IDLE = 0.05  # of the noise's variance
MOST_SEASONS = 2
SEASONS_TRIED = 3
NEW_PART = 3.0  # margins, which a further part must gain


def default_kernel(X: Array, coded: Sequence[int] = ()) -> Kernel:
    """Matérn 3/2 with a length-scale for each input that varies, in standard deviations.

    With few rows it has a plane too, which their prior lets fade. With many, a plane has to earn its cost. Each
    `coded` input, which holds a category's levels, adds a random effect.
    """
    effects = [Categorical(columns=[column]) for column in coded]
    varying = np.setdiff1d(np.flatnonzero(column_spread(X)), coded)
    if effects and not len(varying):
        return Sum(Constant(), *effects)
    columns = varying.tolist() if 0 < len(varying) < X.shape[1] else None
    curved = Matern(1.5, ard=True, columns=columns, units="sd")
    # A wild input would swamp the Gram matrix's digits through a plane, which alone grows with distance.
    has_plane = len(X) <= DENSE_ROWS and np.all(np.ptp(X, axis=0) <= 1e4 * column_spread(X))
    plane = [Linear(columns=columns, units="sd")] if has_plane else []
    return Sum(curved, *plane, *effects) if plane or effects else curved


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


def _curve(kernel: Kernel) -> Stationary:
    """The default kernel's first part."""
    first = next(kernel.leaves())
    assert isinstance(first, Stationary)
    return first


def _residuals(stages: Stages, state: State, infer: Inference) -> Residuals:
    residuals = residuals_of(infer(state.kernel, state.noise, stages.task.X, state.y))
    return residuals or Residuals(stages.task.X, state.y)


def _if_better(stages: Stages, state: State, starts: list[Kernel], margin: float) -> State | None:
    """The highest peak above some richer kernels, if it beats the state. The first one's neighbours serve for all."""
    infer = stages.evidence(starts[0])
    climbs = [stages.climb(replace(state, kernel=start), infer=infer) for start in starts]
    best = max(climbs, key=lambda found: found.value)
    return best if best.value > stages.climb(state, infer=infer).value + margin else None


def _with_periods_fixed(state: State) -> State:
    """The drift allows for what doubt is left, and later searches are spared a very sharp peak."""

    def fixed(leaf: Elementary) -> Kernel:
        return leaf.replace(period=Fixed(leaf.period)) if isinstance(leaf, Periodic) else leaf

    return replace(state, kernel=state.kernel.map_leaves(fixed))


def _with_seasons(stages: Stages, state: State, infer: Inference, margin: float) -> State:
    """With each likely season that is clearly better than none."""
    task = stages.task
    columns = _curve(state.kernel).positions(task.X.shape[1])
    plain = Sum(task.kernel.initialised(task.X, state.variance)).parts
    seasons = likely_seasons(task, state.y, _residuals(stages, state, infer), columns)
    kept: list[Season] = []
    for _ in range(SEASONS_TRIED):
        if not seasons:
            break
        season = seasons[0]
        part = season.kernel(task.X, state.variance / 4)
        # The curve may have been following the season, so it starts afresh too.
        afresh = Sum(*plain, *Sum(state.kernel).parts[len(plain) :], part)
        found = _if_better(stages, state, [state.kernel + part, afresh], NEW_PART * margin + season.cost)
        if found is not None:
            state = _with_periods_fixed(found)
            kept.append(season)
            if len(kept) == MOST_SEASONS:
                break
            residuals = _residuals(stages, state, stages.evidence(state.kernel))
            seasons = likely_seasons(task, state.y, residuals, columns)
        seasons = [each for each in seasons if not any(map(each.repeats, [season, *kept]))]
    return state


def _with_patches(stages: Stages, state: State, infer: Inference, margin: float) -> State:
    """With a further Matérn that is short along the inputs in which the residuals are patchy, if they are."""
    X = stages.task.X
    curve = _curve(state.kernel)
    columns = curve.positions(X.shape[1])
    patches = missed_patches(_residuals(stages, state, infer), columns)
    if patches is None:
        return state
    cell = np.sqrt(12) / patches.bins  # in sds
    lengths = np.where(np.isin(columns, patches.columns), cell, np.sqrt(len(columns)))
    variance = float(np.median(state.noise.variances)) / 2
    part = Matern(1.5, lengths, variance, columns=curve.columns, units=comparable_units(X[:, columns]))
    return _if_better(stages, state, [state.kernel + part], NEW_PART * margin) or state


def _best_smoothness(stages: Stages, first: State, infer: Inference, margin: float) -> State:
    best = first
    # In many dimensions, blocks can't see the finest scale, at which the squared exponential goes badly wrong.
    smoother = SMOOTHER if stages.is_dense(FINE) or stages.task.X.shape[1] <= 3 else SMOOTHER[:1]
    for ladder in (smoother, ROUGHER):
        last = first
        for nu in ladder:
            found = stages.climb(replace(last, kernel=with_smoothness(last.kernel, nu)), infer=infer)
            if found.value > best.value + margin:
                best = found
            if found.value < last.value + margin / 2:
                break
            last = found
        if best is not first or found.value > first.value - margin:  # then the other direction leads downhill
            break
    return best


def _with_second_scale(state: State, X: Array) -> State | None:
    """A start with a second, longer Matérn, if the first is short enough to leave room for one."""
    first = _curve(state.kernel)
    extent = np.linalg.norm(column_spread(X[:, first.positions(X.shape[1])]) / first.lengths)
    if extent < ROOM_FOR_TWO:
        return None
    second = Matern(0.5, extent**0.75, state.variance / 2, columns=first.columns, units=first.lengths)
    return replace(state, kernel=state.kernel + second)


def _without_idle_effects(stages: Stages, state: State) -> tuple[Stages, State]:
    """With many rows, a random effect keeps a row's neighbours to a few levels. One that explains little must go."""
    task = stages.task
    least = IDLE * np.median(state.noise.variances)
    parts = Sum(state.kernel).parts
    idle = [isinstance(part, Categorical) and part.variance < least for part in parts]
    if stages.is_dense(FINE) or not any(idle):
        return stages, state
    kept = [part for part, is_idle in zip(Sum(task.kernel).parts, idle) if not is_idle]
    stages = Stages(replace(task, kernel=Sum(*kept)))
    return stages, stages.explore(state.noise, state.y, state.variance)


def choose_form(stages: Stages, state: State) -> State:
    """The default kernel in whichever form is clearly best. A kernel that was given stays as it is."""
    if not (stages.task.free_kernel and stages.task.optimize):
        return state
    if not isinstance(next(state.kernel.leaves()), Stationary):  # every input is a category's code
        return stages.climb(state)
    stages, state = _without_idle_effects(stages, state)
    infer = stages.evidence(state.kernel)
    margin = CLEARLY_BETTER * max(1, len(state.y) / SAMPLED_ROWS)
    middle = stages.climb(state, infer=infer)
    seasonal = _with_seasons(stages, middle, infer, margin)
    if seasonal is not middle:
        infer = stages.evidence(seasonal.kernel)
        middle = stages.climb(seasonal, infer=infer)
    best = _best_smoothness(stages, middle, infer, margin)
    # Each further part is paid for again in every cell of every prediction, so there it has to gain far more.
    price = PART_PRICE * len(state.y) if len(state.y) > 2 * NEIGHBOURS[-1] else margin
    # A rough kernel may be standing in for two scales, so it gives way to the smoother one here.
    start = _with_second_scale(best, stages.task.X) or _with_second_scale(middle, stages.task.X)
    if start is not None:
        found = stages.climb(start, infer=infer)
        best = found if found.value > best.value + margin + price else best
    return _with_patches(stages, _with_plane(stages, best, infer, price), infer, margin)


def _with_plane(stages: Stages, best: State, infer: Inference, margin: float) -> State:
    leaves = list(best.kernel.leaves())
    if any(isinstance(leaf, Linear | Constant) for leaf in leaves):  # a classifier's constant is there to level off
        return best
    plane = Linear(columns=leaves[0].columns, units="sd").initialised(stages.task.X, best.variance / 2)
    with_plane = best.kernel + plane
    without, with_it = (
        infer(kernel, best.noise, stages.task.X, best.y).log_evidence for kernel in (best.kernel, with_plane)
    )
    return replace(best, kernel=with_plane) if with_it > without + margin else best
