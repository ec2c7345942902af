"""The objective's highest peak (R&W 5.4)."""

from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from gpbench.core.fitting.objective import C, Inference, L, Objective
from gpbench.core.fitting.starts import best_start, short_start
from gpbench.core.inference.posterior import DualPosterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Elementary, Kernel, Matern
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import Optimum, maximise

RESTART_REACH = 2.5  # how far a restart may lie from the first start, in each entry of `theta`
CLEARLY_BETTER = 1.0  # nats, by which another smoothness must beat the one in hand


class Tuned(NamedTuple, Generic[C, L]):
    """A model at its fitted hyperparameters."""

    kernel: C
    likelihood: L
    convergence: Convergence = Convergence()


@dataclass
class Search(Generic[C, L]):
    """Climbs an objective from one start after another."""

    objective: Objective[C, L]
    tolerance: float

    def climb(self, start: Array, bounds: Array | None = None) -> Optimum:
        """The peak above `start`."""
        bounds = self.objective.bounds if bounds is None else bounds
        return maximise(self.objective, start.clip(*bounds.T), bounds, len(self.objective.X), self.tolerance)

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

    def with_restarts(
        self, best: Optimum, count: int, rng: np.random.Generator, bounds: Array | None = None
    ) -> Optimum:
        """The best of `best` and climbs from random starts."""
        first = self.objective.start
        starts = first + rng.uniform(-RESTART_REACH, RESTART_REACH, (count, len(first)))
        return highest(best, *(self.climb(start, bounds) for start in starts))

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
    cheap: bool = False,
) -> Tuned[C, L]:
    """Maximise `infer(kernel, likelihood, X, y).log_evidence`, plus any priors that the model was given.

    `variance` is the latent function's rough size, and `tolerance` is in nats a row. If inference is `cheap`, more
    starts are tried.
    """
    objective = Objective(infer, *best_start(infer, kernel, likelihood, X, y, variance, cheap), X, y, variance)
    search = Search(objective, tolerance)
    if not len(objective.start):
        return Tuned(objective.kernel, objective.likelihood)
    best = search.with_missed_structure(search.from_start(), kernel)
    return search.result(search.with_restarts(best, restarts, np.random.default_rng(seed)))


def refine(
    infer: Inference[C, L], kernel: C, likelihood: L, X: Array, y: Array, variance: float, tolerance: float
) -> Tuned[C, L]:
    """The peak above a model whose values are set."""
    search = Search(Objective(infer, kernel, likelihood, X, y, variance), tolerance)
    return search.result(search.from_start())


def with_smoothness(kernel: Kernel, nu: float) -> Kernel:
    """The kernel with this ν in each Matérn part."""

    def changed(leaf: Elementary) -> Kernel:
        return leaf.replace(nu=nu) if isinstance(leaf, Matern) else leaf

    return kernel.map_leaves(changed)


def with_best_smoothness(
    infer: Inference[Kernel, L], kernel: Kernel, likelihood: L, X: Array, y: Array, variance: float, tolerance: float
) -> Tuned[Kernel, L]:
    """As `refine`, from ν = 3/2. It goes to 5/2 if that is clearly better, and otherwise to 1/2 if that is."""
    search = Search(Objective(infer, kernel, likelihood, X, y, variance), tolerance)
    middle = search.from_start()
    kernel, likelihood, _ = search.result(middle)
    for nu in (2.5, 0.5):
        other = Search(Objective(infer, with_smoothness(kernel, nu), likelihood, X, y, variance), tolerance)
        found = other.from_start()
        if found.value > middle.value + CLEARLY_BETTER:
            return other.result(found)
    return search.result(middle)
