import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make") or sys.platform == "win32", reason="needs make")

# This interpreter under another version's name. Its environments have no pip, which would take seconds.
PRETENDER = """#!/bin/sh
if [ "$1" = -c ]; then exec "{python}" -c "import sys; sys.version_info = {version}; sys.version = '{version}'; $2"; fi
"{python}" "$@" --without-pip && rm "$4/bin/python" && cp "$0" "$4/bin/python"
"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("MAKEFLAGS", "VENV"):  # an outer make sets them
        monkeypatch.delenv(name, raising=False)
    shutil.copy(Path(__file__).parents[1] / "Makefile", tmp_path)

    def run(minor):
        python = tmp_path / f"python3.{minor}"
        python.write_text(PRETENDER.format(python=sys.executable, version=(3, minor)))
        python.chmod(0o755)
        return subprocess.run(["make", ".venv/.python", f"PYTHON={python}"], capture_output=True, text=True)

    return run


def test_only_another_python_that_is_new_enough_replaces_the_environment(make):
    assert make(12).returncode == 0
    installed = Path(".venv/.installed")
    installed.touch()
    assert (make(12).returncode, installed.exists()) == (0, True)
    refused = make(9)
    assert (refused.returncode, installed.exists()) == (2, True)
    assert "needs Python 3.11 or newer" in refused.stderr and "is 3.9." in refused.stderr
    assert (make(13).returncode, installed.exists()) == (0, False)
    assert "(3, 13)" in Path(".venv/bin/python").read_text()


@pytest.mark.parametrize("names", [["bin"], ["pyvenv.cfg", "thesis.tex"]])
def test_a_folder_that_is_not_only_an_environment_stays(make, names):
    Path(".venv").mkdir()
    for name in names:
        Path(".venv", name).touch()
    assert "left alone" in make(12).stderr
    assert sorted(path.name for path in Path(".venv").iterdir()) == names
