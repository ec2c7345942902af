"""Basis functions h(x) for a mean h(x)ᵀβ. β has the prior N(0, prior_variance · I), or by default its vague limit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import check_count, check_positive
from gpbench.core.scales import column_units


@dataclass(frozen=True, eq=False, kw_only=True)
class Basis(ABC):
    """The functions h(x) whose weighted sum is a mean (Rasmussen and Williams, 2006, section 2.7).

    A subclass gives `__call__`.

    Parameters
    ----------
    prior_variance : float, optional
        The prior variance of each weight. By default the prior is vague, and the data alone set the weights.
    """

    prior_variance: float | None = None

    def __post_init__(self) -> None:
        if self.prior_variance is not None:
            check_positive("prior_variance", self.prior_variance)

    @abstractmethod
    def __call__(self, X: Array) -> Array:
        """The design matrix (n, p) at inputs X (n, d)."""

    def initialised(self, X: Array) -> Self:
        """The basis to use for the training inputs X."""
        return self


@dataclass(frozen=True, eq=False)
class Polynomial(Basis):
    """1 and each column's powers: degree 0 is a constant, 1 a plane. There are no products of columns.

    Parameters
    ----------
    degree : int, default 1
        The highest power, from 0 to 30.
    centre, scale : float or array
        The powers are those of (x - centre) / scale. An estimator sets both from its training inputs.
    prior_variance : float, optional
        The prior variance of each weight. By default the prior is vague.

    Examples
    --------
    >>> Polynomial(2)(np.array([[3.0]]))
    array([[1., 3., 9.]])
    """

    degree: int = 1
    centre: float | Array = 0.0
    scale: float | Array = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("degree", self.degree, 0, 30)

    def __call__(self, X: Array) -> Array:
        """The design matrix (n, 1 + degree · d), in order of rising power."""
        standard = (X - self.centre) / self.scale
        powers = [standard**power for power in range(1, self.degree + 1)]
        return np.hstack([np.ones((len(X), 1)), *powers])

    def initialised(self, X: Array) -> Self:
        """A copy that standardises the columns of X, which keeps their powers well conditioned."""
        return replace(self, centre=X.mean(axis=0), scale=column_units(X))


@dataclass(frozen=True, eq=False)
class Fourier(Basis):
    """1, and the sine and cosine of each column at the first harmonics of a known period.

    Parameters
    ----------
    period : float
        In the inputs' units. It is never tuned.
    harmonics : int, default 1
        The number of frequencies: 1 / period, 2 / period and so on.
    prior_variance : float, optional
        The prior variance of each weight. By default the prior is vague.

    Examples
    --------
    >>> Fourier(period=12)(np.array([[3.0]])).round(3)
    array([[1., 1., 0.]])
    """

    period: float
    harmonics: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive("period", self.period)
        check_count("harmonics", self.harmonics, 1, 1000)

    def __call__(self, X: Array) -> Array:
        """The design matrix (n, 1 + 2 · harmonics · d): the constant, the sines, then the cosines."""
        phases = np.hstack([2 * np.pi * k * X / self.period for k in range(1, self.harmonics + 1)])
        return np.hstack([np.ones((len(X), 1)), np.sin(phases), np.cos(phases)])
