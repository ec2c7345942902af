"""What all the estimators share: checking input, and turning a latent posterior into predictions."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpbench.core.kernels import Elementary, Kernel
from gpbench.core.kernels.expressions import parse_kernel
from gpbench.core.likelihoods import Softmax, normal_log_density
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule
from gpbench.core.parameters import check_count, column_units
from gpbench.errors import InputError, unknown
from gpbench.scores import normal_summary

LARGEST_VALUE = 1e100  # its square, and sums of them, must stay finite
MOST = {"n_restarts": 1000, "n_layers": 100, "n_hidden": 1000, "n_draws": 20_000, "n_inducing": 20_000}


def days(dates: Any) -> Array:
    """Dates as days since 1970, in UTC if they have a time zone."""
    if getattr(dates.dtype, "tz", None):
        dates = dates.dt.tz_convert(None)
    return (np.asarray(dates) - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def _without_dates(X: Any) -> Any:
    if hasattr(X, "select_dtypes") and len(dated := X.select_dtypes(["datetime", "datetimetz"]).columns):
        X = X.copy()
        for name in dated:
            X[name] = days(X[name])
    return days(X) if isinstance(X, np.ndarray) and X.dtype.kind == "M" else X


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


class Estimator(BaseEstimator):
    posterior_: Any
    likelihood_: Any

    def _training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Array, Array]:
        for name, value in self.get_params(deep=False).items():
            if name.startswith(("n_", "max_", "batch_")):
                check_count(name, value, int(name not in ("n_restarts", "n_mean_basis")), MOST.get(name, 10**9))
        X, y = validate_data(self, _without_dates(X), y, dtype=np.float64, order="C", copy=True, **checks)
        if max(X.max(), -X.min(), np.abs(y).max() if y.dtype.kind == "f" else 0) > LARGEST_VALUE:
            raise InputError(f"The data hold values beyond {LARGEST_VALUE:g}. Rescale them.")
        return X, y

    def _inputs(self, X: Any) -> Array:
        if self._needs_no_checks(X):
            return X
        check_is_fitted(self, "posterior_")
        return validate_data(self, _without_dates(X), dtype=np.float64, order="C", reset=False)

    def _needs_no_checks(self, X: Any) -> bool:
        """scikit-learn's checks take longer than predicting a few rows does."""
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.flags.c_contiguous and X.size > 0
        ready = hasattr(self, "posterior_") and not hasattr(self, "feature_names_in_")
        return bool(plain and ready and X.shape[1:] == (self.n_features_in_,) and np.isfinite(X).all())

    def _choice(self, name: str, choices: Any) -> str:
        if (value := getattr(self, name)) not in list(choices):
            raise unknown(name, value, choices)
        return value

    def _resolved(self, kernel: Any) -> Kernel:
        """The kernel, from an object or an expression, with column names turned into positions."""
        kernel, names = (
            parse_kernel(kernel) if isinstance(kernel, str) else kernel,
            list(getattr(self, "feature_names_in_", ())),
        )
        if not isinstance(kernel, Kernel):
            raise InputError(f"Take the kernel from gpbench.kernels, not {type(kernel).__module__}.")

        def position(column: Any) -> Any:
            if isinstance(column, str) and names and column not in names:
                raise unknown("column", column, names)
            return names.index(column) if column in names else column

        def placed(leaf: Elementary) -> Kernel:
            return leaf.replace(columns=leaf.columns and [position(column) for column in leaf.columns])

        return kernel.map_leaves(placed)

    @contextmanager
    def _schedule(self, **settings: Any) -> Iterator[Schedule]:
        """The training schedule, which shows its progress if standard error is a terminal."""
        own = self.get_params(deep=False)
        schedule = Schedule(**{name: own[name] for name in ("batch_size", "max_steps") if name in own} | settings)
        if not (own.get("verbose") and sys.stderr and sys.stderr.isatty()):
            yield schedule
            return
        from rich.console import Console

        with Console(stderr=True).status(label := f"Training {type(self).__name__}") as status:
            yield replace(
                schedule, report=lambda step, value: status.update(f"{label}: step {step}, {value:.3f} a row")
            )

    def _keep(self, posterior: Any, likelihood: Any, *earlier: Convergence) -> None:
        self.posterior_, self.likelihood_, self.log_evidence_ = posterior, likelihood, float(posterior.log_evidence)
        self.converged_ = all(record.converged for record in (posterior.convergence, *earlier))
        if not self.converged_:
            cure = "Raise max_steps, or bound the kernel's hyperparameters."
            warnings.warn(f"{type(self).__name__} didn't converge. {cure}", ConvergenceWarning, stacklevel=3)

    def save(self, path: str | Path) -> None:
        """Write the fitted model to a versioned file that holds no pickle. `gpbench.load` reads it."""
        from gpbench.storage.model_file import save

        check_is_fitted(self, "posterior_")
        save(self, path)


