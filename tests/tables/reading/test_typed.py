"""Workbooks, Parquet files and DataFrames keep their types."""

import datetime
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from pandas.testing import assert_frame_equal

from gpbench import InputError
from gpbench.tables.reading import Layout, open_table

TABLE = pd.DataFrame({"city": ["Zürich", "007", "Bern"] * 2, "rooms": range(6), "price": [0.1 + 0.2 / 3, 2.5] * 3})
TABLE = TABLE.round(12)
ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, wanted=("price",), **layout):
    return open_table(name, Layout(**layout), wanted).whole().reset_index(drop=True)


def save_workbook(sheets, hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save("t.xlsx")


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_a_table_is_found_anywhere_on_its_sheet(name):
    TABLE.to_excel(name, index=False, startrow=2, startcol=1)
    assert_frame_equal(read(name), TABLE)
    assert open_table(name, Layout()).whole().index[0] == 4


def test_an_old_excel_file_is_read():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for number, row in enumerate(ROWS):
        for position, cell in enumerate(row):
            sheet.write(number, position, cell)
    book.save("t.xls")
    assert_frame_equal(read("t.xls"), TABLE)


@pytest.mark.parametrize("wanted", [["price"], []])
def test_the_visible_sheet_with_the_data_is_read(wanted):
    dictionary = [["column", "meaning"], *([name, "words"] for name in [*TABLE, *"abcdefgh"])]
    data = [["Prices"], [], *ROWS, [], ["Source: made up"]]
    save_workbook({"Old": ROWS + ROWS[1:] * 3, "Empty": [], "About": dictionary, "Data": data}, hidden=["Old"])
    assert_frame_equal(read("t.xlsx", wanted), TABLE)
    assert len(read("t.xlsx", wanted, sheet="old")) == 24
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read("t.xlsx", sheet="Date")


def test_cells_keep_their_types():
    cells = [datetime.datetime(2021, 3, 5, 10, 30), datetime.time(10, 30), datetime.timedelta(hours=30), True, 1.5]
    save_workbook({"Data": [["when", "clock", "took", "flag", "price"], cells, [*cells[:4], "1,5"]]})
    assert read("t.xlsx").to_numpy().tolist() == [cells, [*cells[:4], "1,5"]]


def test_a_sheet_can_lack_a_header():
    save_workbook({"Data": ROWS[1:]})
    with pytest.raises(InputError, match="--no-header"):
        read("t.xlsx", ["3"])
    assert_frame_equal(read("t.xlsx", ["3"], header=False), TABLE.set_axis(["1", "2", "3"], axis=1))


def test_a_formula_without_a_result_is_named():
    save_workbook({"Data": [*ROWS, ["Bern", 2, "=B8*2"]]})
    with pytest.raises(InputError, match=r"formulas .* cell C8"):
        read("t.xlsx")


def test_a_formula_s_result_is_read_unless_it_is_a_writer_s_placeholder():
    def save(result):
        with xlsxwriter.Workbook("t.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["rooms", 2])
            sheet.write("B1", "price")
            sheet.write_formula("B2", "=A2*2", None, result)

    save(4)
    assert read("t.xlsx")["price"].tolist() == [4]
    save(0)
    with pytest.raises(InputError, match="formulas"):
        read("t.xlsx")


@pytest.mark.parametrize("start", [b"x,price\n", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"])
def test_a_damaged_file_is_named(start):
    Path("t.xlsx").write_bytes(start + b"1,2\n" * 9)
    with pytest.raises(InputError, match="not a readable"):
        read("t.xlsx")


def test_parquet_keeps_its_types_and_its_named_index():
    pytest.importorskip("pyarrow")
    table = TABLE.assign(day=pd.date_range("2021-03-05", periods=6, tz="UTC"))
    table.set_index("day").to_parquet("t.parquet")
    assert_frame_equal(read("t.parquet"), table)


def test_parquet_without_pyarrow_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    Path("t.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"gpbench\[parquet\]"):
        read("t.parquet")


def test_a_data_frame_keeps_its_types_and_is_left_alone():
    frame = TABLE.astype({"city": "category"}).set_axis([0, "rooms", "price"], axis=1)
    assert_frame_equal(read(frame), frame.rename(columns=str))
    assert frame.columns[0] == 0


def test_an_embedded_data_set_declares_its_target():
    assert open_table("Concrete", Layout()).targets == ["compressive_strength"]
