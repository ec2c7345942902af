"""The linear baselines. They standardise the columns, so that units don't matter."""

from typing import Any, Self

import numpy as np
from scipy import stats

from gpbench.core.inference.linear import bayesian_linear, bayesian_logistic, least_squares
from gpbench.core.likelihoods import Gaussian, Logit, Softmax
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import check_positive
from gpbench.core.variational.linear import variational_softmax
from gpbench.estimators.base import Classifier, Regressor, Standardising
from gpbench.estimators.gp import some_rows
from gpbench.scores import upper_share


class LinearModel(Standardising):
    def _training_data(self, X: Any, y: Any, **checks: Any) -> tuple[Array, Array]:
        for name, value in self.get_params().items():
            if name.endswith("_variance") and value is not None:
                check_positive(name, value)
        return super()._training_data(X, y, **checks)

    @property
    def coef_(self) -> Array:
        """In the data's units."""
        return self.posterior_.coefficients[..., 1:] / self.x_scale_

    @property
    def intercept_(self) -> Any:
        return getattr(self, "y_offset_", 0.0) + self.posterior_.coefficients[..., 0] - self.coef_ @ self.x_offset_


class LeastSquares(Regressor, LinearModel):
    """Ordinary least squares, with its classical standard errors, and Student's t for intervals and densities."""

    def fit(self, X: Any, y: Any) -> Self:
        X, y, _ = self._regression_data(X, y)
        posterior = least_squares(self._standardised(X), y)
        self.degrees_of_freedom_ = max(len(y) - len(posterior.root), 1)
        self._keep(posterior, Gaussian(posterior.noise_variance))
        return self

    def log_density(self, X: Any, y: Any) -> Array:
        return stats.t.logpdf(np.ravel(y), self.degrees_of_freedom_, *self.predict(X, return_std=True))

    def predict_summary(self, X: Any, level: float = 0.95) -> tuple[Array, Array, Array, Array]:
        mean, sd = self.predict(X, return_std=True)
        reach = sd * stats.t.ppf(upper_share(level), self.degrees_of_freedom_)
        return mean, sd, mean - reach, mean + reach


class BayesianLinearRegression(Regressor, LinearModel):
    """The prior on the standardised weights is N(0, prior_variance · I). Variances left None maximise the evidence."""

    def __init__(self, prior_variance: float | None = None, noise_variance: float | None = None) -> None:
        self.prior_variance = prior_variance
        self.noise_variance = noise_variance

    def fit(self, X: Any, y: Any) -> Self:
        X, y, _ = self._regression_data(X, y)
        posterior = bayesian_linear(self._standardised(X), y, self.prior_variance, self.noise_variance)
        self._keep(posterior, Gaussian(posterior.noise_variance))
        return self


class BayesianLogisticRegression(Classifier, LinearModel):
    """Logistic or softmax regression. A `prior_variance` of None follows the evidence.

    "auto" is Laplace for two classes, and variational for more, where `method="laplace"` can be far too timid.
    """

    def __init__(self, prior_variance: float | None = None, method: str = "auto") -> None:
        self.prior_variance = prior_variance
        self.method = method

    def fit(self, X: Any, y: Any) -> Self:
        X, y = self._classification_data(X, y)
        X, likelihood = self._standardised(X), Logit() if len(self.classes_) == 2 else Softmax(len(self.classes_))
        variance = self.prior_variance
        if self._choice("method", ["auto", "laplace"]) == "auto" and len(self.classes_) > 2:
            self._keep(variational_softmax(likelihood, X, y, variance), likelihood)
            return self
        if variance is None:
            rows = some_rows(y, 5000, np.random.default_rng(0))
            variance = max(
                (0.03, 0.3, 1.0, 3.0, 30.0),
                key=lambda v: bayesian_logistic(likelihood, X[rows], y[rows], v).log_evidence,
            )
        self._keep(bayesian_logistic(likelihood, X, y, variance), likelihood)
        return self
