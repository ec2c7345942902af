"""Kernels that are a function of the distance between scaled inputs (R&W 4.2)."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from gpbench.core.kernels.base import Columns, Elementary, Evaluation, Gradient
from gpbench.core.numerics.linalg import Array, dot
from gpbench.core.parameters import Number, Setting, column_spread, column_units, comparable_units
from gpbench.errors import InputError

# K, and on demand -2 ∂K/∂r².
Profile = tuple[Array, Callable[[], Array]]
# Scaled inputs, and the map from their gradient to those of the raw inputs and of the hyperparameters.
Embedding = tuple[Array, Callable[[Array], tuple[Array, dict[str, Array]]]]

# Covariances stop falling at exp(-150): subnormal numbers would slow LAPACK tenfold.
DEEPEST_DECAY = 150.0


def squared_distances(U: Array, V: Array, exact: bool, limit: float) -> Array:
    """|u - v|² (n, m), at most `limit`. One matrix product where cancellation costs under 1e-12, else differences."""
    u2, v2 = np.einsum("ij,ij->i", U, U), np.einsum("ij,ij->i", V, V)
    if exact or max(u2.max(initial=0), v2.max(initial=0)) > 2e3:
        from scipy.spatial.distance import cdist  # slow to import, and seldom needed

        r2 = cdist(U, V, "sqeuclidean")
    else:
        r2 = dot(np.column_stack([-2 * U, u2, np.ones(len(U))]), np.column_stack([V, np.ones(len(V)), v2]).T)
    return r2.clip(0, limit, out=r2)


class Stationary(Elementary):
    """variance · g(r), where r is the Euclidean distance between inputs divided by their length-scales.

    `ard=True`, or a list of length-scales, gives each input its own. With `units="sd"`, ℓ counts each column's
    standard deviations, so that one ℓ can serve columns in different units.
    """

    SPAN: ClassVar = {"lengthscale": (1e-4, 1e4), "variance": (1e-6, 1e5)}
    lengthscale: Any
    variance: float
    _largest_r2 = 2 * DEEPEST_DECAY
    _has_cusp = False  # a cusp at r = 0 magnifies rounding in r² to its square root

    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
        units: str | Number | None = None,
        **shape: Setting,
    ) -> None:
        if shape and type(self) in (SquaredExponential, Matern):
            raise TypeError(f"{type(self).__name__} has no setting {next(iter(shape))!r}")
        super().__init__(columns, lengthscale=lengthscale, variance=variance, **shape)
        self.ard = ard
        self.units: Any = units if units is None or str(units) == "sd" else self._checked("units", units)

    @abstractmethod
    def _profile(self, r2: Array) -> Profile:
        """The kernel at squared distances, which it may overwrite."""

    def _shape_gradients(self, K: Array, dK: Array) -> dict[str, Any]:
        return {}

    def _embed(self, X: Array) -> Embedding:
        scale = self.lengthscale if self.units is None or isinstance(self.units, str) else self.lengthscale * self.units
        U = X / scale
        return U, lambda dU: (dU / scale, {"lengthscale": -np.einsum("ij,ij->j", dU, U)})

    def _cross(self, X: Array, Z: Array) -> Evaluation:
        origin = X.mean(axis=0)  # subtracted before scaling, so that timestamps keep their digits
        (U, pull_back_U), (V, pull_back_V) = self._embed(X - origin), self._embed(Z - origin)
        K, slope = self._profile(squared_distances(U, V, self._has_cusp, self._largest_r2))

        def contract(dK: Array) -> Gradient:
            G = dK * slope()
            toward_V = dot(G, np.column_stack([V, np.ones(len(V))]))
            toward_U = dot(np.vstack([U.T, np.ones(len(U))]), G).T
            dX, from_X = pull_back_U(toward_V[:, :-1] - toward_V[:, -1:] * U)
            dZ, from_Z = pull_back_V(toward_U[:, :-1] - toward_U[:, -1:] * V)
            gradients = {name: from_X[name] + from_Z[name] for name in from_X} | self._shape_gradients(K, dK)
            return Gradient(self._flatten(gradients | {"variance": dot(dK.ravel(), K.ravel())}), dX, dZ)

        return K, contract

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, Any]:
        units = 1.0 if self.units is None else comparable_units(X) if isinstance(self.units, str) else self.units
        spread = column_spread(X) / units
        if self.ard or np.ndim(self.lengthscale):
            extent = column_units(X) / units * np.sqrt(np.count_nonzero(spread) or 1)
        else:
            extent = np.linalg.norm(spread) or 1.0
        return {"lengthscale": reach * extent, "variance": variance}

    def initialised(self, X: Array, variance: float, reach: float = 1.0) -> Self:
        started = super().initialised(X, variance, reach)
        if isinstance(self.units, str):
            started.units = comparable_units(self._chosen(X))
        return started

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"ard": self.ard, "units": self.units}


class SquaredExponential(Stationary):
    """variance · exp(-r² / 2)."""

    def _profile(self, r2: Array) -> Profile:
        r2 *= -0.5
        K = np.exp(r2, out=r2)
        K *= self.variance
        return K, lambda: K


class Matern(Stationary):
    """The Matérn kernel of smoothness ν (R&W 4.14). ν = 0.5, 1.5 and 2.5 have closed forms, which are much faster."""

    def __init__(self, nu: float = 2.5, lengthscale: Setting = None, variance: Setting = None, **options: Any) -> None:
        if not isinstance(nu, int | float) or not 0 < nu <= 1000:
            raise InputError(f"nu must be above 0 and at most 1000, not {nu!r}. Its limit is SquaredExponential.")
        super().__init__(lengthscale, variance, **options)
        self.nu = nu
        self._has_cusp = nu <= 1
        self._largest_r2 = DEEPEST_DECAY**2 / (2 * min(nu, 30))

    def _profile(self, r2: Array) -> Profile:
        nu = self.nu
        r2 *= 2 * nu
        s = np.sqrt(r2, out=r2)
        if nu not in (0.5, 1.5, 2.5):
            K = self.variance * _bessel_form(nu, s)
            if nu > 1:
                return K, lambda: self.variance * nu / (nu - 1) * _bessel_form(nu - 1, s)
            return K, lambda: _off_cusp(2 * nu * K * _bessel_ratio(nu, s), s)
        decay = np.log(self.variance) - s
        np.exp(decay, out=decay)
        if nu == 0.5:
            return decay, lambda: _off_cusp(decay, s)
        K = s * decay
        if nu == 1.5:
            K += decay
            return K, lambda: 3 * decay
        decay += K
        K *= s
        K *= 1 / 3
        K += decay
        return K, lambda: 5 / 3 * decay

    def settings(self) -> dict[str, Any]:
        return {"nu": self.nu} | super().settings()


def _off_cusp(numerator: Array, s: Array) -> Array:
    """numerator / s, and 0 at the cusp, where the slope multiplies a zero distance."""
    return np.divide(numerator, s, out=np.zeros_like(s), where=s > 1e-10)


def _bessel_ratio(nu: float, s: Array) -> Array:
    s = np.maximum(s, 1e-10)
    return special.kve(nu - 1, s) / special.kve(nu, s)


def _bessel_form(nu: float, s: Array) -> Array:
    """g_ν(s) = 2^(1-ν) s^ν K_ν(s) / Γ(ν). K_ν overflows for large ν, so climb there by its recurrence."""
    safe = np.maximum(s, 1e-50)

    def direct(order: float) -> Array:
        return np.where(s > 0, 2 * (safe / 2) ** order * special.kv(order, safe) / special.gamma(order), 1.0)

    if nu <= 3:
        return direct(nu)
    steps = int(nu) - 2
    below, here = direct(nu - steps - 1), direct(nu - steps)
    for order in nu - np.arange(steps, 0, -1):
        below, here = here, here + s**2 / (4 * order * (order - 1)) * below
    return here


class RationalQuadratic(Stationary):
    """variance · (1 + r² / 2α)^-α: a mixture of squared exponentials over length-scales (R&W 4.19)."""

    alpha: float
    _largest_r2 = 1e100

    def __init__(
        self, lengthscale: Setting = None, variance: Setting = None, alpha: Setting = None, **options: Any
    ) -> None:
        super().__init__(lengthscale, variance, alpha=alpha, **options)

    def _profile(self, r2: Array) -> Profile:
        r2 /= 2 * self.alpha
        K = self.variance * np.exp(-np.minimum(self.alpha * np.log1p(r2), DEEPEST_DECAY))
        return K, lambda: K / (1 + r2)

    def _shape_gradients(self, K: Array, dK: Array) -> dict[str, Any]:
        log_decay = np.log(K / self.variance)
        return {"alpha": np.sum(dK * K * (log_decay - self.alpha * np.expm1(log_decay / self.alpha)))}

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, Any]:
        return super()._scales(X, variance, reach) | {"alpha": 1.0}


class Periodic(SquaredExponential):
    """variance · exp(-2 Σ_d sin²(π (x_d - z_d) / period) / ℓ²): SE on inputs wrapped round circles (R&W 4.31)."""

    period: Any

    def __init__(
        self,
        lengthscale: Setting = None,
        variance: Setting = None,
        period: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
    ) -> None:
        super().__init__(lengthscale, variance, ard=ard, columns=columns, period=period)

    def _embed(self, X: Array) -> Embedding:
        phase = 2 * np.pi * X / self.period
        cos, sin = np.cos(phase) / self.lengthscale, np.sin(phase) / self.lengthscale

        def pull_back(dU: Array) -> tuple[Array, dict[str, Array]]:
            d_cos, d_sin = np.hsplit(dU, 2)
            d_phase = d_sin * cos - d_cos * sin
            gradients = {"lengthscale": -(d_cos * cos + d_sin * sin).sum(0), "period": -(d_phase * phase).sum(0)}
            return 2 * np.pi * d_phase / self.period, gradients

        return np.hstack([cos, sin]), pull_back

    def _scales(self, X: Array, variance: float, reach: float) -> dict[str, Any]:
        units = column_units(X)
        return {
            "lengthscale": np.ones(len(units)) if self.ard or np.ndim(self.lengthscale) else 1.0,
            "variance": variance,
            "period": reach * (units if np.ndim(self.period) else units.mean()),
        }

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "units"}
