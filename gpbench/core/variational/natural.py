"""Natural gradient steps for Gaussian weights, as moving averages of Gaussian sites (Khan and Lin, 2017)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpbench.core.likelihoods import Expectation
from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.variational.layer import Weights


def matched_sites(expected: Expectation, A: Array, weights: Weights) -> tuple[Array, Array]:
    """Precisions τ and shifts ν, (b, D), of the sites exp(ν g - τ g² / 2) on g = aᵀv that have E log p's gradients.

        τ = -2 ∂E/∂variance,    ν = ∂E/∂mean + τ aᵀm

    Where the likelihood isn't log-concave, as at an outlier under Student's t, τ is negative and could make q
    improper. It is clipped at zero there. ν uses the same τ, so the means still settle where the bound is flat.
    """
    precision = (-2 * expected.variance).clip(min=0)
    shift = expected.mean + precision * dot(A.T, weights.mean)
    return precision, shift


@dataclass(eq=False)
class NaturalParameters:
    """What the data add to the prior N(0, I): Σ τ a aᵀ to each output's precision, and Σ ν a to its shift."""

    precisions: list[Array]  # D lower triangles (M, M), in Fortran order
    shift: Array  # (M, D)

    @classmethod
    def zeros(cls, size: int, outputs: int) -> Self:
        """The prior's, before any data."""
        precisions: list[Array] = [np.zeros((size, size), order="F") for _ in range(outputs)]
        return cls(precisions, np.zeros((size, outputs)))

    def absorb(self, A: Array, precision: Array, shift: Array, keep: float, gain: float) -> None:
        """Become `keep` times the old values plus `gain` times these rows' sites, (b, D), in place."""
        self.shift = keep * self.shift + gain * dot(A, shift)
        for output, tau in enumerate(precision.T):
            self.precisions[output] = linalg.add_outer(self.precisions[output], A * np.sqrt(tau), gain, keep)

    def copy(self) -> Self:
        """A copy that `absorb` leaves alone."""
        return type(self)([precision.copy(order="F") for precision in self.precisions], self.shift.copy())

    def halfway_to(self, other: Self) -> Self:
        """The average of the two, which is where a step of half the length from one to the other ends."""
        precisions = [(ours + theirs) / 2 for ours, theirs in zip(self.precisions, other.precisions)]
        return type(self)(precisions, (self.shift + other.shift) / 2)

    def weights(self) -> Weights:
        """The q that these parameters describe."""
        identity = np.eye(len(self.shift), order="F")
        chols = [linalg.cholesky(precision + identity) for precision in self.precisions]
        means = [linalg.solve(chol, shift) for chol, shift in zip(chols, self.shift.T)]
        roots = [linalg.invert_lower(chol) for chol in chols]
        return Weights(np.column_stack(means), np.stack(roots))
