"""The records of posteriors. A new kind needs a `PosteriorRecord`, and a line in POSTERIORS.

A record holds what prediction needs and can't derive. Factors are computed again from it. The axes are n training
rows, d input columns, M inducing inputs or features, C classes and p coefficients.
"""

from typing import Annotated

from pydantic import BeforeValidator

from gpbench.core.inference.exact import BasisPosterior, ExactPosterior
from gpbench.core.inference.linear import LinearPosterior, SoftmaxLinearPosterior
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.posterior import Posterior
from gpbench.core.inference.sites import SitePosterior
from gpbench.core.inference.softmax import SoftmaxPosterior
from gpbench.core.variational.decoupled import DecoupledPosterior
from gpbench.core.variational.deep import DeepPosterior
from gpbench.core.variational.implicit import ImplicitPosterior
from gpbench.core.variational.layer import MultiOutputPosterior
from gpbench.core.variational.sparse import SparsePosterior
from gpbench.storage.archive import DamagedError, NewerError
from gpbench.storage.parts import unsaveable
from gpbench.storage.posteriors import dense, local, variational
from gpbench.storage.posteriors.base import PosteriorRecord

POSTERIORS: dict[type[Posterior], type[PosteriorRecord]] = {
    ExactPosterior: dense.ExactRecord,
    BasisPosterior: dense.BasisRecord,
    SitePosterior: dense.SitesRecord,
    SoftmaxPosterior: dense.SoftmaxRecord,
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
