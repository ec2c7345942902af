"""The records of posteriors. A new kind needs a `PosteriorRecord`, and a line in POSTERIORS.

A record holds what prediction needs and can't derive. Factors are computed again from it. The axes are n training
rows, d input columns, M inducing inputs or features, C classes and p coefficients.
"""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import BeforeValidator

from gpbench.core.inference.classes import SeparatePosterior, SharedPosterior
from gpbench.core.inference.ensemble import Ensemble
from gpbench.core.inference.exact import BasisPosterior, ExactPosterior
from gpbench.core.inference.linear import LinearPosterior, SoftmaxLinearPosterior
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.posterior import Posterior
from gpbench.core.inference.sites import SitePosterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.likelihoods import Likelihood
from gpbench.core.variational.decoupled import DecoupledPosterior
from gpbench.core.variational.deep import DeepPosterior
from gpbench.core.variational.implicit import ImplicitPosterior
from gpbench.core.variational.layer import MultiOutputPosterior
from gpbench.core.variational.sparse import SparsePosterior
from gpbench.storage.archive import DamagedError, NewerError
from gpbench.storage.parts import unsaveable
from gpbench.storage.posteriors import classes, dense, local, variational
from gpbench.storage.posteriors.base import PosteriorRecord
from gpbench.storage.records import AsPart, Floats, Shape

POSTERIORS: dict[type[Posterior], type[PosteriorRecord]] = {
    ExactPosterior: dense.ExactRecord,
    BasisPosterior: dense.BasisRecord,
    SitePosterior: dense.SitesRecord,
    SoftmaxPosterior: dense.SoftmaxRecord,
    SharedPosterior: classes.SharedRecord,
    SeparatePosterior: classes.SeparateRecord,
    LinearPosterior: dense.LinearRecord,
    SoftmaxLinearPosterior: dense.SoftmaxLinearRecord,
    NeighbourPosterior: local.NeighbourRecord,
    SparsePosterior: variational.SparseRecord,
    DecoupledPosterior: variational.DecoupledRecord,
    MultiOutputPosterior: variational.MultiOutputRecord,
    DeepPosterior: variational.DeepRecord,
    ImplicitPosterior: variational.ImplicitRecord,
}


def record_of(posterior: Posterior) -> PosteriorRecord:
    """The record of any posterior in the table."""
    posterior = posterior.compact()
    if type(posterior) not in POSTERIORS:
        raise unsaveable(posterior)
    record = POSTERIORS[type(posterior)].of(posterior)
    outcome = {"log_evidence": posterior.log_evidence, "converged": posterior.convergence.converged}
    return record.model_copy(update=outcome)


def _parsed_by_kind(tree: object) -> PosteriorRecord:
    match tree:
        case PosteriorRecord():
            return tree
        case {"kind": str(kind), **fields}:
            for record in POSTERIORS.values():
                if record.kind == kind:
                    return record.parse(fields)
            raise NewerError(f"the posterior {kind!r}")
    raise DamagedError("a posterior lacks its kind")


# The type of a field that holds a posterior of any kind.
StoredPosterior = Annotated[PosteriorRecord, BeforeValidator(_parsed_by_kind)]


class EnsembleRecord(PosteriorRecord[Ensemble]):
    """A mixture over hyperparameters."""

    kind = "ensemble"
    weights: Annotated[Floats, Shape("members")]
    posteriors: list[StoredPosterior]
    likelihoods: list[Annotated[Likelihood, AsPart]]

    @classmethod
    def of(cls, posterior: Ensemble) -> Self:
        """The record of this posterior."""
        members = list(map(record_of, posterior.posteriors))
        return cls(weights=posterior.weights, posteriors=members, likelihoods=list(posterior.likelihoods))

    def _axes(self) -> Iterator[tuple[str, int]]:
        yield from super()._axes()
        yield "members", len(self.posteriors)
        yield "members", len(self.likelihoods) or len(self.posteriors)
        for member in self.posteriors:
            yield from member._axes()

    def build(self) -> Ensemble:
        """The posterior that the record defines."""
        members = [member.restore() for member in self.posteriors]
        return Ensemble(weights=self.weights, posteriors=members, likelihoods=self.likelihoods)


POSTERIORS[Ensemble] = EnsembleRecord  # which holds other records, and so comes after their table
