"""Deep GPs by doubly stochastic variational inference (Salimbeni and Deisenroth, 2017).

Each hidden layer adds a GP to its input. A draw through the hidden layers, then the last layer's features, is a random
feature map, so SVGP's bound and optimiser train it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Gradient, SquaredExponential
from gpbench.core.numerics.linalg import Array, blocks, dot
from gpbench.core.numerics.quadrature import fixed_normals
from gpbench.core.variational.features import Backward, Features
from gpbench.core.variational.inducing import Inducing, movable
from gpbench.core.variational.layer import Layer, Weights

LEAST_VARIANCE = 1e-12  # keeps a draw's gradient finite
BLOCK_ROWS = 8  # each becomes one row for every path


@dataclass(frozen=True, eq=False)
class Deep:
    """The random feature map of a deep GP: hidden layers of one width, then the last layer's inducing inputs."""

    hidden: Sequence[Layer]
    last: Inducing
    projection: Array  # the first hidden layer's linear mean, (d, width). Later ones have the identity
    sizes: Sequence[int]  # of each hidden layer's `theta`

    @classmethod
    def of(cls, hidden: Sequence[Layer], last: Inducing, projection: Array) -> Self:
        """The deep GP with these layers."""
        return cls(hidden, last, projection, [len(layer.theta) for layer in hidden])

    @property
    def theta(self) -> Array:
        """Each layer's, from the first to the last."""
        return np.concatenate([*(layer.theta for layer in self.hidden), self.last.theta])

    @property
    def divergence(self) -> float:
        """The hidden layers' KL divergences."""
        return sum(layer.weights.divergence for layer in self.hidden)

    def with_theta(self, theta: Array) -> Self:
        """A copy with these parameters."""
        *hidden_thetas, last_theta = np.split(theta, list(accumulate(self.sizes)))
        hidden = [layer.with_theta(part) for layer, part in zip(self.hidden, hidden_thetas)]
        return replace(self, hidden=hidden, last=self.last.with_theta(last_theta))

    def bounds(self, X: Array, variance: float) -> Array:
        """Limits on `theta`. Each layer's come from the inputs that it would have if those before it added nothing."""
        limits = []
        for depth, layer in enumerate(self.hidden):
            limits.append(layer.bounds(X, 1.0))
            X = self.prior_mean(depth, X)
        return np.vstack([*limits, self.last.bounds(X, variance)])

    def prior_mean(self, depth: int, inputs: Array) -> Array:
        """What the hidden layer at this depth passes on before its GP is added, (n, width)."""
        return dot(inputs, self.projection) if depth == 0 else inputs

    def features(self, X: Array, rng: np.random.Generator) -> tuple[Features, Backward]:
        """The last layer's features at one draw through the hidden layers, h = prior mean + mean + sd · ε."""
        steps = []
        for depth, layer in enumerate(self.hidden):
            mean, variance, through_layer = layer.forward(X)
            sd = np.sqrt(variance + LEAST_VARIANCE)
            noise = rng.standard_normal(mean.shape)
            X = self.prior_mean(depth, X) + mean + sd * noise
            steps.append((through_layer, noise / (2 * sd)))  # dh/dvariance
        features, through_last = self.last.features(X)

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            last = through_last(dA, d_residual, d_offset)
            d_thetas = [last.theta]
            dh = last.X
            for depth in reversed(range(len(steps))):
                through_layer, slope = steps[depth]
                gradient = through_layer(dh, dh * slope)
                d_thetas.append(gradient.theta)
                if depth > 0:  # the data need no gradient
                    dh = dh + gradient.X
            return Gradient(np.concatenate(d_thetas[::-1]))

        return features._replace(penalty=self.divergence), backward


def deep_start(X: Array, layers: int, width: int, count: int, rng: np.random.Generator) -> Deep:
    """A deep GP with `count` inducing inputs a layer, whose hidden layers pass their input on almost unchanged.

    X is standardised. With more than `width` columns, it goes onto its principal components.
    """
    if layers > 1 and X.shape[1] > width:
        _, directions = np.linalg.eigh(dot(X.T, X))
        projection = directions[:, -width:]
    else:
        projection = np.eye(X.shape[1])

    def inducing(inputs: Array, variance: float) -> Inducing:
        return movable(SquaredExponential(ard=True).initialised(inputs, variance), inputs, count, rng)

    projected = dot(X, projection)
    weights = Weights.centred(min(count, len(X)), projection.shape[1], sd=0.01)
    hidden = [Layer(inducing(X if depth == 0 else projected, 0.1), weights) for depth in range(layers - 1)]
    return Deep.of(hidden, inducing(projected, 1.0), projection)


@dataclass(frozen=True, eq=False, kw_only=True)
class DeepPosterior(Posterior):
    """At each input an equal mixture of Gaussians, one for each fixed quasi-random path through the hidden layers."""

    mapping: Deep
    weights: Weights
    paths: int = 128

    def components(self, X: Array) -> tuple[Array, Array]:
        """The mixture's means and variances, (paths, m). With no hidden layer there is one path."""
        means, variances = zip(*(self._components(X[rows]) for rows in blocks(len(X), BLOCK_ROWS)))
        return np.hstack(means), np.hstack(variances)

    def _components(self, X: Array) -> tuple[Array, Array]:
        hidden = self.mapping.hidden
        rows = len(X)
        width = self.mapping.projection.shape[1]
        for depth, layer in enumerate(hidden):
            noise = fixed_normals(self.paths, width * len(hidden))[:, None, width * depth : width * (depth + 1)]
            mean, variance, _ = layer.forward(X)
            centre = (self.mapping.prior_mean(depth, X) + mean).reshape(-1, rows, width)
            sd = np.sqrt(variance).reshape(centre.shape)
            X = (centre + sd * noise).reshape(-1, width)
        features, _ = self.mapping.last.features(X)
        mean, variance, _ = self.weights.marginals(features)
        return mean.reshape(-1, rows), variance.reshape(-1, rows)

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        means, variances = self.components(X)
        return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)

    def sample(self, X: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws at X, (count, m), each through its own joint draw of every hidden layer."""
        return np.stack([self._draw(X, rng) for _ in range(count)])

    def _draw(self, X: Array, rng: np.random.Generator) -> Array:
        for depth, layer in enumerate(self.mapping.hidden):
            X = self.mapping.prior_mean(depth, X) + layer.weights.sample(layer.inducing, X, 1, rng)[0]
        return self.weights.sample(self.mapping.last, X, 1, rng)[0, :, 0]
