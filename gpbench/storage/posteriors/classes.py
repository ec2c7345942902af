"""The records of posteriors with one independent latent function for each class."""

from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator

from gpbench.core.inference.classes import SeparatePosterior, SharedPosterior
from gpbench.core.inference.exact import ExactPosterior
from gpbench.storage.posteriors.base import PosteriorRecord
from gpbench.storage.posteriors.dense import ExactRecord, SitesRecord
from gpbench.storage.posteriors.local import NeighbourRecord
from gpbench.storage.records import Floats, Shape, StoredKernel


class _ExactColumns(ExactRecord):
    y: Annotated[Floats, Shape("n C")]
    weights: Annotated[Floats, Shape("n C")]


class _NeighbourColumns(NeighbourRecord):
    y: Annotated[Floats, Shape("n C")]


def _parsed_columns(tree: object) -> object:
    match tree:
        case {"kind": ExactRecord.kind, **fields}:
            return _ExactColumns.parse(fields)
        case {"kind": NeighbourRecord.kind, **fields}:
            return _NeighbourColumns.parse(fields)
    return tree


class SharedRecord(PosteriorRecord[SharedPosterior]):
    """A regression with a column for each class."""

    kind = "shared"
    regression: Annotated[_ExactColumns | _NeighbourColumns, BeforeValidator(_parsed_columns)]

    @classmethod
    def of(cls, posterior: SharedPosterior) -> Self:
        """The record of this posterior."""
        if isinstance(posterior.regression, ExactPosterior):
            return cls(regression=_ExactColumns.of(posterior.regression))
        return cls(regression=_NeighbourColumns.of(posterior.regression))

    def build(self) -> SharedPosterior:
        """The posterior that the record defines."""
        return SharedPosterior(regression=self.regression.build())


class SeparateRecord(PosteriorRecord[SeparatePosterior]):
    """EP with sites for each class. `scales` holds the roots of their precisions."""

    kind = "separate"
    kernel: StoredKernel
    X: Annotated[Floats, Shape("n d")]
    weights: Annotated[Floats, Shape("C n")]
    scales: Annotated[Floats, Shape("C n")]

    @classmethod
    def of(cls, posterior: SeparatePosterior) -> Self:
        """The record of this posterior."""
        weights = np.stack([each.weights for each in posterior.posteriors])
        scales = np.stack([each.scale for each in posterior.posteriors])
        return cls(kernel=posterior.kernel, X=posterior.X, weights=weights, scales=scales)

    def build(self) -> SeparatePosterior:
        """The posterior that the record defines."""
        records = (
            SitesRecord(kernel=self.kernel, X=self.X, weights=weights, scale=scale)
            for weights, scale in zip(self.weights, self.scales)
        )
        return SeparatePosterior(posteriors=[record.build() for record in records])
