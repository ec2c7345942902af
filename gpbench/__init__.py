"""Is this Gaussian process's uncertainty right?"""

import importlib
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "estimators.gp": ("GPRegressor", "GPClassifier"),
    "estimators.linear": ("LeastSquares", "BayesianLinearRegression", "BayesianLogisticRegression"),
    "estimators.variational": ("DecoupledGPRegressor", "DeepGPRegressor", "ImplicitProcessRegressor"),
    "estimators.fixed_mean": ("FixedMeanRegressor", "FixedMeanClassifier"),
    "core.inference.bases": ("Polynomial", "Fourier"),
    "storage.model_file": ("load",),
    "errors": ("InputError",),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
