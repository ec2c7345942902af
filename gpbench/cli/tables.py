"""The commands for the user's own tables."""

import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from gpbench.cli import terminal
from gpbench.cli.experiments import one_experiment
from gpbench.cli.options import dispatch, with_parameters
from gpbench.errors import InputError
from gpbench.experiments import module
from gpbench.storage import files


def _write_report(run: Any, as_json: bool) -> None:
    from gpbench.running.report import page

    files.write(run.folder / "report.html", page([run]))
    terminal.say(f"Report: {run.folder / 'report.html'}", stderr=as_json)


def compare(context: typer.Context) -> None:
    """Cross-validate linear baselines and GPs on a table, and write a report."""
    dispatch(one_experiment("compare", _write_report), context.args, "compare", module("compare").__doc__)


def _check_destination(option: str, path: Path, *sources: Path) -> None:
    if path.exists() and (not path.is_file() or any(source.exists() and path.samefile(source) for source in sources)):
        raise InputError(f"{option} {path} is a folder, a device or an input. Name a new file.")
    try:
        files.check_writable(path)
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Choose another {option}.") from error


def _fit(
    values: dict[str, Any],
    model: Annotated[Path, typer.Option(help="The file to write.", metavar="FILE")],
    method: Annotated[
        str | None, typer.Option(help="A model's name from `compare`.", show_default="the main GP")
    ] = None,
) -> None:
    from gpbench.experiments.table_options import TableOptions
    from gpbench.storage.model_file import is_model
    from gpbench.tables import candidates, dataset
    from gpbench.tables.model import TableModel, fit_best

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
        (name,) = candidates.checked([method.replace(",", " ")], data)
        if name == "fixed_mean":
            raise InputError(
                "fixed_mean wraps a scikit-learn model, which only a pickle could save. Choose another --method."
            )
        fitted = TableModel.fit(name, data, settings.kernel, settings.seed, verbose=True)
    fitted.save(model)
    if fitted.on_logs:
        terminal.say("The target is modelled on logs. Predictions are in its own units.")
    if hasattr(fitted.estimator, "summary"):
        terminal.say(fitted.estimator.summary())
    if not fitted.estimator.converged_:
        terminal.say("The fit didn't converge. Check it with gpbench compare.")
    terminal.say(f"Wrote {fitted.name} to {model}")


def fit(context: typer.Context) -> None:
    """Fit a model to a table, and save it with its column handling."""
    from gpbench.experiments.table_options import TableOptions

    dispatch(with_parameters(_fit, TableOptions), context.args, "fit", fit.__doc__)


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first. Numbers need none."""
    risky = cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky and not re.fullmatch(r"[+-]\d*\.?\d+", cell) else cell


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
    from gpbench.experiments.table_options import TableOptions
    from gpbench.storage.model_file import load
    from gpbench.tables.dataset import open_data
    from gpbench.tables.model import TableModel

    TableOptions.checked({"data": data, "decimal": decimal, "dates": dates})
    if not isinstance(model := load(file), TableModel):
        raise InputError(f"{file} holds an estimator with no column handling. Use it from Python, or use gpbench fit.")
    if output:
        if output.suffix.lower().startswith(".xls"):
            raise InputError("Predictions are written as CSV, which spreadsheets open. End --output with .csv.")
        _check_destination("--output", output, file, Path(data))
    source, _ = open_data(data, [column.name for column in model.columns], limited=False)
    rows = 0
    with files.atomic(output) if output else nullcontext(sys.stdout.buffer) as sink:
        for block in model.stream(source, decimal, dates):
            texts = {name: block[name].map(_as_text) for name in block.select_dtypes(exclude=["number", "bool"])}
            header = False if rows else [_as_text(name) for name in block.columns]
            sink.write(block.assign(**texts).to_csv(index=False, header=header, lineterminator="\n").encode())
            rows += len(block)
    for note in source.notes:
        terminal.say(note, stderr=True)
    if output:
        terminal.say(f"Wrote {rows:,} rows to {output}", stderr=True)
