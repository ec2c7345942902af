"""Where the data say nothing, a classifier should give the base rates.

A GP's constant is the latent function's level, which the link and a wide prior turn into nearly even odds.
"""

from typing import NamedTuple

import numpy as np

from gpbench.core.numerics.linalg import Array

FAR = 1e30  # an input that is beyond every length-scale
REACH = 0.25  # of the far variance: a row whose latent moments differ from the far ones by more is left as it is


class Prediction(NamedTuple):
    """Latent moments, (m,) or (m, C), and the classes' probabilities (m, C)."""

    mean: Array
    variance: Array
    probabilities: Array


def toward_base_rates(own: Prediction, far: Prediction, rates: Array) -> Array:
    """Probabilities (m, C), reweighted so that they near `rates` as their latent moments near those of one far row."""
    gaps = ((own.mean - far.mean) ** 2 + np.abs(own.variance - far.variance)) / far.variance
    distance = gaps.reshape(len(gaps), -1).mean(axis=1, keepdims=True)
    ignorance = (1 - distance / REACH).clip(min=0) ** 2
    weighted = own.probabilities * (rates / far.probabilities.clip(min=1e-12)) ** ignorance
    return weighted / weighted.sum(axis=1, keepdims=True)
