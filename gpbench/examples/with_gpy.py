"""gpbench run sbc-gpr --method gpbench.examples.with_gpy:regression
gpbench run sbc-gpc --method gpbench.examples.with_gpy:ep

GPy's Bernoulli likelihood has the probit link, which is gpbench's default.
"""

from typing import Any

import GPy
import numpy as np


def _kernel(X: Any, prior: Any) -> Any:
    return GPy.kern.RBF(X.shape[1], prior.variance, prior.lengthscale)


def regression(X: Any, y: Any, X_test: Any, prior: Any, rng: Any) -> Any:
    model = GPy.models.GPRegression(X, y[:, None], _kernel(X, prior), noise_var=prior.noise_variance)
    return model.predict_noiseless(X_test, full_cov=True)


def ep(X: Any, y: Any, X_test: Any, prior: Any, rng: Any) -> Any:
    if prior.link != "probit":
        raise ValueError("GPy uses the probit link: add --link probit")
    np.random.seed(rng.integers(2**32))  # noqa: NPY002  (GPy orders its site updates with NumPy's global generator)
    return GPy.models.GPClassification(X, y[:, None], _kernel(X, prior)).predict_noiseless(X_test, full_cov=True)
