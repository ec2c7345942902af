"""Study files: TOML lists of runs, each with an optional sweep over its parameters."""

import itertools
import math
import tomllib
from pathlib import Path
from typing import Any

from gpbench.errors import InputError
from gpbench.running.runner import Run

MOST_RUNS = 10_000


def read_study(path: Path, smoke: bool, format: str, seed: int | None) -> list[Run]:
    """Every run, checked before any starts. In a smoke run, the tiny sizes win over the file's."""
    try:
        study = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from error
    for key in study.keys() - {"run"}:
        raise InputError(f"{path}: {key!r} is outside any run. Put it under a [[run]] heading.")
    entries = study.get("run")
    if not entries or not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f'{path} has no runs. Start each with [[run]] and experiment = "NAME".')
    runs = {}
    for number, entry in enumerate(entries, 1):
        try:
            name = entry.get("experiment")
            if not isinstance(name, str):
                raise InputError('It needs experiment = "NAME".')
            for values in _swept(entry):
                run = Run.of(name, values | ({} if seed is None else {"seed": seed}), smoke, format)
                if smoke:
                    run = Run.of(name, values | run.parameters.SMOKE, smoke, format)
                runs[name, run.label] = run
        except InputError as error:
            raise InputError(f"{path}, run {number}: {str(error).replace('--', '')}") from error
    return list(runs.values())


def _swept(entry: dict[str, Any]) -> list[dict[str, Any]]:
    fixed = {key: value for key, value in entry.items() if key not in ("experiment", "sweep")}
    sweep = entry.get("sweep", {})
    if not isinstance(sweep, dict) or not all(isinstance(values, list) and values for values in sweep.values()):
        raise InputError("A sweep gives each parameter a list of values, as in sweep.variance = [1, 9].")
    for key in fixed.keys() & sweep.keys():
        raise InputError(f"{key!r} is both set and swept. Keep one.")
    if (count := math.prod(map(len, sweep.values()))) > MOST_RUNS:
        raise InputError(f"The sweep has {count:,} runs, and the limit is {MOST_RUNS:,}.")
    points = (fixed | dict(zip(sweep, point)) for point in itertools.product(*sweep.values()))
    return [{key.replace("-", "_"): value for key, value in point.items()} for point in points]
