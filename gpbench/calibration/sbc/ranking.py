"""Ranks for N replications, in units of work that can run anywhere, in any order, and be resumed."""

import io
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from gpbench.calibration.sbc.methods import Belief, Method
from gpbench.calibration.sbc.problem import BLOCK, Problem
from gpbench.core.numerics.linalg import Array, blocks
from gpbench.errors import InputError, RunError
from gpbench.storage import files
from gpbench.workers import Workers


class Ranking(NamedTuple):
    ranks: Array  # (N, quantities), small unsigned integers
    covered: Array  # (N, test inputs): whether the 95% interval held the truth
    failed: Array  # (N,)
    scored: Array  # (N,): whether the log-likelihood was ranked
    error: str = ""  # the first failure's reason

    @classmethod
    def empty(cls, problem: Problem, count: int) -> "Ranking":
        ranks = np.zeros((count, len(problem.quantities)), np.min_scalar_type(problem.draws))
        return cls(ranks, np.zeros((count, len(problem.X_test)), bool), np.zeros(count, bool), np.zeros(count, bool))

    def place(self, rows: slice, part: "Ranking") -> "Ranking":
        for whole, piece in zip(self[:4], part[:4]):
            whole[rows] = piece  # type: ignore[index]
        return self._replace(error=self.error or str(part.error))


def rank_among(truth: Array, samples: Array, rng: np.random.Generator) -> Array:
    """How many samples (axis 1) lie below the truth. Ties are broken at random."""
    truth = truth[:, None]
    return np.sum(samples < truth, axis=1) + rng.integers(np.sum(samples == truth, axis=1) + 1)


def _thinned(samples: Array, draws: int) -> Array:
    return samples[:, np.linspace(0, samples.shape[1] - 1, draws).round().astype(int)]


def rank_belief(problem: Problem, f: Array, y: Array, belief: Belief, rng: np.random.Generator) -> Ranking:
    ranking, truth, failed = Ranking.empty(problem, len(y)), problem.ranked(f), belief.failed
    if belief.samples is not None:
        ranks = rank_among(truth, _thinned(belief.samples, problem.draws), rng)
        # Spreading a rank over its own slot makes this exactly uniform, so 95% means 95% for any number of draws.
        position = (rank_among(truth, belief.samples, rng) + rng.random(truth.shape)) / (belief.samples.shape[1] + 1)
    elif belief.mean is not None:
        position = special.ndtr((truth - belief.mean) / np.sqrt(belief.variance + 1e-300))
        tied = (truth == belief.mean) & (belief.variance == 0)
        position[tied] = rng.random(tied.sum())
        failed = failed | np.isnan(position).any(axis=1)
        ranks = rng.binomial(problem.draws, np.nan_to_num(position))  # the same as counting L draws
    else:
        return ranking._replace(failed=failed, error=belief.error)
    ranking.ranks[:, : truth.shape[1]], ranking.covered[:] = ranks, np.abs(position - 0.5) <= 0.475
    if belief.log_likelihoods is not None:
        scores = _thinned(belief.log_likelihoods, problem.draws)
        ranking.ranks[:, -1], ranking.scored[:] = rank_among(problem.score(y, f[:, None])[:, 0], scores, rng), True
    return ranking._replace(failed=failed, error=belief.error or ("it didn't converge" if failed.any() else ""))


def _run_task(problem: Problem, method: Method, task: slice) -> Ranking:
    width = problem.root.shape[1] * (sum(problem.prior.latent_shape) or 1)
    batch = min(method.batch_size, max(1, 2**20 // width**2), max(1, 2**15 // len(problem.X)))
    ranking = Ranking.empty(problem, task.stop - task.start)
    for start in range(task.start, task.stop, BLOCK):
        f, y = (array[start % BLOCK :] for array in problem.simulate(start // BLOCK))
        for rows in blocks(min(BLOCK, task.stop - start), batch):
            rng, done = problem.rng(1, start + rows.start), start - task.start
            part = rank_belief(problem, f[rows], y[rows], method.infer(problem, y[rows], rng), rng)
            ranking = ranking.place(slice(done + rows.start, done + rows.stop), part)
    return ranking


def _checkpoint_folder(root: Path | None, problem: Problem, method: Method) -> Path | None:
    """Named by everything that the ranks depend on."""
    if root is None or method.fingerprint is None:
        return None
    with np.printoptions(precision=17, threshold=10**6):
        kernel = [leaf.settings() for leaf in problem.prior.kernel.leaves()]
        settings = repr((problem.prior, kernel, len(problem.X), problem.draws, problem.log_likelihood, problem.seed))
    code = (method.name, method.fingerprint, files.package_hash(), np.__version__, scipy.__version__)
    return root / files.digest([problem.inputs.tobytes(), settings.encode(), repr(code).encode()])


def _recall(folder: Path | None, task: slice) -> Ranking | None:
    if folder is None:
        return None
    try:
        with np.load(folder / f"{task.start}-{task.stop}.npz") as saved:
            part = Ranking(*(saved[field] for field in Ranking._fields))
        return part if len(part.ranks) == task.stop - task.start else None
    except (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile):
        return None  # missing or damaged: the work is simply done again


def _remember(folder: Path, task: slice, part: Ranking) -> None:
    np.savez(buffer := io.BytesIO(), **part._asdict())
    files.write(folder / f"{task.start}-{task.stop}.npz", buffer.getvalue())


def rank(problem: Problem, methods: list[Method], replications: int, workers: Workers) -> list[Ranking]:
    """Each method's ranks on the same simulated data. Checkpoints are removed once all have finished."""
    for method in methods:
        if problem.prior.link not in method.links:
            raise InputError(f"The method {method.name!r} doesn't suit {problem.prior.link or 'regression'} data.")
    folders = [_checkpoint_folder(workers.checkpoints, problem, method) for method in methods]
    rankings = [_rank(problem, method, replications, workers, folder) for method, folder in zip(methods, folders)]
    for folder in filter(None, folders):
        shutil.rmtree(folder, ignore_errors=True)
    return rankings


def _rank(problem: Problem, method: Method, replications: int, workers: Workers, folder: Path | None) -> Ranking:
    ranking, pending = Ranking.empty(problem, replications), []
    for task in blocks(replications, method.task_size):
        if part := _recall(folder, task):
            ranking = ranking.place(task, part)
        else:
            pending.append(task)
    done = replications - sum(task.stop - task.start for task in pending)
    label = f"{method.name}, resumed" if done else method.name
    workers.progress(label, done, replications)
    first_failure = (replications, ranking.error)
    for index, part in workers.map(partial(_run_task, problem, method), pending):
        if part.failed.all() and len(part.failed) >= min(replications, method.task_size):
            raise RunError(f"The method {method.name!r} failed on {len(part.failed)} data sets in a row: {part.error}")
        if folder:
            _remember(folder, pending[index], part)
        if part.error:
            first_failure = min(first_failure, (pending[index].start, part.error))
        ranking, done = ranking.place(pending[index], part), done + len(part.failed)
        workers.progress(label, done, replications)
    return ranking._replace(error=first_failure[1])
