"""The objective's highest peak (R&W 5.4)."""

from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from gpbench.core.fitting.objective import C, Evidence, Inference, L, Objective
from gpbench.core.fitting.peaks import FreePeriod, free_periods, period_entries, periodograms, scale_starts
from gpbench.core.fitting.priors import default_prior
from gpbench.core.fitting.starts import best_start, short_start
from gpbench.core.inference.posterior import DualPosterior, Residuals
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Kernel
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import Optimum, maximise

RESTART_REACH = 2.5  # how far a restart may lie from the first start, in each entry of `theta`
CLIMBED_PERIODS = 2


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
        """The peak above `start`. Periods are held at first, since their sharp peaks stall the rest."""
        bounds = self.objective.bounds
        start = start.clip(*bounds.T)
        kernel = self.objective.kernel
        if isinstance(kernel, Kernel) and self.objective.prior and len(periods := period_entries(kernel)):
            held = bounds.copy()
            held[periods] = start[periods, None]
            start = self._within(held, start).theta
        return self._within(bounds, start)

    def _within(self, bounds: Array, start: Array) -> Optimum:
        rows = len(self.objective.X)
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
        found = residuals_of(objective.posterior(best.theta))
        if found is None:
            return best
        X, residuals = found
        short = short_start(unset, X, objective.variance, residuals)
        if short is None:
            return best
        return highest(best, self.climb(np.concatenate([short, objective.likelihood.theta])))

    def with_other_peaks(self, best: Optimum, unset: C) -> Optimum:
        """The best of `best`, of climbs from other periods, and of climbs with the scales shared out in other ways."""
        if not isinstance(unset, Kernel):
            return best
        objective = self.objective
        periods = free_periods(unset, objective.X.shape[1])
        kernels = scale_starts(unset, objective.X, objective.variance)
        origins = np.array([objective.start, *(np.append(each.theta, objective.likelihood.theta) for each in kernels)])
        for period in periods:
            best = self._with_period(best, origins, period)
            origins[:, period.entry] = best.theta[period.entry]
        before = best
        best = highest(best, *map(self.climb, origins[1:]))
        if best is not before or len(periods) > 1:  # each period was chosen while the rest of the kernel was wrong
            for period in periods:
                best = self._with_period(best, best.theta[None], period)
        return best

    def _with_period(self, best: Optimum, origins: Array, period: FreePeriod) -> Optimum:
        """The best of `best` and of climbs from `origins` with one period moved to the periodograms' peaks."""
        objective = self.objective
        residuals = residuals_of(objective.posterior(best.theta)) or Residuals(objective.X, objective.y)
        found = [each for _, each in periodograms(objective.X, objective.y, residuals, period.columns)]
        optima = [best]
        for candidates in period.candidates(found):
            starts = np.tile(origins, (len(candidates), 1))
            logs = np.log(candidates).clip(*objective.bounds[period.entry])
            starts[:, period.entry] = np.repeat(logs, len(origins))
            ranked = sorted(np.unique(starts, axis=0), key=lambda theta: -objective.posterior(theta).log_evidence)
            optima += map(self.climb, ranked[:CLIMBED_PERIODS])
        return max(optima, key=lambda optimum: optimum.value - period.cost(np.exp(optimum.theta[period.entry]), found))

    def with_restarts(self, best: Optimum, count: int, rng: np.random.Generator) -> Optimum:
        """The best of `best` and climbs from random starts."""
        first = self.objective.start
        starts = first + rng.uniform(-RESTART_REACH, RESTART_REACH, (count, len(first)))
        return highest(best, *map(self.climb, starts))

    def result(self, best: Optimum) -> Tuned[C, L]:
        """The model at an optimum."""
        return Tuned(*self.objective.model(best.theta), best.convergence)


def residuals_of(posterior: Evidence) -> Residuals | None:
    """What a posterior leaves unexplained, if it can tell."""
    return posterior.residuals() if isinstance(posterior, DualPosterior | SoftmaxPosterior | BlockEvidence) else None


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
    if priors:
        best = search.with_other_peaks(best, kernel)
    return search.result(search.with_restarts(best, restarts, np.random.default_rng(seed)))
