"""Periods that stand out in a series, whether or not its times are evenly spaced."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import fft, ndimage

from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import tamed

FEWEST_TIMES = 12
FEWEST_CYCLES = 2.5
MOST_CYCLES = 20_000
MOST_TRENDS = 50
MOST_ROWS = 50_000
OVERSAMPLING = 8  # frequencies for each one that the span can resolve
GRID = 4  # points in half of the shortest period
BACKGROUND = 25  # resolved frequencies, whose median power a peak is measured against
BACKGROUND_DEGREES = 12.0  # that median is as steady as a mean of this many


class Peak(NamedTuple):
    """A period, and minus the log of the chance that noise has as much power at that one period."""

    period: float
    surprise: float


@dataclass(frozen=True, eq=False)
class Periodogram:
    """Schuster's |Σ v exp(-2πi f t)|², at frequencies up to one cycle in two usual gaps.

    On a grid, every higher frequency is an alias of one of those. Each is judged against its neighbours' power, so a
    series that merely wanders has no strong peak.
    """

    frequencies: Array
    power: Array
    surprise: Array

    @classmethod
    def of(cls, times: Array, values: Array) -> Self | None:
        """By a fast transform of the values, summed on a fine grid. None if the times are too few."""
        distinct = np.unique(times)
        if len(distinct) < FEWEST_TIMES:
            return None
        span = distinct[-1] - distinct[0]
        gap = np.median(np.diff(distinct))
        step = max(gap, span / min(2 * MOST_CYCLES, 16 * len(distinct))) / GRID
        sums = np.bincount(np.rint((times - distinct[0]) / step).astype(int), values - values.mean())
        size = fft.next_fast_len(OVERSAMPLING * len(sums), real=True)
        count = size // (2 * GRID) + 2
        power = np.abs(fft.rfft(sums, size)[:count]) ** 2
        frequencies = np.arange(count) / (size * step)
        medians = ndimage.median_filter(power[::OVERSAMPLING], BACKGROUND, mode="mirror")
        background = np.repeat(medians, OVERSAMPLING)[:count] / np.log(2) + np.finfo(float).tiny
        background = np.maximum(background, 1e-12 * power.max())
        surprise = BACKGROUND_DEGREES * np.log1p(power / background / BACKGROUND_DEGREES)  # the tail of Fisher's F
        kept = frequencies * span >= FEWEST_CYCLES - 1
        return cls(frequencies[kept], power[kept], surprise[kept])

    @property
    def log_trials(self) -> float:
        """The log of how many separate periods it tries."""
        return float(np.log(len(self.frequencies) / OVERSAMPLING * 2))

    def surprise_at(self, period: float) -> float:
        """At a period that was known beforehand. It is 0 for one that these times can't show."""
        return float(np.interp(1 / period, self.frequencies, self.surprise, left=0.0, right=0.0))

    def peaks(self, count: int, shortest: float = 0.0, longest: float = np.inf) -> list[Peak]:
        """The most surprising in a range of periods, the highest first."""
        summits = np.flatnonzero(self.power == ndimage.maximum_filter1d(self.power, 2 * OVERSAMPLING + 1))
        periods = 1 / self.frequencies[summits]
        summits = summits[(shortest <= periods) & (periods <= longest)]
        best = summits[np.argsort(-self.surprise[summits], kind="stable")[:count]]
        return [Peak(float(1 / self.frequencies[summit]), float(self.surprise[summit])) for summit in best]


def some_of(rows: int) -> Array | slice:
    """Rows enough for a periodogram. They are random, since a stride could fall in step with a season."""
    return slice(None) if rows <= MOST_ROWS else np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)


def detrended(X: Array, y: Array) -> Array:
    """The tamed targets less a parabola in each input, whose power would otherwise leak into every frequency."""
    y = tamed(y)
    if X.shape[1] > min(len(X) / 8, MOST_TRENDS):  # the parabolas would explain noise too, or cost too much
        return y
    centred = X - X.mean(axis=0)
    scaled = centred / np.abs(centred).max(axis=0).clip(min=np.finfo(float).tiny)
    design = np.column_stack([np.ones(len(X)), scaled, scaled**2])
    ridge = 1e-8 * len(X) * np.eye(design.shape[1])
    return y - design @ np.linalg.solve(design.T @ design + ridge, design.T @ y)
