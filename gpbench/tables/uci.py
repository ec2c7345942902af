"""Data sets from the UCI repository, through ucimlrepo, which has no deadline, cache or exact errors of its own."""

import http.client
import json
import queue
import threading
import urllib.error
from contextlib import suppress
from typing import Any

import pandas as pd
import platformdirs

from gpbench.errors import InputError, RunError
from gpbench.storage import files

DEADLINE = 120.0  # seconds


def fetch(number: int) -> tuple[pd.DataFrame, list[str]]:
    """The features, then the targets, and the targets' names."""
    cached = platformdirs.user_cache_path("gpbench") / f"uci-{number}.json"
    try:
        return _table(json.loads(cached.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        data = _download(number).data
    parts = [part for part in (data.features, data.targets) if part is not None] or [data.original]
    content = {
        "columns": {name: column.tolist() for part in parts for name, column in part.items()},
        "targets": [] if data.targets is None else list(data.targets),
    }
    with suppress(OSError):  # without a cache it is only slower next time
        files.write(cached, json.dumps(content).encode())
    return _table(content)


def _table(content: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    return pd.DataFrame(content["columns"]), content["targets"]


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
    return RunError(f"Cannot fetch UCI data set {number}: {reason}. Check the network, and try again.")
