"""Writing files so that a crash leaves the old one or the new one, and telling one source tree from another."""

import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

PACKAGE = Path(__file__).parents[1]


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes) -> None:
    """Replace the file whole, or not at all."""
    with atomic(path) as file:
        file.write(content)


def check_writable(path: Path) -> None:
    """Raise now the OSError that writing `path` would raise after the work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path.parent).close()


def digest(parts: Iterable[bytes]) -> str:
    """A short hash of the parts. Each is hashed alone first, so that moving a boundary changes the result."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part).digest())
    return whole.hexdigest()[:16]


@cache
def package_hash(pattern: str = "*.py") -> str:
    """The digest of the package's files whose names match the pattern."""
    paths = sorted(PACKAGE.rglob(pattern))
    return digest(path.read_bytes() for path in paths)
