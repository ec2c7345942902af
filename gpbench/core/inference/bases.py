"""Basis functions h(x) for a mean h(x)ᵀβ. β has the prior N(0, prior_variance · I), or by default its vague limit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import check_count, check_positive, column_units


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(ABC):
    prior_variance: float | None = None

    def __post_init__(self) -> None:
        if self.prior_variance is not None:
            check_positive("prior_variance", self.prior_variance)

    @abstractmethod
    def __call__(self, X: Array) -> Array:
        """The design matrix (n, p)."""

    def initialised(self, X: Array) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Polynomial(Basis):
    """1 and each column's powers: degree 0 is a constant, 1 a plane. An estimator standardises the columns first."""

    degree: int = 1
    centre: Any = 0.0
    scale: Any = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("degree", self.degree, 0, 30)

    def __call__(self, X: Array) -> Array:
        standard = (X - self.centre) / self.scale
        return np.hstack([np.ones((len(X), 1)), *(standard**power for power in range(1, self.degree + 1))])

    def initialised(self, X: Array) -> Self:
        return replace(self, centre=X.mean(axis=0), scale=column_units(X))


@dataclass(frozen=True, eq=False)
class Fourier(Basis):
    """1, and the sine and cosine of each column at the first harmonics of a known period."""

    period: float
    harmonics: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("period", self.period)
        check_count("harmonics", self.harmonics, 1, 1000)

    def __call__(self, X: Array) -> Array:
        phases = np.hstack([2 * np.pi * k * X / self.period for k in range(1, self.harmonics + 1)])
        return np.hstack([np.ones((len(X), 1)), np.sin(phases), np.cos(phases)])
