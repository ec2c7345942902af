"""Basis functions h(x) for a mean h(x)ᵀβ. β has the prior N(0, prior_variance · I), or by default its vague limit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpbench.core.linalg import Array
from gpbench.core.parameters import column_units


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(ABC):
    prior_variance: float | None = None

    @abstractmethod
    def __call__(self, X: Array) -> Array:
        """The design matrix (n, p)."""

    def started(self, X: Array) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Polynomial(Basis):
    """1 and each column's powers: degree 0 is a constant, 1 a plane. An estimator standardises the columns first."""

    degree: int = 1
    centre: Any = 0.0
    scale: Any = 1.0

    def __call__(self, X: Array) -> Array:
        standard = (X - self.centre) / self.scale
        return np.hstack([np.ones((len(X), 1)), *(standard**power for power in range(1, self.degree + 1))])

    def started(self, X: Array) -> Self:
        return replace(self, centre=X.mean(axis=0), scale=column_units(X))


@dataclass(frozen=True, eq=False)
class Fourier(Basis):
    """1, and the sine and cosine of each column at the first harmonics of a known period."""

    period: float
    harmonics: int = 1

    def __call__(self, X: Array) -> Array:
        phases = np.hstack([2 * np.pi * k * X / self.period for k in range(1, self.harmonics + 1)])
        return np.hstack([np.ones((len(X), 1)), np.sin(phases), np.cos(phases)])
