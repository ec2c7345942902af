"""How observations arise from latent values, and the predictive distributions that follow."""

from gpbench.core.likelihoods.base import Expansion, Expectation, Likelihood, Sites
from gpbench.core.likelihoods.bernoulli import Bernoulli, Logit, Probit
from gpbench.core.likelihoods.distributions import normal_log_density
from gpbench.core.likelihoods.gaussian import Gaussian
from gpbench.core.likelihoods.negative_binomial import NegativeBinomial
from gpbench.core.likelihoods.ordinal import Ordinal
from gpbench.core.likelihoods.poisson import Poisson
from gpbench.core.likelihoods.regression import LogLink, RegressionLikelihood
from gpbench.core.likelihoods.softmax import Softmax
from gpbench.core.likelihoods.student import StudentT
from gpbench.core.likelihoods.table import LIKELIHOODS, find_likelihood

__all__ = [
    "LIKELIHOODS",
    "Bernoulli",
    "Expansion",
    "Expectation",
    "Gaussian",
    "Likelihood",
    "LogLink",
    "Logit",
    "NegativeBinomial",
    "Ordinal",
    "Poisson",
    "Probit",
    "RegressionLikelihood",
    "Sites",
    "Softmax",
    "StudentT",
    "find_likelihood",
    "normal_log_density",
]
