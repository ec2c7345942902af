"""Kernels that are a function of the distance between scaled inputs (Rasmussen and Williams, 2006, section 4.2)."""

from __future__ import annotations  # so that help() shows types by their short names

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from gpbench.core.kernels.base import Evaluation, Gradient
from gpbench.core.kernels.elementary import Columns, Elementary, PerInput, suggests_keywords
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.parameters import Number, Setting
from gpbench.core.scales import column_spread, column_units

# K, and on demand -2 ∂K/∂r².
Profile = tuple[Array, Callable[[], Array]]
# Scaled inputs, and the map from their gradient to those of the raw inputs and of the log hyperparameters.
Embedding = tuple[Array, Callable[[Array], tuple[Array, dict[str, Array]]]]

# Covariances stop falling at exp(-150): subnormal numbers would slow LAPACK tenfold.
DEEPEST_DECAY = 150.0
# Up to this |u|², cancellation in |u|² - 2 u·v + |v|² costs under 1e-12.
LARGEST_EXPANDED_NORM = 2e3


def squared_distances(U: Array, V: Array, exact: bool, limit: float) -> Array:
    """|u - v|² (n, m), at most `limit`. It is one matrix product, unless that would lose digits or `exact` is set."""
    u2 = np.einsum("ij,ij->i", U, U)
    v2 = np.einsum("ij,ij->i", V, V)
    if exact or max(u2.max(initial=0), v2.max(initial=0)) > LARGEST_EXPANDED_NORM:
        from scipy.spatial.distance import cdist  # slow to import, and seldom needed

        r2 = cdist(U, V, "sqeuclidean")
    else:
        left = np.column_stack([-2 * U, u2, np.ones(len(U))])
        right = np.column_stack([V, np.ones(len(V)), v2])
        r2 = dot(left, right.T)
    return r2.clip(0, limit, out=r2)


