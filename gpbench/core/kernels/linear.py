"""Kernels of finite rank."""

from __future__ import annotations  # so that help() shows types by their short names

from typing import ClassVar, Self

import numpy as np

from gpbench.core.kernels.base import Evaluation, Gradient
from gpbench.core.kernels.elementary import Columns, Elementary, PerInput, suggests_keywords
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.parameters import Number, Setting
from gpbench.core.scales import column_spread, column_units
from gpbench.errors import InputError


class Constant(Elementary):
    """The same covariance everywhere: an unknown level when added to a kernel, and a scale when it multiplies one.

    Parameters
    ----------
    variance : float, Fixed, Bounded or None
        The covariance. A number is where tuning starts, and None takes the start from the data.
    columns : list of int or str, optional
        Taken by every kernel, and of no effect on this one.

    Examples
    --------
    >>> Constant(4.0)([0.0, 7.0])
    array([[4., 4.],
           [4., 4.]])
    """

    SPAN: ClassVar = {"variance": (1e-6, 1e5)}
    variance: float

    @suggests_keywords
    def __init__(self, variance: Setting = None, *, columns: Columns = None) -> None:
        super().__init__(columns, variance=variance)

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        def contract(dK: Array) -> Gradient:
            return Gradient(self._flatten({"variance": self.variance * dK.sum()}))

        return np.full((len(X), len(Z)), self.variance), contract

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        return {"variance": variance}


class Linear(Elementary):
    """bias + Σ_d variance_d (x_d - c_d)(z_d - c_d): a plane with unknown slopes, which extrapolates a trend.

    For each hyperparameter, a number is where tuning starts, and None takes the start from the data.

    Parameters
    ----------
    variance : float, list of float, Fixed, Bounded or None
        The prior variance of the slopes. A list gives each input its own.
    bias : float, Fixed, Bounded or None
        The prior variance of the plane's height at the offset. A bias of 0 stays 0.
    offset : float or list of float, optional
        The point c, which is never tuned. By default it is the mean of the training inputs, or with `units` their
        median, which like those units ignores a wild value.
    ard : bool, default False
        Whether each input gets its own variance.
    columns : list of int or str, optional
        The inputs that the kernel sees, by position or by a DataFrame's names. By default it sees all.
    units : "sd", float or list of float, optional
        What a slope is taken over in each column. With "sd", one variance can serve columns in different units.

    Examples
    --------
    >>> Linear(variance=2.0, bias=1.0, offset=0.0)([3.0], [4.0])
    array([[25.]])
    """

    SPAN: ClassVar = {"variance": (1e-6, 1e5), "bias": (1e-6, 1e5)}
    MAY_BE_ZERO = ("bias",)
    bias: float

    @suggests_keywords
    def __init__(
        self,
        variance: Setting = None,
        bias: Setting = None,
        offset: Number | None = None,
        *,
        ard: bool = False,
        columns: Columns = None,
        units: str | Number | None = None,
    ) -> None:
        super().__init__(columns, variance=variance, bias=bias)
        self.units = self._checked_units(units)
        self.offset = None if offset is None else np.array(offset, dtype=float)
        self.ard = bool(ard)

    def _centred(self, X: Array) -> Array:
        return (X if self.offset is None else X - self.offset) / self._known_units

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        X = self._centred(X)
        Z = self._centred(Z)

        def contract(dK: Array) -> Gradient:
            dX = dot(dK, Z) * self.variance
            dZ = dot(dK.T, X) * self.variance
            gradients = {"variance": (dX * X).sum(axis=0), "bias": self.bias * dK.sum()}
            return Gradient(self._flatten(gradients), dX / self._known_units, dZ / self._known_units)

        return self.bias + dot(X * self.variance, Z.T), contract

    def _diagonal(self, X: Array) -> Evaluation:
        X = self._centred(X)
        terms = self.variance * X**2

        def contract(dk: Array) -> Gradient:
            gradients = {"variance": dot(dk, terms), "bias": self.bias * dk.sum()}
            return Gradient(self._flatten(gradients), 2 * dk[:, None] * self.variance * X / self._known_units)

        return self.bias + terms.sum(axis=1), contract

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        units = self._units_for(X)
        if self.ard or np.ndim(self.variance):
            return {"variance": variance / X.shape[1] / (column_units(X) / units) ** 2, "bias": variance}
        input_variance = np.sum((column_spread(X) / units) ** 2) or 1.0
        return {"variance": variance / input_variance, "bias": variance}

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy whose unset values, the offset among them, come from the data."""
        kernel = super().initialised(X, variance, reach)
        chosen = self._chosen(X)
        centre = chosen.mean(axis=0) if self.units is None else np.median(chosen, axis=0)
        if self.offset is None:
            kernel.offset = centre
        elif self.offset.shape not in ((), (1,), centre.shape) or not np.isfinite(self.offset).all():
            raise InputError(f"offset must be one finite number or {len(centre)}, one for each input.")
        return kernel

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this kernel."""
        offset = None if self.offset is None else self.offset.tolist()
        return super().settings() | {"offset": offset, "ard": self.ard, "units": self.units}
