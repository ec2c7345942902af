"""The table of models that `compare` and `fit` know by name. A new one needs only its row here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline

from gpbench.core.kernels.expressions import parse_kernel
from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError, unknown
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.encoding import Encoding
from gpbench.estimators.fixed_mean import FixedMeanClassifier, FixedMeanRegressor
from gpbench.estimators.gp_classifier import GPClassifier
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.estimators.linear import BayesianLinearRegression, BayesianLogisticRegression, LeastSquares
from gpbench.estimators.regressor import Regressor
from gpbench.estimators.variational import DecoupledGPRegressor, DeepGPRegressor, ImplicitProcessRegressor
from gpbench.tables.dataset import Dataset

Task = Literal["regression", "classification"]

MOST_LAPLACE_ROWS = 3000  # it factors a matrix of all rows at every step


@dataclass(frozen=True)
class Recipe:
    """One named model.

    Attributes
    ----------
    name, task
        Together they identify it.
    estimator, settings
        The estimator is `estimator(**settings)`.
    takes_kernel
        Whether the user's `--kernel` replaces the one in `settings`.
    takes_noise
        Whether it can use the known errors of `--noise`.
    on_logs
        Whether it is fitted to the target's logarithm.
    baseline
        Whether it is a linear model, which a GP has to beat to be worth having.
    most_rows, binary_only
        Its limits.
    savable
        Whether a model file can hold it.
    """

    name: str
    task: Task
    estimator: Callable[..., Regressor | Classifier]
    settings: Mapping[str, object] = field(default_factory=dict)
    takes_kernel: bool = True
    takes_noise: bool = False
    on_logs: bool = False
    baseline: bool = False
    most_rows: int | None = None
    binary_only: bool = False
    savable: bool = True

    def build(self, kernel: str | None, seed: int, verbose: bool = False) -> Regressor | Classifier:
        """The estimator, not yet fitted."""
        settings = dict(self.settings)
        if kernel and self.takes_kernel:
            settings["kernel"] = kernel
            if any(parse_kernel(kernel).priors()):  # the plain evidence would ignore them
                settings.pop("hyperparameters", None)
        estimator = self.estimator(**settings)
        accepted = estimator.get_params(deep=False)
        wishes = {"random_state": seed, "verbose": verbose}
        return estimator.set_params(**{name: value for name, value in wishes.items() if name in accepted})

    def check(self, data: Dataset) -> None:
        """Raise an `InputError` if it can't work on this table."""
        if data.noise is not None and not self.takes_noise:
            able = ", ".join(recipe.name for recipe in RECIPES if recipe.takes_noise)
            raise InputError(f"{self.name} can't use known errors. Leave out --noise, or choose from {able}.")
        if self.on_logs and data.y.min() <= 0:
            raise InputError(f"{self.name} needs a positive target, and {data.target!r} goes down to {data.y.min():g}.")
        if self.binary_only and len(data.classes) > 2:
            raise InputError(f"{self.name} is for two classes. Use auto.")
        if self.most_rows and len(data.y) > self.most_rows:
            raise InputError(f"{self.name} is for at most {self.most_rows:,} rows. Use auto.")


class _Encoder(TransformerMixin, BaseEstimator):
    """A wrapped model gets a table's columns untouched, so the trees need the encoding as a step of their own."""

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        self.encoding_ = Encoding.fit(X, list(X.columns))
        return self

    def transform(self, X: pd.DataFrame) -> Array:
        return self.encoding_.encode(X)


def _trees_with_intervals(kernel: str | None = None) -> FixedMeanRegressor:
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import

    trees = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
    return FixedMeanRegressor(make_pipeline(_Encoder(), trees), kernel=kernel)


def _trees_with_probabilities(kernel: str | None = None) -> FixedMeanClassifier:
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import

    trees = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    return FixedMeanClassifier(make_pipeline(_Encoder(), trees), kernel=kernel)


