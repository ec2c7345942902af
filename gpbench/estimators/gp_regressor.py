"""The GP regressor."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gpbench.core.fitting.automatic import FREEDOMS, fit_freely, merge_copies
from gpbench.core.fitting.continuous import Freedoms
from gpbench.core.fitting.methods import Method
from gpbench.core.fitting.stages import Stages
from gpbench.core.fitting.task import Fit, Task
from gpbench.core.inference.bases import Basis, Polynomial
from gpbench.core.inference.ensemble import most_probable
from gpbench.core.inference.exact import ExactPosterior
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import LIKELIHOODS, Gaussian, RegressionLikelihood
from gpbench.core.likelihoods.regression import check_targets
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Fixed, Setting
from gpbench.errors import InputError
from gpbench.estimators.base import RandomState
from gpbench.estimators.gp import GPModel, likelihood_names
from gpbench.estimators.regressor import Regressor, checked_variances


def _with_measurements(likelihood: RegressionLikelihood, variances: ArrayLike, rows: int) -> Gaussian:
    """The same normal noise, on top of each row's known variance."""
    if not isinstance(likelihood, Gaussian):
        raise InputError('measurement_variance needs normal noise. Use likelihood="gaussian".')
    if likelihood.known is not None:
        raise InputError("Give each row's noise_variance or its measurement_variance, not both.")
    known = checked_variances("measurement_variance", variances, rows)
    return Gaussian(likelihood.settings()["noise_variance"], known)


