"""What "auto" does: copies are merged, and the target's distribution is chosen."""

from dataclasses import replace

import numpy as np

from gpbench.core.fitting.continuous import Freedoms, draft_continuous, finish_continuous, fit_normal
from gpbench.core.fitting.discrete import fit_discrete
from gpbench.core.fitting.iterated import draft_iterated, finish_iterated
from gpbench.core.fitting.stages import Stages
from gpbench.core.fitting.task import Fit, Task
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import column_units

# The likelihoods that are named by what the data may choose for them.
FREEDOMS = {
    "auto": Freedoms(bend=True, limits=True, tails=True, varying=True, discrete=True),
    "transformed": Freedoms(bend=True),
    "lognormal": Freedoms(logarithm=True),
    "heteroscedastic": Freedoms(varying=True),
    "censored": Freedoms(limits=True),
}
CLOSE = 1e-3  # of the target's variance: repeats that differ by more are plainly separate observations
INPUTS_A_COPY = 4  # with fewer distinct inputs for each repeat, it is a replicated design
TOO_ALIKE = 10.0  # times less than the noise between different inputs


def fit_in_stages(task: Task) -> Fit:
    """Under the task's own likelihood."""
    stages = Stages(task)
    if isinstance(task.likelihood, Gaussian):
        return fit_normal(stages, task.likelihood)
    return finish_iterated(stages, draft_iterated(stages))


def fit_freely(task: Task, freedoms: Freedoms) -> Fit:
    """Under whichever likelihood these freedoms allow predicts held-out rows best. The task's targets are uncentred."""
    draft = draft_continuous(Stages(task), freedoms)
    discrete = fit_discrete(draft) if freedoms.discrete else None
    return discrete or finish_continuous(draft)


def merge_copies(task: Task) -> tuple[Task, Array | None]:
    """The task with rows of equal inputs averaged, and each row's group, if they are copies of one observation.

    Repeats that agree far better than the noise allows are the same specimen read twice, or the same row entered
    twice. Taken as independent, they would prove that there is no noise. But if the means are too few to show a
    function at all, what looks like noise between them is the function.
    """
    X = task.X
    directions = np.random.default_rng(0).standard_normal(X.shape[1]) / column_units(X)
    fingerprints = sum((column - column[0]) * direction for column, direction in zip(X.T, directions))
    _, firsts, groups, sizes = np.unique(fingerprints, return_index=True, return_inverse=True, return_counts=True)
    if len(firsts) == len(X) or len(firsts) < INPUTS_A_COPY * sizes.mean():
        return task, None
    order = np.argsort(firsts)
    groups = np.argsort(order)[groups]
    means = task.y[firsts[order]] + np.bincount(groups, task.y - task.y[firsts[order]][groups]) / sizes[order]
    within = np.sum((task.y - means[groups]) ** 2) / (len(X) - len(firsts))
    if within > CLOSE * means.var():
        return task, None
    merged = replace(task, X=X[firsts[order]], y=means)
    if within:
        between = Stages(merged).explore(Gaussian(), means - means.mean(), means.var()).noise.noise_variance
        if not TOO_ALIKE * within <= between < means.var() / 2:
            return task, None
    return merged, groups
