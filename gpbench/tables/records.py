"""A table model as a model file holds it: an estimator, and the handling of the table's columns around it."""

from dataclasses import asdict
from typing import Annotated, Literal, Self

from pydantic import PositiveInt

from gpbench.core.likelihoods.transforms import Transform
from gpbench.estimators.records import EstimatorRecord
from gpbench.storage.records import AsPart, Record
from gpbench.tables.encoding import Column


class ColumnRecord(Record):
    """One input column. The numbers describe a column of numbers or dates, and the lists one of categories."""

    name: str
    kind: Literal["number", "date", "text"]
    median: float
    low: float
    high: float
    has_gaps: bool
    marked: list[str]
    seen: list[str]

    @classmethod
    def of(cls, column: Column) -> Self:
        """The record of this column."""
        return cls(**asdict(column))

    def build(self) -> Column:
        """The column that the record defines."""
        return Column(**dict(self))


class TableRecord(Record):
    """A table model. docs/formats.md describes each field."""

    kind: Literal["table_model"] = "table_model"
    name: str
    target: str
    rows: PositiveInt
    columns: list[ColumnRecord]
    ids: list[str]
    date_orders: dict[str, str]
    classes: list[str]
    transform: Annotated[Transform | None, AsPart]
    estimator: EstimatorRecord
