"""Dense linear algebra, all on SciPy's BLAS.

NumPy and SciPy each bring a thread pool, and alternating between them makes the two fight for cores. So large
products go through `dot`, not `@`. A symmetric matrix is valid in its lower triangle only, unless said otherwise.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import blas, lapack

from gpbench.core.numerics import memory
from gpbench.errors import InputError

Array = NDArray[Any]  # of any dtype, since row numbers, masks and labels pass through the same code

LOG_2PI = float(np.log(2 * np.pi))
JITTERS = (0.0, 1e-10, 1e-8, 1e-6, 1e-4)  # relative to the mean diagonal
SMALLEST_PIVOT = 1e-13  # a squared pivot under this share of its diagonal entry is only rounding error
SMALL_PRODUCT = 8192  # multiplications that NumPy does without waking its threads

# glibc hands large freed arrays back to the system, and so takes a page fault for every page of the next temporary.
# Freeing one larger array, which is never touched, raises that threshold (mallopt(3)), and can halve a loop's time.
np.empty(30 * 2**20, np.uint8)


def as_rows(X: ArrayLike) -> Array:
    """Inputs as float64 (n, d). A vector is n points on a line."""
    rows = np.asarray(X, dtype=float)
    return rows.reshape(-1, 1) if rows.ndim < 2 else rows


def blocks(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `count` rows."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def _transposed(matrix: Array) -> tuple[Array, int]:
    """The transpose of `matrix` as BLAS takes it without a copy: an array and its transpose flag."""
    if matrix.flags.f_contiguous:
        return matrix, 1
    return matrix.T, 0


def dot(a: Array, b: Array) -> Array:
    """`a @ b` for vectors and matrices."""
    columns = b.shape[1] if b.ndim == 2 else 1
    if a.size * columns <= SMALL_PRODUCT:
        return a @ b
    if a.ndim == b.ndim == 1:
        return blas.ddot(a, b)
    if b.ndim == 1:
        return dot(b, a.T)
    right, flip_right = _transposed(b)
    if a.ndim == 1:
        return blas.dgemv(1.0, right, a, trans=flip_right)
    left, flip_left = _transposed(a)
    # BLAS writes in Fortran order, so asking it for bᵀ aᵀ leaves a b in C order.
    out = np.empty((len(a), columns)).T
    return blas.dgemm(1.0, right, left, c=out, overwrite_c=1, trans_a=flip_right, trans_b=flip_left).T


def add_outer(matrix: Array, factor: Array, weight: float = 1.0, keep: float = 1.0) -> Array:
    """keep · matrix + weight · factor factorᵀ, in place in the lower triangle of a Fortran-ordered matrix."""
    columns, flip = _transposed(factor.T)
    return blas.dsyrk(weight, columns, beta=keep, c=matrix, trans=flip, lower=1, overwrite_c=1)


def symmetric(lower: Array) -> Array:
    """The whole symmetric matrix, from its lower triangle."""
    return np.tril(lower) + np.tril(lower, -1).T


def column_norms(matrix: Array) -> Array:
    """Each column's squared length."""
    return np.einsum("ij,ij->j", matrix, matrix)


def cholesky(matrix: Array) -> Array:
    """The lower factor, which overwrites `matrix` if that is in Fortran order. The upper triangle is left as it is."""
    chol, info = lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)
    if info or not np.isfinite(chol[-1, -1]):
        raise np.linalg.LinAlgError("The covariance is not positive definite. Check the kernel's values.")
    return chol


def jittered_cholesky(build: Callable[[], Array], least: float = 0.0) -> tuple[Array, float]:
    """The lower factor of `build()` with the smallest jitter that works, and that jitter.

    A failed try spoils the matrix, so each builds it anew. `least` is the first jitter, relative to the mean diagonal.
    """
    larger = [relative for relative in JITTERS if relative > least]
    for relative in (least, *larger):
        matrix = build()
        diagonal = matrix.diagonal().copy()
        jitter = relative * float(diagonal.mean())
        np.fill_diagonal(matrix, diagonal + jitter)
        chol, info = lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)
        # A pivot that is only rounding error passes LAPACK's test and then ruins the solves.
        if not info and np.all(chol.diagonal() ** 2 > SMALLEST_PIVOT * diagonal):
            return chol, jitter
    raise np.linalg.LinAlgError("The covariance is not positive definite, even with jitter. Check the kernel's values.")


def log_det(chol: Array) -> float:
    """log |L Lᵀ|."""
    return 2 * float(np.log(chol.diagonal()).sum())


def solve(chol: Array, rhs: Array) -> Array:
    """(L Lᵀ)⁻¹ rhs."""
    if rhs.ndim == 1:
        halfway = blas.dtrsv(chol, rhs, lower=1)
        return blas.dtrsv(chol, halfway, lower=1, trans=1, overwrite_x=1)
    return lapack.dpotrs(chol, rhs, lower=1)[0]


def solve_lower(chol: Array, rhs: Array) -> Array:
    """L⁻¹ rhs, for a matrix rhs."""
    return blas.dtrsm(1.0, chol, rhs.T, side=1, lower=1, trans_a=1).T


def times_lower(lower: Array, rhs: Array, transpose: bool = False, overwrite: bool = False) -> Array:
    """L rhs or Lᵀ rhs, at half the cost of a full product."""
    return blas.dtrmm(1.0, lower, rhs.T, side=1, lower=1, trans_a=not transpose, overwrite_b=overwrite).T


def invert_lower(chol: Array) -> Array:
    """L⁻¹ in the lower triangle. The upper one is copied from `chol`."""
    return lapack.dtrtri(chol, lower=1)[0]


def invert_in_place(chol: Array) -> Array:
    """The lower triangle of (L Lᵀ)⁻¹, written over L."""
    return lapack.dpotri(chol, lower=1, overwrite_c=1)[0]


def square_root(covariance: Array, tolerance: float = 1e-12) -> Array:
    """F (n, rank) with F Fᵀ = covariance, by pivoted Cholesky. A singular matrix needs no jitter."""
    largest = covariance.diagonal().max()
    if largest <= 0:
        return np.zeros((len(covariance), 1))
    chol, pivots, rank, _ = lapack.dpstrf(covariance, lower=1, tol=tolerance * largest)
    return np.tril(chol)[np.argsort(pivots), :rank]


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f}".removesuffix(".0")


def require_memory(rows: int, matrices: int, cure: str) -> None:
    """Refuse at once work whose rows × rows matrices can't fit in the machine's or the container's memory."""
    available = memory.limit()
    needed = 8 * matrices * rows**2
    if needed > 0.8 * available:
        raise InputError(f"{rows:,} rows need {_gigabytes(needed)} GB, and there are {_gigabytes(available)}. {cure}")
