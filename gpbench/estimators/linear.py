"""The linear baselines. They standardise the columns, so that units don't matter."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gpbench.core.fitting.task import some_rows
from gpbench.core.inference.linear import (
    LinearPosterior,
    SoftmaxLinearPosterior,
    bayesian_linear,
    bayesian_logistic,
    least_squares,
)
from gpbench.core.likelihoods import Gaussian, Logit, Softmax
from gpbench.core.likelihoods.distributions import Distribution, Student
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import check_positive
from gpbench.core.variational.linear import variational_softmax
from gpbench.errors import InputError
from gpbench.estimators.base import Standardising
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.regressor import Regressor

PRIOR_VARIANCES = (0.03, 0.3, 1.0, 3.0, 30.0)  # among which Laplace's evidence chooses
TUNING_ROWS = 5000


class LinearModel(Standardising):
    """A model whose posterior is over an intercept and the coefficients of standardised inputs."""

    posterior_: LinearPosterior | SoftmaxLinearPosterior

    @property
    def coef_(self) -> Array:
        """The coefficients in the data's units: (n_features,), or (n_classes, n_features) for three or more classes."""
        return self.posterior_.coefficients[..., 1:] / self.x_scale_

    @property
    def intercept_(self) -> Array | float:
        """The function's value where every input is zero: one number, or (n_classes,) for three or more classes."""
        return self.posterior_.coefficients[..., 0] - self.coef_ @ self.x_offset_


class LinearRegressor(Regressor, LinearModel):
    """A linear model of the target less its mean."""

    @property
    def intercept_(self) -> Array | float:
        """The prediction where every input is zero."""
        return self.y_offset_ + super().intercept_


class LeastSquares(LinearRegressor):
    """Ordinary least squares, with its classical prediction intervals.

    The noise is estimated, so new observations follow Student's t, and their sds, covariances, intervals, densities
    and draws are that distribution's. With ν degrees of freedom, an sd is √(ν / (ν - 2)) times the classical standard
    error of prediction, and is infinite if ν is 1 or 2. `predict_latent` and `sample_latent` describe the line by its
    classical standard errors. Redundant columns are allowed, and share their coefficient.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        The coefficients, in the data's units.
    intercept_ : float
        The prediction where every input is zero.
    noise_variance_ : float
        The unbiased estimate of the noise's variance.
    degrees_of_freedom_ : int
        The number of rows less the number of independent coefficients, and at least 1.

    Examples
    --------
    >>> import numpy as np
    >>> from gpbench import LeastSquares
    >>> X = np.arange(6.0).reshape(-1, 1)
    >>> model = LeastSquares().fit(X, [1.1, 2.9, 5.0, 7.0, 8.9, 11.1])
    >>> model.coef_.round(2), model.degrees_of_freedom_
    (array([2.]), 4)
    >>> lower, upper = model.predict_distribution([[6.0]]).interval(0.95)
    """

    stored_as = "least_squares"

    likelihood_: Gaussian

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the line to inputs X (n_samples, n_features) and targets y (n_samples,), and return the model."""
        inputs, targets, _ = self._regression_data(X, y)
        posterior = least_squares(self._standardised(inputs), targets)
        rank = len(posterior.root)
        self.degrees_of_freedom_ = max(len(targets) - rank, 1)
        self._keep(posterior, Gaussian(posterior.noise_variance))
        return self

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        noise_variance: ArrayLike | None = None,
    ) -> Array | tuple[Array, Array]:
        """The mean of new observations, and on request their spread, noise included.

        Parameters
        ----------
        X
            The new rows.
        return_std
            Also return each row's sd under Student's t, (rows,).
        return_cov
            Also return the rows' covariance under the multivariate t, (rows, rows).
        noise_variance
            The new rows' own noise, one number or one for each. It is added to the line's squared standard error.
        """
        if not return_cov or noise_variance is not None:
            return super().predict(X, return_std, return_cov, noise_variance)
        check_is_fitted(self, "posterior_")
        mean, scale = super().predict(X, return_std, return_cov, self.noise_variance_)
        degrees = self.degrees_of_freedom_
        if degrees <= 2:
            raise InputError("With under 3 degrees of freedom, the covariance is infinite. Fit to more rows.")
        return mean, scale * degrees / (degrees - 2)

    def _predictive(self, inputs: Array) -> Distribution:
        mean, variance = self.posterior_.predict(inputs)
        return Student(self.degrees_of_freedom_, mean, np.sqrt(variance + self.likelihood_.noise_variance))

    def _draw(self, inputs: Array, count: int, rng: np.random.Generator) -> Array:
        """A multivariate t is a normal of which each draw has its own noise level."""
        mean = self.posterior_.predict_mean(inputs)
        deviations = super()._draw(inputs, count, rng) - mean
        degrees = self.degrees_of_freedom_
        return mean + deviations * np.sqrt(degrees / rng.chisquare(degrees, (count, 1)))


class BayesianLinearRegression(LinearRegressor):
    """Linear regression with a normal prior on the coefficients, and normal noise.

    Parameters
    ----------
    prior_variance : float or None, default None
        The prior variance of the intercept and of each standardised input's coefficient, in the target's units
        squared. None maximises the evidence.
    noise_variance : float or None, default None
        The noise's variance, which stays as given. None maximises the evidence.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
        The coefficients' posterior means, in the data's units.
    intercept_ : float
        The prediction where every input is zero.
    noise_variance_ : float
        The noise's variance, as given or learned.
    log_evidence_ : float
        The log marginal likelihood of the training targets.

    Examples
    --------
    >>> import numpy as np
    >>> from gpbench import BayesianLinearRegression
    >>> X = np.arange(6.0).reshape(-1, 1)
    >>> model = BayesianLinearRegression().fit(X, [1.1, 2.9, 5.0, 7.0, 8.9, 11.1])
    >>> mean, sd = model.predict([[6.0]], return_std=True)
    >>> mean.round(1)
    array([13.])
    """

    stored_as = "bayesian_linear_regression"

    def __init__(self, prior_variance: float | None = None, noise_variance: float | None = None) -> None:
        self.prior_variance = prior_variance
        self.noise_variance = noise_variance

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on inputs X (n_samples, n_features) and targets y (n_samples,), and return the model."""
        _check_variance("prior_variance", self.prior_variance)
        _check_variance("noise_variance", self.noise_variance)
        inputs, targets, _ = self._regression_data(X, y)
        posterior = bayesian_linear(self._standardised(inputs), targets, self.prior_variance, self.noise_variance)
        self._keep(posterior, Gaussian(posterior.noise_variance))
        return self


