"""GPy's GPs as SBC methods. Its Bernoulli likelihood has the probit link, which is gpbench's default.

gpbench run sbc-gpr --method gpbench.examples.with_gpy:regression
gpbench run sbc-gpc --method gpbench.examples.with_gpy:ep
"""

import GPy
from numpy import ndarray, random

from gpbench.sbc import GenerativeModel

Moments = tuple[ndarray, ndarray]  # the latent mean (m, 1) and covariance (m, m)


def regression(X: ndarray, y: ndarray, X_test: ndarray, prior: GenerativeModel, rng: random.Generator) -> Moments:
    """Exact regression."""
    kernel = GPy.kern.RBF(X.shape[1], prior.variance, prior.lengthscale)
    model = GPy.models.GPRegression(X, y[:, None], kernel, noise_var=prior.noise_variance)
    return model.predict_noiseless(X_test, full_cov=True)


def ep(X: ndarray, y: ndarray, X_test: ndarray, prior: GenerativeModel, rng: random.Generator) -> Moments:
    """Binary classification by expectation propagation."""
    if prior.link != "probit":
        raise ValueError("GPy uses the probit link: add --link probit")
    random.seed(rng.integers(2**32))  # noqa: NPY002  (GPy orders its site updates with NumPy's global generator)
    kernel = GPy.kern.RBF(X.shape[1], prior.variance, prior.lengthscale)
    model = GPy.models.GPClassification(X, y[:, None], kernel)
    return model.predict_noiseless(X_test, full_cov=True)
