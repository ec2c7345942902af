"""The kernel interface, and sums and products of kernels."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from gpbench.core.numerics.linalg import Array, as_rows, blocks
from gpbench.core.parameters import Setting, Tunable
from gpbench.errors import InputError, unknown

Columns = Sequence[int | str] | None


class Gradient(NamedTuple):
    """dL/dK contracted: with respect to the log hyperparameters and to each set of inputs (0.0 where there is none)."""

    theta: Any
    X: Any = 0.0
    Z: Any = 0.0


Contraction = Callable[[Array], Gradient]
Evaluation = tuple[Array, Contraction]


class Kernel(ABC):
    """A covariance function. Subclasses give the cross and diagonal forms; the full form is built from the first."""

    @abstractmethod
    def cross(self, X: Array, Z: Array) -> Evaluation:
        """K (n, m), and the function that contracts dL/dK. It needs K left as it is."""

    @abstractmethod
    def diagonal(self, X: Array) -> Evaluation:
        """k(x, x) (n,), and the function that contracts its gradient."""

    @property
    @abstractmethod
    def theta(self) -> Array: ...

    @abstractmethod
    def with_theta(self, theta: Array) -> Self: ...

    @abstractmethod
    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy whose unset values come from the data: the target's `variance`, and X's extent times `reach`."""

    @abstractmethod
    def bounds(self, X: Array, variance: float) -> Array: ...

    @abstractmethod
    def leaves(self) -> Iterator["Elementary"]: ...

    @abstractmethod
    def map_leaves(self, change: Callable[["Elementary"], "Kernel"]) -> "Kernel": ...

    def __call__(self, X: Any, Z: Any = None) -> Array:
        return self.cross(as_rows(X), as_rows(X if Z is None else Z))[0]

    def gram(self, X: Array) -> Array:
        """The lower triangle of K(X, X) in Fortran order, as LAPACK wants it, built in cache-sized panels."""
        upper = np.zeros((len(X), len(X)))
        for rows in _panels(X):
            upper[rows, rows.start :] = self.cross(X[rows], X[rows.start :])[0]
            upper[rows, rows] = np.triu(upper[rows, rows])
        return upper.T

    def contract_gram(self, X: Array, dK: Array) -> Gradient:
        """Contract a symmetric dL/dK(X, X), given in its lower triangle. K is recomputed, which beats storing it."""
        theta, dX = 0.0, np.zeros_like(X)
        for rows in _panels(X):
            panel = 2 * dK.T[rows, rows.start :]
            corner = panel[:, : len(panel)]
            corner[:] = np.triu(corner, 1) + np.diag(corner.diagonal() / 2)
            part = self.cross(X[rows], X[rows.start :])[1](panel)
            theta += part.theta
            dX[rows] += part.X
            dX[rows.start :] += part.Z
        return Gradient(theta, dX)

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum(self, other)

    def __mul__(self, other: "Kernel") -> "Product":
        return Product(self, other)

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)


def _panels(X: Array) -> Iterator[slice]:
    return blocks(len(X), max(96, 4 * X.shape[1]))


