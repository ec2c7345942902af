"""Closed pipes and signals, tried on real processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
needs_two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="one core starts no workers")

GPBENCH = [sys.executable, "-B", "-m", "gpbench"]
METHODS = """
import os, signal, time
from pathlib import Path

def waits(X, y, X_test, prior, rng):
    Path(f"{os.getpid()}.worker").touch()
    time.sleep(60)

def dies(X, y, X_test, prior, rng):
    os.kill(os.getpid(), signal.SIGKILL)
"""
ENDED_WHILE_WRITING = """
import os, signal, sys
from gpbench.cli import main
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)
main(sys.argv[1:])
"""
SBC = "run sbc-gpc --replications 400 --jobs 2 --method"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(METHODS)


def study(*methods):
    runs = [f'[[run]]\nexperiment = "sbc-gpc"\nreplications = 20\nmethod = ["{method}"]\n' for method in methods]
    Path("s.toml").write_text("".join(run + f"seed = {seed}\n" for seed, run in enumerate(runs)))
    return "study s.toml --jobs 2"


def eventually(condition):
    deadline = time.monotonic() + 40
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("compare snelson --models linear --folds 2", "results/compare/*/report.html"),
        ("fit snelson --method linear --model m.gp", "m.gp"),
    ],
)
def test_a_closed_pipe_loses_nothing(line, result):
    reader, writer = os.pipe()
    os.close(reader)
    status = subprocess.run([*GPBENCH, *line.split()], stdout=writer, stderr=writer).returncode
    os.close(writer)
    assert (status, len(list(Path().glob(result)))) == (0, 1)


def test_sigterm_in_a_write_leaves_no_partial_file():
    ended = subprocess.run([sys.executable, "-c", ENDED_WHILE_WRITING, "run", "prior-posterior"], capture_output=True)
    assert (ended.returncode, ended.stderr) == (128 + signal.SIGTERM, b"")
    assert not list(Path("results/prior-posterior").iterdir())


@needs_two_cores
@pytest.mark.parametrize(("how", "several_runs"), [("SIGKILL", False), ("SIGKILL", True), ("SIGTERM", True)])
def test_workers_end_with_their_parent(how, several_runs):
    line = study("mine:waits", "mine:waits") if several_runs else f"{SBC} mine:waits"
    with subprocess.Popen([*GPBENCH, *line.split()], stderr=subprocess.DEVNULL) as parent:
        started = eventually(lambda: len(list(Path().glob("*.worker"))) == 2)
        parent.send_signal(signal.Signals[how])
    assert started
    assert eventually(lambda: not any(is_running(path.stem) for path in Path().glob("*.worker")))


@needs_two_cores
@pytest.mark.parametrize(("several_runs", "stored"), [(False, 0), (True, 2)])
def test_a_killed_worker_costs_one_run_and_one_line(several_runs, stored):
    line = study("mine:dies", "ep", "laplace") if several_runs else f"{SBC} mine:dies"
    ended = subprocess.run([*GPBENCH, *line.split()], capture_output=True, text=True)
    (message,) = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert all(word in message for word in ("sbc-gpc/", "mine_dies", "killed"))
    assert len(list(Path().glob("results/*/*/metrics.json"))) == stored
