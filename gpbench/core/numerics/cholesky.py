"""A positive definite matrix, held as its Cholesky factor."""

from dataclasses import dataclass

import numpy as np

from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array


@dataclass(frozen=True, eq=False)
class Cholesky:
    """A = L Lᵀ. L may be shared between threads or mapped from a file, so only its owner may ask to overwrite it."""

    lower: Array

    def solve(self, rhs: Array) -> Array:
        """A⁻¹ rhs."""
        return linalg.solve(self.lower, rhs)

    def whiten(self, rhs: Array) -> Array:
        """L⁻¹ rhs, for a matrix rhs."""
        return linalg.solve_lower(self.lower, rhs)

    def log_det(self) -> float:
        """log |A|."""
        return linalg.log_det(self.lower)

    def inverse(self, overwrite: bool = False) -> Array:
        """The lower triangle of A⁻¹. Overwriting saves an n × n array, and leaves this factor useless."""
        return linalg.invert_in_place(self.lower if overwrite else np.array(self.lower, order="F"))

    def inverse_diagonal(self) -> Array:
        """diag(A⁻¹), at half the cost of the inverse."""
        return linalg.column_norms(linalg.invert_lower(self.lower))
