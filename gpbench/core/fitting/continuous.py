"""Fitting a continuous target, whose scale, tails and noise the data may choose."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from gpbench.core.fitting.noise import FIELD_ROWS, NoiseShape, Observed, fit_noise, recalibrated
from gpbench.core.fitting.pseudo import Cavities, PseudoTargets
from gpbench.core.fitting.solvers import NEIGHBOURS, Dense, Neighbours, Solver, rows_of
from gpbench.core.fitting.stages import FINE, Stages, State
from gpbench.core.fitting.structure import choose_form, with_smoothness
from gpbench.core.fitting.task import Fit
from gpbench.core.fitting.warping import bent, best_bend, sides, straight
from gpbench.core.inference.ensemble import Ensemble
from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Kernel, Periodic, Stationary
from gpbench.core.likelihoods import Gaussian, normal_log_density
from gpbench.core.likelihoods.flexible import Flexible
from gpbench.core.likelihoods.transforms import Warp
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import comparable_units

ROUNDS = 2
LIMITED_ROUNDS = 4  # for each of those, if most rows are on a limit, since their sites settle slowly
DECISIVE = 0.1  # nats a row: a bend that gains less may only be standing in for noise that varies
LIKELY_NEGATIVES = 0.1  # among the training rows. Since there were none, the target is then taken to be positive
MOST_STRAYS = 0.005
SWAYING = 0.2  # of the squared errors


class Freedoms(NamedTuple):
    """What the data may choose."""

    bend: bool = False
    limits: bool = False
    tails: bool = False  # and mistakes
    varying: bool = False
    logarithm: bool = False  # in place of a choice of bend
    discrete: bool = False  # counts or ordered levels, in place of all the above


def fit_normal(stages: Stages, noise: Gaussian) -> Fit:
    """The task's targets as they are, with normal noise."""
    state = choose_form(stages, stages.explore(noise, stages.task.y, stages.task.variance))
    return _finish_normal(stages, state)


def _finish_normal(stages: Stages, state: State) -> Fit:
    state = stages.climb(state, FINE)
    solver = stages.solver(state, lambda rows, mean, variance: normal_log_density(state.y[rows], mean, variance).mean())
    posterior = _posterior(stages, state, solver)
    return Fit(posterior, _likeliest_noise(posterior, state), state.convergence, solver.method)


def _posterior(stages: Stages, state: State, solver: Solver) -> Posterior:
    smoothest = with_smoothness(state.kernel, np.inf) if stages.task.free_kernel else state.kernel
    return stages.posterior(state, solver, smoothest)


def _likeliest_noise(posterior: Posterior, state: State) -> Gaussian:
    return cast(Gaussian, posterior.likelihoods[0]) if isinstance(posterior, Ensemble) else state.noise


