"""The kernel interface, and sums and products of kernels."""

from __future__ import annotations  # so that help() shows types by their short names

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, Self, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.numerics.linalg import Array, as_rows, blocks
from gpbench.core.parameters import LogNormal, check_positive
from gpbench.errors import InputError, unknown

if TYPE_CHECKING:
    from gpbench.core.kernels.elementary import Elementary

# The gradient with respect to inputs that play no part. It has no axes, so it can be added to any other.
ZERO: Array = np.zeros(())
ZERO.flags.writeable = False

TWIN_REACH = 0.2  # how much shorter each of several equal parts starts than the one before


class Gradient(NamedTuple):
    """The gradient of a loss L that depends on K(X, Z), found by contracting dL/dK.

    Attributes
    ----------
    theta : (p,) array
        With respect to the logs of the free hyperparameters.
    X, Z : (n, d) and (m, d) arrays
        With respect to each set of inputs, or a zero with no axes where K does not depend on them.
    """

    theta: Array
    X: Array = ZERO
    Z: Array = ZERO


Contraction = Callable[[Array], Gradient]
Evaluation = tuple[Array, Contraction]


class Kernel(ABC):
    """A covariance function k(x, z).

    Call a kernel for its matrix, and combine kernels with `+` and `*`. A number among them becomes a `Constant`,
    which is tuned like any other part. Kernels are equal when their types and settings are.

    Examples
    --------
    >>> from gpbench.kernels import Linear, Matern
    >>> 2.0 * Matern(1.5) + Linear()
    Constant(variance=2) * Matern(nu=1.5) + Linear()
    >>> Matern(0.5, lengthscale=1.0, variance=1.0)([0.0], [0.0, 1.0]).round(3)
    array([[1.   , 0.368]])
    """

    __array_ufunc__ = None  # so that a NumPy number on the left leaves `+` and `*` to the kernel

    @abstractmethod
    def cross(self, X: Array, Z: Array) -> Evaluation:
        """K (n, m), and the function that contracts dL/dK. That function needs K left as it is."""

    @abstractmethod
    def diagonal(self, X: Array) -> Evaluation:
        """k(x, x) (n,), and the function that contracts its gradient."""

    @property
    @abstractmethod
    def theta(self) -> Array:
        """The logs of the free hyperparameters, (p,)."""

    @abstractmethod
    def with_theta(self, theta: Array) -> Self:
        """A copy whose free hyperparameters have the logs `theta`."""

    @abstractmethod
    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy whose unset values come from the data: the target's `variance`, and X's extent times `reach`."""

    @abstractmethod
    def bounds(self, X: Array, variance: float) -> Array:
        """The lower and upper bounds of `theta` for these inputs and this target's variance, (p, 2)."""

    @abstractmethod
    def usual_theta(self, X: Array, variance: float) -> Array:
        """The `theta` that the data's scales suggest, whatever values were given."""

    @abstractmethod
    def leaves(self) -> Iterator[Elementary]:
        """The elementary kernels within this one, from left to right."""

    def coordinates(self, X: Array) -> Array:
        """Points (n, any) that lie close together where this kernel's values are alike, for finding neighbours.

        They come from its parts that depend on distance, each weighted by its sd. Failing those, they are X itself.
        """
        parts = self._coordinates(X)
        return np.hstack(parts) if parts else X

    def _coordinates(self, X: Array) -> list[Array]:
        return []

    def priors(self) -> list[LogNormal | None]:
        """The prior that was given for each entry of `theta`, if one was."""
        return [prior for leaf in self.leaves() for prior in leaf.priors()]

    @abstractmethod
    def map_leaves(self, change: Callable[[Elementary], Kernel]) -> Kernel:
        """The same sums and products, with `change(leaf)` in place of each elementary kernel."""

    @abstractmethod
    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The settings by name, as in scikit-learn. `deep` includes the parts' own, such as `k1__lengthscale`."""

    @abstractmethod
    def set_params(self, **settings: object) -> Self:
        """Change settings in place, by the names that `get_params` gives, and return this kernel."""

    def __call__(self, X: ArrayLike, Z: ArrayLike | None = None) -> Array:
        """The covariances (n, m) between the rows of X (n, d) and of Z (m, d), which is X by default.

        A vector is taken as points on a line. A hyperparameter that is still unset counts as 1.
        """
        if Z is None:
            Z = X
        K, _ = self.cross(as_rows(X), as_rows(Z))
        return K

    def gram(self, X: Array) -> Array:
        """The lower triangle of K(X, X) in Fortran order, as LAPACK wants it, built in cache-sized panels."""
        upper = np.zeros((len(X), len(X)))
        for rows in _panels(X):
            upper[rows, rows.start :] = self.cross(X[rows], X[rows.start :])[0]
            upper[rows, rows] = np.triu(upper[rows, rows])
        return upper.T

    def contract_gram(self, X: Array, dK: Array) -> Gradient:
        """Contract a symmetric dL/dK(X, X), given in its lower triangle. K is recomputed, which beats storing it."""
        d_theta = ZERO
        dX = np.zeros_like(X)
        for rows in _panels(X):
            # Each entry off the diagonal stands for its mirror image too.
            panel = 2 * dK.T[rows, rows.start :]
            corner = panel[:, : len(panel)]
            corner[:] = np.triu(corner, 1) + np.diag(corner.diagonal() / 2)
            part = self.cross(X[rows], X[rows.start :])[1](panel)
            d_theta = d_theta + part.theta
            dX[rows] += part.X
            dX[rows.start :] += part.Z
        return Gradient(d_theta, dX)

    def __add__(self, other: Kernel | SupportsFloat) -> Sum:
        return Sum(self, other)

    def __radd__(self, other: SupportsFloat) -> Sum:
        return Sum(other, self)

    def __mul__(self, other: Kernel | SupportsFloat) -> Product:
        return Product(self, other)

    def __rmul__(self, other: SupportsFloat) -> Product:
        return Product(other, self)

    @abstractmethod
    def _identity(self) -> object:
        """Plain values that are equal for equal kernels of this type."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kernel):
            return NotImplemented
        return type(self) is type(other) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(type(self))  # the one thing that `set_params` can't change

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)


def _panels(X: Array) -> Iterator[slice]:
    return blocks(len(X), max(96, 4 * X.shape[1]))


def _as_kernel(part: object) -> Kernel:
    """A kernel as it is, and a number as a Constant."""
    from gpbench.core.kernels.linear import Constant  # which is built on this module

    if isinstance(part, Kernel):
        return part
    if not isinstance(part, Real):
        kind = f"{type(part).__module__}.{type(part).__name__}".removeprefix("builtins.")
        raise InputError(f"Only numbers and kernels from gpbench.kernels can be added and multiplied, not {kind}.")
    check_positive("A number in a kernel", part)
    return Constant(float(part))


class Composite(Kernel):
    """Kernels joined by one operator. Nested uses of the same operator are flattened.

    For `get_params` and `set_params`, `k2` is the last part and `k1` is all that comes before it. So in `a + b + c`,
    as in scikit-learn, `a` is `k1__k1`, `b` is `k1__k2` and `c` is `k2`.

    Parameters
    ----------
    *parts : Kernel or float
        At least one. A number becomes a `Constant`.

    Attributes
    ----------
    parts : list of Kernel
    """

    def __init__(self, *parts: Kernel | SupportsFloat) -> None:
        if not parts:
            raise InputError(f"A {type(self).__name__} needs at least one kernel.")
        self.parts: list[Kernel] = []
        for part in parts:
            if isinstance(part, type(self)):
                self.parts.extend(part.parts)
            else:
                self.parts.append(_as_kernel(part))

    @abstractmethod
    def _join(self, values: list[Array], contractions: list[Contraction]) -> Evaluation:
        """The whole's evaluation, from those of the parts."""

    @abstractmethod
    def _shares(self, variance: float) -> list[float]:
        """Each part's share of the target's variance."""

    def _joined(self, evaluations: list[Evaluation]) -> Evaluation:
        values = [value for value, _ in evaluations]
        contractions = [contract for _, contract in evaluations]
        return self._join(values, contractions)

    def cross(self, X: Array, Z: Array) -> Evaluation:
        """K (n, m), and the function that contracts dL/dK."""
        return self._joined([part.cross(X, Z) for part in self.parts])

    def diagonal(self, X: Array) -> Evaluation:
        """k(x, x) (n,), and the function that contracts its gradient."""
        return self._joined([part.diagonal(X) for part in self.parts])

    @property
    def theta(self) -> Array:
        """The logs of each part's free hyperparameters in turn."""
        return np.concatenate([part.theta for part in self.parts])

    def with_theta(self, theta: Array) -> Self:
        """A copy whose free hyperparameters have the logs `theta`."""
        ends = np.cumsum([len(part.theta) for part in self.parts])
        pieces = np.split(theta, ends[:-1])
        return type(self)(*(part.with_theta(piece) for part, piece in zip(self.parts, pieces)))

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        """A copy in which each part is initialised for its share of the target's `variance`."""
        spellings = [repr(part) for part in self.parts]
        parts = []
        for i, (part, share) in enumerate(zip(self.parts, self._shares(variance))):
            # Twins that started alike would get equal gradients for ever.
            earlier_twins = spellings[:i].count(spellings[i])
            parts.append(part.initialised(X, share, reach * TWIN_REACH**earlier_twins))
        return type(self)(*parts)

    def bounds(self, X: Array, variance: float) -> Array:
        """Each part's bounds on `theta` in turn, (p, 2)."""
        return np.vstack([part.bounds(X, share) for part, share in zip(self.parts, self._shares(variance))])

    def usual_theta(self, X: Array, variance: float) -> Array:
        """Each part's in turn."""
        shares = self._shares(variance)
        return np.concatenate([part.usual_theta(X, share) for part, share in zip(self.parts, shares)])

    def leaves(self) -> Iterator[Elementary]:
        """The elementary kernels within this one, from left to right."""
        for part in self.parts:
            yield from part.leaves()

    def map_leaves(self, change: Callable[[Elementary], Kernel]) -> Kernel:
        """The same sums and products, with `change(leaf)` in place of each elementary kernel."""
        return type(self)(*(part.map_leaves(change) for part in self.parts))

    @property
    def k1(self) -> Kernel:
        """The left operand: every part but the last, or the only part."""
        if len(self.parts) <= 2:
            return self.parts[0]
        return type(self)(*self.parts[:-1])

    @property
    def k2(self) -> Kernel:
        """The right operand: the last part."""
        return self.parts[-1]

    def _operands(self) -> dict[str, Kernel]:
        if len(self.parts) == 1:
            return {"k1": self.k1}
        return {"k1": self.k1, "k2": self.k2}

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The operands `k1` and `k2`, and with `deep` their own settings, such as `k1__lengthscale`."""
        params: dict[str, object] = {}
        for side, operand in self._operands().items():
            params[side] = operand
            if deep:
                params |= {f"{side}__{name}": value for name, value in operand.get_params().items()}
        return params

    def set_params(self, **settings: object) -> Self:
        """Replace operands, then change their settings, and return this kernel.

        The kernels from which it was built are left as they are.

        Examples
        --------
        >>> from gpbench.kernels import Linear, Matern
        >>> (Matern() + Linear()).set_params(k1__nu=0.5, k2__bias=3.0)
        Matern(nu=0.5) + Linear(bias=3)
        """
        operands = self._operands()
        nested: dict[str, dict[str, object]] = {side: {} for side in operands}
        for key, value in settings.items():
            side, _, name = key.partition("__")
            if side not in operands:
                raise unknown("kernel setting", key, self.get_params())
            if name:
                nested[side][name] = value
            else:
                operands[side] = _as_kernel(value)
        changed = [copy.deepcopy(operand).set_params(**nested[side]) for side, operand in operands.items()]
        self.parts = type(self)(*changed).parts
        return self

    def _identity(self) -> object:
        return self.parts


def _gathered(gradients: list[Gradient]) -> Gradient:
    """The whole's gradient. Each part has its own hyperparameters, and all share the inputs."""
    return Gradient(
        theta=np.concatenate([gradient.theta for gradient in gradients]),
        X=sum((gradient.X for gradient in gradients), ZERO),
        Z=sum((gradient.Z for gradient in gradients), ZERO),
    )


