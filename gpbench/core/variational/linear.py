"""Softmax regression on SVGP's bound. Where classes barely overlap, Laplace's probabilities are far too timid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from gpbench.core.inference.linear import SoftmaxLinearPosterior, design
from gpbench.core.kernels import Gradient
from gpbench.core.likelihoods import Softmax
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.variational.features import Backward, Features
from gpbench.core.variational.svgp import train

PRIOR_SD_LIMITS = (0.01, 10.0)  # for standardised inputs


@dataclass(frozen=True, eq=False)
class LinearFeatures:
    """The feature map of a linear model: a constant and the inputs, times the prior's sd."""

    theta: Array  # the log of that sd, (1,)

    @property
    def divergence(self) -> float:
        """Zero, since the sd has no prior."""
        return 0.0

    def with_theta(self, theta: Array) -> Self:
        """A copy with this log sd."""
        return type(self)(theta)

    def bounds(self, X: Array, variance: float) -> Array:
        """Limits on the log sd."""
        return np.log([PRIOR_SD_LIMITS])

    def features(self, X: Array, rng: np.random.Generator) -> tuple[Features, Backward]:
        """A = sd · [1, X]ᵀ, which leaves no variance out."""
        A = np.exp(self.theta) * design(X).T

        def backward(dA: Array, d_residual: Array, d_offset: Array) -> Gradient:
            return Gradient(np.array([np.sum(dA * A)]))

        return Features(A, np.zeros(len(X))), backward


def variational_softmax(
    likelihood: Softmax, X: Array, y: Array, prior_variance: float | None
) -> SoftmaxLinearPosterior:
    """A Gaussian for each class's coefficients, under the prior N(0, prior_variance · I). None maximises the bound."""
    steps = 20_000 if prior_variance is None else 0
    schedule = Schedule(batch_size=512, max_steps=steps, learning_rate=0.05, patience=1)
    start = LinearFeatures(np.log([prior_variance or 1.0]) / 2)
    trained = train(start, likelihood, X, y, schedule, np.random.default_rng(0))
    sd = float(np.exp(trained.mapping.theta[0]))
    return SoftmaxLinearPosterior(
        coefficients=sd * trained.weights.mean.T,
        root=sd * block_diag(*trained.weights.roots),
        prior_variance=sd**2,
        log_evidence=trained.bound,
        convergence=trained.convergence,
    )
