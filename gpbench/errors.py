"""The errors that reach users as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CHOICES_LISTED = 30


class InputError(ValueError):
    """Bad usage or input. The message names the cause and the cure."""


class KeywordError(InputError, TypeError):
    """A keyword that a constructor doesn't take, which Python's callers expect to be a TypeError."""


class RunError(RuntimeError):
    """A run that was rightly asked for, and failed."""


class KilledWorkerError(RunError):
    """A worker process died with its work unfinished."""

    def __str__(self) -> str:
        return "A worker process was killed, perhaps for lack of memory. Use smaller sizes, or fewer --jobs."


def unknown(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a misspelt name. It suggests the nearest choice, or lists the choices if none is near.

    Examples
    --------
    >>> print(unknown("method", "lapalce", ["laplace", "ep"]))
    Unknown method 'lapalce'. Did you mean 'laplace'?
    """
    by_lower_case = {choice.lower(): choice for choice in choices}
    typed = str(name).lower()
    # Swapped letters spoil too much of a short name for difflib to see the likeness.
    anagrams = [choice for choice in by_lower_case if sorted(choice) == sorted(typed)]
    close = anagrams or get_close_matches(typed, by_lower_case, n=1)
    if close:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {by_lower_case[close[0]]!r}?")
    listed = list(by_lower_case.values())
    if len(listed) > MOST_CHOICES_LISTED:
        listed = [*listed[:MOST_CHOICES_LISTED], "…"]
    return InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(listed)}.")
