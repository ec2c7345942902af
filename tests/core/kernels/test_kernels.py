import numpy as np
import pytest
from helpers import finite_differences
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as peer

from gpbench.core.kernels import KERNELS
from gpbench.errors import InputError
from gpbench.kernels import (
    Bounded,
    Constant,
    Fixed,
    Linear,
    Matern,
    Periodic,
    RationalQuadratic,
    SquaredExponential,
    parse_kernel,
)


def unremarkable(kind):
    """A kernel of this kind with every hyperparameter away from 1, where slips can cancel."""
    rng = np.random.default_rng(0)
    kernel = kind().initialised(rng.normal(size=(20, 2)), 1.0)
    return kernel.with_theta(rng.uniform(0.2, 0.7, len(kernel.theta)))


CASES = [
    *map(unremarkable, KERNELS.values()),
    SquaredExponential(0.8, 1.3),
    SquaredExponential([0.8, 2.0], Fixed(1.3)),
    SquaredExponential(0.8, 1.3, units=[2.0, 0.5]),
    *(Matern(nu, [0.9, 1.4], 0.7) for nu in (0.5, 0.8, 1.0, 1.5, 2.5, 3.7, 40.0)),
    RationalQuadratic([0.9, 1.4], 0.7, 1.6),
    Periodic(0.9, 1.2, 1.7),
    Periodic([0.9, 1.1], 1.2, [1.7, 2.3]),
    Linear([0.5, 0.8], 0.3, offset=[0.1, -0.2]),
    Constant(0.4),
    (Matern(1.5, 0.7, 1.1, columns=[1]) + Linear(0.5, 0.2, columns=[0])) * Periodic(1.0, Fixed(1.0), 2.0) + Constant(2),
]


@pytest.mark.parametrize(
    ("ours", "theirs", "columns"),
    [
        (SquaredExponential([0.8, 2.0], 1.0), peer.RBF([0.8, 2.0]), 2),
        *((Matern(nu, 0.9, 1.0), peer.Matern(0.9, nu=nu), 2) for nu in (0.5, 0.8, 1.5, 2.5, 3.7, 12.0)),
        (RationalQuadratic(0.9, 1.0, 1.6), peer.RationalQuadratic(0.9, 1.6), 2),
        (Periodic(0.9, 1.0, 1.7), peer.ExpSineSquared(0.9, 1.7), 1),
        (Linear(1.0, 0.25) * Constant(3.0), peer.DotProduct(0.5) * 3.0, 2),
    ],
)
def test_values_match_scikit_learn(ours, theirs, columns, rng):
    X, Z = rng.normal(size=(2, 9, columns))
    assert_allclose(ours(X, Z), theirs(X, Z), atol=1e-12)


@pytest.mark.parametrize("kernel", CASES, ids=repr)
def test_contractions_match_finite_differences(kernel, rng):
    X = rng.normal(size=(5, 2))
    Z = rng.normal(size=(4, 2))
    dK = rng.normal(size=(5, 4))
    square = rng.normal(size=(5, 5))
    square += square.T
    forms = [
        (kernel.cross(X, Z)[1](dK), lambda k, X: np.sum(dK * k(X, Z))),
        (kernel.diagonal(X)[1](dK[:, 0]), lambda k, X: dK[:, 0] @ k(X).diagonal()),
        (kernel.contract_gram(X, np.tril(square)), lambda k, X: np.sum(square * k(X))),
    ]
    for gradient, loss in forms:
        by_theta = finite_differences(lambda theta, loss=loss: loss(kernel.with_theta(theta), X), kernel.theta)
        assert_allclose(gradient.theta, by_theta, atol=1e-7)
        assert_allclose(gradient.X, finite_differences(lambda X, loss=loss: loss(kernel, X), X), atol=1e-7)
    assert_allclose(forms[0][0].Z, finite_differences(lambda Z: np.sum(dK * kernel(X, Z)), Z), atol=1e-7)


