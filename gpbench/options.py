"""Typed parameters. Each is declared once, and becomes a command's option, a study file's key and a line of help."""

import typing
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gpbench.errors import InputError, unknown

Declared = Any  # pydantic's description of a field, which is assigned to a name of any type


def option(default: object, help: str, low: float | None = None, high: float | None = None, **limits: Any) -> Declared:
    """Declare a parameter, as in `draws: int = option(3, "Functions to draw.", 1, 100)`.

    `low` and `high` are the smallest and largest values allowed. Further `limits` go to `pydantic.Field`.
    """
    return Field(default, description=help, ge=low, le=high, **limits)


def scale(default: float, help: str) -> Declared:
    """Declare a positive size, within the range where the arithmetic is safe."""
    return option(default, help, 1e-6, 1e6)


def seed_option(default: int) -> Declared:
    """Declare the seed."""
    return option(default, "Seed for the random numbers.", 0, 2**32 - 1)


def flag(name: str) -> str:
    """A parameter's name as it is typed on the command line."""
    return "--" + name.replace("_", "-")


class Parameters(BaseModel):
    """The base of every experiment's and command's settings. Subclasses declare theirs with `option`.

    Attributes
    ----------
    SMOKE : mapping
        The tiny sizes that `--smoke` uses.
    FREE : set of str
        The parameters that can change without leaving the thesis's setting.
    MEASURES_TIME : bool
        Whether the run must have the machine to itself.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    SMOKE: ClassVar[Mapping[str, object]] = {}
    FREE: ClassVar[set[str]] = set()
    MEASURES_TIME: ClassVar[bool] = False

    seed: int = seed_option(0)

    @classmethod
    def checked(cls, values: Mapping[str, object]) -> Self:
        """The settings for a user's values, or an `InputError` about the first bad one. One value may be a list's."""
        given = {}
        for name, value in values.items():
            if name not in cls.model_fields:
                raise unknown("parameter", name, cls.model_fields)
            takes_list = typing.get_origin(cls.model_fields[name].annotation) is list
            given[name] = [value] if takes_list and not isinstance(value, list) else value
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(_first_fault(error)) from None

    def changed(self, smoke: bool = False) -> dict[str, object]:
        """The parameters that differ from the defaults."""
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        if smoke:
            defaults.update(self.SMOKE)
        return {name: value for name, value in self.model_dump().items() if value != defaults[name]}

    def identity(self, smoke: bool) -> dict[str, object]:
        """What the run's folder is named after."""
        return self.changed(smoke)

    @property
    def as_in_thesis(self) -> bool:
        """Whether the as-printed replay and the thesis's figure numbers apply."""
        return self.changed().keys() <= self.FREE


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
    if not fault["loc"]:
        return f"{reason}."
    name = flag(str(fault["loc"][0]))
    if fault["type"] == "missing":
        return f"{name} is required."
    return f"Bad value {fault['input']!r} for {name}: {reason}."
