"""Error bars for a model that is already trained, which leave its predictions as they are."""

import warnings
from collections.abc import Callable
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from gpbench.core.kernels import Kernel, Matern
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Bounded, Fixed
from gpbench.core.variational.fixed_mean import (
    LOGISTIC_VARIANCE,
    FixedMean,
    Score,
    classification_score,
    moderated,
    regression_score,
    train_variance,
)
from gpbench.core.variational.inducing import Inducing, choose_inducing
from gpbench.core.variational.layer import Layer, Weights
from gpbench.errors import InputError
from gpbench.estimators.base import Estimator, RandomState, generator
from gpbench.estimators.classifier import Classifier
from gpbench.estimators.regressor import Regressor

MEDIAN_SQUARE = 0.455  # of a standard normal
FOLDS = 5
LEAST_PROBABILITY = 1e-4  # trees give exact zeros, which have no logit
LOGIT_VARIANCE = 4.0  # the rough size of a classifier's function

# The user's model comes from any library, and may have any of the abilities below.
Model = Any


@runtime_checkable
class _Refittable(Protocol):
    def get_params(self) -> dict[str, object]: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> object: ...


@runtime_checkable
class _Predicts(Protocol):
    def predict(self, X: ArrayLike) -> Array: ...


@runtime_checkable
class _GivesProbabilities(Protocol):
    def predict_proba(self, X: ArrayLike) -> ArrayLike: ...


@runtime_checkable
class _NamesClasses(Protocol):
    classes_: Array


class Wrapper(Estimator):
    """What the two fixed-mean models share: errors on unseen rows, and a GP that learns their size."""

    def __init__(
        self,
        estimator: Model,
        held_out: bool = False,
        kernel: Kernel | str | None = None,
        n_inducing: int = 50,
        random_state: RandomState = 0,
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):  # it gets X as it is, with any gaps
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _fitted_estimator(self, X: ArrayLike, y: Array) -> Model:
        """The user's model as it is if it is fitted, and otherwise a fitted copy."""
        if not isinstance(self.estimator, _Refittable):
            return self.estimator
        try:
            check_is_fitted(self.estimator)
        except NotFittedError:
            if self.held_out:
                raise InputError("held_out=True needs an estimator that is already fitted.") from None
            return clone(self.estimator).fit(X, y)
        return self.estimator

    def _folds(self, splitter: type[BaseCrossValidator], most: int) -> BaseCrossValidator:
        seed = generator(self.random_state).integers(2**31)
        return splitter(max(2, min(FOLDS, most)), shuffle=True, random_state=seed)

    def _unseen_outputs(
        self, X: ArrayLike, y: Array, outputs: Callable[[Model, ArrayLike], Array], folds: BaseCrossValidator
    ) -> Array:
        """Each row's `outputs(model, X)`, from a model that wasn't trained on it."""
        model = self.estimator_
        if self.held_out:
            return outputs(model, X)
        if not isinstance(model, _Refittable) or clone(model) is model:  # a frozen estimator is its own clone
            raise InputError("This model can't be refitted. Fit on rows that it never saw, with held_out=True.")
        with warnings.catch_warnings(action="ignore"):  # about classes with fewer rows than folds
            (X,) = indexable(X)
            splits = list(folds.split(y, y))
        found = []
        for seen, unseen in splits:
            refitted = clone(model).fit(_safe_indexing(X, seen), y[seen])
            found.append(outputs(refitted, _safe_indexing(X, unseen)))
        rows = np.concatenate([unseen for _, unseen in splits])
        return np.concatenate(found)[np.argsort(rows)]

    def _learn(
        self, score: Score, X: Array, y: Array, given: Array, variance: float, noise: Gaussian, free_noise: Gaussian
    ) -> None:
        """Train the variance round the `given` means (n, D). `variance` is the function's rough size."""
        rng = generator(self.random_state)
        kernel = Matern(1.5, ard=True) if self.kernel is None else self._resolved(self.kernel)
        kernel = kernel.initialised(X, variance, reach=0.5)
        # Inducing inputs that could move would seek out the rows whose residuals happen to be small.
        inducing = Inducing(kernel, choose_inducing(kernel, X, self.n_inducing, rng))
        size = len(inducing.Z)
        weights = Weights(mean=np.zeros((size, given.shape[1])), roots=0.1 * np.eye(size)[None])
        start = FixedMean(Layer(inducing, weights), noise, free_noise)
        with self._schedule() as schedule:
            posterior, noise = train_variance(start, score, X, y, given, variance, schedule, rng)
        self._keep(posterior, noise)


