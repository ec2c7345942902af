"""Decoupled, deep and implicit regressors. Each is a feature map, trained on SVGP's bound."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gpbench.core.fitting.methods import pilot
from gpbench.core.fitting.task import Task
from gpbench.core.kernels import Kernel, Matern
from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.distributions import Distribution, Mixture
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Setting
from gpbench.core.variational.decoupled import Decoupled, DecoupledPosterior, decoupled_posterior
from gpbench.core.variational.deep import DeepPosterior, deep_start
from gpbench.core.variational.implicit import Function, Functions, Implicit, NetworkPrior, Sampler, train_implicit
from gpbench.core.variational.inducing import movable
from gpbench.core.variational.svgp import train
from gpbench.errors import InputError
from gpbench.estimators.base import RandomState, Standardising, generator, seed_from
from gpbench.estimators.kernel_model import KernelModel
from gpbench.estimators.regressor import Regressor

MEAN_BASIS_UNIT = 16.0  # the extra coefficients' rough size, for a target of unit variance
DEEP_FIRST_NOISE = 0.01  # of the target's variance


class DecoupledGPRegressor(Regressor, KernelModel):
    """A sparse GP whose mean has more basis functions than its variance.

    The extra ones sit on training rows, and cost time linear in their number, where inducing inputs cost its cube.
    So the mean can follow fine detail, while the variance is that of the inducing inputs alone.

    Parameters
    ----------
    kernel : Kernel, str or None, default None
        A kernel from `gpbench.kernels`, or an expression such as "se + linear". None is Matérn 3/2, with a
        length-scale for each input if there are enough rows. An exact fit to some of the rows gives its first values.
    n_inducing : int, default 64
        The number of inducing inputs, which serve both the mean and the variance.
    n_mean_basis : int, default 512
        The number of further basis functions for the mean. With 0, the model is SVGP.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the choice of inducing inputs and basis rows, and the minibatches.
    batch_size : int, default 512
        The number of rows in each training step.
    max_steps : int, default 20_000
        The most training steps. Training stops sooner once it no longer gains.
    verbose : bool, default True
        Whether to show training's progress when standard error is a terminal.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel with its learned values.
    inducing_inputs_ : array of shape (n_inducing, n_features)
        Where training left the inducing inputs.
    noise_variance_ : float
        The learned variance of the noise.
    log_evidence_ : float
        The variational lower bound on the log marginal likelihood.
    converged_ : bool
        Whether training met its stopping rule within `max_steps`.

    Examples
    --------
    >>> import numpy as np
    >>> from gpbench import DecoupledGPRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, (200, 1))
    >>> y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.1, 200)
    >>> model = DecoupledGPRegressor(n_inducing=10, n_mean_basis=40).fit(X, y)
    >>> mean, sd = model.predict([[0.5]], return_std=True)
    """

    stored_as = "decoupled_regressor"

    posterior_: DecoupledPosterior

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        n_inducing: int = 64,
        n_mean_basis: int = 512,
        random_state: RandomState = 0,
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on inputs X (n_samples, n_features) and targets y (n_samples,), and return the model."""
        inputs, targets, variance = self._regression_data(X, y)
        kernel = Matern(1.5, ard=True) if self.kernel is None else self._resolved(self.kernel)
        task = Task(kernel, Gaussian(), inputs, targets, variance, priors=True, seed=seed_from(self.random_state))
        kernel, noise, _ = pilot(task)

        rng = task.rng()
        centres = inputs[task.rng().permutation(len(inputs))[: self.n_mean_basis]]
        inducing = movable(kernel, inputs, self.n_inducing, rng)
        start = Decoupled(inducing, centres, np.zeros(len(centres)), unit=MEAN_BASIS_UNIT / variance**0.5)
        with self._schedule() as schedule:
            trained = train(start, noise, inputs, targets, schedule, rng, variance=variance)
        self.method_ = "decoupled"
        self._keep(decoupled_posterior(trained), trained.likelihood)
        return self


