"""Which rows are the header, the data, and remarks around them, told by their shape alone.

The rows at the top of a file are compared with the `Body`, which is what most rows look like. Cells are only sorted
roughly here. What they mean is for the schema to say.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from gpbench.tables.reading.names import key

SAMPLE_ROWS = 200
NUMBER = re.compile(r"[-+−(<>]?[$€£¥]?([.,]?\d+|\d+([.,' ]\d{3})*[.,]\d*|\d+([.,' ]\d{3})+)([eE][-+]?\d+)? ?[%€)]?")
DATE = re.compile(r"\d+([-/.:T ]\d+){1,7}Z?")
YEAR = re.compile(r"(18|19|20)\d\d")
SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
PLACEHOLDERS = {"", "na", "n/a", "nan", "null", "none", "?", "-", ".", *SPREADSHEET_ERRORS}
# How a footnote starts: "* Provisional", "(1) Revised", "Source: ..."
FOOTNOTE = re.compile(r"[*†‡©#]+ ?[^\W\d]|[(\[]?\w[)\]] \w|[^\W\d]+( [^\W\d]+){0,2} ?:(\s|$)")


class Look(Enum):
    """What a cell looks like."""

    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()


FIGURES = (Look.NUMBER, Look.DATE)


@lru_cache(maxsize=4096)
def look(text: str) -> Look:
    """What a cell's text, without its outer spaces, looks like."""
    if text.casefold() in PLACEHOLDERS:
        return Look.EMPTY
    if NUMBER.fullmatch(text):
        return Look.NUMBER
    if DATE.fullmatch(text):
        return Look.DATE
    return Look.TEXT


@dataclass
class Row:
    """A row's number and cells. A comment's cells are those of the line without its marker."""

    number: int
    cells: Sequence[object]
    comment: bool = False

    @cached_property
    def texts(self) -> list[str]:
        """The cells as text, up to the last that holds anything."""
        texts = [str(cell).strip() for cell in self.cells]
        while texts and not texts[-1]:
            texts.pop()
        return texts

    @cached_property
    def looks(self) -> list[Look]:
        """What each of `texts` looks like."""
        return [look(text) for text in self.texts]

    @cached_property
    def filled(self) -> int:
        """How many cells hold anything."""
        return len(self.texts) - self.texts.count("")

    @cached_property
    def figures(self) -> int:
        """How many cells look like numbers or dates."""
        return sum(each in FIGURES for each in self.looks)

    def found(self, wanted: set[str]) -> int:
        """How many of these keys of names the row holds."""
        return len(wanted.intersection(map(key, self.texts)))


class Body:
    """What the data rows of a sample look like.

    Parameters
    ----------
    sample : list of Row
        The top of a file. At least one row must hold something.
    aligned : bool
        Whether blanks separate the cells, so that no cell can be empty and prose splits into many.
    """

    def __init__(self, sample: list[Row], aligned: bool) -> None:
        self.aligned = aligned
        written = [row for row in sample if row.filled]
        rows = [row for row in written if not row.comment] or written
        rich_in_figures = [row for row in rows if 3 * row.figures >= row.filled]
        voters = rich_in_figures if 10 * len(rich_in_figures) > len(rows) and aligned else rows
        cells_by_width: Counter[int] = Counter()
        for row in voters:
            cells_by_width[row.filled] += row.filled
        self.usual = max(cells_by_width, key=lambda width: (cells_by_width[width], width))
        full = [row for row in rows if self.is_full(row)]
        self.rows = full[1:][-SAMPLE_ROWS:] or full  # the first may well be the header
        self.extent = max(len(row.texts) for row in self.rows)
        self.looks = [self._usual_look(column) for column in range(self.extent)]
        self.first = min(next(column for column, text in enumerate(row.texts) if text) for row in self.rows)

    def column(self, position: int) -> list[str]:
        """The texts of one column."""
        return [row.texts[position] for row in self.rows if position < len(row.texts)]

    def _usual_look(self, position: int) -> Look:
        looks = Counter(row.looks[position] for row in self.rows if position < len(row.looks))
        return max([*FIGURES, Look.TEXT], key=lambda each: looks[each]) if set(looks) - {Look.EMPTY} else Look.EMPTY

    def is_full(self, row: Row) -> bool:
        """Whether a row has about as many cells as the data have, as a header does and a title doesn't."""
        if self.aligned:
            return row.filled == self.usual
        return row.filled >= max(self.usual - 1, min(self.usual, 2))

    def agreements(self, row: Row) -> int:
        """How many cells are figures like the rest of their column."""
        return sum(usual in FIGURES and own is usual for usual, own in zip(self.looks, row.looks))

    def clashes(self, row: Row) -> int:
        """How many cells, in columns of figures, are something else."""
        return sum(usual in FIGURES and own not in (usual, Look.EMPTY) for usual, own in zip(self.looks, row.looks))

    def resembles(self, row: Row) -> bool:
        """Whether a row is more like data than like a header or a title."""
        if row.comment or not row.filled or (self.aligned and not self.is_full(row)):
            return False
        if any(usual in FIGURES for usual in self.looks):
            return self.agreements(row) > self.clashes(row)
        return self.is_full(row) and 2 * self.repeats(row) > row.filled

    @cached_property
    def _first_cells(self) -> list[str]:
        return [row.texts[self.first] for row in self.rows if not self.clashes(row) and row.filled >= self.usual]

    @cached_property
    def _starts_like_footnotes(self) -> bool:
        return 4 * sum(bool(FOOTNOTE.match(text)) for text in self._first_cells) > len(self._first_cells)

    @cached_property
    def _most_words(self) -> int:
        return max([2, *(len(text.split()) for text in self._first_cells)])

    def is_remark(self, row: Row, set_apart: bool = False) -> bool:
        """Whether a row is a footnote, a heading or a ruled line. It is `set_apart` if no data come just before it."""
        line = " ".join(row.texts).strip()
        if re.fullmatch(r"[-=_:+ ]{3,}", line) and ("---" in line or "===" in line):
            return True
        if len(row.texts) <= self.first or row.looks[self.first] is not Look.TEXT:
            return False
        starts_like_a_footnote = FOOTNOTE.match(line) and not self._starts_like_footnotes
        if row.filled >= self.usual and not self.clashes(row):
            return bool(starts_like_a_footnote and set_apart and self.agreements(row) < 2)
        if starts_like_a_footnote:
            return 2 * self.agreements(row) <= sum(usual in FIGURES for usual in self.looks)
        if self.aligned:
            return not self.is_full(row) and 2 * row.figures < min(row.filled, self.usual - 1)
        if self.usual == 1 or self.agreements(row):
            return False
        words = len(row.texts[self.first].split())
        lacks_separators = len(row.cells) == 1
        if self.looks[self.first] in FIGURES:
            return words > 1 or lacks_separators
        # A name whose other cells are all missing is still data, so prose needs to stand out from such names.
        if lacks_separators:
            return words > 1 or set_apart
        longest_name = self._most_words if set_apart else 2 * self._most_words
        return row.filled == 1 and words > longest_name

    def is_units(self, row: Row) -> bool:
        """Whether a row has no figure, and words or dashes in several columns of figures, as a row of units has."""
        written = sum(usual in FIGURES and text != "" for usual, text in zip(self.looks, row.texts))
        return written >= 2 and self.clashes(row) > 0 and not row.figures

    def repeats(self, row: Row) -> int:
        """How many of a row's words come again in their columns, as categories do and names don't."""
        words = [position for position, own in enumerate(row.looks) if own is Look.TEXT]
        itself = 1 if any(other is row for other in self.rows) else 0
        return sum(self._cell_counts[at, row.texts[at]] > itself for at in words)

    @cached_property
    def _cell_counts(self) -> Counter[tuple[int, str]]:
        return Counter(cell for row in self.rows for cell in enumerate(row.texts))


