"""A table model as a model file holds it: an estimator, and the handling of the table's columns around it."""

from typing import Annotated, Literal, Self

from pydantic import PositiveInt, model_validator

from gpbench.core.likelihoods.transforms import CappedLog, Log, Transform
from gpbench.core.parameters import check_positive
from gpbench.estimators.records import EstimatorRecord
from gpbench.storage.records import AsPart, Record


class TableRecord(Record):
    """A table model. docs/formats.md describes each field."""

    kind: Literal["table_model"] = "table_model"
    name: str
    target: str
    rows: PositiveInt
    kinds: dict[str, Literal["number", "date", "text"]]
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
        if list(self.kinds) != [column.name for column in self.estimator.columns]:
            raise ValueError("the columns aren't the estimator's inputs")
        positions = [] if self.estimator.classes is None else self.estimator.classes.tolist()
        if any(position not in range(len(self.classes)) for position in positions):
            raise ValueError("the classes aren't the estimator's")
        return self
