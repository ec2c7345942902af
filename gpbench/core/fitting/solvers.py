"""Three ways to condition on targets with normal noise, and the choice among them by held-out density and cost."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from gpbench.core.inference.bases import Basis
from gpbench.core.inference.exact import ExactPosterior, exact, exact_with_basis
from gpbench.core.inference.local import NeighbourPosterior
from gpbench.core.inference.neighbours import make_blocks
from gpbench.core.inference.posterior import Posterior
from gpbench.core.inference.vecchia import BlockEvidence
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.likelihoods.base import Rows
from gpbench.core.numerics.linalg import Array, blocks, column_norms, dot, times_lower
from gpbench.core.numerics.threads import map_on_threads
from gpbench.core.variational.inducing import Inducing, choose_inducing
from gpbench.core.variational.sparse import vfe

NEIGHBOURS = (384, 768, 1536)
EVIDENCE_NEIGHBOURS = 128
PROBES = 20
PROBE_ROWS = 128
WORTHWHILE = 0.003  # nats a row, which a dearer solver must gain


class Probe(NamedTuple):
    """A few rows round a point, which every solver predicts from the rest."""

    rows: Array
    centre: Array


@dataclass(frozen=True, eq=False)
class Solver(ABC):
    """A kernel and the training inputs, ready for any targets and noise."""

    method: ClassVar[str]
    kernel: Kernel
    X: Array
    basis: Basis | None

    @abstractmethod
    def posterior(self, y: Array, noise: Gaussian) -> Posterior:
        """The posterior, with its log evidence."""

    @abstractmethod
    def leave_one_out(self, y: Array, noise: Gaussian) -> tuple[Array, Array]:
        """Each target's mean and observed variance given the others."""

    def held_out(self, y: Array, noise: Gaussian, probes: list[Probe]) -> tuple[Array, Array]:
        """The same for the probes' rows alone."""
        mean, variance = self.leave_one_out(y, noise)
        rows = rows_of(probes)
        return mean[rows], variance[rows]


def rows_of(probes: list[Probe]) -> Array:
    """Every probe's rows in turn."""
    return np.concatenate([probe.rows for probe in probes])


class Dense(Solver):
    """Exact inference."""

    method = "exact"

    def posterior(self, y: Array, noise: Gaussian) -> ExactPosterior:
        """The posterior, with its log evidence."""
        if self.basis is None:
            return exact(self.kernel, noise, self.X, y)
        return exact_with_basis(self.basis, self.kernel, noise, self.X, y)

    def leave_one_out(self, y: Array, noise: Gaussian) -> tuple[Array, Array]:
        """Each target's mean and observed variance given the others."""
        return self.posterior(y, noise).leave_one_out()


@dataclass(frozen=True, eq=False)
class Neighbours(Solver):
    """Exact inference on each cell's neighbours, and Vecchia's evidence."""

    method = "vecchia"
    neighbours: int
    evidence_neighbours: int = EVIDENCE_NEIGHBOURS

    @cached_property
    def _cells(self) -> NeighbourPosterior:
        return NeighbourPosterior.of(self.kernel, self.X, np.zeros(len(self.X)), 1.0, self.neighbours)

    def _evidence(self, y: Array, noise: Gaussian, most_blocks: int | None) -> BlockEvidence:
        points = self._cells.cells.points
        factors = make_blocks(points, self.evidence_neighbours, np.random.default_rng(0), most_blocks)
        return BlockEvidence(factors, self.basis, self.kernel, noise, self.X, y)

    def _given(self, y: Array, noise: Gaussian, evidence: BlockEvidence | None = None) -> NeighbourPosterior:
        given = self._cells.sharing_cells(y=y, noise=noise.variances + np.zeros(len(y)))
        if self.basis is None:
            return given
        mean, root, _ = (evidence or self._evidence(y, noise, 64)).coefficients
        return given.sharing_cells(basis=self.basis, coefficients=mean, root=root)

    def posterior(self, y: Array, noise: Gaussian) -> NeighbourPosterior:
        """The posterior, with its log evidence."""
        evidence = self._evidence(y, noise, None)
        return self._given(y, noise, evidence).sharing_cells(log_evidence=evidence.log_evidence)

    def leave_one_out(self, y: Array, noise: Gaussian) -> tuple[Array, Array]:
        """Each target's mean and observed variance given its cell's other neighbours."""
        return self._given(y, noise).leave_one_out()

    def held_out(self, y: Array, noise: Gaussian, probes: list[Probe]) -> tuple[Array, Array]:
        """The same for the probes' rows alone, at one factorisation each."""
        given = self._given(y, noise)
        means, variances = zip(*map_on_threads(lambda probe: given.held_out(*probe), probes))
        return np.concatenate(means), np.concatenate(variances)

    def with_neighbours(self, neighbours: int) -> "Neighbours":
        """Another number of them."""
        return replace(self, neighbours=neighbours)

    def probes(self, rng: np.random.Generator) -> list[Probe]:
        """Rows round a few random ones."""
        cells = self._cells.cells
        centres = cells.points[rng.choice(len(self.X), PROBES)]
        return [Probe(cells.nearest(centre, PROBE_ROWS), centre) for centre in centres]


