"""Which rows are near which, in the distance that a kernel implies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpbench.core.numerics.linalg import Array

CELL_SHARE = 4  # a cell has a quarter as many rows as it has neighbours
GOLDEN_RATIO = (5**0.5 - 1) / 2


def _tree(points: Array) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)


def _nearest(tree: KDTree, points: Array, count: int) -> Array:
    """The numbers (points, count) of each point's nearest rows, or of all rows if there are fewer."""
    return tree.query(points, min(count, tree.n))[1].reshape(len(points), -1)


def partition(points: Array, rows: Array, parts: int, wanted: Array | None = None) -> list[Array]:
    """Split the rows into compact parts of equal size, each time along the coordinate that varies most.

    `wanted` lists the parts to return, which saves splitting the others.
    """
    if wanted is not None and not len(wanted):
        return []
    if parts == 1:
        return [rows]
    sample = points[rows[:: len(rows) // 256 + 1]]
    coordinate = points[rows, sample.var(axis=0).argmax()]
    lower_parts = parts // 2
    cut = len(rows) * lower_parts // parts
    ordered = rows[np.argpartition(coordinate, cut)]
    lower = None if wanted is None else wanted[wanted < lower_parts]
    upper = None if wanted is None else wanted[wanted >= lower_parts] - lower_parts
    return [
        *partition(points, ordered[:cut], lower_parts, lower),
        *partition(points, ordered[cut:], parts - lower_parts, upper),
    ]


class Block(NamedTuple):
    """One factor of the evidence, p(own rows | neighbours), which stands for `weight` like it."""

    rows: Array  # the neighbours, then the block's own
    neighbours: int
    weight: float = 1.0


def make_blocks(
    points: Array,
    neighbours: int,
    rng: np.random.Generator,
    most: int | None = None,
    even: bool = False,
) -> list[Block]:
    """Vecchia's factors for all rows, or a weighted sample of about `most` of them.

    The rows are shuffled and cut into levels that double. A block is a compact part of one level, and its neighbours
    are the nearest rows of earlier levels, which cover twice its volume. Early levels carry the long range, and late
    ones the short. A sample has blocks from every level: unlike a sample of rows, it keeps short gaps.

    The last levels hold most rows, and so drown the long range. An `even` sample weighs all its blocks alike, and
    takes more of them from early levels.
    """
    size = max(neighbours // 2, 1)
    order = rng.permutation(len(points))
    ends = [len(points)]
    while ends[0] > 2 * neighbours:
        ends.insert(0, (ends[0] + 1) // 2)
    counts = np.ceil(np.diff(ends) / size).astype(int)
    quotas = counts
    if most is not None and counts.sum() > most:
        shares = np.sqrt(counts) if even else counts
        quotas = np.minimum(counts, np.ceil(most * shares / shares.sum())).astype(int)
    blocks = [Block(order[: ends[0]], 0)]
    for start, end, count, quota in zip(ends, ends[1:], counts, quotas):
        wanted = ((np.arange(quota) + rng.random()) * count / quota).astype(int)
        parts = partition(points, order[start:end], count, wanted)
        centres = np.array([points[part].mean(axis=0) for part in parts])
        earlier = order[_nearest(_tree(points[order[:start]]), centres, neighbours)]
        weight = (end - start) / sum(map(len, parts))
        blocks += [Block(np.concatenate([near, part]), len(near), weight) for near, part in zip(earlier, parts)]
    if not even:
        return blocks
    weight = len(points) / sum(len(block.rows) - block.neighbours for block in blocks)
    return [block._replace(weight=weight) for block in blocks]


def place_anchors(points: Array, elsewhere: Array, neighbours: int) -> Array:
    """The centres of the cells from which predictions are made: among the rows, and in the gaps between them.

    `elsewhere` are points from all over the inputs' range. Those in a gap become anchors, so that a prediction there
    sees the rows on every side of it.
    """
    if len(points) <= neighbours:
        return points.mean(axis=0, keepdims=True)
    parts = partition(points, np.arange(len(points)), cell_count(len(points), neighbours))
    centres = np.array([points[part].mean(axis=0) for part in parts])
    radii = np.array([np.sqrt(points[part].var(axis=0).sum()) for part in parts])
    to_nearest_row = _tree(points).query(elsewhere)[0]
    nearest_cell = _tree(centres).query(elsewhere)[1]
    return np.vstack([centres, elsewhere[to_nearest_row > radii[nearest_cell] / 2]])


def cell_count(rows: int, neighbours: int) -> int:
    """How many cells this many rows are split into."""
    return min(rows, -(-rows * CELL_SHARE // neighbours))


def grouped(labels: Array) -> dict[int, Array]:
    """The positions at which each label stands."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:])))


@dataclass(frozen=True, eq=False)
class Cells:
    """Every point belongs to the cell of its nearest anchor, and a cell's points share one set of neighbours.

    The cells depend on the training rows alone, so a prediction never depends on what is predicted with it.
    """

    points: Array  # the training rows' coordinates
    anchors: Array
    neighbours: int
    thinnings: Sequence[int]
    distant_neighbours: int

    @cached_property
    def _anchor_tree(self) -> KDTree:
        return _tree(self.anchors)

    @cached_property
    def _levels(self) -> list[tuple[Array, KDTree, int]]:
        """All rows, then ever fewer of them, each with its tree and the neighbours to take from it."""
        rows = np.arange(len(self.points))
        spread_evenly = rows * GOLDEN_RATIO % 1  # unlike a stride, this can't fall in step with a season
        thinned = [rows[spread_evenly < 1 / thinning] for thinning in self.thinnings if len(rows) > 8 * thinning]
        distant = [(some, _tree(self.points[some]), self.distant_neighbours) for some in thinned]
        return [(rows, _tree(self.points), self.neighbours), *distant]

    @cached_property
    def members(self) -> dict[int, Array]:
        """The training rows in each cell that has any."""
        return self.group(self.points)

    def prepared(self) -> "Cells":
        """Itself, with its trees and members found, so that threads needn't each find them."""
        _ = self._levels, self.members
        return self

    def group(self, points: Array) -> dict[int, Array]:
        """The numbers of the points that lie in each cell."""
        return grouped(self._anchor_tree.query(points)[1])

    def nearest(self, centre: Array, count: int) -> Array:
        """The rows nearest to a point."""
        return _nearest(self._levels[0][1], centre[None], count)[0]

    def around(self, centre: Array) -> Array:
        """The rows nearest to a point, and a few from ever further away, which carry the long range."""
        found = [rows[_nearest(tree, centre[None], count)[0]] for rows, tree, count in self._levels]
        return np.unique(np.concatenate(found))

    def neighbourhood(self, cell: int) -> Array:
        """The training rows from which a cell is predicted. Its own are among them, however far out they lie."""
        own = self.members.get(cell, np.empty(0, int))
        return np.union1d(self.around(self.anchors[cell]), own[:: len(own) // self.neighbours + 1])
