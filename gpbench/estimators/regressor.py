"""Every regressor's prediction methods, which all answer from one predictive distribution."""

from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from gpbench.core.inference.ensemble import Ensemble, Member, members_of
from gpbench.core.inference.posterior import GaussianPosterior
from gpbench.core.likelihoods import Gaussian, RegressionLikelihood
from gpbench.core.likelihoods.distributions import Distribution, Hedged, Normal
from gpbench.core.likelihoods.transforms import mix
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.core.numerics.quadrature import covariance_of
from gpbench.errors import InputError
from gpbench.estimators.base import Estimator, RandomState, generator

BLOCK_ROWS = 2**17


class Regressor(RegressorMixin, Estimator):
    """The posterior and the likelihood are of (y - y_offset_) / y_scale_. Every method answers in y's own units."""

    likelihood_: RegressionLikelihood
    y_offset_: float
    y_scale_: float = 1.0
    hedged_: bool = False  # whether the likelihood was inferred, and so might rule out a value wrongly

    def _regression_data(self, X: ArrayLike, y: ArrayLike, centre: bool = True) -> tuple[Array, Array, float]:
        """X, y less its offset, and y's rough variance."""
        inputs, targets = self._training_data(X, y, y_numeric=True)
        targets = targets.astype(float)
        self.y_offset_ = float(targets[0] + np.mean(targets - targets[0])) if centre else 0.0
        centred = targets - self.y_offset_
        return inputs, centred, float(np.mean(centred**2) or self.y_offset_**2 or 1.0)

    def _offset(self, X: ArrayLike) -> Array | float:
        return self.y_offset_

    def _predictive(self, inputs: Array) -> Distribution:
        """New observations on the posterior's scale."""
        members = self._members()
        parts = []
        for _, posterior, likelihood in members:
            mean, variance = posterior.predict(inputs)
            parts.append(likelihood.given(inputs, mean.copy).predictive(mean, variance))
        distribution = mix(np.array([member.weight for member in members]), parts)
        return Hedged(distribution) if self.hedged_ else distribution

    def _members(self) -> list[Member[RegressionLikelihood]]:
        return members_of(self.posterior_, self.likelihood_)

    @property
    def noise_variance_(self) -> float:
        """The variance of an observation round the function, for an average row."""
        weights, _, likelihoods = zip(*self._members())
        variances = np.array([likelihood.average_variance for likelihood in likelihoods])
        return float(variances[0] + weights @ (variances - variances[0])) * self.y_scale_**2

    def predict_distribution(self, X: ArrayLike, measurement_variance: ArrayLike | None = None) -> Distribution:
        """The distribution of a new observation at each row of X, noise included.

        It is used like a frozen one from `scipy.stats`, with `mean()`, `std()`, `cdf(y)`, `ppf(q)`,
        `interval(level)`, `logpdf(y)` and `rvs()`.

        A model that was fitted with a `measurement_variance` takes the new rows' own, one number or one for each.
        Without it, they have the training rows' average.
        """
        if measurement_variance is not None:
            return self._measured(X, measurement_variance)
        inputs = self._inputs(X)
        return self._predictive(inputs).affine(self._offset(X), self.y_scale_)

    def _measured(self, X: ArrayLike, measurement_variance: ArrayLike) -> Normal:
        """New observations whose noise is their own known variance, and the further noise that was learned."""
        mean, variance = self.predict_latent(X)
        if not isinstance(self.likelihood_, Gaussian) or self.likelihood_.known is None:
            raise InputError("This model's noise already includes measurement error. Give measurement_variance to fit.")
        known = checked_variances("measurement_variance", measurement_variance, len(mean))
        further = sum(
            weight * noise.noise_variance for weight, _, noise in members_of(self.posterior_, self.likelihood_)
        )
        return Normal(mean, variance + self.y_scale_**2 * further + known)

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
            Also return each row's sd, (rows,).
        return_cov
            Also return the rows' covariance, (rows, rows).
        noise_variance
            The new rows' own noise, one number or one for each, in place of the model's.
        """
        if return_std and return_cov:
            raise InputError("Ask for return_std or return_cov, not both.")
        if not (return_std or return_cov):
            return self._mean(X)
        if noise_variance is None:
            mean, variance = self._moments(X)
        else:
            mean, variance = self.predict_latent(X)
            variance = variance + checked_variances("noise_variance", noise_variance, len(mean))
        if return_std:
            return mean, np.sqrt(variance)
        covariance = self.y_scale_**2 * self._covariance(self._inputs(X))
        np.fill_diagonal(covariance, variance)
        return mean, covariance

    def _moments(self, X: ArrayLike) -> tuple[Array, Array]:
        """The distribution's mean and variance, for some rows at a time, since a mixture holds much for each."""
        inputs = self._inputs(X)
        parts = (self._predictive(inputs[rows]) for rows in blocks(len(inputs), BLOCK_ROWS // len(self._members())))
        mean, variance = np.hstack([part.moments() for part in parts])
        return self._offset(X) + self.y_scale_ * mean, self.y_scale_**2 * variance

    def _mean(self, X: ArrayLike) -> Array:
        """Under additive noise the mean needs no variance, which is the costly part."""
        inputs = self._inputs(X)
        if self.likelihood_.additive:
            return self._offset(X) + self.y_scale_ * self.posterior_.predict_mean(inputs)
        return self._moments(X)[0]

    def _centre(self, X: ArrayLike) -> Array:
        """The function at the latent mean. It needs no variance under any likelihood."""
        latent_mean = self.posterior_.predict_mean(self._inputs(X))
        return self._offset(X) + self.y_scale_ * self.likelihood_.mean(latent_mean)

    def _covariance(self, inputs: Array) -> Array:
        """Between different rows' observations, on the posterior's scale."""
        if not isinstance(self.posterior_, GaussianPosterior | Ensemble):
            raise InputError(f"{type(self).__name__} has no joint covariance in closed form. Use sample_y.")
        if self.likelihood_.additive:
            return self.posterior_.predict_joint(inputs)[1]
        within = np.zeros((len(inputs), len(inputs)))
        means = []
        for weight, posterior, likelihood in self._members():
            mean, covariance = cast(GaussianPosterior, posterior).predict_joint(inputs)
            within += weight * covariance_of(likelihood.mean, mean, covariance)
            means.append(likelihood.function_moments(mean, covariance.diagonal().clip(min=0))[0])
        weights = [member.weight for member in self._members()]
        return within + np.cov(np.transpose(means), aweights=weights, ddof=0)

    def predict_summary(self, X: ArrayLike, level: float = 0.95) -> tuple[Array, Array, Array, Array]:
        """New observations' mean and sd, and the lower and upper ends of their central interval at `level`."""
        distribution = self.predict_distribution(X)
        return distribution.mean(), distribution.std(), *distribution.interval(level)

    def log_density(self, X: ArrayLike, y: ArrayLike) -> Array:
        """Each observation's log predictive density, or its log probability if the target is a count."""
        return self.predict_distribution(X).logpdf(np.ravel(y))

    def predict_latent(self, X: ArrayLike) -> tuple[Array, Array]:
        """The function's mean and variance at each row, without the noise. For a count, the function is its rate."""
        inputs = self._inputs(X)
        if self.likelihood_.additive:
            mean, variance = self.posterior_.predict(inputs)
        else:
            members = self._members()
            parts = [
                Normal(*likelihood.function_moments(*posterior.predict(inputs))) for _, posterior, likelihood in members
            ]
            mean, variance = mix(np.array([member.weight for member in members]), parts).moments()
        return self._offset(X) + self.y_scale_ * mean, self.y_scale_**2 * variance

    def sample_latent(self, X: ArrayLike, n_samples: int = 1, random_state: RandomState = 0) -> Array:
        """Joint draws of the function, (rows, n_samples) as in scikit-learn."""
        inputs = self._inputs(X)
        rng = generator(random_state)
        draws = self._mixed(n_samples, rng, lambda member, count: member.posterior.sample(inputs, count, rng))
        return (self._offset(X) + self.y_scale_ * self.likelihood_.mean(draws)).T

    def _mixed(self, count: int, rng: np.random.Generator, draw: Callable[[Member, int], Array]) -> Array:
        """Draws (count, rows), each from a member that is picked by its weight."""
        members = self._members()
        if len(members) == 1:
            return draw(members[0], count)
        shares = rng.multinomial(count, [member.weight for member in members])
        return rng.permutation(np.vstack([draw(member, share) for member, share in zip(members, shares) if share]))

    def sample_y(self, X: ArrayLike, n_samples: int = 1, random_state: RandomState = 0) -> Array:
        """Joint draws of new observations, noise included, (rows, n_samples)."""
        inputs = self._inputs(X)
        return (self._offset(X) + self.y_scale_ * self._draw(inputs, n_samples, generator(random_state))).T

    def _draw(self, inputs: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws (count, rows) of observations, on the posterior's scale."""

        def draw(member: Member, count: int) -> Array:
            likelihood = member.likelihood.given(inputs, lambda: member.posterior.predict_mean(inputs))
            return likelihood.sample(member.posterior.sample(inputs, count, rng), rng)

        return self._mixed(count, rng, draw)


def checked_variances(name: str, variances: ArrayLike, rows: int) -> Array:
    """A variance for each row, from the argument with this name, which may be one number for all."""
    noise = np.asarray(variances, dtype=float)
    if noise.shape not in ((), (rows,)) or not np.all(np.isfinite(noise) & (noise >= 0)):
        raise InputError(f"{name} must be one finite number of at least 0, or {rows}, one for each row.")
    return np.full(rows, noise)
