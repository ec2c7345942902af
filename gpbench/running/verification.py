"""Holds the results tree against the thesis: its numbers, and its claims."""

from pathlib import Path
from typing import Any

from gpbench.errors import RunError
from gpbench.running import runner
from gpbench.running.tables import Grid, spell
from gpbench.storage import tree
from gpbench.thesis import claims, reported
from gpbench.workers import Workers


def _runs() -> dict[str, runner.Run]:
    return {key: runner.Run.of(*source) for key, source in reported.RUNS.items()}


def verify(out: Path, workers: Workers) -> dict[str, Any]:
    """Rerun whatever is missing or was made by other source code, then judge."""
    tree.prepare(out)
    stale = [run for run in _runs().values() if not runner.is_current(run, out)]
    for run, _, error in list(runner.perform(stale, out, workers)):
        if error:
            raise RunError(f"{run.command} failed: {error}")
    return judge(out)


def judge(out: Path) -> dict[str, Any]:
    """From the runs that the tree holds now. A claim whose runs are missing, or only smoke runs, is left out."""
    folders = {key: out / run.name / run.label for key, run in _runs().items()}
    stored = {key: tree.read(folder) for key, folder in folders.items() if folder.exists()}
    metrics = {key: run.metrics for key, run in stored.items() if "--smoke" not in run.manifest["command"]}
    numbers = [number.check(metrics[number.run]) for number in reported.NUMBERS if number.run in metrics]
    return {
        "numbers": numbers,
        "claims": [claim.judge(metrics) for claim in claims.CLAIMS if claim.runs <= metrics.keys()],
        "drifted": [f"{n['run']} {n['model']} {n['metric']}" for n in numbers if n["status"] == reported.DRIFTED],
    }


def number_grid(findings: dict[str, Any]) -> Grid:
    sources = ("reported", "as_printed", "corrected")
    rows = [
        [n["run"], f"{n['model']} {n['metric']}", *(spell(n["metric"], n[source]) for source in sources), n["status"]]
        for n in findings["numbers"]
    ]
    return Grid("", ["run", "number", "reported", "as printed", "corrected", "status"], rows, 2)
