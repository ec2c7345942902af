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
from gpbench.core.parameters import Bounded, Fixed
from gpbench.kernel_expressions import parse_kernel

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
