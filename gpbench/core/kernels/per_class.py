"""One kernel for each class."""

from typing import Self

import numpy as np

from gpbench.core.kernels.base import Composite, Contraction, Evaluation, Gradient, Kernel, _gathered
from gpbench.core.numerics.linalg import Array


class PerClass(Composite):
    """The kernels of independent latent functions, one for each class. Its matrices are stacked, (C, n, m).

    `GPClassifier` makes one from a list of kernels.

    Attributes
    ----------
    parts : list of Kernel
        In the order of the classes.
    """

    def _join(self, values: list[Array], contractions: list[Contraction]) -> Evaluation:
        def contract(dK: Array) -> Gradient:
            return _gathered([contract_part(part) for contract_part, part in zip(contractions, dK)])

        return np.stack(values), contract

    def _shares(self, variance: float) -> list[float]:
        return [variance] * len(self.parts)

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy in which each class's kernel is initialised as it would be alone."""
        return type(self)(*(part.initialised(X, variance, reach) for part in self.parts))

    def __repr__(self) -> str:
        return repr(self.parts)


def each_class(kernel: Kernel, X: Array, Z: Array, classes: int) -> Array:
    """Each class's covariances (C, n, m). A kernel that they share is computed and held once."""
    return np.broadcast_to(kernel(X, Z), (classes, len(X), len(Z)))
