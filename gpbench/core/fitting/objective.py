"""What a search for hyperparameters climbs: the log evidence, plus the log prior."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from gpbench.core.fitting.priors import Independent, Prior
from gpbench.core.inference.posterior import Posterior
from gpbench.core.likelihoods import Likelihood, Sites
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import LogNormal

SLACK = 300  # the evidence's error is second order in an iteration's, so a search can stop those early


class Covariance(Protocol):
    """What has the prior's hyperparameters: a kernel, or inducing inputs that hold one."""

    @property
    def theta(self) -> Array:
        """The free parameters, as the optimiser sees them."""

    def with_theta(self, theta: Array) -> Self:
        """A copy with these."""

    def priors(self) -> list[LogNormal | None]:
        """The prior that was given for each entry of `theta`, if one was."""

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy whose unset values come from the data."""

    def bounds(self, X: Array, variance: float) -> Array:
        """Bounds (p, 2) on `theta`."""


class Evidence(Protocol):
    """What an inference method returns: a posterior that can differentiate its log evidence."""

    @property
    def log_evidence(self) -> float:
        """log p(y | theta), or an approximation to it."""

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """For the covariance's `theta`, then the likelihood's. With `overwrite`, the posterior may be used up."""


class IteratedEvidence(Evidence, Protocol):
    """What Laplace and EP return."""

    def compact(self) -> Posterior:
        """The posterior as prediction needs it."""

    @property
    def sites(self) -> Sites:
        """Where the iteration ended."""


C = TypeVar("C", bound=Covariance)
L = TypeVar("L", bound=Likelihood)
Inference = Callable[[C, L, Array, Array], Evidence]
Iteration = Callable[[C, L, Array, Array, Sites | None, float], IteratedEvidence]


class WarmStarted(Generic[C, L]):
    """Laplace or EP for use in a search: each run starts from the last one on the same targets, and stops early."""

    def __init__(self, iterate: Iteration[C, L]) -> None:
        self.iterate = iterate
        self.y: Array | None = None
        self.sites: Sites | None = None

    def __call__(self, kernel: C, likelihood: L, X: Array, y: Array) -> Evidence:
        """The posterior, a little short of convergence."""
        posterior = self.iterate(kernel, likelihood, X, y, self.sites if y is self.y else None, SLACK)
        if np.isfinite(posterior.log_evidence):
            self.y = y
            self.sites = posterior.sites
        return posterior


@dataclass(frozen=True, eq=False)
class Objective(Generic[C, L]):
    """log p(y | theta) + log p(theta), where `theta` is the logs of the kernel's free values, then the likelihood's.

        Calling it gives the value and the gradient, so any optimiser or sampler can use it.

        Parameters
        ----------
        infer
            An inference method, such as `exact` or `laplace`.
        kernel, likelihood
            The model, with its values set. They are where `start` lies.
        X, y
            The data, (n, d) and (n,).
        variance
            The latent function's rough size, to which default bounds are relative.
        prior
            By default, the priors that the kernel and the likelihood were given, and otherwise flat.

        Examples
        --------
        >>> from gpbench.core.inference.exact import exact
        >>> from gpbench.core.kernels import Matern
        >>> from gpbench.core.inference.posterior import Posterior
    from gpbench.core.likelihoods import Gaussian
        >>> X = np.linspace(0, 5, 20)[:, None]
        >>> objective = Objective(exact, Matern(1.5, 1.0, 1.0), Gaussian(0.1), X, np.sin(X[:, 0]))
        >>> value, gradient = objective(objective.start)
    """

    infer: Inference[C, L]
    kernel: C
    likelihood: L
    X: Array
    y: Array
    variance: float = 1.0
    prior: Prior | None = None

    @cached_property
    def start(self) -> Array:
        """The `theta` of the model as it was given."""
        return np.concatenate([self.kernel.theta, self.likelihood.theta])

    @cached_property
    def bounds(self) -> Array:
        """Bounds (p, 2) on `theta`."""
        return np.vstack([self.kernel.bounds(self.X, self.variance), self.likelihood.bounds(self.variance)])

    @cached_property
    def _prior(self) -> Prior:
        return self.prior or Independent.of(self.kernel.priors() + self.likelihood.priors())

    @cached_property
    def _kernel_size(self) -> int:
        return len(self.kernel.theta)

    def model(self, theta: Array) -> tuple[C, L]:
        """The kernel and the likelihood at `theta`."""
        split = self._kernel_size
        return self.kernel.with_theta(theta[:split]), self.likelihood.with_theta(theta[split:])

    def posterior(self, theta: Array) -> Evidence:
        """The posterior at `theta`."""
        return self.infer(*self.model(theta), self.X, self.y)

    def __call__(self, theta: Array) -> tuple[float, Array]:
        """The value and the gradient at `theta`."""
        posterior = self.posterior(theta)
        log_prior, slope = self._prior.log_density(theta)
        gradient = posterior.evidence_gradient(overwrite=True) + slope  # first, since it may find the value too
        return posterior.log_evidence + log_prior, gradient
