"""The options of the commands that read a table."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from gpbench.core.kernels.expressions import parse_kernel
from gpbench.options import Parameters, option
from gpbench.storage import files
from gpbench.tables.reading import Layout

NO_CODES = "none"


class SourceOptions(Parameters):
    """Which table to read."""

    data: str = Field(description="A text table, a workbook, a Parquet file, an embedded data set's name, or uci:ID.")


class ReadingOptions(Parameters):
    """How to read a table. Every command that reads one takes these."""

    decimal: Literal[".", ","] | None = option(None, "The decimal mark, if the file leaves it unclear.")
    dates: Literal["dmy", "mdy", "ymd"] | None = option(None, "dmy, mdy or ymd, if the file leaves it unclear.")
    missing: list[str] = option([], "A number or word that means no value. With `none`, no such number is guessed.")
    no_header: bool = option(False, "The first row is data. The columns are then named 1, 2, 3 and so on.")
    sheet: str | None = option(None, "The workbook's sheet to read.")
    encoding: str | None = option(None, "The text's encoding, such as cp1250, if it isn't UTF-8, UTF-16 or cp1252.")

    def layout(self) -> Layout:
        """How to open the file."""
        return Layout(not self.no_header, self.sheet, self.encoding)

    @property
    def finds_codes(self) -> bool:
        """Whether numbers that look like codes for a missing value are to be looked for."""
        return NO_CODES not in self.missing

    @property
    def missing_values(self) -> tuple[str, ...]:
        """The words and numbers that the user says are missing values."""
        return tuple(code for code in self.missing if code != NO_CODES)


class PredictOptions(ReadingOptions):
    """How to read new rows. What is left unset is as in training, and `missing` adds to training's codes."""

    header: bool = option(False, "The first row names the columns, though in training it didn't.")

    @model_validator(mode="after")
    def _one_first_row(self) -> Self:
        if self.header and self.no_header:
            raise ValueError("Use --header or --no-header, not both")
        return self


class ColumnOptions(SourceOptions):
    """What to predict, and from what."""

    target: str | None = option(None, "The column to predict.")
    task: Literal["regression", "classification"] | None = option(None, "regression or classification.")
    features: list[str] = option([], "Use only these columns. Repeat it, or separate with commas.")
    drop: list[str] = option([], "Leave these columns out.")
    categorical: list[str] = option([], "Treat these columns as categories, even if they hold numbers.")
    kernel: str | None = option(None, 'Such as "matern32 + periodic(period=365.25)", in the columns\' own units.')
    noise: str | None = option(None, "A column of the target's known errors, as standard deviations.")

    def purposes(self) -> dict[str, str]:
        """The columns that options name for a purpose, by the option's name."""
        return {"noise": self.noise} if self.noise else {}

    @field_validator("kernel")
    @classmethod
    def _parses(cls, text: str | None) -> str | None:
        if text is not None:
            parse_kernel(text)
        return text


class TableOptions(ReadingOptions, ColumnOptions):
    """The options that `fit` and `compare` share. Results' labels list the last base's first."""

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
    folds: int | None = option(None, "Folds. By default 5, or one split above 5,000 rows.", 2, 100)

    def purposes(self) -> dict[str, str]:
        """The columns that options name for a purpose, by the option's name."""
        splits = {"group": self.group, "time": self.time}
        return super().purposes() | {purpose: name for purpose, name in splits.items() if name}

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.group and self.time:
            raise ValueError("Use --group or --time, not both")
        return self
