"""The record that every iteration leaves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Convergence:
    """How an iteration ended. Closed forms take none."""

    converged: bool = True
    iterations: int = 0
    factorisations: int = 0  # Cholesky factors and triangular inverses, which cost n³/3 each
