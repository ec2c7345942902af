"""The commands that run experiments and read the results tree."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpbench.cli import terminal
from gpbench.cli.options import (
    RESULTS,
    FigureFormat,
    Force,
    Format,
    Jobs,
    Json,
    Out,
    Scheduler,
    Seed,
    Smoke,
    Values,
    dispatch,
    with_parameters,
)
from gpbench.errors import KilledWorkerError, unknown
from gpbench.experiments import EXPERIMENTS
from gpbench.running.display import Grid
from gpbench.storage import files
from gpbench.workers import Workers

if TYPE_CHECKING:
    from gpbench.running.runner import Outcome, Run
    from gpbench.storage.tree import Stored


def list_experiments() -> None:
    """The experiments, and the thesis's figures that each draws."""
    rows = [[name, ", ".join(map(str, entry.figures)), entry.summary] for name, entry in EXPERIMENTS.items()]
    terminal.show_grid(Grid("", ["experiment", "figures", "what it shows"], rows, text_columns=3))


def _tree(out: Path, smoke: bool) -> Path:
    return out / "smoke" if smoke else out


def _perform(runs: list["Run"], out: Path, jobs: int | None, scheduler: str | None, force: bool) -> list["Outcome"]:
    """Run and store, with progress bars. The outcomes are in the runs' order."""
    from gpbench.running import runner

    with terminal.progress_bars() as progress:
        outcomes = list(runner.perform(runs, out, Workers(jobs, scheduler, progress=progress), force))
    return sorted(outcomes, key=lambda outcome: runs.index(outcome.run))


def _show(stored: "Stored") -> None:
    terminal.say(f"\n{stored.manifest['command']}", "bold")
    terminal.show_metrics(stored.metrics)
    terminal.say(f"Wrote {stored.folder}")


def _show_all(outcomes: list["Outcome"], as_json: bool) -> int:
    """Show what was stored, then what failed. Returns the exit status."""
    finished = [outcome.stored for outcome in outcomes if outcome.stored]
    if as_json:
        print(json.dumps([stored.metrics for stored in finished], indent=1))
    else:
        for stored in finished:
            _show(stored)
    return _complain(outcomes)


def _complain(outcomes: list["Outcome"]) -> int:
    """A line that names the run for each failure. Returns the exit status."""
    status = 0
    for outcome in outcomes:
        messages = list(outcome.omissions)
        if outcome.error:
            message, _ = terminal.explain(outcome.error)
            messages.append(message)
        for message in messages:
            terminal.complain(f"{outcome.run.name}/{outcome.run.label}: {message}")
            status = 1
    return status


def run_one(name: str, arguments: list[str], typed_as: str, with_report: bool = False) -> None:
    """Parse `arguments` as the options of the experiment or comparison `name`, then run, store and show it."""
    from gpbench.running import catalogue

    def command(
        values: Values,
        out: Out = RESULTS,
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        smoke: Smoke = False,
        as_json: Json = False,
        format: FigureFormat = Format.png,
        force: Force = False,
    ) -> int:
        from gpbench.running import report
        from gpbench.running.runner import Run

        run = Run.of(name, values, smoke, format.value)
        out = _tree(out, smoke)
        report_path = report.destination(run.folder(out), force) if with_report else None
        (outcome,) = _perform([run], out, jobs, scheduler, force)
        if isinstance(outcome.error, KilledWorkerError):
            return _complain([outcome])
        if outcome.error:
            raise outcome.error
        assert outcome.stored
        if report_path:
            files.write(report_path, report.page([outcome.stored]))
        if as_json:
            print(json.dumps(outcome.stored.metrics, indent=1))
        else:
            _show(outcome.stored)
        if report_path:
            terminal.say(f"Report: {report_path}", stderr=as_json)
        return _complain([outcome])

    runnable = catalogue.find(name)
    dispatch(with_parameters(command, runnable.settings), arguments, typed_as, runnable.about)


def _run_all(
    seed: Seed = None,
    out: Out = RESULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    smoke: Smoke = False,
    as_json: Json = False,
    format: FigureFormat = Format.png,
    force: Force = False,
) -> int:
    from gpbench.running.runner import everything

    runs = everything(smoke, format.value, seed)
    return _show_all(_perform(runs, _tree(out, smoke), jobs, scheduler, force), as_json)


def run(context: typer.Context) -> None:
    """Run one experiment, or `all`. `gpbench run NAME --help` lists its options."""
    arguments = context.args
    name = next((word for word in arguments if word in (*EXPERIMENTS, "all")), None)
    if name is None and arguments and not arguments[0].startswith("-"):
        raise unknown("experiment", arguments[0], [*EXPERIMENTS, "all"])
    if name is None:
        terminal.say("Usage: gpbench run NAME [OPTIONS]. NAME is `all` or one of these; add --help for its options.")
        list_experiments()
        raise typer.Exit(0 if "--help" in arguments else 2)
    arguments.remove(name)
    if name == "all":
        dispatch(_run_all, arguments, "run all", "Run every experiment, and so draw every figure.")
    run_one(name, arguments, f"run {name}")


def study(
    file: Annotated[Path, typer.Argument(help="A TOML file of runs and sweeps.")],
    seed: Seed = None,
    out: Out = RESULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    smoke: Smoke = False,
    as_json: Json = False,
    format: FigureFormat = Format.png,
    force: Force = False,
) -> int:
    """Run the runs and sweeps in a study file."""
    from gpbench.running.study import read_study

    runs = read_study(file, smoke, format.value, seed)
    return _show_all(_perform(runs, _tree(out, smoke), jobs, scheduler, force), as_json)


def verify(out: Out = RESULTS, jobs: Jobs = None, as_json: Json = False, force: Force = False) -> int:
    """Reported, as printed and corrected, number by number and claim by claim. Reruns what is missing or stale."""
    from gpbench.running import verification

    with terminal.progress_bars() as progress:
        findings = verification.verify(out, Workers(jobs, progress=progress), force)
    if as_json:
        print(json.dumps(findings, indent=1))
    else:
        terminal.show_grid(verification.number_grid(findings))
        for sentence in verification.unreproduced(findings):
            terminal.say(f"{sentence}\n")
        for claim in findings["claims"]:
            heading = f"{claim['number']}. {claim['claim']} (section {claim['section']}): {claim['verdict']}"
            terminal.say(heading, "bold")
            for line in claim["evidence"]:
                terminal.say(f"   {line}")
    if findings["drifted"]:
        terminal.complain(f"Drifted: {'; '.join(findings['drifted'])}.")
        return 1
    return 0


def report(out: Out = RESULTS, smoke: Smoke = False, force: Force = False) -> None:
    """Turn the results tree into one HTML page that works offline: OUT/report.html."""
    from gpbench.running.report import destination, tree_page

    out = _tree(out, smoke)
    path = destination(out, force)
    files.write(path, tree_page(out))
    terminal.say(f"Wrote {path}")
