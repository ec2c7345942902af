"""Cholesky factors of a stack of small matrices, held as (r, r, B).

LAPACK's cost per call exceeds its arithmetic when r is small, so there each step of the factorisation is one NumPy
operation across the whole stack.
"""

import numpy as np

from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array

LARGEST_INTERLEAVED = 40


def _interleaved(stack: Array) -> bool:
    """Whether stepping across the whole stack beats one LAPACK call a matrix."""
    size, _, count = stack.shape
    return size <= LARGEST_INTERLEAVED and count > 2 * size


def cholesky(stack: Array) -> Array:
    """Lower factors (r, r, B), which may overwrite `stack`. Only the lower triangles are read, or valid afterwards."""
    if not _interleaved(stack):
        return np.linalg.cholesky(stack.transpose(2, 0, 1)).transpose(1, 2, 0)
    for j in range(len(stack)):
        column = stack[j:, j]
        column -= np.einsum("ikb,kb->ib", stack[j:, :j], stack[j, :j])
        column /= np.sqrt(column[0])
    return stack


def solve(chol: Array, rhs: Array) -> Array:
    """(L Lᵀ)⁻¹ rhs for rhs (r, B)."""
    if not _interleaved(chol):
        return np.column_stack([linalg.solve(chol[..., b], rhs[:, b]) for b in range(chol.shape[2])])
    x = rhs.copy()
    for i in range(len(x)):
        x[i] -= np.einsum("kb,kb->b", chol[i, :i], x[:i])
        x[i] /= chol[i, i]
    for i in reversed(range(len(x))):
        x[i] -= np.einsum("kb,kb->b", chol[i + 1 :, i], x[i + 1 :])
        x[i] /= chol[i, i]
    return x


def invert_lower(chol: Array) -> Array:
    """L⁻¹, so that (L Lᵀ)⁻¹ = L⁻ᵀ L⁻¹."""
    if not _interleaved(chol):
        return np.stack([linalg.invert_lower(chol[..., b]) for b in range(chol.shape[2])]).transpose(1, 2, 0)
    inverse = np.zeros_like(chol)
    for i in range(len(chol)):
        inverse[i, i] = 1 / chol[i, i]
        np.einsum("kb,kjb->jb", chol[i, :i] * -inverse[i, i], inverse[:i, :i], out=inverse[i, :i])
    return inverse


def variances(chol: Array, features: Array, products: Array | None) -> Array:
    """diag(F (L Lᵀ)⁻¹ Fᵀ) (B, n) for features F (n, r).

    `products` (n, r²) holds each row's outer product, flattened, or is None where that would be large.
    """
    if products is None or not _interleaved(chol):
        roots = invert_lower(chol).transpose(2, 0, 1)
        return np.stack([linalg.column_norms(linalg.dot(root, features.T)) for root in roots])
    # Takahashi's recurrence gives the inverse from the factor, from the last row up.
    size = len(chol)
    inverse = np.empty_like(chol)
    for i in reversed(range(size)):
        below = chol[i + 1 :, i] / -chol[i, i]
        row = np.einsum("kb,kjb->jb", below, inverse[i + 1 :, i + 1 :], out=inverse[i, i + 1 :])
        inverse[i + 1 :, i] = row
        inverse[i, i] = chol[i, i] ** -2 + np.einsum("kb,kb->b", below, row)
    return linalg.dot(inverse.reshape(size * size, -1).T, products.T)


def log_det(chol: Array) -> Array:
    """log |L Lᵀ| (B,)."""
    return 2 * np.log(chol.diagonal()).sum(axis=-1)
