"""The quick way through a long text file: pandas' C parser, wherever it gives what reading row by row would."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpbench.tables.reading.names import key
from gpbench.tables.reading.rows import Sieve
from gpbench.tables.reading.shape import FIGURES

MISSING = ["", "NA", "N/A", "NaN", "nan", "null", "?"]
STRETCH_BYTES = 2**17
WHOLE = r"-?(0|[1-9]\d{0,14})"  # a leading zero or more digits would make it a code
FRACTIONS = {mark: re.compile(rf"{WHOLE}(\{mark}\d+)?([eE][-+]?\d+)?") for mark in ".,"}
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class BulkParser:
    """Parses many lines at once, and converts the columns that the top of the file shows to be plain numbers.

    Attributes
    ----------
    numbers : list of int
        The positions of the columns to convert.
    decimal : str
        The decimal mark that those columns prove, or "" if they are whole numbers.
    """

    def __init__(self, sieve: Sieve, separator: str, as_text: Sequence[str] | bool) -> None:
        self.separator = separator
        self._names = sieve.names
        self._body = sieve.body
        self._header = sieve.header or []
        columns = {}
        if as_text is not True:
            kept = {key(name) for name in [*(as_text or ()), *sieve.ids]}
            for position, name in enumerate(sieve.names):
                texts = [text for text in sieve.body.column(position) if text not in MISSING]
                if texts and key(name) not in kept:
                    columns[position] = texts
        proven = [mark for mark in FRACTIONS if any(_proves(mark, texts) for texts in columns.values())]
        self.decimal = proven[0] if len(proven) == 1 and proven[0] != separator else ""
        self._plain = FRACTIONS[self.decimal] if self.decimal else re.compile(WHOLE)
        self.numbers = [position for position, texts in columns.items() if all(map(self._plain.fullmatch, texts))]

    def parse(self, lines: bytes, first: int) -> pd.DataFrame | None:
        """The block in these lines of UTF-8, or None unless each is one row of data."""
        has_comments = any(marker in lines and b"\n" + marker in b"\n" + lines for marker in (b"#", b"%", b"/"))
        may_have_single_quotes = self._body.aligned and b"'" in lines
        if has_comments or may_have_single_quotes or b"\0" in lines or not lines.endswith(b"\n"):
            return None
        block = self._read(lines, self.numbers)
        if block is None or not self._is_regular(block) or (b'"' in lines and len(block) != lines.count(b"\n")):
            return None
        if doubtful := self._doubtful(block, lines):
            block = self._read(lines, [position for position in self.numbers if position not in doubtful])
        if block is None:
            return None
        block = block.iloc[:, : len(self._names)]
        block.columns = self._names
        block.index = pd.RangeIndex(first, first + len(block))
        return self.with_numbers(block)

    def _read(self, lines: bytes, numbers: list[int]) -> pd.DataFrame | None:
        try:
            return pd.read_csv(
                io.BytesIO(lines),
                sep=r"\s+" if self.separator == " " else self.separator,
                header=None,
                dtype={position: object for position in range(len(self._names)) if position not in numbers},
                na_values=dict.fromkeys(numbers, MISSING),
                keep_default_na=False,
                decimal=self.decimal or ".",
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except ValueError:
            return None

    def _is_regular(self, block: pd.DataFrame) -> bool:
        """Whether no row is too long, or the header again, or so short that it could be blank or a remark."""
        width = len(self._names)
        if block.shape[1] < width or not all(_is_empty(block[extra]).all() for extra in block.columns[width:]):
            return False
        named_figures = [at for at, usual in enumerate(self._body.looks[: len(self._header)]) if usual in FIGURES]
        is_all_text = named_figures and all(block[at].dtype == object for at in named_figures)
        if is_all_text and self._header[named_figures[0]] in block[named_figures[0]].to_numpy():
            return False
        needed = [width - 1] if self._body.aligned or width == 1 else range(width - 1, self._body.first, -1)
        short = np.ones(len(block), dtype=bool)
        for position in needed:
            short &= _is_empty(block[position])
            if not short.any():
                return True
        return False

    def _doubtful(self, block: pd.DataFrame, lines: bytes) -> list[int]:
        """The columns whose conversion may have lost something that the schema needs."""
        doubtful = []
        whole = []
        for position in self.numbers:
            values = block[position].to_numpy()
            if values.dtype.kind not in "if" or np.isinf(values).any():
                doubtful.append(position)
            elif values.dtype.kind == "f" and (np.floor(values) < values).any():
                if not self.decimal:
                    doubtful.append(position)
            elif (np.abs(values) >= 1e15).any() or (values.dtype.kind == "f" and not self.decimal and b".000" in lines):
                doubtful.append(position)
            else:
                whole.append(position)
        if whole and _has_leading_zeros(lines, self.separator):
            return doubtful + whole
        return doubtful

    def with_numbers(self, block: pd.DataFrame) -> pd.DataFrame:
        """The block with those columns converted that are still text, if each of their cells is a plain number."""
        for position in self.numbers:
            column = block.iloc[:, position]
            if column.dtype != object:
                continue
            texts = column[~column.isin(MISSING)]
            if all(map(self._plain.fullmatch, texts.unique())):
                numbers = pd.to_numeric(texts.str.replace(",", ".") if self.decimal == "," else texts)
                block[column.name] = numbers.reindex(block.index)
        return block


def _proves(mark: str, texts: list[str]) -> bool:
    """Whether a column is plain numbers, of which one can't be using the mark for thousands."""
    is_plain = all(map(FRACTIONS[mark].fullmatch, texts))
    return is_plain and any(mark in text and not THOUSANDS.fullmatch(text) for text in texts)


def _has_leading_zeros(lines: bytes, separator: str) -> bool:
    """Whether any cell is digits that start with a zero, as a code such as 007 is."""
    code = re.compile(rb"(^|[\s\"%b])0\d+[\s\"%b]" % (separator.encode(), separator.encode()))
    text = np.frombuffer(lines, dtype=np.uint8)
    # The pattern is slow, so it sees only the stretches in which some cell starts with a zero and a digit.
    for start in range(0, len(text), STRETCH_BYTES):
        stretch = text[start : start + STRETCH_BYTES + 2]
        is_edge = (stretch[:-2] <= ord('"')) | (stretch[:-2] == ord(separator))
        is_suspect = is_edge & (stretch[1:-1] == ord("0")) & (stretch[2:] >= ord("0")) & (stretch[2:] <= ord("9"))
        if is_suspect.any() and code.search(lines, start, start + STRETCH_BYTES + 100):
            return True
    return code.match(lines) is not None


def _is_empty(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "if":
        return column.isna().to_numpy()
    return column.to_numpy() == ""
