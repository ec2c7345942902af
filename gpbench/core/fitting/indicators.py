"""Classification by regression of the classes' indicators, which needs one factorisation for them all (R&W 6.5).

The probabilities come from a link that is fitted to the regression's leave-one-out outputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.objective import Evidence, Objective
from gpbench.core.fitting.priors import default_prior
from gpbench.core.fitting.search import Search
from gpbench.core.fitting.solvers import NEIGHBOURS, Dense, Neighbours, Solver, rows_of
from gpbench.core.fitting.stages import PATIENCE
from gpbench.core.fitting.starts import best_start, short_start
from gpbench.core.fitting.task import Fit, Task
from gpbench.core.inference.classes import SharedPosterior
from gpbench.core.inference.exact import ExactPosterior, exact
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.neighbours import Block, make_blocks
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.multinomial import Indicators
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import maximise

EXACT_SEARCH_ROWS = 400
SEARCH_NEIGHBOURS = 64
SEARCH_BLOCKS = 24
TOLERANCE = 3e-4  # nats a row
# The medians of a link's margin, share and doubt. A prior keeps them finite when no held-out label is missed.
LINK_MEDIANS = np.array([2.0, 0.5, 1.0])
LINK_SD = 1.5
DIFFERENCE = 1e-6


class Regression(NamedTuple):
    """A tuned regression of the indicators, and how it predicts some rows that it holds out."""

    solver: Solver
    noise: Gaussian
    targets: Array
    link: Indicators
    outputs: Array  # (rows, C)
    held_out: Array  # the labels' log probabilities
    convergence: Convergence

    def fit(self) -> Fit:
        """Labels have no evidence under a regression, so their held-out log probability takes its place."""
        regression = self.solver.posterior(self.targets, self.noise)
        assert isinstance(regression, ExactPosterior | NeighbourPosterior)
        posterior = SharedPosterior(regression=regression, log_evidence=self.held_out.mean() * len(self.targets))
        return Fit(posterior, self.link, self.convergence, self.solver.method)


@dataclass(frozen=True)
class _MeanEvidence:
    """The columns' mean evidence. A label is one observation, however many indicators spell it."""

    columns: ExactPosterior | BlockEvidence

    @property
    def log_evidence(self) -> float:
        return float(np.sum(self.columns.log_evidence)) / self.columns.y.shape[1]

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        return self.columns.evidence_gradient(overwrite) / self.columns.y.shape[1]


def _infer(blocks: list[Block], kernel: Kernel, noise: Gaussian, X: Array, targets: Array) -> Evidence:
    if len(X) <= EXACT_SEARCH_ROWS:
        return _MeanEvidence(exact(kernel, noise, X, targets))
    return _MeanEvidence(BlockEvidence(blocks, None, kernel, noise, X, targets))


def _blocks(task: Task, kernel: Kernel) -> list[Block]:
    """A sample of blocks whose neighbours are the nearest under this kernel, if the rows are many."""
    if len(task.X) <= EXACT_SEARCH_ROWS:
        return []
    return list(make_blocks(kernel.coordinates(task.X - task.X[0]), SEARCH_NEIGHBOURS, task.rng(), SEARCH_BLOCKS))


def fit_weights(log_probability: Callable[[Array], Array], medians: Array, sd: float) -> Array:
    """The most probable few positive weights, under log-normal priors, given each row's log probability under them."""

    def height(theta: Array) -> float:
        return log_probability(medians * np.exp(theta)).sum() - 0.5 * np.sum(theta**2) / sd**2

    def objective(theta: Array) -> tuple[float, Array]:
        value = height(theta)
        rises = np.array([height(theta + step) - value for step in DIFFERENCE * np.eye(len(theta))])
        return value, rises / DIFFERENCE

    bounds = np.tile([-5 * sd, 5 * sd], (len(medians), 1))
    rows = len(log_probability(medians))
    found = maximise(objective, np.zeros(len(medians)), bounds, rows, 1e-5, patience=PATIENCE, checked=False)
    return medians * np.exp(found.theta)


def _with_link(task: Task, kernel: Kernel, noise: Gaussian, targets: Array, convergence: Convergence) -> Regression:
    solver: Solver
    if len(targets) <= 2 * NEIGHBOURS[-1]:  # cells would cost more
        solver = Dense(kernel, task.X, None)
        labels = task.y
        mean, observed = solver.leave_one_out(targets, noise)
    else:
        solver = Neighbours(kernel, task.X, None, NEIGHBOURS[1])
        probes = solver.probes(task.rng())
        labels = task.y[rows_of(probes)]
        mean, observed = solver.held_out(targets, noise, probes)
    variance = np.maximum(observed - noise.variances, 1e-12 * observed)[:, None]
    counts = np.bincount(task.y).tolist()

    def held_out(weights: Array) -> Array:
        return Indicators(counts, *weights).log_probabilities(mean, variance)[np.arange(len(labels)), labels]

    weights = fit_weights(held_out, LINK_MEDIANS / [1, 1, variance.mean()], LINK_SD)
    return Regression(solver, noise, targets, Indicators(counts, *weights), mean, held_out(weights), convergence)


def regress(task: Task) -> Regression:
    """Tune the task's kernel on its labels' indicators, less their base rates, and then fit the link."""
    X = task.X
    targets = np.eye(task.y.max() + 1)[task.y]
    targets -= targets.mean(axis=0)
    variance = float(np.mean(targets**2))
    usual = task.kernel.initialised(X, variance)
    prior = default_prior(usual, Gaussian().initialised(variance), X, variance)
    infer = partial(_infer, _blocks(task, usual))
    kernel, noise = best_start(infer, task.kernel, Gaussian(), X, targets, variance, prior=prior)
    objective = Objective(infer, kernel, noise, X, targets, variance, prior)
    search = Search(objective, TOLERANCE, PATIENCE, checked=False)
    best = search.with_other_peaks(search.from_start(), task.kernel)
    best = search.with_restarts(best, task.restarts, task.rng())
    found = _with_link(task, *objective.model(best.theta), targets, best.convergence)
    if not isinstance(found.solver, Dense):
        return found
    short = short_start(task.kernel, X, variance, targets - found.outputs)
    if short is None:
        return found
    again = search.climb(np.concatenate([short, noise.theta]))
    if again.value <= best.value:
        return found
    return _with_link(task, *objective.model(again.theta), targets, again.convergence)
