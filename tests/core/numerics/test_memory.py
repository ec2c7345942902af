import pytest

from gpbench.core.numerics import linalg, memory
from gpbench.errors import InputError
from gpbench.storage import files


@pytest.mark.parametrize(
    ("groups", "settings"),
    [
        ("0::/", {"memory.max": "5000"}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000", "memory.max": "9000", "c/memory.max": "1"}),
        ("4:memory:/docker/a\n0::/", {"memory/memory.limit_in_bytes": "5000"}),
        ("4:cpu,memory:/a", {"memory/a/memory.limit_in_bytes": "5000", "memory/memory.limit_in_bytes": str(2**63)}),
    ],
)
def test_the_tightest_limit_on_this_process_counts(tmp_path, groups, settings):
    files.write(tmp_path / "proc/self/cgroup", f"{groups}\n".encode())
    for name, setting in settings.items():
        files.write(tmp_path / "sys/fs/cgroup" / name, f"{setting}\n".encode())
    assert memory.limit(tmp_path) == 5000


def test_the_guard_goes_by_that_limit(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 0.5e9)
    linalg.require_memory(5000, 1, "")
    with pytest.raises(InputError, match=r"need 0\.8 GB, and there are 0\.5"):
        linalg.require_memory(10_000, 1, "")
