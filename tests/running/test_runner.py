import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpbench.experiments import EXPERIMENTS, module
from gpbench.running.study import read_study
from gpbench.storage import files, tree

QUICK = "run prior-posterior"
FOLDER = Path("results/prior-posterior/default")


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_help_and_list_import_nothing_heavy():
    for word in ("--help", "list"):
        trace = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "gpbench", word], capture_output=True, text=True
        )
        assert trace.returncode == 0
        assert not [name for name in ("scipy", "pandas", "sklearn", "matplotlib") if f" {name}" in trace.stderr]


def test_every_public_name_is_found_on_first_use():
    import gpbench

    for name in set(gpbench.__all__) - {"__version__"}:
        assert gpbench.InputError is getattr(gpbench, name) or gpbench.__getattr__(name).__name__.endswith(name)
    with pytest.raises(AttributeError):
        gpbench.__getattr__("GPRegresor")


def test_the_registry_covers_all_21_figures():
    assert sorted(number for entry in EXPERIMENTS.values() for number in entry.figures) == list(range(1, 22))


def test_metrics_repeat_byte_for_byte_and_json_is_alone_on_standard_output(cli):
    status, out, err = cli(f"{QUICK} --json")
    first = snapshot(FOLDER)
    assert (status, err, json.loads(out)) == (0, "", json.loads(first["metrics.json"]))
    (FOLDER / "my-notes.txt").write_text("mine")
    cli(f"{QUICK} --format svg")
    second = snapshot(FOLDER)
    assert second["metrics.json"] == first["metrics.json"]
    assert {"fig05-prior-posterior.png", "fig05-prior-posterior.svg", "my-notes.txt"} < second.keys()
    assert str(Path.cwd()).encode() not in second["manifest.json"]


def test_other_settings_get_their_own_folder_and_no_thesis_figure_or_replay(cli):
    metrics = json.loads(cli("run sbc-gpc --range 5 --smoke --json")[1])
    assert "as_printed" not in metrics
    assert {"ranks.png", "ranks_ep.npy"} < snapshot(Path("results/smoke/sbc-gpc/range=5")).keys()


def test_labels_are_legal_and_distinct():
    labels = [tree.label({"method": [name]}) for name in ("a:b", "a_b", "A_b", "a/b", "x" * 300, "x" * 301, "a.")]
    assert len({label.lower() for label in labels}) == len(labels)
    assert not any(set(label) & set(':/\\*?"<>|') or len(label) > 80 or label.endswith(".") for label in labels)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run sbc-gcp", "Did you mean 'sbc-gpc'"),
        ("run sbc-gpc --rang 3", "--range"),
        ("run sbc-gpc --range abc", "--range"),
        ("run sbc-gpc --method laplase", "Did you mean 'laplace'"),
        ("run sbc-gpc --method nowhere:f", "Cannot load"),
        ("run sbc-gpc --method exact", "doesn't suit"),
        ("run sbc-gpc --jobs 0", "--jobs"),
        ("study missing.toml", "Cannot read"),
    ],
)
def test_bad_usage_gets_one_line(cli, line, words):
    status, out, err = cli(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_number_refuses_absurd_values(cli, name):
    for key, field in module(name).Settings.model_fields.items():
        example = field.default[0] if isinstance(field.default, list) else field.default
        if type(example) in (int, float):
            option = f"--{key.replace('_', '-')}"
            for value in ("nan", "inf", "-10000000", "1" + "0" * 15):
                status, _, err = cli(f"run {name} {option}={value}")
                assert (status, option in err) == (2, True), (option, value, err)


def test_a_failing_experiment_does_not_stop_the_others(cli, monkeypatch):
    monkeypatch.setattr(module("gaussians"), "run", lambda *_: 1 / 0)
    Path("s.toml").write_text(
        '[[run]]\nexperiment="gaussians"\n[[run]]\nexperiment="prior-posterior"\nsweep.draws=[1,2]'
    )
    status, _, err = cli("study s.toml --jobs 1")
    assert (status, "gaussians" in err) == (1, True)
    assert [folder.name for folder in tree.folders(Path("results"))] == ["draws=1", "draws=2"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[run", "not TOML"),
        ("", "no runs"),
        ("run = 3", "no runs"),
        ('[[run]]\nexperiment = "sbc-gpc"\nrnage = 3', "Did you mean 'range'"),
        ('[[run]]\nexperiment = "sbc-gpc"\nsweep.range = 3', "list of values"),
        ('[[run]]\nexperiment = "sbc-gpc"\nsweep.range = [1, -1]', "for range"),
        ('[[run]]\nexperiment = "sbc-gpc"\nmethod = 3', "for method"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(cli, text, words):
    Path("s.toml").write_text(text)
    status, _, err = cli("study s.toml")
    assert (status, words in err, Path("results").exists()) == (2, True, False)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[2].glob("experiments/*.toml")), ids=lambda path: path.name
)
def test_the_ready_studies_are_valid(path):
    assert read_study(path, False, "png", None)


def test_a_full_disk_leaves_the_earlier_result_whole(cli, monkeypatch):
    cli(QUICK)
    before = snapshot(FOLDER)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    status, _, err = cli(QUICK)
    assert (status, "No space left" in err, snapshot(FOLDER)) == (1, True, before)
    assert os.listdir(FOLDER.parent) == ["default"]  # noqa: PTH208


def test_an_unwritable_out_is_refused_before_the_work(cli):
    Path("file").touch()
    status, _, err = cli("run sbc-gpc --replications 100000000 --out file/results")
    assert (status, "--out" in err) == (2, True)


KILLED_WRITER = """
import os, signal, sys
from pathlib import Path
from gpbench.storage import tree
left = int(sys.argv[2])
def die_at(event, _):
    global left
    if event in ("os.rename", "shutil.rmtree", "os.mkdir") and (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die_at)
tree.write(Path(sys.argv[1]), "name", "label", {"metrics.json": b"new", "figure.png": b"new"})
"""


def test_a_kill_at_any_step_of_a_write_leaves_the_old_run_or_the_new(tmp_path):
    seen = set()
    for step in range(40):
        tree.write(tmp_path, "name", "label", {"metrics.json": b"old", "figure.png": b"old"})
        status = subprocess.run([sys.executable, "-B", "-c", KILLED_WRITER, tmp_path, str(step)]).returncode
        (folder,) = tree.folders(tmp_path)
        (content,) = set(snapshot(folder).values())
        if not status:
            break
        seen.add(content)
    assert seen == {b"old", b"new"}


def test_two_writers_at_once_never_mix(tmp_path):
    def write(i):
        tree.write(tmp_path, "name", "label", dict.fromkeys(["metrics.json", "a", "b"], bytes([i])))

    list(ThreadPoolExecutor(4).map(write, range(12)))
    assert len(set(snapshot(tmp_path / "name/label").values())) == 1


def test_a_failed_atomic_write_keeps_the_old_file(tmp_path):
    files.write(tmp_path / "a", b"old")
    with pytest.raises(KeyboardInterrupt), files.atomic(tmp_path / "a") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert snapshot(tmp_path) == {"a": b"old"}