class DeepGPRegressor(Regressor, Standardising):
    """GPs composed in layers, for functions whose smoothness changes from place to place.

    Each layer is a sparse GP with a squared exponential kernel. A prediction is a mixture of normals, which can be
    skewed or have two peaks, so take intervals from `predict_distribution` and not from the sd. There is no joint
    covariance in closed form, but `sample_y` gives joint draws.

    Parameters
    ----------
    n_layers : int, default 2
        The number of GPs, counting the last. With 1, the model is SVGP.
    n_inducing : int, default 100
        The number of inducing inputs in each layer.
    max_width : int, default 10
        Hidden layers have an output for each input column, up to this many. Wider inputs start from their principal
        components.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the choice of inducing inputs, the minibatches and the draws through the layers.
    batch_size : int, default 256
        The number of rows in each training step.
    max_steps : int, default 20_000
        The most training steps. Training stops sooner once it no longer gains.
    verbose : bool, default True
        Whether to show training's progress when standard error is a terminal.

    Attributes
    ----------
    noise_variance_ : float
        The learned variance of the noise.
    log_evidence_ : float
        An estimate of the variational lower bound on the log marginal likelihood.
    converged_ : bool
        Whether training met its stopping rule within `max_steps`.

    Examples
    --------
    >>> import numpy as np
    >>> from gpbench import DeepGPRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (100, 1))
    >>> y = np.sign(X[:, 0]) + rng.normal(0, 0.05, 100)
    >>> model = DeepGPRegressor(n_inducing=10).fit(X, y)
    >>> lower, upper = model.predict_distribution([[0.0], [0.5]]).interval(0.95)
    """

    stored_as = "deep_regressor"

    posterior_: DeepPosterior

    def __init__(
        self,
        n_layers: int = 2,
        n_inducing: int = 100,
        max_width: int = 10,
        random_state: RandomState = 0,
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on inputs X (n_samples, n_features) and targets y (n_samples,), and return the model."""
        inputs, targets, variance = self._regression_data(X, y)
        inputs = self._standardised(inputs)
        self.y_scale_ = variance**0.5
        targets = targets / self.y_scale_

        rng = generator(self.random_state)
        start = deep_start(inputs, self.n_layers, self.max_width, self.n_inducing, rng)
        noise = Gaussian(DEEP_FIRST_NOISE)
        with self._schedule(patience=4) as schedule:
            trained = train(start, noise, inputs, targets, schedule, rng, random_features=self.n_layers > 1)
        posterior = DeepPosterior(
            mapping=trained.mapping,
            weights=trained.weights,
            log_evidence=trained.bound,
            convergence=trained.convergence,
        )
        self._keep(posterior, trained.likelihood)
        self.log_evidence_ -= len(targets) * np.log(self.y_scale_)
        return self

    def _predictive(self, inputs: Array) -> Distribution:
        means, variances = self.posterior_.components(inputs)
        paths = [self.likelihood_.predictive(mean, variance) for mean, variance in zip(means, variances)]
        return Mixture(np.full(len(paths), 1 / len(paths)), paths)


class ImplicitProcessRegressor(Regressor, Standardising):
    """Regression under any prior over functions that can be sampled.

    The model draws some functions, and uses the GP that has their mean and covariance. By default they come from a
    Bayesian tanh network, whose prior is learned from the data.

    Parameters
    ----------
    sampler : callable, Sampler or None, default None
        `sampler(rng)` returns one random function, which takes X in the data's units and gives a number for each row.
        To learn a sampler's parameters too, give an object that follows `gpbench.core.variational.implicit.Sampler`.
        None is the network. A model with a sampler of your own can't be saved.
    n_draws : int, default 100
        The number of functions drawn, at least 2. A `Sampler` holds its own.
    n_hidden : int, default 10
        The number of units in each of the network's hidden layers.
    n_layers : int, default 1
        The number of the network's hidden layers.
    noise_variance : float, Fixed, Bounded or None, default None
        Where the noise's variance starts, in the target's units squared. `Fixed(value)` keeps it there, and None
        takes a start from the data.
    random_state : int, numpy.random.Generator or None, default 0
        Seeds the draws and the minibatches.
    batch_size : int, default 256
        The number of rows in each training step.
    max_steps : int, default 20_000
        The most training steps. Training stops sooner once it no longer gains.
    verbose : bool, default True
        Whether to show training's progress when standard error is a terminal.

    Attributes
    ----------
    noise_variance_ : float
        The noise's variance. If the sampler is learned too, it is set from rows that the sampler didn't see.
    log_evidence_ : float
        The log marginal likelihood under the GP that the draws define.
    converged_ : bool
        Whether training met its stopping rule within `max_steps`.

    Examples
    --------
    A prior of steps, with random heights at random places:

    >>> import numpy as np
    >>> from gpbench import ImplicitProcessRegressor
    >>> def step(rng):
    ...     height, place = rng.normal(), rng.uniform(-1, 1)
    ...     return lambda X: height * (X[:, 0] > place)
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-1, 1, (60, 1))
    >>> y = (X[:, 0] > 0.2) + rng.normal(0, 0.1, 60)
    >>> mean, sd = ImplicitProcessRegressor(step).fit(X, y).predict([[0.5]], return_std=True)
    """

    stored_as = "implicit_regressor"

    def __init__(
        self,
        sampler: Callable[[np.random.Generator], Function] | Sampler | None = None,
        n_draws: int = 100,
        n_hidden: int = 10,
        n_layers: int = 1,
        noise_variance: Setting = None,
        random_state: RandomState = 0,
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

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on inputs X (n_samples, n_features) and targets y (n_samples,), and return the model."""
        inputs, targets, variance = self._regression_data(X, y, centre=self.sampler is None)
        if self.n_draws < 2:
            raise InputError("An implicit process needs n_draws of at least 2.")
        if self.sampler is None:
            inputs = self._standardised(inputs)
            self.y_scale_ = variance**0.5
        else:  # the user's functions are in the data's units
            self.x_offset_ = np.zeros(inputs.shape[1])
            self.x_scale_ = np.ones(inputs.shape[1])
            self.y_scale_ = 1.0
        noise = Gaussian(self.noise_variance).initialised(variance).scaled(self.y_scale_**-2)
        targets = targets / self.y_scale_
        variance /= self.y_scale_**2

        rng = generator(self.random_state)
        mapping = Implicit(self._drawn(inputs.shape[1], rng))
        with self._schedule() as schedule:
            posterior, noise = train_implicit(mapping, noise, inputs, targets, variance, schedule, rng)
        self._keep(posterior, noise)
        self.log_evidence_ -= len(targets) * np.log(self.y_scale_)
        return self

    def _drawn(self, columns: int, rng: np.random.Generator) -> Sampler:
        """The prior's functions."""
        if self.sampler is None:
            return NetworkPrior.drawn([columns] + [self.n_hidden] * self.n_layers, self.n_draws, rng)
        if isinstance(self.sampler, Sampler):
            return self.sampler
        if not callable(self.sampler):
            raise InputError("sampler must be a function of a random generator, or have theta, with_theta and draws.")
        return Functions([self.sampler(rng) for _ in range(self.n_draws)])
