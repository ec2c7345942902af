"""The record that every iteration leaves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Convergence:
    """How an iteration ended. The default stands for a closed form, which takes no steps.

    Attributes
    ----------
    converged : bool
        Whether it met its tolerance.
    iterations : int
        The steps taken.
    factorisations : int
        The Cholesky factors and triangular inverses computed, which cost n³/3 each.
    """

    converged: bool = True
    iterations: int = 0
    factorisations: int = 0
