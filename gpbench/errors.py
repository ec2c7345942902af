"""The errors that reach users as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the cure."""


class RunError(RuntimeError):
    """A run that was rightly asked for, and failed."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    typed = str(name).lower()
    swapped = [choice for choice in by_lower_case if sorted(choice) == sorted(typed)]
    if close := swapped or get_close_matches(typed, by_lower_case, n=1):
        return InputError(f"Unknown {kind} {name!r}. Did you mean {by_lower_case[close[0]]!r}?")
    listed = list(by_lower_case.values())
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(listed[:30])}{', …' * (len(listed) > 30)}.")
