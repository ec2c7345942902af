"""What "auto" does with three or more classes: a few models are drafted, and held-out labels choose among them.

A regression of the classes' indicators is cheap at any size. EP under the multinomial probit needs a factorisation for
each class, and is tried where rows are few. Classes that are numbers may be levels of one latent function.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.indicators import Regression, fit_weights, regress
from gpbench.core.fitting.iterated import draft_iterated, finish_iterated
from gpbench.core.fitting.objective import Objective, WarmStarted
from gpbench.core.fitting.priors import default_prior
from gpbench.core.fitting.pseudo import Cavities, tune_likelihood
from gpbench.core.fitting.search import Search
from gpbench.core.fitting.stages import PATIENCE, Stages
from gpbench.core.fitting.task import Fit, Task, some_rows
from gpbench.core.inference.classes import ClassSites, class_ep
from gpbench.core.kernels import Elementary, Kernel, Stationary
from gpbench.core.likelihoods import Ordinal, Sites
from gpbench.core.likelihoods.multinomial import MultinomialProbit
from gpbench.core.likelihoods.ordinal import MOST_LEVELS
from gpbench.core.numerics.linalg import Array

CHOOSING_ROWS = 1500
MOST_EP_WORK = 6e8  # the classes times the cube of the rows
EP_VARIANCE = 8.0  # the latent functions' rough size
EP_TOLERANCE = 1e-3  # nats a row
SEARCH_SLACK = 3e4
FINAL_SLACK = 1e3
POWER_SD = 0.5


class Draft(NamedTuple):
    """Each label's log probability when it was held out, and the way to finish the model for the whole task."""

    held_out: Array
    finish: Callable[[Task], Fit]


def beats(challenger: Array, holder: Array, errors: float) -> bool:
    """Whether one model's held-out log probabilities are higher than another's by this many standard errors."""
    gains = challenger - holder
    return bool(gains.sum() > errors * gains.std() * np.sqrt(len(gains)))


def _with_one_lengthscale(kernel: Kernel, X: Array) -> Kernel:
    """Distances count ranges, since an input that is seldom used has a tiny sd and would swamp the others."""

    def shared(leaf: Elementary) -> Kernel:
        if not isinstance(leaf, Stationary):
            return leaf
        ranges = np.ptp(X[:, leaf.positions(X.shape[1])], axis=0)
        return leaf.replace(ard=False, units=np.where(ranges > 0, ranges, 1.0))

    return kernel.map_leaves(shared)


def _regression_draft(task: Task, regression: Regression) -> Draft:
    def finish(whole: Task) -> Fit:
        if len(whole.y) == len(task.y):
            return regression.fit()
        return regress(replace(whole, kernel=regression.solver.kernel)).fit()

    return Draft(regression.held_out, finish)


def _ep_draft(task: Task, regression: Regression) -> Draft:
    """EP's search starts from the regression's kernel, but for its variances, which are on another scale."""
    counts = np.bincount(task.y).tolist()
    likelihood = MultinomialProbit(counts)
    kernel = task.kernel.initialised(task.X, EP_VARIANCE)
    names = [name for leaf in kernel.leaves() for name in leaf.theta_names()]
    start = np.where(np.isin(names, ["variance", "bias"]), kernel.theta, regression.solver.kernel.theta)

    def roughly(
        kernel: Kernel, link: MultinomialProbit, X: Array, y: Array, sites: Sites | None, _: float
    ) -> ClassSites:
        return class_ep(kernel, link, X, y, sites, SEARCH_SLACK)

    infer = WarmStarted(roughly)
    prior = default_prior(kernel, likelihood, task.X, EP_VARIANCE)
    objective = Objective(infer, kernel, likelihood, task.X, task.y, EP_VARIANCE, prior)
    best = Search(objective, EP_TOLERANCE, PATIENCE, checked=False).climb(start)
    fitted = class_ep(kernel.with_theta(best.theta), likelihood, task.X, task.y, infer.sites, FINAL_SLACK)
    plain = likelihood.log_averages(*fitted.cavities)

    def held_out(power: Array) -> Array:
        return MultinomialProbit(counts, *power).calibrated(plain)[np.arange(len(plain)), task.y]

    power = fit_weights(held_out, np.ones(1), POWER_SD)
    fit = Fit(fitted.compact(), MultinomialProbit(counts, *power), best.convergence, "ep")
    return Draft(held_out(power), lambda _: fit)


def _as_levels(task: Task) -> Stages:
    y = task.y.astype(float)
    return Stages(replace(task, likelihood=Ordinal().for_targets(y), y=y, variance=1.0))


def _may_be_ordered(task: Task, regression: Regression, to_beat: Array) -> bool:
    """Whether levels of one score would do better, even with the regression's outputs for a score, which is cheap."""
    levels = _as_levels(task).task
    likelihood = levels.likelihood.initialised(1.0, 0.3)
    score = regression.outputs @ likelihood.locate(np.unique(levels.y))
    cavities = Cavities(score, np.zeros(len(score)))
    held_out = tune_likelihood(likelihood, levels.y, cavities, 1.0).tilted(levels.y, *cavities).value
    return beats(held_out, to_beat, 0.0)


def _ordered_draft(task: Task) -> Draft:
    stages = _as_levels(task)
    turn = draft_iterated(stages)

    def finish(whole: Task) -> Fit:
        if len(whole.y) == len(task.y):
            return finish_iterated(stages, turn)
        all_rows = _as_levels(whole)
        return finish_iterated(all_rows, draft_iterated(all_rows))

    return Draft(turn.likelihood.tilted(stages.task.y, *turn.cavities).value, finish)


def fit_classes(whole: Task) -> Fit:
    """The simplest model that predicts held-out labels about as well as any. Labels count from 0."""
    rows = some_rows(whole.y, CHOOSING_ROWS, whole.rng())
    task = replace(whole, X=whole.X[rows], y=whole.y[rows])
    classes = int(task.y.max()) + 1
    regression = regress(task)
    best = _regression_draft(task, regression)
    if task.free_kernel and task.X.shape[1] > 1:
        plain = regress(replace(task, kernel=_with_one_lengthscale(task.kernel, whole.X)))
        if not beats(best.held_out, plain.held_out, 1.0):
            best = _regression_draft(task, plain)
    if classes * len(whole.y) ** 3 <= MOST_EP_WORK:
        # The regression's link has been fitted to its held-out rows, which flatters it when they are few.
        ep = _ep_draft(task, regression)
        if not beats(best.held_out, ep.held_out, 2.0):
            best = ep
    if task.ordered and classes <= MOST_LEVELS and _may_be_ordered(task, regression, best.held_out):
        ordered = _ordered_draft(task)
        if beats(ordered.held_out, best.held_out, 1.0):
            best = ordered
    return best.finish(whole)
