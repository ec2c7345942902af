"""The ranks of the truth within a method's beliefs, for any range of replications."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpbench.calibration.sbc.beliefs import Belief, Failure, rank_among, thinned
from gpbench.calibration.sbc.methods import Method
from gpbench.calibration.sbc.problem import BLOCK, Problem
from gpbench.core.numerics.linalg import Array, blocks


@dataclass(eq=False)
class Ranking:
    """The outcome of N replications, in a few bytes each."""

    ranks: Array  # (N, quantities), small unsigned integers
    covered: Array  # (N, m): whether the 95% interval held the truth
    failed: Array  # (N,)
    scored: Array  # (N,): whether the log-likelihood was ranked
    error: str = ""  # the first failure's reason

    @classmethod
    def empty(cls, problem: Problem, count: int) -> Self:
        """Room for `count` replications."""
        return cls(
            ranks=np.zeros((count, len(problem.quantities)), np.min_scalar_type(problem.draws)),
            covered=np.zeros((count, len(problem.X_test)), bool),
            failed=np.zeros(count, bool),
            scored=np.zeros(count, bool),
        )

    def __len__(self) -> int:
        return len(self.failed)

    def fill(self, start: int, part: "Ranking") -> None:
        """Copy a part in, from replication `start` on. The result is the same whatever order the parts come in."""
        if part.error and not self.failed[:start].any():
            self.error = part.error
        rows = slice(start, start + len(part))
        self.ranks[rows] = part.ranks
        self.covered[rows] = part.covered
        self.failed[rows] = part.failed
        self.scored[rows] = part.scored


def rank_belief(problem: Problem, f: Array, y: Array, belief: Belief, rng: np.random.Generator) -> Ranking:
    """Rank a batch's true latent values f (B, n + m[, C]), and their log-likelihood, within a belief."""
    ranking = Ranking.empty(problem, len(y))
    if isinstance(belief, Failure):
        ranking.failed[:] = True
        ranking.error = belief.reason
        return ranking

    ranks, positions = belief.place(problem.ranked(f), problem.draws, rng)
    ranking.ranks[:, : len(problem.X_test)] = ranks
    ranking.covered[:] = np.abs(positions - 0.5) <= 0.475
    ranking.failed[:] = belief.failed | np.isnan(positions).any(axis=1)
    if ranking.failed.any():
        ranking.error = belief.reason
    if belief.log_likelihoods is not None:
        true_score = problem.score(y, f[:, None])[:, 0]
        ranking.ranks[:, -1] = rank_among(true_score, thinned(belief.log_likelihoods, problem.draws), rng)
        ranking.scored[:] = True
    return ranking


def rank_task(problem: Problem, method: Method, task: slice) -> Ranking:
    """Simulate, infer and rank a range of replications, which is part of one block or starts where a block does."""
    batch_size = _batch_size(problem, method)
    ranking = Ranking.empty(problem, task.stop - task.start)
    for start in range(task.start, task.stop, BLOCK):
        block, skipped = divmod(start, BLOCK)
        f, y = problem.simulate(block)
        for batch in blocks(min(BLOCK, task.stop - start), batch_size):
            rows = slice(skipped + batch.start, skipped + batch.stop)
            first = start + batch.start
            rng = problem.inference_rng(first)
            belief = method.infer(problem, y[rows], rng)
            ranking.fill(first - task.start, rank_belief(problem, f[rows], y[rows], belief, rng))
    return ranking


def _batch_size(problem: Problem, method: Method) -> int:
    """As many data sets as keep their factors, and their sites, in the processor's cache."""
    weights = problem.root.shape[1] * math.prod(problem.latent_shape)
    return max(1, min(method.batch_size, 2**20 // weights**2, 2**15 // len(problem.X)))
