"""A table model as a model file holds it: an estimator, and the handling of the table's columns around it."""

from dataclasses import asdict
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from gpbench.core.likelihoods.transforms import CappedLog, Log, Transform
from gpbench.core.parameters import check_positive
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

    def encoded_names(self) -> list[str]:
        """The names of the estimator's inputs that the column becomes."""
        blank = np.array([""], dtype=object) if self.kind == "text" else np.array([np.nan])
        return list(self.build().encode(blank))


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

    @model_validator(mode="after")
    def _check_transform(self) -> Self:
        match self.transform:
            case Log(limit) | CappedLog(limit):
                check_positive("the transform's limit", limit)
        return self

    @model_validator(mode="after")
    def _check_estimator(self) -> Self:
        encoded = {name for column in self.columns for name in column.encoded_names()}
        if self.estimator.input_names is None or encoded != set(map(str, self.estimator.input_names)):
            raise ValueError("the columns aren't the estimator's inputs")
        positions = [] if self.estimator.classes is None else self.estimator.classes.tolist()
        if any(position not in range(len(self.classes)) for position in positions):
            raise ValueError("the classes aren't the estimator's")
        return self
