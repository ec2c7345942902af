"""A table whose rows and columns have been found, but whose cells have no meaning yet."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Layout:
    """What the user has said about how a file is laid out.

    Attributes
    ----------
    header : bool
        Whether a row names the columns. Without one they are named "1", "2" and so on.
    sheet : str, optional
        A workbook's sheet. By default, the visible one that holds the data.
    encoding : str, optional
        A text file's encoding. By default, whichever of UTF-8, UTF-16 and Windows-1252 fits.
    """

    header: bool = True
    sheet: str | None = None
    encoding: str | None = None


@dataclass
class RawTable:
    """A table's cells, a block of rows at a time.

    Attributes
    ----------
    blocks : iterator of DataFrame
        Indexed by the row numbers that a spreadsheet shows, with unique NFC names. A text file's columns have the
        dtype object and hold `str`, with "" for an empty cell. For speed, a long file's columns of plain numbers are
        int64, or float64 with NaN, unless `open_table` was asked for them `as_text`; a block in which such a column
        holds anything else has it as text. Typed sources keep their dtypes, or have object columns that mix `str`
        with numbers, booleans, dates, times, durations and missing values.
    separator : str
        What stands between a text file's cells, with " " for any run of blanks. It is "" for a typed source.
    notes : list of str
        What was decided or skipped. It is complete once the last block has been read.
    targets, ids, others : list of str
        The roles that the source itself declares.
    decimal : str
        The decimal mark of a text file's fractions that came as numbers, or "" if none did.
    """

    blocks: Iterator[pd.DataFrame]
    separator: str = ""
    notes: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    decimal: str = ""

    def whole(self) -> pd.DataFrame:
        """All the rows at once. It uses up the blocks."""
        return pd.concat(list(self.blocks))
