"""The container of a model file: a zip archive of model.json and the .npy arrays that it refers to. No pickle."""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from gpbench.storage import files

CONTENTS = "model.json"
MOST_BYTES = 2 * 10**9
ZIP_SIGNATURE = b"PK\x03\x04"
ENTRY_HEADER_BYTES = 30  # before the entry's name

# JSON in which arrays stand where the file refers to them.
Tree: TypeAlias = Mapping[str, "Tree"] | Sequence["Tree"] | np.ndarray | str | float | None

# What zipfile, json and NumPy raise on bytes that aren't what they should be.
_BAD_BYTES = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


class ForeignError(Exception):
    """The file is something other than a model."""


class DamagedError(Exception):
    """The file is a model, but it is not as it was written. The message says where."""


class NewerError(Exception):
    """The file holds something that this release doesn't know. The message names it."""


def write(path: Path, tree: Tree) -> None:
    """Store the tree atomically. The same tree gives the same bytes, since no entry has a date."""
    arrays: list[np.ndarray] = []
    text = json.dumps(_with_references(tree, arrays), allow_nan=False)
    with files.atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(CONTENTS), text)
        for index, array in enumerate(arrays):
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{index}.npy"), buffer.getvalue())


def _with_references(tree: Tree, arrays: list[np.ndarray]) -> Tree:
    """Strict JSON: each array moves to `arrays`, and leaves its number behind."""
    if isinstance(tree, float) and not math.isfinite(tree):
        tree = np.array(tree)  # JSON has no NaN or infinity
    match tree:
        case np.ndarray():
            arrays.append(tree)
            return {"array": len(arrays) - 1}
        case dict():
            return {key: _with_references(value, arrays) for key, value in tree.items()}
        case list():
            return [_with_references(value, arrays) for value in tree]
    return tree


def has_contents(path: Path) -> bool:
    """Whether the file is a zip archive with a model.json, or the start of one."""
    with path.open("rb") as file:
        start = file.read(ENTRY_HEADER_BYTES + len(CONTENTS))
    if start.startswith(ZIP_SIGNATURE) and start.endswith(CONTENTS.encode()):
        return True  # the first entry's name survives in a file that has lost its end
    try:
        with zipfile.ZipFile(path) as archive:
            return CONTENTS in archive.namelist()
    except _BAD_BYTES:
        return False


def read(path: Path) -> Tree:
    """The tree that was written. The archive's checksums catch changed bytes."""
    if not has_contents(path):
        raise ForeignError
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MOST_BYTES:
                    raise DamagedError(f"it unpacks to more than {MOST_BYTES / 1e9:g} GB")
                return json.loads(_entry(archive, CONTENTS), object_hook=lambda node: _resolved(node, archive))
        except _BAD_BYTES as error:
            raise DamagedError("it is cut short, or its bytes have changed") from error


def _entry(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise DamagedError(f"{name} is missing")
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DamagedError(f"{name} is packed in an unknown way")
    return archive.read(name)


def _resolved(node: dict[str, Tree], archive: zipfile.ZipFile) -> Tree:
    """The array that this JSON object refers to, if it is a reference. An array with no axes is a number."""
    match node:
        case {"array": int(index)}:
            array = np.lib.format.read_array(io.BytesIO(_entry(archive, f"{index}.npy")), allow_pickle=False)
            return array if array.ndim else array.item()
    return node
