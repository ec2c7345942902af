"""Text files: their separator and their rows."""

import codecs
import csv
import io
import re
import statistics
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from typing import IO, Self

import pandas as pd

from gpbench.errors import InputError
from gpbench.tables.reading import limits
from gpbench.tables.reading.bulk import BulkParser
from gpbench.tables.reading.encodings import as_utf8, misencoded
from gpbench.tables.reading.raw import RawTable
from gpbench.tables.reading.rows import Request, Sieve
from gpbench.tables.reading.separators import SEPARATORS, choose_separator
from gpbench.tables.reading.shape import SPREADSHEET_ERRORS, Body, Row

LONGEST_LINE = 10**6
MOST_BLOCK_BYTES = 2**21
SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 2**18
QUOTED = re.compile(r""""[^"]*"|(?<!\S)'([^'"]*)'(?!\S)""")
COMMENT = re.compile(r"\s*(#+|%+(?=\s)|//)")


def read_text(file: IO[bytes], name: str, request: Request, files: ExitStack) -> RawTable:
    """The table in a text file, which is read as its blocks are asked for."""
    notes: list[str] = []
    file = as_utf8(file, name, request.layout.encoding, notes, files)
    lines = _Lines(file, name)
    head = _head(lines)
    _check_is_a_table("".join(head), name)
    separator = _separator(head, request)
    sample = _sample(head, separator)
    sieve = Sieve(sample, Body(sample, aligned=separator == " "), request, notes)

    lines.rewind()
    for _ in islice(_rows(lines, separator, 1, strict=False), sieve.start - 1):
        pass  # prose above the data needn't pair its quotation marks
    line_bytes = statistics.median_high(map(len, head[-SAMPLE_LINES:]))
    block_bytes = min(limits.BLOCK_ROWS * line_bytes, MOST_BLOCK_BYTES)
    if lines.bytes_left() <= block_bytes:
        rows = _rows(lines, separator, sieve.start)
        return RawTable(sieve.finished(sieve.blocks(rows)), separator, notes, ids=sieve.ids)
    bulk = BulkParser(sieve, separator, request.as_text)
    # A table that is read whole gains nothing from small blocks.
    most = 10 * block_bytes if request.limited else block_bytes
    blocks = _bulk_blocks(lines, sieve, bulk, block_bytes // 40 + 1, most)
    return RawTable(sieve.finished(blocks), separator, notes, ids=sieve.ids, decimal=bulk.decimal)


class _Lines:
    """An iterator over a UTF-8 file's lines, which leaves the file at the start of the next."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self.file = file
        self._name = name
        self._size = file.seek(0, io.SEEK_END)
        self.rewind()

    def rewind(self) -> None:
        self.file.seek(0)
        if self.file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            self.file.seek(0)

    def bytes_left(self) -> int:
        return self._size - self.file.tell()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self.file.readline(LONGEST_LINE)
        if not line:
            raise StopIteration
        if len(line) == LONGEST_LINE:
            raise InputError(f"{self._name} has a line of over {LONGEST_LINE:,} bytes, the limit.")
        try:
            return line.decode()
        except UnicodeDecodeError:
            raise misencoded(self._name, "utf-8") from None


def _head(lines: Iterator[str]) -> list[str]:
    """Enough lines to reach well into the data, however many comments and titles come first."""
    head = []
    with_figures = 0
    others = 0
    characters = 0
    for line in lines:
        head.append(line)
        if line.strip() and not COMMENT.match(line):
            others += 1
            characters += len(line)
            with_figures += len(re.findall(r"\d+", line[:200])) > 1
        if (
            with_figures >= SAMPLE_LINES
            or others >= 10 * SAMPLE_LINES
            or (characters > SAMPLE_CHARACTERS and others > 5)
        ):
            break
    return head


def _check_is_a_table(head: str, name: str) -> None:
    if "\0" in head:
        raise InputError(f"{name} is not text, or is in an encoding that --encoding must name, such as utf-16-le.")
    if not re.search(r"[^\s,;|\"#%/]", head):
        raise InputError(f"{name} is empty.")
    if re.search(r"^\s*@relation\s", head, re.IGNORECASE | re.MULTILINE):
        raise InputError(f"{name} is an ARFF file, which can't be read. Save it as CSV.")
    if re.match(r'\s*(<[?!]|<html|<table|\[?\s*\{\s*")', head, re.IGNORECASE):
        raise InputError(f"{name} holds HTML, XML or JSON, which can't be read. Save it as CSV or xlsx.")


def _reader(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (QUOTED.sub(_in_double_quotes, line.replace("\t", " ").strip()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _in_double_quotes(quoted: re.Match[str]) -> str:
    return quoted[0] if quoted[1] is None else f'"{quoted[1]}"'


def _comment(line: str, separator: str) -> str | None:
    """A comment's text. Cells can start with a marker too, as "#12", "#N/A", "# of rooms" and "% fat" do."""
    marker = COMMENT.match(line)
    if not marker:
        return None
    text = line[marker.end() :]
    if separator != " " and separator in text:
        is_a_cell = marker[1] != "#" or not text.startswith(" ") or text.startswith(" of ")
    else:
        is_a_cell = text[:1].isdigit() or line.lstrip().casefold().startswith(SPREADSHEET_ERRORS)
    return None if is_a_cell else text


def _rows(lines: Iterator[str], separator: str, first: int, strict: bool = True) -> Iterator[Row]:
    """Each row, taking no more lines than it needs. A quoted cell can run over several."""
    for number, line in enumerate(lines, first):
        comment = _comment(line, separator)
        try:
            if comment is None:
                cells = next(_reader(chain([line], lines), separator, strict))
            else:
                cells = next(_reader([comment], separator, strict=False))
        except csv.Error as error:
            raise InputError(f"Row {number} can't be read: {error}. Check its quotation marks.") from None
        yield Row(number, cells, comment is not None)


def _sample(head: list[str], separator: str) -> list[Row]:
    return list(_rows(iter(head), separator, 1, strict=False))


def _separator(head: list[str], request: Request) -> str:
    samples = {}
    for separator in SEPARATORS:
        if separator.isspace() or any(separator in line for line in head):
            with suppress(InputError):  # under the wrong separator, a quotation may never end
                samples[separator] = _sample(head, separator)
    return choose_separator(samples, head[-1], request)


def _bulk_blocks(lines: _Lines, sieve: Sieve, bulk: BulkParser, least: int, most: int) -> Iterator[pd.DataFrame]:
    """Blocks of `least` to `most` bytes. They shrink around anything odd, which is then read a row at a time.

    So is the end of the file, where the footnotes are.
    """
    number = sieve.start
    size = most
    while left := lines.bytes_left():
        size = min(size, left - least)
        if size >= least and not sieve.is_waiting:
            start = lines.file.tell()
            block = bulk.parse(lines.file.read(size) + lines.file.readline(LONGEST_LINE), number)
            if block is None:
                lines.file.seek(start)
                size //= 4
                continue
            number += len(block)
        else:
            rows = []
            for row in _rows(lines, bulk.separator, number):
                rows.append(row)
                if left - lines.bytes_left() >= least:
                    break
            block = bulk.with_numbers(sieve.block(rows))
            number += len(rows)
        size = min(max(2 * size, least), most)
        yield block
