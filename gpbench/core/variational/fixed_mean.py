"""Fixed-mean GPs (Ortega et al., arXiv 2412.04177): a sparse GP that learns only a variance round a given mean.

The objective is the log predictive density, less the KL divergence. On its own that would shrink the kernel to the
residuals' size, and the error bars would not grow away from the data. So a second term scores a free mean with the same
covariance, which keeps the kernel true to the data. That mean is then thrown away.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gpbench.core.likelihoods import Gaussian, Softmax, normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches
from gpbench.core.variational.layer import Layer
from gpbench.core.variational.sparse import SparsePosterior

LOGISTIC_VARIANCE = 8 / np.pi  # of the normal whose cdf is nearest the logistic function


class Scored(NamedTuple):
    """A log predictive density summed over rows, and its gradients."""

    value: float
    d_mean: Array  # (b, D)
    d_total: Array  # (b, 1)


# Takes y, the means (b, D), and the total variances (b, 1), which include the noise.
Score = Callable[[Array, Array, Array], Scored]


def regression_score(y: Array, mean: Array, total: Array) -> Scored:
    """Σ log N(y | mean, total)."""
    value = normal_log_density(y[:, None], mean, total).sum()
    slope = (y[:, None] - mean) / total
    return Scored(value, slope, 0.5 * (slope**2 - 1 / total))


def moderated(logits: Array, total: Array) -> Array:
    """MacKay's approximation. A row's logits are all divided by one number, so the likeliest class stays so."""
    return logits * np.sqrt(LOGISTIC_VARIANCE / total)


def classification_score(y: Array, logits: Array, total: Array) -> Scored:
    """Σ log softmax(z)[y], for the moderated logits z."""
    z = moderated(logits, total)
    expansion = Softmax(z.shape[1]).expand(y, z)
    d_total = -0.5 * np.sum(expansion.slope * z, axis=1, keepdims=True) / total
    return Scored(expansion.value.sum(), moderated(expansion.slope, total), d_total)


@dataclass(frozen=True, eq=False)
class FixedMean:
    """The model in training. The layer's variance serves both means, and its own mean is the free one."""

    layer: Layer
    noise: Gaussian  # round the given mean
    free_noise: Gaussian  # round the free one

    @property
    def theta(self) -> Array:
        """The two noises', then the layer's."""
        return np.concatenate([self.noise.theta, self.free_noise.theta, self.layer.theta])

    def with_theta(self, theta: Array) -> Self:
        """A copy with these parameters."""
        lengths = [len(self.noise.theta), len(self.free_noise.theta)]
        noise, free_noise, layer = np.split(theta, np.cumsum(lengths))
        return type(self)(
            self.layer.with_theta(layer), self.noise.with_theta(noise), self.free_noise.with_theta(free_noise)
        )

    def bounds(self, X: Array, variance: float) -> Array:
        """Limits on `theta`."""
        noises = [self.noise.bounds(variance), self.free_noise.bounds(variance)]
        return np.vstack([*noises, self.layer.bounds(X, variance)])

    def objective(self, score: Score, X: Array, y: Array, given: Array, scale: float) -> tuple[float, Array]:
        """The objective and its gradient, from a minibatch in which each row stands for `scale` rows."""
        free_mean, variance, through_layer = self.layer.forward(X)
        fixed = score(y, given, variance + self.noise.noise_variance)
        free = score(y, free_mean, variance + self.free_noise.noise_variance)
        value = scale * (fixed.value + free.value) - self.layer.weights.divergence

        d_noise = self.noise.chain(scale * fixed.d_total[:, 0])
        d_free_noise = self.free_noise.chain(scale * free.d_total[:, 0])
        d_layer = through_layer(scale * free.d_mean, scale * (fixed.d_total + free.d_total)).theta
        return value, np.concatenate([d_noise, d_free_noise, d_layer])


def train_variance(
    model: FixedMean,
    score: Score,
    X: Array,
    y: Array,
    given: Array,
    variance: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> tuple[SparsePosterior, Gaussian]:
    """The posterior of the error round the `given` means (n, D), and the noise. `variance` is the function's size."""
    count = len(y)
    batches = minibatches(count, schedule.batch_size, rng)

    def objective(theta: Array, pace: float) -> tuple[float, Array]:
        rows = next(batches)
        value, gradient = model.with_theta(theta).objective(score, X[rows], y[rows], given[rows], count / len(rows))
        return value / count, gradient / count

    theta, convergence = ascend(objective, model.theta, model.bounds(X, variance), schedule)
    last_value, _ = objective(theta, 0.0)
    if not np.isfinite(last_value):
        convergence = replace(convergence, converged=False)

    trained = model.with_theta(theta)
    inducing = trained.layer.inducing
    posterior = SparsePosterior(
        kernel=inducing.kernel,
        inducing=inducing,
        coefficients=np.zeros(len(inducing.Z)),
        root=trained.layer.weights.roots[0],
        convergence=convergence,
    )
    return posterior, trained.noise
