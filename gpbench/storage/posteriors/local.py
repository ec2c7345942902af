"""The record of a posterior that predicts from neighbours."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import PositiveInt

from gpbench.core.inference.bases import Basis
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.storage.posteriors.base import PosteriorRecord
from gpbench.storage.records import AsPart, Floats, Shape, StoredKernel


class NeighbourRecord(PosteriorRecord[NeighbourPosterior]):
    """Targets with normal noise, and the cells from which they are predicted."""

    kind = "neighbours"
    kernel: StoredKernel
    X: Annotated[Floats, Shape("n d")]
    y: Annotated[Floats, Shape("n")]
    noise: Annotated[Floats, Shape("n")]
    anchors: Annotated[Floats, Shape("cells coordinates")]
    neighbours: PositiveInt
    thinnings: list[PositiveInt]
    distant_neighbours: PositiveInt
    basis: Annotated[Basis | None, AsPart]
    coefficients: Annotated[Floats, Shape("p")]
    root: Annotated[Floats, Shape("p rank")]

    @classmethod
    def of(cls, posterior: NeighbourPosterior) -> Self:
        """The record of this posterior."""
        own = cls.model_fields.keys() - PosteriorRecord.model_fields.keys()
        return cls(**{name: vars(posterior)[name] for name in own})

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "p", 0 if self.basis is None else self.basis(self.X[:1]).shape[1]
        yield "coordinates", self.kernel.coordinates(self.X[:1]).shape[1]

    def build(self) -> NeighbourPosterior:
        """The posterior that the record defines."""
        return NeighbourPosterior(**{name: value for name, value in self if name != "converged"})
