"""Study files: TOML lists of runs, each with an optional sweep over its parameters."""

import itertools
import math
import tomllib
from collections.abc import Iterator
from pathlib import Path

from gpbench.errors import InputError
from gpbench.running.runner import Run

MOST_RUNS = 10_000
Entry = dict[str, object]  # what stands under one [[run]] heading


def read_study(path: Path, smoke: bool, format: str, seed: int | None) -> list[Run]:
    """Every run, once, checked before any starts. In a smoke run, the tiny sizes win over the file's."""
    runs = {}
    for number, entry in enumerate(_entries(path), 1):
        try:
            for run in _runs(entry, smoke, format, seed):
                runs[run.name, run.label] = run
        except InputError as error:
            reason = str(error).replace("--", "")  # the file has keys, not options
            raise InputError(f"{path}, run {number}: {reason}") from error
    return list(runs.values())


def _entries(path: Path) -> list[Entry]:
    try:
        study = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    for key in study:
        if key != "run":
            raise InputError(f"{path}: {key!r} is outside any run. Put it under a [[run]] heading.")
    entries = study.get("run")
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f'{path} has no runs. Start each with [[run]] and experiment = "NAME".')
    return entries


def _runs(entry: Entry, smoke: bool, format: str, seed: int | None) -> Iterator[Run]:
    name = entry.get("experiment")
    if not isinstance(name, str):
        raise InputError('It needs experiment = "NAME".')
    for values in _swept(entry):
        if seed is not None:
            values["seed"] = seed
        run = Run.of(name, values, smoke, format)  # checks the file's own sizes, even in a smoke run
        if smoke:
            run = Run.of(name, {**values, **run.parameters.SMOKE}, smoke, format)
        yield run


def _swept(entry: Entry) -> Iterator[dict[str, object]]:
    """The parameters' values at each point of the entry's sweep."""
    fixed = {key: value for key, value in entry.items() if key not in ("experiment", "sweep")}
    sweep = entry.get("sweep", {})
    if not isinstance(sweep, dict) or not all(isinstance(values, list) and values for values in sweep.values()):
        raise InputError("A sweep gives each parameter a list of values, as in sweep.variance = [1, 9].")
    for key in sweep:
        if key in fixed:
            raise InputError(f"{key!r} is both set and swept. Keep one.")
    count = math.prod(len(values) for values in sweep.values())
    if count > MOST_RUNS:
        raise InputError(f"The sweep has {count:,} runs, and the limit is {MOST_RUNS:,}.")
    for point in itertools.product(*sweep.values()):
        values = fixed | dict(zip(sweep, point))
        yield {key.replace("-", "_"): value for key, value in values.items()}
