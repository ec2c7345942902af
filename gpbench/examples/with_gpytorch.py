"""gpbench run sbc-gpr --method gpbench.examples.with_gpytorch:regression
gpbench run sbc-gpc --method gpbench.examples.with_gpytorch:variational

GPyTorch's Bernoulli likelihood has the probit link, which is gpbench's default.
"""

from typing import Any

import gpytorch
import torch


def _latent(prior: Any, x: Any) -> Any:
    kernel = gpytorch.kernels.RBFKernel().double().initialize(lengthscale=prior.lengthscale).requires_grad_(False)
    return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), prior.variance * kernel(x))


def regression(X: Any, y: Any, X_test: Any, prior: Any, rng: Any) -> Any:
    class Model(gpytorch.models.ExactGP):
        def forward(self, x: Any) -> Any:
            return _latent(prior, x)

    likelihood = gpytorch.likelihoods.GaussianLikelihood().double().initialize(noise=prior.noise_variance)
    with torch.no_grad():
        posterior = Model(torch.tensor(X), torch.tensor(y), likelihood).eval()(torch.tensor(X_test))
        return posterior.mean.numpy(), posterior.covariance_matrix.numpy()


def variational(X: Any, y: Any, X_test: Any, prior: Any, rng: Any) -> Any:
    """A full-rank variational posterior, fitted by natural gradients."""
    if prior.link != "probit":
        raise ValueError("GPyTorch uses the probit link: add --link probit")
    torch.manual_seed(int(rng.integers(2**32)))
    inputs, labels = torch.tensor(X), torch.tensor(y, dtype=torch.float64)

    class Model(gpytorch.models.ApproximateGP):
        def __init__(self) -> None:
            q = gpytorch.variational.NaturalVariationalDistribution(len(X))
            super().__init__(gpytorch.variational.VariationalStrategy(self, inputs, q, learn_inducing_locations=False))

        def forward(self, x: Any) -> Any:
            return _latent(prior, x)

    model = Model().double()
    bound = gpytorch.mlls.VariationalELBO(gpytorch.likelihoods.BernoulliLikelihood().double(), model, len(X))
    optimiser = gpytorch.optim.NGD(model.variational_parameters(), len(X), lr=0.7)
    for _ in range(12):
        optimiser.zero_grad()
        (-bound(model(inputs), labels)).backward()
        optimiser.step()
    with torch.no_grad():
        posterior = model.eval()(torch.tensor(X_test))
        return posterior.mean.numpy(), posterior.covariance_matrix.numpy()
