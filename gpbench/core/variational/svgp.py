"""Stochastic variational inference (Hensman, Fusi and Lawrence, 2013) for any feature map and likelihood.

The bound is Σ_i E log p(y_i | f_i) - KL(q ‖ p). The last layer's weights take natural steps, and all else Adam's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from gpbench.core.likelihoods import Expectation, Gaussian, Likelihood
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches
from gpbench.core.parameters import Fixed
from gpbench.core.variational.features import FeatureMap, Features
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.layer import MultiOutputPosterior, Weights
from gpbench.core.variational.natural import NaturalParameters, matched_sites
from gpbench.core.variational.sparse import SparsePosterior

NATURAL_RATE = 0.1
WARM_UP_RATES = (0.1, 0.2, 0.4, 0.5, 0.5)
WARM_UP_ROWS = 4096
BLOCK_ROWS = 1024
MOST_SWEEPS = 50
SETTLED = 1e-4  # nats a row: a sweep that gains less is the last, and a step that loses more is shortened
MOST_HALVINGS = 20
LEAST_NOISE = 1e-8  # relative to the function's variance

MapT = TypeVar("MapT", bound=FeatureMap)
LikelihoodT = TypeVar("LikelihoodT", bound=Likelihood)


class Bound(NamedTuple):
    """An estimate of the bound, with the parts that a natural step reuses."""

    value: float
    gradient: Array  # for the feature map's `theta`, then the likelihood's
    features: Features
    expected: Expectation


def bound(
    mapping: FeatureMap,
    weights: Weights,
    likelihood: Likelihood,
    X: Array,
    y: Array,
    scale: float,
    rng: np.random.Generator,
) -> Bound:
    """The bound from a minibatch, in which each row stands for `scale` rows."""
    features, through_features = mapping.features(X, rng)
    mean, variance, through_weights = weights.marginals(features)
    expected = likelihood.expected_log_density(y, mean, variance, rng)
    value = scale * expected.value - weights.divergence - features.penalty

    d_mean = scale * expected.mean
    d_variance = scale * expected.variance
    dA, _ = through_weights(d_mean, d_variance)
    d_mapping = through_features(dA, d_variance.sum(axis=1), d_mean).theta
    return Bound(value, np.concatenate([d_mapping, scale * expected.theta]), features, expected)


class Trainer(Generic[MapT, LikelihoodT]):
    """A model in training: its feature map, its likelihood and q, with the natural steps that move q."""

    def __init__(self, mapping: MapT, likelihood: LikelihoodT, X: Array, y: Array, rng: np.random.Generator) -> None:
        self.mapping = mapping
        self.likelihood = likelihood
        self.X = X
        self.y = y
        self.rng = rng
        size = len(mapping.features(X[:1], rng)[0].design)
        outputs = math.prod(likelihood.latent_shape)
        self.natural = NaturalParameters.zeros(size, outputs)
        self.weights = Weights.centred(size, outputs)
        self._split = len(mapping.theta)
        # A Gaussian's steps are exact, and labels' slopes are bounded. Any other likelihood's step can overshoot.
        self._guarded = not (likelihood.conjugate or likelihood.labels)

    def move(self, theta: Array) -> None:
        """Set the feature map's parameters, then the likelihood's."""
        self.mapping = self.mapping.with_theta(theta[: self._split])
        self.likelihood = self.likelihood.with_theta(theta[self._split :])

    def warm_up(self) -> None:
        """Bring q near its optimum, so that Adam's first gradients mean something."""
        if self._guarded:
            self._start_from_first_sites()
        for rate in [1.0] if self.likelihood.conjugate else WARM_UP_RATES:
            self.sweep(rate, WARM_UP_ROWS)

    def step(self, rows: Array, rate: float) -> tuple[float, Array]:
        """Take a natural step on a minibatch. Returns the bound before it, and Adam's gradient, both per row."""
        count = len(self.y)
        scale = count / len(rows)
        likelihood = self.likelihood.at(rows)
        before = bound(self.mapping, self.weights, likelihood, self.X[rows], self.y[rows], scale, self.rng)

        def bound_at(weights: Weights) -> float:
            expected = self._expectation(before.features, weights, rows)
            return scale * expected.value - weights.divergence - before.features.penalty

        A = before.features.design
        target = self._editable_parameters()
        target.absorb(A, *matched_sites(before.expected, A, self.weights), 1 - rate, rate * count / len(rows))
        self._advance(target, before.value, bound_at)
        return before.value / count, before.gradient / count

    def sweep(self, rate: float, most_rows: int | None = None) -> float:
        """Take one natural step on all rows, or on a random few. Returns the bound before it."""
        rows = self.rng.permutation(len(self.y))[:most_rows]
        scale = len(self.y) / len(rows)
        target = self._editable_parameters()
        keep = 1 - rate
        total = 0.0
        for block in blocks(len(rows), BLOCK_ROWS):
            features, _ = self.mapping.features(self.X[rows[block]], self.rng)
            expected = self._expectation(features, self.weights, rows[block])
            target.absorb(features.design, *matched_sites(expected, features.design, self.weights), keep, rate * scale)
            keep = 1.0
            total += scale * expected.value
        before = total - self.weights.divergence - self.mapping.divergence
        self._advance(target, before, lambda weights: self.evaluate(weights, rows))
        return before

    def settle(self) -> None:
        """Rid q of the minibatches' noise, by sweeps over all rows. For a Gaussian likelihood, one is exact."""
        if self.likelihood.conjugate:
            self.sweep(1.0)
            return
        levels = [self.sweep(0.5), self.sweep(0.5), self.sweep(0.5)]
        while len(levels) < MOST_SWEEPS and levels[-1] - levels[-2] > SETTLED * len(self.y):
            levels.append(self.sweep(0.5))

    def evaluate(self, weights: Weights, rows: Array) -> float:
        """The bound for this q, estimated from these rows."""
        scale = len(self.y) / len(rows)
        total = 0.0
        for block in blocks(len(rows), BLOCK_ROWS):
            features, _ = self.mapping.features(self.X[rows[block]], self.rng)
            total += scale * self._expectation(features, weights, rows[block]).value
        return total - weights.divergence - self.mapping.divergence

    def _expectation(self, features: Features, weights: Weights, rows: Array) -> Expectation:
        mean, variance, _ = weights.marginals(features)
        return self.likelihood.at(rows).expected_log_density(self.y[rows], mean, variance, self.rng)

    def _start_from_first_sites(self) -> None:
        """From the prior, Newton's step to a count in the thousands would overshoot by hundreds on the log scale."""
        sites = self.likelihood.first_sites(self.y)
        for rows in blocks(len(self.y), BLOCK_ROWS):
            features, _ = self.mapping.features(self.X[rows], self.rng)
            precision = sites.precision[rows, None]
            shift = sites.shift[rows, None] - precision * features.offset
            self.natural.absorb(features.design, precision, shift, keep=1.0, gain=1.0)
        self.weights = self.natural.weights()

    def _editable_parameters(self) -> NaturalParameters:
        """A step that may be shortened needs the old parameters left as they are."""
        return self.natural.copy() if self._guarded else self.natural

    def _advance(self, target: NaturalParameters, before: float, bound_at: Callable[[Weights], float]) -> None:
        """Move q to `target`. A guarded step is halved until it doesn't lower the bound, or else is not taken."""
        if not self._guarded:
            self.natural = target
            self.weights = target.weights()
            return
        for _ in range(MOST_HALVINGS):
            weights = target.weights()
            with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows fails the test below
                after = bound_at(weights)
            if after >= before - SETTLED * len(self.y):
                self.natural = target
                self.weights = weights
                return
            target = target.halfway_to(self.natural)


