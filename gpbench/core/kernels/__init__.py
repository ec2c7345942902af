"""Covariance functions that contract gradients: inference hands back dL/dK, and the kernel does the rest."""

from gpbench.core.kernels.base import Composite, Gradient, Kernel, Product, Sum
from gpbench.core.kernels.categorical import Categorical
from gpbench.core.kernels.elementary import Elementary
from gpbench.core.kernels.linear import Constant, Linear
from gpbench.core.kernels.matern import Matern
from gpbench.core.kernels.stationary import Periodic, RationalQuadratic, SquaredExponential, Stationary
from gpbench.core.kernels.table import KERNELS

__all__ = [
    "KERNELS",
    "Categorical",
    "Composite",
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
