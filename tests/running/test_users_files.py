"""Commands replace only what gpbench wrote, and a failed drawing loses no run."""

import json
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib.figure import Figure

from gpbench.calibration.sbc.checkpoints import Checkpoints
from gpbench.storage import files

QUICK = "run prior-posterior"
FOLDER = Path("results/prior-posterior/default")
FIGURE = FOLDER / "fig05-prior-posterior.png"
COMPARE = "compare snelson --models linear --folds 2"
ROOT = Path(__file__).parents[2]


def test_look_alikes_of_temporary_files_stay(cli):
    names = ["a/.b.new/x", "a/.c.old/x", "a/.d.old/x", "a/d/x", "a/.e.new", "prior-posterior/.default.old/x", ".lock"]
    for name in names:
        files.write(Path("results", name), b"mine")
    assert (cli(QUICK)[0], cli("report")[0]) == (0, 0)
    assert {Path("results", name).read_bytes() for name in names} == {b"mine"}


@pytest.mark.parametrize("line", [QUICK, "study s.toml"])
@pytest.mark.parametrize("name", ["metrics.json", "manifest.json"])
def test_a_folder_that_is_no_run_needs_force(cli, line, name):
    Path("s.toml").write_text('[[run]]\nexperiment = "prior-posterior"')
    mine = b'{"files": {"notes": ""}}'
    files.write(FOLDER / name, mine)
    files.write(FOLDER / "notes", mine)
    status, _, err = cli(line)
    assert (status, "--force" in err, (FOLDER / name).read_bytes()) == (2, True, mine)
    assert cli(f"{line} --force")[0] == 0
    assert (FOLDER / name).read_bytes() != mine
    assert (FOLDER / "notes").read_bytes() == mine


def test_verify_refuses_a_folder_that_is_no_run(cli):
    files.write(Path("results/concrete/default/metrics.json"), b"mine")
    status, _, err = cli("verify")
    assert (status, "--force" in err) == (2, True)


def test_added_and_edited_files_outlive_a_rerun(cli):
    cli(QUICK)
    drawn = FIGURE.read_bytes()
    FIGURE.write_bytes(b"annotated")
    added = FIGURE.with_suffix(".svg")
    added.write_bytes(b"mine")
    status, _, err = cli(f"{QUICK} --format svg")
    assert (status, added.name in err, added.read_bytes()) == (1, True, b"mine")
    assert cli(f"{QUICK} --format svg --force")[0] == 0
    assert b"<svg" in added.read_bytes()
    assert FIGURE.read_bytes() == drawn
    assert [path.read_bytes() for path in FOLDER.glob("*.edited-*.png")] == [b"annotated"]


@pytest.mark.parametrize("line", ["report", COMPARE])
def test_only_an_untouched_report_is_replaced(cli, line):
    cli(COMPARE)
    assert (cli(line)[0], cli(line)[0]) == (0, 0)
    path = Path("results/report.html") if line == "report" else next(Path("results").glob("*/*/report.html"))
    for mine in (path.read_bytes().replace(b"<h1>", b"<h1>My notes. "), b"<h1>Mine</h1>"):
        path.write_bytes(mine)
        status, _, err = cli(line)
        assert (status, "--force" in err, path.read_bytes()) == (2, True, mine)
    assert cli(f"{line} --force")[0] == 0
    assert b"Models compared" in path.read_bytes()


def test_the_first_release_s_results_and_report_are_ours(cli):
    shutil.copytree(ROOT / "tests/stored/0.1.0/results", "results")
    Path("results/report.html").write_text(
        '<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width, '
        'initial-scale=1"><title>gpbench report</title><style></style></html>'
    )
    assert (cli("report")[0], cli("run sbc-gpr")[0]) == (0, 0)
    assert not list(Path("results").rglob("*.edited-*"))


def test_a_user_s_matplotlib_settings_change_no_figure(cli):
    cli(QUICK)
    usual = FIGURE.read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red", "savefig.bbox": "tight"}):
        assert cli(QUICK)[0] == 0
    assert FIGURE.read_bytes() == usual


def test_a_failed_rendering_keeps_the_numbers(cli, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: 1 / 0)
    status, out, err = cli(f"{QUICK} --json")
    assert (status, FIGURE.name in err, err.count("\n")) == (1, True, 1)
    assert json.loads((FOLDER / "metrics.json").read_bytes()) == json.loads(out)
    assert cli("report")[0] == 0


def test_removing_checkpoints_spares_other_files(tmp_path):
    for name in ("0-50.npz", ".50-100.npz.0a1b2c3d.partial", "notes.txt"):
        (tmp_path / name).touch()
    Checkpoints(tmp_path).remove()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
