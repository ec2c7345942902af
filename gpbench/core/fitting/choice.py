"""What "auto" chooses: a method, and the default kernel's form."""

from typing import NamedTuple

import numpy as np

from gpbench.core.inference.posterior import GaussianPosterior, Posterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.kernels import Kernel, Matern
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import column_spread
from gpbench.core.variational.layer import MultiOutputPosterior

MOST_EXACT_ROWS = 8000
MOST_EP_ROWS = 3000
PLENTY = 20  # times the fewest rows for one ℓ per input, from where a shared ℓ isn't worth trying


class Choice(NamedTuple):
    """A method conditions on all rows, but may tune on fewer, since hyperparameters need far fewer."""

    method: str
    tuning_rows: int | None = None


def choose_method(likelihood: Likelihood, rows: int, has_basis: bool) -> Choice:
    """The most accurate method that this many rows can afford."""
    if likelihood.conjugate:
        return Choice("exact", 2000) if rows <= MOST_EXACT_ROWS or has_basis else Choice("vfe", 20_000)
    if likelihood.latent_shape or rows > MOST_EP_ROWS:
        return Choice("svgp")
    return Choice("ep" if likelihood.log_concave else "laplace", 1000)


def default_kernels(X: Array, rows_per_lengthscale: int) -> list[Kernel]:
    """Matérn 3/2 with one ℓ in standard deviations, and with one ℓ per input: those that the rows leave in doubt."""
    varying = np.count_nonzero(column_spread(X))
    shared = Matern(1.5, units="sd")
    separate = Matern(1.5, ard=True)
    if varying < 2 or len(X) < rows_per_lengthscale * varying:
        return [shared]
    return [shared, separate] if len(X) < PLENTY * rows_per_lengthscale * varying else [separate]


def kernel_of(posterior: Posterior) -> Kernel:
    """The prior covariance behind a GP's posterior."""
    if isinstance(posterior, MultiOutputPosterior):
        return posterior.inducing.kernel
    if isinstance(posterior, GaussianPosterior | SoftmaxPosterior) and posterior.kernel is not None:
        return posterior.kernel
    raise AttributeError("This model has no kernel.")


def bic(posterior: Posterior, rows: int) -> float:
    """The Bayesian information criterion, which is lower for a better model."""
    return len(kernel_of(posterior).theta) * np.log(rows) - 2 * posterior.log_evidence
