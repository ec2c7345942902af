"""Kernels, and the ways to constrain their hyperparameters."""

from gpbench.core.kernels import (
    Constant,
    Kernel,
    Linear,
    Matern,
    Periodic,
    RationalQuadratic,
    SquaredExponential,
)
from gpbench.core.kernels.expressions import parse_kernel
from gpbench.core.parameters import Bounded, Fixed

__all__ = [
    "Bounded",
    "Constant",
    "Fixed",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "RationalQuadratic",
    "SquaredExponential",
    "parse_kernel",
]
