"""Every inference method under its stable name: what it can do, and how it fits a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, cast

from gpbench.core.fitting.automatic import fit_in_stages
from gpbench.core.fitting.classes import fit_classes
from gpbench.core.fitting.objective import Inference, Iteration, WarmStarted
from gpbench.core.fitting.search import Tuned
from gpbench.core.fitting.solvers import Dense
from gpbench.core.fitting.stages import DENSE_ROWS
from gpbench.core.fitting.task import Fit, Task
from gpbench.core.inference.ep import ep
from gpbench.core.inference.exact import exact, exact_with_basis
from gpbench.core.inference.laplace import laplace
from gpbench.core.inference.softmax import softmax_laplace
from gpbench.core.kernels import Kernel
from gpbench.core.kernels.per_class import PerClass
from gpbench.core.likelihoods import Gaussian, Likelihood
from gpbench.core.scales import column_units
from gpbench.core.variational.inducing import Inducing, choose_inducing, movable
from gpbench.core.variational.sparse import fitc, vfe
from gpbench.core.variational.svgp import sparse_posterior, train
from gpbench.errors import InputError

PILOT_ROWS = 800  # for the dense fit from which a sparse one starts
SPARSE_TOLERANCE = 5e-5  # nats a row; inducing inputs creep long after predictions have settled
ITERATED_TOLERANCE = 1e-7  # a search can't resolve more than its iterations do


class Method(ABC):
    """A way from a task to a posterior."""

    takes_basis: ClassVar[bool] = False  # whether it can integrate out a mean's coefficients

    @abstractmethod
    def accepts(self, likelihood: Likelihood) -> bool:
        """Whether it works with this likelihood."""

    @abstractmethod
    def fit(self, task: Task) -> Fit:
        """Tune the hyperparameters, if the task asks for that, and condition on all its rows."""

    @property
    def is_bound(self) -> bool:
        """Whether its `log_evidence` is a lower bound."""
        return False


class Exact(Method):
    """The closed form, under normal noise."""

    takes_basis = True

    def accepts(self, likelihood: Likelihood) -> bool:
        """The Gaussian likelihood alone."""
        return likelihood.conjugate

    def fit(self, task: Task) -> Fit:
        """Tune, then condition."""
        if task.priors:
            return fit_in_stages(replace(task, solver="exact"))
        basis = task.basis and task.basis.initialised(task.X)
        infer: Inference = exact if basis is None else partial(exact_with_basis, basis)
        kernel, likelihood, convergence = task.tune(infer, task.kernel)
        return Fit(Dense(kernel, task.X, basis).posterior(task.y, cast(Gaussian, likelihood)), likelihood, convergence)


def _fit_sites(iterate: Iteration, task: Task) -> Fit:
    kernel, likelihood, convergence = task.tune(WarmStarted(iterate), task.kernel, ITERATED_TOLERANCE)
    return Fit(iterate(kernel, likelihood, task.X, task.y, None, 1).compact(), likelihood, convergence)


class Laplace(Method):
    """A Gaussian at the posterior's mode."""

    def accepts(self, likelihood: Likelihood) -> bool:
        """Any likelihood."""
        return True

    def fit(self, task: Task) -> Fit:
        """Tune, then condition. Several latent values a row are coupled, and have their own linear solve."""
        return _fit_sites(softmax_laplace if task.likelihood.latent_shape else laplace, task)


class ExpectationPropagation(Method):
    """A Gaussian that matches each row's tilted moments."""

    def accepts(self, likelihood: Likelihood) -> bool:
        """Log-concave likelihoods of one latent value, whose sites' precisions are positive."""
        return likelihood.log_concave and not likelihood.latent_shape

    def fit(self, task: Task) -> Fit:
        """Tune, then condition."""
        return _fit_sites(ep, task)


def pilot(task: Task, tolerance: float = 1e-9) -> Tuned[Kernel, Likelihood]:
    """Hyperparameters from a dense fit to a few rows, where a sparse fit starts."""
    few = replace(task, tuning_rows=PILOT_ROWS)
    if task.likelihood.conjugate:
        return few.tune(exact, task.kernel, tolerance)
    return few.tune(WarmStarted(laplace), task.kernel, max(tolerance, ITERATED_TOLERANCE))


