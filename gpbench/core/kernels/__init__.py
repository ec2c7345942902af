"""Covariance functions that contract gradients: inference hands back dL/dK, and the kernel does the rest."""

from gpbench.core.kernels.base import Elementary, Gradient, Kernel, Product, Sum
from gpbench.core.kernels.linear import Constant, Linear
from gpbench.core.kernels.stationary import Matern, Periodic, RationalQuadratic, SquaredExponential, Stationary
from gpbench.core.kernels.table import KERNELS

__all__ = [
    "KERNELS",
    "Constant",
    "Elementary",
    "Gradient",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Product",
    "RationalQuadratic",
    "SquaredExponential",
    "Stationary",
    "Sum",
]
