"""A text file as people really save it gives the clean cells, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from gpbench import InputError
from gpbench.tables.reading import Layout, limits, open_table

NAMES = ["day", "city", "area", "price"]
CITIES = ["Zürich", "Málaga", "Le Mans"]
ROWS = [[f"2021-03-{day:02}", CITIES[day % 3], f"{day * 7 % 30}.25", f"{100 + day}.5"] for day in range(1, 13)]
NO_HEADER = Layout(header=False)


def joined(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def aligned(rows):
    return "".join("".join((f'"{cell}"' if " " in cell else cell).rjust(12) for cell in row) + "\n" for row in rows)


CLEAN = joined([NAMES, *ROWS])
COMMENTS = '# A 5" gauge, read daily; see price list\n#\n' * 400
PROSE = "Report of the 3 towns on what was sold there\n" * 70


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(content, layout=Layout(), wanted=("price",), name="t.csv", **options):  # noqa: B008
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return open_table(name, layout, wanted, **options)


def cells(table):
    whole = table.whole()
    return [list(whole.columns), *whole.to_numpy().tolist()]


FORMS = {
    "semicolons": joined([NAMES, *ROWS], ";"),
    "tabs": joined([NAMES, *ROWS], "\t"),
    "bars": joined([NAMES, *ROWS], "|"),
    "comma and space": joined([NAMES, *ROWS], ", "),
    "aligned": aligned([NAMES, *ROWS]),
    "aligned and ruled": aligned([NAMES, ["-----"] * 4, *ROWS]),
    "aligned with a footnote": aligned([NAMES, *ROWS]) + "\nAll of these were made up\n",
    "aligned under prose": PROSE + aligned([NAMES, *ROWS]),
    "single quotes": aligned([NAMES, *ROWS]).replace('"', "'"),
    "padded with tabs": joined([NAMES, *ROWS], "\t").replace("Zürich", "Zürich\t").replace("Le Mans", '"Le Mans"'),
    "header again": joined([NAMES, *ROWS[:5], NAMES, *ROWS[5:]]),
    "marked header": "#" + CLEAN,
    "dashes for units": joined([NAMES, ["", "", "-", "$"], *ROWS]),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "Excel's hint": "sep=;\n" + joined([NAMES, *ROWS], ";"),
    "title": "Prices, 2021\n\n" + CLEAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "prose": PROSE + CLEAN,
    "settings": "Station,12\nHeight,45.5\n\n" + CLEAN,
    "comments": COMMENTS + CLEAN,
    "comments between": CLEAN.replace("\n2021-03-05", '\n# moved, by 5"\n2021-03-05'),
    "units": joined([NAMES, ["", "", "m²", "EUR"], *ROWS]),
    "footnotes": CLEAN + "\nSource: a survey, 2021\n* provisional\nMade up for a test,,,\nEND\n",
    "empty columns and rows": CLEAN.replace("\n", ",,\n") + ",,,,,\n" * 30,
}


@pytest.mark.parametrize("wanted", [["PRICE"], []])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_cells(form, wanted):
    assert cells(opened(FORMS[form], wanted=wanted)) == [NAMES, *ROWS]


@pytest.mark.parametrize("write", [joined, aligned])
def test_the_header_can_be_a_comment(write):
    assert cells(opened(COMMENTS + "# " + write([NAMES]) + "#\n" + write(ROWS))) == [NAMES, *ROWS]


@pytest.mark.parametrize("first", ["#", "# of day", "% done"])
def test_a_cell_can_start_like_a_comment(first):
    rows = [[first, "price"], ["#1", "2.5"], ["#FF0000", "3.5"], ["#N/A", "4.5"]]
    assert cells(opened(joined(rows))) == rows


@pytest.mark.parametrize("wanted", [["4"], ["price"], ["101.5"], []])
@pytest.mark.parametrize("content", [joined(ROWS), aligned(ROWS), COMMENTS + joined(ROWS, ";")], ids=range(3))
def test_a_missing_header_is_suggested_and_obeyed(content, wanted):
    with pytest.raises(InputError, match="--no-header"):
        opened(content, wanted=wanted)
    assert cells(opened(content, NO_HEADER, wanted)) == [["1", "2", "3", "4"], *ROWS]


def test_a_missing_header_is_seen_among_categories():
    with pytest.raises(InputError, match="--no-header"):
        opened("p,x,s\ne,b,y\n" * 6, wanted=["1"])


@pytest.mark.parametrize("names", [["land", "2019", "2020"], ["0", "1", "2"], ["price", "400.5", "401.5"]])
def test_numbers_in_order_can_be_names(names):
    rows = [names, *(row[1:] for row in ROWS)]
    assert cells(opened(joined(rows))) == rows


def test_a_tab_before_a_quoted_name_is_one_more_blank():
    content = '18.0   8   ?      3504.\t"ford torino"\n15.0   6   165.0  3693.\t"plymouth \'cuda 340"\n' * 3
    assert cells(opened(content, NO_HEADER))[1:3] == [
        ["18.0", "8", "?", "3504.", "ford torino"],
        ["15.0", "6", "165.0", "3693.", "plymouth 'cuda 340"],
    ]


@pytest.mark.parametrize("separator", [";", "\t", " "])
def test_decimal_commas_are_not_separators(separator):
    rows = [["1,5", "2,25"], ["3,5", "4,75"], ["5,5", "6,25"]]
    assert cells(opened(joined(rows, separator), NO_HEADER))[1:] == rows


@pytest.mark.parametrize("column", [["price", "1,5", "2,5"], ["list price", "1", "2"], ["car", "ford a", "ford t"]])
def test_one_column_stays_one(column):
    assert cells(opened("\n".join(column), wanted=column[:1])) == [[cell] for cell in column]


@pytest.mark.parametrize("write", [joined, aligned])
def test_row_names_from_r_are_ids(write):
    rows = [[str(number), *row] for number, row in enumerate(ROWS, 1)]
    table = opened(write([NAMES, *rows]))
    assert table.ids == ["row names"]
    assert cells(table) == [["row names", *NAMES], *rows]


def test_names_are_composed_and_unique():
    table = opened("Zu\u0308rich,a,a,,price\n1,2,3,4,5\n")
    assert cells(table)[0] == ["Zürich", "a (1)", "a (2)", "unnamed 4", "price"]


@pytest.mark.parametrize("last", [["Rio de Janeiro", "", ""], ["Alien: Romulus", "a", "x"], ["price", "", "y"]])
def test_an_unusual_name_is_not_a_footnote(last):
    rows = [["name", "kind", "price"], *[["Bern", "a", "x"], ["Oslo", "b", "y"]] * 4, last]
    assert cells(opened(joined(rows))) == rows


def test_a_target_that_is_also_a_cell_does_not_move_the_header():
    rows = [["x", "kind"], ["1", "a"], ["2", "b"], ["", "b"], ["3", "a"]]
    assert cells(opened(joined(rows), wanted=["b"])) == rows
    with pytest.raises(InputError, match="--no-header"):
        opened("5.1,3.5,setosa\n4.9,3.0,setosa\n4.7,3.2,virginica\n", wanted=["setosa"])


@pytest.mark.parametrize("wanted", [["price"], []])
@pytest.mark.parametrize("separator", ["\t", ";", ", "])
@pytest.mark.parametrize("cell", ["Flat 3", "5 kg", "3 Jan 2019", "020 7946 0958", ""])
def test_blanks_inside_cells_are_not_separators(cell, separator, wanted):
    rows = [["a", "b", "c", "price"], *([str(number), cell, "2.5", "7"] for number in range(5))]
    assert cells(opened(joined(rows, separator), wanted=wanted)) == rows


def test_rows_are_numbered_as_in_a_spreadsheet():
    table = opened('Title\n\nnote,price\n"two\nlines",1\n\nplain,2\n')
    assert table.whole()["note"].to_dict() == {4: "two\nlines", 6: "plain"}


@pytest.mark.parametrize("block_rows", [1, 100])
def test_blank_rows_can_be_kept_in_line(block_rows, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", block_rows)
    table = opened("city,price\na,1\n,\n\nLe Mans,\nb,2\n,\n\nSource: none\n\n", keep_blank_rows=True, as_text=True)
    assert cells(table)[1:] == [["a", "1"], ["", ""], ["", ""], ["Le Mans", ""], ["b", "2"], ["", ""]]


def test_an_accent_far_down_decides_the_encoding():
    content = "city,price\n" + "x" * 500 + ",1\n"
    content += ("x" * 500 + ",1\n") * 300 + "Zürich,2\n"
    assert cells(opened(content.encode("cp1252")))[-1] == ["Zürich", "2"]


@pytest.mark.parametrize(("city", "encoding"), [("Łódź", "cp1250"), ("東京", "shift_jis"), ("Köln", "utf-16-le")])
def test_any_encoding_can_be_named(city, encoding):
    assert cells(opened(f"city,price\n{city},1\n".encode(encoding), Layout(encoding=encoding)))[1] == [city, "1"]


def test_a_zip_of_one_file_is_read():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert cells(open_table("t.zip", Layout())) == [NAMES, *ROWS]


@pytest.mark.parametrize("form", ["tabs", "gzip", "UTF-16"])
def test_standard_input_is_read(form, monkeypatch):
    content = FORMS[form]
    stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert cells(open_table("-", Layout())) == [NAMES, *ROWS]


@pytest.mark.parametrize(
    ("content", "layout", "words"),
    [
        ("", Layout(), "is empty"),
        ("x,price\n", Layout(), "no rows"),
        (CLEAN.replace("area", "price"), Layout(), "2 columns are named 'price'"),
        (CLEAN + "1,2,3,4,5,6\n", Layout(), "Row 14 has more cells"),
        (CLEAN.replace("Málaga", '"Málaga', 1), Layout(), "quotation marks"),
        (aligned([NAMES, *ROWS, ["2021-04-01", "Bern", "5.5"]]), Layout(), "Row 14 has only 3 of 4"),
        ("% note\n@RELATION t\n@data\n1,2\n", Layout(), "ARFF"),
        ('[{"price": 1}]', Layout(), "JSON"),
        (CLEAN.encode("utf-16-le"), Layout(), "--encoding"),
        (CLEAN.encode("cp1252"), Layout(encoding="utf-8"), "not all utf-8"),
        (CLEAN, Layout(encoding="klingon"), "Unknown encoding"),
        (CLEAN, Layout(sheet="Data"), "--sheet doesn't apply"),
        (gzip.compress(CLEAN.encode())[:60], Layout(), "Cannot unpack"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_fault_is_named(content, layout, words):
    with pytest.raises(InputError, match=words):
        opened(content, layout).whole()


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_ROWS", "MOST_COLUMNS"])
def test_limits_are_enforced(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match="limit"):
        opened(CLEAN).whole()


def test_the_limit_is_on_the_unpacked_size(monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 2000)
    with pytest.raises(InputError, match="limit"):
        opened(gzip.compress(CLEAN.encode() * 100))


def long_rows(count=900):
    return [[str(row), CITIES[row % 3], f"00{row % 7}", f"{row}.25"] for row in range(count)]


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), (" ", ".")])
def test_a_long_file_s_plain_numbers_are_converted(separator, decimal, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 100)
    rows = [[cell.replace(".", decimal) for cell in row] for row in long_rows()]
    rows[500][3] = "NA"
    rows = [["n", "city", "code", "price"], *rows]
    table = opened(aligned(rows) if separator == " " else joined(rows, separator))
    expected = pd.DataFrame(long_rows(), columns=rows[0], index=range(2, 902), dtype=object)
    expected = expected.astype({"n": "int64", "price": float})
    expected.loc[502, "price"] = np.nan
    assert_frame_equal(table.whole(), expected)
    assert table.decimal == decimal


@pytest.mark.parametrize("cell", ["007", "120.000", "1.250", "12345678901234567", "inf", "True", "<45"])
@pytest.mark.parametrize("row", [450, 899])
def test_a_long_file_keeps_as_written_what_is_not_a_plain_number(cell, row, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 100)
    rows = [[str(number), "5"] for number in range(900)]
    rows[row][0] = cell
    assert opened(joined([["km", "price"], *rows], ";")).whole().loc[row + 2, "km"] == cell


ODD_LINES = ["", ",,,", "# a, b, c, d", "Source: me", '1,"a\nb",2,3.5', '1,"a,b",2,3.5', "7,x", "7,x,1,2.5,,", "  "]
ODD_LINES.append("n,city,code,price")


@settings(max_examples=25, deadline=None)
@given(st.dictionaries(st.integers(0, 599), st.sampled_from(ODD_LINES), max_size=5), st.booleans())
def test_the_bulk_parser_agrees_with_reading_row_by_row(odd, keep_blank_rows):
    lines = [odd.get(number, ",".join(row)) for number, row in enumerate(long_rows(600))]
    content = "n,city,code,price\n" + "\n".join(lines)
    expected = opened(content, keep_blank_rows=keep_blank_rows).whole()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_ROWS", 50)
        assert_frame_equal(opened(content, keep_blank_rows=keep_blank_rows, as_text=True).whole(), expected)


def test_blocks_stream_in_flat_memory(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_ROWS", 500)
    peaks = []
    for count in (3000, 30_000):
        Path("t.csv").write_text(joined([NAMES, *long_rows(count)]), encoding="utf-8")
        tracemalloc.start()
        assert sum(map(len, open_table("t.csv", Layout(), limited=False).blocks)) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
