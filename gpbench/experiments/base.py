"""What an experiment takes and gives. Its typed parameters become its options, its study-file keys and its help."""

import typing
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gpbench.errors import InputError, unknown


def option(default: Any, help: str, low: float | None = None, high: float | None = None, **limits: Any) -> Any:
    return Field(default, description=help, ge=low, le=high, **limits)


def scale(default: float, help: str) -> Any:
    """A positive size, within the range where the arithmetic is safe."""
    return option(default, help, 1e-6, 1e6)


def seed_option(default: int) -> Any:
    return option(default, "Seed for the random numbers.", 0, 2**32 - 1)


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    SMOKE: ClassVar[dict[str, Any]] = {}  # tiny sizes
    FREE: ClassVar[set[str]] = set()  # what can change without leaving the thesis's setting
    MEASURES_TIME: ClassVar[bool] = False

    seed: int = seed_option(0)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        for name in values.keys() - cls.model_fields.keys():
            raise unknown("parameter", name, cls.model_fields)
        lists = {name for name, kind in cls.model_fields.items() if typing.get_origin(kind.annotation) is list}
        values = {k: [v] if k in lists and not isinstance(v, list) else v for k, v in values.items()}
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
            if not first["loc"]:
                raise InputError(f"{reason}.") from None
            name = f"--{str(first['loc'][0]).replace('_', '-')}"
            if first["type"] == "missing":
                raise InputError(f"{name} is required.") from None
            raise InputError(f"Bad value {first['input']!r} for {name}: {reason}.") from None

    def changed(self, smoke: bool = False) -> dict[str, Any]:
        """The parameters that differ from the defaults."""
        defaults = {name: kind.default for name, kind in type(self).model_fields.items()} | (
            self.SMOKE if smoke else {}
        )
        return {name: value for name, value in self.model_dump().items() if value != defaults[name]}

    def identity(self, smoke: bool) -> dict[str, Any]:
        """What the run's folder is named after."""
        return self.changed(smoke)

    @property
    def as_in_thesis(self) -> bool:
        """Whether the as-printed replay and the thesis's figure numbers apply."""
        return self.changed().keys() <= self.FREE


@dataclass
class Result:
    """Name a figure "fig07-sine" for the thesis's figure 7. Away from the thesis's setting, the number is dropped."""

    metrics: dict[str, Any]
    figures: dict[str, Any]
    arrays: dict[str, Any] = field(default_factory=dict)
    data_hash: str = ""  # of data that aren't embedded
