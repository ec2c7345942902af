"""Options that several commands share, and commands built from an experiment's typed parameters."""

import inspect
import types
import typing
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from gpbench.options import Parameters

Command = Callable[..., int | None]  # returns the exit status, where None is 0
Values = dict[str, object]  # the parameters that the user gave, not yet checked


class Format(StrEnum):
    """The formats that figures can be written in."""

    png = "png"
    pdf = "pdf"
    svg = "svg"


RUNNING = "Running"  # the heading of these options in the help
Out = Annotated[Path, typer.Option(help="The results tree.", metavar="DIR", rich_help_panel=RUNNING)]
Jobs = Annotated[
    int | None, typer.Option(min=1, help="Processes to use.", show_default="one for each core", rich_help_panel=RUNNING)
]
Scheduler = Annotated[
    str | None, typer.Option(help="Run on the Dask scheduler here.", metavar="ADDRESS", rich_help_panel=RUNNING)
]
Smoke = Annotated[bool, typer.Option("--smoke", help="Tiny sizes, kept apart in OUT/smoke.", rich_help_panel=RUNNING)]
Json = Annotated[
    bool, typer.Option("--json", help="Put the metrics, and nothing else, on standard output.", rich_help_panel=RUNNING)
]
FigureFormat = Annotated[
    Format, typer.Option("--format", help="Also write the figures in this format.", rich_help_panel=RUNNING)
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace files that gpbench can't tell that it wrote.", rich_help_panel=RUNNING)
]
Seed = Annotated[int | None, typer.Option(min=0, help="Use this seed in place of each experiment's own.")]
RESULTS = Path("results")


def _option_type(annotation: object) -> Any:
    """The plain type that typer parses. The parameters' own model checks the rest."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union, Annotated):
        return _option_type(arguments[0])
    if origin is list:
        return types.GenericAlias(list, _option_type(arguments[0]))
    return str if origin is Literal else annotation


def _shown_default(field: "FieldInfo") -> str | bool:
    """The default as the help shows it, or False if there is none to show."""
    if field.is_required() or field.default in (None, []):
        return False
    if isinstance(field.default, list):
        return ", ".join(map(str, field.default))
    return str(field.default)


def _parameter(name: str, field: "FieldInfo") -> inspect.Parameter:
    """A field as typer wants it. An option defaults to None, so that what the user gave can be told from the rest."""
    default: object
    if name == "data":
        declared = typer.Argument(help=field.description, show_default=False)
        default = inspect.Parameter.empty
    else:
        is_a_switch = field.default is False  # which needs no --no-… form
        names = ["--" + name.replace("_", "-")] if is_a_switch else []
        declared = typer.Option(*names, help=field.description, show_default=not is_a_switch and _shown_default(field))
        default = None
    annotation = Annotated[_option_type(field.annotation) | None, declared]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_parameters(command: Command, settings: "type[Parameters]", seeded: bool = True) -> Command:
    """`command(values, ...)` as a typer command with an option for each field of `settings`, gathered in `values`."""
    fields = {name: field for name, field in settings.model_fields.items() if seeded or name != "seed"}

    def invoke(**options: object) -> int | None:
        parsed = {name: options.pop(name) for name in fields}
        given = {name: value for name, value in parsed.items() if value not in (None, [])}
        return command(given, **options)

    parameters = [_parameter(name, field) for name, field in fields.items()]
    _, *own_options = inspect.signature(command).parameters.values()
    parameters += [option.replace(kind=inspect.Parameter.KEYWORD_ONLY) for option in own_options]
    invoke.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    invoke.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return invoke


def dispatch(command: Command, arguments: list[str], name: str, about: str | None) -> typing.NoReturn:
    """Parse the rest of the command line with a command that was built just now, run it, and exit."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.command(help=about)(command)
    status = app(arguments, prog_name=f"gpbench {name}", standalone_mode=False)
    raise typer.Exit(status or 0)
