"""What the default classifier chooses, and how well it then predicts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import gpbench as gp
from gpbench.core.inference.ensemble import Ensemble
from gpbench.core.likelihoods import Ordinal


def overlapping(rows, rng):
    """Inputs, labels of three classes that have no order, and their true probabilities."""
    X = rng.standard_normal((rows, 3))
    scores = np.column_stack([1.5 * X[:, 0], 1.5 * np.sin(2 * X[:, 1]), -1 - X[:, 0]])
    return X, np.argmax(scores + rng.gumbel(size=scores.shape), axis=1), special.softmax(scores, axis=1)


def support_vector_machine():
    return CalibratedClassifierCV(SVC(), cv=3, ensemble=False)


def ratings(rows, rng):
    X = rng.standard_normal((rows, 2))
    return X, 1 + np.digitize(X[:, 0] + 0.5 * rng.standard_normal(rows), [-1.3, -0.5, 0.5, 1.3])


@pytest.mark.parametrize("rows", [200, 700, 3100])
def test_several_classes_are_nearer_the_truth_than_a_support_vector_machine_s(rows, rng, tmp_path):
    X, y, _ = overlapping(rows, rng)
    X_new, _, truth = overlapping(300, rng)
    model = gp.GPClassifier().fit(X, y)
    probabilities = model.predict_proba(X_new)
    rival = support_vector_machine().fit(X, y).predict_proba(X_new)
    assert special.rel_entr(truth, probabilities).sum() < special.rel_entr(truth, rival).sum()
    assert_allclose(model.predict_proba([[1e4, 1e4, 1e4]])[0], np.bincount(y) / rows, atol=0.03)
    assert "x0" in model.summary()
    model.save(tmp_path / "model")
    assert_array_equal(gp.load(tmp_path / "model").predict_proba(X_new), probabilities)


def test_digits_beat_a_support_vector_machine():
    X, y = load_digits(return_X_y=True)
    models = (gp.GPClassifier(), support_vector_machine())
    ours, theirs = (log_loss(y[1::3], model.fit(X[::3], y[::3]).predict_proba(X[1::3])) for model in models)
    assert ours < theirs


def test_ratings_are_ordered_only_if_they_are_numbers_in_their_order(rng):
    X, y = ratings(200, rng)
    model = gp.GPClassifier().fit(X, y)
    assert isinstance(model.likelihood_, Ordinal)
    assert_array_equal(model.predict([[-2, 0], [0, 0], [2, 0]]), [1, 3, 5])
    assert model.predict_latent(X)[0].shape == (200, 5)
    for labels in (y.astype(str), np.array([0, 3, 1, 5, 2, 4])[y]):
        assert not isinstance(gp.GPClassifier().fit(X, labels).likelihood_, Ordinal)


def test_a_class_may_have_a_single_row(rng):
    X, y, _ = overlapping(30, rng)
    y[0] = 3
    assert 0 < gp.GPClassifier().fit(X, y).predict_proba(X[1:])[:, 3].mean() < 0.1


def test_two_classes_average_their_probabilities_over_the_hyperparameters(rng):
    X = rng.standard_normal((20, 2))
    model = gp.GPClassifier("matern32").fit(X, X[:, 0] > 0)  # a given kernel isn't drawn to the base rates
    assert isinstance(model.posterior_, Ensemble)
    means, variances = np.stack([member.predict(2 * X) for member in model.posterior_.posteriors], axis=1)
    expected = model.posterior_.weights @ special.ndtr(means / np.sqrt(1 + variances))
    assert_allclose(model.predict_proba(2 * X)[:, 1], expected)


def test_a_rare_class_stays_rare_far_from_the_data(rng):
    X = rng.standard_normal((200, 4))
    y = X[:, 0] + 0.8 * rng.standard_normal(200) > 2
    model = gp.GPClassifier().fit(X, y)
    assert_allclose(model.predict_proba([[1e4] * 4, [-1e4] * 4])[:, 1], y.mean())
    assert not model.predict([[1e4] * 4])[0]


def test_each_class_can_have_its_own_kernel(rng):
    X, y, _ = overlapping(60, rng)
    model = gp.GPClassifier(["linear", gp.kernels.Matern(columns=[1]), "se"]).fit(X, y)
    assert [type(part).__name__ for part in model.kernel_.parts] == ["Linear", "Matern", "SquaredExponential"]
    moved = model.predict_latent(X + np.array([1.0, 0, 0]))[0] - model.predict_latent(X)[0]
    assert_allclose(moved[:, 0], moved[0, 0])
    assert_allclose(moved[:, 1], 0, atol=1e-9)
    with pytest.raises(gp.InputError, match="2 kernels"):
        gp.GPClassifier(["se", "se"]).fit(X, y)
    with pytest.raises(gp.InputError, match="laplace"):
        gp.GPClassifier(["se"] * 3, method="svgp").fit(X, y)
