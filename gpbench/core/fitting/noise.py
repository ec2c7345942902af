"""The shape of the noise, from each row's prediction by the others: its tails, how it varies, and mistakes.

Everything here is on the modelled scale, where a row is its latent value plus a mixture of normals.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gpbench.core.fitting.pseudo import Cavities, PseudoTargets
from gpbench.core.kernels import Kernel, Linear, Matern
from gpbench.core.likelihoods import Gaussian, Probit, normal_log_density
from gpbench.core.likelihoods.base import Rows
from gpbench.core.likelihoods.distributions import student_log_density
from gpbench.core.likelihoods.flexible import NoiseField, tail_mixture
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.scales import tamed
from gpbench.core.variational.inducing import Inducing, choose_inducing

MISTAKE_CHANCE = 1e-4  # that a target has nothing to do with its inputs
FEWEST_TO_JUDGE = 10  # rows off the limits, without which there is nothing for a mistake to differ from
DEGREES = (None, 10.0, 5.0, 3.0, 2.0)
TAIL_COST = 2.0  # nats that heavy tails must gain
FIELD_COST = 2.0  # and that varying noise must, beyond its own complexity
FIELD_ROWS = 10_000
KNOTS = 32
FIELD_STEPS = 15
LONGEST_STEP = 1.5  # in a row's log variance
RESOLVED = 1e-3  # of a cavity's variance
NEGLIGIBLE = 1e4  # a mistake's noise variance, in the target's variances


class Observed(NamedTuple):
    """Targets on the modelled scale. A `side` of -1 or 1 says that the true value lies at or beyond its target."""

    z: Array
    side: Array
    as_mistakes: Array  # each one's log density if it is a mistake, times the chance of that

    @classmethod
    def of(cls, z: Array, side: Array, mistakes: bool) -> "Observed":
        """A mistake can be anything, so it has Cauchy's distribution over the targets' range."""
        mistakes = mistakes and np.sum(side == 0) >= FEWEST_TO_JUDGE
        anywhere = student_log_density(z - np.median(z), 1.0, tamed(z).var() or 1.0)
        return cls(z, side, np.where(mistakes & (side == 0), np.log(MISTAKE_CHANCE) + anywhere, -np.inf))

    def at(self, rows: Rows) -> "Observed":
        """Some of the rows."""
        return Observed(self.z[rows], self.side[rows], self.as_mistakes[rows])


class Terms(NamedTuple):
    """Each row's log density given the others, and what follows from it."""

    value: Array
    trust: Array  # the probability that it is no mistake
    slope: Array  # in the cavity's mean, if it is none
    precision: Array  # with which it pulls on that mean: the slope over the residual, or a limit's curvature
    score: Array  # the slope in the log of its noise variance
    information: Array  # Fisher's, for that logarithm


def terms(observed: Observed, cavities: Cavities, noise: Array, degrees: float | None) -> Terms:
    """For rows whose noise has these squared scales, and these tails."""
    weights, factors = tail_mixture(degrees)
    noises = noise * factors[:, None]
    totals = cavities.variance + noises
    residual = observed.z - cavities.mean
    values = normal_log_density(residual, 0.0, totals)
    slopes = residual / totals
    curvatures = 1 / totals
    limited = np.flatnonzero(observed.side)
    if len(limited):
        sds = np.sqrt(totals[:, limited])
        beyond = Probit().expand(observed.side[limited] > 0, -residual[limited] / sds)
        values[:, limited] = beyond.value
        slopes[:, limited] = beyond.slope / sds
        curvatures[:, limited] = beyond.curvature / sds**2
    highest = values.max(axis=0)
    shares = weights[:, None] * np.exp(values - highest)
    mass = shares.sum(axis=0)
    shares /= mass
    genuine = highest + np.log(mass)
    value = np.logaddexp(genuine, observed.as_mistakes)
    trust = np.exp(genuine - value)
    score = 0.5 * np.sum(shares * noises * (slopes**2 - curvatures), axis=0)  # the heat equation
    efficiency = 1.0 if degrees is None else degrees / (degrees + 3)
    information = 0.5 * efficiency * (noise / (cavities.variance + noise)) ** 2
    information[limited] *= -np.expm1(genuine[limited])  # a row that is sure to be on its limit says nothing
    precision = np.sum(shares * curvatures, axis=0)
    return Terms(value, trust, np.sum(shares * slopes, axis=0), precision, trust * score, information)