class Header(NamedTuple):
    """The row that is most like a header, and how many of the wanted names it holds."""

    row: Row
    found: int


def wanted_keys(wanted: Sequence[str]) -> set[str]:
    """The wanted names that can point to a header. Any number but a year could be a column's position."""
    return {key(name) for name in wanted if look(name) is Look.TEXT or YEAR.fullmatch(name)}


def find_header(sample: list[Row], body: Body, wanted: Sequence[str]) -> Header:
    """The row that holds most of the wanted names, or else the fullest above the data, or else the first data row."""
    keys = wanted_keys(wanted)
    written = [row for row in sample if row.filled]
    first_data = next((row for row in written if body.resembles(row)), written[-1])
    # A preamble can have figures too, so a row with words in their place may name the columns from further down.
    candidates = [row for row in written if row.number <= first_data.number or body.clashes(row) > body.agreements(row)]
    candidates = [row for row in candidates if not row.comment or _could_name(row, body)]

    def merit(row: Row) -> tuple[int, bool, bool, bool, int]:
        is_above = row.number < first_data.number and not row.comment and _could_name(row, body)
        return row.found(keys), body.is_full(row) and row.found(keys) > 0, is_above, row is first_data, row.filled

    best = max(candidates or written, key=merit)
    if best.found(keys) and not body.is_full(best) and not _could_name(best, body):
        # A title can mention the target, while the header spells it otherwise.
        headers = [row for row in candidates if best.number < row.number < first_data.number and body.is_full(row)]
        best = headers[0] if headers else best
    return Header(best, best.found(keys))


def _could_name(row: Row, body: Body) -> bool:
    if body.aligned:
        return row.filled in (body.usual, body.usual - 1)  # R gives its row names no name
    return body.is_full(row)


def is_data(header: Header, body: Body) -> bool:
    """Whether the supposed header is a row of data. Years, wavelengths and positions can be names, when in order."""
    row = header.row
    if not body.resembles(row) or (header.found and not row.figures):
        return False
    if body.repeats(row):
        return True
    figures = [text for text, own in zip(row.texts, row.looks) if own is Look.NUMBER]
    try:
        numbers = [float(text) for text in figures]
    except ValueError:
        return True
    in_order = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
    are_years = len(figures) > 1 and all(map(YEAR.fullmatch, figures))
    are_positions = len(figures) > 1 and figures == [str(position) for position in range(len(figures))]
    if header.found and body.clashes(row):
        return False
    return not (in_order and (header.found or are_years or are_positions))


def has_row_names(header: Row, body: Body) -> bool:
    """Whether each row starts with a label of its own that the header leaves out, as R writes them."""
    if body.extent != len(header.cells) + 1:
        return False
    rows = [row for row in body.rows if row.number > header.number and not body.is_remark(row)]
    labels = [row.texts[0] for row in rows]
    are_labels = all(text.isdigit() or look(text) is Look.TEXT for text in labels)
    return are_labels and len(set(labels)) == len(labels) and all(len(row.cells) == body.extent for row in rows)