@dataclass(frozen=True, eq=False)
class Sparse(Solver):
    """VFE, with inducing inputs that stay where they were chosen."""

    method = "vfe"
    count: int

    @cached_property
    def inducing(self) -> Inducing:
        """Rows that explain most of the prior."""
        return Inducing(self.kernel, choose_inducing(self.kernel, self.X, self.count, np.random.default_rng(0)))

    def posterior(self, y: Array, noise: Gaussian) -> Posterior:
        """The posterior, with its bound on the log evidence."""
        return vfe(self.inducing, noise, self.X, y).compact()

    def _without_own(self, y: Array, noise: Gaussian, rows: Rows) -> tuple[Array, Array]:
        """Each row's site is taken out of the weights' posterior, as in R&W 3.56."""
        fitted = vfe(self.inducing, noise, self.X, y)
        X = self.X[rows]
        variances = np.broadcast_to(noise.variances, len(y))[rows]
        mean, variance = np.empty((2, len(X)))
        for part in blocks(len(X), 1024):
            A = self.inducing.project(X[part])
            mean[part] = dot(fitted.coefficients, A)
            variance[part] = column_norms(times_lower(fitted.root, A))
        inflation = 1 / np.maximum(1 - variance / variances, 1e-12)
        observed = variance * inflation + fitted.unexplained[rows] + variances
        return y[rows] - (y[rows] - mean) * inflation, observed

    def leave_one_out(self, y: Array, noise: Gaussian) -> tuple[Array, Array]:
        """Each target's mean and observed variance given the others."""
        return self._without_own(y, noise, slice(None))

    def held_out(self, y: Array, noise: Gaussian, probes: list[Probe]) -> tuple[Array, Array]:
        """The same for the probes' rows alone."""
        return self._without_own(y, noise, rows_of(probes))

    def unexplained(self, rows: Array) -> Array:
        """The prior variance at these rows that the inducing inputs can't hold."""
        return self.inducing.features(self.X[rows])[0].residual


# The mean log density of some rows' observations, from those rows and their targets' held-out means and variances.
Score = Callable[[Array, Array, Array], float]


def choose_solver(
    first: Neighbours, y: Array, noise: Gaussian, score: Score, inducing: int | None, rng: np.random.Generator
) -> Solver:
    """The cheapest solver that predicts held-out rows about as well as any.

    More neighbours are tried for as long as they help, and so are more than `inducing` inducing inputs, if that is
    given. Exact inference takes the place of neighbours that would cost more than it does.
    """
    probes = first.probes(rng)
    rows = rows_of(probes)

    def best_of(ladder: Iterator[Solver]) -> tuple[Solver | None, float]:
        best: tuple[Solver | None, float] = (None, -np.inf)
        for solver in ladder:
            density = score(rows, *solver.held_out(y, noise, probes))
            if density < best[1] + WORTHWHILE:
                break
            best = (solver, density)
        return best

    def can_hold(sparse: Sparse) -> bool:
        return bool(np.mean(sparse.unexplained(rows)) < np.median(noise.variances))

    local, local_density = best_of(
        first if count == first.neighbours else first.with_neighbours(count) for count in NEIGHBOURS
    )
    chosen = local or first
    if inducing is not None and first.basis is None:
        ladder = (Sparse(first.kernel, first.X, None, count) for count in (inducing, 2 * inducing))
        sparse, sparse_density = best_of(sparse for sparse in ladder if can_hold(sparse))
        if sparse is not None and sparse_density > local_density - WORTHWHILE:
            return sparse
    return chosen
