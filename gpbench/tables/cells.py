"""What text cells mean: numbers, dates or categories. An ambiguous spelling is an error, never a guess."""

import re
import warnings
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError

MISSING = {"", "na", "n/a", "nan", "null", "?", "#n/a", "<na>", "nat"}
MISSING_NUMBER = MISSING | {"none", "-", "–", "—", "--", "."}
ORNAMENTS = re.compile(r"[$€£¥%+]|(?<=\d)[\s'’](?=\d{3}\b)")
NUMBERS = {
    mark: re.compile(rf"-?(([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)([eE]-?\d+)?", re.ASCII)
    for mark, group in (".,", ",.")
}
TIME = r"([ T,]+\d{1,2}:\d\d.*)?"
YEAR_FIRST = re.compile(rf"\d{{4}}[-/.]\d\d?([-/.]\d\d?)?{TIME}")
YEAR_LAST = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d){TIME}")
MONTH_NAMED = re.compile(
    r"(?=.*\d\d)[\w,]*\W*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b.*\d.*", re.I
)
DATE_NAME = re.compile("date|day|time", re.I)


class StoredNumber(str):
    """A workbook's cell that holds a real number, whatever marks its text cells use."""


def _number(text: str, mark: str) -> float:
    if isinstance(text, StoredNumber):
        return float(text)
    unit = 100 if "%" in text else 1  # as a spreadsheet stores it
    text = ORNAMENTS.sub("", text.replace("−", "-")).strip()
    if text.endswith(("-", ")")):  # accountants' negatives
        text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)
    if not NUMBERS[mark].fullmatch(text):
        return np.nan
    return float(text.replace("," if mark == "." else ".", "").replace(",", ".")) / unit


def _distinct(cells: pd.Series) -> tuple[Array, list[str]]:
    """Each different text is read once."""
    codes, texts = pd.factorize(cells.to_numpy())
    return codes, [text if isinstance(text, StoredNumber) else " ".join(text.split()) for text in texts]


def categories(cells: pd.Series) -> Array:
    """Cells without their outer spaces, and "" where missing."""
    codes, texts = _distinct(cells)
    return np.array(["" if text.casefold() in MISSING else text for text in texts], dtype=object)[codes]


def _is_a_code(text: str) -> bool:
    """Whether letter case could be the point, as in the genotypes Aa and AaBb."""
    short = sum(map(str.isalpha, text)) <= 2 and text.casefold() not in ("no", "y", "n", "m", "f", "t", "ok")
    return short or bool(re.fullmatch(r"([A-Z][a-z]){2,}", text))


def one_spelling(name: str, values: Array, notes: list[str]) -> Array:
    """Categories that differ only in letter case take the commonest spelling, unless they look like codes."""
    commonest: dict[str, str] = {}
    texts = pd.Series(values).value_counts().index
    changes = {text: usual for text in texts if (usual := commonest.setdefault(text.casefold(), text)) != text}
    if not changes:
        return values
    if codes := [pair for pair in changes.items() if any(map(_is_a_code, pair))]:
        notes.append("In {!r}, kept {!r} and {!r} apart. If they are one, spell them alike.".format(name, *codes[0]))
        return values
    text, usual = next(iter(changes.items()))
    notes.append(f"In {name!r}, ignored letter case, as in {text!r} for {usual!r} (--categorical overrides).")
    return np.array([changes.get(text, text) for text in values], dtype=object)


