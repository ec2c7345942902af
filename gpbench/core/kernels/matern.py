"""The Matérn kernels (Rasmussen and Williams, 2006, equations 4.14 to 4.17), written in s = √(2ν) r."""

from __future__ import annotations  # so that help() shows types by their short names

from numbers import Integral, Real

import numpy as np
from scipy import special

from gpbench.core.kernels.elementary import Columns, suggests_keywords
from gpbench.core.kernels.stationary import DEEPEST_DECAY, Profile, Stationary
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Number, Setting
from gpbench.errors import InputError

LARGEST_NU = 1000
CUSP_RADIUS = 1e-10  # an s below this counts as 0


class Matern(Stationary):
    """variance · 2^(1-ν) s^ν K_ν(s) / Γ(ν), where s is √(2ν) times the distance in length-scales.

    The function has ⌈ν⌉ - 1 derivatives. For each hyperparameter, a number is where tuning starts, and None takes the
    start from the data.

    Parameters
    ----------
    nu : float, default 2.5
        The smoothness ν, above 0 and at most 1000, which is never tuned. The values 0.5 (the exponential kernel), 1.5
        and 2.5 have closed forms, which are much faster.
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
    >>> Matern(0.5, lengthscale=2.0, variance=1.0)([0.0], [0.0, 2.0]).round(3)
    array([[1.   , 0.368]])
    """

    @suggests_keywords
    def __init__(
        self,
        nu: float = 2.5,
        lengthscale: Setting = None,
        variance: Setting = None,
        *,
        ard: bool = False,
        columns: Columns = None,
        units: str | Number | None = None,
    ) -> None:
        super().__init__(lengthscale, variance, ard=ard, columns=columns, units=units)
        self.nu = _checked_nu(nu)
        self._has_cusp = self.nu <= 1
        self._largest_r2 = DEEPEST_DECAY**2 / (2 * min(self.nu, 30))

    def _profile(self, r2: Array) -> Profile:
        r2 *= 2 * self.nu
        s = np.sqrt(r2, out=r2)
        if self.nu in (0.5, 1.5, 2.5):
            return self._closed_profile(s)
        return self._bessel_profile(s)

    def _closed_profile(self, s: Array) -> Profile:
        """variance · exp(-s) times 1, 1 + s or 1 + s + s²/3. It works in place, since fits spend their time here."""
        decay = np.log(self.variance) - s
        np.exp(decay, out=decay)
        if self.nu == 0.5:
            return decay, lambda: _off_cusp(decay, s)
        K = s * decay
        if self.nu == 1.5:
            K += decay
            return K, lambda: 3 * decay
        first_terms = np.add(decay, K, out=decay)
        K *= s
        K *= 1 / 3
        K += first_terms
        return K, lambda: 5 / 3 * first_terms

    def _bessel_profile(self, s: Array) -> Profile:
        """Any ν. The slope follows from d(s^ν K_ν)/ds = -s^ν K_(ν-1)."""
        nu = self.nu
        K = self.variance * _bessel_form(nu, s)
        if nu > 1:
            return K, lambda: self.variance * nu / (nu - 1) * _bessel_form(nu - 1, s)
        return K, lambda: _off_cusp(2 * nu * K * _bessel_ratio(nu, s), s)

    def settings(self) -> dict[str, object]:
        """The constructor arguments that rebuild this kernel."""
        return {"nu": self.nu, **super().settings()}


def _checked_nu(nu: object) -> float:
    if not isinstance(nu, Real) or nu <= 0 or not nu <= LARGEST_NU:
        raise InputError(f"nu must be above 0 and at most {LARGEST_NU}, not {nu!r}. Its limit is SquaredExponential.")
    return int(nu) if isinstance(nu, Integral) else float(nu)


def _off_cusp(numerator: Array, s: Array) -> Array:
    """numerator / s, and 0 at the cusp, where the slope multiplies a zero distance."""
    return np.divide(numerator, s, out=np.zeros_like(s), where=s > CUSP_RADIUS)


def _bessel_ratio(nu: float, s: Array) -> Array:
    """K_(ν-1)(s) / K_ν(s)."""
    s = np.maximum(s, CUSP_RADIUS)
    return special.kve(nu - 1, s) / special.kve(nu, s)


def _bessel_form(nu: float, s: Array) -> Array:
    """g_ν(s) = 2^(1-ν) s^ν K_ν(s) / Γ(ν).

    K_ν overflows for large ν, so climb there by g_(ν+1) = g_ν + s² g_(ν-1) / (4ν(ν - 1)).
    """
    positive = np.maximum(s, 1e-50)

    def direct(order: float) -> Array:
        g = 2 * (positive / 2) ** order * special.kv(order, positive) / special.gamma(order)
        return np.where(s > 0, g, 1.0)

    if nu <= 3:
        return direct(nu)
    steps = int(nu) - 2
    below = direct(nu - steps - 1)
    here = direct(nu - steps)
    for order in nu - np.arange(steps, 0, -1):
        above = here + s**2 / (4 * order * (order - 1)) * below
        below = here
        here = above
    return here
