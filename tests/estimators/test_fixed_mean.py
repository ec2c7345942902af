"""Error bars round a model that is already trained."""

import numpy as np
import pytest
from helpers import classification_data
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import gpbench as gp
from gpbench.experiments.beyond.held_out import with_a_gap


def test_a_fixed_mean_changes_no_prediction_and_is_not_fooled_by_memorised_rows(rng):
    data = with_a_gap(300, rng)
    tree = DecisionTreeRegressor(min_samples_leaf=2).fit(data.X, data.y)
    honest, fooled = (data.fit(gp.FixedMeanRegressor(tree, held_out)) for held_out in (False, True))
    assert_array_equal(honest.predict(data.X_test, return_std=True)[0], tree.predict(data.X_test))
    assert data.score(fooled)["coverage_95"] < 0.85 < 0.92 < data.score(honest)["coverage_95"] < 0.985
    inside, gap = honest.predict([[2.0], [0.0]], return_std=True)[1]
    assert gap > 1.5 * inside
    with pytest.raises(gp.InputError, match="held_out=True"):
        data.fit(gp.FixedMeanRegressor(FrozenEstimator(tree)))


@pytest.mark.parametrize("model", [RandomForestClassifier(10, random_state=0), LinearSVC(), LogisticRegression()])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fixed_mean_classifier_keeps_the_labels_and_gives_useful_probabilities(model, classes):
    inputs, labels = classification_data(700, classes)
    names = np.array(list("cab"))[labels]
    wrapped = gp.FixedMeanClassifier(model.fit(inputs[:200], names[:200]), n_inducing=10).fit(inputs[:200], names[:200])
    probabilities = wrapped.predict_proba(inputs[200:])
    assert_array_equal(wrapped.classes_[probabilities.argmax(axis=1)], model.predict(inputs[200:]))
    assert log_loss(names[200:], probabilities) < np.log(classes)
