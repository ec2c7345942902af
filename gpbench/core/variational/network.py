"""Small tanh networks, many at once. A unit's n inputs are divided by √n, so that N(0, 1) weights suit any width.

`widths` are the input's and then the hidden layers', and there is one output. A network's weights are one vector,
layer by layer and unit by unit, with each unit's bias first.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from gpbench.core.numerics.linalg import Array


def sources(widths: Sequence[int]) -> Array:
    """For each weight, the number of the input, unit or layer's bias that it leads out of."""
    layers = []
    first = 0
    for before, after in pairwise([*widths, 1]):
        layers.append(np.tile(first + np.arange(before + 1), after))
        first += before + 1
    return np.concatenate(layers)


def network(weights: Array, widths: Sequence[int], X: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Outputs (S, n) for S rows of weights, and the map from the outputs' gradient to the weights'."""
    layers: list[tuple[Array, Array]] = []  # each one's matrices (S, after, before) and inputs (S, before, n)
    values = X.T[None]
    start = 0
    for depth, (before, after) in enumerate(pairwise([*widths, 1])):
        stop = start + (before + 1) * after
        block = weights[:, start:stop].reshape(-1, after, before + 1)
        matrix = block[..., 1:] / np.sqrt(before)
        inputs = values if depth == 0 else np.tanh(values, out=values)
        values = matrix @ inputs
        values += block[..., :1]
        layers.append((matrix, inputs))
        start = stop

    def backward(d_outputs: Array) -> Array:
        d_values = d_outputs[:, None]
        d_blocks = []
        for depth in reversed(range(len(layers))):
            matrix, inputs = layers[depth]
            d_biases = d_values.sum(axis=2)
            d_matrix = d_values @ inputs.transpose(0, 2, 1) / np.sqrt(inputs.shape[1])
            d_blocks.append(np.dstack([d_biases, d_matrix]).reshape(len(weights), -1))
            if depth > 0:  # the data need no gradient
                d_values = matrix.transpose(0, 2, 1) @ d_values
                d_values *= 1 - inputs * inputs
        return np.hstack(d_blocks[::-1])

    return values[:, 0], backward
