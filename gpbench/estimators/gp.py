"""What the GP regressor and classifier share."""

from collections.abc import Sequence

from gpbench.core.fitting.methods import METHODS, Automatic, Method
from gpbench.core.fitting.structure import default_kernel
from gpbench.core.fitting.task import Fit, Task
from gpbench.core.inference.bases import Basis
from gpbench.core.kernels import Constant, Kernel, Matern
from gpbench.core.likelihoods import LIKELIHOODS, Likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule
from gpbench.errors import InputError
from gpbench.estimators.base import RandomState, seed_from
from gpbench.estimators.kernel_model import KernelModel


def likelihood_names(family: type) -> list[str]:
    """The names in the table of likelihoods that are of this family."""
    return [name for name, kind in LIKELIHOODS.items() if issubclass(kind, family)]


class GPModel(KernelModel):
    """Turns the parameters that the regressor and the classifier share into a task for a method."""

    kernel: Kernel | str | Sequence[Kernel | str] | None
    method: str
    hyperparameters: str
    optimize: bool
    n_restarts: int
    n_inducing: int
    n_neighbours: int | None
    random_state: RandomState

    def _takes_codes(self) -> bool:
        """Only the default kernel knows them from numbers, and a few inducing inputs can't hold many levels."""
        is_default = self.kernel is None and self.optimize and self.hyperparameters == "auto"
        return is_default and self.method in ("auto", "exact", "vecchia", "ep", "laplace")

    def _method(self, likelihood: Likelihood, basis: Basis | None) -> Method:
        name = self._choice("method", ["auto", *METHODS])
        if self.n_neighbours is not None and name != "vecchia":
            raise InputError('n_neighbours is for method="vecchia". Name that method, or leave it out.')
        method = Automatic() if name == "auto" else METHODS[name]
        if not method.accepts(likelihood):
            others = ", ".join(repr(other) for other, each in METHODS.items() if each.accepts(likelihood))
            raise InputError(f"method={name!r} doesn't suit the {type(likelihood).__name__} likelihood. Use {others}.")
        if basis and not method.takes_basis:
            raise InputError('A mean with a basis needs method="exact" or "vecchia". Or add a Linear kernel instead.')
        return method

    def _task(self, likelihood: Likelihood, X: Array, y: Array, variance: float, schedule: Schedule) -> Task:
        """The default kernel under the plain evidence is the textbook's, since nothing holds a richer one in check."""
        priors = self._choice("hyperparameters", ["auto", "evidence"]) == "auto"
        if self.kernel is not None:
            kernel = self._resolved(self.kernel)
        elif priors and self.optimize:
            kernel = default_kernel(X, [column.positions[0] for column in self.encoding_.columns if column.is_coded])
        else:
            kernel = Matern(1.5, ard=True) + Constant() if likelihood.labels else Matern(1.5, ard=True)
        if not priors and any(kernel.priors() + likelihood.priors()):
            raise InputError('hyperparameters="evidence" would ignore the priors. Use "auto", or leave them out.')
        return Task(
            kernel,
            likelihood,
            X,
            y,
            variance=variance,
            optimize=self.optimize,
            priors=priors,
            restarts=self.n_restarts,
            neighbours=self.n_neighbours,
            free_kernel=self.kernel is None and priors,
            dates=tuple(column.positions[0] for column in self.encoding_.columns if column.kind == "date"),
            inducing=self.n_inducing,
            schedule=schedule,
            seed=seed_from(self.random_state),
        )

    def _adopt(self, fit: Fit) -> None:
        self.method_ = fit.method or self.method
        self._keep(fit.posterior, fit.likelihood, fit.convergence)
