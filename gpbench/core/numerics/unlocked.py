"""Cholesky factors and triangular solves that let other threads run meanwhile.

SciPy's Python wrappers hold the interpreter's lock, and NumPy's copy their matrix twice. These call the same routines
through the function pointers that SciPy publishes for Cython.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from gpbench.core.numerics import linalg
from gpbench.core.numerics.linalg import Array


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = {**vars(cython_blas)["__pyx_capi__"], **vars(cython_lapack)["__pyx_capi__"]}[name]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_type = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    get_pointer = pointer_type(("PyCapsule_GetPointer", ctypes.pythonapi))
    return ctypes.CFUNCTYPE(None)(get_pointer(capsule, get_name(capsule)))


def _integer(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


def _address(matrix: Array) -> ctypes.c_void_p:
    assert matrix.dtype == np.float64 and matrix.flags.f_contiguous
    return ctypes.c_void_p(matrix.ctypes.data)


def noisy_cholesky(build: Callable[[], Array], noise: Array | float) -> Array:
    """The lower factor of `build()` + diag(noise), with jitter if it needs any.

    `build` gives a new matrix in Fortran order each time. Its upper triangle is neither read nor cleared.
    """

    def system() -> Array:
        matrix = build()
        np.fill_diagonal(matrix, matrix.diagonal() + noise)
        return matrix

    chol = system()
    diagonal = chol.diagonal().copy()
    size = _integer(len(chol))
    info = ctypes.c_int()
    _routine("dpotrf")(b"L", size, _address(chol), size, ctypes.byref(info))
    if not info.value and np.all(chol.diagonal() ** 2 > linalg.SMALLEST_PIVOT * diagonal):
        return chol
    return linalg.jittered_cholesky(system, linalg.JITTERS[1])[0]


def solve_lower(chol: Array, rhs: Array) -> Array:
    """L⁻¹ rhs, for a matrix rhs (n, m)."""
    solved = np.array(rhs, dtype=float, order="C").T  # so that BLAS solves from the right, for rhsᵀ L⁻ᵀ
    if solved.shape[1] != len(chol):
        raise ValueError(f"A factor of {len(chol)} rows can't solve for {solved.shape[1]}.")
    columns, size = map(_integer, solved.shape)
    one = ctypes.byref(ctypes.c_double(1.0))
    _routine("dtrsm")(b"R", b"L", b"T", b"N", columns, size, one, _address(chol), size, _address(solved), columns)
    return solved.T
