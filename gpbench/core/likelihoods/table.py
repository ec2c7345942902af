"""Every likelihood under its stable name, which estimators, SBC and model files use."""

from gpbench.core.likelihoods.base import Likelihood
from gpbench.core.likelihoods.bernoulli import Logit, Probit
from gpbench.core.likelihoods.flexible import Flexible
from gpbench.core.likelihoods.gaussian import Gaussian
from gpbench.core.likelihoods.multinomial import Indicators, MultinomialProbit
from gpbench.core.likelihoods.negative_binomial import NegativeBinomial
from gpbench.core.likelihoods.ordinal import Ordinal
from gpbench.core.likelihoods.poisson import Poisson
from gpbench.core.likelihoods.softmax import Softmax
from gpbench.core.likelihoods.student import StudentT
from gpbench.errors import unknown

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "gaussian": Gaussian,
    "student": StudentT,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "ordinal": Ordinal,
    "flexible": Flexible,
    "probit": Probit,
    "logit": Logit,
    "softmax": Softmax,
    "multinomial_probit": MultinomialProbit,
    "indicators": Indicators,
}


def find_likelihood(name: str) -> type[Likelihood]:
    """The class with this name, in any letter case."""
    if not isinstance(name, str) or name.lower() not in LIKELIHOODS:
        raise unknown("likelihood", name, LIKELIHOODS)
    return LIKELIHOODS[name.lower()]
