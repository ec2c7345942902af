"""Fitting under any likelihood of one latent value, by turns: a few sweeps of EP, then the kernel that suits its sites.

At EP's fixed point, the pseudo-targets' evidence has the same gradient as EP's own.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.pseudo import Cavities, PseudoTargets, propagate, tune_likelihood
from gpbench.core.fitting.stages import FINE, Stages, State
from gpbench.core.fitting.structure import choose_form
from gpbench.core.fitting.task import Fit
from gpbench.core.inference.ensemble import Ensemble
from gpbench.core.likelihoods import Gaussian, Likelihood, Sites
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import tamed

MOST_ROUNDS = 6
SWEEPS = 2  # in each round
SETTLED = 0.1  # the largest change in theta at which the rounds end
MOMENTUM = 2.0  # further steps, at most
MOST_SWEEPS = 60


class Turn(NamedTuple):
    """Where the turns stand."""

    state: State  # whose targets are the sites'
    likelihood: Likelihood
    sites: Sites
    cavities: Cavities


def _turn(stages: Stages, state: State, likelihood: Likelihood, sites: Sites) -> Turn:
    """The sites and the likelihood that suit this kernel."""
    task = stages.task
    solution, cavities = propagate(stages.quick_solver(state.kernel), likelihood, task.y, sites, 1.0, SWEEPS)
    y, noise = PseudoTargets.of(solution.sites, likelihood.unit)
    if task.optimize:
        likelihood = tune_likelihood(likelihood, task.y, cavities, task.variance)
    return Turn(replace(state, y=y, noise=noise, variance=task.variance), likelihood, solution.sites, cavities)


def draft_iterated(stages: Stages) -> Turn:
    """The kernel's form and rough hyperparameters for the task's likelihood, from a first fit with normal noise."""
    task = stages.task
    likelihood = task.likelihood.initialised(task.variance)
    if likelihood.labels:
        rough = PseudoTargets.of(likelihood.first_sites(task.y), 1.0).y
    else:
        rough = tamed(likelihood.locate(task.y))
    spread = float(np.mean(rough**2)) or task.variance
    state = stages.explore(Gaussian(), rough, spread if task.optimize else task.variance)
    likelihood = task.likelihood.initialised(task.variance, state.noise.noise_variance / task.variance)
    turn = first_turn(stages, state, likelihood)
    if not task.optimize:
        return turn
    turn = _turn(stages, stages.climb(turn.state), turn.likelihood, turn.sites)
    turn = _turn(stages, choose_form(stages, turn.state), turn.likelihood, turn.sites)
    return settled(stages, turn)


def first_turn(stages: Stages, state: State, likelihood: Likelihood) -> Turn:
    """The sites that suit this state's kernel, from the observations alone."""
    y = stages.task.y
    seen = y if likelihood.log_concave else tamed(y)  # a wild target's first site would spoil every cavity
    return _turn(stages, state, likelihood, likelihood.first_sites(seen[None]))


def settled(stages: Stages, turn: Turn) -> Turn:
    """Take turns until the hyperparameters stay where they are."""
    last_step = np.zeros(len(turn.state.theta))
    for _ in range(MOST_ROUNDS):
        last = turn
        state = stages.climb(last.state)
        step = state.theta - last.state.theta
        turn = _turn(stages, _ahead(stages, state, step, last_step), last.likelihood, last.sites)
        if _change(last, turn) < SETTLED:
            break
        last_step = step
    return turn


def _ahead(stages: Stages, state: State, step: Array, last_step: Array) -> State:
    """The state moved on by as much of its step as repeats the last one.

    Sites hold the kernel near the one that made them. Where they do so firmly, as when classes barely overlap, plain
    turns creep toward the peak.
    """
    if not last_step.any():
        return state
    repeated = np.clip(step @ last_step / (last_step @ last_step), 0, 1)
    bounds = state.kernel.bounds(stages.task.X, state.variance)
    theta = (state.theta + MOMENTUM * repeated * step).clip(*bounds.T)
    return replace(state, kernel=state.kernel.with_theta(theta))


def _change(before: Turn, after: Turn) -> float:
    first, second = (np.concatenate([turn.state.theta, turn.likelihood.theta]) for turn in (before, after))
    return np.abs(second - first).max(initial=0)


def finish_iterated(stages: Stages, turn: Turn) -> Fit:
    """Polish the kernel, run EP to its end, and integrate if that is worthwhile."""
    task = stages.task
    likelihood = turn.likelihood
    state = stages.climb(turn.state, FINE)
    noises = np.asarray(state.noise.variances)

    def score(rows: Array, mean: Array, variance: Array) -> float:
        return likelihood.tilted(task.y[rows], mean, (variance - noises[rows]).clip(min=0)).value.mean()

    solver = stages.solver(state, score)
    slack = min(10 * len(task.y), 50_000)  # the largest of many rows' errors says ever less of the usual one
    solution, cavities = propagate(solver, likelihood, task.y, turn.sites, slack, MOST_SWEEPS)
    pseudo = PseudoTargets.of(solution.sites, likelihood.unit)
    posterior = stages.posterior(replace(state, y=pseudo.y, noise=pseudo.noise), solver)
    if isinstance(posterior, Ensemble):
        posterior = replace(posterior, likelihoods=())
    evidence = posterior.log_evidence + pseudo.evidence_gap(likelihood, task.y, cavities)
    posterior = replace(posterior, log_evidence=evidence, convergence=solution.record())
    return Fit(posterior, likelihood, state.convergence, "ep" if solver.method == "exact" else solver.method)
