"""A table as people really save it gives the clean data set, or a message that names the cause."""

import datetime as dt
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from gpbench import InputError
from gpbench.tables import dataset
from gpbench.tables.options import CompareOptions, TableOptions

TABLE = pd.DataFrame(
    {
        "id": range(100, 120),
        "size": 1000.25 * np.arange(-5, 15),
        "kind": ["apple, red", "pear"] * 10,
        "day": pd.date_range("2021-03-05", periods=20),
        "price": np.arange(20) + 0.5,
    }
)
CLEAN = TABLE.to_csv(index=False)


def load(content, settings=TableOptions, **options):
    text = content if isinstance(content, str) else content.to_csv(index=False)
    Path("t.csv").write_text(text, encoding="utf-8")
    return dataset.load(settings.checked({"data": "t.csv", "target": "price"} | options))


def roles(found):
    return {field.name: field.role for field in found.schema.fields}


def cells(**columns):
    return pd.DataFrame(columns, dtype=object)


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def with_subtotals(label, above=False):
    parts = []
    for half in (TABLE[:8], TABLE[8:]):
        total = pd.DataFrame({"kind": [label], "size": half["size"].sum(), "price": half["price"].sum()})
        parts += [total, half] if above else [half, total]
    return pd.concat(parts)[TABLE.columns]


VARIANTS = {
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "index": TABLE.to_csv(),
    "day first": TABLE.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": TABLE.to_csv(index=False, date_format="%m/%d/%y"),
    "packed dates": TABLE.to_csv(index=False, date_format="%Y%m%d"),
    "letter case": CLEAN.replace("apple", "APPLE", 3),
    "currency": TABLE.assign(size=TABLE["size"].map("${:,.2f}".format)),
    "unit": TABLE.assign(size=TABLE["size"].map("{} m2".format)),
    "total": CLEAN + "Total,,,,200\n",
    "unlabelled total": CLEAN + ",,,,200\n",
    "average": CLEAN + ",,,Average,10\n",
    "subtotals": with_subtotals("Fruit Total"),
    "subtotals above": with_subtotals("Total", above=True),
    "unlabelled subtotals": with_subtotals(""),
    "grand total": with_subtotals("Subtotal").to_csv(index=False) + ",,Grand Total,,200\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_table(variant):
    found = load(VARIANTS[variant], target="Price")
    expected = TABLE[["size", "kind"]].assign(day=18691.0 + np.arange(20))
    assert_frame_equal(found.inputs.reset_index(drop=True), expected, check_dtype=False)
    assert_array_equal(found.y, TABLE["price"])
    assert roles(found)["id"] == "id"
    assert any("totals" in note for note in found.notes) == ("total" in variant or variant == "average")


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (CLEAN.replace(",3000.75,", ",lots,"), {}, "row 10 has 'lots'"),
        (CLEAN.replace(",19.5", ",inf"), {}, "row 21 has 'inf'"),
        (CLEAN, {"target": "prize"}, "Did you mean 'price'"),
        (CLEAN, {"target": "kind", "task": "regression"}, "regression needs numbers"),
        (CLEAN, {"features": ["price"]}, "can't also be a feature"),
        (CLEAN + "Total,,,,999.5\n", {}, "Row 22 looks like a row of totals"),
        ("x,price\n1,2\n2,3\n", {}, "At least 3"),
        ("x,price\n1,2\n2,3\n3,5\n", {"settings": CompareOptions}, "At least 10"),
        ("x,price\n" + "1,2\n2,2\n" * 6, {}, "same in every row"),
        ("x;price\n" + "1,234;2\n5,678;3\n" * 6, {}, "row 2 has '1,234'.*--decimal"),
        (CLEAN, {"noise": "size"}, "negative in row 2"),
        (CLEAN, {"noise": "kind"}, "--noise needs numbers"),
        (CLEAN, {"noise": "price", "target": "kind"}, "--noise is for regression"),
        (TABLE.assign(sd=[None, *range(19)]), {"noise": "sd"}, "Row 2 has no 'sd'"),
    ],
)
def test_a_fault_is_named(content, options, words):
    with pytest.raises(InputError, match=words):
        load(content, **options)


