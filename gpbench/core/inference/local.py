"""Predictions from neighbours: each cell of the input space has an exact GP on the rows around it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from gpbench.core.inference.bases import Basis
from gpbench.core.inference.neighbours import Cells, cell_count, place_anchors
from gpbench.core.inference.posterior import GaussianPosterior, Projection
from gpbench.core.kernels import Kernel
from gpbench.core.numerics import linalg, unlocked
from gpbench.core.numerics.linalg import Array, as_rows, blocks, column_norms, dot
from gpbench.core.numerics.threads import map_on_threads

EARLIER_POINTS = 256  # on which a cell's joint draws are conditioned
DRAW_JITTER = 1e-9


class _Local(NamedTuple):
    """An exact GP on a few rows."""

    X: Array
    chol: Array
    whitened: Array  # L⁻¹ [y - Hβ, H root]


@dataclass(frozen=True, eq=False, kw_only=True)
class NeighbourPosterior(GaussianPosterior):
    """The posterior given targets with normal noise, or given sites written as such targets.

    With at least as many `neighbours` as rows, it is the exact posterior. Without a basis, y may have several
    columns (n, C), and then so has the mean.
    """

    kernel: Kernel = field()
    X: Array
    y: Array
    noise: Array  # each row's variance
    anchors: Array
    neighbours: int
    thinnings: Sequence[int] = (32, 256, 2048, 16384)  # one row in each of these many is a distant candidate
    distant_neighbours: int = 32  # from each thinning
    basis: Basis | None = None
    coefficients: Array = field(default_factory=lambda: np.empty(0))
    root: Array = field(default_factory=lambda: np.empty((0, 0)))  # β's covariance is root rootᵀ

    @classmethod
    def of(cls, kernel: Kernel, X: Array, y: Array, noise: Array | float, neighbours: int) -> Self:
        """With anchors that suit these rows and this kernel."""
        from scipy.stats import qmc  # slow to import

        low = X.min(axis=0)
        shares = qmc.Halton(X.shape[1], scramble=False).random(cell_count(len(X), neighbours))
        elsewhere = kernel.coordinates(low + (X.max(axis=0) - low) * shares - X[0])
        anchors = place_anchors(kernel.coordinates(X - X[0]), elsewhere, neighbours)
        return cls(kernel=kernel, X=X, y=y, noise=noise + np.zeros(len(y)), anchors=anchors, neighbours=neighbours)

    def sharing_cells(self, **changes: Any) -> Self:
        """A copy with other targets, noise, mean or record, which needn't find its neighbours again."""
        copy = replace(self, **changes)
        vars(copy)["cells"] = self.cells
        return copy

    def _points(self, X: Array) -> Array:
        return self.kernel.coordinates(X - self.X[0])

    @cached_property
    def cells(self) -> Cells:
        """Derived from the fields, so a saved model needn't hold it."""
        return Cells(self._points(self.X), self.anchors, self.neighbours, self.thinnings, self.distant_neighbours)

    def _design(self, X: Array) -> Array:
        return np.empty((len(X), 0)) if self.basis is None else self.basis(X)

    def _local(self, rows: Array) -> _Local:
        X = self.X[rows]
        H = self._design(X)
        chol = unlocked.noisy_cholesky(lambda: self.kernel.gram(X), self.noise[rows])
        columns = np.column_stack([(self.y[rows].T - H @ self.coefficients).T, H @ self.root])
        return _Local(X, chol, unlocked.solve_lower(chol, columns))

    def _split(self, stacked: Array) -> tuple[Array, Array]:
        """The rows that belong to the targets, and those that belong to the basis."""
        if self.y.ndim == 1:
            return stacked[0], stacked[1:]
        return stacked, stacked[:0]

    def _project_from(self, local: _Local, X: Array) -> tuple[Array, Array, Array]:
        """The mean, what the neighbours remove from the covariance, and what not knowing β adds (R&W 2.41)."""
        H = self._design(X)
        removed = unlocked.solve_lower(local.chol, self.kernel(local.X, X))
        mean, explained = self._split(dot(local.whitened.T, removed))
        return (mean + H @ self.coefficients).T, removed, (H @ self.root).T - explained

    def _marginals(self, X: Array) -> tuple[Array, Array]:
        mean = np.empty((len(X), *self.y.shape[1:]))
        variance = np.empty(len(X))

        def fill(cell_and_rows: tuple[int, Array]) -> None:
            cell, inside = cell_and_rows
            local = self._local(self.cells.neighbourhood(cell))
            for part in blocks(len(inside), 512):
                rows = inside[part]
                mean[rows], removed, added = self._project_from(local, X[rows])
                left = self.kernel.diagonal(X[rows])[0] - column_norms(removed)
                variance[rows] = left.clip(min=0) + column_norms(added)

        map_on_threads(fill, list(self.cells.prepared().group(self._points(X)).items()))
        return mean, variance

    def predict(self, X: ArrayLike) -> tuple[Array, Array]:
        """The latent mean and variance. Each cell that holds any of the rows is factored once."""
        return self._marginals(as_rows(X))

    def predict_mean(self, X: ArrayLike) -> Array:
        """The latent mean, which costs about as much as the variance too."""
        return self.predict(X)[0]

    def _project(self, X: Array) -> Projection:
        """A root of the joint covariance, by Vecchia's idea again: each cell follows the nearest earlier points.

        That gives the correlations. Each point keeps the variance that it has on its own.
        """
        points = self._points(X)
        mean = np.empty((len(X), *self.y.shape[1:]))
        sd = np.empty(len(X))
        root = np.zeros((len(X), len(X)))
        done = np.empty(0, int)
        for cell, own in self.cells.group(points).items():
            distances = cdist(points[done], points[own]).min(axis=1)
            earlier = done[np.argsort(distances)[:EARLIER_POINTS]]
            both = X[np.concatenate([earlier, own])]
            means, removed, added = self._project_from(self._local(self.cells.neighbourhood(cell)), both)
            covariance = self.kernel(both) - dot(removed.T, removed) + added.T @ added
            sds = np.sqrt(covariance.diagonal().clip(min=0))
            near = len(earlier)
            floor = DRAW_JITTER * self.kernel.diagonal(both)[0].mean()
            chol = np.tril(unlocked.noisy_cholesky(partial(covariance.copy, "F"), floor))
            slopes = solve_triangular(chol[:near, :near], chol[near:, :near].T, lower=True, trans="T").T
            rows = dot(slopes * sds[:near], root[earlier])
            rows[:, own] = chol[near:, near:]
            root[own] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
            mean[own] = means[near:]
            sd[own] = sds[near:]
            done = np.concatenate([done, own])
        return Projection(mean, added=root.T * sd)

    def held_out(self, own: Array, centre: Array) -> tuple[Array, Array]:
        """The mean and observed variance of each of these targets, given the others and the rows round a point.

        They come last in the factor, whose last rows then give their precision given the rest (R&W 5.12).
        """
        local = self._local(np.concatenate([np.setdiff1d(self.cells.around(centre), own), own]))
        inverse = linalg.invert_lower(local.chol[-len(own) :, -len(own) :])
        weights, directions = self._split(local.whitened[-len(own) :].T @ inverse)
        variance = 1 / column_norms(inverse)
        return self.y[own] - (weights * variance).T, variance + variance**2 * column_norms(directions)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each target's mean and observed variance given its cell's other neighbours."""
        mean = np.empty(self.y.shape)
        variance = np.empty(len(self.y))

        def fill(cell_and_rows: tuple[int, Array]) -> None:
            cell, members = cell_and_rows
            for part in blocks(len(members), self.neighbours):
                rows = members[part]
                mean[rows], variance[rows] = self.held_out(rows, self.anchors[cell])

        map_on_threads(fill, list(self.cells.prepared().members.items()))
        return mean, variance
