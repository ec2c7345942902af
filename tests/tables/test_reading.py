"""A table as people really save it gives the clean table, or a message that names the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from gpbench import InputError
from gpbench.tables import dataset
from gpbench.tables import old_reading as reading
from gpbench.tables.cells import Spelling
from gpbench.tables.options import TableOptions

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


def load(content, name="t.csv", **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return dataset.load(TableOptions.checked({"data": name, "target": "price"} | options))


def spelt(form, **options):
    return TABLE.assign(size=TABLE["size"].map(form)).to_csv(index=False, **options)


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


VARIANTS = {
    "semicolons": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Prices, 2021\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n105", "\n\n,,,,\n105") + "\n\n",
    "index": TABLE.to_csv(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "day first": TABLE.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": TABLE.to_csv(index=False, date_format="%m/%d/%y"),
    "month named": TABLE.to_csv(index=False, date_format="%d %b %Y"),
    "letter case": CLEAN.replace("apple", "APPLE", 3),
    "percent": spelt(lambda x: f"{100 * x}%"),
    "currency": spelt("${:,.2f}".format),
    "brackets": spelt(lambda x: f"({-x})" if x < 0 else x),
    "trailing minus": spelt(lambda x: f"{-x}-" if x < 0 else x),
}


@pytest.mark.parametrize("variant", [*VARIANTS, "xlsx"])
def test_a_variant_gives_the_clean_table(variant):
    if variant == "xlsx":
        with pd.ExcelWriter("made.xlsx") as book:
            pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="about", index=False)
            TABLE.to_excel(book, sheet_name="data", index=False, startrow=2)
        found = load(Path("made.xlsx").read_bytes(), "t.XLSX", target="PRICE")
    else:
        found = load(VARIANTS[variant], target="Price")
    days = 18691.0 + np.arange(20)
    expected = TABLE[["size", "kind"]].assign(day=days)
    assert_frame_equal(found.inputs.reset_index(drop=True), expected, check_dtype=False)
    assert_array_equal(found.y, TABLE["price"])
    assert "id" in found.ids


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (CLEAN.replace("3000.75,", "lots,").replace("-lots", "-3000.75"), {}, "row 10 has 'lots'"),
        (CLEAN.replace(",19.5", ",inf"), {}, "row 21 has 'inf'"),
        (CLEAN, {"target": "prize"}, "Did you mean 'price'"),
        (CLEAN, {"target": "kind", "task": "regression"}, "regression needs numbers"),
        (CLEAN, {"features": ["price"]}, "can't also be a feature"),
        (CLEAN.replace("kind", "size"), {}, "2 columns are named 'size'"),
        (CLEAN + "1,2,3,4,5,6\n", {}, "Row 22 has more cells"),
        (CLEAN + "Total,,,,200\n", {}, "row of totals"),
        (CLEAN.replace('red"', "red", 1), {}, "quotation marks"),
        (CLEAN + ",,,,200\n", {}, "Row 22 looks like a row of totals"),
        ("x,price\n" + "06/15/50,2\n06/15/90,3\n" * 6, {}, "four-digit years"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        ("", {}, "is empty"),
        ("x,price\n", {}, "no rows"),
        ("x,price\n1,2\n2,3\n", {}, "At least 10"),
        ("x,price\n" + "1,2\n2,2\n" * 6, {}, "same in every row"),
        ("x;price\n" + "1,234;2\n5,678;3\n" * 6, {}, "--decimal"),
        ("x,price\n" + "01/02/2020,2\n03/04/2020,3\n" * 6, {}, "--dates"),
    ],
)
def test_a_fault_is_named(content, options, words):
    with pytest.raises(InputError, match=words):
        load(content, **options)


def test_an_option_settles_what_is_ambiguous():
    assert load("x;price\n" + "1,234;2\n5,678;3\n" * 6, decimal=",").inputs["x"].iloc[0] == 1.234
    assert load("x,price\n" + "01/02/1970,2\n03/04/1970,3\n" * 6, dates="dmy").inputs["x"].iloc[0] == 31


def test_codes_that_differ_in_letter_case_stay_apart():
    found = load(TABLE.assign(kind=["AA", "Aa", "aa", "aa"] * 5).to_csv(index=False))
    assert set(found.inputs["kind"]) == {"AA", "Aa", "aa"}
    assert load(Path("t.csv").read_text(), target="kind").classes == ["AA", "Aa", "aa"]


def test_a_workbook_can_mix_real_numbers_with_text_in_decimal_commas():
    TABLE.assign(price=[f"{price:.3f}".replace(".", ",") for price in TABLE["price"]]).to_excel("made.xlsx")
    found = load(Path("made.xlsx").read_bytes(), "t.xlsx")
    assert_array_equal([found.y, found.inputs["size"]], [TABLE["price"], TABLE["size"]])


def test_a_damaged_workbook_is_named():
    with pytest.raises(InputError, match="not a readable xlsx"):
        load(CLEAN, "t.xlsx")


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_ROWS", "MOST_COLUMNS"])
def test_limits_are_enforced(limit, monkeypatch):
    monkeypatch.setattr(reading, limit, 4)
    with pytest.raises(InputError, match="limit"):
        load(CLEAN)


def test_everything_that_is_done_to_a_column_is_said():
    messy = TABLE.assign(same=1, gaps=[None, *range(19)], flag=[True, False] * 10, price=[*range(19), None])
    found = load(messy.to_csv(index=False))
    assert found.kinds == {"size": "number", "kind": "text", "day": "date", "gaps": "number", "flag": "text"}
    for word in ("'id'", "'same'", "'gaps'", "'flag'", "'day'", "'kind'", "row 21"):
        assert word in " ".join(found.notes)


@given(st.lists(st.floats(-1e12, 1e12), min_size=1), st.sampled_from(["{!r}", "{:,.3f}", "{:.6e}"]), st.booleans())
def test_numbers_survive_any_usual_spelling(values, form, commas):
    texts = [form.format(value).translate(str.maketrans(".,", ",.") if commas else {}) for value in values]
    found = Spelling("," if commas else ".").values(pd.Series(texts, dtype=object), "number")
    assert_allclose(found, values, rtol=1e-6, atol=1e-3)
