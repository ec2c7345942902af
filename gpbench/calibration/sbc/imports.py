"""Users' code, named as "package.module:name": loading it, and telling when it has changed."""

import importlib
import importlib.metadata
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType

from gpbench.errors import InputError
from gpbench.storage.files import digest


@cache
def load(name: str, kind: str) -> object:
    """The named object, whose module may be in the current folder. `kind` is what an error calls it."""
    module, _, attribute = name.partition(":")
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.append(here)
    try:
        with redirect_stdout(sys.stderr):  # standard output may be carrying JSON
            return getattr(importlib.import_module(module), attribute)
    except Exception as error:
        raise InputError(
            f"Cannot load the {kind} {name!r} ({type(error).__name__}: {error}). "
            "Write it as package.module:name, importable from this folder."
        ) from error


def is_ours(thing: object) -> bool:
    """Whether an object's class is part of gpbench, whose own hash then covers its code."""
    return _package_of(type(thing).__module__) == "gpbench"


def code_fingerprint(name: str) -> str:
    """Changes with a loaded name's own package, any module loaded from outside the environment, or any upgrade."""
    package = sys.modules[_package_of(name.partition(":")[0])]
    paths = {path for folder in vars(package).get("__path__", ()) for path in Path(folder).rglob("*.py")}
    paths.update(_local_sources())
    versions = sorted(f"{each.name} {each.version}" for each in importlib.metadata.distributions())
    return digest([*(path.read_bytes() for path in sorted(paths)), "\n".join(versions).encode()])


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _local_sources() -> list[Path]:
    """The files of the loaded modules that are neither installed nor gpbench's."""
    paths = []
    for module in list(sys.modules.values()):
        if not isinstance(module, ModuleType):
            continue
        file = vars(module).get("__file__")
        if not file or _package_of(module.__name__) in ("gpbench", "__main__"):
            continue
        if not file.startswith((sys.prefix, sys.base_prefix)) and Path(file).is_file():
            paths.append(Path(file))
    return paths