class Stationary(Elementary):
    """variance · g(r), where r is the Euclidean distance between inputs divided by their length-scales.

    A subclass gives `_profile`, and gets every gradient from it. If g has a heavy tail, it also raises `_largest_r2`.

    Parameters
    ----------
    lengthscale, variance, ard, columns, units
        As for `SquaredExponential`.
    shape : dict, optional
        A subclass's further hyperparameters by name. It gives their gradients in `_shape_gradients`, and their
        natural sizes in `_scales`.
    """

    SPAN: ClassVar = {"lengthscale": (1e-4, 1e4), "variance": (1e-6, 1e5)}
    lengthscale: PerInput
    variance: float
    _largest_r2 = 2 * DEEPEST_DECAY
    _has_cusp = False  # a cusp at r = 0 magnifies rounding in r² to its square root

    @suggests_keywords
    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
        units: str | Number | None = None,
        shape: Mapping[str, Setting] | None = None,
    ) -> None:
        super().__init__(columns, lengthscale=lengthscale, variance=variance, **(shape or {}))
        self.ard = bool(ard)
        self.units = self._checked_units(units)

    @abstractmethod
    def _profile(self, r2: Array) -> Profile:
        """K at the squared distances r² (n, m), which it may overwrite, and a function that gives -2 ∂K/∂r²."""

    def _shape_gradients(self, K: Array, dK: Array) -> dict[str, Array]:
        """The gradients with respect to the logs of any further hyperparameters of the profile."""
        return {}

    @property
    def lengths(self) -> PerInput:
        """The length-scales in the inputs' own units."""
        return self.lengthscale * self._known_units

    def _embed(self, X: Array) -> Embedding:
        """The points U between which distances are Euclidean, and the chain rule back from them."""
        scale = self.lengths
        U = X / scale

        def pull_back(dU: Array) -> tuple[Array, dict[str, Array]]:
            return dU / scale, {"lengthscale": -np.einsum("ij,ij->j", dU, U)}

        return U, pull_back

    def _coordinates(self, X: Array) -> list[Array]:
        return [np.sqrt(self.variance) * self._embed(self._chosen(X))[0]]

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        origin = X.mean(axis=0)  # subtracted before scaling, so that timestamps keep their digits
        U, pull_back_U = self._embed(X - origin)
        V, pull_back_V = self._embed(Z - origin)
        K, slope = self._profile(squared_distances(U, V, self._has_cusp, self._largest_r2))

        def contract(dK: Array) -> Gradient:
            # With G = -2 dL/dr², dL/du_i = Σ_j G_ij (v_j - u_i). A column of ones gets Σ_j G_ij from the same product.
            G = dK * slope()
            toward_V = dot(G, np.column_stack([V, np.ones(len(V))]))
            toward_U = dot(np.vstack([U.T, np.ones(len(U))]), G).T
            dX, from_X = pull_back_U(toward_V[:, :-1] - toward_V[:, -1:] * U)
            dZ, from_Z = pull_back_V(toward_U[:, :-1] - toward_U[:, -1:] * V)
            gradients = {name: from_X[name] + from_Z[name] for name in from_X}
            gradients |= self._shape_gradients(K, dK)
            gradients["variance"] = dot(dK.ravel(), K.ravel())
            return Gradient(self._flatten(gradients), dX, dZ)

        return K, contract

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        units = self._units_for(X)
        spread = column_spread(X) / units
        if self.ard or np.ndim(self.lengthscale):
            varying_columns = np.count_nonzero(spread) or 1
            extent = column_units(X) / units * np.sqrt(varying_columns)
        else:
            extent = np.linalg.norm(spread) or 1.0
        return {"lengthscale": reach * extent, "variance": variance}

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this kernel."""
        return super().settings() | {"ard": self.ard, "units": self.units}


def _bell(r2: Array, variance: float) -> Profile:
    """variance · exp(-r² / 2), written over r². It is its own slope."""
    r2 *= -0.5
    K = np.exp(r2, out=r2)
    K *= variance
    return K, lambda: K


class SquaredExponential(Stationary):
    """variance · exp(-r² / 2), where r is the distance in length-scales: an infinitely smooth function.

    It is also called the RBF kernel. For each hyperparameter, a number is where tuning starts, and None takes the
    start from the data.

    Parameters
    ----------
    lengthscale : float, list of float, Fixed, Bounded or None
        The distance over which the function changes. A list gives each input its own.
    variance : float, Fixed, Bounded or None
        The function's prior variance, in the target's units squared.
    ard : bool, default False
        Whether each input gets its own length-scale.
    columns : list of int or str, optional
        The inputs that the kernel sees, by position or by a DataFrame's names. By default it sees all.
    units : "sd", float or list of float, optional
        What the length-scale counts in each column. With "sd" it counts standard deviations, so that one length-scale
        can serve columns in different units.

    Examples
    --------
    >>> SquaredExponential(lengthscale=2.0, variance=1.0)([0.0], [0.0, 2.0]).round(3)
    array([[1.   , 0.607]])
    """

    @suggests_keywords
    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
        units: str | Number | None = None,
    ) -> None:
        super().__init__(lengthscale, variance, ard=ard, columns=columns, units=units)

    def _profile(self, r2: Array) -> Profile:
        return _bell(r2, self.variance)


class RationalQuadratic(Stationary):
    """variance · (1 + r² / 2α)^-α: a mixture of squared exponentials over length-scales (R&W 4.19).

    Here r is the distance in length-scales. For each hyperparameter, a number is where tuning starts, and None takes
    the start from the data.

    Parameters
    ----------
    lengthscale : float, list of float, Fixed, Bounded or None
        The distance over which the function changes. A list gives each input its own.
    variance : float, Fixed, Bounded or None
        The function's prior variance, in the target's units squared.
    alpha : float, Fixed, Bounded or None
        A small α mixes very different length-scales. A large one tends to `SquaredExponential`.
    ard : bool, default False
        Whether each input gets its own length-scale.
    columns : list of int or str, optional
        The inputs that the kernel sees, by position or by a DataFrame's names. By default it sees all.
    units : "sd", float or list of float, optional
        What the length-scale counts in each column. With "sd" it counts standard deviations, so that one length-scale
        can serve columns in different units.

    Examples
    --------
    >>> RationalQuadratic(lengthscale=1.0, variance=1.0, alpha=0.5)([0.0], [0.0, 1.0]).round(3)
    array([[1.   , 0.707]])
    """

    alpha: float
    _largest_r2 = 1e100

    @suggests_keywords
    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        alpha: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
        units: str | Number | None = None,
    ) -> None:
        super().__init__(lengthscale, variance, ard=ard, columns=columns, units=units, shape={"alpha": alpha})

    def _profile(self, r2: Array) -> Profile:
        r2 /= 2 * self.alpha
        K = self.variance * np.exp(-np.minimum(self.alpha * np.log1p(r2), DEEPEST_DECAY))
        return K, lambda: K / (1 + r2)

    def _shape_gradients(self, K: Array, dK: Array) -> dict[str, Array]:
        # With g = K / variance, ∂ log g / ∂ log α = log g - α (g^(1/α) - 1).
        log_g = np.log(K / self.variance)
        return {"alpha": np.sum(dK * K * (log_g - self.alpha * np.expm1(log_g / self.alpha)))}

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        return super()._scales(X, variance, reach) | {"alpha": 1.0}


class Periodic(Stationary):
    """variance · exp(-2 Σ_d sin²(π (x_d - z_d) / period) / ℓ²): a function that repeats exactly (R&W 4.31).

    It is the squared exponential on inputs wrapped round circles. Multiply it by another kernel to let the pattern
    drift. For each hyperparameter, a number is where tuning starts, and None takes the start from the data.

    Parameters
    ----------
    lengthscale : float, list of float, Fixed, Bounded or None
        ℓ, which has no units. A small one allows more detail within a period. A list gives each input its own.
    variance : float, Fixed, Bounded or None
        The function's prior variance, in the target's units squared.
    period : float, list of float, Fixed, Bounded or None
        In the inputs' units. The evidence has many peaks in it, so estimators start from a periodogram's too.
    ard : bool, default False
        Whether each input gets its own length-scale.
    columns : list of int or str, optional
        The inputs that the kernel sees, by position or by a DataFrame's names. By default it sees all.

    Examples
    --------
    >>> Periodic(lengthscale=1.0, variance=1.0, period=7.0)([0.0], [3.5, 7.0]).round(3)
    array([[0.135, 1.   ]])
    """

    period: PerInput

    @suggests_keywords
    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        period: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
    ) -> None:
        super().__init__(lengthscale, variance, ard=ard, columns=columns, shape={"period": period})

    def _profile(self, r2: Array) -> Profile:
        return _bell(r2, self.variance)

    def _embed(self, X: Array) -> Embedding:
        phase = 2 * np.pi * X / self.period
        cos = np.cos(phase) / self.lengthscale
        sin = np.sin(phase) / self.lengthscale

        def pull_back(dU: Array) -> tuple[Array, dict[str, Array]]:
            d_cos, d_sin = np.hsplit(dU, 2)
            d_phase = d_sin * cos - d_cos * sin
            gradients = {
                "lengthscale": -(d_cos * cos + d_sin * sin).sum(axis=0),
                "period": -(d_phase * phase).sum(axis=0),
            }
            return 2 * np.pi * d_phase / self.period, gradients

        return np.hstack([cos, sin]), pull_back

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, PerInput]:
        units = column_units(X)
        return {
            "lengthscale": np.ones(len(units)) if self.ard or np.ndim(self.lengthscale) else 1.0,
            "variance": variance,
            "period": reach * (units if np.ndim(self.period) else units.mean()),
        }

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this kernel."""
        settings = super().settings()
        del settings["units"]  # the period plays their part
        return settings
