import os
import shlex

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from gpbench.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_thread_for_each_worker():
    import scipy.linalg  # noqa: F401  (loads the second BLAS, so that it is limited too)

    with threadpool_limits(1 if "PYTEST_XDIST_WORKER" in os.environ else None):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in a fresh folder, and returns its exit status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code, *capsys.readouterr()

    return run
