"""Starts near the other peaks of a kernel that was given: other periods, and other ways to share out the scales."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.periodogram import Periodogram, detrended, some_of
from gpbench.core.inference.posterior import Residuals
from gpbench.core.kernels import Kernel, Periodic, Stationary, Sum
from gpbench.core.numerics.linalg import Array

NEAR = 1.35  # the factor within which a period counts as the one that a start meant
UNLIKELY = 3.0  # nats
SHORT_REACH = 0.03  # of the inputs' extent
MINOR_SHARE = 0.05  # of the target's variance


def period_entries(kernel: Kernel) -> Array:
    """Where the free periods are in the kernel's `theta`."""
    return np.flatnonzero([name == "period" for leaf in kernel.leaves() for name in leaf.theta_names()])


class FreePeriod(NamedTuple):
    """A period that is to be fitted."""

    entry: int  # of `theta`
    columns: list[int]
    start: float | None  # if one was given

    def candidates(self, found: list[Periodogram]) -> tuple[list[float], list[float]]:
        """The periods near the start, and the others. The strongest peak may be a harmonic, so its multiples count."""
        near = []
        others = []
        for periodogram in found:
            if self.start is not None:
                near += [peak.period for peak in periodogram.peaks(1, self.start / NEAR, self.start * NEAR)]
            periods = [peak.period for peak in periodogram.peaks(3)]
            others += periods + [multiple * period for period in periods[:1] for multiple in (2, 3)]
        return near, others

    def cost(self, period: float, found: list[Periodogram]) -> float:
        """Nats against a period that is far from the start, and more if it is so short that it may be an alias."""
        if self.start is not None and self.start / NEAR <= period <= self.start * NEAR:
            return 0.0
        may_be_alias = all(period * periodogram.frequencies[-1] < 1 for periodogram in found)
        return 2 * UNLIKELY if may_be_alias else UNLIKELY


def free_periods(kernel: Kernel, width: int) -> list[FreePeriod]:
    """Those of a kernel on `width` inputs, in the order of its `theta`."""
    periods: list[FreePeriod] = []
    entries = period_entries(kernel)
    for leaf in kernel.leaves():
        if isinstance(leaf, Periodic) and "period" in leaf.theta_names():
            columns = leaf.positions(width)
            groups = [[column] for column in columns] if np.ndim(leaf.period) else [columns]
            for group, value in zip(groups, np.atleast_1d(leaf.period)):
                periods.append(FreePeriod(entries[len(periods)], group, value if leaf.is_set("period") else None))
    return periods


def periodograms(X: Array, y: Array, residuals: Residuals, columns: list[int]) -> Iterator[tuple[int, Periodogram]]:
    """Along each of these inputs, the targets' and the residuals'.

    A flexible fit can absorb a season and leave none in its residuals, while other inputs can hide one in the targets.
    """
    rows = some_of(len(X))
    targets = y.reshape(len(y), -1)[rows].astype(float)
    series = [(X[rows], detrended(X[rows], each)) for each in targets.T]
    inputs, errors = residuals
    series += [(inputs, each) for each in errors.reshape(len(inputs), -1).T]
    for column in columns:
        for inputs, values in series:
            periodogram = Periodogram.of(inputs[:, column], values)
            if periodogram is not None:
                yield column, periodogram


def scale_starts(kernel: Kernel, X: Array, variance: float) -> list[Kernel]:
    """For a sum with several unset length-scales, a start in which each part in turn is the short, faint one."""
    if not isinstance(kernel, Sum):
        return []
    scaled = [number for number, part in enumerate(kernel.parts) if _has_unset_scale(part)]
    if len(scaled) < 2:
        return []
    long = kernel.initialised(X, variance).parts
    starts: list[Kernel] = []
    for number in scaled:
        short = kernel.parts[number].initialised(X, MINOR_SHARE * variance, SHORT_REACH)
        starts.append(Sum(*long[:number], short, *long[number + 1 :]))
    return starts


def _has_unset_scale(kernel: Kernel) -> bool:
    distances = [leaf for leaf in kernel.leaves() if isinstance(leaf, Stationary) and not isinstance(leaf, Periodic)]
    return any(not leaf.is_set("lengthscale") for leaf in distances)
