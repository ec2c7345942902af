"""The commands for the user's own tables."""

import itertools
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpbench.cli import terminal
from gpbench.cli.experiments import run_one
from gpbench.cli.options import Values, dispatch, with_parameters
from gpbench.errors import InputError
from gpbench.storage import files

if TYPE_CHECKING:
    from gpbench.tables.model import TableModel

Force = Annotated[bool, typer.Option("--force", help="Replace a file that gpbench can't tell that it wrote.")]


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


def _would_lose(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _fit(
    values: Values,
    model: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")],
    method: Annotated[str, typer.Option(help="A model's name from `compare`.")] = "auto",
    force: Force = False,
) -> None:
    from gpbench.storage.model_file import is_model
    from gpbench.tables import dataset
    from gpbench.tables.model import fit_named
    from gpbench.tables.options import TableOptions

    settings = TableOptions.checked(values)
    _check_destination("--model", model, Path(settings.data))
    if _would_lose(model) and not force and not is_model(model):
        raise InputError(f"--model {model} exists, and isn't a gpbench model. Name a new file, or add --force.")
    data = dataset.load(settings)
    fitted = fit_named(method, data, settings.kernel, settings.seed)
    fitted.save(model)
    for remark in [str(data.schema), *data.notes, *fitted.remarks(data.inputs.index.tolist())]:
        terminal.say(remark)
    terminal.say(f"Wrote {fitted.name} to {model}")


def fit(context: typer.Context) -> None:
    """Fit a model to a table, and save it with its column handling."""
    from gpbench.tables.options import TableOptions

    dispatch(with_parameters(_fit, TableOptions), context.args, "fit", fit.__doc__)


def _holds_only_predictions(path: Path, model: "TableModel", columns: list[str]) -> bool:
    """Whether the file is an earlier output of `predict`, to which no one has added a column or a sheet."""
    from gpbench.tables.model import carried_columns
    from gpbench.tables.writing import written_header

    carried = carried_columns(written_header(path))
    known = {*columns, *(field.name for field in model.schema.fields)}
    return carried is not None and all(name in known or model.is_id(name) for name in carried)


def _predict(
    values: Values,
    file: Annotated[Path, typer.Argument(help="A model from `gpbench fit`.")],
    data: Annotated[str, typer.Argument(help="New rows, whose columns are matched by name.")],
    output: Annotated[
        Path | None, typer.Option(help="A CSV or xlsx file to write.", metavar="FILE", show_default="standard output")
    ] = None,
    keep: Annotated[bool, typer.Option("--keep", help="Copy all the input's columns, not just its IDs.")] = False,
    force: Force = False,
) -> None:
    from gpbench.loading import load
    from gpbench.tables import writing
    from gpbench.tables.model import TableModel
    from gpbench.tables.options import PredictOptions

    reading = PredictOptions.checked(values)
    model = load(file)
    if not isinstance(model, TableModel):
        raise InputError(f"{file} holds an estimator that was saved from Python. Use it there, or use gpbench fit.")
    if force and not output:
        raise InputError("Without --output nothing is replaced, so --force would be ignored. Leave it out.")
    write = writing.write_workbook if output and writing.is_workbook(output) else writing.write_csv
    if output:
        _check_destination("--output", output, file, Path(data))
    notes: list[str] = []
    blocks = model.stream(data, reading, keep, notes)
    first = next(blocks, None)
    if first is None:
        raise InputError(f"{data} has no rows to predict.")
    if output and _would_lose(output) and not force and not _holds_only_predictions(output, model, list(first)):
        raise InputError(f"--output {output} exists, and isn't gpbench's predictions. Name a new file, or add --force.")
    with files.atomic(output) if output else nullcontext(sys.stdout.buffer) as sink:
        rows = write(itertools.chain([first], blocks), sink)
    for note in notes:
        terminal.say(note, stderr=True)
    if output:
        terminal.say(f"Wrote {rows:,} rows to {output}", stderr=True)


def predict(context: typer.Context) -> None:
    """Apply a saved model to new rows, read as in training: a row for each, with intervals or probabilities."""
    from gpbench.tables.options import PredictOptions

    dispatch(with_parameters(_predict, PredictOptions, seeded=False), context.args, "predict", predict.__doc__)
