"""The commands for the user's own tables."""

import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from gpbench.cli import terminal
from gpbench.cli.experiments import run_one
from gpbench.cli.options import Values, dispatch, with_parameters
from gpbench.errors import InputError
from gpbench.storage import files

if TYPE_CHECKING:
    import pandas as pd


def compare(context: typer.Context) -> None:
    """Cross-validate linear baselines and GPs on a table, and write a report."""
    run_one("compare", context.args, "compare", with_report=True)


def _check_destination(option: str, path: Path, *sources: Path) -> None:
    """Refuse, before the work, a path that can't be written or whose loss would hurt."""
    if path.exists():
        is_source = any(source.exists() and path.samefile(source) for source in sources)
        if is_source or not path.is_file():
            raise InputError(f"{option} {path} is a folder, a device or an input. Name a new file.")
    try:
        files.check_writable(path)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another {option}.") from error


def _fit(
    values: Values,
    model: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")],
    method: Annotated[
        str | None, typer.Option(help="A model's name from `compare`.", show_default="the main GP")
    ] = None,
) -> None:
    from gpbench.storage.model_file import is_model
    from gpbench.tables import dataset
    from gpbench.tables.model import fit_best, fit_named
    from gpbench.tables.options import TableOptions

    settings = TableOptions.checked(values)
    _check_destination("--model", model, Path(settings.data))
    if model.exists() and model.stat().st_size and not is_model(model):
        raise InputError(f"--model {model} exists, and isn't a gpbench model. Name a new file.")
    data = dataset.load(settings)
    for note in data.notes:
        terminal.say(note)
    if method is None:
        fitted = fit_best(data, settings.kernel, settings.seed)
    else:
        fitted = fit_named(method, data, settings.kernel, settings.seed)
    fitted.save(model)
    for remark in fitted.remarks():
        terminal.say(remark)
    terminal.say(f"Wrote {fitted.name} to {model}")


def fit(context: typer.Context) -> None:
    """Fit a model to a table, and save it with its column handling."""
    from gpbench.tables.options import TableOptions

    dispatch(with_parameters(_fit, TableOptions), context.args, "fit", fit.__doc__)


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first. Numbers need none."""
    risky = cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]\d*\.?\d+", cell) else cell


def _write_csv(blocks: Iterable["pd.DataFrame"], sink: BinaryIO) -> int:
    """Write the blocks under one header, and count their rows."""
    rows = 0
    for block in blocks:
        texts = {name: block[name].map(_as_text) for name in block.select_dtypes(exclude=["number", "bool"])}
        header = [_as_text(name) for name in block.columns] if rows == 0 else False
        lines = block.assign(**texts).to_csv(index=False, header=header, lineterminator="\n")
        sink.write(lines.encode())
        rows += len(block)
    return rows


def predict(
    file: Annotated[Path, typer.Argument(help="A model from `gpbench fit`.")],
    data: Annotated[str, typer.Argument(help="New rows, whose columns are matched by name.")],
    output: Annotated[
        Path | None, typer.Option(help="Where to write.", metavar="CSV", show_default="standard output")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the file leaves it unclear.")] = None,
    dates: Annotated[str | None, typer.Option(help="dmy or mdy, if the file leaves it unclear.")] = None,
) -> None:
    """Apply a saved model to new rows: one output row for each, with intervals or probabilities."""
    from gpbench.loading import load
    from gpbench.tables.dataset import open_data
    from gpbench.tables.model import TableModel
    from gpbench.tables.options import TableOptions

    TableOptions.checked({"data": data, "decimal": decimal, "dates": dates})
    model = load(file)
    if not isinstance(model, TableModel):
        raise InputError(f"{file} holds an estimator with no column handling. Use it from Python, or use gpbench fit.")
    if output:
        if output.suffix.lower().startswith(".xls"):
            raise InputError("Predictions are written as CSV, which spreadsheets open. End --output with .csv.")
        _check_destination("--output", output, file, Path(data))
    source, _ = open_data(data, [column.name for column in model.columns], limited=False)
    with files.atomic(output) if output else nullcontext(sys.stdout.buffer) as sink:
        rows = _write_csv(model.stream(source, decimal, dates), sink)
    for note in source.notes:
        terminal.say(note, stderr=True)
    if output:
        terminal.say(f"Wrote {rows:,} rows to {output}", stderr=True)