@dataclass(frozen=True, eq=False)
class NoiseShape:
    """The squared scale of a usual row's noise, each training row's factor on that, and the tails."""

    scale: float
    relative: Array | float = 1.0
    degrees: float | None = None
    field: NoiseField | None = None
    cost: float = 0.0  # nats, for its complexity

    def terms(self, observed: Observed, cavities: Cavities) -> Terms:
        """Each training row's."""
        return terms(observed, cavities, self.scale * self.relative * np.ones(len(observed.z)), self.degrees)

    def at(self, rows: Rows) -> "NoiseShape":
        """For some of the training rows."""
        return replace(self, relative=self.relative[rows]) if isinstance(self.relative, np.ndarray) else self

    def as_normal(self, observed: Observed, cavities: Cavities, variance: float) -> PseudoTargets:
        """The targets and normal noises that pull each cavity's mean as far as the true rows do.

        A row in a tail keeps its target and gets more noise. A row on a limit gets EP's site. A mistake is left out.
        """
        found = self.terms(observed, cavities)
        own = self.scale * self.relative
        total = 1 / np.maximum(found.precision, 1 / (NEGLIGIBLE * variance + cavities.variance))
        noise = np.maximum(total - cavities.variance, 1e-3 * own)
        mistaken = found.trust < 0.5
        limited = observed.side != 0
        y = np.select([mistaken, limited], [cavities.mean, cavities.mean + found.slope * total], observed.z)
        learned = np.where(limited, np.minimum(own, noise), noise)
        known = np.where(mistaken, NEGLIGIBLE * variance, noise - learned)
        return PseudoTargets(y, Gaussian(self.scale, known, learned / self.scale))


class _Scored(NamedTuple):
    """A fit of log variances = start + featuresᵀ weights."""

    weights: Array
    value: float  # the held-out log density, less the complexity
    complexity: float


def _fisher_scoring(
    observed: Observed, cavities: Cavities, start: Array, degrees: float | None, groups: list[Array], steps: int
) -> _Scored:
    """A level, and weights on groups of features (M, n) whose prior variances follow the evidence (MacKay, 1992)."""
    features = np.vstack([np.ones(len(start)), *groups])
    group_of = np.repeat(np.arange(len(groups) + 1), [1, *map(len, groups)])
    variances = np.r_[4.0, np.full(len(groups), 0.3)]
    weights = np.zeros(len(features))
    for step in range(steps + 1):
        found = terms(observed, cavities, np.exp(start + dot(weights, features)), degrees)
        prior = variances[group_of]
        factor = cho_factor(dot(features * found.information, features.T) + np.diag(1 / prior), check_finite=False)
        covariance = cho_solve(factor, np.eye(len(prior)), check_finite=False)
        move = covariance @ (dot(features, found.score) - weights / prior)
        longest = np.abs(dot(move, features)).max()
        if step == steps or longest < 0.02:
            break
        weights = weights + move * min(1.0, LONGEST_STEP / longest)
        determined = np.bincount(group_of, 1 - covariance.diagonal() / prior)
        if step:
            variances[1:] = ((np.bincount(group_of, weights**2) + 1e-6) / (determined + 1e-3))[1:].clip(max=16)
    complexity = 0.5 * np.sum(weights**2 / prior + np.log(prior) + 2 * np.log(factor[0].diagonal()))
    return _Scored(weights, found.value.sum() - complexity, complexity)


def _with_best_tails(
    observed: Observed, cavities: Cavities, start: Array, choices: tuple[float | None, ...]
) -> tuple[float | None, float, float]:
    """The tails, the change in the log scale that goes with them, and their held-out log density less its costs."""
    best: tuple[float | None, float, float] = (None, 0.0, -np.inf)
    shift = 0.0
    last = -np.inf
    for degrees in choices:
        found = _fisher_scoring(observed, cavities, start + shift, degrees, [], 8)
        shift += found.weights[0]
        value = found.value + found.complexity
        score = value if degrees is None else value - TAIL_COST
        if score > best[2]:
            best = (degrees, shift, score)
        if value < last:
            break
        last = value
    return best