@dataclass
class Spelling:
    """How one file writes numbers and dates. What isn't given is settled from the cells."""

    decimal: str | None = None
    dates: str | None = None  # "dmy" or "mdy"
    orders: dict[str, str] = field(default_factory=dict)  # settled so far, by column
    usual_orders: dict[str, str] = field(default_factory=dict)  # the training file's, for when this one leaves it open

    def settle_decimal(self, cells: pd.DataFrame, separator: str) -> None:
        if self.decimal:
            return
        votes, unclear = dict.fromkeys(".,", 0), None
        for name, column in cells.items():
            for row, text in column.iloc[:: len(column) // 2000 + 1].drop_duplicates().items():
                if ("." in text or "," in text) and not isinstance(text, StoredNumber):
                    point, comma = (_number(text, mark) for mark in ".,")
                    if np.isnan(point) != np.isnan(comma):
                        votes["," if np.isnan(point) else "."] += 1
                    elif not np.isnan(point) and ("," in text or separator == ";"):
                        unclear = unclear or f"{text!r} in column {name!r}, row {row},"
        if unclear and not any(votes.values()):
            raise InputError(f"{unclear} could have a decimal mark or a thousands mark. Add --decimal . or --decimal ,")
        self.decimal = max(votes, key=votes.__getitem__)

    def _numbers(self, texts: list[str]) -> Array:
        if self.decimal != ",":
            try:
                if "_" not in "".join(texts):  # which Python alone reads as a thousands mark
                    return np.array([text or "nan" for text in texts], dtype=float)
            except ValueError:
                pass
        return np.array([_number(text, self.decimal or ".") for text in texts])

    def _dates(self, name: str, texts: list[str]) -> Array:
        spelt = [YEAR_LAST.fullmatch(text) for text in texts]
        order = self.dates or self.orders.get(name)
        if not order and (found := [match for match in spelt if match]):
            day_first, month_first = (any(int(match[part]) > 12 for match in found) for part in (1, 3))
            if day_first == month_first and name in self.usual_orders:
                month_first = self.usual_orders[name] == "mdy"
            elif day_first == month_first and found[0][2] != ".":
                raise InputError(
                    f"Dates like {found[0][0]!r} in column {name!r} are ambiguous. Add --dates dmy or --dates mdy."
                )
            order = self.orders[name] = "mdy" if month_first else "dmy"

        def in_order(text: str, match: re.Match[str] | None) -> str | None:
            if match:
                day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
                if len(match[4]) == 2 and "40" <= match[4] < "69":
                    raise InputError(f"The date {text!r} in column {name!r} has no century. Write four-digit years.")
                year = match[4] if len(match[4]) == 4 else ("19" if match[4] >= "69" else "20") + match[4]
                return f"{year}-{month:0>2}-{day:0>2}{match[5] or ''}"
            return text if _looks_like_a_date(text) or re.fullmatch(r"\d{8}", text) else None

        ordered = pd.Series(list(map(in_order, texts, spelt)), dtype=object)
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(ordered, format="ISO8601", utc=True, errors="coerce")
            dates = dates.fillna(pd.to_datetime(ordered[dates.isna()], format="mixed", utc=True, errors="coerce"))
        return ((dates - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)).to_numpy(float)

    def kind(self, cells: pd.Series) -> str:
        """ "number", "date" or "text". A few odd cells don't change it: `values` names them."""
        sample = categories(cells.iloc[:: len(cells) // 5000 + 1])
        texts = [text for text in sample if text.casefold() not in MISSING_NUMBER]
        if not texts:
            return "text"
        if DATE_NAME.search(str(cells.name)) and all(re.fullmatch(r"(19|20)\d\d(0\d|1[012])[0-3]\d", t) for t in texts):
            return "date"
        if np.mean(~np.isnan(self._numbers(texts))) >= 0.75:
            return "number"
        return "date" if np.mean(list(map(_looks_like_a_date, texts))) >= 0.75 else "text"

    def values(self, cells: pd.Series, kind: str) -> Array:
        """Floats with NaN where missing, dates counting in days; or categories."""
        if kind == "text":
            return categories(cells)
        codes, texts = _distinct(cells)
        values = self._numbers(texts) if kind == "number" else self._dates(str(cells.name), texts)
        for odd in np.flatnonzero(~(np.abs(values) < 1e100)):
            if texts[odd].casefold() not in MISSING_NUMBER:
                raise InputError(
                    f"Column {cells.name!r} holds {kind}s, but row {cells.index[np.argmax(codes == odd)]} has "
                    f"{texts[odd][:60]!r}. Correct or empty that cell, or delete the row. "
                    "If the column holds categories, use --categorical."
                )
        return values[codes]


def _looks_like_a_date(text: str) -> bool:
    return len(text) < 50 and any(pattern.fullmatch(text) for pattern in (YEAR_FIRST, YEAR_LAST, MONTH_NAMED))
