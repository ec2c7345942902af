"""The results tree, OUT/NAME/LABEL/. A run's folder is replaced whole or not at all.

A run is assembled in `.LABEL.new`. The earlier one steps aside as `.LABEL.old` until the new one is in place.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from gpbench.errors import InputError
from gpbench.storage import files

SCHEMA = 1
LONGEST_LABEL = 80
HASH_LENGTH = 8

JsonObject = dict[str, Any]  # read from disk, and each experiment has its own entries


def spell(value: object) -> str:
    """A parameter's value as a label or a command shows it: `30` for 30.0, and `a+b` for a list."""
    if isinstance(value, list | tuple):
        return "+".join(map(spell, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value)


def label(changed: Mapping[str, object]) -> str:
    """A folder name for the parameters that differ from the defaults, legal and distinct on Windows too."""
    if not changed:
        return "default"
    exact = ",".join(f"{name.replace('_', '-')}={spell(value)}" for name, value in changed.items())
    exact = exact.replace("=True", "=true").replace("=False", "=false")
    legal = re.sub(r"[^a-z0-9=,+._-]+", "_", exact.lower()).rstrip(".")
    if legal == exact and len(legal) <= LONGEST_LABEL:
        return legal
    suffix = "-" + files.digest([exact.encode()])[:HASH_LENGTH]
    return legal[: LONGEST_LABEL - len(suffix)] + suffix


def _recover(out: Path) -> None:
    """Finish or undo whatever a killed writer left half done."""
    for old in out.glob("*/.*.old"):
        folder = old.with_name(old.stem.removeprefix("."))
        if folder.exists():
            shutil.rmtree(old)
        else:
            old.rename(folder)
    for new in out.glob("*/.*.new"):
        shutil.rmtree(new)


@contextmanager
def _exclusive(out: Path) -> Iterator[None]:
    """Hold the tree, in a sound state, against other writers."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".lock"):
        _recover(out)
        yield


def prepare(out: Path) -> None:
    """Find out before the work, not after it, that the tree can't be written."""
    try:
        with _exclusive(out):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to {out} ({error.strerror}). Choose another --out.") from error


def _copy_users_files(folder: Path, destination: Path) -> None:
    """Copy all that is in a run's folder and that the run didn't write."""
    written = {"manifest.json"}
    listed = _read_json(folder / "manifest.json").get("files")
    if isinstance(listed, dict):
        written.update(listed)

    def skipped(directory: str, names: list[str]) -> set[str]:
        return written if directory == str(folder) else set()

    shutil.copytree(folder, destination, symlinks=True, ignore=skipped)


def write(out: Path, name: str, run_label: str, contents: Mapping[str, bytes]) -> Path:
    """Store a run's files in place of any earlier run's, and return their folder. Files that the user added stay."""
    folder = out / name / run_label
    new = folder.with_name(f".{run_label}.new")
    old = folder.with_name(f".{run_label}.old")
    with _exclusive(out):
        try:
            if folder.exists():
                _copy_users_files(folder, new)
            for file_name, content in contents.items():
                files.write(new / file_name, content)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
    return folder


@dataclass(frozen=True)
class Stored:
    """One run, read back."""

    folder: Path
    metrics: JsonObject
    manifest: JsonObject

    def holds(self, name: str) -> bool:
        """Whether this file is still as the run wrote it."""
        path = self.folder / name
        if not path.is_file():
            return False
        return files.digest([path.read_bytes()]) == self.manifest["files"].get(name)


def _read_json(path: Path) -> JsonObject:
    """The object that the file holds, or an empty one if it holds none."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def read(folder: Path) -> Stored:
    """The run in this folder. One that is damaged, or from a newer release, is refused."""
    stored = Stored(folder, _read_json(folder / "metrics.json"), _read_json(folder / "manifest.json"))
    schema = stored.metrics.get("schema")
    if isinstance(schema, int) and schema > SCHEMA:
        raise InputError(f"{folder} was written by a newer gpbench. Upgrade to read it.")
    match stored.manifest:
        case {"command": str(), "about": str(), "files": dict()} if schema == SCHEMA and stored.holds("metrics.json"):
            return stored
    raise InputError(f"{folder} is damaged, or isn't a gpbench result. Run it again, or remove it.")


def folders(out: Path) -> list[Path]:
    """Every run in the tree. Smoke runs are in a tree of their own."""
    if os.access(out, os.W_OK):
        prepare(out)
    paths = [*out.glob("*/*/metrics.json"), *out.glob("*/*/manifest.json")]
    return sorted({path.parent for path in paths if not path.parent.name.startswith(".")})
