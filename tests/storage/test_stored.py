"""Files from every released version open, and damaged or foreign ones are refused in one line."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpbench
from gpbench import InputError
from gpbench.storage import files
from gpbench.storage.model_file import VERSION
from gpbench.storage.posteriors.dense import ExactRecord

STORED = Path(__file__).parents[1] / "stored"
FIRST = STORED / "0.1.0"
TABLE_MODEL = FIRST / "regression.gp"


def short(path):
    return path.relative_to(STORED).as_posix()


@pytest.mark.parametrize("model", sorted(STORED.glob("*/*.gp")), ids=short)
def test_a_released_table_model_predicts_what_it_did(cli, model):
    found = pd.read_csv(io.StringIO(cli(f"predict '{model}' '{model.with_name('rows.csv')}'")[1]))
    pd.testing.assert_frame_equal(found, pd.read_csv(model.with_suffix(".csv")), rtol=1e-6)


@pytest.mark.parametrize("results", sorted(STORED.glob("*/results")), ids=short)
def test_a_released_results_tree_opens_whole(cli, results):
    shutil.copytree(results, "results")
    assert cli("report")[0] == 0
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert page.count("<img") == len(list(results.glob("*/*/*.png"))) > 0
    assert "Exact GP regression is calibrated" in page and "Best: " in page


@pytest.mark.parametrize("name", ["metrics.json", "manifest.json"])
@pytest.mark.parametrize("content", [b"", b'{"schema": 1, "mod', b"[]", b'{"schema": 1, "files": 3}', b"\xff" * 9])
def test_a_damaged_result_is_named_and_can_be_remade(cli, name, content):
    cli("run prior-posterior")
    Path("results/prior-posterior/default", name).write_bytes(content)
    status, _, err = cli("report")
    assert (status, "default is damaged" in err) == (2, True)
    assert cli("run prior-posterior")[0] == cli("report")[0] == 0


def rewritten(path, change):
    """The model's bytes, with `change` applied to its model.json."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(buffer, "w") as copy:
        content = json.loads(source.read("model.json"))
        change(content)
        for name in source.namelist():
            copy.writestr(name, json.dumps(content) if name == "model.json" else source.read(name))
    return buffer.getvalue()


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    """The stored table model, in the current version."""
    path = tmp_path_factory.mktemp("current") / "model.gp"
    gpbench.load(TABLE_MODEL).save(path)
    return path


def posterior(content):
    return content["model"]["estimator"]["posterior"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(version=VERSION + 1), f"newer gpbench.*format version {VERSION + 1}"),
        (lambda content: posterior(content).update(kind="future"), "newer gpbench.*the posterior 'future'"),
        (lambda content: posterior(content)["kernel"].update(name="future"), "newer gpbench.*the kernel 'future'"),
        (lambda content: content.update(format="other"), "isn't a gpbench model"),
        (lambda content: content.update(version=0), "damaged.*version"),
        (lambda content: posterior(content).pop("weights"), "damaged.*weights"),
        (lambda content: posterior(content).update(weights={"array": 99}), "damaged.*99.npy is missing"),
        (lambda content: posterior(content).update(weights=posterior(content)["X"]), "damaged.*weights.*shape"),
        (lambda content: content["model"]["estimator"].update(input_count=2), "damaged.*axis c"),
        (lambda content: posterior(content)["kernel"]["settings"].update(variance=-1), "damaged.*variance"),
        (lambda content: posterior(content)["kernel"]["settings"].update(columns=[50]), "damaged.*column"),
    ],
)
def test_each_fault_has_its_own_message(current, tmp_path, change, message):
    (tmp_path / "m.gp").write_bytes(rewritten(current, change))
    with pytest.raises(InputError, match=message):
        gpbench.load(tmp_path / "m.gp")


def test_other_files_are_foreign_and_half_a_model_is_damaged(tmp_path):
    (tmp_path / "empty").touch()
    np.savez(tmp_path / "arrays.npz", np.ones(3))
    for path in [tmp_path / "empty", tmp_path / "arrays.npz", FIRST / "rows.csv"]:
        with pytest.raises(InputError, match="isn't a gpbench model"):
            gpbench.load(path)
    (tmp_path / "half").write_bytes(TABLE_MODEL.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"damaged.*cut short"):
        gpbench.load(tmp_path / "half")


