"""scikit-learn's GPs as SBC methods.

gpbench run sbc-gpr --method gpbench.examples.with_sklearn:regression
gpbench run sbc-gpc --method gpbench.examples.with_sklearn:laplace --link logit
"""

from numpy import ndarray
from numpy.random import Generator
from scipy.linalg import solve_triangular
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from gpbench.sbc import GenerativeModel

Moments = tuple[ndarray, ndarray]  # the latent mean (m,) and covariance (m, m)


def regression(X: ndarray, y: ndarray, X_test: ndarray, prior: GenerativeModel, rng: Generator) -> Moments:
    """Exact regression. The noise goes in `alpha`, which keeps it out of the predicted covariance."""
    kernel = prior.variance * RBF(prior.lengthscale)
    model = GaussianProcessRegressor(kernel, alpha=prior.noise_variance, optimizer=None)
    return model.fit(X, y).predict(X_test, return_cov=True)


def laplace(X: ndarray, y: ndarray, X_test: ndarray, prior: GenerativeModel, rng: Generator) -> Moments:
    """scikit-learn's classifier has the logit link only. It refuses data with one class, which count as failed fits."""
    if prior.link != "logit":
        raise ValueError("scikit-learn uses the logit link: add --link logit")
    kernel = prior.variance * RBF(prior.lengthscale)
    model = GaussianProcessClassifier(kernel, optimizer=None).fit(X, y).base_estimator_
    # It has no method for the latent covariance, so this is R&W 3.21 and 3.24 on its fitted parts.
    cross = model.kernel_(X, X_test)
    mean = cross.T @ (model.y_train_ - model.pi_)
    removed = solve_triangular(model.L_, model.W_sr_[:, None] * cross, lower=True)
    return mean, model.kernel_(X_test) - removed.T @ removed
