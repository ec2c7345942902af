"""Kernels, and the ways to constrain their hyperparameters.

Combine kernels and positive numbers with `+` and `*`, or write the same as text for `parse_kernel`. A hyperparameter
that is left out starts from the data, and a number is where its tuning starts.
`Fixed` holds it still, `Bounded` keeps it within limits, and `LogNormal` gives it a prior.

Examples
--------
>>> kernel = Matern(1.5) + Periodic(period=Fixed(7.0))
>>> kernel == parse_kernel("matern32 + periodic(period=fixed(7))")
True
"""

from gpbench.core.kernels import (
    Categorical,
    Constant,
    Kernel,
    Linear,
    Matern,
    Periodic,
    RationalQuadratic,
    SquaredExponential,
)
from gpbench.core.kernels.expressions import parse_kernel
from gpbench.core.parameters import Bounded, Fixed, LogNormal

__all__ = [
    "Bounded",
    "Categorical",
    "Constant",
    "Fixed",
    "Kernel",
    "Linear",
    "LogNormal",
    "Matern",
    "Periodic",
    "RationalQuadratic",
    "SquaredExponential",
    "parse_kernel",
]