@dataclass(frozen=True)
class Collapsed(Method):
    """Inducing inputs, whose values are integrated out in closed form."""

    infer: Callable
    gives_bound: bool

    def accepts(self, likelihood: Likelihood) -> bool:
        """The Gaussian likelihood alone."""
        return likelihood.conjugate

    @property
    def is_bound(self) -> bool:
        """Whether its `log_evidence` is a lower bound."""
        return self.gives_bound

    def fit(self, task: Task) -> Fit:
        """From the pilot's peak, with its restarts and without, since its best start needn't be this model's."""
        fits = [self._from_pilot(replace(task, restarts=restarts)) for restarts in sorted({0, task.restarts})]
        return max(fits, key=lambda fit: fit.posterior.log_evidence)

    def _from_pilot(self, task: Task) -> Fit:
        kernel, noise, _ = pilot(task, tolerance=1e-5)
        Z = choose_inducing(kernel, task.X, task.inducing, task.rng())
        start = Inducing(kernel, Z, None if Z is task.X else column_units(task.X))
        tolerance = SPARSE_TOLERANCE if len(task.X) > PILOT_ROWS else 1e-9
        inducing, noise, convergence = replace(task, likelihood=noise, restarts=0).tune(self.infer, start, tolerance)
        return Fit(self.infer(inducing, noise, task.X, task.y).compact(), noise, convergence)


class Stochastic(Method):
    """Inducing inputs, trained on the variational bound in minibatches: SVGP."""

    def accepts(self, likelihood: Likelihood) -> bool:
        """Any likelihood."""
        return True

    @property
    def is_bound(self) -> bool:
        """Its `log_evidence` is a lower bound."""
        return True

    def fit(self, task: Task) -> Fit:
        """Labels have a scale of their own. Other targets start from a pilot."""
        likelihood = task.likelihood
        variance = task.variance
        if any(task.kernel.priors() + likelihood.priors()):
            raise InputError("SVGP would ignore the priors. Use another method, or leave them out.")
        if likelihood.labels:
            variance *= 4.0 if task.optimize else 1.0  # Adam shrinks a variance sooner than it grows one
            kernel = task.kernel.initialised(task.X, variance)
        else:
            kernel, likelihood, _ = pilot(task)
        rng = task.rng()
        schedule = task.schedule if task.optimize else replace(task.schedule, max_steps=0)
        start = movable(kernel, task.X, task.inducing, rng)
        trained = train(start, likelihood, task.X, task.y, schedule, rng, variance=variance)
        return Fit(sparse_posterior(trained), trained.likelihood)


class Vecchia(Method):
    """Each row is conditioned on its neighbours. Likelihoods other than the Gaussian go through EP."""

    takes_basis = True

    def accepts(self, likelihood: Likelihood) -> bool:
        """Any likelihood of one latent value."""
        return not likelihood.latent_shape

    def fit(self, task: Task) -> Fit:
        """Tune on a sample of blocks, then condition each cell on its neighbours."""
        return fit_in_stages(replace(task, solver="vecchia"))


class Automatic(Method):
    """Chooses by the likelihood, and with many rows by held-out density and cost. Its `Fit` names the method."""

    takes_basis = True

    def accepts(self, likelihood: Likelihood) -> bool:
        """Any likelihood."""
        return True

    def fit(self, task: Task) -> Fit:
        """The evidence's plain peak on few rows is the textbook's fit, and is found in the textbook's way."""
        likelihood = task.likelihood
        name = "exact" if likelihood.conjugate else "ep" if likelihood.log_concave else "laplace"
        if isinstance(task.kernel, PerClass):
            name = "laplace"
        elif likelihood.latent_shape:
            if task.priors and task.optimize:
                return fit_classes(task)
            name = "svgp"
        elif task.priors or len(task.y) > DENSE_ROWS or (task.basis and not likelihood.conjugate):
            return fit_in_stages(task)
        return METHODS[name].fit(task)._replace(method=name)


METHODS: dict[str, Method] = {
    "exact": Exact(),
    "laplace": Laplace(),
    "ep": ExpectationPropagation(),
    "vecchia": Vecchia(),
    "vfe": Collapsed(vfe, gives_bound=True),
    "fitc": Collapsed(fitc, gives_bound=False),
    "svgp": Stochastic(),
}
