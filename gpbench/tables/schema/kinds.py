"""What a column holds, and how it is spelt, judged from all its cells."""

import re
from dataclasses import replace

import numpy as np

from gpbench.core.numerics.linalg import Array
from gpbench.errors import InputError
from gpbench.tables.schema import numbers, times
from gpbench.tables.schema.cells import Cells, Kind
from gpbench.tables.schema.fields import Field, has_thousands
from gpbench.tables.schema.numbers import Mark
from gpbench.tables.schema.times import Order

MOST = 0.75  # of a column's cells. If so many are of one kind, the others are mistakes to be named.
MOST_LEVELS = 20
DATE_NAME = re.compile("date|day|time|month|period|yyyymm|datum|monat|fecha", re.I)
CLOCK_NAME = re.compile("time|clock|hour|zeit|heure|hora", re.I)
LIMIT = re.compile(r"[<>≤≥]=? ?|[-+]?inf$", re.I)  # as in <45, a value beyond what can be measured
CODE = re.compile(r"0\d{2,}|\d{16,}")  # digits that a number would lose


def decimal_mark(columns: list[Cells], separator: str) -> Mark | None:
    """The table's decimal mark, or None if no cell shows it. A lone point is decimal, except among semicolons."""
    columns = [cells for cells in columns if not times.are_dotted_months(cells.texts)]
    found = [numbers.evidence(cells) for cells in columns]
    if proven := numbers.proven_mark(found):
        return proven
    for cells, evidence in zip(columns, found):
        if evidence.unclear is not None and (separator == ";" or has_thousands(cells, ".")):
            raise numbers.unclear_mark(cells, evidence.unclear)
    return None


def infer(cells: Cells, mark: Mark, dates: Order | None, missing: tuple[str, ...]) -> tuple[Field, Array | None]:
    """The column's field, and each row's value unless it holds categories."""
    text = Field(cells.name)
    kind = _likeliest_kind(cells, mark)
    if kind == "text":
        return text, None
    field = _spelt(Field(cells.name, kind=kind), cells, mark, dates)
    values = field.measure(cells, mark)
    if _are_categories(field, cells, values, mark):
        return text, None
    by_row = field.check(cells, values, mark, missing, " If the column holds categories, use --categorical.")
    if kind == "time" and (field.minutes_first or not np.all((values >= 0) & (values <= 1))):
        field = replace(field, kind="duration")
    return field, by_row


def _kind_of(text: str, mark: Mark) -> Kind:
    if times.looks_like_a_date(text):
        return "date"
    if limit := LIMIT.match(text):
        text = text[limit.end() :]
    if not np.isnan(numbers.amount(text, mark).value):
        return "number"
    return "text" if np.isnan(times.elapsed(text)) else "time"


def _likeliest_kind(cells: Cells, mark: Mark) -> Kind:
    """The kind of number or time that most cells look like, or "text" if none does."""
    if not cells.texts and not len(cells.typed):
        return "text"
    if times.are_dotted_months(cells.texts):
        return "date"
    kinds = [_kind_of(text, mark) for text in cells.sample]
    may_be_times = "time" in kinds or ("date" in kinds and CLOCK_NAME.search(cells.name))
    if may_be_times and not any(np.isnan(times.elapsed(text)) for text in cells.sample):
        return "time"  # though 10.11.12 could be a date, and 45 min a number
    rows: dict[Kind, float] = {}
    for kind in ("number", "date", "time", "duration"):
        in_text = kinds.count(kind) / max(len(kinds), 1) * len(cells.texts)
        rows[kind] = in_text + np.sum(cells.typed_as(kind))
    kind = max(rows, key=rows.__getitem__)
    if not rows[kind] or (kind == "date" and cells.texts and times.are_not_dates(cells.sample)):
        return "text"
    if kind == "number" and DATE_NAME.search(cells.name) and _are_packed_dates(cells):
        return "date"
    return kind


def _are_packed_dates(cells: Cells) -> bool:
    """Whether the numbers are dates such as 20210305, 202103 or 202103051430."""
    texts = [*cells.sample, *(f"{number:.15g}" for number in cells.typed[:: len(cells.typed) // 200 + 1])]
    packed = [text.startswith(("19", "20")) and np.isfinite(times.date(text, "ymd")) for text in texts]
    return bool(np.mean(packed) >= MOST)


def _spelt(field: Field, cells: Cells, mark: Mark, dates: Order | None) -> Field:
    if field.kind == "number":
        return replace(field, unit=numbers.usual_unit(cells.sample, mark), thousands=has_thousands(cells, mark))
    if field.kind != "date":
        return replace(field, minutes_first=times.has_minutes_first(cells.texts))
    is_date = [times.looks_like_a_date(text) for text in cells.sample]
    return field.with_order(cells, dates) if 2 * sum(is_date) > len(is_date) else field


def _are_categories(field: Field, cells: Cells, values: Array, mark: Mark) -> bool:
    """Whether the cells that the spelling doesn't read are part of the column's nature, and not mistakes in it."""
    unread = np.isnan(values)
    if not cells.texts and not unread.any():
        return False
    whole = field.kind == "number" and not np.any(values[np.isfinite(values)] % 1)
    if whole and any(CODE.fullmatch(text) for text in cells.sample) and _have_one_width(cells.sample):
        return True
    if not unread.any():
        return False
    odd = [cells.texts[position] for position in np.flatnonzero(unread[: len(cells.texts)])]
    rows_read = cells.counts[~unread].sum()
    if odd and np.mean(~unread) > 0.5 and all(map(LIMIT.match, odd)):
        return False
    few_levels = len(values) <= min(MOST_LEVELS, cells.counts.sum() / 2)
    if few_levels and odd and (whole or field.unit or rows_read == 0):
        # Grades and bands, such as 1, 2 and 3+. A single word among them is more likely a slip.
        return cells.counts[unread].sum() > 1 or any(character.isdigit() for character in odd[0])
    if whole and len(odd) > max(MOST_LEVELS, len(values) / 10) and not field.unit and not any(map(LIMIT.match, odd)):
        return True  # codes, of which only some have letters
    if max(np.mean(~unread), rows_read / cells.counts.sum()) >= MOST:
        return False
    alike = [_kind_of(text, mark) == field.kind for text in cells.sample]
    if whole and field.unit and len({numbers.amount(text, mark).unit for text in cells.sample}) > 3:
        return True  # labels such as 12A and 7C
    if len(cells.counts) < 1 / (1 - MOST) and unread.sum() == 1 and not few_levels:
        return False  # one odd cell in a tiny table
    return bool(sum(alike) + len(cells.typed) < MOST * (len(alike) + len(cells.typed)))


def _have_one_width(texts: list[str]) -> bool:
    """Codes are padded to one width, or are too long to be quantities."""
    widths = set(map(len, texts))
    return len(widths) == 1 or max(widths) > 15


def as_numbers(cells: Cells, mark: Mark) -> Array:
    """Each row's number, or NaN where there is none, whatever the column as a whole turns out to hold."""
    field = Field(cells.name, kind="number", unit=numbers.usual_unit(cells.sample, mark))
    return cells.by_row(field.measure(cells, mark))


def require_measurements(field: Field, purpose: str) -> None:
    """Refuse a column of categories where numbers or times are needed."""
    if field.kind == "text":
        raise InputError(f"{purpose} needs numbers, and {field.name!r} holds text.")
