"""Fixed-mean GPs (Ortega et al., arXiv 2412.04177): a sparse GP that learns only a variance round a given mean.

The objective is the log predictive density, less the KL divergence. On its own that would shrink the kernel to the
residuals' size, and the error bars would not grow away from the data. So a second term scores a free mean with the same
covariance, which keeps the kernel true to the data. That mean is then thrown away.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpbench.core.likelihoods import Gaussian, Softmax, normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches
from gpbench.core.variational.layer import Layer
from gpbench.core.variational.sparse import SparsePosterior

LOGISTIC_VARIANCE = 8 / np.pi  # of the normal whose cdf is nearest the logistic function

# From y, means (b, D) and total variances (b, 1), to the log density and its gradients for those two.
Score = Callable[[Array, Array, Array], tuple[float, Array, Array]]


def regression_score(y: Array, mean: Array, total: Array) -> tuple[float, Array, Array]:
    slope = (y[:, None] - mean) / total
    return normal_log_density(y[:, None], mean, total).sum(), slope, 0.5 * (slope**2 - 1 / total)


def moderated(logits: Array, total: Array) -> Array:
    """MacKay's approximation. A row's logits are all divided by one number, so the likeliest class stays so."""
    return logits * np.sqrt(LOGISTIC_VARIANCE / total)


def classification_score(y: Array, logits: Array, total: Array) -> tuple[float, Array, Array]:
    z = moderated(logits, total)
    value, slope, _ = Softmax().expand(y, z)
    return value.sum(), moderated(slope, total), -0.5 * np.sum(slope * z, axis=1, keepdims=True) / total


class FixedMean(NamedTuple):
    layer: Layer
    noise: Gaussian  # round the given mean
    free_noise: Gaussian  # round the free one

    @property
    def theta(self) -> Array:
        return np.concatenate([self.noise.theta, self.free_noise.theta, self.layer.theta])

    def with_theta(self, theta: Array) -> "FixedMean":
        noise, free, layer = np.split(theta, np.cumsum([len(self.noise.theta), len(self.free_noise.theta)]))
        return FixedMean(self.layer.with_theta(layer), self.noise.with_theta(noise), self.free_noise.with_theta(free))

    def objective(self, score: Score, X: Array, y: Array, given: Array, scale: float) -> tuple[float, Array]:
        """From a minibatch, in which each row stands for `scale` rows."""
        free, variance, backward = self.layer.forward(X)
        value, _, d_total = score(y, given, variance + self.noise.noise_variance)
        free_value, d_free, d_free_total = score(y, free, variance + self.free_noise.noise_variance)
        pairs = (self.noise, d_total), (self.free_noise, d_free_total)
        d_noises = [noise.chain(scale * noise.noise_variance * slope) for noise, slope in pairs]
        d_layer = backward(scale * d_free, scale * (d_total + d_free_total)).theta
        return scale * (value + free_value) - self.layer.weights.divergence, np.concatenate([*d_noises, d_layer])


def train_variance(
    model: FixedMean, score: Score, X: Array, y: Array, given: Array, variance: float, schedule: Schedule, rng: Any
) -> tuple[SparsePosterior, Gaussian]:
    """The posterior of the error round the `given` means (n, D), and the noise. `variance` is the function's size."""
    batches = minibatches(len(y), schedule.batch_size, rng)

    def objective(theta: Array, pace: float) -> tuple[float, Array]:
        rows = next(batches)
        value, gradient = model.with_theta(theta).objective(score, X[rows], y[rows], given[rows], len(y) / len(rows))
        return value / len(y), gradient / len(y)

    bounds = np.vstack(
        [model.noise.bounds(variance), model.free_noise.bounds(variance), model.layer.bounds(X, variance)]
    )
    theta, convergence = ascend(objective, model.theta, bounds, schedule)
    layer, noise, _ = model.with_theta(theta)
    inducing, root = layer.inducing, layer.weights.roots[0]
    q = {"coefficients": np.zeros(len(root)), "root": root}
    return SparsePosterior(kernel=inducing.kernel, inducing=inducing, convergence=convergence, **q), noise
