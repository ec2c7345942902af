"""The models that `compare` and `fit` know by name, and which of them suit a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import gpbench as gp
from gpbench.errors import InputError, unknown
from gpbench.estimators.gp import MOST_EP_ROWS, MOST_EXACT_ROWS
from gpbench.tables.dataset import Dataset
from gpbench.tables.encoding import MOST_CATEGORIES

ON_LOGS = "_log"
ROWS_PER_LENGTHSCALE = 15
BASELINES = ("least_squares", "linear", "linear_log", "logistic")
Build = Callable[[str | None], Any]  # from the user's kernel, if any

REGRESSORS: dict[str, Build] = {
    "least_squares": lambda kernel: gp.LeastSquares(),
    "linear": lambda kernel: gp.BayesianLinearRegression(),
    "gp": lambda kernel: gp.GPRegressor(kernel or "matern32(units=sd)"),
    "gp_ard": lambda kernel: gp.GPRegressor("matern32(ard=true)"),
    "gp_trend": lambda kernel: gp.GPRegressor(kernel, mean="linear"),
    "vfe": lambda kernel: gp.GPRegressor(kernel, method="vfe"),
    "fitc": lambda kernel: gp.GPRegressor(kernel, method="fitc"),
    "svgp": lambda kernel: gp.GPRegressor(kernel, method="svgp"),
    "decoupled": lambda kernel: gp.DecoupledGPRegressor(kernel),
    "deep": lambda kernel: gp.DeepGPRegressor(),
    "implicit": lambda kernel: gp.ImplicitProcessRegressor(),
    "fixed_mean": lambda kernel: gp.FixedMeanRegressor(_trees("Regressor"), kernel=kernel),
}
CLASSIFIERS: dict[str, Build] = {
    "logistic": lambda kernel: gp.BayesianLogisticRegression(),
    "laplace": lambda kernel: gp.GPClassifier(kernel, method="laplace"),
    "ep": lambda kernel: gp.GPClassifier(kernel, method="auto"),
    "svgp": lambda kernel: gp.GPClassifier(kernel, method="svgp"),
    "fixed_mean": lambda kernel: gp.FixedMeanClassifier(_trees("Classifier"), kernel=kernel),
}


def _trees(kind: str) -> Any:
    from sklearn import ensemble  # slow to import

    return getattr(ensemble, f"HistGradientBoosting{kind}")(early_stopping=False, random_state=0)


def build(name: str, classify: bool, kernel: str | None, seed: int) -> Any:
    estimator = (CLASSIFIERS if classify else REGRESSORS)[name.removesuffix(ON_LOGS)](kernel)
    own = estimator.get_params(deep=False)
    return estimator.set_params(
        **{key: value for key, value in {"random_state": seed, "verbose": False}.items() if key in own}
    )


def suits_logs(data: Dataset) -> bool:
    """A positive target that is skewed to the right, and less so on logs."""
    return not data.classes and data.y.min() > 0 and stats.skew(data.y) > max(0.5, abs(stats.skew(np.log(data.y))))


def _width(data: Dataset) -> int:
    """About how many columns the models will see."""
    return sum(
        min(data.inputs[name].nunique() - 1, MOST_CATEGORIES) if kind == "text" else 1
        for name, kind in data.kinds.items()
    )


def gp_models(data: Dataset, kernel: str | None) -> list[str]:
    """The GPs that suit the table, the one with most hyperparameters last."""
    rows = len(data.y)
    if data.classes:
        return ["ep" if len(data.classes) == 2 and rows <= MOST_EP_ROWS else "svgp"]
    if kernel or not 1 < _width(data) <= rows / ROWS_PER_LENGTHSCALE:
        return ["gp"]
    return ["gp", "gp_ard"] if rows <= MOST_EXACT_ROWS / 4 else ["gp_ard"]


def default_field(data: Dataset, kernel: str | None) -> list[str]:
    rows, gps = len(data.y), gp_models(data, kernel)
    if data.classes:
        return [
            "logistic",
            *(["laplace"] if rows <= (1200 if len(data.classes) == 2 else 900 / len(data.classes)) else []),
            *gps,
        ]
    # Beyond its data a GP returns to its mean, so forecasts get one whose mean is a trend.
    trend = ["gp_trend"] if "time" in data.extras and 10 * _width(data) < rows <= MOST_EXACT_ROWS else []
    on_logs = [f"linear{ON_LOGS}", gps[-1] + ON_LOGS] if suits_logs(data) else []
    return ["least_squares", "linear", *gps, *trend, *on_logs]


def checked(names: list[str], data: Dataset) -> list[str]:
    """The user's choice of models, refused at once if one can't work on this table."""
    names = list(dict.fromkeys(part.strip().lower().replace("-", "_") for name in names for part in name.split(",")))
    known = (
        list(CLASSIFIERS)
        if data.classes
        else [*REGRESSORS, *(name + ON_LOGS for name in ("linear", "gp", "gp_ard", "gp_trend"))]
    )
    for name in names:
        if name not in known:
            raise unknown(f"{'classification' if data.classes else 'regression'} model", name, known)
        if name.endswith(ON_LOGS) and data.y.min() <= 0:
            raise InputError(f"{name} needs a positive target, and {data.target!r} goes down to {data.y.min():g}.")
        if name == "ep" and len(data.classes) > 2:
            raise InputError("ep is for two classes. Use laplace or svgp.")
        if name in ("ep", "laplace") and len(data.y) > MOST_EP_ROWS:
            raise InputError(f"{name} is for at most {MOST_EP_ROWS:,} rows. Use svgp.")
    return names
