"""Every classifier's prediction methods."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from gpbench.core.likelihoods import Bernoulli, Softmax
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.errors import InputError
from gpbench.estimators.base import Estimator, RandomState, generator


class Classifier(ClassifierMixin, Estimator):
    """The posterior is over one latent function for two classes, and over one for each class for more."""

    likelihood_: Bernoulli | Softmax
    classes_: Array

    def _classification_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """X, and labels that count from 0."""
        inputs, targets = self._training_data(X, y)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class only, {self.classes_.tolist()[0]!r}. A classifier needs at least two.")
        return inputs, labels

    def predict_latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """The latent mean and variance, (rows,) for two classes and (rows, classes) for more."""
        inputs = self._inputs(X)
        mean, variance = self.posterior_.predict(inputs)
        return mean, variance.diagonal(axis1=1, axis2=2) if variance.ndim == 3 else variance

    def predict_proba(self, X: ArrayLike) -> Array:
        """Probabilities (rows, classes) in the order of `classes_`, averaged over the latent uncertainty."""
        inputs = self._inputs(X)
        moments = (self.posterior_.predict(inputs[rows]) for rows in blocks(len(inputs), 8192))
        return np.concatenate([self.likelihood_.probabilities(mean, variance) for mean, variance in moments])

    def predict(self, X: ArrayLike) -> Array:
        """Each row's most probable class."""
        inputs = self._inputs(X)
        if isinstance(self.likelihood_, Bernoulli):  # the mean's sign decides, and it costs far less
            return self.classes_[(self.posterior_.predict_mean(inputs) >= 0).astype(int)]
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def sample_latent(self, X: ArrayLike, n_samples: int = 1, random_state: RandomState = 0) -> Array:
        """Joint draws of the latent function, with the draws on the last axis."""
        inputs = self._inputs(X)
        return np.moveaxis(self.posterior_.sample(inputs, n_samples, generator(random_state)), 0, -1)
