"""Kernels that are not made of others: their settings, and their choice of columns."""

from __future__ import annotations  # so that help() shows types by their short names

import dataclasses
import functools
import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ParamSpec, Self

import numpy as np

from gpbench.core.kernels.base import Evaluation, Gradient, Kernel
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Number, Setting, Tunable
from gpbench.core.scales import comparable_units
from gpbench.errors import InputError, KeywordError, unknown

Column = int | np.integer | str
Columns = Column | Sequence[Column] | Array | None
# One number that all inputs share, or one for each.
PerInput = float | Array

Arguments = ParamSpec("Arguments")


def suggests_keywords(constructor: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Make a constructor answer a keyword that it doesn't take with the nearest one that it does."""
    keywords = list(inspect.signature(constructor).parameters)[1:]

    @functools.wraps(constructor)
    def checked(*arguments: Arguments.args, **settings: Arguments.kwargs) -> None:
        for name in settings:
            if name not in keywords:
                raise KeywordError(str(unknown("kernel setting", name, keywords)))
        constructor(*arguments, **settings)

    return checked


def plain(value: object) -> object:
    """A setting in Python's own types, which compare with `==` where arrays don't."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return type(value), plain(list(vars(value).values()))
    return value


def _listed(columns: Columns) -> list[int | str] | None:
    if columns is None:
        return None
    given = np.atleast_1d(np.array(columns, dtype=object))
    listed = [column for column in map(plain, given) if isinstance(column, int | str)]
    if not listed or len(listed) < len(given):
        raise InputError(f"columns must list column numbers or names, not {columns!r}.")
    return listed


class Elementary(Tunable, Kernel):
    """A kernel with hyperparameters of its own, on chosen columns.

    A subclass gives `_cross` and `_scales`, and `_diagonal` unless k(x, x) is its `variance`. These see only the
    chosen columns.

    Parameters
    ----------
    columns : list of int or str, or None
        The inputs that the kernel sees, by position or by a DataFrame's names. None means all of them.
    **hyperparameters
        Each becomes an attribute of the same name.
    """

    variance: PerInput
    units: str | PerInput | None = None  # what distances count in each column, for a subclass that takes them

    def __init__(self, columns: Columns, **hyperparameters: Setting) -> None:
        Tunable.__init__(self, **hyperparameters)
        self.columns = _listed(columns)

    @abstractmethod
    def _cross(self, X: Array, Z: Array) -> Evaluation:
        """K (n, m), and the function that contracts dL/dK."""

    @abstractmethod
    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        """Each hyperparameter's natural size for these data."""

    def _diagonal(self, X: Array) -> Evaluation:
        def contract(dk: Array) -> Gradient:
            gradients = {name: np.zeros_like(vars(self)[name]) for name in self._free}
            gradients["variance"] = self.variance * dk.sum()
            return Gradient(self._flatten(gradients))

        return np.full(len(X), self.variance), contract

    def cross(self, X: Array, Z: Array) -> Evaluation:
        """K (n, m), and the function that contracts dL/dK."""
        return self._widened(self._cross(self._chosen(X), self._chosen(Z)), X.shape[1])

    def diagonal(self, X: Array) -> Evaluation:
        """k(x, x) (n,), and the function that contracts its gradient."""
        return self._widened(self._diagonal(self._chosen(X)), X.shape[1])

    def _checked_units(self, units: str | Number | None) -> str | PerInput | None:
        if units is None or (isinstance(units, str) and units == "sd"):
            return units
        return self._checked("units", units)

    @property
    def _known_units(self) -> PerInput:
        return 1.0 if self.units is None or isinstance(self.units, str) else self.units

    def _units_for(self, X: Array) -> PerInput:
        return comparable_units(X) if isinstance(self.units, str) else self._known_units

    def _chosen(self, X: Array) -> Array:
        if self.columns is None:
            return X
        return X[:, self.positions(X.shape[1])]

    def positions(self, width: int) -> list[int]:
        """The chosen columns among `width`. An estimator has turned names into positions by now."""
        positions = []
        for column in self.columns or range(width):
            if isinstance(column, str) or not -width <= column < width:
                raise InputError(f"The kernel asks for column {column!r}, but X has columns 0 to {width - 1}.")
            positions.append(column)
        return positions

    def _widened(self, evaluation: Evaluation, width: int) -> Evaluation:
        """Scatter the chosen columns' input gradients among all the columns."""
        if self.columns is None:
            return evaluation
        K, contract_chosen = evaluation

        def contract(dK: Array) -> Gradient:
            theta, dX, dZ = contract_chosen(dK)
            selection = np.eye(width)[self.positions(width)]
            if np.ndim(dX):
                dX = dX @ selection
            if np.ndim(dZ):
                dZ = dZ @ selection
            return Gradient(theta, dX, dZ)

        return K, contract

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy whose unset values come from the data: the target's `variance`, and X's extent times `reach`."""
        X = self._chosen(X)
        width = X.shape[1]
        scales = self._scales(X, variance, reach)
        kernel = self._initialised(scales)
        if isinstance(self.units, str):
            kernel.units = self._units_for(X)
        for name in self._names:
            value = vars(kernel)[name]
            if np.ndim(scales[name]) == 1:
                if np.ndim(value) and len(value) != width:
                    raise InputError(f"{name} has {len(value)} values. Give one value or {width}, one for each input.")
                setattr(kernel, name, np.full(width, value))
            elif np.ndim(value):
                raise InputError(f"{name} has {len(value)} values. Give one value.")
        return kernel

    def bounds(self, X: Array, variance: float) -> Array:
        """The lower and upper bounds of `theta` for these inputs and this target's variance, (p, 2)."""
        return self._bounds(self._scales(self._chosen(X), variance, 1.0))

    def usual_theta(self, X: Array, variance: float) -> Array:
        """The `theta` that the data's scales suggest, whatever values were given."""
        scales = self._scales(self._chosen(X), variance, 1.0)
        return np.log(
            np.hstack([[], *(np.broadcast_to(scales[name], np.shape(vars(self)[name])) for name in self._free)])
        )

    def leaves(self) -> Iterator[Elementary]:
        """This kernel alone."""
        yield self

    def map_leaves(self, change: Callable[[Elementary], Kernel]) -> Kernel:
        """`change(self)`."""
        return change(self)

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this kernel."""
        return {**super().settings(), "columns": self.columns}

    def replace(self, **settings: object) -> Self:
        """A copy with some constructor arguments changed."""
        current = self.settings()
        for name in settings:
            if name not in current:
                raise unknown("kernel setting", name, current)
        build: Callable[..., Self] = type(self)
        return build(**(current | settings))

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The constructor arguments by name, as in scikit-learn."""
        return self.settings()

    def set_params(self, **settings: object) -> Self:
        """Change constructor arguments in place, and return this kernel. `replace` makes a copy."""
        vars(self).update(vars(self.replace(**settings)))
        return self

    def _identity(self) -> object:
        return {name: plain(value) for name, value in self.settings().items()}
