"""A table model as a model file holds it: an estimator, and the schema by which its table is read."""

from dataclasses import asdict
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from gpbench.core.likelihoods.transforms import CappedLog, Log, Transform
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import check_positive
from gpbench.estimators.records import EstimatorRecord
from gpbench.storage.records import AsPart, Record
from gpbench.tables.reading import Layout
from gpbench.tables.schema import Field, Kind, Role, Schema
from gpbench.tables.schema.numbers import Mark
from gpbench.tables.schema.times import Order


def as_text(positions: Array) -> Array:
    """Classes' positions as text that sorts alike. A classifier takes numbers to be in order, and text not to be."""
    return np.array([f"{position:02}" for position in range(positions.max(initial=0) + 1)])[positions]


class FieldRecord(Record):
    """One column of the training table, with the attributes of a `Field`."""

    name: str
    role: Role
    kind: Kind
    unit: str = ""
    thousands: bool = False
    order: Order | None = None
    minutes_first: bool = False
    codes: tuple[float, ...] = ()


class SchemaRecord(Record):
    """A `Schema`, with its `Layout` spelt out."""

    fields: list[FieldRecord]
    decimal: Mark | None = None
    missing: tuple[str, ...] = ()
    header: bool = True
    sheet: str | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, schema: Schema) -> Self:
        """The record of this schema."""
        fields = [FieldRecord(**asdict(field)) for field in schema.fields]
        return cls(fields=fields, decimal=schema.decimal, missing=schema.missing, **asdict(schema.layout))

    def build(self) -> Schema:
        """The schema that the record defines."""
        fields = tuple(Field(**dict(field)) for field in self.fields)
        return Schema(fields, self.decimal, self.missing, Layout(self.header, self.sheet, self.encoding))


class TableRecord(Record):
    """A table model. docs/formats.md describes each field."""

    kind: Literal["table_model"] = "table_model"
    name: str
    target: str
    rows: PositiveInt
    table: SchemaRecord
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
        inputs = [(field.name, field.kind == "text") for field in self.table.build().inputs]
        if inputs != [(column.name, column.kind == "category") for column in self.estimator.columns]:
            raise ValueError("the columns aren't the estimator's inputs")
        positions = [] if self.estimator.classes is None else self.estimator.classes.tolist()
        allowed = [*range(len(self.classes)), *as_text(np.arange(len(self.classes)))]
        if any(position not in allowed for position in positions):
            raise ValueError("the classes aren't the estimator's")
        return self
