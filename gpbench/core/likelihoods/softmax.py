"""Three or more classes, labelled from 0."""

from typing import Any

import numpy as np
from scipy import special

from gpbench.core.likelihoods.base import Expansion, Expectation, Likelihood, Sites
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.core.numerics.quadrature import fixed_normals

PREDICTION_DRAWS = 1024


class Softmax(Likelihood):
    """p(y = c | f) ∝ exp(f_c), with one latent value for each class on the last axis.

    Its curvature is the matrix diag(π) - ππᵀ. Wherever a curvature or a precision is expected, π stands for it.

    Parameters
    ----------
    classes
        How many there are.
    draws
        Monte Carlo draws for each row's expected log density in training.
    """

    labels = True
    discrete = True

    def __init__(self, classes: int = 3, draws: int = 8) -> None:
        super().__init__()
        self.classes = classes
        self.draws = draws

    def settings(self) -> dict[str, Any]:
        """The constructor arguments that rebuild this likelihood."""
        return {"classes": self.classes, "draws": self.draws}

    @property
    def latent_shape(self) -> tuple[int, ...]:
        """One latent value for each class."""
        return (self.classes,)

    def locate(self, y: Array) -> Array:
        """One label says little, so iterations start at even odds."""
        return np.zeros((*y.shape, self.classes))

    def log_density(self, y: Array, f: Array) -> Array:
        """The label's log probability."""
        return self.expand(y, f).value

    def expand(self, y: Array, f: Array) -> Expansion:
        """The log probability's expansion in f."""
        log_p = special.log_softmax(f, axis=-1)
        p = np.exp(log_p)
        chosen = y[..., None] == np.arange(f.shape[-1])
        return Expansion(np.sum(log_p * chosen, axis=-1), chosen - p, p)

    def sites(self, f: Array, slope: Array, precision: Array) -> Sites:
        """The sites that have this slope at f, and the precision that π stands for."""
        centred = f - np.sum(precision * f, axis=-1, keepdims=True)
        return Sites(precision, precision * centred + slope)

    def sample(self, f: Array, rng: np.random.Generator) -> Array:
        """One label for each row of latent values."""
        return np.argmax(f + rng.gumbel(size=f.shape), axis=-1)

    def expected_log_density(self, y: Array, mean: Array, variance: Array, rng: np.random.Generator) -> Expectation:
        """Σ_i E log p(y_i | f_i), from mirrored pairs of draws."""
        noise = np.sqrt(variance) * rng.standard_normal((self.draws // 2, *mean.shape))
        value, slope, p = self.expand(y, mean + np.concatenate([noise, -noise]))
        # Price's theorem keeps the variance's gradient negative, which natural gradients need.
        return Expectation(value.mean(axis=0).sum(), slope.mean(axis=0), -0.5 * (p * (1 - p)).mean(axis=0))

    def probabilities(self, mean: Array, covariance: Array) -> Array:
        """E softmax(f) for means (n, C) and covariances (n, C, C), or variances (n, C) (R&W algorithm 3.4).

        All rows share fixed quasi-random draws, so that a row's answer doesn't depend on its company.
        """
        normals = fixed_normals(PREDICTION_DRAWS, mean.shape[1]).T.copy()
        averages = np.empty_like(mean)
        for rows in blocks(len(mean), max(1, 128 // mean.shape[1])):
            if covariance.ndim == 2:
                f = np.sqrt(covariance[rows])[..., None] * normals
            else:
                values, vectors = np.linalg.eigh(covariance[rows])
                f = (vectors * np.sqrt(values.clip(min=0))[:, None]) @ vectors.transpose(0, 2, 1) @ normals
            f += mean[rows, :, None]
            f -= f.max(axis=1, keepdims=True)
            np.exp(f, out=f)
            averages[rows] = np.einsum("ncs,ns->nc", f, 1 / f.sum(axis=1)) / PREDICTION_DRAWS
        return averages
