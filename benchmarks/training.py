"""One training step of SVGP and of a two-layer deep GP, beside GPyTorch's, at equal sizes in float64."""

import numpy as np
from library import synthetic
from timing import alone, best, row

STEPS = 50


def ours(layers, columns, inducing, batch):
    """Includes the natural gradient step for the last layer, and Adam's for the rest."""
    from gpbench.core.likelihoods import Gaussian
    from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches
    from gpbench.core.variational.deep import deep_start
    from gpbench.core.variational.svgp import Trainer

    (X, y), rng = synthetic(20 * batch, columns), np.random.default_rng(0)
    deep, noise = deep_start(X, layers, columns, inducing, rng), Gaussian(0.1)
    mapping = deep if layers > 1 else deep.last
    trainer, batches = Trainer(mapping, noise, X, y, rng), minibatches(len(y), batch, rng)

    def step(theta, _):
        trainer.move(theta)
        return trainer.step(next(batches), 0.1)

    theta = np.concatenate([mapping.theta, noise.theta])
    bounds = np.vstack([mapping.bounds(X, 1.0), noise.bounds(1.0)])
    return best(lambda: ascend(step, theta, bounds, Schedule(max_steps=STEPS)), 5)[0] / STEPS


def gpytorch_step(layers, columns, inducing, batch):
    """Adam for everything, which is its cheapest step, and one draw through the hidden layer as in ours."""
    import gpytorch
    import torch
    from gpytorch import kernels, means, mlls, variational
    from gpytorch.models import deep_gps

    X, y = map(torch.tensor, synthetic(20 * batch, columns))

    def layer(base, outputs=None):
        shape = torch.Size([outputs] if outputs else [])

        class Layer(base):
            def forward(self, x):
                return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

            def __init__(self):
                # A hidden layer's outputs share their inducing inputs and kernel, as in ours.
                q = variational.CholeskyVariationalDistribution(inducing, batch_shape=shape)
                strategy = variational.VariationalStrategy(self, X[:inducing].clone(), q)
                super().__init__(strategy, *([columns, outputs] if layers > 1 else []))
                self.mean = means.LinearMean(columns) if outputs else means.ZeroMean()
                self.kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=columns))

        return Layer()

    class Deep(deep_gps.DeepGP):
        def __init__(self):
            super().__init__()
            self.hidden, self.last = layer(deep_gps.DeepGPLayer, columns), layer(deep_gps.DeepGPLayer)

        def forward(self, x):
            return self.last(self.hidden(x))

    model = Deep() if layers > 1 else layer(gpytorch.models.ApproximateGP)
    bound = mlls.VariationalELBO(gpytorch.likelihoods.GaussianLikelihood(), model, len(y)).double()
    bound, adam = mlls.DeepApproximateMLL(bound) if layers > 1 else bound, torch.optim.Adam(bound.parameters(), 0.01)

    def steps():
        for _ in range(STEPS):
            rows = torch.randint(len(y), [batch])
            adam.zero_grad()
            (-bound(model(X[rows]), y[rows])).backward()
            adam.step()

    with gpytorch.settings.num_likelihood_samples(1):
        return best(steps, 5)[0] / STEPS


if __name__ == "__main__":
    for case in [(1, 8, 100, 256), (1, 8, 256, 512), (1, 8, 512, 1024), (2, 8, 100, 256), (2, 8, 128, 1024)]:
        work = "{} step, {} inputs, M = {}, batch {:,}".format("SVGP" if case[0] == 1 else "two-layer", *case[1:])
        row(work, alone(ours, *case)[0], {"GPyTorch": alone(gpytorch_step, *case)[0]})
