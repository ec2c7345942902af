"""Text files: their encoding, their separator, and their rows."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import IO

import charset_normalizer
import pandas as pd

from gpbench.errors import InputError
from gpbench.tables.reading import limits
from gpbench.tables.reading.bulk import BulkParser
from gpbench.tables.reading.raw import RawTable
from gpbench.tables.reading.rows import Request, Sieve
from gpbench.tables.reading.shape import Body, Look, Row, find_header

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|, "  # the rarer a mark is inside cells, the earlier it comes
CHUNK_BYTES = 2**16
LONGEST_LINE = 10**6
SAMPLE_LINES = 200
COMMENT = re.compile(r"\s*(#+|%+(?=\s)|//)")


def read_text(file: IO[bytes], name: str, request: Request) -> RawTable:
    """The table in a text file, which is read as its blocks are asked for."""
    notes: list[str] = []
    encoding = request.layout.encoding or _encoding(file, name, notes)
    lines = _lines(file, name, encoding)
    head = _head(lines)
    _check_is_a_table("".join(head), name)
    separator = _separator(head, request)
    sample = _sample(head, separator)
    sieve = Sieve(sample, Body(sample, aligned=separator == " "), request, notes)

    # Only a long file is worth the bulk parser, so a short one stays wholly as it was written.
    head += islice(lines, limits.BLOCK_ROWS)
    is_long = len(head) > limits.BLOCK_ROWS + SAMPLE_LINES // 2
    bulk = BulkParser(sieve, separator, request.as_text if is_long else True)
    blocks = _blocks(chain(head, lines), sample[-1].number, sieve, bulk)
    return RawTable(sieve.finished(blocks), separator, notes, ids=sieve.ids, decimal=bulk.decimal)


def _encoding(file: IO[bytes], name: str, notes: list[str]) -> str:
    """Judged on the first stretch that isn't ASCII, however far down it is."""
    chunks = iter(lambda: file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES), b"")
    telling = next((chunk for chunk in chunks if not chunk.isascii()), b"")
    file.seek(0)
    if telling.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        telling = telling[:2]  # the chunk may end inside a character
    # Tables look like noise to a judge of prose, so none is rejected for that, and the strictest that fits is taken.
    matches = charset_normalizer.from_bytes(
        telling, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    fitting = [encoding for encoding in ENCODINGS for match in matches if encoding in match.could_be_from_charset]
    if not fitting:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    if fitting[0] == "cp1252":
        notes.append("The file isn't UTF-8, so it was read as Windows-1252 (--encoding overrides).")
    return fitting[0]


def _lines(file: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Try one such as utf-8, cp1250 or shift_jis.") from None
    try:
        with text:
            yield text.readline(LONGEST_LINE).removeprefix("\ufeff")
            yield from iter(partial(text.readline, LONGEST_LINE), "")
    except UnicodeError:
        raise InputError(f"{name} is not all {encoding} text. Name its encoding with --encoding.") from None


def _head(lines: Iterator[str]) -> list[str]:
    """Enough lines to reach well into the data, however many comments and titles come first."""
    head = []
    with_figures = 0
    others = 0
    for line in lines:
        head.append(line)
        if line.strip() and not COMMENT.match(line):
            others += 1
            with_figures += len(re.findall(r"\d+", line[:200])) > 1
        if with_figures >= SAMPLE_LINES or others >= 10 * SAMPLE_LINES:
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
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _comment(line: str, separator: str) -> str | None:
    """A comment's text. Cells can start with a marker too, as "#12", "#N/A", "# of rooms" and "% fat" do."""
    marker = COMMENT.match(line)
    if not marker:
        return None
    text = line[marker.end() :]
    if separator != " " and separator in text:
        is_a_cell = marker[1] != "#" or not text.startswith(" ") or text.startswith(" of ")
    else:
        is_a_cell = re.match(r"N/A\b|\d", text) is not None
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
    """The one that finds the wanted names, or else splits most rows, or else makes a tidy grid of numbers."""
    wanted = request.wanted if request.layout.header else ()
    found: dict[str, int] = {}
    split_rows: dict[str, int] = {}
    bodies: dict[str, Body] = {}
    for separator in SEPARATORS:
        if separator != "\t" and not any(separator in line for line in head):
            continue
        try:
            sample = _sample(head, separator)
        except InputError:
            continue
        if not any(row.filled for row in sample):
            continue
        body = Body(sample, aligned=separator == " ")
        header = find_header(sample, body, wanted)
        if header.found and len(header.row.cells) == 1 and body.usual > 1 and not _is_quoted(head[-1], separator):
            continue  # one column, whose cells hold the mark
        found[separator] = header.found
        split_rows[separator] = sum(len(row.cells) > 1 and not row.comment for row in sample)
        bodies[separator] = body
    if not bodies:
        raise InputError("The file can't be split into cells. Check its separators and quotation marks.")

    def numbers(separator: str) -> int:
        return bodies[separator].looks.count(Look.NUMBER)

    def words(separator: str) -> int:
        return bodies[separator].looks.count(Look.TEXT)

    tied = [separator for separator in found if found[separator] == max(found.values())]
    marks = [separator for separator in tied if separator != " "]
    if not marks:
        return " "
    most_split = max(split_rows[mark] for mark in marks)
    best = max((mark for mark in marks if 2 * split_rows[mark] >= most_split), key=numbers)
    if " " not in tied or bodies[" "].usual == 1:
        return best
    is_tidier = (numbers(" "), -words(" ")) > (numbers(best), -words(best))
    is_a_grid_of_numbers = is_tidier and 2 * numbers(" ") > bodies[" "].usual
    nothing_else_splits = bodies[best].usual == 1 and not numbers(best) and numbers(" ") > 0
    return " " if is_a_grid_of_numbers or nothing_else_splits else best


def _is_quoted(line: str, separator: str) -> bool:
    return re.match(rf'"[^"]*"{re.escape(separator)}', line) is not None


def _blocks(lines: Iterator[str], sampled: int, sieve: Sieve, bulk: BulkParser) -> Iterator[pd.DataFrame]:
    """Regular stretches go to the bulk parser. The top, the end and anything odd are read a row at a time."""
    separator = bulk.separator
    # Prose above the header needn't pair its quotation marks.
    number = 1 + sum(1 for _ in islice(_rows(lines, separator, 1, strict=False), sieve.start - 1))
    size = min(limits.BLOCK_ROWS, sampled) if bulk.numbers else limits.BLOCK_ROWS
    part = list(islice(lines, size))
    while part:
        following = list(islice(lines, limits.BLOCK_ROWS))
        block = bulk.parse(part, number) if following and number > sieve.start and not sieve.is_waiting else None
        if block is None:
            rest = iter(following)
            rows = _rows_starting_in(part, chain(rest, lines), separator, number)
            block = bulk.with_numbers(sieve.block(rows))
            number += len(rows)
            following = list(rest) or list(islice(lines, limits.BLOCK_ROWS))
        else:
            number += len(part)
        yield block
        part = following


def _rows_starting_in(part: list[str], later: Iterator[str], separator: str, first: int) -> list[Row]:
    """The rows that start in `part`. The last may take some of the later lines."""
    own = iter(part)
    rows = []
    for row in _rows(chain(own, later), separator, first):
        rows.append(row)
        if not length_hint(own):
            break
    return rows