def recalibrated(shape: NoiseShape, observed: Observed, cavities: Cavities, tails: bool) -> NoiseShape:
    """The same field, with the scale and tails that suit other cavities, of rows whose factors the shape holds."""
    start = np.log(shape.scale * shape.relative * np.ones(len(observed.z)))
    degrees, shift, _ = _with_best_tails(observed, cavities, start, DEGREES if tails else DEGREES[:1])
    return replace(shape, scale=shape.scale * np.exp(shift), degrees=degrees)


def _field_kernels(inputs: Array, relevance: Array) -> list[Kernel]:
    """Smooth in the function's mean, linear in the inputs, and smooth in them at two scales."""
    own = list(range(inputs.shape[1] - 1))
    in_units = Matern(2.5, ard=True, columns=own, units="sd").initialised(inputs, 1.0)
    lengths = np.sqrt(np.sum(relevance**2)) / relevance
    return [
        Matern(2.5, 2.0, 1.0, columns=[len(own)], units="sd").initialised(inputs, 1.0),
        Linear(bias=0.0, columns=own, units="sd").initialised(inputs, 1.0),
        in_units.replace(lengthscale=1.5 * lengths),
        in_units.replace(lengthscale=0.4 * lengths),
    ]


def _varying(
    observed: Observed, cavities: Cavities, inputs: Array, relevance: Array, start: float, degrees: float | None
) -> tuple[NoiseField, float, float]:
    """The field, the log scale that goes with it, and its complexity."""
    kernels = _field_kernels(inputs, relevance)
    Z = choose_inducing(kernels[0] + kernels[-1], inputs, KNOTS, np.random.default_rng(0))
    maps = [Inducing(kernel, Z, jitter=1e-6) for kernel in kernels]
    groups = [each.project(inputs) for each in maps]
    found = _fisher_scoring(observed, cavities, np.full(len(inputs), start), degrees, groups, FIELD_STEPS)
    own = found.weights[1:].reshape(len(maps), -1)
    values = dot(own.ravel(), np.vstack(groups))
    weights = np.array([part @ each.whitener for part, each in zip(own, maps)])
    field = NoiseField(kernels, Z, weights, inputs.min(axis=0), inputs.max(axis=0), values.min(), values.max())
    return field, start + found.weights[0], found.complexity


def fit_noise(
    observed: Observed, cavities: Cavities, X: Array, relevance: Array, last: NoiseShape, tails: bool, varying: bool
) -> NoiseShape:
    """The shape that predicts held-out rows best for its complexity. `relevance` weighs the inputs for the field."""
    rows = np.sort(np.random.default_rng(0).permutation(len(X))[:FIELD_ROWS])
    some = observed.at(rows)
    around = Cavities(cavities.mean[rows], cavities.variance[rows])
    choices = DEGREES if tails else DEGREES[:1]
    # A noise far below what the cavities can resolve would have no gradient by which to come back.
    start = max(np.log(last.scale) + np.mean(np.log(last.relative)), np.log(RESOLVED * np.median(around.variance)))
    degrees, shift, constant_score = _with_best_tails(some, around, np.full(len(rows), start), choices)
    constant = NoiseShape(np.exp(start + shift), degrees=degrees, cost=0.0 if degrees is None else TAIL_COST)
    if not varying or not np.ptp(X[rows], axis=0).any():
        return constant
    inputs = np.column_stack([tamed(column) for column in (*X[rows].T, around.mean)])
    robust = last.degrees or (10.0 if tails else None)
    field, level, complexity = _varying(some, around, inputs, relevance, start + shift, robust)
    values = field(X, cavities.mean)
    degrees, shift, score = _with_best_tails(some, around, level + values[rows], choices)
    if score - complexity - FIELD_COST <= constant_score:
        return constant
    shape = NoiseShape(np.exp(level + shift), np.exp(values), degrees, field, complexity + FIELD_COST)
    return shape if degrees is None else replace(shape, cost=shape.cost + TAIL_COST)
