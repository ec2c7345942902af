"""Every classifier's prediction methods."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from gpbench.core.inference.ensemble import Ensemble
from gpbench.core.inference.posterior import Posterior
from gpbench.core.likelihoods import Bernoulli, Ordinal, Softmax
from gpbench.core.likelihoods.base_rates import FAR, Prediction, toward_base_rates
from gpbench.core.likelihoods.multinomial import Multinomial
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.errors import InputError
from gpbench.estimators.base import Estimator, RandomState, generator


class Classifier(ClassifierMixin, Estimator):
    """The posterior is over one latent function for two classes or ordered ones, and otherwise over one for each."""

    likelihood_: Bernoulli | Softmax | Multinomial | Ordinal
    classes_: Array
    base_rates_: Array | None = None  # if the probabilities return to them far from the data

    def _classification_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """X, and labels that count from 0."""
        inputs, targets = self._training_data(X, y)
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class only, {self.classes_.tolist()[0]!r}. A classifier needs at least two.")
        return inputs, labels

    def _for_each_class(self, values: Array) -> Array:
        """Ordered classes share one latent function, so that its shape doesn't depend on what a fit chose."""
        if isinstance(self.likelihood_, Ordinal):
            return np.repeat(values[..., None], len(self.classes_), axis=-1)
        return values

    def _prediction(self, posterior: Posterior, X: Array) -> Prediction:
        mean, variance = posterior.predict(X)
        return Prediction(mean, variance, self.likelihood_.probabilities(mean, variance))

    def _probabilities(self, posterior: Posterior, X: Array) -> Array:
        if isinstance(posterior, Ensemble):
            members = zip(posterior.weights, posterior.posteriors)
            return np.sum([weight * self._probabilities(member, X) for weight, member in members], axis=0)
        own = self._prediction(posterior, X)
        if self.base_rates_ is None:
            return own.probabilities
        far = self._prediction(posterior, np.full((1, X.shape[1]), FAR))
        return toward_base_rates(own, far, self.base_rates_)

    def predict_latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """The latent mean and variance, (rows,) for two classes and (rows, classes) for more.

        Ordered classes share one function, which each column then holds.
        """
        inputs = self._inputs(X)
        mean, variance = self.posterior_.predict(inputs)
        if variance.ndim == 3:
            variance = variance.diagonal(axis1=1, axis2=2)
        return self._for_each_class(mean), self._for_each_class(variance)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Probabilities (rows, classes) in the order of `classes_`, averaged over all that is uncertain."""
        inputs = self._inputs(X)
        parts = [self._probabilities(self.posterior_, inputs[rows]) for rows in blocks(len(inputs), 8192)]
        return np.concatenate(parts)

    def predict(self, X: ArrayLike) -> Array:
        """Each row's most probable class."""
        inputs = self._inputs(X)
        is_plain = self.base_rates_ is None and not isinstance(self.posterior_, Ensemble)
        if isinstance(self.likelihood_, Bernoulli) and is_plain:
            # The mean's sign decides, and it costs far less.
            return self.classes_[(self.posterior_.predict_mean(inputs) >= 0).astype(int)]
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def sample_latent(self, X: ArrayLike, n_samples: int = 1, random_state: RandomState = 0) -> Array:
        """Joint draws of the latent function, with the draws on the last axis."""
        inputs = self._inputs(X)
        draws = self.posterior_.sample(inputs, n_samples, generator(random_state))
        return np.moveaxis(self._for_each_class(draws), 0, -1)
