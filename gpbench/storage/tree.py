"""The results tree, OUT/NAME/LABEL/. A run's folder is replaced whole or not at all.

A run is assembled in `.LABEL.gpbench-new`. The earlier one steps aside as `.LABEL.gpbench-old` until the new one is in
place. The tree may be any folder of the user's, so whatever is temporary has gpbench in its name.
"""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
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
MANIFEST = "manifest.json"
NEW = ".gpbench-new"
OLD = ".gpbench-old"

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
    for old in out.glob(f"*/.*{OLD}"):
        folder = old.with_name(old.stem.removeprefix("."))
        if folder.exists():
            shutil.rmtree(old, ignore_errors=True)
        else:
            old.rename(folder)
    for new in out.glob(f"*/.*{NEW}"):
        shutil.rmtree(new)


@contextmanager
def _exclusive(out: Path) -> Iterator[None]:
    """Hold the tree, in a sound state, against other writers."""
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".gpbench-lock"):
        _recover(out)
        try:
            yield
        finally:
            _recover(out)


def prepare(out: Path) -> None:
    """Find out before the work, not after it, that the tree can't be written."""
    try:
        with _exclusive(out):
            pass
    except OSError as error:
        raise InputError(f"Cannot write to {out} ({error.strerror}). Choose another --out.") from error


def _written(folder: Path, expected: Iterable[str] = ()) -> JsonObject:
    """The digest of each file that gpbench wrote here, by name. Empty if the folder holds no run.

    If only its metrics show that it does, the `expected` names count as the run's, with no digest to vouch for them.
    """
    match _read_json(folder / MANIFEST):
        case {"versions": {"gpbench": str()}, "files": dict(listed)}:
            return listed | {MANIFEST: _digest(folder / MANIFEST)}
    match _read_json(folder / "metrics.json"):
        case {"schema": int(), "experiment": folder.parent.name, "parameters": dict()}:
            return dict.fromkeys([MANIFEST, *expected])
    return {}


def _digest(path: Path) -> str:
    return files.digest([path.read_bytes()])


def check_replaceable(folder: Path, force: bool) -> None:
    """Refuse, before the work, a run's place that holds something other than an earlier run."""
    if folder.is_symlink() or folder.is_file():
        raise InputError(
            f"{folder} is a file or a link, where a run's folder belongs. Move it, or choose another --out."
        )
    if not force and folder.exists() and any(folder.iterdir()) and not _written(folder):
        raise InputError(
            f"{folder} holds files that gpbench can't tell that it wrote. "
            "Move them, choose another --out, or pass --force to write there."
        )


def taken(folder: Path, names: Collection[str]) -> list[str]:
    """Those of the names that belong to the user's own files in a run's folder."""
    written = _written(folder, names)
    return [name for name in names if name not in written and os.path.lexists(folder / name)]


def _copy_users_files(folder: Path, destination: Path, replaced: Collection[str]) -> None:
    """Copy what the user added to a run's folder, and under a new name each of its files that has been edited."""
    written = _written(folder, replaced)

    def skipped(directory: str, names: list[str]) -> set[str]:
        if directory != str(folder):
            return set()
        return {name for name in (*written, *replaced) if not (folder / name).is_dir()}

    shutil.copytree(folder, destination, symlinks=True, ignore=skipped)
    for path in folder.iterdir():
        if path.name in written and path.is_file() and _digest(path) != written[path.name]:
            shutil.copy2(path, destination / f"{path.stem}.edited-{_digest(path)[:HASH_LENGTH]}{path.suffix}")


def write(out: Path, name: str, run_label: str, contents: Mapping[str, bytes]) -> Path:
    """Store a run's files in place of any of the same names, and return their folder. The user's other files stay."""
    folder = out / name / run_label
    new = folder.with_name(f".{run_label}{NEW}")
    with _exclusive(out):  # which ends by clearing away the old run, or by putting it back
        if folder.exists():
            _copy_users_files(folder, new, contents)
        for file_name, content in contents.items():
            files.write(new / file_name, content)
        if folder.exists():
            folder.rename(folder.with_name(f".{run_label}{OLD}"))
        new.rename(folder)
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
        return _digest(path) == self.manifest["files"].get(name)


def _read_json(path: Path) -> JsonObject:
    """The object that the file holds, or an empty one if it holds none."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def read(folder: Path) -> Stored:
    """The run in this folder. One that is damaged, or from a newer release, is refused."""
    stored = Stored(folder, _read_json(folder / "metrics.json"), _read_json(folder / MANIFEST))
    schema = stored.metrics.get("schema")
    if isinstance(schema, int) and schema > SCHEMA:
        raise InputError(f"{folder} was written by a newer gpbench. Upgrade to read it.")
    match stored.manifest:
        case {"command": str(), "about": str(), "files": dict()} if schema == SCHEMA and stored.holds("metrics.json"):
            return stored
    raise InputError(f"{folder} is damaged, or isn't a gpbench result. Run it again, or move it.")


def folders(out: Path) -> list[Path]:
    """Every run in the tree. Smoke runs are in a tree of their own."""
    if os.access(out, os.W_OK):
        prepare(out)
    paths = [*out.glob("*/*/metrics.json"), *out.glob("*/*/manifest.json")]
    return sorted({path.parent for path in paths if not path.parent.name.startswith(".")})
