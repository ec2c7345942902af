"""Blocks of rows into a CSV file or a workbook, in which users' text stays text."""

import csv
import datetime
import io
import re
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from gpbench.errors import InputError

SHEET = "predictions"
MOST_SHEET_ROWS = 2**20
MOST_SHEET_COLUMNS = 2**14
MOST_CELL_CHARACTERS = 32_767
EXACT_IN_A_SHEET = 10**15
FIRST_SHEET_YEAR = 1900  # which has a leap day there, but had none
LONGEST_HEADER = 2**17  # characters
SIGNED_NUMBER = re.compile(r"[+-][\d.,]+([eE][+-]?\d+)?")
OTHER_FORMATS = {".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".json", ".tsv", ".gz", ".bz2", ".xz", ".zip", ".zst"}
WORKBOOK_OPTIONS = {
    "constant_memory": True,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
}


def is_workbook(path: Path) -> bool:
    """Whether the name asks for a workbook, as opposed to CSV. One that promises any other format is refused."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"Predictions can't be written as {path.suffix}. End --output with .csv or .xlsx.")
    return path.suffix.lower() == ".xlsx"


def _as_text(cell: object) -> object:
    """A spreadsheet runs a CSV cell that starts like a formula, unless a quote comes first. Numbers need none."""
    if not isinstance(cell, str) or SIGNED_NUMBER.fullmatch(cell):
        return cell
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(blocks: Iterable[pd.DataFrame], sink: BinaryIO) -> int:
    """Write the blocks as UTF-8 under one header, and count their rows."""
    rows = 0
    for number, block in enumerate(blocks):
        safe = block.copy()
        for name in block.select_dtypes(exclude=["number", "bool"]):
            safe[name] = block[name].map(_as_text)
        header = [_as_text(name) for name in block.columns] if number == 0 else False
        sink.write(safe.to_csv(index=False, header=header, lineterminator="\n").encode())
        rows += len(block)
    return rows


def write_workbook(blocks: Iterable[pd.DataFrame], sink: BinaryIO) -> int:
    """Write the blocks to one sheet under one header, and count their rows."""
    from xlsxwriter import Workbook  # slow to import

    rows = 0
    with TemporaryDirectory() as scratch, Workbook(sink, WORKBOOK_OPTIONS | {"tmpdir": scratch}) as book:
        sheet = book.add_worksheet(SHEET)
        sheet.add_write_handler(str, type(sheet).write_string)  # never a formula or a link
        sheet.set_column(0, MOST_SHEET_COLUMNS - 1, width=18)  # a date in a narrow column shows as ###
        for block in blocks:
            if rows + len(block) >= MOST_SHEET_ROWS:
                raise InputError(f"A sheet holds {MOST_SHEET_ROWS - 1:,} rows of data. End --output with .csv.")
            if rows == 0:
                sheet.write_row(0, 0, map(_sheet_cell, block.columns))
            for cells in block.itertuples(index=False, name=None):
                rows += 1
                sheet.write_row(rows, 0, map(_sheet_cell, cells))
    return rows


def _sheet_cell(cell: object) -> object:
    """The cell as a sheet can hold it: as text, if it has no type of its own there."""
    if pd.isna(cell) is True or cell == "":
        return None
    if isinstance(cell, int) and abs(cell) < EXACT_IN_A_SHEET:
        return cell
    if isinstance(cell, float) and np.isfinite(cell):
        return cell
    if isinstance(cell, datetime.datetime) and cell.year > FIRST_SHEET_YEAR:
        return cell
    text = str(cell)
    if len(text) > MOST_CELL_CHARACTERS:
        raise InputError(f"A sheet's cell holds {MOST_CELL_CHARACTERS:,} characters. End --output with .csv.")
    return text


def written_header(path: Path) -> list[str]:
    """The column names of a file that is laid out as these functions write one, and otherwise none."""
    try:
        if is_workbook(path):
            with CalamineWorkbook.from_path(path) as book:
                if book.sheet_names != [SHEET]:
                    return []
                lines = book.get_sheet_by_name(SHEET, load_merged_cells=False).to_python(nrows=1)
                return [str(name) for line in lines for name in line]
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            names = next(csv.reader(io.StringIO(file.read(LONGEST_HEADER), newline="")), [])
        return [name.removeprefix("'") for name in names]
    except (CalamineError, csv.Error):
        return []
