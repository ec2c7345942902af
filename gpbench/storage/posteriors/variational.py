"""The records of posteriors that summarise their rows by inducing inputs or sampled functions."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveInt

from gpbench.core.variational.decoupled import Decoupled, DecoupledPosterior
from gpbench.core.variational.deep import Deep, DeepPosterior
from gpbench.core.variational.implicit import Implicit, ImplicitPosterior, NetworkPrior
from gpbench.core.variational.inducing import Inducing
from gpbench.core.variational.layer import Layer, MultiOutputPosterior, Weights
from gpbench.core.variational.sparse import SparsePosterior
from gpbench.storage.parts import unsaveable
from gpbench.storage.posteriors.base import PosteriorRecord
from gpbench.storage.records import Floats, Record, Shape, StoredKernel

MOST_PATHS = 2**16


class InducingRecord(Record):
    """Inducing inputs where training left them. The jitter is relative to the kernel's mean diagonal."""

    kernel: StoredKernel
    Z: Annotated[Floats, Shape("M d")]
    jitter: NonNegativeFloat

    @classmethod
    def of(cls, inducing: Inducing) -> Self:
        """The record of these inducing inputs."""
        return cls(kernel=inducing.kernel, Z=inducing.Z, jitter=inducing.jitter)

    def build(self) -> Inducing:
        """The inducing inputs that the record defines."""
        return Inducing(self.kernel, self.Z, jitter=self.jitter)


class LayerRecord(Record):
    """Whitened inducing values for several outputs, which may share one root."""

    inducing: InducingRecord
    mean: Annotated[Floats, Shape("M outputs")]
    roots: Annotated[Floats, Shape("roots M M")]

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """The record of this layer."""
        return cls(inducing=InducingRecord.of(layer.inducing), mean=layer.weights.mean, roots=layer.weights.roots)

    def build(self) -> Layer:
        """The layer that the record defines."""
        return Layer(self.inducing.build(), Weights(self.mean, self.roots))


class SparseRecord(PosteriorRecord[SparsePosterior]):
    """VFE, FITC and SVGP with one output."""

    kind = "sparse"
    inducing: InducingRecord
    coefficients: Annotated[Floats, Shape("M")]
    root: Annotated[Floats, Shape("M M")]

    @classmethod
    def of(cls, posterior: SparsePosterior) -> Self:
        """The record of this posterior."""
        return cls(
            inducing=InducingRecord.of(posterior.inducing), coefficients=posterior.coefficients, root=posterior.root
        )

    def build(self) -> SparsePosterior:
        """The posterior that the record defines."""
        inducing = self.inducing.build()
        return SparsePosterior(
            kernel=inducing.kernel, inducing=inducing, coefficients=self.coefficients, root=self.root
        )


class DecoupledRecord(SparseRecord):
    """A sparse posterior whose mean has further basis functions, at the centres."""

    kind = "decoupled"
    centres: Annotated[Floats, Shape("centres d")]
    centre_weights: Annotated[Floats, Shape("centres")]

    @classmethod
    def of(cls, posterior: SparsePosterior) -> Self:
        """The record of this posterior."""
        assert isinstance(posterior, DecoupledPosterior)
        return cls(
            **dict(SparseRecord.of(posterior)),
            centres=posterior.mapping.centres,
            centre_weights=posterior.mapping.coefficients,
        )

    def build(self) -> DecoupledPosterior:
        """The posterior that the record defines."""
        sparse = super().build()
        mapping = Decoupled(sparse.inducing, self.centres, self.centre_weights)
        return DecoupledPosterior(**vars(sparse), mapping=mapping)


class MultiOutputRecord(PosteriorRecord[MultiOutputPosterior]):
    """SVGP with one output for each class."""

    kind = "multi_output"
    layer: LayerRecord

    @classmethod
    def of(cls, posterior: MultiOutputPosterior) -> Self:
        """The record of this posterior."""
        return cls(layer=LayerRecord.of(Layer(posterior.inducing, posterior.weights)))

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "C", self.layer.mean.shape[1]

    def build(self) -> MultiOutputPosterior:
        """The posterior that the record defines."""
        layer = self.layer.build()
        return MultiOutputPosterior(inducing=layer.inducing, weights=layer.weights)


class DeepRecord(PosteriorRecord[DeepPosterior]):
    """A deep GP's layers, the last included, and the number of paths that its prediction mixes."""

    kind = "deep"
    layers: Annotated[list[LayerRecord], Field(min_length=1)]
    projection: Annotated[Floats, Shape("d width")]
    paths: Annotated[int, Field(ge=1, le=MOST_PATHS)]

    @classmethod
    def of(cls, posterior: DeepPosterior) -> Self:
        """The record of this posterior."""
        deep = posterior.mapping
        layers = [*deep.hidden, Layer(deep.last, posterior.weights)]
        return cls(layers=list(map(LayerRecord.of, layers)), projection=deep.projection, paths=posterior.paths)

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "d", self.layers[0].inducing.Z.shape[1]
        for below, above in pairwise(self.layers):
            yield "width", below.mean.shape[1]
            yield "width", above.inducing.Z.shape[1]

    def build(self) -> DeepPosterior:
        """The posterior that the record defines."""
        *hidden, last = (layer.build() for layer in self.layers)
        deep = Deep.of(hidden, last.inducing, self.projection)
        return DeepPosterior(mapping=deep, weights=last.weights, paths=self.paths)


class ImplicitRecord(PosteriorRecord[ImplicitPosterior]):
    """An implicit process whose M draws are networks. Their weights are `noise`, shifted and scaled by `theta`."""

    kind = "implicit"
    widths: Annotated[list[PositiveInt], Field(min_length=1)]
    noise: Annotated[Floats, Shape("M weights")]
    theta: Annotated[Floats, Shape("theta")]
    coefficients: Annotated[Floats, Shape("M")]
    root: Annotated[Floats, Shape("M M")]

    @classmethod
    def of(cls, posterior: ImplicitPosterior) -> Self:
        """The record of this posterior."""
        network = posterior.mapping.sampler
        if type(network) is not NetworkPrior:
            raise unsaveable(network)
        return cls(
            widths=list(network.widths),
            noise=network.noise,
            theta=network.theta,
            coefficients=posterior.coefficients,
            root=posterior.root,
        )

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "d", self.widths[0]
        yield "weights", sum((before + 1) * after for before, after in pairwise([*self.widths, 1]))
        yield "theta", 2 * sum(width + 1 for width in self.widths)

    def build(self) -> ImplicitPosterior:
        """The posterior that the record defines."""
        network = NetworkPrior(self.widths, self.noise, self.theta)
        return ImplicitPosterior(mapping=Implicit(network), coefficients=self.coefficients, root=self.root)
