"""Vecchia's (1988) approximation to the evidence: p(y) ≈ Π p(a block's targets | its earlier neighbours' targets).

Each block is a small exact problem, with its neighbours first, so the cost is linear in the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from gpbench.core.inference.bases import Basis
from gpbench.core.inference.exact import Coefficients, integrate_coefficients
from gpbench.core.inference.neighbours import Block
from gpbench.core.inference.posterior import Residuals
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics import linalg, unlocked
from gpbench.core.numerics.linalg import LOG_2PI, Array, dot
from gpbench.core.numerics.threads import map_on_threads


class _Term(NamedTuple):
    """What one block adds."""

    whitened: Array  # its own rows of L⁻¹ [y H]
    log_det: float
    gradient: Array


@dataclass(frozen=True, eq=False)
class BlockEvidence:
    """The evidence from some blocks. With a basis, the mean's coefficients are integrated out as in R&W 2.44.

    Without one, y may have several columns (n, C), whose evidences are summed.
    """

    blocks: Sequence[Block]
    basis: Basis | None
    kernel: Kernel
    likelihood: Gaussian
    X: Array
    y: Array

    @property
    def _outputs(self) -> int:
        return self.y.size // len(self.y)

    def _term(self, block: Block, mixing: Array | None) -> _Term:
        """With R the own rows of L⁻¹, and α and αₙ the weights with and without them, dL/dK = (ααᵀ - αₙαₙᵀ - RᵀR) / 2.

        `mixing` combines y and H's columns into those whose α enter. Without it, no gradient is made.
        """
        X = self.X[block.rows]
        near = block.neighbours
        likelihood = self.likelihood.at(block.rows)
        K, contract = self.kernel.cross(X, X)
        chol = unlocked.noisy_cholesky(lambda: K.copy().T, likelihood.variances)
        columns = self.y[block.rows].reshape(len(X), -1)
        if self.basis is not None:
            columns = np.hstack([columns, self.basis(X)])
        whitened = blas.dtrsm(1.0, chol, columns, lower=1)
        log_det = linalg.log_det(chol[near:, near:])
        if mixing is None:
            return _Term(whitened[near:], log_det, np.empty(0))
        R = blas.dtrsm(1.0, chol, np.eye(len(X) - near, len(X), near, order="F"), side=1, lower=1, overwrite_b=1)
        z = whitened @ mixing
        own = z[near:].copy()
        z[near:] /= 2
        midway = blas.dtrsm(1.0, chol, z, lower=1, trans_a=1)  # (α + αₙ) / 2, and α - αₙ is Rᵀ own
        dK = R.T @ (own @ midway.T - R * (self._outputs / 2))
        gradient = np.concatenate([contract(dK).theta, likelihood.chain(dK.diagonal())])
        return _Term(whitened[near:], log_det, gradient)

    @cached_property
    def _terms(self) -> list[_Term]:
        return map_on_threads(partial(self._term, mixing=None), self.blocks)

    @cached_property
    def _products(self) -> Array:
        """[y H]ᵀ K⁻¹ [y H]."""
        scaled = np.vstack([term.whitened * block.weight**0.5 for block, term in zip(self.blocks, self._terms)])
        return dot(scaled.T, scaled)

    @cached_property
    def coefficients(self) -> Coefficients:
        """The posterior of the mean's coefficients, which are none without a basis."""
        if self.basis is None:
            return Coefficients(np.empty(0), np.empty((0, 0)), 0.0)
        return integrate_coefficients(self.basis, self._products[1:, 1:], self._products[0, 1:])

    @property
    def log_evidence(self) -> float:
        """The sum over the blocks, each times its weight."""
        log_det = sum(block.weight * term.log_det for block, term in zip(self.blocks, self._terms))
        misfit = self._products.diagonal()[: self._outputs].sum()
        return float(self.coefficients.gain - 0.5 * (misfit + self._outputs * log_det + self.y.size * LOG_2PI))

    @property
    def _mixing(self) -> Array:
        """From [y H] to the residual y - Hβ, then H root, whose weights are what not knowing β adds to ααᵀ."""
        if self.basis is None:
            return np.eye(self._outputs)
        mean, root, _ = self.coefficients
        return np.block([[np.ones((1, 1)), np.zeros((1, root.shape[1]))], [-mean[:, None], root]])

    def evidence_gradient(self, overwrite: bool = False) -> Array:
        """For the kernel's `theta`, then the noise's."""
        terms = map_on_threads(partial(self._term, mixing=self._mixing), self.blocks)
        vars(self).setdefault("_terms", terms)  # so that the evidence needs no pass of its own
        return np.sum([block.weight * term.gradient for block, term in zip(self.blocks, terms)], axis=0)

    def residuals(self) -> Residuals:
        """Each of the blocks' own rows, and its standardised error given the rows before it."""
        rows = np.concatenate([block.rows[block.neighbours :] for block in self.blocks])
        return Residuals(self.X[rows], np.vstack([term.whitened for term in self._terms]) @ self._mixing[:, 0])
