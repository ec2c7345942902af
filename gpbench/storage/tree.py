"""The results tree, OUT/NAME/LABEL/. A run's folder is replaced whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from gpbench.errors import InputError
from gpbench.storage import files

SCHEMA = 1
LONGEST_LABEL = 80


def spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "+".join(map(spell, value))
    return repr(value).removesuffix(".0") if isinstance(value, float | bool) else str(value)


def label(changed: dict[str, Any]) -> str:
    """A folder name for the parameters that differ from the defaults, legal and distinct on Windows too."""
    exact = ",".join(f"{key.replace('_', '-')}={spell(value)}" for key, value in changed.items()) or "default"
    exact = exact.replace("=True", "=true").replace("=False", "=false")
    legal = re.sub(r"[^a-z0-9=,+._-]+", "_", exact.lower()).rstrip(".")
    if legal == exact and len(legal) <= LONGEST_LABEL:
        return legal
    return f"{legal[: LONGEST_LABEL - 9]}-{files.digest([exact.encode()])[:8]}"


@contextmanager
def _exclusive(out: Path) -> Iterator[None]:
    """Hold the tree, and finish or undo whatever a killed writer left half done."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".lock"):
        for old in out.glob("*/.*.old"):
            if (folder := old.with_name(old.name[1:].removesuffix(".old"))).exists():
                shutil.rmtree(old)
            else:
                old.rename(folder)
        for new in out.glob("*/.*.new"):
            shutil.rmtree(new)
        yield


def prepare(out: Path) -> None:
    """Find out before the work, not after it, that the tree can't be written."""
    try:
        with _exclusive(out):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to {out} ({error.strerror}). Choose another --out.") from error


def write(out: Path, name: str, run_label: str, contents: dict[str, bytes]) -> Path:
    folder = out / name / run_label
    new, old = (folder.with_name(f".{run_label}.{state}") for state in ("new", "old"))
    with _exclusive(out):
        try:
            if folder.exists():  # files that the user put here stay
                listed = _read_json(folder / "manifest.json").get("files")
                theirs = {"manifest.json", *(listed if isinstance(listed, dict) else ())}
                shutil.copytree(folder, new, symlinks=True, ignore=lambda at, _: theirs if at == str(folder) else ())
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
    metrics: dict[str, Any]
    manifest: dict[str, Any]

    def holds(self, name: str) -> bool:
        """Whether this file is still as the run wrote it."""
        path = self.folder / name
        return path.is_file() and files.digest([path.read_bytes()]) == self.manifest["files"].get(name)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def read(folder: Path) -> Stored:
    metrics, manifest = _read_json(folder / "metrics.json"), _read_json(folder / "manifest.json")
    if isinstance(schema := metrics.get("schema"), int) and schema > SCHEMA:
        raise InputError(f"{folder} was written by a newer gpbench. Upgrade to read it.")
    match manifest:
        case {"command": str(), "about": str(), "files": dict()} if schema == SCHEMA:
            if (stored := Stored(folder, metrics, manifest)).holds("metrics.json"):
                return stored
    raise InputError(f"{folder} is damaged, or isn't a gpbench result. Run it again, or remove it.")


def folders(out: Path) -> list[Path]:
    """Every run in the tree. Smoke runs are in a tree of their own."""
    if os.access(out, os.W_OK):
        prepare(out)
    found = {path.parent for name in ("metrics", "manifest") for path in out.glob(f"*/*/{name}.json")}
    return sorted(folder for folder in found if not folder.name.startswith("."))
