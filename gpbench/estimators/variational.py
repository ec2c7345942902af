"""Decoupled, deep and implicit regressors. Each is a feature map, trained on SVGP's bound."""

from typing import Any, Self

import numpy as np
from scipy import special

from gpbench.core.inference.exact import exact
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian, normal_log_density
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.core.parameters import Setting
from gpbench.core.variational.decoupled import Decoupled, decoupled_posterior
from gpbench.core.variational.deep import DeepPosterior, deep_start
from gpbench.core.variational.implicit import Functions, Implicit, NetworkPrior, train_implicit
from gpbench.core.variational.inducing import movable
from gpbench.core.variational.svgp import train
from gpbench.errors import InputError
from gpbench.estimators.base import Regressor, Standardising, generator
from gpbench.estimators.gp import PILOT_ROWS, KernelModel, default_kernels
from gpbench.scores import upper_share


class DecoupledGPRegressor(Regressor, KernelModel):
    """SVGP whose mean has `n_mean_basis` more basis functions, on training rows, at a cost linear in their number."""

    optimize, n_restarts = True, 0

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        n_inducing: int = 64,
        n_mean_basis: int = 512,
        random_state: Any = 0,
        batch_size: int = 512,
        max_steps: int = 20_000,
        verbose: bool = True,
    ) -> None:
        self.kernel = kernel
        self.n_inducing = n_inducing
        self.n_mean_basis = n_mean_basis
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        X, y, variance = self._regression_data(X, y)
        kernel = default_kernels(X, 10)[-1] if self.kernel is None else self._resolved(self.kernel)
        kernel, noise, _ = self._tune(exact, kernel, Gaussian(), X, y, variance, PILOT_ROWS)
        rng, self.method_ = generator(self.random_state), "decoupled"
        centres = X[generator(self.random_state).permutation(len(X))[: self.n_mean_basis]]
        start = Decoupled(movable(kernel, X, self.n_inducing, rng), centres, np.zeros(len(centres)), 16 / variance**0.5)
        with self._schedule() as schedule:
            found = train(start, noise, X, y, schedule, rng, variance=variance)
        self._keep(decoupled_posterior(found), found.likelihood)
        return self


class DeepGPRegressor(Regressor, Standardising):
    """`n_layers` GPs, composed. Hidden layers are as wide as the input, up to `max_width`. It predicts a mixture."""

    def __init__(
        self,
        n_layers: int = 2,
        n_inducing: int = 100,
        max_width: int = 10,
        random_state: Any = 0,
        batch_size: int = 256,
        max_steps: int = 20_000,
        verbose: bool = True,
    ) -> None:
        self.n_layers = n_layers
        self.n_inducing = n_inducing
        self.max_width = max_width
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        X, y, variance = self._regression_data(X, y)
        X, self.y_scale_, rng = self._standardised(X), variance**0.5, generator(self.random_state)
        start = deep_start(X, self.n_layers, self.max_width, self.n_inducing, rng)
        with self._schedule(patience=4) as schedule:
            found = train(start, Gaussian(0.01), X, y / self.y_scale_, schedule, rng, random_features=self.n_layers > 1)
        posterior = DeepPosterior(
            mapping=found.mapping, weights=found.weights, log_evidence=found.bound, convergence=found.convergence
        )
        self._keep(posterior, found.likelihood)
        self.log_evidence_ -= len(y) * np.log(self.y_scale_)
        return self

    def _mixtures(self, X: Any) -> Any:
        """Rows, and the means and sds (components, rows) of their observations' mixtures, a block at a time."""
        X = self._inputs(X)
        for rows in blocks(len(X), 1024):
            means, variances = self.posterior_.components(X[rows])
            sds = np.sqrt(variances + self.likelihood_.noise_variance)
            yield rows, self.y_offset_ + self.y_scale_ * means, self.y_scale_ * sds

    def log_density(self, X: Any, y: Any) -> Array:
        y = np.ravel(y)
        parts = (normal_log_density(y[rows], means, sds**2) for rows, means, sds in self._mixtures(X))
        return np.concatenate([special.logsumexp(part, axis=0, b=1 / len(part)) for part in parts])

    def predict_summary(self, X: Any, level: float = 0.95) -> Any:
        def summary(means: Array, sds: Array) -> Array:
            ends = (_mixture_quantile(means, sds, share) for share in (1 - upper_share(level), upper_share(level)))
            return np.stack([means.mean(axis=0), np.sqrt(means.var(axis=0) + np.mean(sds**2, axis=0)), *ends])

        return tuple(np.hstack([summary(means, sds) for _, means, sds in self._mixtures(X)]))


def _mixture_quantile(means: Array, sds: Array, share: float) -> Array:
    """By bisection between the components' own quantiles."""
    own = means + sds * special.ndtri(share)
    low, high = own.min(axis=0), own.max(axis=0)
    for _ in range(24):
        middle = (low + high) / 2
        short = special.ndtr((middle - means) / sds).mean(axis=0) < share
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2


class ImplicitProcessRegressor(Regressor, Standardising):
    """A prior from `n_draws` sampled functions: by default, of a Bayesian network whose parameters are learned.

    Your own `sampler(rng)` returns one random function of X, in the data's units. To learn its parameters too, give
    an object that follows `gpbench.core.variational.implicit.Sampler`.
    """

    def __init__(
        self,
        sampler: Any = None,
        n_draws: int = 100,
        n_hidden: int = 10,
        n_layers: int = 1,
        noise_variance: Setting = None,
        random_state: Any = 0,
        batch_size: int = 256,
        max_steps: int = 20_000,
        verbose: bool = True,
    ) -> None:
        self.sampler = sampler
        self.n_draws = n_draws
        self.n_hidden = n_hidden
        self.n_layers = n_layers
        self.noise_variance = noise_variance
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        X, y, variance = self._regression_data(X, y, centre=self.sampler is None)
        rng, noise, sampler = generator(self.random_state), Gaussian(self.noise_variance), self.sampler
        if self.n_draws < 2 or np.ndim(noise.noise_variance):
            raise InputError("An implicit process needs n_draws of at least 2, and one noise_variance for all rows.")
        if sampler is None:
            X, self.y_scale_ = self._standardised(X), variance**0.5
            sampler = NetworkPrior.drawn([X.shape[1], *[self.n_hidden] * self.n_layers], self.n_draws, rng)
        else:
            self.x_offset_, self.x_scale_, self.y_scale_ = np.zeros(X.shape[1]), np.ones(X.shape[1]), 1.0
            sampler = sampler if hasattr(sampler, "draws") else Functions([sampler(rng) for _ in range(self.n_draws)])
        noise, size = noise.initialised(variance).scaled(self.y_scale_**-2), variance / self.y_scale_**2
        with self._schedule() as schedule:
            self._keep(*train_implicit(Implicit(sampler), noise, X, y / self.y_scale_, size, schedule, rng))
        self.log_evidence_ -= len(y) * np.log(self.y_scale_)
        return self
