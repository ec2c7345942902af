"""What "auto" chooses: a method, and the default kernel's form."""

import numpy as np

from gpbench.core.inference.posterior import GaussianPosterior, Posterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.kernels import Kernel, Matern
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.core.scales import column_spread
from gpbench.core.variational.layer import MultiOutputPosterior

MOST_EXACT_ROWS = 8000
DENSE_ROWS = 1000  # up to which a search can afford all rows at every step
MOST_EP_ROWS = 3000
PLENTY = 20  # times the fewest rows for one ℓ per input, from where a shared ℓ isn't worth trying


def choose_method(likelihood: Likelihood, rows: int) -> str | None:
    """The name of the method that suits, or None if the data must choose."""
    if likelihood.latent_shape:
        return "svgp"
    if rows > DENSE_ROWS:
        return None
    if likelihood.conjugate:
        return "exact"
    return "ep" if likelihood.log_concave else "laplace"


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
