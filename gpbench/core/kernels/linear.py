"""Kernels of finite rank."""

from typing import Any, ClassVar, Self

import numpy as np

from gpbench.core.kernels.base import Columns, Elementary, Evaluation, Gradient
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.parameters import Number, Setting, column_spread, column_units
from gpbench.errors import InputError


class Constant(Elementary):
    """The same covariance everywhere: an unknown level."""

    SPAN: ClassVar = {"variance": (1e-6, 1e5)}
    variance: float

    def __init__(self, variance: Setting = None, *, columns: Columns = None) -> None:
        super().__init__(columns, variance=variance)

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        K = np.full((len(X), len(Z)), self.variance)
        return K, lambda dK: Gradient(self._flatten({"variance": self.variance * dK.sum()}))

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, Any]:
        return {"variance": variance}


class Linear(Elementary):
    """bias + Σ_d variance_d (x_d - c_d)(z_d - c_d). The offset c is not optimised; unset, it is the training mean."""

    SPAN: ClassVar = {"variance": (1e-6, 1e5), "bias": (1e-6, 1e5)}
    MAY_BE_ZERO = ("bias",)
    variance: Any
    bias: float

    def __init__(
        self,
        variance: Setting = None,
        bias: Setting = None,
        offset: Number | None = None,
        *,
        ard: bool = False,
        columns: Columns = None,
    ) -> None:
        super().__init__(columns, variance=variance, bias=bias)
        self.offset = None if offset is None else np.array(offset, dtype=float)
        self.ard = ard

    def _centred(self, X: Array) -> Array:
        return X if self.offset is None else X - self.offset

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        X, Z = self._centred(X), self._centred(Z)

        def contract(dK: Array) -> Gradient:
            dX, dZ = dot(dK, Z) * self.variance, dot(dK.T, X) * self.variance
            return Gradient(self._flatten({"variance": (dX * X).sum(0), "bias": self.bias * dK.sum()}), dX, dZ)

        return self.bias + dot(X * self.variance, Z.T), contract

    def _diagonal(self, X: Array) -> Evaluation:
        X = self._centred(X)
        terms = self.variance * X**2

        def contract(dk: Array) -> Gradient:
            gradients = {"variance": dot(dk, terms), "bias": self.bias * dk.sum()}
            return Gradient(self._flatten(gradients), 2 * dk[:, None] * self.variance * X)

        return self.bias + terms.sum(axis=1), contract

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, Any]:
        if self.ard or np.ndim(self.variance):
            return {"variance": variance / X.shape[1] / column_units(X) ** 2, "bias": variance}
        return {"variance": variance / (np.sum(column_spread(X) ** 2) or 1.0), "bias": variance}

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        started = super().initialised(X, variance, reach)
        centre = self._chosen(X).mean(axis=0)
        if self.offset is None:
            started.offset = centre
        elif self.offset.shape not in ((), (1,), centre.shape) or not np.isfinite(self.offset).all():
            raise InputError(f"offset must be one finite number or {len(centre)}, one for each input.")
        return started

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"offset": None if self.offset is None else self.offset.tolist(), "ard": self.ard}
