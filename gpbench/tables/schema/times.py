"""Dates, times of day and durations as text, all counted in days.

A date is split into words and numbers, which are read in the one order that suits the whole column. Nothing here
depends on the locale or on today's date.
"""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from gpbench.core.numerics.linalg import Array
from gpbench.estimators.columns import days_since_1970

Order = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")
SECONDS_IN_A_DAY = 86_400
FIRST_SHORT_YEAR = 1969
LAST_SHORT_YEAR = 2039

# English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
MONTH_NUMBERS = {
    spelling: number
    for number, names in enumerate(MONTHS, 1)
    for name in names.split()
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"
}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
FILLERS = {"st", "nd", "rd", "th", "of", "de", *WEEKDAYS, *(day[:3] for day in WEEKDAYS)}
MONTHS_IN = {"m": 1, "q": 3, "t": 3, "h": 6}  # as in 2019M03, 2019Q1, 2019T1 and 2019H2
ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "IST": 5.5, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip
SECONDS_IN = {"d": SECONDS_IN_A_DAY, "h": 3600, "m": 60, "s": 1}

CLOCK = re.compile(
    r"""(?P<hours>\d{1,6})
    (?:(?P<separator>:|h(?=\d\d$)|\.(?=\d\d\.\d\d))(?P<minutes>[0-5]\d)
       (?:(?P=separator)(?P<seconds>[0-5]\d))?(?P<fraction>[.,]\d+)?
       |(?=\ ?[AaPp]))
    (?:\ ?(?P<half>[AaPp])\.?[Mm]\.?)?
    \ ?(?P<zone>Z|[A-Z]{3,4})?
    (?:(?P<sign>[-+])(?P<zone_hours>[01]?\d)(?::?(?P<zone_minutes>[0-5]\d))?)?""",
    re.VERBOSE | re.ASCII,
)
DATE_THEN_CLOCK = re.compile(r"(.{6,}?)(?:T|,? |,? at )(\d\d?(?::\d\d|\.\d\d\.\d\d| ?[AaPp]\.?[Mm]).*)", re.ASCII)
# After a date, a time is plain whatever stands between its parts: 2018-01-11_07-05-00, 11JAN2018:07:05, 201801110705.
DATE_THEN_DIGITS = re.compile(
    r"""(?P<day>\d{8}T?(?=\d{4})|(?P<spelt>.{6,}?\d)(?P<joint>[T_:\ ]))
    (?P<hours>[01]\d|2[0-4])(?:(?P<between>[-.:h]?)(?P<minutes>[0-5]\d)(?:(?P=between)(?P<seconds>[0-5]\d))?)?Z?""",
    re.VERBOSE | re.ASCII,
)
CLOCK_THEN_YEAR = re.compile(r"(.{5,}) (\d\d:\d\d:\d\d(?: [A-Z]{3,4}| [-+]\d{4})?) (\d{4})", re.ASCII)  # as C writes
DOTTED_MONTH = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")
EAST_ASIAN_MARKS = str.maketrans("年月", "--", "日")
DAYS_THEN_CLOCK = re.compile(r"(-?\d{1,9}) days?,? \+?(.+)", re.ASCII)
DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) ?")
ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?")
DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)


class NoCentury(ValueError):
    """A two-digit year that could as well be in either century."""


def _year(digits: str) -> int:
    if len(digits) == 4 and digits >= "1000":
        return int(digits)
    if len(digits) != 2:
        raise ValueError(digits)
    year = FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100
    if year > LAST_SHORT_YEAR:
        raise NoCentury(digits)
    return year


