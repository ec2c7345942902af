"""Kernels behave as a scikit-learn user expects."""

import inspect

import numpy as np
import pytest
from helpers import regression_data
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.gaussian_process import kernels as peer
from sklearn.model_selection import GridSearchCV, cross_val_score

from gpbench import GPRegressor
from gpbench.core.kernels import KERNELS
from gpbench.errors import InputError
from gpbench.kernels import Bounded, Constant, Fixed, Linear, Matern, SquaredExponential


def test_nested_names_reach_the_same_parts_as_in_scikit_learn(rng):
    def build(smooth, rough):
        return smooth * rough + smooth + rough

    ours = build(SquaredExponential(1.0, 1.0), Matern(1.5, 1.0, 1.0))
    theirs = peer.RBF() * peer.Matern() + peer.RBF() + peer.Matern()
    names = [name for name in theirs.get_params() if name.endswith("length_scale")]
    assert len(names) == 4
    for value, name in enumerate(names, start=2):
        theirs.set_params(**{name: value})
        ours.set_params(**{name.replace("length_scale", "lengthscale"): value})
        assert ours.get_params()[name.replace("length_scale", "lengthscale")] == value
    X = rng.normal(size=(6, 2))
    assert_allclose(ours(X), theirs(X))


def test_operands_are_replaced_before_their_settings():
    kernel = Matern() + Linear()
    kernel.set_params(k2__lengthscale=3, k2=SquaredExponential())
    assert kernel.get_params(deep=False) == {"k1": Matern(), "k2": SquaredExponential(3)}


def test_set_params_leaves_the_original_parts_alone_and_fails_whole():
    part = Matern()
    kernel = (part + part).set_params(k1__nu=0.5)
    assert part == Matern()
    with pytest.raises(InputError, match="lengthscale"):
        kernel.set_params(k1__nu=1.5, k2__lengthscale=-1)
    assert kernel == Matern(0.5) + Matern()


def test_grid_search_reaches_into_a_sum():
    def model(lengthscale):
        return GPRegressor(Matern(2.5, lengthscale, 1.0) + Linear(), noise_variance=0.01, optimize=False)

    X, y = regression_data()
    lengthscales = np.array([0.01, 1.0, 100.0])
    search = GridSearchCV(model(5.0), {"kernel__k1__lengthscale": lengthscales}, cv=3).fit(X, y)
    one_by_one = [cross_val_score(model(lengthscale), X, y, cv=3).mean() for lengthscale in lengthscales]
    assert_allclose(search.cv_results_["mean_test_score"], one_by_one)
    assert search.best_estimator_.kernel_.k1.lengthscale == 1


@pytest.mark.parametrize("two", [2, 2.0, np.int64(2), np.float32(2), np.float64(2)], ids=repr)
def test_numbers_join_kernels_as_constants(two):
    kernel = Matern()
    assert two * kernel == Constant(2) * kernel
    assert kernel * two == kernel * Constant(2)
    assert two + kernel == Constant(2) + kernel
    assert kernel + two == kernel + Constant(2)


@pytest.mark.parametrize("other", [0, -1.0, np.nan, "2", np.ones(2), peer.RBF()], ids=repr)
def test_other_operands_are_refused(other):
    with pytest.raises(InputError, match="number"):
        Matern() * other


def test_numpy_numbers_become_pythons():
    assert repr(Matern(np.float32(1.5), columns=[np.int64(1)])) == "Matern(nu=1.5, columns=[1])"
    assert repr(Matern(np.int64(2), columns=np.arange(2))) == "Matern(nu=2, columns=[0, 1])"
    assert repr(Linear(ard=np.True_, columns=np.int32(0))) == "Linear(columns=[0], ard=True)"


def test_kernels_are_equal_when_their_settings_are():
    def distinct():
        return [
            Matern(),
            Matern(1.5),
            Matern(lengthscale=1),
            Matern(lengthscale=[1, 1]),
            Matern(lengthscale=Fixed([1, 1])),
            Matern(lengthscale=Fixed([1, 1 + 1e-9])),
            Matern(lengthscale=Bounded(1, 0.5, 2)),
            Matern(columns=[0]),
            SquaredExponential(),
            Matern() + Linear(),
            Matern() * Linear(),
            Linear() + Matern(),
        ]

    equal = [[first == second for first in distinct()] for second in distinct()]
    assert np.array_equal(equal, np.eye(len(equal)))
    assert len({*distinct(), *map(clone, distinct())}) == len(equal)


@pytest.mark.parametrize(
    ("mistake", "meant"),
    [
        (lambda: SquaredExponential(length_scale=2), "lengthscale"),
        (lambda: Matern().set_params(length_scale=2), "lengthscale"),
        (lambda: (Matern() + Linear()).set_params(k1__length_scale=2), "lengthscale"),
        (lambda: (Matern() + Linear()).set_params(length_scale=2), "k1__lengthscale"),
    ],
)
def test_length_scale_gets_a_suggestion(mistake, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        mistake()


@pytest.mark.parametrize("kind", KERNELS.values())
def test_the_signature_names_every_setting_and_no_other_is_taken(kind):
    settings = kind().get_params()
    assert set(settings) <= set(inspect.signature(kind).parameters)
    assert kind(**settings) == kind()
    with pytest.raises(TypeError, match="Did you mean 'columns'"):
        kind(colums=[0])