class Elementary(Tunable, Kernel):
    """A kernel with hyperparameters of its own, on chosen columns."""

    def __init__(self, columns: Columns, **hyperparameters: Setting) -> None:
        Tunable.__init__(self, **hyperparameters)
        self.columns: Any = None if columns is None else np.atleast_1d(np.array(columns, dtype=object)).tolist()
        if self.columns is not None and not (self.columns and all(np.isscalar(column) for column in self.columns)):
            raise InputError(f"columns must list column numbers or names, not {columns!r}.")

    @abstractmethod
    def _cross(self, X: Array, Z: Array) -> Evaluation: ...

    @abstractmethod
    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, Any]:
        """Each hyperparameter's natural size for these data."""

    def _diagonal(self, X: Array) -> Evaluation:
        variance = vars(self)["variance"]

        def contract(dk: Array) -> Gradient:
            zeros = {name: 0.0 * getattr(self, name) for name in self._free}
            return Gradient(self._flatten(zeros | {"variance": variance * dk.sum()}))

        return np.full(len(X), variance), contract

    def cross(self, X: Array, Z: Array) -> Evaluation:
        return self._widened(self._cross(self._chosen(X), self._chosen(Z)), X.shape[1])

    def diagonal(self, X: Array) -> Evaluation:
        return self._widened(self._diagonal(self._chosen(X)), X.shape[1])

    def _chosen(self, X: Array) -> Array:
        return X if self.columns is None else X[:, self.columns]

    def _widened(self, evaluation: Evaluation, width: int) -> Evaluation:
        """Scatter the chosen columns' input gradients among all the columns."""
        if self.columns is None:
            return evaluation

        def contract(dK: Array) -> Gradient:
            theta, *inputs = evaluation[1](dK)
            selection = np.eye(width)[self.columns]
            return Gradient(theta, *(part @ selection if np.ndim(part) else part for part in inputs))

        return evaluation[0], contract

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        for column in self.columns or ():
            if not isinstance(column, int | np.integer) or not -X.shape[1] <= column < X.shape[1]:
                raise InputError(f"The kernel asks for column {column!r}, but X has columns 0 to {X.shape[1] - 1}.")
        X = self._chosen(X)
        scales = self._scales(X, variance, reach)
        started = self._initialised(scales)
        for name in self._names:
            value, per_input = getattr(started, name), np.ndim(scales[name]) == 1
            if np.ndim(value) and (not per_input or len(value) != X.shape[1]):
                wanted = f"one value or {X.shape[1]}, one for each input" if per_input else "one value"
                raise InputError(f"{name} has {len(value)} values. Give {wanted}.")
            if per_input:
                setattr(started, name, np.full(X.shape[1], value))
        return started

    def bounds(self, X: Array, variance: float) -> Array:
        return self._bounds(self._scales(self._chosen(X), variance, 1.0))

    def leaves(self) -> Iterator["Elementary"]:
        yield self

    def map_leaves(self, change: Callable[["Elementary"], Kernel]) -> Kernel:
        return change(self)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"columns": self.columns}

    def replace(self, **settings: Any) -> Self:
        return type(self)(**self.settings() | settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return self.settings()

    def set_params(self, **settings: Any) -> Self:
        """For scikit-learn's grid search, which calls this on its own clone."""
        for name in settings.keys() - self.settings().keys():
            raise unknown("kernel setting", name, self.settings())
        vars(self).update(vars(self.replace(**settings)))
        return self


class Composite(Kernel):
    """Kernels joined by one operator. Nested uses of the same operator are flattened."""

    def __init__(self, *parts: Kernel) -> None:
        if not parts or not all(isinstance(part, Kernel) for part in parts):
            raise InputError("Only kernels can be added and multiplied. For a number, use Constant(number).")
        self.parts: list[Kernel] = []
        for part in parts:
            self.parts += part.parts if isinstance(part, type(self)) else [part]

    @abstractmethod
    def _join(self, evaluations: list[Evaluation]) -> Evaluation: ...

    @abstractmethod
    def _shares(self, variance: float) -> list[float]:
        """Each part's share of the target's variance."""

    def cross(self, X: Array, Z: Array) -> Evaluation:
        return self._join([part.cross(X, Z) for part in self.parts])

    def diagonal(self, X: Array) -> Evaluation:
        return self._join([part.diagonal(X) for part in self.parts])

    @property
    def theta(self) -> Array:
        return np.concatenate([part.theta for part in self.parts])

    def with_theta(self, theta: Array) -> Self:
        pieces = np.split(theta, np.cumsum([len(part.theta) for part in self.parts]))
        return type(self)(*(part.with_theta(piece) for part, piece in zip(self.parts, pieces)))

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        # Twin parts that started alike would get equal gradients for ever, so each starts shorter than the last.
        spelt = [repr(part) for part in self.parts]
        reaches = [reach * 0.2 ** spelt[:i].count(text) for i, text in enumerate(spelt)]
        return type(self)(
            *(part.initialised(X, *rest) for part, *rest in zip(self.parts, self._shares(variance), reaches))
        )

    def bounds(self, X: Array, variance: float) -> Array:
        return np.vstack([part.bounds(X, share) for part, share in zip(self.parts, self._shares(variance))])

    def leaves(self) -> Iterator[Elementary]:
        for part in self.parts:
            yield from part.leaves()

    def map_leaves(self, change: Callable[[Elementary], Kernel]) -> Kernel:
        return type(self)(*(part.map_leaves(change) for part in self.parts))


def _gathered(parts: list[Gradient]) -> Gradient:
    thetas, dXs, dZs = zip(*parts)
    return Gradient(np.concatenate(thetas), sum(dXs), sum(dZs))


class Sum(Composite):
    def _join(self, evaluations: list[Evaluation]) -> Evaluation:
        values, contractions = zip(*evaluations)
        return sum(values[1:], values[0]), lambda dK: _gathered([contract(dK) for contract in contractions])

    def _shares(self, variance: float) -> list[float]:
        return [variance / len(self.parts)] * len(self.parts)

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(Composite):
    def _join(self, evaluations: list[Evaluation]) -> Evaluation:
        values, contractions = zip(*evaluations)

        def times(first: Array, others: Sequence[Array]) -> Array:
            return times(first * others[0], others[1:]) if others else first

        def contract(dK: Array) -> Gradient:
            return _gathered([part(times(dK, values[:i] + values[i + 1 :])) for i, part in enumerate(contractions)])

        return times(values[0], values[1:]), contract

    def _shares(self, variance: float) -> list[float]:
        return [variance] + [1.0] * (len(self.parts) - 1)

    def __repr__(self) -> str:
        return " * ".join(f"({part})" if isinstance(part, Sum) else repr(part) for part in self.parts)
