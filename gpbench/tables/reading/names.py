"""Columns' names: how they are tidied, and how a name that the user typed finds its column."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from gpbench.errors import InputError, unknown


def key(name: str) -> str:
    """What is left of a name without its letter case, its spacing and the way its accents are stored."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def find_column(name: str, names: Iterable[str]) -> str:
    """The one of `names` that the user means by `name`."""
    names = list(names)
    if name in names:
        return name
    matches = [each for each in names if key(each) == key(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could be any of the columns {matches}. Spell it exactly.")
    if not matches:
        raise unknown("column", name, names)
    return matches[0]


def tidy(name: object) -> str:
    """A header's cell as one line of composed (NFC) text."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def unique_names(header: Iterable[object], wanted: Iterable[str], notes: list[str]) -> list[str]:
    """A name of its own for each column. A repeated name is numbered, unless it is wanted and so must be clear."""
    given = [tidy(cell) or f"unnamed {position}" for position, cell in enumerate(header, 1)]
    wanted_keys = {key(name) for name in wanted}
    counts = Counter(given)
    taken = set(given)
    names = []
    seen: Counter[str] = Counter()
    for name in given:
        if counts[name] == 1:
            names.append(name)
            continue
        seen[name] += 1
        while f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        numbered = f"{name} ({seen[name]})"
        if key(name) in wanted_keys:
            raise InputError(f"{counts[name]} columns are named {name!r}. Rename them, or say which, as {numbered!r}.")
        names.append(numbered)
    for name in seen:
        notes.append(f"{counts[name]} columns are named {name!r}, so they were numbered, as in '{name} (1)'.")
    return names
