"""An estimator as a model file holds it: its name, its constructor's arguments, and what fitting found."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator
from sklearn.base import BaseEstimator

from gpbench.core.likelihoods import Likelihood
from gpbench.estimators.columns import Kind
from gpbench.estimators.encoding import Column, Encoding
from gpbench.storage.archive import NewerError
from gpbench.storage.parts import unsaveable
from gpbench.storage.posteriors import StoredPosterior, record_of
from gpbench.storage.records import AsPart, Floats, Record, Shape

E = TypeVar("E", bound=BaseEstimator)

# The fields that are plain copies of fitted attributes. An estimator has only some of them, and the rest are None.
ATTRIBUTES = {
    "input_count": "n_features_in_",
    "input_names": "feature_names_in_",
    "input_offset": "x_offset_",
    "input_scale": "x_scale_",
    "target_offset": "y_offset_",
    "target_scale": "y_scale_",
    "classes": "classes_",
    "base_rates": "base_rates_",
    "degrees_of_freedom": "degrees_of_freedom_",
    "method": "method_",
    "hedged": "hedged_",
    "outliers": "outliers_",
    "row_groups": "row_groups_",
    "log_evidence": "log_evidence_",
    "converged": "converged_",
    "likelihood": "likelihood_",
}


def _objects(value: object) -> object:
    """An array of Python objects, such as a DataFrame's names, is stored as a list."""
    return np.array(value, dtype=object) if isinstance(value, list) else value


Labels = Annotated[np.ndarray, BeforeValidator(_objects)]


class ColumnRecord(Record):
    """One of X's columns, with the fields of a `Column`."""

    name: str
    kind: Kind
    positions: list[int]
    median: float | None = None
    low: float = 0.0
    high: float = 0.0
    has_gaps: bool = False
    marked: list[str] = Field(default_factory=list)
    seen: list[str] = Field(default_factory=list)
    is_coded: bool = False

    def build(self) -> Column:
        """The column that the record defines."""
        return Column(**dict(self))

    @model_validator(mode="after")
    def _check_positions(self) -> Self:
        if not self.positions or len(self.positions) != len(self.build().labels()):
            raise ValueError("it needs a position for each of its encoded columns")
        return self


class EstimatorRecord(Record):
    """A fitted estimator. docs/formats.md describes each field."""

    kind: Literal["estimator"] = "estimator"
    name: str
    parameters: dict[str, Annotated[object, AsPart]]
    input_count: PositiveInt
    input_names: Annotated[Labels | None, Shape("c")] = None
    columns: list[ColumnRecord]
    input_offset: Annotated[Floats | None, Shape("d")] = None
    input_scale: Annotated[Floats | None, Shape("d")] = None
    target_offset: float | None = None
    target_scale: PositiveFloat | None = None
    classes: Annotated[Labels | None, Shape("C")] = None
    base_rates: Annotated[Floats | None, Shape("C")] = None
    degrees_of_freedom: PositiveInt | None = None
    method: str | None = None
    hedged: bool | None = None
    outliers: np.ndarray | None = None
    row_groups: np.ndarray | None = None
    log_evidence: float
    converged: bool
    likelihood: Annotated[Likelihood, AsPart]
    posterior: StoredPosterior

    @classmethod
    def of(cls, estimator: BaseEstimator) -> Self:
        """The record of a fitted estimator whose own class sets `stored_as`. A subclass may predict otherwise."""
        name = vars(type(estimator)).get("stored_as")
        if name is None:
            raise unsaveable(estimator)
        fitted = vars(estimator)
        parameters = {key: _parameter(value) for key, value in estimator.get_params(deep=False).items()}
        copied = {field: fitted[attribute] for field, attribute in ATTRIBUTES.items() if attribute in fitted}
        columns = [ColumnRecord(**asdict(column)) for column in fitted["encoding_"].columns]
        return cls(
            name=name, parameters=parameters, columns=columns, posterior=record_of(fitted["posterior_"]), **copied
        )

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "c", self.input_count
        yield "c", len(self.columns)
        yield "d", len(self._positions())

    def _positions(self) -> set[int]:
        return {position for column in self.columns for position in column.positions}

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if self._positions() != set(range(len(self._positions()))):
            raise ValueError("the columns' positions have gaps")
        if self.input_names is not None and self.input_names.tolist() != [column.name for column in self.columns]:
            raise ValueError("the columns aren't those of input_names")
        return self

    @model_validator(mode="after")
    def _check_target(self) -> Self:
        if self.classes is None and self.target_offset is None:
            raise ValueError("it has neither classes nor a target_offset")
        return self

    def restore(self, estimator_class: type[E]) -> E:
        """The fitted estimator. A parameter that is newer than the file has its default."""
        estimator = estimator_class()
        if strangers := self.parameters.keys() - estimator.get_params(deep=False).keys():
            raise NewerError(f"the parameter {min(strangers)!r}")
        estimator.set_params(**self.parameters)
        stored = dict(self)
        for field, attribute in ATTRIBUTES.items():
            if stored[field] is not None:
                setattr(estimator, attribute, stored[field])
        estimator.encoding_ = Encoding([column.build() for column in self.columns])
        estimator.posterior_ = self.posterior.restore()
        return estimator


def _parameter(value: object) -> object:
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # fitting has moved its state on, so it could not repeat the fit anyway
    if isinstance(value, pd.Series):
        return value.to_numpy()
    return value
