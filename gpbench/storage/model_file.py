"""A model file's heading: its format and version, and the migrations that bring older files up to date."""

from collections.abc import Callable
from pathlib import Path

from gpbench.storage import archive, version_1
from gpbench.storage.archive import DamagedError, ForeignError, NewerError, Tree
from gpbench.storage.records import Record
from gpbench.version import __version__

FORMAT = "gpbench model"
VERSION = 2

# Each turns the model of its version into that of the next.
MIGRATIONS: dict[int, Callable[[Tree], Tree]] = {1: version_1.migrate}


def write(path: str | Path, record: Record) -> None:
    """Store an estimator's or a table model's record, atomically."""
    content: Tree = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": record.tree()}
    archive.write(Path(path), content)


def is_model(path: Path) -> bool:
    """Whether the file looks like a model of any version, so that a new one may replace it."""
    return archive.has_contents(path)


def read(path: Path) -> Tree:
    """The file's model, in the current version."""
    content = archive.read(path)
    match content:
        case {"format": str(name)} if name == FORMAT:
            pass
        case _:
            raise ForeignError
    match content:
        case {"version": int(version)} if version > VERSION:
            raise NewerError(f"format version {version}")
        case {"version": int(version), "model": model} if version >= 1:
            for step in range(version, VERSION):
                model = MIGRATIONS[step](model)
            return model
    raise DamagedError("its version or its model is missing")