def _predictions(model: Model, X: ArrayLike) -> Array:
    return np.ravel(model.predict(X)).astype(float)


class FixedMeanRegressor(Regressor, Wrapper):
    """Error bars for any regressor, which grow away from the data. The mean is the regressor's own prediction.

    Parameters
    ----------
    estimator : object
        Anything with `predict`. It is used as it is if fitted, and otherwise a copy is fitted.
    held_out : bool, default False
        Whether `fit` gets rows that the estimator never saw. A model's errors on its own training rows are too small,
        so otherwise they come from copies refitted on five folds. It must be True for a model that can't be refitted.
    kernel : Kernel, str or None, default None
        A kernel from `gpbench.kernels`, or an expression such as "se + linear". None is Matérn 3/2, with a
        length-scale for each input if there are enough rows.
    n_inducing : int, default 50
        The number of inducing inputs, which are training rows.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the folds, the choice of inducing inputs and the minibatches.
    batch_size : int, default 256
        The number of rows in each training step.
    max_steps : int, default 20_000
        The most training steps. Training stops sooner once it no longer gains.
    verbose : bool, default True
        Whether to show training's progress when standard error is a terminal.

    Attributes
    ----------
    estimator_ : object
        The fitted model whose predictions are the means.
    noise_variance_ : float
        The part of the errors' variance that is the same everywhere.
    converged_ : bool
        Whether training met its stopping rule within `max_steps`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from gpbench import FixedMeanRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, (100, 1))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.1, 100)
    >>> model = FixedMeanRegressor(KNeighborsRegressor(), n_inducing=10).fit(X, y)
    >>> mean, sd = model.predict([[0.0], [10.0]], return_std=True)
    >>> bool(sd[1] > sd[0])
    True
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the error bars from inputs X (n_samples, n_features) and targets y, and return the model."""
        inputs, centred, variance = self._regression_data(X, y)
        targets = np.asarray(y).ravel()
        self.estimator_ = self._fitted_estimator(X, targets)
        folds = self._folds(KFold, len(inputs))
        given = self._unseen_outputs(X, targets, _predictions, folds) - self.y_offset_

        squares = (centred - given) ** 2 + 1e-10 * variance
        # A floor stops the variance from chasing single residuals. More rows can show that it really varies.
        typical = min(squares.mean(), np.median(squares) / MEDIAN_SQUARE)
        floor = typical / (1 + len(squares) / 500)
        noise = Gaussian(Bounded(squares.mean(), floor, 10 * squares.max()))
        free_noise = Gaussian(variance / 10)
        self._learn(regression_score, inputs, centred, given[:, None], variance, noise, free_noise)
        return self

    def _offset(self, X: ArrayLike) -> Array:
        return _predictions(self.estimator_, X)


