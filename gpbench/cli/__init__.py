"""The command line. Commands import what they need when they run, so that `--help` and `list` start at once."""

import sys

import typer

from gpbench.cli import experiments
from gpbench.cli.terminal import complain, explain

app = typer.Typer(
    help="Is this Gaussian process's uncertainty right?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command("list")(experiments.list_experiments)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)(
    experiments.run
)
for command in (experiments.study, experiments.verify):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Exit status: 0 done, 1 a run or a check failed, 2 bad usage or input."""
    try:
        status = app(arguments, prog_name="gpbench", standalone_mode=False)
    except Exception as error:
        message, status = explain(error)
        if message:
            complain(message)
    sys.exit(status or 0)
