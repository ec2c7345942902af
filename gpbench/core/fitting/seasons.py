"""Seasons for the default kernel: those of the calendar, and any period that an input plainly shows."""

from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.peaks import periodograms
from gpbench.core.fitting.periodogram import FEWEST_CYCLES
from gpbench.core.fitting.task import Task
from gpbench.core.inference.posterior import Residuals
from gpbench.core.kernels import Kernel, Periodic, SquaredExponential
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Bounded, Fixed

CALENDAR = (1.0, 7.0, 365.25)  # days
HARMONICS = (1, 2, 3)
EXPECTED = 3.5  # the surprise at which a period of the calendar is worth a try
UNEXPECTED = 4.0  # and any other, beyond what the search through all periods explains
FUNDAMENTAL = 4.0  # the surprise at a multiple of a period that makes the period a mere harmonic


class Season(NamedTuple):
    """A period along one input that is worth a try."""

    column: int
    period: float
    leeway: float  # the share by which the period may be wrong, which is 0 for the calendar's
    cost: float  # nats, for having been picked among many
    surprise: float

    def kernel(self, X: Array, variance: float) -> Kernel:
        """A pattern that repeats, and drifts slowly (R&W 5.16)."""
        ends = self.period * (1 - self.leeway), self.period * (1 + self.leeway)
        period = Bounded(self.period, *ends) if self.leeway else Fixed(self.period)
        drift = SquaredExponential(np.ptp(X[:, self.column]), Fixed(1.0), columns=[self.column])
        return Periodic(1.0, variance, period, columns=[self.column]) * drift

    def repeats(self, other: "Season") -> bool:
        """Whether it is the other's period, or one of the first few harmonics that the other already holds."""
        ratio = other.period / self.period
        is_whole = abs(ratio - round(ratio)) <= ratio * (self.leeway + other.leeway)
        return self.column == other.column and is_whole and round(ratio) <= (6 if self.leeway else 1)


def likely_seasons(task: Task, y: Array, residuals: Residuals, columns: list[int]) -> list[Season]:
    """The seasons that the periodograms suggest: the calendar's first, and then the most surprising."""
    seasons = []
    for column, periodogram in periodograms(task.X, y, residuals, columns):
        span = np.ptp(task.X[:, column])
        for period in CALENDAR if column in task.dates else ():
            surprise = max(periodogram.surprise_at(period / harmonic) for harmonic in HARMONICS)
            if surprise > EXPECTED and periodogram.surprise_at(period):
                seasons.append(Season(column, period, 0.0, 0.0, surprise))
        cost = periodogram.log_trials + np.log(len(columns))
        longest = span / FEWEST_CYCLES
        for peak in periodogram.peaks(3, longest=longest):
            if peak.surprise < cost + UNEXPECTED:
                continue
            multiples = [harmonic * peak.period for harmonic in range(2, 6) if harmonic * peak.period <= longest]
            fundamentals = [period for period in multiples if periodogram.surprise_at(period) > FUNDAMENTAL]
            period = max(fundamentals, key=periodogram.surprise_at, default=peak.period)
            seasons.append(Season(column, period, 0.5 * peak.period / span, cost, peak.surprise))
    return sorted(seasons, key=lambda season: (season.leeway > 0, -season.surprise))
