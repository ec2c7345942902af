"""Whole-number targets: whether they are counts, ordered levels, or measurements that were rounded.

Every model is scored on one footing: the probability that it gives each target's unit bin, from the other rows.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from gpbench.core.fitting.continuous import Draft
from gpbench.core.fitting.iterated import Turn, finish_iterated, first_turn, settled
from gpbench.core.fitting.stages import Stages, State
from gpbench.core.fitting.task import Fit
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import NegativeBinomial, Ordinal, Poisson, RegressionLikelihood
from gpbench.core.numerics.linalg import Array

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


def _may_be_counts(draft: Draft) -> bool:
    y = draft.stages.task.y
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


def _as_counts(draft: Draft, largest: float) -> _Candidate:
    """The wider model is fitted first, since a Poisson's kernel would bend itself to explain any extra scatter."""
    scattered = _drafted(draft.stages, NegativeBinomial(straight_above=largest), draft.state)
    plain = _begun(draft.stages, Poisson(straight_above=largest), scattered.turn.state)
    return plain if plain.score >= scattered.score else scattered


def _on_rows(draft: Draft, rows: Array) -> Draft:
    """The draft with some of its rows, each predicted from the rest of those alone."""
    task = draft.stages.task
    stages = Stages(replace(task, X=task.X[rows], y=task.y[rows]))
    state = replace(draft.state, y=draft.state.y[rows], noise=draft.state.noise.at(rows))
    return replace(draft, stages=stages, state=state, shape=draft.shape.at(rows)).with_cavities()


def fit_discrete(draft: Draft) -> Fit | None:
    """A fit as counts or as ordered levels, if either predicts as well as the continuous draft does."""
    stages = draft.stages
    y = stages.task.y
    levels = np.unique(y)
    if np.any(levels % 1) or len(y) - len(levels) < FEWEST_REPEATS:
        return None
    may_be_counts = _may_be_counts(draft)
    may_be_levels = len(levels) <= MOST_LEVELS
    if not (may_be_counts or may_be_levels):
        return None
    rows = stages.working_rows(draft.state.kernel)
    working = draft if rows is None else _on_rows(draft, rows)
    candidates = []
    if may_be_counts:
        candidates.append(_as_counts(working, float(y.max())))
    if may_be_levels:
        candidates.append(_drafted(working.stages, Ordinal(), working.state))
    best = max(candidates, key=lambda candidate: candidate.score)
    margin = TIE if may_be_levels else 0.0
    if best.score < _continuous_score(working) - margin:
        return None
    if rows is not None:
        found = cast(RegressionLikelihood, best.turn.likelihood)
        best = _drafted(stages, Ordinal() if isinstance(found, Ordinal) else found, best.turn.state)
    return finish_iterated(*best)
