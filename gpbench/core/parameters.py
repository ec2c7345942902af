"""Hyperparameters: in the user's units outside, on logs for the optimiser."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError

Number = float | Sequence[float] | Array


@dataclass(frozen=True)
class Fixed:
    """A hyperparameter that optimisation leaves alone."""

    value: Number


@dataclass(frozen=True)
class Bounded:
    """A hyperparameter that starts at `value` (None: from the data) and stays between `low` and `high`."""

    value: Number | None
    low: float
    high: float


Setting = Number | Fixed | Bounded | None


def check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a positive, finite number, not {value!r}.")


def check_count(name: str, value: Any, least: int, most: int = 10**9) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


def column_spread(X: Array) -> Array:
    """Each column's sd, exactly 0 for a constant one. A few wild values, such as 9999 for "unknown", can't swamp it."""
    spread, ordered = (X - X[0]).std(axis=0), np.sort(X[:: len(X) // 2000 + 1], axis=0)
    wild = len(ordered) // 50 + (len(ordered) >= 10)
    tame = (ordered.clip(ordered[wild], ordered[-1 - wild]) - ordered[wild]).std(axis=0)
    return np.where(tame > 0, np.minimum(spread, 3 * tame), spread)


def column_units(X: Array) -> Array:
    """Each column's sd. A constant column, which has none, is measured by its size."""
    spread = column_spread(X)
    return np.where(spread > 0, spread, np.where(X[0] == 0, 1.0, np.abs(X[0])))


def comparable_units(X: Array) -> Array:
    """As `column_units`, but a column of two values is measured by half their gap, however rare one of them is."""
    low, high = X.min(axis=0), X.max(axis=0)
    return np.where(np.all((low == X) | (high == X), axis=0) & (low < high), (high - low) / 2, column_units(X))


class Tunable:
    """Holds positive hyperparameters as plain attributes. Changing one makes a copy."""

    SPAN: ClassVar[dict[str, tuple[float, float]]] = {}  # default bounds, as multiples of the data's own scale
    MAY_BE_ZERO: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **settings: Setting) -> None:
        self._names = tuple(settings)
        self._unset: set[str] = set()
        self._limits: dict[str, tuple[float, float]] = {}
        self._free: list[str] = []
        for name, setting in settings.items():
            given = setting.value if isinstance(setting, Fixed | Bounded) else setting
            value = self._checked(name, 1.0 if given is None else given)
            if given is None:
                self._unset.add(name)
            if isinstance(setting, Bounded):
                self._limits[name] = low, high = setting.low, setting.high
                if not 0 < low <= high < np.inf or (given is not None and np.any((value < low) | (value > high))):
                    raise InputError(f"The bounds of {name} must satisfy 0 < low ≤ start ≤ high, not {setting}.")
            if not isinstance(setting, Fixed) and np.all(value > 0):
                self._free.append(name)
            setattr(self, name, value)

    def _checked(self, name: str, given: Any) -> Any:
        try:
            value = np.array(given, dtype=float)
        except (TypeError, ValueError, OverflowError):
            value = np.array(np.nan)
        allowed = (value > 0) | ((value == 0) & (name in self.MAY_BE_ZERO))
        if value.ndim > 1 or not value.size or not np.all(allowed & np.isfinite(value)):
            raise InputError(f"{name} must be a positive, finite number, not {given!r}.")
        return value if value.ndim else float(value)

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this object."""
        settings: dict[str, Any] = {}
        for name in self._names:
            value: Any = None if name in self._unset else getattr(self, name)
            if name in self._limits:
                value = Bounded(value, *self._limits[name])
            settings[name] = value if name in self._free else Fixed(value)
        return settings

    @property
    def theta(self) -> Array:
        """The logs of the free hyperparameters."""
        return np.log(np.hstack([[], *(getattr(self, name) for name in self._free)]))

    def with_theta(self, theta: Array) -> Self:
        changed, values, start = copy.copy(self), np.exp(theta), 0
        for name in self._free:
            old = getattr(self, name)
            new = values[start : start + np.size(old)].clip(*self._limits.get(name, (0, np.inf)))  # exp(log(x)) ≠ x
            setattr(changed, name, new if np.ndim(old) else float(new[0]))
            start += np.size(old)
        changed._unset = set()
        return changed

    def _flatten(self, gradients: Mapping[str, Any]) -> Array:
        """Order gradients like `theta`. A hyperparameter that all inputs share gets their sum."""
        parts = (gradients[name] if np.ndim(getattr(self, name)) else np.sum(gradients[name]) for name in self._free)
        return np.hstack([[], *parts])

    def _initialised(self, scales: Mapping[str, Any]) -> Self:
        started = copy.copy(self)
        for name in self._unset:
            value = np.clip(scales[name], *self._limits.get(name, (0, np.inf)))
            setattr(started, name, value if np.ndim(value) else float(value))
        started._unset = set()
        return started

    def _bounds(self, scales: Mapping[str, Any]) -> Array:
        """Bounds on `theta`, shape (p, 2). Default ones stretch to hold the start, with room to move."""
        rows = [np.empty((0, 2))]
        for name in self._free:
            value, (below, above) = np.atleast_1d(getattr(self, name)), self.SPAN.get(name, (1e-4, 1e4))
            default = np.minimum(below * scales[name], value / 10), np.maximum(above * scales[name], value * 10)
            rows.append(np.column_stack([np.broadcast_to(end, value.shape) for end in self._limits.get(name, default)]))
        return np.log(np.vstack(rows))

    def __repr__(self) -> str:
        shown = (f"{name}={_spell(value)}" for name, value in self.settings().items() if value is not None)
        return f"{type(self).__name__}({', '.join(text for text in shown if not text.endswith('=False'))})"


def _spell(value: Any) -> str:
    if isinstance(value, Fixed | Bounded):
        return f"{type(value).__name__}({', '.join(map(_spell, vars(value).values()))})"
    if isinstance(value, np.ndarray | list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else repr(value)