@dataclass(frozen=True, eq=False)
class Trained(Generic[MapT, LikelihoodT]):
    """What training found."""

    mapping: MapT
    weights: Weights
    likelihood: LikelihoodT
    bound: float  # on the log evidence
    convergence: Convergence


def train(
    mapping: MapT,
    likelihood: LikelihoodT,
    X: Array,
    y: Array,
    schedule: Schedule,
    rng: np.random.Generator,
    *,
    variance: float = 1.0,
    random_features: bool = False,
) -> Trained[MapT, LikelihoodT]:
    """Maximise the bound over q, the feature map and the likelihood. With no steps in the schedule, only q is fitted.

    `variance` is the latent function's rough size, which sets the hyperparameters' limits. `random_features` says that
    the features are drawn afresh at every call, so that even a pass over all rows is noisy.
    """
    if isinstance(likelihood, Gaussian) and np.min(likelihood.variances) == 0:
        # The bound divides by the noise, so training has a little, though the model keeps none.
        noisy = Gaussian(Fixed(LEAST_NOISE * variance), likelihood.known)
        found = train(mapping, noisy, X, y, schedule, rng, variance=variance, random_features=random_features)
        return Trained(found.mapping, found.weights, likelihood, found.bound, found.convergence)

    trainer = Trainer(mapping, likelihood, X, y, rng)
    trainer.warm_up()

    batches = minibatches(len(y), schedule.batch_size, rng)
    noise_free = len(y) <= schedule.batch_size and not random_features
    rate = 3 * NATURAL_RATE if noise_free else NATURAL_RATE

    def objective(theta: Array, pace: float) -> tuple[float, Array]:
        trainer.move(theta)
        return trainer.step(next(batches), pace * rate)

    theta = np.concatenate([mapping.theta, likelihood.theta])
    convergence = Convergence()
    if schedule.max_steps and len(theta):
        bounds = np.vstack([mapping.bounds(X, variance), likelihood.bounds(variance)])
        theta, convergence = ascend(objective, theta, bounds, schedule)
        trainer.move(theta)
    if not random_features:
        trainer.settle()

    value = trainer.evaluate(trainer.weights, rng.permutation(len(y)))
    if not np.isfinite(value):
        convergence = replace(convergence, converged=False)
    return Trained(trainer.mapping, trainer.weights, trainer.likelihood, value, convergence)


def sparse_posterior(trained: Trained[Inducing, LikelihoodT]) -> SparsePosterior | MultiOutputPosterior:
    """The posterior of a trained SVGP, whose `log_evidence` is the bound."""
    inducing = trained.mapping
    weights = trained.weights
    if trained.likelihood.latent_shape:
        return MultiOutputPosterior(
            inducing=inducing, weights=weights, log_evidence=trained.bound, convergence=trained.convergence
        )
    return SparsePosterior(
        kernel=inducing.kernel,
        inducing=inducing,
        coefficients=weights.mean[:, 0],
        root=weights.roots[0],
        log_evidence=trained.bound,
        convergence=trained.convergence,
    )