def _tokens(text: str) -> tuple[str, list[str]]:
    """The date's shape and its parts. In the shape, Y is four digits, n is one or two, and N is a month's name."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text.lower()))
    if not re.fullmatch(r"[a-z0-9][-a-z0-9/., ']*", plain):
        return "", []
    shape = ""
    parts = []
    for token in re.findall(r"[a-z]+|[0-9]+", plain):
        if token in MONTH_NUMBERS:
            shape += "N"
            parts.append(str(MONTH_NUMBERS[token]))
        elif token.isdigit():
            shape += {1: "n", 2: "n", 4: "Y", 6: "6", 8: "8"}.get(len(token), "?")
            parts.append(token)
        elif token not in FILLERS:
            shape += token if token in (*MONTHS_IN, "w") else "?"
    return shape, parts


def _date(text: str, order: Order) -> dt.date:
    """The day, or the first day of the period, that the text names. It raises ValueError if there is none."""
    text = text.translate(EAST_ASIAN_MARKS).removesuffix("-") if "年" in text else text
    text = text.replace(".", "/") if DOTTED_MONTH.fullmatch(text) else text
    shape, parts = _tokens(text)
    if shape.strip("nY") == "" and not re.fullmatch(r"\d+([-/])\d+|\d+([-/]|\. ?)\d+\2\d+\.?", text):
        raise ValueError(text)
    match shape, parts:
        case "8", [digits] if digits == text:
            return dt.date(_year(digits[:4]), int(digits[4:6]), int(digits[6:]))
        case "6", [digits] if digits == text and digits.startswith(("19", "20")):
            return dt.date(int(digits[:4]), int(digits[4:]), 1)
        case "Ywn", [year, week]:
            return dt.date.fromisocalendar(_year(year), int(week), 1)
        case ("Ymn" | "Yqn" | "Ytn" | "Yhn", [year, period]) | (
            "qnY" | "nqY" | "tnY" | "hnY" | "qnn" | "nqn",
            [period, year],
        ):
            months = MONTHS_IN[shape.strip("Yn")]
            return dt.date(_year(year), months * (int(period) - 1) + 1, 1)
        case ("Yn" | "YN" | "nN", [year, month]) | ("nY" | "NY" | "Nn", [month, year]):
            if len(year) == 4 and not "1600" <= year < "2200":  # a fraction, such as 1/4000
                raise ValueError(text)
            return dt.date(_year(year), int(month), 1)
        case "Ynn" | "YNn", _:
            order = "ymd"
        case "NnY" | "Nnn", _:
            order = "mdy"
        case "nNY" | "nNn", _:
            order = "ymd" if order == "ymd" and shape == "nNn" else "dmy"
        case "nnY" | "nnn", _:
            pass
        case _:
            raise ValueError(text)
    named = dict(zip(order, parts))
    if len(named["d"]) > 2:
        raise ValueError(text)
    dt.date(2000, int(named["m"]), int(named["d"]))  # so that only real dates are said to lack a century
    return dt.date(_year(named["y"]), int(named["m"]), int(named["d"]))


@lru_cache(maxsize=2**16)
def _day(text: str, order: Order) -> float:
    try:
        return (_date(text, order) - dt.date(1970, 1, 1)).days
    except NoCentury:
        return np.inf
    except ValueError:
        return np.nan


@lru_cache(maxsize=2**17)
def _clock(text: str, minutes_first: bool = False) -> float:
    """The days that a clock's reading spells, in UTC if it has a zone. With `minutes_first`, 45:30 has no hours."""
    parts = CLOCK.fullmatch(text)
    if not parts or not (parts["minutes"] or parts["half"]) or (parts["zone"] or "Z") not in ZONES:
        return np.nan
    hours = int(parts["hours"])
    if parts["separator"] == "." and hours > 24:
        return np.nan
    if parts["half"]:
        if hours > 12:
            return np.nan
        hours %= 12
        if parts["half"] in "Pp":
            hours += 12
    seconds = 3600.0 * hours + 60 * int(parts["minutes"] or 0) + int(parts["seconds"] or 0)
    if not parts["seconds"] and (minutes_first or parts["fraction"]):
        seconds /= 60
    if parts["fraction"]:
        seconds += float("." + parts["fraction"][1:])
    seconds -= 3600 * ZONES[parts["zone"] or "Z"]
    if parts["sign"]:
        offset = 3600 * int(parts["zone_hours"]) + 60 * int(parts["zone_minutes"] or 0)
        seconds -= offset if parts["sign"] == "+" else -offset
    return seconds / SECONDS_IN_A_DAY


def date(text: str, order: Order) -> float:
    """Days since 1970. It is NaN for what isn't a date, and infinite for a date whose century is unclear."""
    if len(text) > 60:
        return np.nan
    day, clock = _day_and_clock(text)
    if not clock:
        return _day(day, order)
    return _day(day, order) + _clock(clock) if int(clock[:2].strip(":. AaPp")) <= 24 else np.nan


def _day_and_clock(text: str) -> tuple[str, str]:
    """The text's two parts, of which the second is "" if it has no time of day."""
    if parts := CLOCK_THEN_YEAR.fullmatch(text):
        return f"{parts[1]} {parts[3]}", parts[2]
    if parts := DATE_THEN_CLOCK.fullmatch(text):
        return parts[1], parts[2]
    parts = DATE_THEN_DIGITS.fullmatch(text)
    if parts and _is_a_moment(parts):
        return parts["spelt"] or text[:8], f"{parts['hours']}:{parts['minutes'] or '00'}:{parts['seconds'] or '00'}"
    return text, ""