class Standardising(Estimator):
    """A model whose posterior takes standardised inputs."""

    def _standardised(self, X: Array) -> Array:
        self.x_offset_, self.x_scale_ = X[0] + (X - X[0]).mean(axis=0), column_units(X)
        return (X - self.x_offset_) / self.x_scale_

    def _inputs(self, X: Any) -> Array:
        return (super()._inputs(X) - self.x_offset_) / self.x_scale_


class Regressor(RegressorMixin, Estimator):
    """The posterior is over (y - y_offset_) / y_scale_, as a function of `_inputs`."""

    y_offset_: float
    y_scale_: float = 1.0

    def _regression_data(self, X: Any, y: Any, centre: bool = True) -> tuple[Array, Array, float]:
        """X, y less its offset, and y's rough variance."""
        X, y = self._training_data(X, y, y_numeric=True)
        y = y.astype(float)
        self.y_offset_ = float(y[0] + np.mean(y - y[0])) if centre else 0.0
        return X, y - self.y_offset_, float(np.mean((y - self.y_offset_) ** 2) or self.y_offset_**2 or 1.0)

    def _offset(self, X: Any) -> Any:
        return self.y_offset_

    @property
    def noise_variance_(self) -> Any:
        return self.likelihood_.noise_variance * self.y_scale_**2

    def predict_latent(self, X: Any) -> tuple[Array, Array]:
        """The function's mean and variance, without the noise."""
        inputs = self._inputs(X)
        mean, variance = self.posterior_.predict(inputs)
        return self._offset(X) + self.y_scale_ * mean, self.y_scale_**2 * variance

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False, noise_variance: Any = None) -> Any:
        """The mean, and on request the sd or covariance of new observations, noise included.

        `noise_variance` gives the new rows' noise. By default it is the training rows' mean.
        """
        if return_std and return_cov:
            raise InputError("Ask for return_std or return_cov, not both.")
        if not (return_std or return_cov):
            inputs = self._inputs(X)
            return self._offset(X) + self.y_scale_ * self.posterior_.predict_mean(inputs)
        check_is_fitted(self, "posterior_")
        noise = np.mean(self.noise_variance_) if noise_variance is None else np.asarray(noise_variance)
        if return_std:
            mean, variance = self.predict_latent(X)
            return mean, np.sqrt(variance + noise)
        if not hasattr(self.posterior_, "predict_joint"):
            raise InputError(f"{type(self).__name__} has no joint covariance in closed form. Use sample_y.")
        mean, covariance = self.posterior_.predict_joint(self._inputs(X))
        return self._offset(X) + self.y_scale_ * mean, self.y_scale_**2 * covariance + noise * np.eye(len(mean))

    def log_density(self, X: Any, y: Any) -> Array:
        """Each observation's log predictive density."""
        mean, sd = self.predict(X, return_std=True)
        return normal_log_density(np.ravel(y), mean, sd**2)

    def predict_summary(self, X: Any, level: float = 0.95) -> tuple[Array, Array, Array, Array]:
        """New observations' mean and sd, and the two ends of their central interval."""
        mean, sd = self.predict(X, return_std=True)
        return normal_summary(mean, sd, level)

    def sample_latent(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Joint draws of the function, (rows, n_samples) as in scikit-learn."""
        inputs = self._inputs(X)
        return (self._offset(X) + self.y_scale_ * self.posterior_.sample(inputs, n_samples, generator(random_state))).T

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """The same with noise."""
        f = self.sample_latent(X, n_samples, rng := generator(random_state))
        return f + np.sqrt(np.mean(self.noise_variance_)) * rng.standard_normal(f.shape)


class Classifier(ClassifierMixin, Estimator):
    def _classification_data(self, X: Any, y: Any) -> tuple[Array, Array]:
        """X, and labels that count from 0."""
        X, y = self._training_data(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class only, {self.classes_.tolist()[0]!r}. A classifier needs at least two.")
        return X, labels

    def predict_latent(self, X: Any) -> tuple[Array, Array]:
        """The latent mean and variance, (rows,) for two classes and (rows, classes) for more."""
        X = self._inputs(X)
        mean, variance = self.posterior_.predict(X)
        return mean, variance.diagonal(axis1=1, axis2=2) if variance.ndim == 3 else variance

    def predict_proba(self, X: Any) -> Array:
        X = self._inputs(X)
        parts = np.array_split(X, len(X) // 8192 + 1)
        return np.concatenate([self.likelihood_.probabilities(*self.posterior_.predict(part)) for part in parts])

    def predict(self, X: Any) -> Array:
        check_is_fitted(self, "posterior_")
        if isinstance(self.likelihood_, Softmax):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self.classes_[(self.posterior_.predict_mean(self._inputs(X)) >= 0).astype(int)]

    def sample_latent(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Joint draws of the latent function, with the draws on the last axis."""
        X = self._inputs(X)
        return np.moveaxis(self.posterior_.sample(X, n_samples, generator(random_state)), 0, -1)