class BayesianLogisticRegression(Classifier, LinearModel):
    """Logistic regression, or softmax regression for three or more classes, with a normal prior on the coefficients.

    Parameters
    ----------
    prior_variance : float or None, default None
        The prior variance of the intercept and of each standardised input's coefficient. None follows the evidence.
    method : {"auto", "laplace"}, default "auto"
        "auto" is Laplace's approximation for two classes, and a variational one for more, where Laplace's
        probabilities can be far too timid.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels, in the order of `predict_proba`'s columns.
    coef_ : array of shape (n_features,), or (n_classes, n_features) for three or more classes
        The coefficients of the log odds or the logits, in the data's units.
    intercept_ : float, or array of shape (n_classes,) for three or more classes
        The log odds or the logits where every input is zero.
    log_evidence_ : float
        Laplace's estimate of the log marginal likelihood, or the variational bound on it.
    converged_ : bool
        Whether the fit met its stopping rule.

    Examples
    --------
    >>> import numpy as np
    >>> from gpbench import BayesianLogisticRegression
    >>> X = np.linspace(-2, 2, 20).reshape(-1, 1)
    >>> model = BayesianLogisticRegression().fit(X, X[:, 0] > 0)
    >>> model.predict([[-1.0], [1.0]])
    array([False,  True])
    """

    stored_as = "bayesian_logistic_regression"

    def __init__(self, prior_variance: float | None = None, method: str = "auto") -> None:
        self.prior_variance = prior_variance
        self.method = method

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on inputs X (n_samples, n_features) and labels y (n_samples,), and return the model."""
        _check_variance("prior_variance", self.prior_variance)
        method = self._choice("method", ["auto", "laplace"])
        inputs, labels = self._classification_data(X, y)
        inputs = self._standardised(inputs)
        likelihood = Logit() if len(self.classes_) == 2 else Softmax(len(self.classes_))
        if method == "auto" and isinstance(likelihood, Softmax):
            self._keep(variational_softmax(likelihood, inputs, labels, self.prior_variance), likelihood)
        else:
            variance = self.prior_variance or _likeliest_prior_variance(likelihood, inputs, labels)
            self._keep(bayesian_logistic(likelihood, inputs, labels, variance), likelihood)
        return self


def _check_variance(name: str, value: float | None) -> None:
    if value is not None:
        check_positive(name, value)


def _likeliest_prior_variance(likelihood: Logit | Softmax, X: Array, y: Array) -> float:
    rows = some_rows(y, TUNING_ROWS, np.random.default_rng(0))
    evidences = [bayesian_logistic(likelihood, X[rows], y[rows], variance).log_evidence for variance in PRIOR_VARIANCES]
    return PRIOR_VARIANCES[np.argmax(evidences)]
