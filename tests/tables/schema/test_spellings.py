"""Values survive any usual spelling, and text that spells no value is never taken for one."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpbench import InputError
from gpbench.tables.schema import Schema, kinds, numbers, times
from gpbench.tables.schema.cells import Cells

EPOCH = dt.datetime(1970, 1, 1)
DAY = dt.timedelta(days=1)
SWAP_MARKS = str.maketrans(".,", ",.")
# Pieces of numbers and dates, so that random text often comes near to being one.
PIECES = [*"0123456789", *"-+.,:/ %$()eETZ<'", "00", "12", "2019", "Jan", "Q", "M", "pm", "GMT", "kg", " days", "h"]
NEAR_MISSES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=12)


def infer(texts, mark=".", dates=None, name="x"):
    return kinds.infer(Cells.of(pd.Series(texts, name=name, dtype=object)), mark, dates, ())


def days(*moments):
    return [(dt.datetime.fromisoformat(moment) - EPOCH) / DAY for moment in moments]


@given(
    st.lists(st.floats(-1e12, 1e12), min_size=1),
    st.sampled_from(["{!r}", "{:,.3f}", "{:.9e}", "{:+.3f}", "${:,.3f}", "{:,.3f} €", "{:.3f} m²", "{:.3%}"]),
    st.sampled_from(".,"),
)
def test_numbers_survive_any_usual_spelling(values, form, mark):
    texts = [form.format(value).translate(SWAP_MARKS if mark == "," else {}) for value in values]
    assert_allclose(infer(texts, mark)[1], values, rtol=1e-8, atol=1e-3)


@given(
    st.lists(st.datetimes(dt.datetime(1969, 1, 1), dt.datetime(2039, 12, 31)), min_size=1),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%A, %B %d, %Y"]),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H.%M.%S", " %H:%M:%S.%f"]),
)
def test_dates_survive_any_usual_spelling(moments, date_form, clock_form):
    form = date_form + clock_form
    texts = [moment.strftime(form) for moment in moments]
    expected = [(dt.datetime.strptime(text, form) - EPOCH) / DAY for text in texts]
    assert_allclose(infer(texts, dates="mdy" if form.startswith("%m") else "dmy")[1], expected, rtol=0, atol=1e-9)


@given(
    st.lists(st.timedeltas(-400 * DAY, 400 * DAY), min_size=1), st.sampled_from([str, lambda t: str(pd.Timedelta(t))])
)
def test_durations_survive_as_python_and_pandas_write_them(durations, spell):
    assert_allclose(infer(list(map(spell, durations)))[1], [each / DAY for each in durations], rtol=0, atol=1e-9)


@given(NEAR_MISSES, st.sampled_from(".,"))
def test_a_number_has_just_the_digits_of_its_text(text, mark):
    value, unit = numbers.amount(text, mark)
    if np.isfinite(value) and value and not unit and "e" not in text.lower():
        assert re.sub(r"\D", "", f"{value:.14e}"[:-4]).strip("0") == re.sub(r"\D", "", text).strip("0")[:15] or (
            len(text) > 15
        )
        assert not re.search(r"\d[-+/:]+\d", text)


@given(NEAR_MISSES, st.sampled_from(times.ORDERS))
def test_a_date_has_a_year_that_its_text_names(text, order):
    value = times.date(text, order)
    if np.isfinite(value):
        assert f"{(EPOCH + int(value) * DAY).year % 100:02}" in text or ":" in text


@given(st.lists(NEAR_MISSES, min_size=1, max_size=6), st.sampled_from(".,"))
def test_any_text_is_read_alike_in_new_rows_or_is_refused_with_a_message(texts, mark):
    try:
        field, values = infer(texts, mark)
    except InputError as error:
        assert "row " in str(error)
        return
    again = Schema((field,), mark).read(pd.DataFrame({"x": texts}, dtype=object))["x"]
    if values is not None:
        assert_array_equal(again, values)
        assert not any(np.isnan(value) and re.search(r"\d", text) for text, value in zip(texts, values))


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["Jan-19", "Feb-19", "Dec-99"], "date", days("2019-01-01", "2019-02-01", "1999-12-01")),
        (["15-Jan-69", "15-Jan-39"], "date", days("1969-01-15", "2039-01-15")),
        (["3. März 2021", "1st of Sept 2021"], "date", days("2021-03-03", "2021-09-01")),
        (["03/2019", "11/2019"], "date", days("2019-03-01", "2019-11-01")),
        (["2019M03", "2019-11"], "date", days("2019-03-01", "2019-11-01")),
        (["2010Q1", "Q4 2010", "2011-H2"], "date", days("2010-01-01", "2010-10-01", "2011-07-01")),
        (["2021-W01", "2021-W02"], "date", days("2021-01-04", "2021-01-11")),
        (["01.02.2020", "03.04.2020"], "date", days("2020-02-01", "2020-04-03")),
        (["2021-03-05 10:00 GMT+2", "2021-03-05 10:00 EST"], "date", days("2021-03-05 08:00", "2021-03-05 15:00")),
        (["2021-03-05T10:00+02:00", "2021-03-06T10:00+01:00"], "date", days("2021-03-05 08:00", "2021-03-06 09:00")),
        ([dt.date(2021, 3, 5), "2021-03-06"], "date", days("2021-03-05", "2021-03-06")),
        (["06:00", "12:00 AM", "6 pm"], "time", [0.25, 0, 0.75]),
        (["00.00.00", "12.10.10", "18.00.00"], "time", [0, 43810 / 86400, 0.75]),
        (["14:00 GMT+2", "20:00 GMT+2"], "time", [0.5, 0.75]),
        ([dt.time(6), dt.time(18), None], "time", [0.25, 0.75, np.nan]),
        (["36:00:00", "6:00:00"], "duration", [1.5, 0.25]),
        (["54:00", "1:12:00"], "duration", [0.0375, 0.05]),
        (["1d 12h", "90 min", "PT6H"], "duration", [1.5, 0.0625, 0.25]),
        (["33.5 m2", "40 m2", "-"], "number", [33.5, 40, np.nan]),
        (["1 year", "2 years"], "number", [1, 2]),
        (["(1,200.50)", "30.25-", "1 000", "1,00,000"], "number", [-1200.5, -30.25, 1000, 100_000]),
        (["01", "02", "12"], "number", [1, 2, 12]),
        ([""] * 9000 + ["2.5"], "number", [np.nan] * 9000 + [2.5]),
    ],
)
def test_a_spelling_is_read(texts, kind, expected):
    field, values = infer(texts)
    assert field.kind == kind
    assert_allclose(values, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "texts",
    [
        ["Decile 10", "Decile 11", "Decile 12"],
        ["Marketing 101", "Mayor 2019", "Junction 12"],
        ["1", "1+", "1-", "2", "2-"] * 4,
        ["1", "2", "3", "4"] * 9 + ["2+1"],
        ["0", "1", "2"] * 9 + ["3+"] * 2,
        ["10-19", "20-29", "30-39"],
        ["09:00-12:00", "13:00-14:00"],
        ["2010-11", "2011-12", "2012-13"],
        ["Jan 1", "Jan 15", "Jan 31"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["1/1000", "1/2000", "1/4000"],
        ["007", "012", "345"],
        ["1st", "2nd", "3rd", "4th"] * 3,
        [f"{number}{letter}" for number in range(1, 9) for letter in "ABCDEF"],
        ["red", "green", "7"],
        [True, False],
    ],
)
def test_text_that_only_looks_like_numbers_or_dates_is_categories(texts):
    assert infer(texts)[0].kind == "text"


@pytest.mark.parametrize(
    ("texts", "words"),
    [
        (["50.5", "61.2", *["<45"] * 12, "70.1"], "row 2 has '<45'"),
        (["50", "61", *["<45"] * 12, *["50", "61", "72", "83", "94", "57"] * 2], "row 2 has '<45'"),
        (["1.5", "2.5", "3.5", "lots"], "row 3 has 'lots'"),
        (["1.5", "2.5", "3.5", "inf"], "row 3 has 'inf'"),
        (["1", "2", "3", "Inf"] * 4, "row 3 has 'Inf'"),
        (["1.5 kg", "2.5 kg", "300 g", "400 g", "3.5 kg"], "numbers in kg, but row 2 has '300 g'"),
        (["1.5k", "2.5k", "500"], "row 2 has '500'"),
        (["15-Jan-90", "15-Jan-50"], "row 1 has '15-Jan-50', which has no century"),
        (["01/02/2020", "03/04/2020"], "--dates dmy or --dates mdy"),
        ([f"21-03-{day}" for day in range(10, 20)], "--dates dmy or --dates ymd"),
        (["13/02/2020", "02/14/2020"], "row 1 has '02/14/2020'"),
        ([*(f"2021-02-{day}" for day in range(20, 29)), "2021-02-30"], "row 9 has '2021-02-30'"),
        (["2021-03-05 10:00 XYZ", "2021-03-06 10:00 XYZ"], "row 0 has"),
    ],
)
def test_what_is_not_plain_is_named(texts, words):
    with pytest.raises(InputError, match=words):
        infer(texts)