def test_panels_agree_with_the_whole_matrix(rng):
    X = rng.normal(size=(250, 2))
    dK = rng.normal(size=(250, 250))
    kernel = CASES[-1]
    dK += dK.T
    assert_allclose(np.tril(kernel.gram(X)), np.tril(kernel(X)), atol=1e-12)
    assert_allclose(kernel.contract_gram(X, np.tril(dK)).theta, kernel.cross(X, X)[1](dK).theta)


@given(st.sampled_from(CASES), st.integers(0, 1000), st.floats(-3, 3))
def test_every_kernel_is_positive_semi_definite(kernel, seed, log_scale):
    K = kernel(10**log_scale * np.random.default_rng(seed).normal(size=(12, 2)))
    assert np.linalg.eigvalsh(K).min() > -1e-10 * K.max()


def test_periodic_is_positive_semi_definite_on_a_square():
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 4)] * 2), axis=-1).reshape(-1, 2)
    assert np.linalg.eigvalsh(Periodic(1.0, 1.0, 1.0)(grid)).min() > -1e-12


def test_matern_uses_euclidean_distance_and_tends_to_squared_exponential():
    assert Matern(2.5, 1.0, 1.0)([[1, 1]], [[2, 2]]).item() == pytest.approx(0.31728336395, abs=1e-11)
    x = np.linspace(0, 4, 30)
    assert_allclose(Matern(1000, 1.0, 1.0)(x), SquaredExponential(1.0, 1.0)(x), atol=5e-4)


@pytest.mark.parametrize(("origin", "gap"), [(1.7e9, 10), (1e13, 100)])
def test_distances_survive_far_from_the_origin(origin, gap):
    K = Matern(0.5, 7.0, 1.0)([0, origin, origin + gap])
    assert -7 * np.log(Matern(0.5, 7.0, 1.0)([origin, origin + gap])[0, 1]) == pytest.approx(gap, rel=1e-12)
    assert -7 * np.log(K[1, 2]) == pytest.approx(gap, rel=1e-4)


@pytest.mark.parametrize("nu", [0.5, 0.8, 1.5, 2.5, 4.2])
def test_matern_is_finite_at_zero_distance(nu):
    X = np.array([[1.0, 2.0], [1.0, 2.0], [1.0 + 1e-8, 2.0]])
    K, contract = Matern(nu, 1.0, 1.0).cross(X, X)
    assert_allclose(K, 1, atol=1e-7)
    assert_allclose(contract(np.ones((3, 3))).theta, [0, 9], atol=1e-6)


def test_int32_inputs_do_not_overflow():
    assert Linear(1.0, 0.0)(np.array([50_000], dtype=np.int32)).item() == 2.5e9


def test_starts_come_from_the_data_and_respect_constraints(rng):
    X = rng.normal(size=(200, 2)) * [1, 1000]
    kernel = Periodic(Bounded(None, 2, 3), period=Fixed(7.0)) + SquaredExponential(ard=True)
    started = kernel.initialised(X, 8.0)
    periodic, smooth = started.parts
    assert (periodic.lengthscale, periodic.period, periodic.variance) == (2, 7, 4)
    assert_allclose(smooth.lengthscale, np.sqrt(2) * X.std(axis=0))
    assert_allclose(np.exp(started.bounds(X, 8.0)[0]), [2, 3])
    assert len(started.theta) == 5


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "long", [[1]], Bounded(5, 1, 2)])
def test_bad_values_are_named(value):
    with pytest.raises(InputError, match="lengthscale"):
        SquaredExponential(value)


@pytest.mark.parametrize("kernel", CASES, ids=repr)
def test_a_kernel_parses_back_from_its_repr(kernel, rng):
    X = rng.normal(size=(4, 2))
    assert_allclose(parse_kernel(repr(kernel))(X), kernel(X), atol=2e-3)  # a repr has five digits
