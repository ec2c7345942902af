"""Stochastic variational inference (Hensman, Fusi and Lawrence, 2013) for any feature map and likelihood.

The bound is Σ_i E log p(y_i | f_i) - KL(q ‖ p). The last layer's weights take natural steps, and all else Adam's.
"""

from typing import Any, NamedTuple

import numpy as np

from gpbench.core.inference.posterior import Posterior
from gpbench.core.likelihoods import Expectation, Gaussian, Likelihood
from gpbench.core.numerics import linalg
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array, blocks, dot
from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches
from gpbench.core.variational.inducing import FeatureMap, Features, Inducing
from gpbench.core.variational.layer import MultiOutputPosterior, Weights
from gpbench.core.variational.sparse import SparsePosterior

NATURAL_RATE = 0.1


class Bound(NamedTuple):
    value: float
    gradient: Array  # for the feature map's `theta`, then the likelihood's
    features: Features
    expected: Expectation


def bound(
    mapping: FeatureMap, weights: Weights, likelihood: Likelihood, X: Array, y: Array, scale: float, rng: Any
) -> Bound:
    """The bound from a minibatch, in which each row stands for `scale` rows."""
    features, backward = mapping.features(X, rng)
    mean, variance, pull_back = weights.marginals(features)
    expected = likelihood.expected_log_density(y, mean, variance, rng)
    d_mean, d_variance = scale * expected.mean, scale * expected.variance
    gradient = backward(pull_back(d_mean, d_variance)[0], d_variance.sum(axis=1), d_mean).theta
    value = scale * expected.value - weights.divergence - features.penalty
    return Bound(value, np.concatenate([gradient, scale * expected.theta]), features, expected)


class NaturalParameters:
    """q's precisions less I, and precision-weighted means. A natural gradient step is a moving average of them."""

    def __init__(self, size: int, outputs: int) -> None:
        self.precisions = [np.zeros((size, size), order="F") for _ in range(outputs)]
        self.shift = np.zeros((size, outputs))

    def absorb(self, weights: Weights, A: Array, expected: Expectation, keep: float, gain: float) -> None:
        """Each row adds a Gaussian site whose precision is -2 ∂E/∂variance."""
        tau = -2 * expected.variance
        self.shift = keep * self.shift + gain * dot(A, expected.mean + tau * dot(A.T, weights.mean))
        self.precisions = [linalg.add_outer(P, A * np.sqrt(t), gain, keep) for P, t in zip(self.precisions, tau.T)]

    def weights(self) -> Weights:
        chols = [linalg.cholesky(P + np.eye(len(P), order="F")) for P in self.precisions]
        means = [linalg.solve(chol, shift) for chol, shift in zip(chols, self.shift.T)]
        return Weights(np.column_stack(means), np.stack([linalg.invert_lower(chol) for chol in chols]))


class Trained(NamedTuple):
    mapping: Any
    weights: Weights
    likelihood: Any
    record: dict[str, Any]  # the posterior's `log_evidence` (here the bound) and `convergence`


class Trainer:
    def __init__(self, mapping: FeatureMap, likelihood: Likelihood, X: Array, y: Array, outputs: int, rng: Any) -> None:
        self.mapping, self.likelihood, self.X, self.y, self.rng = mapping, likelihood, X, y, rng
        self.split, size = len(mapping.theta), len(mapping.features(X[:1], rng)[0].design)
        self.natural, self.weights = NaturalParameters(size, outputs), Weights.centred(size, outputs)

    def move(self, theta: Array) -> None:
        self.mapping = self.mapping.with_theta(theta[: self.split])
        self.likelihood = self.likelihood.with_theta(theta[self.split :])

    def step(self, rows: Array, rate: float) -> tuple[float, Array]:
        """Take a natural gradient step on these rows. Returns the bound per row before it, and Adam's gradient."""
        count = len(self.y)
        found = bound(
            self.mapping, self.weights, self.likelihood, self.X[rows], self.y[rows], count / len(rows), self.rng
        )
        self.natural.absorb(self.weights, found.features.design, found.expected, 1 - rate, rate * count / len(rows))
        self.weights = self.natural.weights()
        return found.value / count, found.gradient / count

    def sweep(self, rate: float, rows: int | None = None) -> float:
        """One natural gradient step on all rows, or on a random few. Returns the bound before it."""
        chosen = self.rng.permutation(len(self.y))[:rows]
        total, scale = 0.0, len(self.y) / len(chosen)
        for part in blocks(len(chosen), 1024):
            features = self.mapping.features(self.X[chosen[part]], self.rng)[0]
            moments = self.weights.marginals(features)[:2]
            expected = self.likelihood.expected_log_density(self.y[chosen[part]], *moments, self.rng)
            if rate:
                self.natural.absorb(
                    self.weights, features.design, expected, 1 if part.start else 1 - rate, rate * scale
                )
            total += scale * expected.value
        before = total - self.weights.divergence - getattr(self.mapping, "divergence", features.penalty)
        if rate:
            self.weights = self.natural.weights()
        return before


def train(
    mapping: FeatureMap,
    likelihood: Likelihood,
    X: Array,
    y: Array,
    schedule: Schedule,
    rng: np.random.Generator,
    outputs: int = 1,
    variance: float = 1.0,
    random_features: bool = False,
) -> Trained:
    """`variance` is the latent function's rough size. With no steps in the schedule, only q is fitted."""
    trainer, conjugate = Trainer(mapping, likelihood, X, y, outputs, rng), isinstance(likelihood, Gaussian)
    batches, convergence = minibatches(len(y), schedule.batch_size, rng), Convergence()
    for rate in [1.0] if conjugate else [0.1, 0.2, 0.4, 0.5, 0.5]:  # so that Adam's first gradients mean something
        trainer.sweep(rate, 4096)

    def objective(theta: Array, pace: float) -> tuple[float, Array]:
        trainer.move(theta)
        whole = len(y) <= schedule.batch_size and not random_features
        return trainer.step(next(batches), pace * (3 * NATURAL_RATE if whole else NATURAL_RATE))

    theta = np.concatenate([mapping.theta, likelihood.theta])
    if schedule.max_steps and len(theta):
        bounds = np.vstack([mapping.bounds(X, variance), likelihood.bounds(variance)])
        theta, convergence = ascend(objective, theta, bounds, schedule)
        trainer.move(theta)
    if not random_features:  # whole sweeps rid q of the minibatches' noise; for a Gaussian likelihood, one is exact
        levels = [trainer.sweep(1.0 if conjugate else 0.5)]
        while not conjugate and len(levels) < 50 and (len(levels) < 3 or levels[-1] - levels[-2] > 1e-4 * len(y)):
            levels.append(trainer.sweep(0.5))
    record = {"log_evidence": trainer.sweep(0.0), "convergence": convergence}
    return Trained(trainer.mapping, trainer.weights, trainer.likelihood, record)


def sparse_posterior(inducing: Inducing, weights: Weights, record: dict[str, Any]) -> Posterior:
    if len(weights.roots) > 1:
        return MultiOutputPosterior(inducing=inducing, weights=weights, **record)
    return SparsePosterior(kernel=inducing.kernel, inducing=inducing, **weights.single, **record)
