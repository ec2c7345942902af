"""Likelihoods, for when a name such as `likelihood="student"` leaves too much to the data."""

from gpbench.core.likelihoods import Gaussian, Poisson, StudentT
from gpbench.core.likelihoods.distributions import Distribution

__all__ = ["Distribution", "Gaussian", "Poisson", "StudentT"]
