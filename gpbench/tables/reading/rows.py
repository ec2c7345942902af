"""From the rows of a text file or a sheet to named columns of data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import pandas as pd

from gpbench.errors import InputError
from gpbench.tables.reading import limits
from gpbench.tables.reading.names import unique_names
from gpbench.tables.reading.raw import Layout
from gpbench.tables.reading.shape import Body, Row, find_header, has_row_names, is_data

ROW_NAMES = "row names"
MOST_UNIT_ROWS = 2


@dataclass(frozen=True)
class Request:
    """The arguments of `open_table`, which says what they mean."""

    layout: Layout
    wanted: Sequence[str]
    keep_blank_rows: bool
    limited: bool
    as_text: Sequence[str] | bool


class Sieve:
    """Finds the columns at the top of a table, then lets its data rows through and counts the rest.

    Attributes
    ----------
    names : list of str
        The columns' names.
    ids : list of str
        The column of row names, if there is one.
    header : list of str or None
        The header as written, if it is words. Files that were joined have it again further down.
    start : int
        The number of the first row that can hold data.
    """

    def __init__(self, sample: list[Row], body: Body, request: Request, notes: list[str]) -> None:
        self.body = body
        self.notes = notes
        self.ids: list[str] = []
        self._request = request
        self._blank_rows = 0
        self._remarks = 0
        self._first_remark: Row | None = None
        self._waiting: list[int] = []  # empty lines, which are rows only if data follow
        self.header: list[str] | None = None
        header = self._header(sample) if request.layout.header else self._no_header(sample)
        self._last_data = self.start - 1
        limits.check_columns(len(header))
        self.names = unique_names(header, request.wanted, notes)

    def _header(self, sample: list[Row]) -> list[str]:
        header = find_header(sample, self.body, self._request.wanted)
        row = header.row
        if is_data(header, self.body):
            raise InputError(
                f"Row {row.number} looks like data, not column names: {_quoted(row)}. Add --no-header, which names "
                "the columns 1, 2, 3 and so on, or give the table a header of words."
            )
        if above := sum(other.filled > 0 for other in sample if other.number < row.number):
            self.notes.append(f"Took row {row.number} as the header, and skipped {above:,} above it.")
        self.start = row.number + 1
        below = [other for other in sample if other.number > row.number]
        for other in below[:MOST_UNIT_ROWS]:
            if not self.body.is_units(other):
                break
            self.notes.append(f"Skipped row {other.number}, as units or more of the header: {_quoted(other)}.")
            self.start = other.number + 1
        if self.body.clashes(row):
            self.header = row.texts
        names = list(row.texts)
        if names[0] not in self._request.wanted:
            names[0] = re.sub(r"^#+(?=[^\W\d])", "", names[0])  # a comment's marker, with no space after it
        if has_row_names(row, self.body):
            self.notes.append("The header is one name short, so the first column was taken as row names, as in R.")
            self.ids = [ROW_NAMES]
            return [ROW_NAMES, *names]
        unnamed = min(len(row.cells), self.body.extent) - len(row.texts)
        return names + [""] * unnamed

    def _no_header(self, sample: list[Row]) -> list[str]:
        written = [row for row in sample if row.filled and not row.comment]
        if not written:
            raise InputError("The table has only comments.")
        body = self.body
        data = (row for row in written if body.resembles(row) or (body.is_full(row) and not body.clashes(row)))
        self.start = next(data, written[0]).number
        if above := sum(row.filled > 0 for row in sample if row.number < self.start):
            self.notes.append(f"The data start at row {self.start}. Skipped {above:,} above it.")
        else:
            self.start = 1
        rows = [row for row in written if row.number >= self.start and not body.is_remark(row)]
        width = body.usual if body.aligned else max((len(row.texts) for row in rows), default=body.extent)
        return [str(position) for position in range(1, width + 1)]

    def blocks(self, rows: Iterator[Row]) -> Iterator[pd.DataFrame]:
        """The data among all these rows, a block at a time."""
        while part := list(islice(rows, limits.BLOCK_ROWS)):
            yield self.block(part)

    def block(self, rows: Iterable[Row]) -> pd.DataFrame:
        """The data among these rows, with "" in empty cells."""
        width = len(self.names)
        kept: dict[int, Sequence[object]] = {}
        for row in rows:
            if row.number < self.start or not self._is_kept(row):
                continue
            if self._waiting:
                kept.update(dict.fromkeys(self._waiting, [""] * width))
                self._waiting.clear()
            kept[row.number] = row.cells if len(row.cells) == width else self._fitted(row)
        return pd.DataFrame(list(kept.values()), index=list(kept), columns=self.names, dtype=object)

    def _is_kept(self, row: Row) -> bool:
        set_apart = self._last_data != row.number - 1
        if row.comment or row.texts == self.header or self.body.is_remark(row, set_apart):
            self._remarks += 1
            self._first_remark = self._first_remark or row
            return False
        if row.texts:
            self._last_data = row.number
            return True
        if not self._request.keep_blank_rows:
            self._blank_rows += 1
            return False
        if not row.cells:
            self._waiting.append(row.number)
        return bool(row.cells)

    def _fitted(self, row: Row) -> list[object]:
        width = len(self.names)
        if len(row.texts) > width:
            raise InputError(
                f"Row {row.number} has more cells than the table's {width} columns: {_quoted(row)}. Check its "
                "separators and quotation marks, and that the header names every column."
            )
        if self.body.aligned and 0 < len(row.texts) < width:
            raise InputError(
                f"Row {row.number} has only {len(row.texts)} of {width} cells, and spaces don't show which are "
                "missing. Write NA in the gaps, and put names that have spaces in quotation marks."
            )
        return [*row.cells, *[""] * width][:width]

    @property
    def is_waiting(self) -> bool:
        """Whether empty lines have been held back, which the next block must start with."""
        return bool(self._waiting)

    def finished(self, blocks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """The blocks that have rows. After the last, the notes say what was skipped."""
        has_rows = False
        for block in blocks:
            if len(block):
                has_rows = True
                yield block
        if not has_rows:
            raise InputError("The table has a header but no rows. If that row is data, add --no-header.")
        if self._blank_rows:
            self.notes.append(f"Skipped blank rows: {self._blank_rows:,}.")
        if first := self._first_remark:
            self.notes.append(f"Skipped rows of remarks: {self._remarks:,}, from row {first.number}, {_quoted(first)}.")


def _quoted(row: Row) -> str:
    line = " | ".join(row.texts)
    return repr(line if len(line) <= 60 else line[:60] + "…")
