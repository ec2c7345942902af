"""Runs experiments, and turns what they return into files."""

import io
import json
import math
import platform
import shlex
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
from threadpoolctl import threadpool_info, threadpool_limits

from gpbench import plots
from gpbench.errors import InputError
from gpbench.experiments import EXPERIMENTS
from gpbench.experiments.base import Result
from gpbench.options import Parameters, flag
from gpbench.running import catalogue
from gpbench.storage import files, tree
from gpbench.version import __version__
from gpbench.workers import Workers

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "matplotlib")  # whose versions a manifest records
Contents = dict[str, bytes]  # a run's files, by name


@dataclass(frozen=True)
class Run:
    """One experiment or comparison, with its settings and the format of its figures."""

    name: str
    parameters: Parameters
    smoke: bool = False
    format: str = "png"

    @classmethod
    def of(cls, name: str, values: Mapping[str, object], smoke: bool = False, format: str = "png") -> Self:
        """The run for a user's values, which are checked now."""
        settings = catalogue.find(name).settings
        if smoke:
            values = {**settings.SMOKE, **values}
        return cls(name, settings.checked(values), smoke, format)

    @property
    def label(self) -> str:
        """The name of its folder."""
        return tree.label(self.parameters.identity(self.smoke))

    def folder(self, out: Path) -> Path:
        """Its place in the results tree."""
        return out / self.name / self.label

    @property
    def command(self) -> str:
        """The command line that makes it again."""
        words = ["gpbench", self.name] if self.name == catalogue.COMPARE else ["gpbench", "run", self.name]
        for name, value in self.parameters.changed(self.smoke).items():
            words += _words(name, value)
        if self.smoke:
            words.append("--smoke")
        if self.format != "png":
            words += ["--format", self.format]
        return shlex.join(words)


def _words(name: str, value: object) -> list[str]:
    """One parameter on the command line."""
    if name == "data":
        return [str(value)]
    if isinstance(value, bool):
        return [flag(name if value else f"no_{name}")]
    if isinstance(value, list):
        return [word for item in value for word in _words(name, item)]
    return [flag(name), tree.spell(value)]


class Outcome(NamedTuple):
    """What a run stored and a sentence for each file that it had to leave out, or else why it failed."""

    run: Run
    stored: tree.Stored | None = None
    error: Exception | None = None
    omissions: tuple[str, ...] = ()


class Finished(NamedTuple):
    """A run that is ready to store. `omitted` says, by a file's name, why it is missing."""

    contents: Contents
    omitted: dict[str, str]
    manifest: tree.JsonObject


def everything(smoke: bool, format: str, seed: int | None) -> list[Run]:
    """What `run all` runs."""
    seeded = {} if seed is None else {"seed": seed}
    runs = []
    for name, entry in EXPERIMENTS.items():
        runs += [Run.of(name, {**values, **seeded}, smoke, format) for values in entry.runs]
    return runs


def _plain(value: object) -> object:
    """The same in strict JSON's types. What isn't finite becomes null."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def to_json(content: object) -> bytes:
    """Strict JSON, from content that may hold NumPy's types."""
    return json.dumps(_plain(content), indent=1, allow_nan=False).encode() + b"\n"


def _contents(run: Run, result: Result) -> tuple[Contents, dict[str, str]]:
    """The files, and why any figure is not among them."""
    header = {"schema": tree.SCHEMA, "experiment": run.name, "parameters": run.parameters.model_dump()}
    contents = {"metrics.json": to_json({**header, **result.metrics})}
    for name, array in result.arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        contents[f"{name}.npy"] = buffer.getvalue()
    omitted = {}
    for name, figure in result.figures.items():
        if name.startswith("fig") and not run.parameters.as_in_thesis:
            name = name.partition("-")[2]
        for extension in dict.fromkeys(["png", run.format]):  # the report needs the PNG
            try:
                contents[f"{name}.{extension}"] = plots.render(figure, extension)
            except Exception as error:  # whatever it is, the numbers are worth keeping
                omitted[f"{name}.{extension}"] = plots.failure(error)
    return contents, omitted