def test_an_option_settles_what_is_ambiguous():
    assert load("x;price\n" + "1,234;2\n5,678;3\n" * 6, decimal=",").inputs["x"].iloc[0] == 1.234
    assert load("x,price\n" + "01/02/1970,2\n03/04/1970,3\n" * 6, dates="dmy").inputs["x"].iloc[0] == 31


def test_three_rows_are_enough_and_are_not_classes():
    found = load("x,price\n1,2\n2,3\n4,3\n")
    assert_array_equal(found.y, [2, 3, 3])
    assert not found.classes


def test_a_firm_called_total_is_data():
    assert len(load(TABLE.assign(kind=["Shell", "Total"] * 10)).y) == 20


def with_code(code, rows=(3, 11), values=None):
    column = 310 + np.arange(20.0) if values is None else np.array(values, dtype=float)
    column[list(rows)] = code
    return column


@pytest.mark.parametrize(("code", "rows"), [(-99.99, [3, 11]), (-999, [3]), (-9999, range(8)), (-9.99, [3, 11])])
def test_a_code_of_nines_is_missing_in_inputs_the_target_and_new_rows(code, rows):
    found = load(TABLE.assign(size=with_code(code, rows)))
    assert_array_equal(found.inputs["size"], with_code(np.nan, rows))
    assert f"took {code:g} for a missing value" in " ".join(found.notes)
    new = found.schema.read(cells(size=[str(code), "5"], kind="pear", day="2021-03-05"))
    assert_array_equal(new["size"], [np.nan, 5])
    assert_array_equal(load(TABLE.assign(price=with_code(code, rows))).y, np.delete(with_code(code, rows), list(rows)))


def test_a_round_code_in_several_columns_is_missing():
    found = load(TABLE.assign(size=with_code(-200), heat=with_code(-200, [5, 6], np.arange(20) - 2)))
    assert found.inputs.isna().sum().to_dict() == {"size": 2, "kind": 0, "day": 0, "heat": 2}


@pytest.mark.parametrize("code", [-500, 9999, 999.9])
def test_a_doubtful_code_is_left_to_the_user(code):
    table = TABLE.assign(size=with_code(code))
    with pytest.raises(InputError, match=f"add --missing {code}. If it is real, add --missing none"):
        load(table)
    assert_array_equal(load(table, missing=str(code)).inputs["size"], with_code(np.nan))
    assert_array_equal(load(table, missing="none").inputs["size"], table["size"])


@pytest.mark.parametrize(
    "values",
    [
        with_code(-99, values=np.linspace(-90, 400, 20)),
        with_code(-200, values=np.linspace(-150, 900, 20)),
        with_code(99.99, values=np.linspace(5, 80, 20)),
        with_code(999, values=np.geomspace(10, 700, 20)),
        [-100, 0, 100, 0] * 5,
        [-1, 0, 1, 1] * 5,
    ],
)
def test_real_values_are_not_taken_for_codes(values):
    assert_allclose(load(TABLE.assign(size=values)).inputs["size"], values)


def test_the_user_names_missing_words_for_any_kind_of_column():
    table = TABLE.assign(size=["<45", *range(50, 69)], kind=["unknown", "pear"] * 10)
    found = load(table, missing=["<45", "Unknown"])
    assert_array_equal(found.inputs["size"], [np.nan, *range(50, 69)])
    assert set(found.inputs["kind"]) == {"", "pear"}


def test_new_rows_are_read_with_the_training_table_s_marks():
    schema = load("km;litres;price\n116.168;2,5;1\n83.887;2,0;2\n199.345;2,1;4\n").schema
    assert schema.read(cells(km=["120.000"], litres=["2"])).iloc[0].tolist() == [120_000, 2]
    assert schema.read(cells(km=["120,000"], litres=["2.5"])).iloc[0].tolist() == [120_000, 2.5]
    with pytest.raises(InputError, match=r"'2.125'.*--decimal"):
        schema.read(cells(km=["120000"], litres=["2.125"]))


def test_new_rows_are_read_with_the_training_table_s_order_of_dates():
    schema = load(VARIANTS["month first"], features="day").schema
    assert schema.read(cells(day=["02/01/70"]))["day"].tolist() == [31]
    day_first = schema.adapted(cells(day=["13/01/1970"]))
    assert day_first.read(cells(day=["02/01/1970"]))["day"].tolist() == [1]


