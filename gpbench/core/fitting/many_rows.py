"""Fitting at a cost that is linear in the rows: hyperparameters from a sample of Vecchia's blocks, then a solver."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpbench.core.fitting.objective import Inference
from gpbench.core.fitting.pseudo import PseudoTargets, propagate, tune_likelihood
from gpbench.core.fitting.search import Tuned, refine, tune, with_best_smoothness
from gpbench.core.fitting.solvers import NEIGHBOURS, Dense, Neighbours, Solver, choose_solver
from gpbench.core.fitting.task import Fit, Task
from gpbench.core.inference.bases import Basis
from gpbench.core.inference.neighbours import make_blocks
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian, Likelihood, Sites, normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import tamed

SITE_NEIGHBOURS = 192  # while the kernel is still changing
MOST_ROUNDS = 6
SETTLED = 0.1  # the largest change in theta at which rounds of tuning and EP end
MOST_SWEEPS = 40


@dataclass(frozen=True)
class Effort:
    """How closely a search follows the evidence."""

    neighbours: int
    blocks: int
    tolerance: float  # nats a row


ROUGH = Effort(64, 32, 1e-3)
FINE = Effort(128, 64, 1e-4)


def _basis(task: Task) -> Basis | None:
    return task.basis and task.basis.initialised(task.X)


def _sampled(task: Task, kernel: Kernel, effort: Effort) -> Inference:
    """The evidence from a sample of blocks, whose neighbours are the nearest under this kernel."""
    points = kernel.initialised(task.X, task.variance).coordinates(task.X - task.X[0])
    neighbours = task.neighbours or effort.neighbours
    return partial(BlockEvidence, make_blocks(points, neighbours, task.rng(), effort.blocks), _basis(task))


def _explore(task: Task, noise: Gaussian, y: Array) -> Tuned[Kernel, Gaussian]:
    """Find the right peak roughly."""
    infer = _sampled(task, task.kernel, ROUGH)
    found = tune(infer, task.kernel, noise, task.X, y, task.variance, task.restarts, task.rng(), ROUGH.tolerance, True)
    return _improve(task, found.kernel, found.likelihood, y, ROUGH, task.free_smoothness)


def _improve(
    task: Task, kernel: Kernel, noise: Gaussian, y: Array, effort: Effort, free_smoothness: bool = False
) -> Tuned[Kernel, Gaussian]:
    """Climb on, with the neighbours that this kernel implies."""
    search = with_best_smoothness if free_smoothness else refine
    return search(_sampled(task, kernel, effort), kernel, noise, task.X, y, task.variance, effort.tolerance)


def _solver(task: Task, kernel: Kernel, noise: Gaussian, y: Array, likelihood: Likelihood, free: bool) -> Solver:
    """The one that the task names, or else the one that suits. `free` allows others than neighbours."""
    if task.neighbours is not None:
        return Neighbours(kernel, task.X, _basis(task), task.neighbours, task.neighbours)
    if free and len(y) <= 2 * NEIGHBOURS[-1]:  # cells with the most neighbours would cost more
        return Dense(kernel, task.X, _basis(task))
    noises = np.broadcast_to(noise.variances, len(y))

    def score(rows: Array, mean: Array, observed: Array) -> float:
        if likelihood.conjugate:
            return normal_log_density(y[rows], mean, observed).mean()
        return likelihood.tilted(task.y[rows], mean, (observed - noises[rows]).clip(min=0)).value.mean()

    first = Neighbours(kernel, task.X, _basis(task), NEIGHBOURS[0])
    return choose_solver(first, y, noise, score, task.inducing if free else None, task.rng())


def _fit_normal(task: Task, noise: Gaussian, free: bool) -> Fit:
    tuned = Tuned(task.kernel.initialised(task.X, task.variance), noise.initialised(task.variance))
    if task.optimize:
        kernel, noise, _ = _explore(task, noise, task.y)
        tuned = _improve(task, kernel, noise, task.y, FINE)
    kernel, noise, convergence = tuned
    solver = _solver(task, kernel, noise, task.y, noise, free)
    return Fit(solver.posterior(task.y, noise), noise, convergence, solver.method)


def _tune_with_sites(task: Task, sites: Sites) -> tuple[Tuned[Kernel, Likelihood], Sites]:
    """Take turns: a few sweeps of EP, then the kernel that suits its sites.

    At EP's fixed point, the pseudo-targets' evidence has the same gradient as EP's own.
    """
    rough_targets = PseudoTargets.of(sites, 1.0).y if task.likelihood.labels else task.likelihood.locate(task.y)
    kernel, noise, convergence = _explore(task, Gaussian(), tamed(rough_targets))
    likelihood = task.likelihood.initialised(task.variance, noise.noise_variance / task.variance)
    sites = likelihood.first_sites(task.y[None])
    for _ in range(MOST_ROUNDS):
        solver = Neighbours(kernel, task.X, _basis(task), task.neighbours or SITE_NEIGHBOURS)
        solution, cavities = propagate(solver, likelihood, task.y, sites, 1.0, 2)
        sites = solution.sites
        pseudo = PseudoTargets.of(sites, likelihood.unit)
        before = np.concatenate([kernel.theta, likelihood.theta])
        likelihood = tune_likelihood(likelihood, task.y, cavities, task.variance)
        kernel, _, convergence = _improve(task, kernel, pseudo.noise, pseudo.y, FINE)
        if np.abs(np.concatenate([kernel.theta, likelihood.theta]) - before).max(initial=0) < SETTLED:
            break
    return Tuned(kernel, likelihood, convergence), sites


def _fit_sites(task: Task, free: bool) -> Fit:
    tuned = Tuned(task.kernel.initialised(task.X, task.variance), task.likelihood.initialised(task.variance))
    sites = tuned.likelihood.first_sites(task.y[None])
    if task.optimize:
        tuned, sites = _tune_with_sites(task, sites)
    kernel, likelihood, convergence = tuned
    pseudo = PseudoTargets.of(sites, likelihood.unit)
    solver = _solver(task, kernel, pseudo.noise, pseudo.y, likelihood, free)
    slack = min(10 * len(task.y), 50_000)  # the largest of many rows' errors says ever less of the usual one
    solution, cavities = propagate(solver, likelihood, task.y, sites, slack, MOST_SWEEPS)
    pseudo = PseudoTargets.of(solution.sites, likelihood.unit)
    posterior = solver.posterior(pseudo.y, pseudo.noise)
    evidence = posterior.log_evidence + pseudo.evidence_gap(likelihood, task.y, cavities)
    method = "ep" if solver.method == "exact" else solver.method
    return Fit(
        replace(posterior, log_evidence=evidence, convergence=solution.record()), likelihood, convergence, method
    )


def fit_many_rows(task: Task, free: bool) -> Fit:
    """With neighbours, or if `free`, with whichever of exact inference, neighbours and inducing inputs suits."""
    if isinstance(task.likelihood, Gaussian):
        return _fit_normal(task, task.likelihood, free)
    return _fit_sites(task, free)
