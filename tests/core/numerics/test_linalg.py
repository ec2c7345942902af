import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpbench.core.numerics import linalg, stacks
from gpbench.errors import InputError


def covariance(size, rng):
    root = rng.normal(size=(size, size + 2))
    return root @ root.T


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(
    "shapes", [((90, 100), (100, 7)), ((90, 100), (100,)), ((100,), (100, 90)), ((9000,), (9000,)), ((2, 3), (3, 4))]
)
def test_dot_is_the_matrix_product_in_any_layout(shapes, orders, rng):
    a, b = (np.asarray(rng.normal(size=shape), order=order) for shape, order in zip(shapes, orders))
    assert_allclose(linalg.dot(a, b), a @ b, atol=1e-10)


def test_a_factor_solves_and_inverts_whatever_its_upper_triangle_holds(rng):
    A = covariance(6, rng)
    rhs = rng.normal(size=(6, 3))
    L = np.linalg.cholesky(A)
    chol = linalg.cholesky(np.array(A, order="F"))
    assert_allclose(linalg.log_det(chol), np.linalg.slogdet(A)[1])
    assert_allclose(A @ linalg.solve(chol, rhs), rhs)
    assert_allclose(A @ linalg.solve(chol, rhs[:, 0]), rhs[:, 0])
    assert_allclose(L @ linalg.solve_lower(chol, rhs), rhs)
    assert_allclose(linalg.times_lower(chol, rhs, transpose=True), L.T @ rhs)
    assert_allclose(linalg.symmetric(linalg.invert_in_place(chol)), np.linalg.inv(A))


def test_jitter_is_the_least_that_works():
    assert linalg.jittered_cholesky(lambda: np.eye(3))[1] == 0
    assert linalg.jittered_cholesky(lambda: np.full((3, 3), 4.0))[1] == pytest.approx(4e-10, abs=0)
    with pytest.raises(np.linalg.LinAlgError, match="even with jitter"):
        linalg.jittered_cholesky(lambda: np.array([[1.0, 2.0], [2.0, 1.0]]))


def test_a_singular_matrix_has_a_thin_square_root(rng):
    thin = rng.normal(size=(7, 3))
    root = linalg.square_root(thin @ thin.T)
    assert root.shape == (7, 3)
    assert_allclose(root @ root.T, thin @ thin.T, atol=1e-12)


def test_work_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match=r"10,000,000 rows need 800,000 GB.*Use fewer"):
        linalg.require_memory(10**7, 1, "Use fewer.")


@pytest.mark.parametrize("count", [3, 20], ids=["one by one", "interleaved"])
def test_stacks_agree_with_numpy(count, rng):
    matrices = np.array([covariance(4, rng) for _ in range(count)])
    inverses = np.linalg.inv(matrices)
    rhs = rng.normal(size=(4, count))
    features = rng.normal(size=(5, 4))
    chol = stacks.cholesky(matrices.transpose(1, 2, 0).copy())
    assert_allclose(stacks.log_det(chol), np.linalg.slogdet(matrices)[1])
    assert_allclose(stacks.solve(chol, rhs), np.einsum("bij,jb->ib", inverses, rhs))
    for products in (None, np.einsum("ni,nj->nij", features, features).reshape(5, -1)):
        variances = stacks.variances(chol, features, products)
        assert_allclose(variances, np.einsum("ni,bij,nj->bn", features, inverses, features))
