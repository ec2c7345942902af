"""What all the estimators share: checking their settings and input, and keeping a fit."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Elementary, Kernel
from gpbench.core.kernels.expressions import parse_kernel
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.parameters import check_count
from gpbench.core.scales import column_units
from gpbench.errors import InputError, unknown
from gpbench.estimators.encoding import LARGEST_VALUE, Encoding
from gpbench.estimators.records import EstimatorRecord
from gpbench.storage import model_file

RandomState = int | np.random.Generator | np.random.RandomState | None
COUNTS = {  # the least and the most of each parameter that is a whole number
    "batch_size": (1, 10**9),
    "max_steps": (1, 10**9),
    "max_width": (1, 10**9),
    "n_draws": (1, 20_000),
    "n_hidden": (1, 1000),
    "n_inducing": (1, 20_000),
    "n_layers": (1, 100),
    "n_mean_basis": (0, 10**9),
    "n_neighbours": (2, 20_000),
    "n_restarts": (0, 1000),
}


def _holds_more_than_numbers(X: ArrayLike) -> bool:
    """Whether X is a matrix with dates, durations or text, which is then read as a DataFrame would be."""
    if not isinstance(X, np.ndarray) or X.ndim != 2:
        return False
    return X.dtype.kind in "MmU" or (X.dtype.kind == "O" and any(isinstance(cell, str) for cell in X.flat))


def seed_from(random_state: RandomState) -> int:
    """A seed from any of the things that scikit-learn's `random_state` can be, or from a NumPy generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return check_random_state(random_state).randint(2**31)


def generator(random_state: RandomState) -> np.random.Generator:
    """A NumPy generator from any `random_state`."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(seed_from(random_state))


class Estimator(BaseEstimator):
    """A model with a posterior over latent functions, and a likelihood that turns it into predictions."""

    stored_as: ClassVar[str]  # its name in model files, if it can be saved
    encoding_: Encoding
    posterior_: Posterior
    likelihood_: Likelihood
    log_evidence_: float
    converged_: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        """X as a DataFrame. Its columns' names and number are recorded if `reset`, and otherwise checked."""
        if not (isinstance(X, pd.DataFrame) or _holds_more_than_numbers(X)):
            numbers = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=reset)
            return pd.DataFrame(numbers, copy=False)
        table = pd.DataFrame(validate_data(self, X, skip_check_array=True, reset=reset))
        if table.empty:
            raise InputError(f"X has the shape {table.shape}. It needs at least one row and one column.")
        return table

    def _training_data(self, X: ArrayLike, y: ArrayLike, y_numeric: bool = False) -> tuple[Array, Array]:
        for name, value in self.get_params(deep=False).items():
            if name in COUNTS and not (name == "n_neighbours" and value is None):
                check_count(name, value, *COUNTS[name])
        table = self._table(X, reset=True)
        names = vars(self).get("feature_names_in_", [f"x{position}" for position in range(table.shape[1])])
        self.encoding_ = Encoding.fit(table, list(names), self._takes_codes())
        inputs, targets = check_X_y(self.encoding_.encode(table), y, y_numeric=y_numeric, estimator=self)
        if targets.dtype.kind == "f" and np.abs(targets).max() > LARGEST_VALUE:
            raise InputError(f"y holds values beyond {LARGEST_VALUE:g}. Rescale them.")
        return inputs, targets

    def _takes_codes(self) -> bool:
        """Whether the model can take a category with many levels as one column of codes."""
        return False

    def _inputs(self, X: ArrayLike) -> Array:
        """New rows as the posterior takes them."""
        if type(X) is np.ndarray and self._needs_no_checks(X):
            return X
        check_is_fitted(self, "posterior_")
        return self.encoding_.encode(self._table(X, reset=False))

    def _needs_no_checks(self, X: Array) -> bool:
        """scikit-learn's checks take longer than predicting a few rows does."""
        if "posterior_" not in vars(self) or "feature_names_in_" in vars(self) or not self.encoding_.is_identity:
            return False
        plain = X.dtype == np.float64 and X.flags.c_contiguous and X.size > 0
        return bool(plain and X.shape[1:] == (self.n_features_in_,) and np.isfinite(X).all())

    def _choice(self, name: str, choices: Iterable[str]) -> str:
        """The parameter with this name, which must be one of the choices."""
        value = vars(self)[name]
        if not isinstance(value, str) or value not in choices:
            raise unknown(name, value, choices)
        return value

    def _resolved(self, kernel: object) -> Kernel:
        """The kernel, from an object or an expression, with its columns turned into positions in the encoding."""
        if isinstance(kernel, str):
            kernel = parse_kernel(kernel)
        if not isinstance(kernel, Kernel):
            raise InputError(f"Take the kernel from gpbench.kernels, not {type(kernel).__module__}.")

        def placed(leaf: Elementary) -> Kernel:
            return leaf.replace(columns=leaf.columns and self.encoding_.positions(leaf.columns))

        return kernel.map_leaves(placed)

    @contextmanager
    def _schedule(self, patience: int = Schedule.patience) -> Iterator[Schedule]:
        """The training schedule, which shows its progress if standard error is a terminal."""
        own = self.get_params(deep=False)
        schedule = Schedule(own["batch_size"], own["max_steps"], patience=patience)
        if not (own["verbose"] and sys.stderr and sys.stderr.isatty()):
            yield schedule
            return
        from rich.console import Console

        label = f"Training {type(self).__name__}"
        status = Console(stderr=True).status(label)

        def report(step: int, value: float) -> None:
            status.update(f"{label}: step {step}, {value:.3f} a row")
            status.start()

        try:
            yield replace(schedule, report=report)
        finally:
            status.stop()

    def _keep(self, posterior: Posterior, likelihood: Likelihood, *earlier: Convergence) -> None:
        """Make a fit this estimator's own. `earlier` are the records of the searches that led to it."""
        self.posterior_ = posterior
        self.likelihood_ = likelihood
        self.log_evidence_ = float(posterior.log_evidence)
        self.converged_ = all(record.converged for record in (posterior.convergence, *earlier))
        if not self.converged_:
            cure = "Raise max_steps, or bound the kernel's hyperparameters."
            warnings.warn(f"{type(self).__name__} didn't converge. {cure}", ConvergenceWarning, stacklevel=3)

    def save(self, path: str | Path) -> None:
        """Write the fitted model to a versioned file that holds no pickle. `gpbench.load` reads it."""
        check_is_fitted(self, "posterior_")
        model_file.write(path, EstimatorRecord.of(self))


class Standardising(Estimator):
    """A model whose posterior takes standardised inputs."""

    x_offset_: Array
    x_scale_: Array

    def _standardised(self, X: Array) -> Array:
        self.x_offset_ = X[0] + (X - X[0]).mean(axis=0)
        self.x_scale_ = column_units(X)
        return (X - self.x_offset_) / self.x_scale_

    def _inputs(self, X: ArrayLike) -> Array:
        return (super()._inputs(X) - self.x_offset_) / self.x_scale_
