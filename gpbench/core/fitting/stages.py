"""The steps of a fit to targets with normal noise, at a cost that is linear in the rows.

Structure is chosen on a rough approximation to the evidence, and the winner is polished once.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from gpbench.core.fitting.integration import integrate, is_worthwhile
from gpbench.core.fitting.objective import Inference, Objective
from gpbench.core.fitting.priors import default_prior
from gpbench.core.fitting.search import Search
from gpbench.core.fitting.solvers import NEIGHBOURS, Dense, Neighbours, Score, Solver, choose_solver
from gpbench.core.fitting.starts import best_start
from gpbench.core.fitting.task import Task
from gpbench.core.inference.bases import Basis
from gpbench.core.inference.ensemble import Ensemble
from gpbench.core.inference.exact import exact, exact_with_basis
from gpbench.core.inference.linear import least_squares
from gpbench.core.inference.neighbours import make_blocks
from gpbench.core.inference.posterior import Posterior
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import Optimum

DENSE_ROWS = 1000  # up to which all rows at once cost no more than the blocks of a fine search
CAVITY_NEIGHBOURS = 192  # while the kernel is still changing
WORKING_BLOCKS = 24
QUIET = 3e-3  # a noise's share of the variance that counts as none
PATIENCE = 3


@dataclass(frozen=True)
class Effort:
    """How closely a search follows the evidence."""

    dense_rows: int  # up to which it is exact
    neighbours: int
    blocks: int
    tolerance: float  # nats a row


ROUGH = Effort(400, 64, 40, 5e-4)
FINE = Effort(DENSE_ROWS, 128, 64, 1e-4)


@dataclass(frozen=True, eq=False)
class State:
    """A model in the course of being fitted, and the targets that it is fitted to."""

    kernel: Kernel
    noise: Gaussian
    y: Array
    variance: float  # the latent function's rough size
    value: float = np.nan  # of the objective, which is comparable between states that were climbed on one evidence
    convergence: Convergence = field(default_factory=Convergence)

    @property
    def theta(self) -> Array:
        """The kernel's, then the noise's."""
        return np.concatenate([self.kernel.theta, self.noise.theta])


@dataclass(frozen=True, eq=False)
class Stages:
    """The steps that can be taken on one task's inputs."""

    task: Task

    @cached_property
    def basis(self) -> Basis | None:
        """The task's, for its inputs."""
        return self.task.basis and self.task.basis.initialised(self.task.X)

    def latent_variance(self, y: Array) -> float:
        """The rough size of what the kernel and the noise must explain, which is what a basis leaves."""
        variance = float(np.mean(y**2))
        if self.basis is None or self.basis.prior_variance:
            return variance
        return max(least_squares(self.basis(self.task.X), y).noise_variance, 1e-12 * variance)

    def is_dense(self, effort: Effort) -> bool:
        """Whether a search with this effort uses the exact evidence."""
        if self.task.solver == "vecchia" and self.task.neighbours is not None:
            return len(self.task.X) <= self.task.neighbours
        return len(self.task.X) <= effort.dense_rows or (self.task.solver == "exact" and effort is FINE)

    def evidence(self, kernel: Kernel, effort: Effort = ROUGH) -> Inference:
        """Exact inference, or a sample of blocks whose neighbours are the nearest under this kernel."""
        if self.is_dense(effort):
            return exact if self.basis is None else partial(exact_with_basis, self.basis)
        task = self.task
        points = kernel.coordinates(task.X - task.X[0])
        blocks = make_blocks(
            points, task.neighbours or effort.neighbours, task.rng(), effort.blocks, even=effort is ROUGH
        )
        return partial(BlockEvidence, blocks, self.basis)

    def objective(self, state: State, infer: Inference) -> Objective:
        """The evidence of the state's targets, with the default priors if the task has them."""
        X = self.task.X
        prior = default_prior(state.kernel, state.noise, X, state.variance) if self.task.priors else None
        return Objective(infer, state.kernel, state.noise, X, state.y, state.variance, prior)

    def _at(self, state: State, objective: Objective, optimum: Optimum) -> State:
        kernel, noise = objective.model(optimum.theta)
        return replace(state, kernel=kernel, noise=noise, value=optimum.value, convergence=optimum.convergence)

    def climb(self, state: State, effort: Effort = ROUGH, infer: Inference | None = None) -> State:
        """The peak above this state."""
        if not self.task.optimize:
            return state
        objective = self.objective(state, infer or self.evidence(state.kernel, effort))
        search = Search(objective, effort.tolerance, PATIENCE, checked=effort is FINE)
        return self._at(state, objective, search.from_start())

    def explore(self, noise: Gaussian, y: Array, variance: float) -> State:
        """The task's kernel near the highest peak that a few starts can find."""
        task = self.task
        usual = State(task.kernel.initialised(task.X, variance), noise.initialised(variance), y, variance)
        if not (task.optimize and len(usual.theta)):
            return usual
        infer = self.evidence(usual.kernel)
        prior = self.objective(usual, infer).prior
        kernel, noise = best_start(infer, task.kernel, noise, task.X, y, variance, cheap=True, prior=prior)
        objective = Objective(infer, kernel, noise, task.X, y, variance, prior)
        search = Search(objective, ROUGH.tolerance, PATIENCE, checked=False)
        best = search.with_missed_structure(search.from_start(), task.kernel)
        if task.priors:
            best = search.with_other_peaks(best, task.kernel)
        return self._at(usual, objective, search.with_restarts(best, task.restarts, task.rng()))

    def working_rows(self, kernel: Kernel) -> Array | None:
        """Some clusters of rows at every level of spacing, on which to choose a likelihood. None if all will do."""
        X = self.task.X
        if len(X) <= 2 * WORKING_BLOCKS * FINE.neighbours:
            return None
        points = kernel.coordinates(X - X[0])
        blocks = make_blocks(points, FINE.neighbours, self.task.rng(), WORKING_BLOCKS)
        return np.unique(np.concatenate([block.rows for block in blocks]))

    def quick_solver(self, kernel: Kernel) -> Solver:
        """One that leaves each row out cheaply."""
        if self.is_dense(FINE) and len(self.task.X) <= DENSE_ROWS:
            return Dense(kernel, self.task.X, self.basis)
        return Neighbours(kernel, self.task.X, self.basis, self.task.neighbours or CAVITY_NEIGHBOURS)

    def solver(self, state: State, score: Score) -> Solver:
        """The one that the task names, or else the cheapest that predicts held-out rows well."""
        task = self.task
        free = task.solver == "auto"
        if task.neighbours is not None:
            return Neighbours(state.kernel, task.X, self.basis, task.neighbours, task.neighbours)
        if task.solver == "exact" or (free and len(task.X) <= 2 * NEIGHBOURS[-1]):  # cells would cost more
            return Dense(state.kernel, task.X, self.basis)
        first = Neighbours(state.kernel, task.X, self.basis, NEIGHBOURS[0])
        return choose_solver(first, state.y, state.noise, score, task.inducing if free else None, task.rng())

    def _noiseless(self, state: State) -> list[State]:
        """The peak with next to no noise, if there is one and the state isn't on it."""
        quiet = QUIET * state.variance
        if not len(state.noise.theta) or state.noise.relative is not None or state.noise.noise_variance < quiet:
            return []
        kernel = state.kernel.with_theta(state.kernel.usual_theta(self.task.X, state.variance))
        found = self.climb(replace(state, kernel=kernel, noise=state.noise.with_theta(np.log([quiet / 100]))))
        return [found] if found.noise.noise_variance < quiet else []

    def posterior(self, state: State, solver: Solver, smoothest: Kernel | None = None) -> Posterior:
        """At the state's hyperparameters, or integrated over them if that changes predictions.

        An ensemble's likelihoods are its members' normal noises. With a `smoothest` form of the kernel, a peak
        with no noise is weighed too, since a search that starts from noise seldom finds it.
        """
        task = self.task
        peak = solver.posterior(state.y, state.noise)
        wanted = task.priors and task.optimize and isinstance(solver, Dense)
        if not (wanted and is_worthwhile(len(state.y), len(state.theta))):
            return peak
        peaks = [state] if smoothest is None else [state, *self._noiseless(replace(state, kernel=smoothest))]
        infer = self.evidence(state.kernel, FINE)
        chains = integrate([self.objective(each, infer) for each in peaks], task.rng())
        models = [chain.objective.model(theta) for chain in chains for theta in chain.theta]
        return Ensemble(
            weights=np.concatenate([chain.weights for chain in chains]),
            posteriors=[Dense(kernel, task.X, self.basis).posterior(state.y, noise) for kernel, noise in models],
            likelihoods=[noise for _, noise in models],
            log_evidence=peak.log_evidence,
        )
