"""What is simulated: a prior, a design, and one stream of data sets that every method sees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import LINKS, Gaussian, Likelihood, Softmax
from gpbench.core.numerics.linalg import Array, square_root

BLOCK = 1000  # replications that share a random stream


@dataclass(frozen=True)
class Prior:
    """The model that made the data. Regression has a `noise_variance`, and classification a `link`."""

    kernel: Kernel
    noise_variance: float | None = None
    link: str | None = None
    classes: int = 2

    @property
    def lengthscale(self) -> Any:
        return getattr(self.kernel, "lengthscale", None)

    @property
    def variance(self) -> Any:
        return getattr(self.kernel, "variance", None)

    @property
    def likelihood(self) -> Likelihood:
        if self.link is None:
            return Gaussian(self.noise_variance)
        return Softmax() if self.link == "softmax" else LINKS[self.link]

    @property
    def latent_shape(self) -> tuple[int, ...]:
        return (self.classes,) if self.link == "softmax" else ()


@dataclass(frozen=True, eq=False)
class Problem:
    prior: Prior
    X: Array
    X_test: Array
    draws: int = 50
    log_likelihood: bool = False
    seed: int = 0

    @property
    def inputs(self) -> Array:
        """The training inputs, then the test inputs."""
        return np.vstack([self.X, self.X_test])

    @cached_property
    def root(self) -> Array:
        """F with K = F Fᵀ over `inputs`, at K's numerical rank. Labels resolve less detail than targets do."""
        return square_root(self.prior.kernel(self.inputs), 1e-9 if self.prior.link else 1e-13)

    @cached_property
    def _rotation(self) -> Array:
        """Q with Q Fᵀ = √K. Rounding decides F's pivots, but √K is unique, so every machine simulates the same data."""
        left, _, right = np.linalg.svd(self.root, full_matrices=False)
        return left @ right

    @property
    def quantities(self) -> list[str]:
        latent = ["latent"] if len(self.X_test) == 1 else [f"latent_{i}" for i in range(len(self.X_test))]
        return latent + ["log_likelihood"] * self.log_likelihood

    def rng(self, purpose: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose, index])

    def simulate(self, block: int) -> tuple[Array, Array]:
        """One block's latent values at `inputs` (BLOCK, n + m[, C]) and observations (BLOCK, n)."""
        rng = self.rng(0, block)
        weights = rng.standard_normal((BLOCK, *self.prior.latent_shape, len(self.root))) @ self._rotation
        f = np.moveaxis(weights @ self.root.T, -1, 1)
        return f, self.prior.likelihood.sample(f[:, : len(self.X)], rng)

    def score(self, y: Array, f: Array) -> Array:
        """log p(y | f) (B, S) for S sets of latent values (B, S, n or more[, C]) for each row of y."""
        return self.prior.likelihood.log_density(y[:, None], f[:, :, : len(self.X)]).sum(axis=2)

    def ranked(self, f: Array) -> Array:
        """The latent values (..., m) to rank, out of those at `inputs`. Of several classes, the first is ranked."""
        return (f[..., 0] if self.prior.latent_shape else f)[..., len(self.X) :]


def grid(half_width: float, points: int, dimensions: int = 1) -> Array:
    """Inputs in [-half_width, half_width]: evenly spaced on a line, and Halton's sequence in a square or cube."""
    if dimensions == 1:
        return np.linspace(-half_width, half_width, points)[:, None]
    from scipy.stats import qmc  # slow to import

    return half_width * (2 * qmc.Halton(dimensions, scramble=False).random(points) - 1)
