"""Options that several commands share, and commands built from an experiment's typed parameters."""

import inspect
import types
import typing
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


class Format(StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


def _shared(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Running", **settings)


Out = Annotated[Path, _shared(help="The results tree.", metavar="DIR")]
Jobs = Annotated[int | None, _shared(min=1, help="Processes to use.", show_default="one for each core")]
Scheduler = Annotated[str | None, _shared(help="Run on the Dask scheduler here.", metavar="ADDRESS")]
Smoke = Annotated[bool, _shared("--smoke", help="Tiny sizes, kept apart in OUT/smoke.")]
Json = Annotated[bool, _shared("--json", help="Put the metrics, and nothing else, on standard output.")]
FigureFormat = Annotated[Format, _shared("--format", help="Also write the figures in this format.")]
Seed = Annotated[int | None, typer.Option(min=0, help="Use this seed in place of each experiment's own.")]
RESULTS = Path("results")


def _option_type(annotation: Any) -> Any:
    """The plain type that typer parses. The parameters' own model checks the rest."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union, Annotated):
        return _option_type(arguments[0])
    if origin is list:
        return list[_option_type(arguments[0])]  # type: ignore[misc]
    return str if origin is Literal else annotation


def with_parameters(command: Callable[..., Any], kind: Any) -> Callable[..., Any]:
    """`command(values, ...)` as a typer command with one option for each field of `kind`, whose values it is given."""

    def invoke(**options: Any) -> Any:
        given = {name: options.pop(name) for name in kind.model_fields}
        return command({name: value for name, value in given.items() if value not in (None, [])}, **options)

    fields = []
    for name, field in kind.model_fields.items():
        hidden = field.is_required() or field.default in (None, [])
        shown = not hidden and (
            ", ".join(map(str, field.default)) if isinstance(field.default, list) else str(field.default)
        )
        if name == "data":
            declared = typer.Argument(help=field.description, show_default=False)
        else:
            declared = typer.Option(help=field.description, show_default=shown)
        annotation = Annotated[_option_type(field.annotation) | None, declared]  # type: ignore[valid-type]
        default = inspect.Parameter.empty if name == "data" else None
        fields.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    shared = list(inspect.signature(command).parameters.values())[1:]
    parameters = [*fields, *(option.replace(kind=inspect.Parameter.KEYWORD_ONLY) for option in shared)]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def dispatch(command: Callable[..., Any], arguments: list[str], name: str, about: str | None) -> None:
    """Parse the rest of the command line with a command that was built just now."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.command(help=about)(command)
    raise typer.Exit(app(arguments, prog_name=f"gpbench {name}", standalone_mode=False) or 0)
