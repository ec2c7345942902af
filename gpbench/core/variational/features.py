"""The contract between the variational trainer and the models that it trains.

Every model is linear in M features with a standard normal prior on their weights. The models differ only in how they
make the features. Shapes use b for a minibatch's rows, and D for the latent function's outputs.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, Self

import numpy as np

from gpbench.core.kernels import Gradient
from gpbench.core.numerics.linalg import Array


class Features(NamedTuple):
    """f = offset + designᵀ v + independent noise of variance `residual`, where v ~ N(0, I) a priori."""

    design: Array  # A, (M, b)
    residual: Array  # (b,)
    offset: Array | float = 0.0  # (b, D)
    penalty: float = 0.0  # the feature map's `divergence`, or an unbiased estimate of it


# From L's gradients for the design, the residual and the offset, to those of L - penalty for `theta` and the inputs.
Backward = Callable[[Array, Array, Array], Gradient]


class FeatureMap(Protocol):
    """What sparse, decoupled, deep and implicit models differ in."""

    @property
    def theta(self) -> Array:
        """The parameters that Adam moves, as one vector."""

    @property
    def divergence(self) -> float:
        """Any KL divergence that the bound pays beyond that of the weights v."""

    def with_theta(self, theta: Array) -> Self:
        """A copy with these parameters."""

    def bounds(self, X: Array, variance: float) -> Array:
        """Limits (p, 2) on `theta`, for inputs X and a function of roughly this variance."""

    def features(self, X: Array, rng: np.random.Generator) -> tuple[Features, Backward]:
        """The features at X, which may be random, and the map that takes gradients back through them."""


def unbounded(count: int) -> Array:
    """Limits (count, 2) for parameters that have none."""
    return np.tile([-np.inf, np.inf], (count, 1))
