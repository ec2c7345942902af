"""What the terminal shows. Results go to standard output, progress and errors to standard error, all as plain text."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpbench.errors import InputError, RunError
from gpbench.running.tables import Grid, grids, sentences
from gpbench.workers import Progress, silent


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, 160)
    return console


def _safe(text: str) -> str:
    """Control characters in a user's text must not drive the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "�", text)


def say(text: str, style: str = "", stderr: bool = False) -> None:
    console = _console(stderr)
    console.print(_safe(text), style=style, soft_wrap=not console.is_terminal)


def complain(message: str) -> None:
    _console(stderr=True).print(f"Error: {_safe(message)}", style="red", soft_wrap=True)


def explain(error: Exception) -> tuple[str, int]:
    """One line for the user, and the exit status."""
    if os.environ.get("GPBENCH_DEBUG"):
        raise error
    if hasattr(error, "format_message"):  # typer's usage errors
        return ("" if "NoArgsIsHelp" in type(error).__name__ else error.format_message()), 2
    if isinstance(error, InputError | RunError):
        return str(error), 2 if isinstance(error, InputError) else 1
    if isinstance(error, MemoryError):
        return "Out of memory. Use smaller sizes, or fewer --jobs.", 1
    if isinstance(error, OSError):
        return (
            f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}. Earlier files are intact.",
            1,
        )
    return f"{type(error).__name__}: {error} (GPBENCH_DEBUG=1 shows where)", 1


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    shown = Table(title=Text(_safe(title), "bold") if title else None, title_justify="left", box=box.SIMPLE_HEAD)
    shown.min_width, shown.pad_edge, shown.collapse_padding = min(len(title), 78), False, True
    for i, name in enumerate(header):
        shown.add_column(Text(_safe(name)), justify="left" if i < text_columns else "right", overflow="fold")
    for row in rows:
        shown.add_row(*(Text(_safe(cell)) for cell in row))
    _console().print(shown)


def show_grid(grid: Grid) -> None:
    """Turn a grid on its side if it is too wide for the terminal and would be narrower so."""

    def width(rows: Sequence[Sequence[str]]) -> int:
        return sum(max(map(len, column)) + 2 for column in zip(*rows))

    upright = [grid.header, *grid.rows]
    turned = list(zip(*upright))
    if grid.text_columns == 1 and width(upright) > _console().width and width(turned) < width(upright):
        table(grid.title, ["", *turned[0][1:]], turned[1:])
    else:
        table(*grid)


def show_metrics(metrics: dict[str, Any]) -> None:
    for grid in grids(metrics):
        show_grid(grid)
    for sentence in sentences(metrics):
        say(sentence)
    if "conclusion" in metrics:
        say("\n" + "\n".join(metrics["conclusion"]) + "\n", "bold")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Bars on a terminal, and nothing when piped."""
    if not (console := _console(stderr=True)).is_terminal:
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
