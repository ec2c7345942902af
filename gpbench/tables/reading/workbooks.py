"""Workbooks (xlsx, xlsb, xls and ods), through python-calamine."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from gpbench.errors import InputError, unknown
from gpbench.tables.reading import limits
from gpbench.tables.reading.names import key
from gpbench.tables.reading.raw import RawTable
from gpbench.tables.reading.rows import Request, Sieve
from gpbench.tables.reading.shape import FIGURES, Body, Row, find_header

SAMPLE_ROWS = 1000


def read_workbook(file: IO[bytes], name: str, request: Request) -> RawTable:
    """The table on the sheet that was asked for, or else on the visible sheet that holds the data."""
    notes: list[str] = []
    try:
        if request.limited and zipfile.is_zipfile(file):
            limits.check_bytes(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        sheet = _sheet(book, name, request)
        formulas = _uncomputed_formulas(file, sheet.name)
    except PasswordError:
        raise InputError(f"{name} is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(f"{name} is not a readable workbook. Save it again as xlsx or CSV.") from error
    if formulas:
        raise InputError(
            f"{name} has formulas that were never computed, the first in cell {formulas[0]} of {sheet.name!r}. "
            "Open it in a spreadsheet program, recalculate and save it."
        )
    if len(book.sheet_names) > 1 and not request.layout.sheet:
        notes.append(f"Read the sheet {sheet.name!r}, of {len(book.sheet_names)} (--sheet overrides).")
    sample = _sample(sheet)
    if not any(row.filled for row in sample):
        raise InputError(f"The sheet {sheet.name!r} of {name} is empty.")
    sieve = Sieve(sample, Body(sample, aligned=False), request, notes)
    return RawTable(sieve.finished(_blocks(sheet, sieve)), notes=notes)


def _sheet(book: CalamineWorkbook, name: str, request: Request) -> CalamineSheet:
    if asked := request.layout.sheet:
        matches = [title for title in book.sheet_names if key(title) == key(asked)]
        if not matches:
            raise unknown("sheet", asked, book.sheet_names)
        return book.get_sheet_by_name(asked if asked in matches else matches[0], load_merged_cells=False)

    def promise(sheet: CalamineSheet) -> tuple[int, bool, int]:
        sample = _sample(sheet)
        if not any(row.filled for row in sample):
            return -1, False, 0
        body = Body(sample, aligned=False)
        has_figures = any(usual in FIGURES for usual in body.looks)
        return find_header(sample, body, request.wanted).found, has_figures, sheet.height

    visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise InputError(f"{name} has no visible sheet. Name one with --sheet.")
    return max((book.get_sheet_by_name(title, load_merged_cells=False) for title in visible), key=promise)


def _rows(sheet: CalamineSheet, most: int | None = None) -> Iterator[Row]:
    top = sheet.start[0] if sheet.start else 0
    for number, cells in enumerate(sheet.to_python(nrows=most), top + 1):
        is_blank = all(cell == "" for cell in cells)
        yield Row(number, [] if is_blank else [_as_shown(cell) for cell in cells])


def _as_shown(cell: object) -> object:
    """A workbook stores 2019 as 2019.0, which would spoil a name or an ID."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return cell


def _sample(sheet: CalamineSheet) -> list[Row]:
    return list(_rows(sheet, SAMPLE_ROWS))


def _blocks(sheet: CalamineSheet, sieve: Sieve) -> Iterator[pd.DataFrame]:
    for block in sieve.blocks(_rows(sheet)):
        yield block.mask(block == "").infer_objects()


def _uncomputed_formulas(file: IO[bytes], title: str) -> list[str]:
    """The cells of an xlsx sheet that have a formula and no result, which calamine reads as empty or as 0."""
    if not zipfile.is_zipfile(file):
        return []
    archive = zipfile.ZipFile(file)
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == title)
        link = next(value for attribute, value in entry.attrib.items() if attribute.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except (KeyError, StopIteration):  # another kind of workbook
        return []
    if not re.search(rb"<(\w+:)?f[ >]", content):
        return []
    results = {}
    for cell in ElementTree.fromstring(content).iterfind(".//{*}c[{*}f]"):
        result = cell.findtext("{*}v")
        results[cell.get("r", "?")] = "text" if cell.get("t") == "str" and result is not None else result
    # Some writers put 0 for every result, and ask for the workbook to be computed when it is opened.
    if set(results.values()) == {"0"} and book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None:
        return list(results)
    return [place for place, result in results.items() if not result]
