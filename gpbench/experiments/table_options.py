"""The options that `compare` and `fit` share."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_serializer, field_validator

from gpbench.core.kernels.expressions import parse_kernel
from gpbench.experiments.base import Parameters, option
from gpbench.storage import files


class TableOptions(Parameters):
    data: str = Field(description="A CSV, TSV or xlsx file, an embedded data set's name, or uci:ID.")
    target: str | None = option(None, "The column to predict.")
    task: Literal["regression", "classification"] | None = option(None, "regression or classification.")
    features: list[str] = option([], "Use only these columns. Repeat it, or separate with commas.")
    drop: list[str] = option([], "Leave these columns out.")
    categorical: list[str] = option([], "Treat these columns as categories, even if they hold numbers.")
    kernel: str | None = option(None, 'Such as "matern32 + periodic(period=365.25)", in the columns\' own units.')
    decimal: Literal[".", ","] | None = option(None, "The decimal mark, if the file leaves it unclear.")
    dates: Literal["dmy", "mdy"] | None = option(None, "dmy or mdy, if the file leaves it unclear.")

    @field_validator("kernel")
    @classmethod
    def _parses(cls, text: str | None) -> str | None:
        if text is not None:
            parse_kernel(text)
        return text

    @field_serializer("data")
    def _without_the_machine_s_path(self, data: str) -> str:
        return Path(data).name if Path(data).is_absolute() else data

    def identity(self, smoke: bool) -> dict[str, Any]:
        """Two files with one name, in different folders, must not share a result."""
        path, changed = Path(self.data), self.changed(smoke)
        place = files.digest([bytes(path.resolve())])[:6]
        return changed | {"data": f"{path.stem.lower()}-{place}"} if path.exists() else changed
