"""Is this Gaussian process's uncertainty right?

`GPRegressor`, `GPClassifier` and the other estimators follow scikit-learn's interface, and take their kernels from
`gpbench.kernels`. `compare` cross-validates them on a table, `gpbench.sbc` tests an inference method on simulated
data, and `load` opens a saved model. `gpbench.datasets` has a few tables to try them on.
"""

import sys
from typing import TYPE_CHECKING

from gpbench.errors import InputError
from gpbench.version import __version__

__all__ = [
    "BayesianLinearRegression",
    "BayesianLogisticRegression",
    "DecoupledGPRegressor",
    "DeepGPRegressor",
    "FixedMeanClassifier",
    "FixedMeanRegressor",
    "Fourier",
    "GPClassifier",
    "GPRegressor",
    "ImplicitProcessRegressor",
    "InputError",
    "LeastSquares",
    "Polynomial",
    "__version__",
    "compare",
    "datasets",
    "kernels",
    "likelihoods",
    "load",
    "sbc",
]

if TYPE_CHECKING:
    from gpbench import datasets, kernels, likelihoods, sbc
    from gpbench.core.inference.bases import Fourier, Polynomial
    from gpbench.estimators.fixed_mean import FixedMeanClassifier, FixedMeanRegressor
    from gpbench.estimators.gp_classifier import GPClassifier
    from gpbench.estimators.gp_regressor import GPRegressor
    from gpbench.estimators.linear import BayesianLinearRegression, BayesianLogisticRegression, LeastSquares
    from gpbench.estimators.variational import DecoupledGPRegressor, DeepGPRegressor, ImplicitProcessRegressor
    from gpbench.loading import load
    from gpbench.tables.comparison import compare
else:

    def __getattr__(name: str) -> object:
        """Import each name on first use, so that the command line starts at once."""
        match name:
            case "GPRegressor":
                import gpbench.estimators.gp_regressor as home
            case "GPClassifier":
                import gpbench.estimators.gp_classifier as home
            case "LeastSquares" | "BayesianLinearRegression" | "BayesianLogisticRegression":
                import gpbench.estimators.linear as home
            case "DecoupledGPRegressor" | "DeepGPRegressor" | "ImplicitProcessRegressor":
                import gpbench.estimators.variational as home
            case "FixedMeanRegressor" | "FixedMeanClassifier":
                import gpbench.estimators.fixed_mean as home
            case "Polynomial" | "Fourier":
                import gpbench.core.inference.bases as home
            case "load":
                import gpbench.loading as home
            case "compare":
                import gpbench.tables.comparison as home
            case _:
                return _submodule(name)
        return vars(home)[name]


def _submodule(name: str) -> object:
    match name:
        case "datasets":
            import gpbench.datasets
        case "kernels":
            import gpbench.kernels
        case "likelihoods":
            import gpbench.likelihoods
        case "sbc":
            import gpbench.sbc  # noqa: F401  (returned below)
        case _:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return sys.modules[f"{__name__}.{name}"]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
