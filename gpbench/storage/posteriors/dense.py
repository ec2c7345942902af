"""The records of posteriors that use all their rows: exact regression, Laplace, EP and the linear models."""

from collections.abc import Iterator
from typing import Annotated, Self

import numpy as np
from pydantic import NonNegativeFloat

from gpbench.core.inference.bases import Basis
from gpbench.core.inference.exact import BasisPosterior, ExactPosterior
from gpbench.core.inference.linear import LinearPosterior, SoftmaxLinearPosterior
from gpbench.core.inference.posterior import dual_factor
from gpbench.core.inference.sites import SitePosterior
from gpbench.core.inference.softmax import Coupling, SoftmaxPosterior, class_grams
from gpbench.core.kernels.per_class import PerClass
from gpbench.core.likelihoods import Gaussian, Sites
from gpbench.storage.posteriors.base import PosteriorRecord
from gpbench.storage.records import AsPart, Floats, Shape, StoredKernel


class ExactRecord(PosteriorRecord[ExactPosterior]):
    """Exact regression, with weights = (K + noise + jitter · I)⁻¹ y. Leave-one-out needs y."""

    kind = "exact"
    kernel: StoredKernel
    likelihood: Annotated[Gaussian, AsPart]
    X: Annotated[Floats, Shape("n d")]
    y: Annotated[Floats, Shape("n")]
    weights: Annotated[Floats, Shape("n")]
    jitter: NonNegativeFloat

    @classmethod
    def of(cls, posterior: ExactPosterior) -> Self:
        """The record of this posterior."""
        return cls(
            kernel=posterior.kernel,
            likelihood=posterior.likelihood,
            X=posterior.X,
            y=posterior.y,
            weights=posterior.weights,
            jitter=posterior.jitter,
        )

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        for size in np.shape(self.likelihood.variances):
            yield "n", size

    def build(self) -> ExactPosterior:
        """The posterior that the record defines."""
        diagonal = self.likelihood.variances + self.jitter
        return ExactPosterior(
            kernel=self.kernel,
            likelihood=self.likelihood,
            X=self.X,
            y=self.y,
            weights=self.weights,
            diagonal=diagonal,
            factor=dual_factor(self.kernel, self.X, None, diagonal),
            jitter=self.jitter,
        )


class BasisRecord(ExactRecord):
    """Exact regression with a mean h(x)ᵀβ whose coefficients are integrated out."""

    kind = "basis"
    basis: Annotated[Basis, AsPart]
    coefficients: Annotated[Floats, Shape("p")]
    root: Annotated[Floats, Shape("p rank")]
    directions: Annotated[Floats, Shape("n rank")]

    @classmethod
    def of(cls, posterior: ExactPosterior) -> Self:
        """The record of this posterior."""
        assert isinstance(posterior, BasisPosterior)
        return cls(
            **dict(ExactRecord.of(posterior)),
            basis=posterior.basis,
            coefficients=posterior.coefficients,
            root=posterior.root,
            directions=posterior.directions,
        )

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "p", self.basis(self.X[:1]).shape[1]

    def build(self) -> BasisPosterior:
        """The posterior that the record defines."""
        return BasisPosterior(
            **vars(super().build()),
            basis=self.basis,
            coefficients=self.coefficients,
            root=self.root,
            directions=self.directions,
        )


class SitesRecord(PosteriorRecord[SitePosterior]):
    """Laplace or EP. `scale` holds the roots of the sites' precisions."""

    kind = "sites"
    kernel: StoredKernel
    X: Annotated[Floats, Shape("n d")]
    weights: Annotated[Floats, Shape("n")]
    scale: Annotated[Floats, Shape("n")]

    @classmethod
    def of(cls, posterior: SitePosterior) -> Self:
        """The record of this posterior."""
        return cls(kernel=posterior.kernel, X=posterior.X, weights=posterior.weights, scale=posterior.scale)

    def build(self) -> SitePosterior:
        """The posterior that the record defines."""
        factor = dual_factor(self.kernel, self.X, self.scale, 1.0)
        return SitePosterior(kernel=self.kernel, X=self.X, weights=self.weights, scale=self.scale, factor=factor)


class SoftmaxRecord(PosteriorRecord[SoftmaxPosterior]):
    """Joint Laplace over three or more classes."""

    kind = "softmax"
    kernel: StoredKernel
    X: Annotated[Floats, Shape("n d")]
    weights: Annotated[Floats, Shape("n C")]
    probabilities: Annotated[Floats, Shape("n C")]
    shift: Annotated[Floats, Shape("n C")]

    @classmethod
    def of(cls, posterior: SoftmaxPosterior) -> Self:
        """The record of this posterior."""
        return cls(
            kernel=posterior.kernel,
            X=posterior.X,
            weights=posterior.weights,
            probabilities=posterior.sites.precision[0],
            shift=posterior.sites.shift[0],
        )

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        if isinstance(self.kernel, PerClass):
            yield "C", len(self.kernel.parts)

    def build(self) -> SoftmaxPosterior:
        """The posterior that the record defines."""
        sites = Sites(self.probabilities[None], self.shift[None])
        coupling = Coupling(class_grams(self.kernel, self.X, self.weights.shape[1]), self.probabilities)
        return SoftmaxPosterior(kernel=self.kernel, X=self.X, weights=self.weights, sites=sites, coupling=coupling)


class LinearRecord(PosteriorRecord[LinearPosterior]):
    """A linear model's coefficients, intercept first."""

    kind = "linear"
    coefficients: Annotated[Floats, Shape("p")]
    root: Annotated[Floats, Shape("rank p")]
    noise_variance: float
    prior_variance: float

    @classmethod
    def of(cls, posterior: LinearPosterior) -> Self:
        """The record of this posterior."""
        return cls(
            coefficients=posterior.coefficients,
            root=posterior.root,
            noise_variance=posterior.noise_variance,
            prior_variance=posterior.prior_variance,
        )

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "d", len(self.coefficients) - 1

    def build(self) -> LinearPosterior:
        """The posterior that the record defines."""
        return LinearPosterior(
            coefficients=self.coefficients,
            root=self.root,
            noise_variance=self.noise_variance,
            prior_variance=self.prior_variance,
        )


class SoftmaxLinearRecord(PosteriorRecord[SoftmaxLinearPosterior]):
    """A linear model for each class, with their joint covariance."""

    kind = "softmax_linear"
    coefficients: Annotated[Floats, Shape("C p")]
    root: Annotated[Floats, Shape("Cp Cp")]
    prior_variance: float

    @classmethod
    def of(cls, posterior: SoftmaxLinearPosterior) -> Self:
        """The record of this posterior."""
        return cls(coefficients=posterior.coefficients, root=posterior.root, prior_variance=posterior.prior_variance)

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "d", self.coefficients.shape[1] - 1
        yield "Cp", self.coefficients.size

    def build(self) -> SoftmaxLinearPosterior:
        """The posterior that the record defines."""
        return SoftmaxLinearPosterior(
            coefficients=self.coefficients, root=self.root, prior_variance=self.prior_variance
        )