class FixedMeanClassifier(Classifier, Wrapper):
    """Probabilities for any classifier, which grow less sure away from the data. The labels are the classifier's own.

    Parameters
    ----------
    estimator : object
        Anything with `predict_proba`, or with logits from `decision_function`. It is used as it is if fitted, and
        otherwise a copy is fitted.
    held_out : bool, default False
        Whether `fit` gets rows that the estimator never saw. A model's errors on its own training rows are too small,
        so otherwise they come from copies refitted on five folds. It must be True for a model that can't be refitted.
    kernel : Kernel, str or None, default None
        A kernel from `gpbench.kernels`, or an expression such as "se + linear". None is Matérn 3/2, with a
        length-scale for each input if there are enough rows.
    n_inducing : int, default 50
        The number of inducing inputs, which are training rows.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the folds, the choice of inducing inputs and the minibatches.
    batch_size : int, default 256
        The number of rows in each training step.
    max_steps : int, default 20_000
        The most training steps. Training stops sooner once it no longer gains.
    verbose : bool, default True
        Whether to show training's progress when standard error is a terminal.

    Attributes
    ----------
    estimator_ : object
        The fitted model whose labels are predicted.
    classes_ : array of shape (n_classes,)
        The labels, in the order of `predict_proba`'s columns.
    converged_ : bool
        Whether training met its stopping rule within `max_steps`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.svm import LinearSVC
    >>> from gpbench import FixedMeanClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 2))
    >>> y = X[:, 0] + rng.normal(0, 0.5, 100) > 0
    >>> model = FixedMeanClassifier(LinearSVC(), n_inducing=10).fit(X, y)
    >>> model.predict_proba(X[:3]).shape
    (3, 2)
    """

    likelihood_: Gaussian  # type: ignore[assignment]  # noise on the logits, where other classifiers have a link

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn how far to trust the logits from inputs X (n_samples, n_features) and labels y; return the model."""
        inputs, labels = self._classification_data(X, y)
        names = self.classes_[labels]
        self.estimator_ = self._fitted_estimator(X, names)
        folds = self._folds(StratifiedKFold, np.bincount(labels).max())
        logits = self._unseen_outputs(X, names, self._logits, folds)
        noise = Gaussian(LOGISTIC_VARIANCE)
        free_noise = Gaussian(Fixed(LOGISTIC_VARIANCE))
        self._learn(classification_score, inputs, labels, logits, LOGIT_VARIANCE, noise, free_noise)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The wrapped classifier's label for each row of X, (n_samples,)."""
        self._inputs(X)
        if isinstance(self.estimator_, _Predicts):
            return self.estimator_.predict(X)
        return self.classes_[self._logits(self.estimator_, X).argmax(axis=1)]

    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability, (n_samples, n_classes). The classes keep the wrapped classifier's ranking."""
        _, variance = super().predict_latent(X)
        total = variance + self.likelihood_.noise_variance
        logits = self._logits(self.estimator_, X)
        return special.softmax(moderated(logits, total[:, None]), axis=1)

    def predict_latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """For two classes, the log odds and their variance, each (n_samples,).

        For more, the logits and their variances, each (n_samples, n_classes). The GP's variance is that of a gap
        between two logits, so each has half of it.
        """
        _, variance = super().predict_latent(X)
        logits = self._logits(self.estimator_, X)
        if len(self.classes_) == 2:
            return logits[:, 1] - logits[:, 0], variance
        return logits, np.outer(variance / 2, np.ones(len(self.classes_)))

    def sample_latent(self, X: ArrayLike, n_samples: int = 1, random_state: RandomState = 0) -> Array:
        """Joint draws of what `predict_latent` describes, with the `n_samples` draws on a last axis."""
        mean, _ = self.predict_latent(X)
        if len(self.classes_) == 2:
            return mean[:, None] + super().sample_latent(X, n_samples, random_state)
        gaps = super().sample_latent(X, n_samples * len(self.classes_), random_state)
        return mean[..., None] + np.sqrt(0.5) * gaps.reshape(*mean.shape, n_samples)

    def _logits(self, model: Model, X: ArrayLike) -> Array:
        """(n, C). A class that the model never saw is as unlikely as any can be."""
        known = _own_logits(model, X)
        classes = model.classes_ if isinstance(model, _NamesClasses) else self.classes_
        if len(classes) != known.shape[1] or not np.isin(classes, self.classes_).all():
            raise InputError("y must hold every class that the model predicts. Add rows of the missing ones.")
        least = known.max(axis=1, keepdims=True) + np.log(LEAST_PROBABILITY)
        logits = np.repeat(least, len(self.classes_), axis=1)
        logits[:, np.searchsorted(self.classes_, classes)] = known
        return logits


def _own_logits(model: Model, X: ArrayLike) -> Array:
    """A column for each class that the model knows."""
    if isinstance(model, _GivesProbabilities):
        return np.log(np.asarray(model.predict_proba(X), dtype=float) + LEAST_PROBABILITY)
    scores = np.asarray(model.decision_function(X), dtype=float)
    if scores.size == len(scores):  # the second class's log odds
        return np.column_stack([np.zeros(len(scores)), scores])
    return scores
