"""Whether events come true as often as a classifier promised."""

from typing import NamedTuple

import numpy as np

from gpbench.core.numerics.linalg import Array

BINS = 10


class Bins(NamedTuple):
    """For each tenth of probability that has rows: their number, their mean probability, and the share come true."""

    counts: Array
    promised: Array
    happened: Array


def calibration_bins(y: Array, probabilities: Array) -> Bins:
    """For labels (n,) and probabilities (n, C). The event is the second class of two, or else the likeliest."""
    is_binary = probabilities.shape[1] == 2
    event = np.ones(len(y), int) if is_binary else probabilities.argmax(axis=1)
    promised = probabilities[np.arange(len(y)), event]
    tenths = np.minimum(BINS * promised, BINS - 1).astype(int)
    _, bins, counts = np.unique(tenths, return_inverse=True, return_counts=True)
    return Bins(counts, np.bincount(bins, promised) / counts, np.bincount(bins, event == y) / counts)


def calibration_error(y: Array, probabilities: Array) -> float:
    """The mean gap between the promised and the observed shares."""
    bins = calibration_bins(y, probabilities)
    return float(np.average(np.abs(bins.promised - bins.happened), weights=bins.counts))
