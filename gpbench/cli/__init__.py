"""The command line. Commands import what they need when they run, so that `--help` and `list` start at once."""

import sys

import typer

from gpbench.cli import experiments, interruptions, own_data
from gpbench.cli.terminal import complain, explain

app = typer.Typer(
    help="Is this Gaussian process's uncertainty right?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
# Some commands take their options from typed parameters, so they parse their own arguments once those are imported.
self_parsing_command = app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False
)
app.command("list")(experiments.list_experiments)
self_parsing_command(experiments.run)
app.command()(experiments.study)
app.command()(experiments.verify)
app.command()(experiments.report)
self_parsing_command(own_data.compare)
self_parsing_command(own_data.fit)
self_parsing_command(own_data.predict)


def main(arguments: list[str] | None = None) -> None:
    """Run a command line. Exit status: 0 done, 1 a run or a check failed, 2 bad usage or input."""
    interruptions.outlast_closed_pipes()
    try:
        with interruptions.ending_cleanly():
            status = app(arguments, prog_name="gpbench", standalone_mode=False)
    except Exception as error:
        message, status = explain(error)
        if message:
            complain(message)
    sys.exit(status or 0)
