"""Runs experiments, and turns what they return into files."""

import io
import json
import math
import platform
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
from threadpoolctl import threadpool_info, threadpool_limits

from gpbench import __version__, plots
from gpbench.errors import InputError
from gpbench.experiments import EXPERIMENTS, module
from gpbench.experiments.base import Parameters, Result
from gpbench.storage import files, tree
from gpbench.workers import Workers


@dataclass(frozen=True)
class Run:
    name: str
    parameters: Parameters
    smoke: bool = False
    format: str = "png"

    @classmethod
    def of(cls, name: str, values: dict[str, Any], smoke: bool = False, format: str = "png") -> "Run":
        kind = module(name).Settings
        return cls(name, kind.checked((kind.SMOKE if smoke else {}) | values), smoke, format)

    @property
    def label(self) -> str:
        return tree.label(self.parameters.identity(self.smoke))

    @property
    def command(self) -> str:
        words = ["gpbench", self.name] if self.name == "compare" else ["gpbench", "run", self.name]
        for key, value in self.parameters.changed(self.smoke).items():
            option = key.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{option}" if value else f"--no-{option}")
            else:
                for each in value if isinstance(value, list) else [value]:
                    words += [each] if key == "data" else [f"--{option}", tree.spell(each)]
        return shlex.join(words + ["--smoke"] * self.smoke + ["--format", self.format] * (self.format != "png"))


class Outcome(NamedTuple):
    run: Run
    stored: tree.Stored | None
    error: Exception | None = None


def everything(smoke: bool, format: str, seed: int | None) -> list[Run]:
    """What `run all` runs."""
    seeded = {} if seed is None else {"seed": seed}
    return [
        Run.of(name, values | seeded, smoke, format) for name, entry in EXPERIMENTS.items() for values in entry.runs
    ]


def _plain(value: Any) -> Any:
    """The same in strict JSON's types. What isn't finite becomes null."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(content: Any) -> bytes:
    return json.dumps(_plain(content), indent=1, allow_nan=False).encode() + b"\n"


def _contents(run: Run, result: Result) -> dict[str, bytes]:
    header = {"schema": tree.SCHEMA, "experiment": run.name, "parameters": run.parameters.model_dump()}
    contents = {"metrics.json": to_json(header | result.metrics)}
    for name, array in result.arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        contents[f"{name}.npy"] = buffer.getvalue()
    for name, figure in result.figures.items():
        if name.startswith("fig") and not run.parameters.as_in_thesis:
            name = name.partition("-")[2]
        for extension in dict.fromkeys(["png", run.format]):  # the report needs the PNG
            contents[f"{name}.{extension}"] = plots.render(figure, extension)
    return contents


def execute(run: Run, workers: Workers) -> dict[str, bytes]:
    """One run's files. BLAS gets one thread, so that the numbers don't depend on what else is running."""
    experiment, started = module(run.name), time.perf_counter()
    with threadpool_limits(None if run.parameters.MEASURES_TIME else 1), plots.style():
        threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
        result = experiment.run(run.parameters, workers)
        computed = time.perf_counter()
        contents = _contents(run, result)
    libraries = ("numpy", "scipy", "pandas", "scikit-learn", "matplotlib")
    manifest = {
        "command": run.command,
        "about": experiment.__doc__,
        "versions": {"gpbench": __version__, "python": platform.python_version()}
        | {library: metadata.version(library) for library in libraries},
        "source_hash": files.package_hash(),
        "data_hash": result.data_hash or files.package_hash("*.csv"),
        "threads": threads,
        "seconds": {"compute": round(computed - started, 2), "draw": round(time.perf_counter() - computed, 2)},
        "files": {name: files.digest([content]) for name, content in contents.items()},
    }
    return contents | {"manifest.json": to_json(manifest)}


def _attempt(task: tuple[Run, Workers]) -> dict[str, bytes] | Exception:
    try:
        return execute(*task)
    except Exception as error:
        return error


def perform(runs: list[Run], out: Path, workers: Workers) -> Iterator[Outcome]:
    """Run and store each. One that fails doesn't stop the others. Those that measure time run last, and alone."""
    tree.prepare(out)
    workers = replace(workers, checkpoints=out / ".checkpoints")
    alone = [run for run in runs if len(runs) == 1 or run.parameters.MEASURES_TIME]
    together = [run for run in runs if run not in alone]
    inner = Workers(checkpoints=None if workers.scheduler else workers.checkpoints)

    def stored(run: Run, contents: dict[str, bytes] | Exception) -> Outcome:
        if isinstance(contents, Exception):
            return Outcome(run, None, contents)
        try:
            return Outcome(run, tree.read(tree.write(out, run.name, run.label, contents)))
        except OSError as error:
            return Outcome(run, None, error)

    if together:
        workers.progress("runs", 0, len(runs))
        for done, (index, contents) in enumerate(workers.map(_attempt, [(run, inner) for run in together]), 1):
            yield stored(together[index], contents)
            workers.progress("runs", done, len(runs))
    for run in alone:
        yield stored(run, _attempt((run, workers)))


def is_current(run: Run, out: Path) -> bool:
    """Whether the tree holds this run, whole and made by this source code and data."""
    try:
        stored = tree.read(out / run.name / run.label)
    except InputError:
        return False
    hashes = {"source_hash": files.package_hash(), "data_hash": files.package_hash("*.csv")}
    return hashes.items() <= stored.manifest.items() and all(map(stored.holds, stored.manifest["files"]))
