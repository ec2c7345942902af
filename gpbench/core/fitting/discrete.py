"""Whole-number targets: whether they are counts, ordered levels, or measurements that were rounded.

Every model is scored on one footing: the probability that it gives each target's unit bin, from the other rows.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from gpbench.core.fitting.continuous import Draft
from gpbench.core.fitting.iterated import Turn, finish_iterated, first_turn, settled
from gpbench.core.fitting.stages import Stages, State
from gpbench.core.fitting.task import Fit
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import NegativeBinomial, Ordinal, Poisson, RegressionLikelihood
from gpbench.core.likelihoods.base import Rows
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import tamed

FEWEST_REPEATS = 5  # rows with a value that an earlier row had. With fewer, nothing shows that values are discrete
MOST_LEVELS = 11  # as in a rating from 0 to 10
LARGEST_COUNT = 100  # for the median of those above 0. Beyond it, a count is as good as continuous
LEAST_SCATTER = 0.5  # of Poisson's variance, which no count model can go below
PARAMETER_COST = 1.0  # nats, as in Akaike's criterion, since held-out rows still helped to fit the likelihood
TIE = 2.0  # nats, within which a handful of values are better described as such than as a continuum
SURPRISE = 1e-6  # about the probability that a model leaves for a value that it has ruled out


class _Candidate(NamedTuple):
    stages: Stages
    turn: Turn

    @property
    def score(self) -> float:
        """The targets' held-out log probability, less the cost of the likelihood's parameters."""
        y = self.stages.task.y
        likelihood = self.turn.likelihood
        values = likelihood.tilted(y, *self.turn.cavities).value
        parameters = 1 + len(likelihood.theta)  # with the baseline
        if isinstance(likelihood, Ordinal):
            parameters = len(likelihood.cut_points)
            levels, counts = np.unique(y, return_counts=True)
            values[np.isin(y, levels[counts == 1])] = np.log(SURPRISE)  # without its only row, a level is unknown
        return float(values.sum() - PARAMETER_COST * parameters)


def _continuous_score(draft: Draft) -> float:
    y = draft.stages.task.y
    predictive = draft.likelihood.predictive(*draft.cavities)
    bins = predictive.cdf(y + 0.5) - predictive.cdf(y - 0.5)
    parameters = 3 if draft.warp.bend else 2  # with the centre and the noise
    return float(np.log(bins.clip(min=SURPRISE)).sum() - draft.shape.cost - PARAMETER_COST * parameters)


def _may_be_counts(y: Array, draft: Draft) -> bool:
    if y.min() < 0 or np.median(y[y > 0]) > LARGEST_COUNT:
        return False
    errors = y - draft.warp.inverse(draft.cavities.mean)
    return bool(np.mean(errors**2) > LEAST_SCATTER * y.mean())


def _magnified(kernel: Kernel, factor: float) -> Kernel:
    """The kernel with this factor on every variance."""
    is_variance = np.isin([name for leaf in kernel.leaves() for name in leaf.theta_names()], ("variance", "bias"))
    return kernel.with_theta(kernel.theta + np.where(is_variance, np.log(factor), 0.0))


def _begun(stages: Stages, likelihood: RegressionLikelihood, start: State) -> _Candidate:
    """A first turn under this likelihood, from the kernel that another model found."""
    y = stages.task.y
    likelihood, _ = likelihood.centred(y)
    variance = likelihood.latent_variance(y)
    own = Stages(replace(stages.task, likelihood=likelihood, variance=variance))
    kernel = _magnified(start.kernel, variance / start.variance)
    return _Candidate(own, first_turn(own, replace(start, kernel=kernel), likelihood.initialised(variance, 0.3)))


def _drafted(stages: Stages, likelihood: RegressionLikelihood, start: State) -> _Candidate:
    own, turn = _begun(stages, likelihood, start)
    return _Candidate(own, settled(own, turn))


def _as_counts(stages: Stages, start: State, largest: float) -> _Candidate:
    """The wider model is fitted first, since a Poisson's kernel would bend itself to explain any extra scatter."""
    scattered = _drafted(stages, NegativeBinomial(straight_above=largest), start)
    plain = _begun(stages, Poisson(straight_above=largest), scattered.turn.state)
    return plain if plain.score >= scattered.score else scattered


def _some(stages: Stages, rows: Rows) -> Stages:
    return Stages(replace(stages.task, X=stages.task.X[rows], y=stages.task.y[rows]))


def _on_rows(draft: Draft, rows: Array) -> Draft:
    """The draft with some of its rows, each predicted from the rest of those alone."""
    state = replace(draft.state, y=draft.state.y[rows], noise=draft.state.noise.at(rows))
    return replace(draft, stages=_some(draft.stages, rows), state=state, shape=draft.shape.at(rows)).with_cavities()


def _mended(draft: Draft) -> Array:
    """The targets, with each mistake that is far outside the others' range replaced by the likeliest of theirs."""
    y = draft.stages.task.y
    slips = np.intersect1d(draft.mistakes, np.flatnonzero(tamed(y) != y))
    levels = np.unique(np.delete(y, slips))
    expected = draft.warp.inverse(draft.cavities.mean[slips])
    mended = y.copy()
    mended[slips] = levels[np.abs(levels - expected[:, None]).argmin(axis=1)]
    return mended


def _candidates(draft: Draft, mended: Array, rows: Rows) -> Iterator[tuple[Array, _Candidate]]:
    """Each model that could suit the target, fitted to these rows, with the targets that it takes for all rows.

    What looks like a slip may be a count's long tail, so counts are tried with and without mending.
    """
    task = draft.stages.task

    def working(y: Array) -> Stages:
        return _some(Stages(replace(task, y=y)), rows)

    for y in [mended] if np.array_equal(mended, task.y) else [mended, task.y]:
        if _may_be_counts(y, draft):
            yield y, _as_counts(working(y), draft.state, float(y.max()))
    if len(np.unique(mended)) <= MOST_LEVELS:
        yield mended, _drafted(working(mended), Ordinal(np.unique(mended)), draft.state)


def fit_discrete(draft: Draft) -> Fit | None:
    """A fit as counts or as ordered levels, if either predicts as well as the continuous draft does."""
    task = draft.stages.task
    levels = np.unique(task.y)
    if np.any(levels % 1) or len(task.y) - len(levels) < FEWEST_REPEATS:
        return None
    some = draft.stages.working_rows(draft.state.kernel)
    rows = slice(None) if some is None else some
    scored = [
        (candidate.score + np.log(SURPRISE) * np.sum(y[rows] != task.y[rows]), y, candidate)
        for y, candidate in _candidates(draft, _mended(draft), rows)
    ]
    if not scored:
        return None
    score, y, best = max(scored, key=lambda entry: entry[0])
    margin = TIE if len(np.unique(y)) <= MOST_LEVELS else 0.0
    if score + margin < _continuous_score(draft if some is None else _on_rows(draft, some)):
        return None
    if some is not None:
        found = cast(RegressionLikelihood, best.turn.likelihood)
        best = _drafted(Stages(replace(task, y=y)), found, best.turn.state)
    return finish_iterated(*best)._replace(outliers=np.flatnonzero(y != task.y))
