"""What is simulated: a model, a design, and one stream of data sets that every method sees.

Throughout SBC there are B data sets in a batch, n training inputs, m test inputs, L draws and perhaps C classes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpbench.calibration.sbc.model import GenerativeModel
from gpbench.core.numerics.linalg import Array, square_root
from gpbench.errors import InputError

BLOCK = 1000  # replications that share a random stream
LARGEST_COUNT = 2**53  # below which floats hold every whole number
LOG_LIKELIHOOD = "log_likelihood"  # the one ranked quantity that isn't a latent value


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that decides the simulated data, and what is ranked."""

    model: GenerativeModel
    X: Array
    X_test: Array
    draws: int = 50
    log_likelihood: bool = False  # whether the data's log-likelihood is ranked too
    seed: int = 0

    @property
    def inputs(self) -> Array:
        """The training inputs, then the test inputs."""
        return np.vstack([self.X, self.X_test])

    @property
    def latent_shape(self) -> tuple[int, ...]:
        """The shape of one input's latent values: () or (C,)."""
        return self.model.likelihood.latent_shape

    @cached_property
    def root(self) -> Array:
        """F with K = F Fᵀ over `inputs`, at K's numerical rank. Labels resolve less detail than targets do."""
        tolerance = 1e-9 if self.model.likelihood.labels else 1e-13
        return square_root(self.model.kernel(self.inputs), tolerance)

    @property
    def training_features(self) -> Array:
        """F's rows at the training inputs."""
        return self.root[: len(self.X)]

    @property
    def test_features(self) -> Array:
        """F's rows at the test inputs."""
        return self.root[len(self.X) :]

    @cached_property
    def _rotation(self) -> Array:
        """Q with Q Fᵀ = √K. Rounding decides F's pivots, but √K is unique, so every machine simulates the same data."""
        left, _, right = np.linalg.svd(self.root, full_matrices=False)
        return left @ right

    @property
    def quantities(self) -> list[str]:
        """The names of what is ranked: each test input's latent value, and then perhaps the log-likelihood."""
        names = ["latent"] if len(self.X_test) == 1 else [f"latent_{i}" for i in range(len(self.X_test))]
        return [*names, LOG_LIKELIHOOD] if self.log_likelihood else names

    def simulate(self, block: int) -> tuple[Array, Array]:
        """One block's latent values at `inputs` (BLOCK, n + m[, C]) and observations (BLOCK, n)."""
        rng = np.random.default_rng([self.seed, 0, block])
        weights = rng.standard_normal((BLOCK, *self.latent_shape, len(self.root))) @ self._rotation
        f = np.moveaxis(weights @ self.root.T, -1, 1)
        likelihood = self.model.likelihood
        y = likelihood.sample(f[:, : len(self.X)], rng)
        limit = LARGEST_COUNT if likelihood.discrete else np.inf
        if not np.all(np.abs(y) < limit):  # rounded data would put right inference in the wrong
            raise InputError(
                f"Latent values reach {np.abs(f).max():.3g}, where the {self.model.likelihood_name} likelihood gives "
                "data too large to compute with. Lower the kernel's variance."
            )
        return f, y

    def inference_rng(self, replication: int) -> np.random.Generator:
        """The random stream for inferring and ranking the batch that starts at this replication."""
        return np.random.default_rng([self.seed, 1, replication])

    def score(self, y: Array, f: Array) -> Array:
        """log p(y | f) (B, S) for S sets of latent values (B, S, n or more[, C]) for each row of y."""
        return self.model.likelihood.log_density(y[:, None], f[:, :, : len(self.X)]).sum(axis=2)

    def ranked(self, f: Array) -> Array:
        """The values (..., m) to rank, out of latent values that end with the test inputs'. Of classes, the first."""
        if self.latent_shape:
            f = f[..., 0]
        return f[..., -len(self.X_test) :]


def grid(half_width: float, points: int, dimensions: int = 1) -> Array:
    """Inputs in [-half_width, half_width]: evenly spaced on a line, and Halton's sequence in a square or cube."""
    if dimensions == 1:
        return np.linspace(-half_width, half_width, points)[:, None]
    from scipy.stats import qmc  # slow to import

    return half_width * (2 * qmc.Halton(dimensions, scramble=False).random(points) - 1)
