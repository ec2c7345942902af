"""N replications, in units of work that can run anywhere, in any order, and be resumed."""

from collections.abc import Sequence
from functools import partial

from gpbench.calibration.sbc.checkpoints import Checkpoints
from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.calibration.sbc.methods import Method, check_suits
from gpbench.calibration.sbc.problem import Problem
from gpbench.calibration.sbc.ranking import Ranking, rank_task
from gpbench.core.numerics.linalg import blocks
from gpbench.errors import RunError
from gpbench.workers import Workers


def run_methods(
    problem: Problem, methods: Sequence[Method], replications: int, workers: Workers, alpha: float = 0.05
) -> list[Calibration]:
    """Each method's result on the same simulated data. Checkpoints are removed once all have finished."""
    for method in methods:
        check_suits(method, problem)
    stores = [Checkpoints.under(workers.checkpoints, problem, method) for method in methods]
    results = []
    for method, checkpoints in zip(methods, stores):
        ranking = _rank(problem, method, replications, workers, checkpoints)
        results.append(Calibration(method.name, problem, ranking, alpha))
    for checkpoints in stores:
        checkpoints.remove()
    return results


def _rank(problem: Problem, method: Method, replications: int, workers: Workers, checkpoints: Checkpoints) -> Ranking:
    ranking = Ranking.empty(problem, replications)
    pending = []
    done = 0
    for task in blocks(replications, method.task_size):
        recalled = checkpoints.recall(task)
        if recalled is None:
            pending.append(task)
        else:
            ranking.fill(task.start, recalled)
            done += len(recalled)

    label = f"{method.name}, resumed" if done else method.name
    workers.progress(label, done, replications)
    full_size = min(replications, method.task_size)  # a short last task may fail whole by chance
    for index, part in workers.map(partial(rank_task, problem, method), pending):
        if len(part) >= full_size and part.failed.all():
            raise RunError(f"The method {method.name!r} failed on {len(part)} data sets in a row: {part.error}")
        checkpoints.remember(pending[index], part)
        ranking.fill(pending[index].start, part)
        done += len(part)
        workers.progress(label, done, replications)
    return ranking
