"""What a method is asked to fit, and what it gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.objective import C, Inference
from gpbench.core.fitting.search import Tuned, tune
from gpbench.core.inference.bases import Basis
from gpbench.core.inference.posterior import Posterior
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Likelihood
from gpbench.core.likelihoods.base import Rows
from gpbench.core.numerics.convergence import Convergence
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.stochastic import Schedule


class Fit(NamedTuple):
    """A posterior, the likelihood that goes with it, and how the search for their hyperparameters ended."""

    posterior: Posterior
    likelihood: Likelihood
    convergence: Convergence = Convergence()
    method: str | None = None  # if it is not the one that was asked
    offset: float = 0.0  # that was taken from the targets
    outliers: Array = np.empty(0, int)  # the rows that were left out as mistakes


@dataclass(frozen=True, eq=False)
class Task:
    """A model, its data, and how much effort to spend. A method uses the settings that apply to it."""

    kernel: Kernel
    likelihood: Likelihood
    X: Array
    y: Array
    variance: float = 1.0  # the latent function's rough size
    basis: Basis | None = None
    optimize: bool = True
    priors: bool = False  # whether hyperparameters have default priors, and are integrated out where that matters
    restarts: int = 0
    tuning_rows: int | None = None  # None: all
    ordered: bool = False  # whether the classes are numbers, whose order may mean something
    inducing: int = 256
    neighbours: int | None = None  # None: as many as help
    solver: str = "auto"  # or "exact" or "vecchia", for a fit in stages
    free_kernel: bool = False  # whether the kernel is the default, whose form may be changed
    dates: tuple[int, ...] = ()  # the inputs that count days
    schedule: Schedule = field(default_factory=Schedule)
    seed: int = 0

    def rng(self) -> np.random.Generator:
        """A fresh generator, so that no step's random numbers depend on the steps before it."""
        return np.random.default_rng(self.seed)

    def tune(self, infer: Inference, covariance: C, tolerance: float = 1e-9) -> Tuned[C, Likelihood]:
        """The hyperparameters of `covariance` and of the likelihood, from at most `tuning_rows` rows."""
        if not self.optimize:
            return Tuned(covariance.initialised(self.X, self.variance), self.likelihood.initialised(self.variance))
        rng = self.rng()
        rows: Rows = slice(None)
        if self.tuning_rows is not None and len(self.y) > self.tuning_rows:
            rows = some_rows(self.y, self.tuning_rows, rng)
        data = (self.X[rows], self.y[rows])
        tuned = tune(
            infer,
            covariance,
            self.likelihood.at(rows),
            *data,
            self.variance,
            self.restarts,
            rng,
            tolerance,
            self.priors,
        )
        return tuned._replace(likelihood=self.likelihood.with_theta(tuned.likelihood.theta))


def some_rows(y: Array, count: int, rng: np.random.Generator) -> Array:
    """A random subset, to which a few rows of every class are added if y holds labels."""
    order = rng.permutation(len(y))
    extra = [order[y[order] == label][:5] for label in np.unique(y)] if y.dtype.kind == "i" else []
    return np.unique(np.concatenate([order[:count], *extra]))