def test_fit_replaces_a_damaged_model(cli):
    Path("m.gp").write_bytes(TABLE_MODEL.read_bytes()[:2000])
    assert cli("fit snelson --method linear --model m.gp")[0] == 0
    assert gpbench.load("m.gp").name == "linear"


@pytest.mark.parametrize("bug", [KeyError, TypeError, ValueError, AttributeError])
def test_a_bug_in_loading_is_not_blamed_on_the_file(monkeypatch, bug):
    def build(self):
        raise bug("planted")

    monkeypatch.setattr(ExactRecord, "build", build)
    with pytest.raises(bug, match="planted") as caught:
        gpbench.load(TABLE_MODEL)
    assert not isinstance(caught.value, InputError)


def test_a_result_from_a_newer_release_asks_for_an_upgrade(cli):
    files.write(Path("results/a/default/metrics.json"), b'{"schema": 2}')
    assert "Upgrade" in cli("report")[2]


def places(node):
    """Every container and key in a JSON value."""
    if isinstance(node, list | dict):
        for key in range(len(node)) if isinstance(node, list) else node:
            yield node, key
            yield from places(node[key])


ODD = st.sampled_from([None, -1, 0, 10**30, "", "Popen", "Sum", [], {}, {"array": 0}, {"array": 99}, {"items": {}}])


@settings(max_examples=300)
@given(st.booleans(), st.integers(0, 10**6), ODD)
def test_a_model_with_any_entry_changed_works_or_is_refused(current, released, place, value):
    def change(content):
        found = list(places(content))
        node, key = found[place % len(found)]
        node[key] = value

    path = current.with_name("changed.gp")
    path.write_bytes(rewritten(TABLE_MODEL if released else current, change))
    with suppress(InputError):
        assert len(gpbench.load(path).predict(pd.read_csv(FIRST / "rows.csv").head(3))) == 3


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.integers(0, 255), st.booleans())
def test_a_truncated_or_corrupted_model_never_predicts_something_else(tmp_path_factory, place, flip, truncate):
    content, rows = bytearray(TABLE_MODEL.read_bytes()), pd.read_csv(FIRST / "rows.csv").head(3)
    content[place % len(content)] ^= flip
    (path := tmp_path_factory.getbasetemp() / "broken.gp").write_bytes(
        content[: place % len(content) if truncate else None]
    )
    with suppress(InputError):
        assert gpbench.load(path).predict(rows).equals(gpbench.load(TABLE_MODEL).predict(rows))


def test_a_pickle_inside_a_model_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (tmp_path / "sprung",)

    np.save(trap := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    with zipfile.ZipFile(TABLE_MODEL) as source, zipfile.ZipFile(tmp_path / "m.gp", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name) if name == "model.json" else trap.getvalue())
    with pytest.raises(InputError, match="damaged"):
        gpbench.load(tmp_path / "m.gp")
    assert not (tmp_path / "sprung").exists()


KILLED_AT_THE_FIRST_FLUSH = """
import os, signal, sys
from gpbench.cli import main
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["fit", "snelson", "--model", "kept"], "kept"),
        (["predict", TABLE_MODEL, FIRST / "rows.csv", "--output", "kept", "--force"], "kept"),
        (["report", "--force"], "results/report.html"),
    ],
)
def test_a_kill_during_a_write_keeps_the_old_file(tmp_path, arguments, name):
    shutil.copytree(FIRST / "results", tmp_path / "results")
    shutil.copy(TABLE_MODEL, tmp_path / name)
    process = subprocess.run([sys.executable, "-c", KILLED_AT_THE_FIRST_FLUSH, *arguments], cwd=tmp_path)
    assert (process.returncode, (tmp_path / name).read_bytes()) == (-9, TABLE_MODEL.read_bytes())


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "m.gp").touch(0o600)
    gpbench.load(TABLE_MODEL).save(tmp_path / "m.gp")
    assert (tmp_path / "m.gp").stat().st_mode & 0o777 == 0o600
