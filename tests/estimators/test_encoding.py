"""The estimators take tables as they come, and equal the same model on columns encoded by hand."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gpbench as gp

ROWS = np.arange(24)
TABLE = pd.DataFrame(
    {
        "colour": np.array(["red", "green", "blue"])[ROWS % 3],
        "size": np.where(ROWS == 5, np.nan, ROWS % 5),
        "day": pd.Timestamp("1970-01-11") + pd.to_timedelta(ROWS, "D"),
        "wait": pd.to_timedelta(6 * (ROWS % 7), "h"),
        "paid": ROWS % 2 == 1,
    }
)
BY_HAND = np.column_stack(
    [ROWS % 3 == 2, TABLE["size"].fillna(2), 10 + ROWS, ROWS % 7 / 4, ROWS % 2, ROWS % 3 == 1, ROWS % 3 == 0, ROWS == 5]
)
y = np.sin(ROWS) + ROWS % 3


def fitted(table, kernel=None):
    return gp.GPRegressor(kernel, optimize=False).fit(table, y[: len(table)])


@pytest.mark.parametrize("estimator", [gp.GPRegressor, gp.LeastSquares, gp.GPClassifier, gp.BayesianLogisticRegression])
def test_a_table_is_its_encoding_by_hand_and_stays_so_in_a_file(estimator, tmp_path):
    targets = (y > 1).astype(int)
    estimator().fit(TABLE, targets).save(tmp_path / "model")
    expected = estimator().fit(BY_HAND, targets).predict_latent(BY_HAND[3:6])
    assert_allclose(gp.load(tmp_path / "model").predict_latent(TABLE[3:6]), expected)


def test_the_encoding_tells_each_column_s_kind_and_place():
    model = fitted(TABLE)
    found = [(column.kind, column.positions) for column in model.encoding_.columns]
    assert found == [("category", [0, 5, 6]), ("number", [1, 7]), ("date", [2]), ("duration", [3]), ("category", [4])]
    assert "colour=green" in model.summary()
    assert model.n_features_in_ == 5


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        ([datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 4)], "date", [1, 2, 3]),
        (["1970-01-02", "", "1970-01-04T12:00"], "date", [1, 2.25, 3.5]),
        (pd.to_datetime(["1970-01-02 06:00+06:00", None, "1970-01-04 06:00+06:00"]), "date", [1, 2, 3]),
        (pd.PeriodIndex(["1970-01", "1970-02", None], freq="M"), "date", [0, 31, 15.5]),
        ([datetime.time(6), datetime.time(18), None], "duration", [0.25, 0.75, 0.5]),
        (pd.to_timedelta(["1D", None, "2D"]), "duration", [1, 1.5, 2]),
        (pd.array([1, None, 5], dtype="Int64"), "number", [1, 3, 5]),
        (["1.5", "2", "-3"], "number", [1.5, 2, -3]),
        (pd.Categorical([7, 9, 7]), "category", [0, 1, 0]),
        (pd.array([True, None, True], dtype="boolean"), "category", [1, 0, 1]),
        (["Z\u00fcrich", "Bern", "Zu\u0308rich"], "category", [1, 0, 1]),
    ],
)
def test_each_way_to_hold_a_column(cells, kind, values):
    table = pd.DataFrame({"a": cells})
    encoding = fitted(table).encoding_
    assert encoding.columns[0].kind == kind
    assert_allclose(encoding.encode(table)[:, 0], values)


@pytest.mark.parametrize(
    ("columns", "positions"),
    [("colour", [0, 5, 6]), ("0", [0, 5, 6]), ("'colour=red', size", [6, 1]), ("2", [2]), ("'size is missing'", [7])],
)
def test_a_kernel_names_source_or_encoded_columns(columns, positions):
    kernel = fitted(TABLE, f"se(columns=[{columns}])").kernel_
    assert kernel.columns == positions
    assert fitted(TABLE, kernel).kernel_.columns == positions


def test_encoded_names_never_collide():
    table = TABLE.assign(**{"colour=red": ROWS, "size is missing": -ROWS})
    encoding = fitted(table).encoding_
    assert len(set(encoding.names)) == 10
    assert_array_equal(
        encoding.encode(table)[:, encoding.positions(["colour=red", "size is missing"])].T, [ROWS, -ROWS]
    )


def test_gaps_in_an_array_move_no_column():
    X = np.column_stack([TABLE["size"], ROWS])
    by_hand = np.column_stack([BY_HAND[:, 1], ROWS, ROWS == 5])
    assert_allclose(fitted(X).predict(X[:3]), fitted(by_hand).predict(by_hand[:3]))
    assert np.isnan(X[5, 0])


@pytest.mark.parametrize(
    ("cells", "message"), [([1, 2, "?", 4, 5], r"'a' holds numbers, but row 2 has '\?'"), ([1, np.inf], "infinity")]
)
def test_a_cell_that_doesn_t_fit_is_named(cells, message):
    with pytest.raises(gp.InputError, match=message):
        fitted(pd.DataFrame({"a": cells}))


def test_dates_are_refused_where_training_had_numbers():
    with pytest.raises(gp.InputError, match="'size' holds numbers"):
        fitted(TABLE).predict(TABLE.assign(size=TABLE["day"]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_wrapped_model_gets_its_own_columns():
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["colour"])), Ridge()).fit(TABLE, y)
    model = gp.FixedMeanRegressor(pipeline, n_inducing=5, max_steps=5).fit(TABLE, y)
    assert_array_equal(model.predict(TABLE, return_std=True)[0], pipeline.predict(TABLE))
