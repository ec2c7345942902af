"""The commands that run experiments and read the results tree."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from gpbench.cli import terminal
from gpbench.cli.options import (
    RESULTS,
    FigureFormat,
    Format,
    Jobs,
    Json,
    Out,
    Scheduler,
    Seed,
    Smoke,
    dispatch,
    with_parameters,
)
from gpbench.errors import unknown
from gpbench.experiments import EXPERIMENTS, module
from gpbench.storage import files
from gpbench.workers import Workers


def list_experiments() -> None:
    """The experiments, and the thesis's figures that each draws."""
    rows = ([name, ", ".join(map(str, entry.figures)), entry.summary] for name, entry in EXPERIMENTS.items())
    terminal.table("", ["experiment", "figures", "what it shows"], rows, text_columns=3)


def perform(
    runs: list[Any], out: Path, jobs: int | None, scheduler: str | None, as_json: bool, alone: bool = False
) -> tuple[int, list[Any]]:
    """Run, store and show. Returns the exit status and what was stored. `alone` is for a command with just one run."""
    from gpbench.running import runner

    out = out / "smoke" if any(run.smoke for run in runs) else out
    with terminal.progress_bars() as progress:
        outcomes = list(runner.perform(runs, out, Workers(jobs, scheduler, progress=progress)))
    outcomes.sort(key=lambda outcome: runs.index(outcome.run))
    stored = [outcome.stored for outcome in outcomes if outcome.stored]
    if as_json and (stored or not alone):
        print(json.dumps(stored[0].metrics if alone else [each.metrics for each in stored], indent=1))
    for each in [] if as_json else stored:
        terminal.say(f"\n{each.manifest['command']}", "bold")
        terminal.show_metrics(each.metrics)
        terminal.say(f"Wrote {each.folder}")
    status = 0
    for run, _, error in outcomes:
        if error:
            message, status = terminal.explain(error)
            terminal.complain(message if alone else f"{run.name}/{run.label}: {message}")
    return (status if alone else min(status, 1)), stored


def one_experiment(name: str, afterwards: Callable[[Any, bool], None] | None = None) -> Callable[..., int]:
    def command(
        values: dict[str, Any],
        out: Out = RESULTS,
        jobs: Jobs = None,
        scheduler: Scheduler = None,
        smoke: Smoke = False,
        as_json: Json = False,
        format: FigureFormat = Format.png,
    ) -> int:
        from gpbench.running.runner import Run

        status, stored = perform([Run.of(name, values, smoke, format.value)], out, jobs, scheduler, as_json, alone=True)
        if stored and afterwards:
            afterwards(stored[0], as_json)
        return status

    return with_parameters(command, module(name).Settings)


def _run_all(
    seed: Seed = None,
    out: Out = RESULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    smoke: Smoke = False,
    as_json: Json = False,
    format: FigureFormat = Format.png,
) -> int:
    from gpbench.running.runner import everything

    return perform(everything(smoke, format.value, seed), out, jobs, scheduler, as_json)[0]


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
    dispatch(one_experiment(name), arguments, f"run {name}", module(name).__doc__)


def study(
    file: Annotated[Path, typer.Argument(help="A TOML file of runs and sweeps.")],
    seed: Seed = None,
    out: Out = RESULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    smoke: Smoke = False,
    as_json: Json = False,
    format: FigureFormat = Format.png,
) -> int:
    """Run the runs and sweeps in a study file."""
    from gpbench.running.study import read_study

    return perform(read_study(file, smoke, format.value, seed), out, jobs, scheduler, as_json)[0]


def verify(out: Out = RESULTS, jobs: Jobs = None, as_json: Json = False) -> int:
    """Reported, as printed and corrected, number by number and claim by claim. Reruns what is missing or stale."""
    from gpbench.running import verification

    with terminal.progress_bars() as progress:
        findings = verification.verify(out, Workers(jobs, progress=progress))
    if as_json:
        print(json.dumps(findings, indent=1))
    else:
        terminal.table(*verification.number_grid(findings))
        for number in findings["numbers"]:
            if number["reason"]:
                terminal.say(f"Not reproduced: {number['reason']}\n")
                break
        for claim in findings["claims"]:
            terminal.say(
                f"{claim['number']}. {claim['claim']} (section {claim['section']}): {claim['verdict']}", "bold"
            )
            for line in claim["evidence"]:
                terminal.say(f"   {line}")
    if findings["drifted"]:
        terminal.complain(f"Drifted: {'; '.join(findings['drifted'])}.")
    return int(bool(findings["drifted"]))


def report(out: Out = RESULTS, smoke: Smoke = False) -> None:
    """Turn the results tree into one HTML page that works offline: OUT/report.html."""
    from gpbench.running.report import tree_page

    out = out / "smoke" if smoke else out
    files.write(out / "report.html", tree_page(out))
    terminal.say(f"Wrote {out / 'report.html'}")
