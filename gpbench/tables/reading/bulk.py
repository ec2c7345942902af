"""The quick way through a long text file: pandas' C parser, wherever it gives what reading row by row would."""

import io
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpbench.tables.reading.names import key
from gpbench.tables.reading.rows import Sieve

MISSING = ["", "NA", "N/A", "NaN", "nan", "null", "?"]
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

    def parse(self, lines: list[str], first: int) -> pd.DataFrame | None:
        """The block in these lines, or None unless each is one row of data."""
        text = "".join(lines)
        if "\0" in text or any(marker in text and f"\n{marker}" in f"\n{text}" for marker in ("#", "%", "//")):
            return None
        block = self._read(text, self.numbers)
        if block is None or len(block) != len(lines) or not self._is_regular(block):
            return None
        doubtful = [position for position in self.numbers if not self._is_faithful(block[position], text)]
        if doubtful:
            block = self._read(text, [position for position in self.numbers if position not in doubtful])
        if block is None:
            return None
        block = block.iloc[:, : len(self._names)]
        block.columns = self._names
        block.index = pd.RangeIndex(first, first + len(lines))
        return self.with_numbers(block)

    def _read(self, text: str, numbers: list[int]) -> pd.DataFrame | None:
        try:
            return pd.read_csv(
                io.BytesIO(text.encode()),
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
        """Whether no row is too long, and none is so short that it could be blank or a remark."""
        width = len(self._names)
        if block.shape[1] < width or not all(_is_empty(block[extra]).all() for extra in block.columns[width:]):
            return False
        needed = [width - 1] if self._body.aligned or width == 1 else range(width - 1, self._body.first, -1)
        short = np.ones(len(block), dtype=bool)
        for position in needed:
            short &= _is_empty(block[position])
            if not short.any():
                return True
        return False

    def _is_faithful(self, column: pd.Series, text: str) -> bool:
        """Whether a converted column has lost nothing that the schema needs."""
        if column.dtype.kind not in "if":
            return False
        values = column.dropna().to_numpy()
        if not np.isfinite(values).all():
            return False
        if (values != np.round(values)).any():
            return bool(self.decimal)
        if np.abs(values).max(initial=0) >= 1e15:
            return False
        # Whole numbers could have been codes such as 007, or thousands such as 120.000.
        if not self.decimal and column.dtype.kind == "f" and re.search(r"\.000\b", text):
            return False
        starts = [start for start in (self.separator, "\n", '"') if start in text]
        ending = re.escape(self.separator)
        return not any(re.search(rf'{re.escape(start)}0\d+[{ending}"\r\n]', f"\n{text}") for start in starts)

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


def _is_empty(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "if":
        return column.isna().to_numpy()
    return column.to_numpy() == ""
