"""One training step of SVGP and of a two-layer deep GP, beside GPyTorch's, at equal sizes in float64."""

from typing import NamedTuple

import numpy as np
from library import synthetic
from timing import alone, best, row

STEPS = 50
COLUMNS = 8


class Case(NamedTuple):
    """A model's size. One layer is SVGP."""

    layers: int
    inducing: int
    batch: int


CASES = [Case(1, 100, 256), Case(1, 256, 512), Case(1, 512, 1024), Case(2, 100, 256), Case(2, 128, 1024)]


def our_step(case: Case) -> float:
    """Seconds a step, which includes the natural gradient step for the last layer, and Adam's for the rest."""
    from gpbench.core.likelihoods import Gaussian
    from gpbench.core.numerics.stochastic import Schedule, ascend, minibatches
    from gpbench.core.variational.deep import deep_start
    from gpbench.core.variational.svgp import Trainer

    rng = np.random.default_rng(0)
    X, y = synthetic(20 * case.batch, COLUMNS)
    deep = deep_start(X, case.layers, COLUMNS, case.inducing, rng)
    mapping = deep if case.layers > 1 else deep.last
    noise = Gaussian(0.1)
    trainer = Trainer(mapping, noise, X, y, rng)
    batches = minibatches(len(y), case.batch, rng)

    def step(theta: np.ndarray, _: float) -> tuple[float, np.ndarray]:
        trainer.move(theta)
        return trainer.step(next(batches), 0.1)

    theta = np.concatenate([mapping.theta, noise.theta])
    bounds = np.vstack([mapping.bounds(X, 1.0), noise.bounds(1.0)])
    return best(lambda: ascend(step, theta, bounds, Schedule(max_steps=STEPS)), 5).seconds / STEPS


def gpytorch_step(case: Case) -> float:
    """Adam for everything, which is its cheapest step, and one draw through the hidden layer as in ours."""
    import gpytorch
    import torch
    from gpytorch import kernels, means, mlls, variational
    from gpytorch.distributions import MultivariateNormal
    from gpytorch.models import ApproximateGP, deep_gps

    X, y = map(torch.tensor, synthetic(20 * case.batch, COLUMNS))
    is_deep = case.layers > 1

    class Layer(deep_gps.DeepGPLayer if is_deep else ApproximateGP):
        def __init__(self, outputs: int | None = None) -> None:
            # A hidden layer's outputs share their inducing inputs and kernel, as in ours.
            shape = torch.Size([outputs] if outputs else [])
            q = variational.CholeskyVariationalDistribution(case.inducing, batch_shape=shape)
            strategy = variational.VariationalStrategy(self, X[: case.inducing].clone(), q)
            if is_deep:
                super().__init__(strategy, COLUMNS, outputs)
            else:
                super().__init__(strategy)
            self.mean = means.LinearMean(COLUMNS) if outputs else means.ZeroMean()
            self.kernel = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=COLUMNS))

        def forward(self, x: torch.Tensor) -> MultivariateNormal:
            return MultivariateNormal(self.mean(x), self.kernel(x))

    class Deep(deep_gps.DeepGP):
        def __init__(self) -> None:
            super().__init__()
            self.hidden = Layer(outputs=COLUMNS)
            self.last = Layer()

        def forward(self, x: torch.Tensor) -> MultivariateNormal:
            return self.last(self.hidden(x))

    model = Deep() if is_deep else Layer()
    bound = mlls.VariationalELBO(gpytorch.likelihoods.GaussianLikelihood(), model, len(y)).double()
    if is_deep:
        bound = mlls.DeepApproximateMLL(bound)
    adam = torch.optim.Adam(bound.parameters(), 0.01)

    def steps() -> None:
        for _ in range(STEPS):
            rows = torch.randint(len(y), [case.batch])
            adam.zero_grad()
            loss = -bound(model(X[rows]), y[rows])
            loss.backward()
            adam.step()

    with gpytorch.settings.num_likelihood_samples(1):
        return best(steps, 5).seconds / STEPS


if __name__ == "__main__":
    for case in CASES:
        name = "SVGP" if case.layers == 1 else "two-layer"
        work = f"{name} step, {COLUMNS} inputs, M = {case.inducing}, batch {case.batch:,}"
        row(work, alone(our_step, case).value, {"GPyTorch": alone(gpytorch_step, case).value})