def _is_a_moment(parts: re.Match[str]) -> bool:
    """Whether a whole date comes before the digits, and they aren't a counter, as in the label 20180111_01."""
    if not parts["spelt"]:
        return True
    if parts["spelt"].isdigit():
        return bool(parts["seconds"])
    _, numbers = _tokens(parts["spelt"])
    return len(numbers) == 3 and bool(parts["between"] or parts["seconds"] or parts["joint"] in "T ")


def are_dotted_months(texts: Sequence[str]) -> bool:
    """Whether all are like 03.2019, and some start with a zero, which no number would."""
    return all(map(DOTTED_MONTH.fullmatch, texts)) and any(text.startswith("0") for text in texts)


def dates(texts: Sequence[str], order: Order) -> Array:
    """Each text's `date`. Those in ISO 8601, the usual form of long tables, are read all at once."""
    values = np.full(len(texts), np.nan)
    shapes = set("\n".join(texts).translate(DIGITS_AS_ZEROS).split("\n"))
    if all(ISO.fullmatch(shape) for shape in shapes) and len({shape[-1:] + shape[-6:-5] for shape in shapes}) == 1:
        values = days_since_1970(pd.to_datetime(list(texts), format="ISO8601", utc=True, errors="coerce"))
    for position in np.flatnonzero(np.isnan(values)).tolist():
        values[position] = date(texts[position], order)
    return values


def looks_like_a_date(text: str) -> bool:
    """Whether some order reads the text, whatever its zone. Digits alone, and versions such as 1.2.10, don't count."""
    if text.isdigit() or DOTTED_MONTH.fullmatch(text):
        return False
    day, _ = _day_and_clock(text)
    if (day.isdigit() and len(day) != 8) or (re.fullmatch(r"\d+\.\d+\.\d\d", day) and len(day) < 8):
        return False
    return any(not np.isnan(date(day, order)) for order in ORDERS)


def are_not_dates(texts: Sequence[str]) -> bool:
    """Whether the column shows that its Jan-19 is a day with no year, or its 2011-12 a season of two years."""
    tokens = [_tokens(text) for text in texts]
    shapes = {shape for shape, _ in tokens}
    if shapes <= {"Nn", "nN"}:
        numbers = {parts[shape.index("n")] for shape, parts in tokens}
        from_the_first = min(map(len, numbers)) == 1 or (min(numbers) == "01" and max(numbers) >= "28")
        return from_the_first and max(map(int, numbers)) <= 31
    return shapes == {"Yn"} and all((int(year) + 1) % 100 == int(end) for _, (year, end) in tokens)


def elapsed(text: str, minutes_first: bool = False) -> float:
    """The days in a time of day or a duration, such as 5:31 PM, 26:00:00, 1 day 02:00:00, 1h 30m or PT90M; or NaN."""
    if parts := DAYS_THEN_CLOCK.fullmatch(text):
        return int(parts[1]) + elapsed(parts[2])
    sign = -1 if text.startswith("-") else 1
    text = text.removeprefix("-")
    if clock := CLOCK.fullmatch(text):
        if clock["sign"] == "-" and not (clock["seconds"] or clock["zone"]):
            return np.nan  # 09:00-12:00 is a range
        days = _clock(text, minutes_first)
        return sign * (days % 1 if clock["zone"] or clock["sign"] else days)
    if re.fullmatch(r"P(\d+D)?T[0-9.HMS]+", text):
        text = text[1:].replace("T", "").lower()
    pieces = DURATION_PART.findall(text)
    if not pieces or DURATION_PART.sub("", text):
        return np.nan
    return sign * sum(float(count) * SECONDS_IN[unit[0]] for count, unit in pieces) / SECONDS_IN_A_DAY


def has_minutes_first(texts: Sequence[str]) -> bool:
    """Whether readings with two parts are minutes and seconds, as in race times of 58:10 and 1:02:03."""
    clocks = [clock for text in texts if (clock := CLOCK.fullmatch(text)) and not clock["half"]]
    if any(clock["fraction"] and not clock["seconds"] for clock in clocks):
        return True
    short = [int(clock["hours"]) for clock in clocks if not clock["seconds"]]
    long = [int(clock["hours"]) for clock in clocks if clock["seconds"]]
    if not short or not long:
        return False
    return max(long) < 24 <= max(short) < 60 or (min(long) == 1 and max(long) < min(short))
