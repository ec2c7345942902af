"""Deep GPs by doubly stochastic variational inference (Salimbeni and Deisenroth, 2017).

Each hidden layer adds a GP to its input. A draw through the hidden layers, then the last layer's features, is a random
feature map, so SVGP's bound and optimiser train it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Gradient
from gpbench.core.likelihoods import fixed_normals
from gpbench.core.numerics.linalg import Array, blocks, dot
from gpbench.core.variational.inducing import Backward, Features, Inducing
from gpbench.core.variational.layer import Layer, Weights

LEAST_VARIANCE = 1e-12  # keeps a draw's gradient finite


@dataclass(frozen=True, eq=False)
class Deep:
    hidden: Sequence[Layer]
    last: Inducing
    projection: Array  # the first hidden layer's linear mean, (inputs, width). Later ones have the identity
    sizes: Sequence[int]  # of each hidden layer's `theta`

    @classmethod
    def of(cls, hidden: Sequence[Layer], last: Inducing, projection: Array) -> Self:
        return cls(hidden, last, projection, [len(layer.theta) for layer in hidden])

    @property
    def theta(self) -> Array:
        return np.concatenate([*(layer.theta for layer in self.hidden), self.last.theta])

    def with_theta(self, theta: Array) -> Self:
        *parts, last = np.split(theta, list(accumulate(self.sizes)))
        hidden = [layer.with_theta(part) for layer, part in zip(self.hidden, parts)]
        return replace(self, hidden=hidden, last=self.last.with_theta(last))

    def bounds(self, X: Array, variance: float) -> Array:
        inner = dot(X, self.projection)
        hidden = (layer.bounds(inner if depth else X, 1.0) for depth, layer in enumerate(self.hidden))
        return np.vstack([*hidden, self.last.bounds(inner, variance)])

    def carried(self, depth: int, inputs: Array) -> Array:
        """A hidden layer's prior mean."""
        return inputs if depth else dot(inputs, self.projection)

    def features(self, X: Array, rng: Any) -> tuple[Features, Backward]:
        steps = []
        for depth, layer in enumerate(self.hidden):
            mean, variance, through_layer = layer.forward(X)
            sd, noise = np.sqrt(variance + LEAST_VARIANCE), rng.standard_normal(mean.shape)
            X = self.carried(depth, X) + mean + sd * noise
            steps.append((through_layer, noise / (2 * sd)))
        features, through_last = self.last.features(X)

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            theta, dX, _ = through_last(dA, d_residual, d_offset)
            thetas = [theta]
            for through_layer, slope in reversed(steps):
                theta, below, _ = through_layer(dX, dX * slope)
                thetas.append(theta)
                dX = dX + below if len(thetas) <= len(steps) else None  # the data need no gradient
            return Gradient(np.concatenate(thetas[::-1]))

        return features._replace(penalty=sum(layer.weights.divergence for layer in self.hidden)), backward


@dataclass(frozen=True, eq=False, kw_only=True)
class DeepPosterior(Posterior):
    """A mixture of Gaussians at each input, one for each of some fixed quasi-random paths through the hidden layers."""

    mapping: Deep
    weights: Weights
    paths: int = 128

    def components(self, X: Array) -> tuple[Array, Array]:
        """The mixture's means and variances, (components, m)."""
        means, variances = zip(*(self._components(X[rows]) for rows in blocks(len(X), 8)))
        return np.hstack(means), np.hstack(variances)

    def _components(self, X: Array) -> tuple[Array, Array]:
        hidden, rows, width = self.mapping.hidden, len(X), self.mapping.projection.shape[1]
        for depth, layer in enumerate(hidden):
            noise = fixed_normals(self.paths, width * len(hidden))[:, None, width * depth : width * (depth + 1)]
            mean, variance, _ = layer.forward(X)
            centre = (self.mapping.carried(depth, X) + mean).reshape(-1, rows, width)
            X = (centre + np.sqrt(variance).reshape(centre.shape) * noise).reshape(-1, width)
        mean, variance, _ = self.weights.marginals(self.mapping.last.features(X)[0])
        return mean.reshape(-1, rows), variance.reshape(-1, rows)

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        means, variances = self.components(X)
        return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        def path(inputs: Array) -> Array:
            for depth, layer in enumerate(self.mapping.hidden):
                inputs = self.mapping.carried(depth, inputs) + layer.weights.sample(layer.inducing, inputs, 1, rng)[0]
            return self.weights.sample(self.mapping.last, inputs, 1, rng)[0, :, 0]

        return np.stack([path(X) for _ in range(count)])