def _product(first: Array, others: Sequence[Array]) -> Array:
    for other in others:
        first = first * other
    return first


class Sum(Composite):
    """k₁ + k₂ + …: the covariance of a sum of independent functions. `a + b` makes one. See `Composite`."""

    def _join(self, values: list[Array], contractions: list[Contraction]) -> Evaluation:
        def contract(dK: Array) -> Gradient:
            return _gathered([contract_part(dK) for contract_part in contractions])

        return sum(values[1:], values[0]), contract

    def _shares(self, variance: float) -> list[float]:
        return [variance / len(self.parts)] * len(self.parts)

    def _coordinates(self, X: Array) -> list[Array]:
        return [points for part in self.parts for points in part._coordinates(X)]

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(Composite):
    """k₁ · k₂ · …: points are alike only where every part says so. `a * b` makes one. See `Composite`."""

    def _join(self, values: list[Array], contractions: list[Contraction]) -> Evaluation:
        def contract(dK: Array) -> Gradient:
            gradients = []
            for i, contract_part in enumerate(contractions):
                others = values[:i] + values[i + 1 :]
                gradients.append(contract_part(_product(dK, others)))
            return _gathered(gradients)

        return _product(values[0], values[1:]), contract

    def _shares(self, variance: float) -> list[float]:
        return [variance] + [1.0] * (len(self.parts) - 1)

    def _coordinates(self, X: Array) -> list[Array]:
        """Each part's are scaled by the other parts' sds at the origin."""
        variances = [part.diagonal(np.zeros((1, X.shape[1])))[0].item() for part in self.parts]
        scales = [np.sqrt(np.prod(variances[:i] + variances[i + 1 :])) for i in range(len(variances))]
        return [scale * points for part, scale in zip(self.parts, scales) for points in part._coordinates(X)]

    def __repr__(self) -> str:
        return " * ".join(f"({part})" if isinstance(part, Sum) else repr(part) for part in self.parts)
