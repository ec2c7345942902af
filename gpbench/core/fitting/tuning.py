"""Hyperparameters by maximising the evidence (R&W 5.4), with guards against its two usual false peaks.

One takes structure for noise, and gives a flat mean. The other takes noise for structure, and gives intervals that
vanish near the data.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian, Likelihood
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import Optimum, maximise

REACHES, NOISE_SHARES = (1.0, 0.3, 0.1, 0.03, 0.01), (0.1, 0.8, 0.001)  # of the inputs' extent, and of the variance
MANY_PARAMETERS = 20  # beyond which a search's long tail only fits noise, and is cut short
SLACK = 300  # the evidence's error is second order in an iteration's, so a search can stop those early
MEDIAN_SQUARE = 0.455  # of a standard normal
CONVINCING = 3.0  # nats, or odds of 20 to 1


class Tuned(NamedTuple):
    kernel: Any  # or inducing inputs, which hold one
    likelihood: Any
    convergence: Convergence = Convergence()


def _best_start(
    infer: Callable[..., Any], kernel: Any, likelihood: Likelihood, X: Array, y: Array, variance: float
) -> tuple[Any, Likelihood]:
    """Unset values try a few sizes first."""
    dense = X.shape[1] <= 2  # in more dimensions, points are too far apart to show fine structure
    sizes = product(REACHES, NOISE_SHARES) if dense else product(REACHES[: 1 + (X.shape[1] <= 10)], NOISE_SHARES[:1])
    pairs = (
        (kernel.initialised(X, variance, reach), likelihood.initialised(variance, share)) for reach, share in sizes
    )
    starts = list({(*start.theta, *noise.theta): (start, noise) for start, noise in pairs}.values())
    few: Any = slice(None) if dense else np.random.default_rng(0).permutation(len(X))[:300]
    if len(starts) == 1:
        return starts[0]
    return max(starts, key=lambda start: infer(start[0], start[1].at(few), X[few], y[few]).log_evidence)


def _unexplained_inputs(X: Array, residuals: Array) -> Array:
    """Whether neighbours along each input have residuals that are alike, by four standard errors or more."""
    shuffle = np.random.default_rng(0).permutation(len(X))  # so that equal inputs aren't left in the file's order
    X, residuals = X[shuffle], (residuals - residuals.mean(axis=0))[shuffle].reshape(len(X), -1)
    ordered = residuals[np.argsort(X, axis=0, kind="stable")]
    return np.sum(ordered[1:] * ordered[:-1], axis=(0, 2)) * np.sqrt(len(X)) > 4 * np.sum(residuals**2)


class _Search:
    """The evidence as a function of `theta`: the kernel's, then the likelihood's."""

    def __init__(
        self, infer: Any, kernel: Any, likelihood: Likelihood, X: Array, y: Array, variance: float, tolerance: float
    ) -> None:
        self.infer, self.unset, self.X, self.y, self.variance = infer, kernel, X, y, variance
        self.warm: dict[str, Any] = {} if isinstance(likelihood, Gaussian) else {"slack": SLACK}
        self.kernel, self.likelihood = _best_start(partial(infer, **self.warm), kernel, likelihood, X, y, variance)
        self.first = np.concatenate([self.kernel.theta, self.likelihood.theta])
        self.bounds = np.vstack([self.kernel.bounds(X, variance), self.likelihood.bounds(variance)])
        many = len(self.first) > MANY_PARAMETERS and isinstance(kernel, Kernel)
        self.tolerance = max(tolerance, 1e-5) if many else tolerance

    def unpack(self, theta: Array) -> tuple[Any, Any]:
        split = len(self.kernel.theta)
        return self.kernel.with_theta(theta[:split]), self.likelihood.with_theta(theta[split:])

    def posterior(self, theta: Array) -> Any:
        posterior = self.infer(*self.unpack(theta), self.X, self.y, **self.warm)
        if self.warm:
            self.warm["start"] = posterior.sites
        return posterior

    def evidence(self, theta: Array) -> tuple[float, Array]:
        posterior = self.posterior(theta)
        return posterior.log_evidence, posterior.evidence_gradient()

    def climb(self, start: Array) -> Optimum:
        return maximise(self.evidence, start.clip(*self.bounds.T), self.bounds, len(self.X), self.tolerance)

    def with_missed_structure(self, best: Optimum, weights: Array) -> Optimum:
        """Among many inputs, fine structure along one is found only if that input's ℓ starts short."""
        missed = _unexplained_inputs(self.X, weights)  # the weights are in proportion to the residuals
        if not missed.any():
            return best
        narrowed = self.X * np.where(missed, 0.2 / np.sqrt(self.X.shape[1]), 1)
        short, usual = (self.unset.initialised(X, self.variance).theta for X in (narrowed, self.X))
        if np.allclose(short, usual):
            return best
        return max(best, self.climb(np.concatenate([short, self.likelihood.theta])), key=lambda found: found.value)

    def with_noise_unless_disproved(self, best: Optimum, posterior: Any) -> Optimum:
        """If little of what can't be predicted is put down to noise, that must beat a noisy fit convincingly."""
        unpredicted = np.median((self.y - posterior.leave_one_out()[0]) ** 2) / MEDIAN_SQUARE
        if posterior.likelihood.noise_variance >= 0.2 * unpredicted:
            return best
        usual, self.bounds[-1, 0] = self.bounds[-1, 0], min(np.log(unpredicted / 2), self.bounds[-1, 1])
        noisy = self.climb(np.append(self.unset.initialised(self.X, self.variance).theta, np.log(unpredicted)))
        if noisy.value > best.value - CONVINCING:
            return noisy  # and the raised bound stays, for any restarts
        self.bounds[-1, 0] = usual
        return best


def tune(
    infer: Callable[..., Any],
    kernel: Any,
    likelihood: Likelihood,
    X: Array,
    y: Array,
    variance: float = 1.0,
    restarts: int = 0,
    seed: Any = 0,
    tolerance: float = 1e-9,
) -> Tuned:
    """Maximise `infer(kernel, likelihood, X, y).log_evidence`. `variance` is the latent function's rough size."""
    search = _Search(infer, kernel, likelihood, X, y, variance, tolerance)
    if not len(search.first):
        return Tuned(search.kernel, search.likelihood)
    best = search.climb(search.first)
    if isinstance(kernel, Kernel):
        posterior = search.posterior(best.theta)
        if (better := search.with_missed_structure(best, posterior.weights)) is not best:
            best = better
        elif likelihood.settings().get("noise_variance", 0) is None:
            best = search.with_noise_unless_disproved(best, posterior)
    others = search.first + np.random.default_rng(seed).uniform(-2.5, 2.5, (restarts, len(search.first)))
    best = max([best, *map(search.climb, others)], key=lambda found: found.value)
    return Tuned(*search.unpack(best.theta), best.convergence)
