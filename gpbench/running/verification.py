"""Holds the results tree against the thesis: its numbers, and its claims."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from gpbench.errors import RunError
from gpbench.running import runner
from gpbench.running.display import Grid, Metrics, spell
from gpbench.storage import tree
from gpbench.thesis import claims, reported
from gpbench.workers import Workers


class Findings(TypedDict):
    """What `gpbench verify --json` prints. `drifted` names the numbers that no longer come out as they should."""

    numbers: Sequence[Metrics]
    claims: Sequence[Metrics]
    drifted: list[str]


def _runs() -> dict[str, runner.Run]:
    return {key: runner.Run.of(name, values) for key, (name, values) in reported.RUNS.items()}


def verify(out: Path, workers: Workers, force: bool = False) -> Findings:
    """Rerun whatever is missing or was made by other source code, then judge."""
    tree.prepare(out)
    stale = [run for run in _runs().values() if not runner.is_current(run, out)]
    outcomes = list(runner.perform(stale, out, workers, force))
    for outcome in outcomes:
        if outcome.error:
            raise RunError(f"{outcome.run.command} failed: {outcome.error}")
    return judge(out)


def judge(out: Path) -> Findings:
    """From the runs that the tree holds now. A claim whose runs are missing, or only smoke runs, is left out."""
    metrics = {}
    for key, run in _runs().items():
        if run.folder(out).exists():
            stored = tree.read(run.folder(out))
            if "--smoke" not in stored.manifest["command"]:
                metrics[key] = stored.metrics
    numbers = [number.check(metrics[number.run]) for number in reported.NUMBERS if number.run in metrics]
    drifted = [number for number in numbers if number["status"] == reported.DRIFTED]
    return Findings(
        numbers=numbers,
        claims=[claim.judge(metrics) for claim in claims.CLAIMS if claim.runs <= metrics.keys()],
        drifted=[f"{number['run']} {number['model']} {number['metric']}" for number in drifted],
    )


def number_grid(findings: Findings) -> Grid:
    """Each of the thesis's numbers as reported, as printed and corrected."""
    rows = []
    for number in findings["numbers"]:
        values = [spell(number["metric"], number[source]) for source in ("reported", "as_printed", "corrected")]
        rows.append([number["run"], f"{number['model']} {number['metric']}", *values, number["status"]])
    return Grid("", ["run", "number", "reported", "as printed", "corrected", "status"], rows, text_columns=2)


def unreproduced(findings: Findings) -> list[str]:
    """A sentence for each reason why a number can't be reproduced."""
    reasons = [number["reason"] for number in findings["numbers"] if number["reason"]]
    return [f"Not reproduced: {reason}" for reason in dict.fromkeys(reasons)]
