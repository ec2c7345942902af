"""Small tanh networks, many at once. Inputs to a unit are averaged, so that N(0, 1) weights suit any width."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from gpbench.core.numerics.linalg import Array


def sources(widths: Sequence[int]) -> Array:
    """For each weight, the number of the input, unit or layer's bias that it leads out of.

    `widths` are the inputs' and then the hidden layers'. There is one output.
    """
    numbers = np.split(np.arange(sum(widths) + len(widths)), np.cumsum(np.add(widths, 1)))
    return np.concatenate([np.tile(layer, after) for layer, after in zip(numbers, [*widths[1:], 1])])


def network(weights: Array, widths: Sequence[int], X: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Outputs (S, n) for S rows of weights, and the map from the outputs' gradient to the weights'."""
    layers: list[tuple[Array, Array]] = []
    values, start = X.T[None], 0
    for before, after in pairwise([*widths, 1]):
        block = weights[:, start : (start := start + (before + 1) * after)].reshape(-1, after, before + 1)
        inputs, matrix = np.tanh(values, out=values) if layers else values, block[..., 1:] / np.sqrt(before)
        values = matrix @ inputs
        values += block[..., :1]
        layers.append((matrix, inputs))

    def backward(d_outputs: Array) -> Array:
        d_values, parts = d_outputs[:, None], []
        for matrix, inputs in reversed(layers):
            d_matrix = d_values @ inputs.transpose(0, 2, 1) / np.sqrt(inputs.shape[1])
            parts.append(np.dstack([d_values.sum(axis=2), d_matrix]).reshape(len(weights), -1))
            if len(parts) < len(layers):
                d_values = matrix.transpose(0, 2, 1) @ d_values
                d_values *= 1 - inputs * inputs
        return np.hstack(parts[::-1])

    return values[:, 0], backward
