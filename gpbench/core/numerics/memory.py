"""How much memory this process may use: the machine's, or less inside a container."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

ASSUMED = 16e9  # bytes, on Windows, which has no sysconf


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _limit_files(root: Path) -> Iterator[Path]:
    """Those of this process's control groups and of all their ancestors, each of which binds it (cgroups(7))."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for ancestor in (group, *group.parents):  # a container sees its own group as the topmost
            if not controllers:  # version 2
                yield root / "sys/fs/cgroup" / ancestor / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / ancestor / "memory.limit_in_bytes"


@cache
def limit(root: Path = Path("/")) -> float:
    """The least of the physical memory and the control groups' limits, in bytes. `root` holds proc and sys."""
    if sys.platform == "win32":
        return ASSUMED
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    settings = [_read(path) for path in _limit_files(root)]
    return min([physical, *(int(setting) for setting in settings if setting.isdecimal())])