TEXTBOOK = {"likelihood": "gaussian", "hyperparameters": "evidence"}
ONE_LENGTHSCALE = TEXTBOOK | {"kernel": "matern32(units=sd)"}
ARD = TEXTBOOK | {"kernel": "matern32(ard=true)"}
TREND = ONE_LENGTHSCALE | {"mean": "linear"}

RECIPES = (
    Recipe("least_squares", "regression", LeastSquares, takes_kernel=False, baseline=True),
    Recipe("linear", "regression", BayesianLinearRegression, takes_kernel=False, baseline=True),
    Recipe("auto", "regression", GPRegressor, takes_noise=True),
    Recipe("gp", "regression", GPRegressor, ONE_LENGTHSCALE, takes_noise=True),
    Recipe("gp_ard", "regression", GPRegressor, ARD, takes_kernel=False, takes_noise=True),
    Recipe("gp_trend", "regression", GPRegressor, TREND, takes_noise=True),
    Recipe("vecchia", "regression", GPRegressor, {"method": "vecchia"}, takes_noise=True),
    Recipe("vfe", "regression", GPRegressor, {"method": "vfe"}, takes_noise=True),
    Recipe("fitc", "regression", GPRegressor, {"method": "fitc"}, takes_noise=True),
    Recipe("svgp", "regression", GPRegressor, {"method": "svgp"}, takes_noise=True),
    Recipe("decoupled", "regression", DecoupledGPRegressor),
    Recipe("deep", "regression", DeepGPRegressor, takes_kernel=False),
    Recipe("implicit", "regression", ImplicitProcessRegressor, takes_kernel=False),
    Recipe("fixed_mean", "regression", _trees_with_intervals, savable=False),
    Recipe("linear_log", "regression", BayesianLinearRegression, takes_kernel=False, on_logs=True, baseline=True),
    Recipe("gp_log", "regression", GPRegressor, ONE_LENGTHSCALE, on_logs=True),
    Recipe("gp_ard_log", "regression", GPRegressor, ARD, takes_kernel=False, on_logs=True),
    Recipe("gp_trend_log", "regression", GPRegressor, TREND, on_logs=True),
    Recipe("logistic", "classification", BayesianLogisticRegression, takes_kernel=False, baseline=True),
    Recipe("auto", "classification", GPClassifier),
    Recipe("laplace", "classification", GPClassifier, {"method": "laplace"}, most_rows=MOST_LAPLACE_ROWS),
    # For two classes "auto" is EP, on whichever solver suits the rows.
    Recipe("ep", "classification", GPClassifier, {"method": "auto"}, binary_only=True),
    Recipe("vecchia", "classification", GPClassifier, {"method": "vecchia"}, binary_only=True),
    Recipe("svgp", "classification", GPClassifier, {"method": "svgp"}),
    Recipe("fixed_mean", "classification", _trees_with_probabilities, savable=False),
)


def task_of(data: Dataset) -> Task:
    """What the table's target calls for."""
    return "classification" if data.classes else "regression"


def by_name(task: Task) -> dict[str, Recipe]:
    """The models for this task."""
    return {recipe.name: recipe for recipe in RECIPES if recipe.task == task}


def find(name: str, data: Dataset) -> Recipe:
    """The model of this name, however it is capitalised. It is refused at once if it can't work on this table."""
    task = task_of(data)
    known = by_name(task)
    name = name.strip().lower().replace("-", "_")
    if name not in known:
        raise unknown(f"{task} model", name, known)
    known[name].check(data)
    return known[name]


def check_kernel_is_used(kernel: str | None, field: Sequence[Recipe]) -> None:
    """Refuse a `--kernel` that none of these models would use."""
    if kernel and not any(recipe.takes_kernel for recipe in field):
        names = " and ".join(recipe.name for recipe in field)
        raise InputError(f"{names} would ignore --kernel. Leave it out, or choose a model that takes one.")
