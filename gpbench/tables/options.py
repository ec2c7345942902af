"""The options of `compare` and `fit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from gpbench.core.kernels.expressions import parse_kernel
from gpbench.options import Parameters, option
from gpbench.storage import files


class TableOptions(Parameters):
    """Which table to read, and how."""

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

    def identity(self, smoke: bool) -> dict[str, object]:
        """Two files with one name, in different folders, must not share a result."""
        identity = self.changed(smoke)
        path = Path(self.data)
        if path.exists():
            place = files.digest([bytes(path.resolve())])[:6]
            identity["data"] = f"{path.stem.lower()}-{place}"
        return identity


class CompareOptions(TableOptions):
    """Also which models to compare, and on which folds."""

    SMOKE: ClassVar[Mapping[str, object]] = {"folds": 2}

    group: str | None = option(None, "Keep rows that share this column's value in one fold.")
    time: str | None = option(None, "Test only on rows that are later in this column.")
    models: list[str] = option([], "Compare only these. docs/your-data.md lists them.")
    positive: str | None = option(None, "The class of interest. By default, the rarest.")
    folds: int | None = option(None, "Folds. By default 5, or 3 above 5,000 rows.", 2, 100)

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.group and self.time:
            raise ValueError("Use --group or --time, not both")
        return self
