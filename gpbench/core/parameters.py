"""Hyperparameters: in the user's units outside, on logs for the optimiser."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError

Number = float | Sequence[float] | Array
Value = float | Array  # one for all inputs, or one for each
DEFAULT_SPAN = (1e-4, 1e4)


def check_positive(name: str, value: object) -> None:
    """Refuse anything but a positive, finite number."""
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a positive, finite number, not {value!r}.")


def check_count(name: str, value: object, least: int, most: int = 10**9) -> None:
    """Refuse anything but a whole number from `least` to `most`."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")


@dataclass(frozen=True)
class Fixed:
    """A hyperparameter that fitting leaves at `value`, as in `Periodic(period=Fixed(7))`."""

    value: Number


@dataclass(frozen=True)
class Bounded:
    """A hyperparameter that starts at `value` (None: from the data) and stays between `low` and `high`."""

    value: Number | None
    low: float
    high: float


@dataclass(frozen=True)
class LogNormal:
    """A prior on a hyperparameter, as in `Matern(lengthscale=LogNormal(10, 0.5))`.

    Parameters
    ----------
    median
        The prior's median, in the hyperparameter's own units.
    sd
        The sd of its natural logarithm. With 0.35, the prior gives 95% to values within a factor of two.
    value
        Where a search starts, which is the median by default. After fitting, it is the fitted value.
    """

    median: float
    sd: float = 1.0
    value: Number | None = None

    def __post_init__(self) -> None:
        check_positive("The prior's median", self.median)
        check_positive("The prior's sd", self.sd)


Constraint = Fixed | Bounded | LogNormal
Setting = Number | Constraint | None


class Tunable:
    """Holds positive hyperparameters as plain attributes. Changing one makes a copy."""

    SPAN: ClassVar[dict[str, tuple[float, float]]] = {}  # default bounds, as multiples of the data's own scale
    MAY_BE_ZERO: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **settings: Setting) -> None:
        self._names = tuple(settings)
        self._unset: set[str] = set()
        self._limits: dict[str, tuple[float, float]] = {}
        self._priors: dict[str, LogNormal] = {}
        self._free: list[str] = []
        for name, setting in settings.items():
            self._declare(name, setting)

    def _declare(self, name: str, setting: Setting) -> None:
        given = setting.value if isinstance(setting, Constraint) else setting
        if isinstance(setting, LogNormal):
            self._priors[name] = setting
            given = setting.median if given is None else given
        if given is None:
            self._unset.add(name)
        value = self._checked(name, 1.0 if given is None else given)
        if isinstance(setting, Bounded):
            outside = given is not None and np.any((value < setting.low) | (value > setting.high))
            if outside or not 0 < setting.low <= setting.high < np.inf:
                raise InputError(f"The bounds of {name} must satisfy 0 < low ≤ start ≤ high, not {setting}.")
            self._limits[name] = (setting.low, setting.high)
        if not isinstance(setting, Fixed) and np.all(value > 0):
            self._free.append(name)
        setattr(self, name, value)

    def _checked(self, name: str, given: object) -> Value:
        try:
            value = np.array(given, dtype=float)
        except (TypeError, ValueError, OverflowError):
            value = np.array(np.nan)
        allowed = value >= 0 if name in self.MAY_BE_ZERO else value > 0
        if value.ndim > 1 or not value.size or not np.all(allowed & np.isfinite(value)):
            raise InputError(f"{name} must be a positive, finite number, not {given!r}.")
        return value if value.ndim else float(value)

    def hyperparameters(self) -> dict[str, Value]:
        """Every hyperparameter's value by name, whether it is free or fixed."""
        return {name: vars(self)[name] for name in self._names}

    def is_set(self, name: str) -> bool:
        """Whether a hyperparameter has a value, or is still to take one from the data."""
        return name not in self._unset

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this object."""
        return {name: self._setting(name) for name in self._names}

    def _setting(self, name: str) -> Setting:
        value = vars(self)[name]
        start = None if name in self._unset else value
        if name not in self._free:
            return Fixed(value)
        if name in self._limits:
            return Bounded(start, *self._limits[name])
        if name in self._priors:
            return replace(self._priors[name], value=value)
        return start

    @property
    def theta(self) -> Array:
        """The logs of the free hyperparameters."""
        return np.log(np.hstack([[], *(vars(self)[name] for name in self._free)]))

    def theta_names(self) -> list[str]:
        """The hyperparameter to which each entry of `theta` belongs."""
        return [name for name in self._free for _ in range(np.size(vars(self)[name]))]

    def priors(self) -> list[LogNormal | None]:
        """The prior that was given for each entry of `theta`, if one was."""
        return [self._priors.get(name) for name in self.theta_names()]

    def with_theta(self, theta: Array) -> Self:
        """A copy whose free hyperparameters are exp(theta)."""
        changed = copy.copy(self)
        values = np.exp(theta)
        start = 0
        for name in self._free:
            old = vars(self)[name]
            new = values[start : start + np.size(old)]
            if name in self._limits:  # exp(log(x)) can round past a limit
                limited = new.clip(*self._limits[name])
                new = np.where(np.abs(limited - new) < 1e-12 * new, limited, new)
            setattr(changed, name, new if np.ndim(old) else float(new[0]))
            start += np.size(old)
        changed._unset = set()
        return changed

    def _flatten(self, gradients: Mapping[str, Value]) -> Array:
        """Order gradients like `theta`. A hyperparameter that all inputs share gets their sum."""
        parts = [gradients[name] if np.ndim(vars(self)[name]) else np.sum(gradients[name]) for name in self._free]
        return np.hstack([[], *parts])

    def _initialised(self, scales: Mapping[str, Value]) -> Self:
        """A copy whose unset hyperparameters are at their scales, or at 1 if they have none."""
        initialised = copy.copy(self)
        for name in self._unset:
            value = np.clip(scales.get(name, 1.0), *self._limits.get(name, (0, np.inf)))
            setattr(initialised, name, value if np.ndim(value) else float(value))
        initialised._unset = set()
        return initialised

    def _bounds(self, scales: Mapping[str, Value]) -> Array:
        """Bounds on `theta`, shape (p, 2). Default ones stretch to hold a start outside them, with room to move."""
        rows = [np.empty((0, 2))]
        for name in self._free:
            value = np.atleast_1d(vars(self)[name])
            below, above = self.SPAN.get(name, DEFAULT_SPAN)
            low = below * scales.get(name, 1.0)
            high = above * scales.get(name, 1.0)
            # A start on a bound is where an earlier search ended, and must not push that bound out again.
            low = np.where(value < low / 2, value / 10, np.minimum(low, value))
            high = np.where(value > high * 2, value * 10, np.maximum(high, value))
            ends = self._limits.get(name, (low, high))
            rows.append(np.column_stack([np.broadcast_to(end, value.shape) for end in ends]))
        return np.log(np.vstack(rows))

    def __repr__(self) -> str:
        given = {name: value for name, value in self.settings().items() if value is not None and value is not False}
        arguments = ", ".join(f"{name}={_spell(value)}" for name, value in given.items())
        return f"{type(self).__name__}({arguments})"


def _spell(value: object) -> str:
    if isinstance(value, Constraint):
        return f"{type(value).__name__}({', '.join(map(_spell, vars(value).values()))})"
    if isinstance(value, np.ndarray | list | tuple):
        return f"[{', '.join(map(_spell, value))}]"
    return f"{value:.5g}" if isinstance(value, float) else repr(value)
