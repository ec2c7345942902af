"""gpbench run sbc-gpr --method gpbench.examples.with_sklearn:regression
gpbench run sbc-gpc --method gpbench.examples.with_sklearn:laplace --link logit
"""

from typing import Any

from scipy.linalg import solve_triangular
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF


def regression(X: Any, y: Any, X_test: Any, prior: Any, rng: Any) -> Any:
    model = GaussianProcessRegressor(
        prior.variance * RBF(prior.lengthscale), alpha=prior.noise_variance, optimizer=None
    )
    return model.fit(X, y).predict(X_test, return_cov=True)


def laplace(X: Any, y: Any, X_test: Any, prior: Any, rng: Any) -> Any:
    """scikit-learn's classifier has the logit link only. It refuses data with one class, which count as failed fits."""
    if prior.link != "logit":
        raise ValueError("scikit-learn uses the logit link: add --link logit")
    model = GaussianProcessClassifier(prior.variance * RBF(prior.lengthscale), optimizer=None).fit(X, y).base_estimator_
    cross = model.kernel_(X, X_test)
    removed = solve_triangular(model.L_, model.W_sr_[:, None] * cross, lower=True)
    return cross.T @ (model.y_train_ - model.pi_), model.kernel_(X_test) - removed.T @ removed