def _relevance(kernel: Kernel, X: Array) -> Array:
    """How much the noise field attends to each input: most to those that matter to the function."""
    relevance = np.zeros(X.shape[1])
    units = comparable_units(X[:: len(X) // 2000 + 1])
    for leaf in kernel.leaves():
        if isinstance(leaf, Stationary) and not isinstance(leaf, Periodic):
            columns = leaf.positions(X.shape[1])
            relevance[columns] += units[columns] / leaf.lengths
    relevance = np.sqrt(relevance / (relevance.max() or 1.0)).clip(min=0.1)
    return np.where(np.ptp(X, axis=0) > 0, relevance, 1e-9)


@dataclass(frozen=True, eq=False)
class Draft:
    """A fit on one scale, in the course of taking turns between the kernel and the noise."""

    stages: Stages
    freedoms: Freedoms
    warp: Warp
    state: State  # whose targets and noise stand in for the true ones
    shape: NoiseShape
    cavities: Cavities

    @cached_property
    def observed(self) -> Observed:
        """The targets on this scale."""
        y = self.stages.task.y
        return Observed.of(self.warp.forward(y), sides(self.warp, y), self.freedoms.tails)

    @property
    def log_jacobian(self) -> float:
        """What turns a density of the modelled values into one of the targets."""
        y = self.stages.task.y
        free = y[sides(self.warp, y) == 0]
        return float(self.warp.log_slope(free.clip(self.warp.low, self.warp.high)).sum())

    @property
    def score(self) -> float:
        """The targets' held-out log density, less the cost of the noise's shape."""
        return self.shape.terms(self.observed, self.cavities).value.sum() + self.log_jacobian - self.shape.cost

    @cached_property
    def mistakes(self) -> Array:
        """The rows that are left out."""
        return np.flatnonzero(self.shape.terms(self.observed, self.cavities).trust < 0.5)

    @property
    def is_swayed(self) -> bool:
        """Whether the mistakes are large enough to have bent the choices that were made with them."""
        squares = (self.observed.z - self.cavities.mean) ** 2
        return bool(squares[self.mistakes].sum() > SWAYING * squares.sum())

    @property
    def is_mostly_limited(self) -> bool:
        """Whether most rows are on a limit. There, less noise and a mean further beyond it look alike."""
        return bool(np.mean(self.observed.side != 0) > 0.5)

    @property
    def is_normal(self) -> bool:
        """Whether the noise turned out to be the textbook's."""
        plain = self.shape.field is None and self.shape.degrees is None
        return plain and not (self.warp.floor or self.warp.ceiling or len(self.mistakes))

    @property
    def likelihood(self) -> Flexible:
        """Of the training rows."""
        shape = self.shape
        return Flexible(shape.scale, self.warp, shape.degrees, shape.field).with_relative_noise(shape.relative)

    def with_cavities(self) -> "Draft":
        """Predict each row from the others. One that they say nothing about is taken at its word."""
        state = self.state
        mean, variance = PseudoTargets(state.y, state.noise).cavities(self.stages.quick_solver(state.kernel))
        alone = variance > 1e6 * state.variance
        cavities = Cavities(np.where(alone, state.y, mean), np.where(alone, state.variance, variance))
        return replace(self, cavities=cavities)

    def with_noise_fitted(self) -> "Draft":
        """Shape the noise to the cavities, and restate the rows as normal ones."""
        X = self.stages.task.X
        observed = self.observed
        last = replace(self.shape, scale=self.state.noise.noise_variance)
        relevance = _relevance(self.state.kernel, X)
        freedoms = Freedoms() if self.is_mostly_limited else self.freedoms
        shape = fit_noise(observed, self.cavities, X, relevance, last, freedoms.tails, freedoms.varying)
        least = Gaussian.SPAN["noise_variance"][0] * self.state.variance
        if np.max(shape.scale * shape.relative) < 10 * least:  # a noise that isn't there has no shape
            shape = NoiseShape(least)
        draft = replace(self, shape=shape)
        if draft.is_normal:  # the evidence knows a constant noise better than held-out rows do
            return replace(draft, state=replace(self.state, y=observed.z, noise=Gaussian(last.scale)))
        y, noise = shape.as_normal(observed, self.cavities, self.state.variance)
        return replace(draft, state=replace(self.state, y=y, noise=noise))

    def refined(self, rounds: int) -> "Draft":
        """Take turns between the noise and the kernel."""
        draft = self
        for _ in range(rounds * LIMITED_ROUNDS if self.is_mostly_limited else rounds):
            before = draft.state
            draft = draft.with_cavities().with_noise_fitted()
            if draft.is_normal and before.noise.relative is None and np.array_equal(before.y, draft.state.y):
                break
            draft = replace(draft, state=self.stages.climb(draft.state))
        return draft


def _on_scale(stages: Stages, state: State, warp: Warp, y: Array) -> State:
    """The state climbed again, for the tamed targets on another scale."""
    z = warp.forward(y.clip(warp.low, warp.high))
    return stages.climb(replace(state, y=z, variance=stages.latent_variance(z - z.mean())))


def _first_scale(freedoms: Freedoms, y: Array) -> Warp:
    warp = straight(y, freedoms.limits)
    return bent(warp, 0.0, y) if freedoms.logarithm else warp


def _opening(stages: Stages, freedoms: Freedoms, y: Array) -> State:
    """The kernel for the tamed targets, under normal noise."""
    warp = _first_scale(freedoms, y)
    z = warp.forward(y.clip(warp.low, warp.high))
    return choose_form(stages, stages.explore(Gaussian(), z, stages.latent_variance(z - z.mean())))


def _best_draft(stages: Stages, freedoms: Freedoms, y: Array, opening: State) -> Draft:
    """The scale is chosen on `y`, which may have been cleaned, and the noise on the task's own targets."""
    warp = _first_scale(freedoms, y)
    starts = [(warp, replace(opening, y=warp.forward(y.clip(warp.low, warp.high))))]
    if freedoms.bend:
        other, gain = best_bend(stages, starts[0][1], warp, y)
        if gain > 0:
            state = _on_scale(stages, starts[0][1], other, y)
            better, gain = best_bend(stages, state, warp, y)
            starts.append((better, state if better == other else _on_scale(stages, state, better, y)))
        if gain > DECISIVE * len(y) and not (warp.floor or warp.ceiling):
            del starts[0]
    nothing = Cavities(np.empty(0), np.empty(0))
    drafts = [Draft(stages, freedoms, warp, state, NoiseShape(1.0), nothing).refined(ROUNDS) for warp, state in starts]
    return drafts[-1] if drafts[0].is_normal and drafts[-1].is_normal else max(drafts, key=lambda draft: draft.score)


def draft_continuous(stages: Stages, freedoms: Freedoms) -> Draft:
    """The scale, the noise and the kernel's form that suit the task's targets.

    If wild targets were large enough to sway those choices, they are made again without them.
    """
    task = stages.task
    opening = _opening(stages, freedoms, task.y)
    rows = stages.working_rows(opening.kernel)
    if rows is not None:
        working = Stages(replace(task, X=task.X[rows], y=task.y[rows]))
        return _extended(_best_draft(working, freedoms, task.y[rows], opening), stages)
    draft = _best_draft(stages, freedoms, task.y, opening)
    if not draft.is_swayed:
        return draft
    cleaned = task.y.copy()
    cleaned[draft.mistakes] = draft.warp.inverse(draft.cavities.mean[draft.mistakes])
    return _best_draft(stages, freedoms, cleaned, _opening(stages, freedoms, cleaned))


def _extended(draft: Draft, stages: Stages) -> Draft:
    """A draft that was made on some rows, carried over to all of them."""
    y = stages.task.y
    warp = straight(y, draft.freedoms.limits)
    if draft.warp.bend:  # the asymptote keeps its clearance, unless it is the logarithm's
        asymptote = draft.warp.centre - 1 / draft.warp.bend
        outward = warp.low - draft.warp.low if draft.warp.bend > 0 else warp.high - draft.warp.high
        is_logarithm = abs(asymptote) < 1e-9 * abs(draft.warp.centre) and warp.low > 0
        warp = bent(warp, 0.0 if is_logarithm else asymptote + outward, y)
    z = warp.forward(y.clip(warp.low, warp.high))
    state = replace(draft.state, y=z, noise=Gaussian(draft.state.noise.noise_variance))
    whole = replace(draft, stages=stages, warp=warp, state=state, shape=NoiseShape(1.0, degrees=draft.shape.degrees))
    whole = whole.refined(1)
    return whole.refined(ROUNDS) if whole.is_swayed else whole


def _kept_positive(draft: Draft) -> Warp:
    """The warp, kept from going below 0 if the model expects negative targets where there were none."""
    warp = draft.warp
    y = draft.stages.task.y
    if warp.floor or warp.positive or not draft.freedoms.bend or not 0 <= warp.low <= y.min():
        return warp
    negatives = draft.likelihood.predictive(*draft.cavities).cdf(0.0)[y > 0].sum()
    if negatives < LIKELY_NEGATIVES and warp.bend <= 0:
        return warp
    return replace(warp, positive=True) if warp.low > 0 else replace(warp, floor=True)


def finish_continuous(draft: Draft) -> Fit:
    """Polish the kernel, condition on all rows, and integrate if that is worthwhile."""
    stages = draft.stages
    draft = replace(draft, state=stages.climb(draft.state, FINE))
    if not draft.is_normal and len(draft.state.y) <= FIELD_ROWS:
        draft = draft.with_cavities().with_noise_fitted()
    draft = replace(draft, warp=_kept_positive(draft))
    state = draft.state
    observed = draft.observed
    noises = np.broadcast_to(state.noise.variances, len(state.y))
    shape = replace(draft.shape, scale=state.noise.noise_variance)

    def score(rows: Array, mean: Array, variance: Array) -> float:
        cavities = Cavities(mean, (variance - noises[rows]).clip(min=0))
        return shape.at(rows).terms(observed.at(rows), cavities).value.mean()

    solver = stages.solver(state, score)
    posterior = _posterior(stages, state, solver)
    likeliest = _likeliest_noise(posterior, state)
    warp = draft.warp
    mistakes = draft.mistakes
    if draft.is_normal and not (warp.bend or warp.positive):
        return Fit(posterior, likeliest, state.convergence, solver.method, offset=warp.centre)

    stand_ins = normal_log_density(state.y, draft.cavities.mean, draft.cavities.variance + noises)
    gap = np.sum(shape.terms(observed, draft.cavities).value - stand_ins)
    posterior = replace(posterior, log_evidence=posterior.log_evidence + gap + draft.log_jacobian)
    if not isinstance(solver, Dense):  # it knows the function better than the quick solver did, so the noise shows more
        probes = Neighbours(state.kernel, solver.X, None, NEIGHBOURS[0]).probes(stages.task.rng())
        rows = rows_of(probes)
        mean, variance = solver.held_out(state.y, state.noise, probes)
        cavities = Cavities(mean, (variance - noises[rows]).clip(min=0))
        local = recalibrated(shape.at(rows), observed.at(rows), cavities, draft.freedoms.tails)
        shape = replace(local, relative=shape.relative)
    some = slice(None, None, len(noises) // FIELD_ROWS + 1)
    average = float(np.mean(replace(draft, shape=shape.at(some)).likelihood.variance(draft.cavities.mean[some])))
    strays = min(max(len(mistakes) - 1, 0) / len(noises), MOST_STRAYS)  # one slip is no habit

    def flexible(noise: Gaussian) -> Flexible:
        factor = noise.noise_variance / state.noise.noise_variance
        return Flexible(factor * shape.scale, warp, shape.degrees, shape.field, strays, factor * average)

    if isinstance(posterior, Ensemble):
        posterior = replace(posterior, likelihoods=[flexible(cast(Gaussian, noise)) for noise in posterior.likelihoods])
    return Fit(posterior, flexible(likeliest), state.convergence, solver.method, outliers=mistakes)
