"""Error bars for a model that is already trained, which leave its predictions as they are."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import check_is_fitted

from gpbench.core.fitting.tuning import MEDIAN_SQUARE
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Bounded, Fixed
from gpbench.core.variational import fixed_mean
from gpbench.core.variational.fixed_mean import LOGISTIC_VARIANCE, FixedMean, Score
from gpbench.core.variational.inducing import Inducing, choose_inducing
from gpbench.core.variational.layer import Layer, Weights
from gpbench.errors import InputError
from gpbench.estimators.base import Classifier, Estimator, Regressor, generator
from gpbench.estimators.gp import default_kernels

FOLDS = 5
LEAST_PROBABILITY = 1e-4  # trees give exact zeros, which have no logit


class Wrapper(Estimator):
    """`estimator` is used as it is if fitted, and otherwise a copy is fitted.

    Errors on a model's own training rows are too small. So `fit` takes them from copies refitted on other folds,
    unless `held_out=True` says that the model never saw these rows.
    """

    def __init__(
        self,
        estimator: Any,
        held_out: bool = False,
        kernel: Kernel | str | None = None,
        n_inducing: int = 50,
        random_state: Any = 0,
        batch_size: int = 256,
        max_steps: int = 20_000,
        verbose: bool = True,
    ) -> None:
        self.estimator = estimator
        self.held_out = held_out
        self.kernel = kernel
        self.n_inducing = n_inducing
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose

    def _unseen_outputs(self, X: Any, y: Array, outputs: Callable[[Any, Any], Array], folds: Any) -> Array:
        """Each row's `outputs(model, X)`, from a model that wasn't trained on it."""
        model, copyable = self.estimator, hasattr(self.estimator, "get_params") and hasattr(self.estimator, "fit")
        try:
            if copyable:
                check_is_fitted(model)
        except NotFittedError:
            if self.held_out:
                raise InputError("held_out=True needs an estimator that is already fitted.") from None
            model = clone(model).fit(X, y)
        self.estimator_ = model
        if self.held_out:
            return outputs(model, X)
        if not copyable or clone(model) is model:  # a frozen estimator is its own clone
            raise InputError("This model can't be refitted. Fit on rows that it never saw, with held_out=True.")
        with warnings.catch_warnings(action="ignore"):  # about classes with fewer rows than folds
            (X,), splits = indexable(X), list(folds.split(y, y))
        found = [
            outputs(clone(model).fit(_safe_indexing(X, train), y[train]), _safe_indexing(X, test))
            for train, test in splits
        ]
        return np.concatenate(found)[np.argsort(np.concatenate([test for _, test in splits]))]

    def _learn(self, score: Score, X: Array, y: Array, given: Array, variance: float, *noises: Gaussian) -> None:
        rng = generator(self.random_state)
        kernel = default_kernels(X, 10)[-1] if self.kernel is None else self._resolved(self.kernel)
        kernel = kernel.initialised(X, variance, 0.5)
        # Inducing inputs that could move would seek out the rows whose residuals happen to be small.
        inducing = Inducing(kernel, choose_inducing(kernel, X, self.n_inducing, rng))
        size = len(inducing.Z)
        layer = Layer(inducing, Weights(np.zeros((size, given.shape[1])), 0.1 * np.eye(size)[None]))
        with self._schedule() as schedule:
            self._keep(
                *fixed_mean.train_variance(FixedMean(layer, *noises), score, X, y, given, variance, schedule, rng)
            )


def _predictions(model: Any, X: Any) -> Array:
    return np.ravel(model.predict(X)).astype(float)


class FixedMeanRegressor(Regressor, Wrapper):
    """Wraps any regressor with `predict`."""

    def fit(self, X: Any, y: Any) -> Self:
        inputs, centred, variance = self._regression_data(X, y)
        folds = KFold(
            max(2, min(FOLDS, len(inputs))), shuffle=True, random_state=generator(self.random_state).integers(2**31)
        )
        given = self._unseen_outputs(X, np.asarray(y).ravel(), _predictions, folds) - self.y_offset_
        squares = (centred - given) ** 2 + 1e-10 * variance
        # A floor stops the variance from chasing single residuals. More rows can show that it really varies.
        floor = min(squares.mean(), np.median(squares) / MEDIAN_SQUARE) / (1 + len(squares) / 500)
        noise = Gaussian(Bounded(squares.mean(), floor, 10 * squares.max()))
        self._learn(
            fixed_mean.regression_score, inputs, centred, given[:, None], variance, noise, Gaussian(variance / 10)
        )
        return self

    def _offset(self, X: Any) -> Array:
        return _predictions(self.estimator_, X)


class FixedMeanClassifier(Classifier, Wrapper):
    """Wraps any classifier with `predict_proba`, or with logits from `decision_function`."""

    def _logits(self, model: Any, X: Any) -> Array:
        """(n, C). A class that the model never saw is as unlikely as any can be."""
        if hasattr(model, "predict_proba"):
            known = np.log(np.asarray(model.predict_proba(X), dtype=float) + LEAST_PROBABILITY)
        else:
            known = np.asarray(model.decision_function(X), dtype=float)
            known = np.column_stack([0 * known, known]) if known.size == len(known) else known
        logits = np.repeat(known.max(axis=1, keepdims=True) + np.log(LEAST_PROBABILITY), len(self.classes_), axis=1)
        classes = getattr(model, "classes_", self.classes_)
        if len(classes) != known.shape[1] or not np.isin(classes, self.classes_).all():
            raise InputError("y must hold every class that the model predicts. Add rows of the missing ones.")
        logits[:, np.searchsorted(self.classes_, classes)] = known
        return logits

    def fit(self, X: Any, y: Any) -> Self:
        inputs, labels = self._classification_data(X, y)
        count = max(2, min(FOLDS, np.bincount(labels).max()))
        folds = StratifiedKFold(count, shuffle=True, random_state=generator(self.random_state).integers(2**31))
        logits = self._unseen_outputs(X, self.classes_[labels], self._logits, folds)
        noises = Gaussian(LOGISTIC_VARIANCE), Gaussian(Fixed(LOGISTIC_VARIANCE))
        self._learn(fixed_mean.classification_score, inputs, labels, logits, 4.0, *noises)
        return self

    def predict_latent(self, X: Any) -> tuple[Array, Array]:
        """For two classes the log odds and their variance. For more, each logit, with half the variance of a gap."""
        variance, logits = super().predict_latent(X)[1], self._logits(self.estimator_, X)
        if logits.shape[1] == 2:
            return logits[:, 1] - logits[:, 0], variance
        return logits, np.outer(variance / 2, np.ones(logits.shape[1]))

    def predict_proba(self, X: Any) -> Array:
        total = super().predict_latent(X)[1] + self.likelihood_.noise_variance
        return special.softmax(fixed_mean.moderated(self._logits(self.estimator_, X), total[:, None]), axis=1)

    def predict(self, X: Any) -> Array:
        self._inputs(X)
        if hasattr(self.estimator_, "predict"):
            return self.estimator_.predict(X)
        return self.classes_[self._logits(self.estimator_, X).argmax(axis=1)]

    def sample_latent(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        mean = self.predict_latent(X)[0][..., None]
        errors = super().sample_latent(X, n_samples * mean[0].size, random_state).reshape(*mean.shape[:-1], n_samples)
        return mean + errors * (1 if mean.ndim == 2 else 0.5**0.5)