def _versions() -> dict[str, str]:
    libraries = {library: metadata.version(library) for library in LIBRARIES}
    return {"gpbench": __version__, "python": platform.python_version(), **libraries}


def execute(run: Run, workers: Workers) -> Finished:
    """One run's files. BLAS gets one thread, so that the numbers don't depend on what else is running."""
    runnable = catalogue.find(run.name)
    started = time.perf_counter()
    with threadpool_limits(None if run.parameters.MEASURES_TIME else 1), plots.style():
        threads = max((pool["num_threads"] for pool in threadpool_info()), default=1)
        result = runnable.run(run.parameters, workers)
        computed = time.perf_counter()
        contents, omitted = _contents(run, result)
    drawn = time.perf_counter()
    manifest = {
        "command": run.command,
        "about": runnable.about,
        "versions": _versions(),
        "source_hash": files.package_hash(),
        "data_hash": result.data_hash or files.package_hash("*.csv"),
        "threads": threads,
        "seconds": {"compute": round(computed - started, 2), "draw": round(drawn - computed, 2)},
    }
    return Finished(contents, omitted, manifest)


def _attempt(run: Run, workers: Workers) -> Finished | Exception:
    try:
        return execute(run, workers)
    except Exception as error:
        return error


def _store(run: Run, finished: Finished | Exception, out: Path, force: bool) -> Outcome:
    if isinstance(finished, Exception):
        return Outcome(run, error=finished)
    taken = [] if force else tree.taken(run.folder(out), finished.contents)
    omitted = finished.omitted | dict.fromkeys(taken, "a file of yours has that name. Move it, or pass --force.")
    contents = {name: content for name, content in finished.contents.items() if name not in omitted}
    manifest = finished.manifest | {"files": {name: files.digest([content]) for name, content in contents.items()}}
    if omitted:
        manifest["omitted"] = list(omitted)
    try:
        tree.check_replaceable(run.folder(out), force)  # again, since the work may have taken hours
        folder = tree.write(out, run.name, run.label, contents | {tree.MANIFEST: to_json(manifest)})
    except (OSError, InputError) as error:
        return Outcome(run, error=error)
    omissions = tuple(f"The run is stored without {name}: {reason}" for name, reason in omitted.items())
    return Outcome(run, stored=tree.read(folder), omissions=omissions)


def perform(runs: list[Run], out: Path, workers: Workers, force: bool = False) -> Iterator[Outcome]:
    """Run and store each. One that fails doesn't stop the others. Those that measure time run last, and alone.

    Files that gpbench can't tell that it wrote are replaced only with `force`.
    """
    tree.prepare(out)
    for run in runs:
        tree.check_replaceable(run.folder(out), force)
    workers = replace(workers, checkpoints=out / ".checkpoints")
    alone = [run for run in runs if len(runs) == 1 or run.parameters.MEASURES_TIME]
    together = [run for run in runs if run not in alone]
    if together:
        # Each run has one process. On a cluster, that process may not see this machine's folders.
        inner = Workers(checkpoints=None if workers.scheduler else workers.checkpoints)
        workers.progress("runs", 0, len(runs))
        attempts = workers.map_apart(partial(_attempt, workers=inner), together)
        for done, (index, finished) in enumerate(attempts, 1):
            yield _store(together[index], finished, out, force)
            workers.progress("runs", done, len(runs))
    for run in alone:
        yield _store(run, _attempt(run, workers), out, force)


def is_current(run: Run, out: Path) -> bool:
    """Whether the tree holds this run, whole and made by this source code and data."""
    try:
        stored = tree.read(run.folder(out))
    except InputError:
        return False
    same_source = stored.manifest.get("source_hash") == files.package_hash()
    same_data = stored.manifest.get("data_hash") == files.package_hash("*.csv")
    whole = "omitted" not in stored.manifest and all(stored.holds(name) for name in stored.manifest["files"])
    return same_source and same_data and whole
