"""The kernel for categories."""

from __future__ import annotations  # so that help() shows types by their short names

from typing import ClassVar

import numpy as np

from gpbench.core.kernels.base import Evaluation, Gradient
from gpbench.core.kernels.elementary import Columns, Elementary, PerInput, suggests_keywords
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Setting

SPACING = 0.25  # of the sd, between successive codes, when neighbours are sought


class Categorical(Elementary):
    """variance where two rows are equal in the chosen columns, and 0 elsewhere: a random effect for each level.

    A level with few rows is shrunk toward the rest, and a new one gets their spread. Multiply it by another kernel to
    give each level a function of its own.

    Parameters
    ----------
    variance : float, Fixed, Bounded or None
        The variance between levels. A number is where tuning starts, and None takes the start from the data.
    columns : list of int or str, optional
        The inputs that hold the levels' codes, by position or by a DataFrame's names. By default it sees all.

    Examples
    --------
    >>> Categorical(2.0)([3.0], [3.0, 4.0])
    array([[2., 0.]])
    """

    SPAN: ClassVar = {"variance": (1e-6, 1e5)}
    variance: float

    @suggests_keywords
    def __init__(self, variance: Setting = None, *, columns: Columns = None) -> None:
        super().__init__(columns, variance=variance)

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        equal = np.ones((len(X), len(Z)), bool)
        for x, z in zip(X.T, Z.T):
            equal &= x[:, None] == z
        K = np.where(equal, self.variance, 0.0)

        def contract(dK: Array) -> Gradient:
            return Gradient(self._flatten({"variance": np.einsum("ij,ij", dK, K)}))

        return K, contract

    def _coordinates(self, X: Array) -> list[Array]:
        """The codes on a line, which keeps each level's rows together."""
        return [SPACING * np.sqrt(self.variance) * self._chosen(X)]

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        return {"variance": variance}
