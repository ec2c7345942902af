"""Spellings of times, units and missing values from other programs and countries."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpbench.errors import InputError
from gpbench.tables import dataset
from gpbench.tables.options import PredictOptions, TableOptions

STEPS = np.arange(30)
SIZES = 1.5 + STEPS * 7 % 31
MONTHS = pd.date_range("2018-01-01", periods=30, freq="MS")
MOMENTS = pd.date_range("2018-01-11 07:05", periods=30, freq="1711min")


def load(folder, cells, name="v"):
    pd.DataFrame({name: cells, "x": STEPS % 7, "y": STEPS + 0.25}).to_csv(folder / "t.csv", index=False)
    return dataset.load(TableOptions(data=str(folder / "t.csv"), target="y"))


@pytest.mark.parametrize(
    ("moments", "spelling"),
    [
        (MONTHS, "%m.%Y"),
        (MONTHS, "%Y%m"),
        (MONTHS, "%Y年%m月"),
        (MOMENTS, "%d%b%Y:%H:%M:%S"),
        (MOMENTS, "%Y%m%dT%H%M%S"),
        (MOMENTS, "%Y%m%d%H%M"),
        (MOMENTS, "%a %b %d %H:%M:%S %Y"),
        (MOMENTS, "%d.%m.%Y %H.%M"),
        (MOMENTS, "%Y-%m-%d_%H-%M-%S"),
    ],
)
def test_dates(tmp_path, moments, spelling):
    found = load(tmp_path, [moment.strftime(spelling) for moment in moments], "date")
    assert_allclose(found.inputs["date"], [moment.timestamp() / 86400 for moment in moments], rtol=1e-12)


def test_a_date_with_a_counter_is_a_label(tmp_path):
    assert load(tmp_path, [f"20180111_{step:02}" for step in STEPS]).schema.names("id") == ["v"]


@pytest.mark.parametrize("spelling", ["USD {}", "R$ {}", "{} sq ft"])
def test_units(tmp_path, spelling):
    assert_array_equal(load(tmp_path, list(map(spelling.format, SIZES))).inputs["v"], SIZES)


@pytest.mark.parametrize("code", [-200, -999.25, 1e30, 9.96921e36, "#DIV/0!", "#VALUE!"])
def test_missing_values(tmp_path, code):
    found = load(tmp_path, [code, code, *SIZES[2:]])
    assert_array_equal(found.inputs["v"], [np.nan, np.nan, *SIZES[2:]])


@pytest.mark.parametrize(("trained", "new"), [(MONTHS, 43111), (SIZES + 43100, pd.Timestamp("2018-01-11"))])
def test_serial_numbers_and_dates_are_not_taken_for_each_other(tmp_path, trained, new):
    schema = load(tmp_path, trained).schema
    with pytest.raises(InputError, match="serial number") as error:
        schema.read(pd.DataFrame({"v": [new], "x": [1]}))
    assert "--categorical" not in str(error.value)


def test_the_first_row_is_a_header_or_is_not():
    with pytest.raises(InputError, match="not both"):
        PredictOptions.checked({"header": True, "no_header": True})
