"""Likelihoods, for when a name such as `likelihood="student"` leaves too much to the data."""

from gpbench.core.likelihoods import Gaussian, NegativeBinomial, Ordinal, Poisson, StudentT
from gpbench.core.likelihoods.distributions import Distribution

__all__ = ["Distribution", "Gaussian", "NegativeBinomial", "Ordinal", "Poisson", "StudentT"]