def test_only_ids_are_left_out_as_ids():
    rng = np.random.default_rng(0)
    table = TABLE.assign(Index=rng.permutation(200)[:20], pipe_ID=rng.random(20), store_id=[1, 2] * 10, row=range(20))
    assert load(table).schema.names("id") == ["id", "row"]


def test_awkward_names_and_accents_are_like_any_others():
    city = ["Zürich", unicodedata.normalize("NFD", "Zürich"), "b", "b"] * 5
    found = load(pd.DataFrame({"self": range(20), "city": city, "city=b": TABLE["size"], "price": TABLE["price"]}))
    assert found.kinds == {"self": "number", "city": "text", "city=b": "number"}
    assert set(found.inputs["city"]) == {"Zürich", "b"}


def test_codes_that_differ_in_letter_case_stay_apart():
    assert load(TABLE.assign(kind=["AA", "Aa", "aa", "aa"] * 5), target="kind").classes == ["AA", "Aa", "aa"]


def test_known_errors_get_a_hint_and_leave_the_inputs():
    table = TABLE.assign(price_err=np.linspace(0.1, 0.3, 20))
    assert "--noise price_err" in " ".join(load(table).notes)
    found = load(table, noise="price_err")
    assert_allclose(found.noise, table["price_err"])
    assert list(found.inputs) == ["size", "kind", "day"]


def test_a_workbook_s_cells_keep_their_types_beside_text():
    clocks = [dt.time(hour) for hour in range(20)]
    prices = [f"{price:.3f}".replace(".", ",") for price in TABLE["price"]]
    pd.DataFrame({"size": TABLE["size"], "clock": clocks, "price": prices}).to_excel("t.xlsx")
    found = dataset.load(TableOptions.checked({"data": "t.xlsx", "target": "price"}))
    assert_allclose(found.inputs, np.column_stack([TABLE["size"], np.arange(20) / 24]))
    assert_array_equal(found.y, TABLE["price"])


def test_the_schema_prints_as_a_table():
    table = TABLE.assign(size=[f"{size:g} kg" for size in with_code(-999)], same=1)
    assert str(load(table).schema).splitlines() == [
        "column  role      type      spelling",
        "id      id",
        "size    input     number    in kg, -999 is missing",
        "kind    input     category",
        "day     input     date      counted in days",
        "price   target    number    -999 is missing",
        "same    constant  number    -999 is missing",
    ]


def test_options_keep_the_order_that_results_are_labelled_in():
    given = {"folds": 3, "dates": "dmy", "kernel": "se", "target": "y", "data": "iris"}
    assert list(CompareOptions.checked(given).identity(False)) == ["data", "target", "kernel", "dates", "folds"]


def test_a_comma_after_a_year_is_no_decimal_mark():
    found = load(TABLE.assign(day=["1990, July", "1991, March"] * 10, size=range(20), price=range(20)))
    assert found.schema.decimal is None
    assert found.inputs["day"].iloc[0] == (dt.date(1990, 7, 1) - dt.date(1970, 1, 1)).days


@pytest.mark.parametrize("options", [{}, {"missing": "-200"}])
def test_semicolons_decimal_commas_dotted_times_and_codes_combine(options):
    heat = with_code(-200, [5, 6], np.arange(20) - 2.5)
    clocks = [f"{hour:02}.00.00" for hour in range(20)]
    table = pd.DataFrame({"Date": ["13/03/2004"] * 9 + ["14/03/2004"] * 11, "Time": clocks, "T": heat})
    text = table.assign(price=with_code(-200)).to_csv(index=False, sep=";", decimal=",", lineterminator=";;\n")
    found = load(text, **options)
    known = with_code(-200) > 0
    expected = np.column_stack([[12490] * 9 + [12491] * 11, np.arange(20) / 24, np.where(heat == -200, np.nan, heat)])
    assert_allclose(found.inputs, expected[known])
    assert_array_equal(found.y, with_code(-200)[known])


def test_growth_by_doubling_has_no_total():
    assert len(load(pd.DataFrame({"x": range(1, 21), "price": 2.0 ** np.arange(20)})).y) == 20