class GPRegressor(Regressor, GPModel):
    """Gaussian process regression. The defaults need no tuning or scaling.

    The data choose the kernel's form and the target's distribution, and `summary()` says what they chose. What you pin
    is obeyed. For the textbook model, pass `likelihood="gaussian", hyperparameters="evidence"`.

    Parameters
    ----------
    kernel : Kernel, str or None
        A kernel from `gpbench.kernels`, or an expression such as "matern32 + periodic(period=7)". By default it has a
        length-scale for each input, and the data choose its smoothness, a linear part, a second scale and seasons.
        A given variance is in the target's units, so it rules out a transform or a link that you didn't name.
    noise_variance : float, Fixed, Bounded, LogNormal or None
        None learns it. A number is where the search starts, `Fixed(number)` pins it, and 0 means no noise. Any but
        None makes `likelihood="auto"` normal.
    mean : {"constant", "zero", "linear"} or Basis
        "constant" takes the training mean out. The coefficients of "linear", `Polynomial(degree)` and
        `Fourier(period, harmonics)` are integrated out, in the target's own units.
    method : {"auto", "exact", "laplace", "ep", "vecchia", "vfe", "fitc", "svgp"}
        How the posterior is found. With many rows, "auto" chooses among exact inference, neighbours ("vecchia") and
        inducing inputs ("vfe") by held-out density and cost. Only "auto", "exact" and "vecchia" let the data choose the
        likelihood.
    n_inducing : int
        Inducing inputs for "vfe", "fitc" and "svgp".
    optimize : bool
        Whether to fit the hyperparameters. If not, they stay at their given or starting values.
    n_restarts : int
        Further searches, from random starts.
    random_state : int, Generator, RandomState or None
        For restarts, samples of rows and minibatches.
    batch_size, max_steps : int
        The rows in a minibatch, and the most steps to take, for "svgp".
    verbose : bool
        Whether "svgp" shows its progress on a terminal.
    likelihood : str or Likelihood
        "auto" lets the data choose the target's scale, a floor or a ceiling, heavy tails, noise that varies, outliers,
        and for whole numbers, counts or ordered levels. "transformed", "censored" and "heteroscedastic" each leave the
        data just one of those choices. "gaussian", "lognormal", "student", "poisson", "negative_binomial", "ordinal"
        and the objects in `gpbench.likelihoods` name the distribution.
    hyperparameters : {"auto", "evidence"}
        "auto" gives them priors, which a `LogNormal` replaces, and integrates them out where that changes predictions.
        "evidence" is the plain peak of the evidence, as in other libraries.
    n_neighbours : int or None
        The neighbours of "vecchia". None takes as many as improve held-out predictions.

    Attributes
    ----------
    kernel_ : Kernel
        The most probable kernel, in the inputs' units. Under a transform or a link, its variance is on that scale.
    likelihood_ : Likelihood
        The fitted likelihood.
    noise_variance_ : float
        The variance of an observation round the function, for an average row, in the target's units.
    outliers_ : array
        The positions of the training rows that were left out as mistakes.
    log_evidence_ : float
        The targets' log marginal likelihood, in their own units, or for "vfe" and "svgp" a lower bound on it.
    method_ : str
        The method that was used.
    converged_ : bool
        Whether the search and the inference both converged.
    inducing_inputs_ : array
        For the sparse methods.

    Examples
    --------
    >>> model = GPRegressor().fit([[0], [1], [2], [3]], [0.1, 0.9, 1.1, 0.2])
    >>> mean, sd = model.predict([[1.5]], return_std=True)
    >>> lower, upper = model.predict_distribution([[1.5]]).interval(0.9)
    >>> what_was_chosen = model.summary()
    """

    stored_as = "gp_regressor"

    def __init__(
        self,
        kernel: Kernel | str | None = None,
        noise_variance: Setting = None,
        mean: str | Basis = "constant",
        method: str = "auto",
        n_inducing: int = 256,
        optimize: bool = True,
        n_restarts: int = 0,
        random_state: RandomState = 0,
        batch_size: int = 512,
        max_steps: int = 20_000,
        verbose: bool = True,
        likelihood: str | RegressionLikelihood = "auto",
        hyperparameters: str = "auto",
        n_neighbours: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.noise_variance = noise_variance
        self.mean = mean
        self.method = method
        self.n_inducing = n_inducing
        self.optimize = optimize
        self.n_restarts = n_restarts
        self.random_state = random_state
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.verbose = verbose
        self.likelihood = likelihood
        self.hyperparameters = hyperparameters
        self.n_neighbours = n_neighbours

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        noise_variance: ArrayLike | None = None,
        measurement_variance: ArrayLike | None = None,
    ) -> Self:
        """Fit the model to inputs X (rows, columns) and targets y (rows,).

        `noise_variance` gives each row's whole noise. `measurement_variance` gives the part of it that is known, such
        as a squared error bar, and any further noise is still learned. Cross-validation splits both with the rows.
        """
        basis = self._basis()
        inputs, targets, _ = self._regression_data(X, y, centre=False)
        likelihood = self._likelihood(noise_variance, len(targets))
        if measurement_variance is not None:
            likelihood = _with_measurements(likelihood, measurement_variance, len(targets))
        likelihood = likelihood.for_targets(targets)
        check_targets(likelihood, targets)
        method = self._method(likelihood, basis)
        with self._schedule() as schedule:
            task = self._task(likelihood, inputs, targets, 1.0, schedule)
            groups = None
            if (
                task.priors
                and self.optimize
                and likelihood.conjugate
                and len(likelihood.theta)
                and measurement_variance is None
            ):
                task, groups = merge_copies(task)
            freedoms = self._freedoms(task, basis)
            if freedoms is None:
                fit = self._fit_as_given(method, task, basis)
            else:
                fit = fit_freely(replace(task, basis=basis, solver=self.method), freedoms)
        self.y_offset_ = fit.offset
        self.hedged_ = self.likelihood == "auto" and freedoms is not None
        self.outliers_ = fit.outliers if groups is None else np.flatnonzero(np.isin(groups, fit.outliers))
        self.row_groups_ = groups
        self._adopt(fit)
        return self

    def _freedoms(self, task: Task, basis: Basis | None) -> Freedoms | None:
        """What the data may choose of the likelihood, given what the user has pinned."""
        if not isinstance(self.likelihood, str) or self.likelihood not in FREEDOMS:
            return None
        freedoms = FREEDOMS[self.likelihood]
        pinned = (
            not self.optimize
            or any(value is not None for value in task.likelihood.settings().values())
            or self.mean == "zero"
            or (basis is not None and basis.prior_variance is not None)
        )
        if pinned or self.method not in ("auto", "exact", "vecchia"):
            if self.likelihood == "auto":
                return None
            raise InputError(
                f'likelihood={self.likelihood!r} is fitted to the data, by method="auto", "exact" or "vecchia". '
                "Leave out any other method, optimize=False, mean=\"zero\", a mean's prior and the noise's variance."
            )
        if freedoms.logarithm and task.y.min() <= 0:
            raise InputError(f"The lognormal likelihood needs positive targets, and y goes down to {task.y.min():g}.")
        if np.ptp(task.y) == 0:
            return None
        # A given variance, or a mean's shape, is in the target's own units.
        in_own_units = basis or any(leaf.settings().get("variance") is not None for leaf in task.kernel.leaves())
        return freedoms._replace(bend=False, discrete=False) if in_own_units and self.likelihood == "auto" else freedoms

    def _fit_as_given(self, method: Method, task: Task, basis: Basis | None) -> Fit:
        likelihood = cast(RegressionLikelihood, task.likelihood)
        offset = 0.0
        if self.mean != "zero" and not (basis and basis.prior_variance):
            likelihood, offset = likelihood.centred(task.y)
        y = task.y - offset
        variance = likelihood.latent_variance(y) or offset**2 or 1.0
        if basis and y.any():
            variance = Stages(replace(task, basis=basis)).latent_variance(y)
        centred = replace(task, likelihood=likelihood, y=y, variance=variance, basis=basis)
        return method.fit(centred)._replace(offset=offset)

    def _takes_codes(self) -> bool:
        """A mean's basis would take them for numbers."""
        return super()._takes_codes() and self._basis() is None

    def _basis(self) -> Basis | None:
        if isinstance(self.mean, Basis):
            return self.mean
        return Polynomial(1) if self._choice("mean", ["constant", "zero", "linear"]) == "linear" else None

    def _likelihood(self, row_noise: ArrayLike | None, rows: int) -> RegressionLikelihood:
        """The likelihood that was named or given, with any noise that was."""
        likelihood = self.likelihood
        if not isinstance(likelihood, RegressionLikelihood):
            name = self._choice("likelihood", [*FREEDOMS, *likelihood_names(RegressionLikelihood)])
            likelihood = cast(RegressionLikelihood, LIKELIHOODS["gaussian" if name in FREEDOMS else name]())
        noise: Any = self.noise_variance if row_noise is None else row_noise
        if noise is None:
            return likelihood
        values = noise.value if isinstance(noise, Fixed) else noise
        if np.ndim(values):
            if not likelihood.conjugate or np.shape(values) != (rows,):
                raise InputError('Give one noise_variance, or one for each row with likelihood="gaussian".')
            return Gaussian(0.0, known=values)
        if "noise_variance" not in likelihood.settings():
            raise InputError(f"The {type(likelihood).__name__} likelihood has no noise_variance. Leave it out.")
        return type(likelihood)(**likelihood.settings() | {"noise_variance": noise})

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each training target's mean and observed sd given the other rows, at the fitted hyperparameters."""
        check_is_fitted(self, "posterior_")
        posterior = most_probable(self.posterior_)
        if isinstance(posterior, ExactPosterior):
            noise = posterior.likelihood.variances
        elif isinstance(posterior, NeighbourPosterior):
            noise = posterior.noise
        else:
            raise InputError('Leave-one-out needs method="exact" or "vecchia". For any other, use cross-validation.')
        mean, variance = posterior.leave_one_out()
        if not self.likelihood_.conjugate:  # the posterior's targets only stand in for the true ones
            local = self.likelihood_.given(posterior.X, mean.copy)
            mean, variance = local.predictive(mean, (variance - noise).clip(min=0)).moments()
        rows = slice(None) if self.row_groups_ is None else self.row_groups_
        return self.y_offset_ + mean[rows], np.sqrt(variance[rows])
