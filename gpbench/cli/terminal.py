"""What the terminal shows. Results go to standard output, progress and errors to standard error, all as plain text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, runtime_checkable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpbench.errors import InputError, RunError
from gpbench.running.display import Grid, Metrics, grids, sentences
from gpbench.workers import Progress, silent


@runtime_checkable
class UsageError(Protocol):
    """The parser's errors. Their class has no public name that every supported version of typer shares."""

    def format_message(self) -> str:
        """What was wrong with the command line."""


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 160)
    return console


def _safe(text: str) -> str:
    """Control characters in a user's text must not drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "�", text)


def say(text: str, style: str = "", stderr: bool = False) -> None:
    """Print a line of plain text."""
    console = _console(stderr)
    console.print(_safe(text), style=style, soft_wrap=not console.is_terminal)


def complain(message: str) -> None:
    """Print an error."""
    _console(stderr=True).print(f"Error: {_safe(message)}", style="red", soft_wrap=True)


def explain(error: Exception) -> tuple[str, int]:
    """One line for the user, and the exit status."""
    if os.environ.get("GPBENCH_DEBUG"):
        raise error
    if isinstance(error, UsageError):
        help_was_shown = "NoArgsIsHelp" in type(error).__name__
        return ("" if help_was_shown else error.format_message()), 2
    if isinstance(error, InputError):
        return str(error), 2
    if isinstance(error, RunError):
        return str(error), 1
    if isinstance(error, MemoryError):
        return "Out of memory. Use smaller sizes, or fewer --jobs.", 1
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror or error}{where}. Earlier files are intact.", 1
    return f"{type(error).__name__}: {error} (GPBENCH_DEBUG=1 shows where)", 1


def show_grid(grid: Grid) -> None:
    """Print a grid, with words to the left and numbers to the right."""
    shown = Table(
        title=Text(_safe(grid.title), "bold") if grid.title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        min_width=min(len(grid.title), 78),
        pad_edge=False,
        collapse_padding=True,
    )
    for column, name in enumerate(grid.header):
        shown.add_column(Text(_safe(name)), justify="left" if column < grid.text_columns else "right", overflow="fold")
    for row in grid.rows:
        shown.add_row(*(Text(_safe(cell)) for cell in row))
    _console().print(shown)


def _width(grid: Grid) -> int:
    return sum(max(map(len, column)) + 2 for column in zip(grid.header, *grid.rows))


def _fitted(grid: Grid) -> Grid:
    """The grid, on its side if it is too wide for the terminal and would be narrower so."""
    if grid.text_columns > 1 or _width(grid) <= _console().width:
        return grid
    names, *columns = zip(grid.header, *grid.rows)
    turned = Grid(grid.title, ["", *names[1:]], [list(column) for column in columns])
    return min(grid, turned, key=_width)


def show_metrics(metrics: Metrics) -> None:
    """Print a run's grids, sentences and conclusion."""
    for grid in grids(metrics):
        show_grid(_fitted(grid))
    for sentence in sentences(metrics):
        say(sentence)
    if "conclusion" in metrics:
        say("\n" + "\n".join(metrics["conclusion"]) + "\n", "bold")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal, and nothing when piped."""
    console = _console(stderr=True)
    if not console.is_terminal:
        yield silent
        return
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:

        def report(label: str, done: int, total: int) -> None:
            if label not in tasks:
                tasks[label] = bars.add_task(_safe(label))
            bars.update(tasks[label], completed=done, total=total, visible=done < total)

        yield report
