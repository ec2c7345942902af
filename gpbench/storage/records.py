"""What all records share: typed fields, arrays whose shapes must agree, and the way to and from a tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from gpbench.core.kernels import Kernel
from gpbench.storage import parts
from gpbench.storage.archive import DamagedError, Tree


def _real(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "fiu":
        raise ValueError("the array must hold numbers")
    return array


Floats = Annotated[np.ndarray, AfterValidator(_real)]
AsPart = BeforeValidator(parts.rebuild)  # marks a field that holds a kernel, a likelihood or another part
StoredKernel = Annotated[Kernel, AsPart]


@dataclass(frozen=True)
class Shape:
    """Names an array's axes, as in Shape("n d"). A name has one size in a record and in the records in its fields."""

    axes: str


class Record(BaseModel):
    """An object in a model file. Its fields are the stored format, so changing one needs a migration."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    @classmethod
    def parse(cls, tree: object) -> Self:
        """The record that a file's tree holds, with every type and shape checked."""
        try:
            return cls.model_validate(tree)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "a record"
            raise DamagedError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from error

    def tree(self) -> dict[str, Tree]:
        """The record as a file holds it."""
        return {name: _tree(value) for name, value in self}

    def _axes(self) -> Iterator[tuple[str, int]]:
        """Each use of an axis, with its size there. A record adds those that no `Shape` can state."""
        for name, value in self:
            if isinstance(value, Record):
                yield from value._axes()
            for mark in type(self).model_fields[name].metadata:
                if isinstance(mark, Shape) and isinstance(value, np.ndarray):
                    axes = mark.axes.split()
                    if value.ndim != len(axes):
                        raise ValueError(f"{name} must have the shape ({', '.join(axes)})")
                    yield from zip(axes, value.shape)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        sizes: dict[str, int] = {}
        for axis, size in self._axes():
            if sizes.setdefault(axis, size) != size:
                raise ValueError(f"the axis {axis} has the sizes {sizes[axis]} and {size}")
        for _, value in self:
            if isinstance(value, Kernel):
                value.initialised(np.eye(2, sizes["d"]), 1.0)  # refuses settings that don't fit d columns
        return self


def _tree(value: object) -> Tree:
    match value:
        case Record():
            return value.tree()
        case list() | tuple():
            return [_tree(item) for item in value]
        case dict():
            return {key: _tree(item) for key, item in value.items()}
    return parts.describe(value)
