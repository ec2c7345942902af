"""The objective's highest peak (R&W 5.4)."""

from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from gpbench.core.fitting.objective import C, Inference, L, Objective
from gpbench.core.fitting.priors import default_prior
from gpbench.core.fitting.starts import best_start, short_start
from gpbench.core.inference.posterior import DualPosterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Kernel
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import Optimum, maximise

RESTART_REACH = 2.5  # how far a restart may lie from the first start, in each entry of `theta`


class Tuned(NamedTuple, Generic[C, L]):
    """A model at its fitted hyperparameters."""

    kernel: C
    likelihood: L
    convergence: Convergence = Convergence()


@dataclass
class Search(Generic[C, L]):
    """Climbs an objective from one start after another."""

    objective: Objective[C, L]
    tolerance: float  # nats a row
    patience: int = 8
    checked: bool = True

    def climb(self, start: Array) -> Optimum:
        """The peak above `start`."""
        bounds = self.objective.bounds
        rows = len(self.objective.X)
        start = start.clip(*bounds.T)
        return maximise(
            self.objective, start, bounds, rows, self.tolerance, patience=self.patience, checked=self.checked
        )

    def from_start(self) -> Optimum:
        """The peak above the model as it was given."""
        return self.climb(self.objective.start)

    def with_missed_structure(self, best: Optimum, unset: C) -> Optimum:
        """The better of `best` and a climb from short length-scales, if its residuals call for one."""
        objective = self.objective
        if not isinstance(unset, Kernel):
            return best
        posterior = objective.posterior(best.theta)
        if not isinstance(posterior, DualPosterior | SoftmaxPosterior | BlockEvidence):
            return best
        X, residuals = posterior.residuals()
        short = short_start(unset, X, objective.variance, residuals)
        if short is None:
            return best
        return highest(best, self.climb(np.concatenate([short, objective.likelihood.theta])))

    def with_restarts(self, best: Optimum, count: int, rng: np.random.Generator) -> Optimum:
        """The best of `best` and climbs from random starts."""
        first = self.objective.start
        starts = first + rng.uniform(-RESTART_REACH, RESTART_REACH, (count, len(first)))
        return highest(best, *map(self.climb, starts))

    def result(self, best: Optimum) -> Tuned[C, L]:
        """The model at an optimum."""
        return Tuned(*self.objective.model(best.theta), best.convergence)


def highest(*optima: Optimum) -> Optimum:
    """The first of those with the highest value."""
    return max(optima, key=lambda optimum: optimum.value)


def tune(
    infer: Inference[C, L],
    kernel: C,
    likelihood: L,
    X: Array,
    y: Array,
    variance: float = 1.0,
    restarts: int = 0,
    seed: int | np.random.Generator = 0,
    tolerance: float = 1e-9,
    priors: bool = False,
) -> Tuned[C, L]:
    """Maximise `infer(kernel, likelihood, X, y).log_evidence`, plus any priors that the model was given.

    `variance` is the latent function's rough size, and `tolerance` is in nats a row. With `priors`, a kernel's other
    hyperparameters have the default ones.
    """
    prior = None
    if priors and isinstance(kernel, Kernel):
        prior = default_prior(kernel.initialised(X, variance), likelihood, X, variance)
    start = best_start(infer, kernel, likelihood, X, y, variance, prior=prior)
    objective = Objective(infer, *start, X, y, variance, prior)
    search = Search(objective, tolerance)
    if not len(objective.start):
        return Tuned(objective.kernel, objective.likelihood)
    best = search.with_missed_structure(search.from_start(), kernel)
    return search.result(search.with_restarts(best, restarts, np.random.default_rng(seed)))
