"""Numbers as text. A table has one decimal mark, and a column has at most one unit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.schema.cells import Cells

Mark = Literal[".", ","]
THOUSANDS: dict[Mark, Mark] = {".": ",", ",": "."}
CURRENCIES = "$€£¥₹"
CURRENCY_WORDS = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|ZAR|Rs|kr|(?:US|R|A|C|HK|NZ)\$"

AMOUNT = re.compile(
    rf"""(?P<sign>[-+]?)
    (?:(?P<currency>[{CURRENCIES}]|(?:{CURRENCY_WORDS})(?=\ |(?<=\$)))\ ?(?P<inner_sign>-?))?
    (?P<digits>[.,]?[0-9](?:[0-9.,]|[\ '’](?=[0-9]{{3}}))*)
    (?P<exponent>[eE][-+]?[0-9]+)?
    \ ?(?P<unit>[%{CURRENCIES}]|(?:(?:sq|cu|fl|deg)\.?\ )?(?:°|[^\W\d_])(?:[^\W\d_]|[/°·^]){{0,15}}[23]?)?""",
    re.VERBOSE,
)
# Thousands come in threes, but for India's lakhs and crores.
DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d?(,\d\d)+,\d{{3}}|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?")
    for mark, group in THOUSANDS.items()
}
# A lone digit with a minus after it is a grade.
ACCOUNTANTS_NEGATIVE = re.compile(r"\(([^-+].*)\)|([^-+].+)-")


class Amount(NamedTuple):
    """A number as it was written, with its unit or currency if it had one."""

    value: float
    unit: str


UNREADABLE = Amount(np.nan, "")


def amount(text: str, mark: Mark) -> Amount:
    """The number that the whole text spells with this decimal mark. A percentage is a fraction, as in spreadsheets."""
    text = text.replace("−", "-")
    if negative := ACCOUNTANTS_NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    parts = AMOUNT.fullmatch(text)
    if not parts or parts["digits"].endswith(",") or not DIGITS[mark].fullmatch(parts["digits"]):
        return UNREADABLE
    whole, _, fraction = parts["digits"].rpartition(mark) if mark in parts["digits"] else (parts["digits"], "", "")
    if mark in whole or (parts["sign"] and parts["inner_sign"]):
        return UNREADABLE
    sign = parts["sign"] or parts["inner_sign"] or ""
    value = float(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}{parts['exponent'] or ''}")
    unit = (parts["currency"] or "") + (parts["unit"] or "")
    if len(unit) > 3:
        unit = unit.removesuffix("s")  # 1 year, 2 years
    return Amount(value / 100 if unit == "%" else value, unit)


def _plain(texts: Sequence[str], mark: Mark) -> Array | None:
    """All the numbers at once, if the texts hold nothing but bare ones."""
    joined = "\n".join(texts)
    if not re.fullmatch(rf"[-+0-9eE\n{mark}]+", joined):
        return None
    try:
        return np.array(joined.replace(mark, ".").split("\n"), dtype=float)
    except ValueError:
        return None


def is_symbol(unit: str) -> bool:
    """Whether a spreadsheet could add or drop this unit as a mere matter of display."""
    return unit in ("%", *CURRENCIES)


def read(texts: Sequence[str], mark: Mark, unit: str) -> Array:
    """Each text's number, or NaN if it spells none in this unit.

    A bare number among others that have the unit is unreadable, since `500` beside `3k` is not on their scale.
    """
    plain = _plain(texts, mark)
    if plain is not None:
        return plain
    amounts = [amount(text, mark) for text in texts]
    values = np.array([each.value for each in amounts], dtype=float)
    units = np.array([each.unit for each in amounts], dtype=object)
    bare = units == ""
    if unit not in ("", *CURRENCIES) and not bare.all():
        bare &= values == 0
    return np.where(bare | (units == unit), values, np.nan)


def usual_unit(texts: Sequence[str], mark: Mark) -> str:
    """The commonest unit of the texts, or else the only currency that any of them has."""
    units = Counter(each.unit for each in (amount(text, mark) for text in texts) if not np.isnan(each.value))
    currencies = [unit for unit in units if unit in tuple(CURRENCIES)]
    if len(currencies) == 1:
        return currencies[0]
    return max(units, key=units.__getitem__, default="")


class Evidence(NamedTuple):
    """What a column's cells say about the decimal mark."""

    marks: Counter[Mark]  # the number of texts that only this mark reads
    unclear: int | None  # the position of a text that the two marks read differently


def evidence(cells: Cells) -> Evidence:
    """Look through the column until a few cells have settled the mark."""
    marks: Counter[Mark] = Counter()
    unclear = None
    if all(np.isnan(amount(text, mark).value) for text in cells.sample for mark in THOUSANDS):
        return Evidence(marks, unclear)
    for position, text in enumerate(cells.texts):
        if "." not in text and "," not in text:
            continue
        readers = [mark for mark in THOUSANDS if not np.isnan(amount(text, mark).value)]
        if len(readers) == 1:
            marks.update(readers)
        elif readers and unclear is None:
            unclear = position
        if marks.total() == 100:
            break
    return Evidence(marks, unclear)


def proven_mark(found: Iterable[Evidence]) -> Mark | None:
    """The mark that most cells need, if any needs one."""
    votes = sum((each.marks for each in found), Counter[Mark]())
    return max(votes, key=votes.__getitem__, default=None)


def unclear_mark(cells: Cells, position: int) -> InputError:
    """The error for a cell such as 1,234 when nothing settles its meaning."""
    return InputError(
        f"In column {cells.name!r}, {cells.locate(position)}, whose mark could be for decimals or for thousands. "
        "Add --decimal . or --decimal ,"
    )
