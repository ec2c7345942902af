"""Long runs: killed, resumed, and spread over a real Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpbench.calibration.sbc.methods import METHODS
from gpbench.calibration.sbc.runs import run_methods
from gpbench.sbc import calibrate
from gpbench.workers import Workers

METHOD = """
import os, time
import numpy as np

def prior(X, y, X_test, prior, rng):
    with open("calls", "a") as log:
        log.write(".")
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return SHIFT + rng.standard_normal((50, len(X_test)))

SHIFT = 0
"""


def command(out, *extra):
    options = ["--method", "mine:prior", "--replications", "400", "--jobs", "1", "--out", out, "--json", *extra]
    return [sys.executable, "-B", "-m", "gpbench", "run", "sbc-gpc", *options]


def interrupt(folder, how):
    (folder / "mine.py").write_text(METHOD)
    slow = os.environ | {"PAUSE": "0.005"}
    process = subprocess.Popen(command("out"), cwd=folder, env=slow, stderr=subprocess.PIPE)
    deadline = time.monotonic() + 60
    while len(list(folder.glob("out/.checkpoints/*/*.npz"))) < 3 and time.monotonic() < deadline:
        time.sleep(0.02)
    process.send_signal(how)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0


def finish(folder, out, *extra):
    """The metrics, and how many fits it took."""
    (folder / "calls").write_text("")
    metrics = json.loads(subprocess.run(command(out, *extra), cwd=folder, check=True, capture_output=True).stdout)
    return metrics, (folder / "calls").stat().st_size


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_run_resumes_to_the_same_ranks(tmp_path, how):
    interrupt(tmp_path, how)
    damaged = next(tmp_path.glob("out/.checkpoints/*/0-50.npz"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    (resumed, fits), (fresh, _) = finish(tmp_path, "out"), finish(tmp_path, "fresh")
    assert resumed == fresh
    assert 50 <= fits <= 300
    assert_array_equal(*(np.load(next(tmp_path.glob(f"{out}/*/*/ranks_mine_prior.npy"))) for out in ("out", "fresh")))
    assert not list(tmp_path.glob("out/.checkpoints/*"))


def test_other_parameters_or_code_start_afresh(tmp_path):
    interrupt(tmp_path, signal.SIGKILL)
    assert finish(tmp_path, "out", "--variance", "1.0000001")[1] == 400
    (tmp_path / "mine.py").write_text(METHOD.replace("SHIFT = 0", "SHIFT = 1"))
    assert finish(tmp_path, "out")[1] == 400


def test_dask_gives_the_same_ranks_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    local, killed = calibrate("ep", link="probit", replications=40_000), []
    quiet = {"dashboard_address": None, "silence_logs": 50, "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:

        def kill_once(label, done, total):
            if label == "ep" and done and not killed:
                killed.append(done)
                os.kill(cluster.workers[0].pid, signal.SIGKILL)

        (remote,) = run_methods(
            local.problem, [METHODS["ep"]], 40_000, Workers(scheduler=cluster.scheduler_address, progress=kill_once)
        )
        study = tmp_path / "study.toml"
        study.write_text('[[run]]\nexperiment = "sbc-gpr"\nreplications = 100\nsweep.points = [3, 4]\n')
        options = ["--scheduler", cluster.scheduler_address, "--out", tmp_path / "out"]
        subprocess.run([sys.executable, "-m", "gpbench", "study", study, *options], check=True, capture_output=True)
    assert killed[0] < 40_000
    assert_array_equal(remote.ranks["latent"], local.ranks["latent"])
    assert len(list(tmp_path.glob("out/sbc-gpr/*/metrics.json"))) == 2
