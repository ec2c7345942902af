"""The table of kernels, which expressions, model files and the tests read. A new kernel needs one entry in KERNELS."""

from dataclasses import dataclass

from gpbench.core.kernels.categorical import Categorical
from gpbench.core.kernels.elementary import Elementary
from gpbench.core.kernels.linear import Constant, Linear
from gpbench.core.kernels.matern import Matern
from gpbench.core.kernels.stationary import Periodic, RationalQuadratic, SquaredExponential

# Model files store these names, so they never change.
KERNELS: dict[str, type[Elementary]] = {
    "squared_exponential": SquaredExponential,
    "matern": Matern,
    "rational_quadratic": RationalQuadratic,
    "periodic": Periodic,
    "linear": Linear,
    "constant": Constant,
    "categorical": Categorical,
}


@dataclass(frozen=True)
class Alias:
    """A further name in expressions: a key of KERNELS, and the leading arguments that the name implies."""

    kernel: str
    arguments: tuple[float, ...] = ()


ALIASES: dict[str, Alias] = {
    "se": Alias("squared_exponential"),
    "rbf": Alias("squared_exponential"),
    "matern12": Alias("matern", (0.5,)),
    "matern32": Alias("matern", (1.5,)),
    "matern52": Alias("matern", (2.5,)),
    "rq": Alias("rational_quadratic"),
}

# Names that other libraries use, and the name to suggest. By spelling alone, "exponential" is nearest to a far
# smoother kernel than the one meant.
SUGGESTIONS: dict[str, str] = {
    "exponential": "matern12",
    "exp_sine_squared": "periodic",
    "dot_product": "linear",
}
