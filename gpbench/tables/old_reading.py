"""CSV, TSV and xlsx files as blocks of text cells, indexed by the row numbers that a spreadsheet would show."""

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpbench.errors import InputError, unknown
from gpbench.tables.cells import StoredNumber

MOST_BYTES, MOST_ROWS, MOST_COLUMNS = 500 * 10**6, 2_000_000, 1000
BLOCK_ROWS, SAMPLE_ROWS, HEADER_WITHIN = 20_000, 200, 30
Rows = Iterator[tuple[int, list[str]]]


def key(name: str) -> str:
    """Names match whatever their letter case or spacing."""
    return " ".join(name.casefold().replace("_", " ").split())


def find_column(name: str, names: Iterable[str]) -> str:
    names = list(names)
    matches = [name] if name in names else [each for each in names if key(each) == key(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be any of the columns {matches}. Spell it exactly.")
    if not matches:
        raise unknown("column", name, names)
    return matches[0]


@dataclass
class Source:
    blocks: Iterator[pd.DataFrame]
    separator: str = ","
    typed: bool = False  # numbers came as numbers, so they have decimal points
    notes: list[str] = field(default_factory=list)

    def whole(self) -> pd.DataFrame:
        parts, rows = [], 0
        for block in self.blocks:
            parts.append(block)
            if (rows := rows + len(block)) > MOST_ROWS:
                raise InputError(f"The table has over {MOST_ROWS:,} rows, the limit. Use a sample of it.")
        return pd.concat(parts)


def from_frame(frame: pd.DataFrame) -> Source:
    cells = frame.astype(object).where(frame.notna(), "").map(str).rename(columns=str)
    return Source(iter([cells.set_axis(range(2, len(frame) + 2))]), typed=True)


class _Header(NamedTuple):
    fit: tuple[int, float, int]  # wanted names found, share of rows as wide as it, and its width
    position: int


def _find_header(sample: list[list[str]], wanted: Sequence[str]) -> _Header:
    """The row that names most of the wanted columns, or else the first that is about as full as the table."""
    wanted, filled = [key(name) for name in wanted], [sum(bool(cell.strip()) for cell in row) for row in sample]
    found = [len({key(cell) for cell in row} & set(wanted)) for row in sample[:HEADER_WITHIN]]
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    position = max(range(len(found)), key=lambda i: (found[i], filled[i] >= max(usual - 1, min(usual, 2))))
    width, below = len(sample[position]), [len(row) for row in sample[position:] if row]
    even = below.count(width) / max(len(below), 1) if width > 1 or found[position] else 0
    return _Header((found[position], round(even, 1), width), position)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except csv.Error as error:
        raise InputError(f"{path.name} is not a readable table: {error}. Check its quotation marks.") from error


def _text_rows(path: Path, wanted: Sequence[str]) -> tuple[Rows, str]:
    def rows() -> Iterator[Any]:
        with _explained(path), path.open(encoding="utf-8-sig", newline="") as file:
            head = list(islice(iter(lambda: file.readline(10**6), ""), SAMPLE_ROWS))
            if "\0" in "".join(head):
                raise InputError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx.")
            samples = {mark: list(csv.reader(head, delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"}
            if not all(any(cell.strip() for row in sample for cell in row) for sample in samples.values()):
                raise InputError(f"{path.name} is empty.")
            yield (separator := max(samples, key=lambda mark: _find_header(samples[mark], wanted).fit))
            yield from enumerate(
                csv.reader(chain(head, file), delimiter=separator, skipinitialspace=True, strict=True), 1
            )

    return (found := rows()), next(found)


def _sheet_rows(path: Path, wanted: Sequence[str], notes: list[str]) -> Rows:
    import openpyxl

    def text(value: Any) -> str:
        return StoredNumber(value) if isinstance(value, float) else "" if value is None else str(value)

    def cells(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # some writers record a wrong size
        return (list(map(text, row)) for row in sheet.iter_rows(values_only=True))

    def fit(sheet: Any) -> int:
        sample = list(islice(cells(sheet), HEADER_WITHIN))
        return _find_header(sample, wanted).fit[0] if any(map(any, sample)) else -1

    with _explained(path), path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which aren't read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                sheet = max(book.worksheets, key=fit)
            if len(book.worksheets) > 1:
                notes.append(f"Read the sheet {sheet.title!r}, of {len(book.worksheets)}.")
            yield from enumerate(cells(sheet), 1)
        except Exception as error:
            raise InputError(f"{path.name} is not a readable xlsx workbook. Save it again as xlsx or CSV.") from error


def open_table(path: Path, wanted: Sequence[str], limited: bool = True) -> Source:
    """`wanted` are column names that should be there, by which the header is told from a title above it."""
    with _explained(path):
        if limited and path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path.name} is over {MOST_BYTES // 10**6} MB, the limit. Use a sample of it.")
    notes: list[str] = []
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows, separator = (_sheet_rows(path, wanted, notes), "") if workbook else _text_rows(path, wanted)
    head = list(islice(rows, SAMPLE_ROWS))
    if not any(cell.strip() for _, row in head for cell in row):
        raise InputError(f"{path.name} is empty.")
    position = _find_header([row for _, row in head], wanted).position
    header = [" ".join(cell.split()) for cell in head[position][1]]
    while not header[-1]:
        header.pop()
    names = [name or f"unnamed {i}" for i, name in enumerate(header, 1)]
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path.name} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}.")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}. Give each its own name, in a header row.")
    if above := sum(any(cell.strip() for cell in row) for _, row in head[:position]):
        notes.append(f"Took row {position + 1} as the header, and skipped {above} above it.")
    return Source(_blocks(chain(head[position + 1 :], rows), names, notes), separator, notes=notes)


def _blocks(rows: Rows, names: list[str], notes: list[str]) -> Iterator[pd.DataFrame]:
    width, blank, any_rows = len(names), 0, False
    while part := list(islice(rows, BLOCK_ROWS)):
        kept = {number: row for number, row in part if "".join(row).strip()}
        blank += len(part) - len(kept)
        for number, row in kept.items():
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"Row {number} has more cells than the header's {width}. Check its separators, "
                        "and that the header names every column, row names included."
                    )
                kept[number] = (row + [""] * width)[:width]
        if kept:
            any_rows = True
            yield pd.DataFrame(list(kept.values()), index=list(kept), columns=names, dtype=object)
    if not any_rows:
        raise InputError("The table has a header but no rows.")
    if blank:
        notes.append(f"Skipped {blank:,} blank rows.")
