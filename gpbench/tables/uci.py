"""Data sets from the UCI repository, through ucimlrepo, which has no deadline, cache or exact errors of its own."""

import http.client
import json
import queue
import ssl
import threading
import urllib.error
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd
import platformdirs
from pandas.errors import EmptyDataError, ParserError
from pydantic import BaseModel, JsonValue

from gpbench.errors import InputError, RunError
from gpbench.storage import files

DEADLINE = 120.0  # seconds


@dataclass(frozen=True)
class DataSet:
    """A whole UCI table, and each column's role: "ID", "Feature", "Target" or "Other"."""

    table: pd.DataFrame
    roles: dict[str, str]

    def columns(self, role: str) -> list[str]:
        """The names of the columns that have this role."""
        return [name for name in self.table.columns if self.roles[name] == role]

    def features_and_targets(self) -> pd.DataFrame:
        """The table without its IDs and other columns, and with its targets last."""
        return self.table[self.columns("Feature") + self.columns("Target")]


class _Cached(BaseModel):
    """A cache file. One that lacks the roles lacks the IDs too, so it counts as damaged."""

    columns: dict[str, list[JsonValue]]
    roles: dict[str, str]

    def data_set(self) -> DataSet:
        return DataSet(pd.DataFrame(self.columns), {name: self.roles[name] for name in self.columns})


def fetch(number: int) -> DataSet:
    """The data set with this number, from the user's cache if it is there."""
    path = platformdirs.user_cache_path("gpbench") / f"uci-{number}.json"
    with suppress(OSError, ValueError, KeyError):
        return _Cached.model_validate_json(path.read_bytes()).data_set()
    answer = _download(number)
    table = answer.data.original
    cached = _Cached(
        columns={name: column.astype(object).where(column.notna(), None).tolist() for name, column in table.items()},
        roles=_roles(list(table.columns), answer.variables),
    )
    with suppress(OSError):  # without a cache it is only slower next time
        files.write(path, cached.model_dump_json().encode())
    return cached.data_set()


def _roles(names: list[str], variables: pd.DataFrame) -> dict[str, str]:
    """Each column's role. Where UCI repeats a name, pandas has called the later columns NAME.1, NAME.2 and so on."""
    declared = {}
    repeats: Counter[str] = Counter()
    for variable in variables.to_dict("records"):
        name = variable["name"]
        declared[f"{name}.{repeats[name]}" if repeats[name] else name] = variable["role"]
        repeats[name] += 1
    undeclared = "Other" if "Feature" in declared.values() else "Feature"
    return {name: declared.get(name, undeclared) for name in names}


def _download(number: int) -> Any:
    from ucimlrepo import fetch_ucirepo

    answers: queue.Queue[Any] = queue.Queue()

    def ask() -> None:
        try:
            answers.put(fetch_ucirepo(id=number))
        except Exception as error:
            answers.put(error)

    threading.Thread(target=ask, daemon=True).start()  # a stalled request can't be cancelled, only left behind
    try:
        answer = answers.get(timeout=DEADLINE)
    except queue.Empty:
        raise RunError(f"UCI didn't send data set {number} within {DEADLINE:g} seconds. Try again later.") from None
    if isinstance(answer, Exception):
        raise _diagnosis(number, answer) from answer
    return answer


def _diagnosis(number: int, error: Exception) -> Exception:
    """ucimlrepo says "not found" for a failed download too, so look at what it was handling."""
    cause = error.__context__
    if type(error).__name__ == "DatasetNotFoundError" and cause is None and "Error reading" not in str(error):
        return InputError(f"UCI has no data set {number} that Python can import. Check the id, or download the file.")
    failed = f"Cannot fetch UCI data set {number}"
    if isinstance(cause, urllib.error.URLError) and isinstance(cause.reason, ssl.SSLCertVerificationError):
        return RunError(
            f"{failed}: the server's certificate can't be verified. Install Python's certificates (on macOS, run "
            "'Install Certificates.command'), or download the file."
        )
    is_unparsed = isinstance(error, json.JSONDecodeError | UnicodeError | ParserError | EmptyDataError)
    if isinstance(error, KeyError | TypeError | ValueError) and not is_unparsed:
        return RunError(f"{failed}: its metadata are broken, or don't match its data. Download the file instead.")
    if isinstance(cause, urllib.error.HTTPError):
        reason = f"its server answered {cause.code} {cause.reason}"
    elif isinstance(cause, urllib.error.URLError):
        reason = f"no connection ({cause.reason})"
    elif isinstance(error, json.JSONDecodeError):
        reason = "the reply wasn't UCI's, perhaps a network's login page"
    elif isinstance(error, http.client.HTTPException | ConnectionError):
        reason = "the connection dropped part way"
    else:
        reason = "the data that arrived are broken"
    return RunError(f"{failed}: {reason}. Check the network, and try again.")
