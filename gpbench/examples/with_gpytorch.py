"""GPyTorch's GPs as SBC methods. Its Bernoulli likelihood has the probit link, which is gpbench's default.

gpbench run sbc-gpr --method gpbench.examples.with_gpytorch:regression
gpbench run sbc-gpc --method gpbench.examples.with_gpytorch:variational
"""

import gpytorch
import torch
from gpytorch.distributions import MultivariateNormal
from numpy import ndarray
from numpy.random import Generator

from gpbench.sbc import GenerativeModel

Moments = tuple[ndarray, ndarray]  # the latent mean (m,) and covariance (m, m)


def regression(X: ndarray, y: ndarray, X_test: ndarray, prior: GenerativeModel, rng: Generator) -> Moments:
    """Exact regression."""

    class Model(gpytorch.models.ExactGP):
        def forward(self, x: torch.Tensor) -> MultivariateNormal:
            return _latent_prior(prior, x)

    likelihood = gpytorch.likelihoods.GaussianLikelihood().double().initialize(noise=prior.noise_variance)
    return _predict(Model(torch.tensor(X), torch.tensor(y), likelihood), X_test)


def variational(X: ndarray, y: ndarray, X_test: ndarray, prior: GenerativeModel, rng: Generator) -> Moments:
    """Binary classification with a full-rank variational posterior, fitted by natural gradients."""
    if prior.link != "probit":
        raise ValueError("GPyTorch uses the probit link: add --link probit")
    torch.manual_seed(int(rng.integers(2**32)))
    inputs = torch.tensor(X)
    labels = torch.tensor(y, dtype=torch.float64)

    class Model(gpytorch.models.ApproximateGP):
        def __init__(self) -> None:
            q = gpytorch.variational.NaturalVariationalDistribution(len(X))
            super().__init__(gpytorch.variational.VariationalStrategy(self, inputs, q, learn_inducing_locations=False))

        def forward(self, x: torch.Tensor) -> MultivariateNormal:
            return _latent_prior(prior, x)

    model = Model().double()
    bound = gpytorch.mlls.VariationalELBO(gpytorch.likelihoods.BernoulliLikelihood().double(), model, len(X))
    optimiser = gpytorch.optim.NGD(model.variational_parameters(), len(X), lr=0.7)
    for _ in range(12):
        optimiser.zero_grad()
        loss = -bound(model(inputs), labels)
        loss.backward()
        optimiser.step()
    return _predict(model, X_test)


def _latent_prior(prior: GenerativeModel, x: torch.Tensor) -> MultivariateNormal:
    kernel = gpytorch.kernels.RBFKernel().double().initialize(lengthscale=prior.lengthscale).requires_grad_(False)
    return MultivariateNormal(x.new_zeros(len(x)), prior.variance * kernel(x))


def _predict(model: gpytorch.models.GP, X_test: ndarray) -> Moments:
    with torch.no_grad():
        posterior = model.eval()(torch.tensor(X_test))
        return posterior.mean.numpy(), posterior.covariance_matrix.numpy()
