"""Tuning with guards against a false peak: noise taken for structure, which gives intervals that vanish."""

import numpy as np

from gpbench.core.fitting.objective import C, Inference, L, Objective
from gpbench.core.fitting.search import Search, Tuned
from gpbench.core.fitting.starts import best_start
from gpbench.core.inference.exact import ExactPosterior, exact
from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Gaussian
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import Optimum

MANY_PARAMETERS = 20  # beyond which a search's long tail only fits noise, and is cut short
MEDIAN_SQUARE = 0.455  # of a standard normal
CONVINCING = 3.0  # nats, or odds of 20 to 1


def guarded_tune(
    infer: Inference[C, L],
    kernel: C,
    likelihood: L,
    X: Array,
    y: Array,
    variance: float = 1.0,
    restarts: int = 0,
    seed: int | np.random.Generator = 0,
    tolerance: float = 1e-9,
) -> Tuned[C, L]:
    """As `tune`, but a noise that has collapsed must be convincing, and rows whose copies collapse it count once."""
    objective = Objective(infer, *best_start(infer, kernel, likelihood, X, y, variance), X, y, variance)
    if not len(objective.start):
        return Tuned(objective.kernel, objective.likelihood)
    many = len(objective.start) > MANY_PARAMETERS and isinstance(kernel, Kernel)
    search = Search(objective, max(tolerance, 1e-5) if many else tolerance)
    first = search.climb(objective.start)
    best = search.with_missed_structure(first, kernel)
    bounds = objective.bounds
    noise_is_unset = likelihood.settings().get("noise_variance", 0) is None
    if best is first and noise_is_unset and isinstance(kernel, Kernel):
        best, bounds = _noisy_unless_disproved(search, best, kernel)
    tuned = search.result(search.with_restarts(best, restarts, np.random.default_rng(seed), bounds))
    once = _rows_if_copies_mislead(tuned, X, y)
    if once is None:
        return tuned
    return guarded_tune(infer, kernel, likelihood.at(once), X[once], y[once], variance, restarts, seed, tolerance)


def _noisy_unless_disproved(search: Search[C, L], best: Optimum, unset: Kernel) -> tuple[Optimum, Array]:
    """If little of what can't be predicted is put down to noise, that must beat a noisy fit convincingly."""
    objective = search.objective
    posterior = objective.posterior(best.theta)
    if not isinstance(posterior, ExactPosterior):
        return best, objective.bounds
    unpredicted = np.median((posterior.y - posterior.leave_one_out()[0]) ** 2) / MEDIAN_SQUARE
    if posterior.likelihood.average_variance >= 0.2 * unpredicted:
        return best, objective.bounds
    raised = objective.bounds.copy()
    raised[-1, 0] = min(np.log(unpredicted / 2), raised[-1, 1])
    start = np.append(unset.initialised(objective.X, objective.variance).theta, np.log(unpredicted))
    noisy = search.climb(start, raised)
    return (noisy, raised) if noisy.value > best.value - CONVINCING else (best, objective.bounds)


def _rows_if_copies_mislead(tuned: Tuned[C, L], X: Array, y: Array) -> Array | None:
    """Each distinct row once, if the noise has collapsed: a copied row looks like a repeat that had none."""
    kernel, noise, _ = tuned
    if not (isinstance(kernel, Kernel) and isinstance(noise, Gaussian) and len(noise.theta)):
        return None
    once = np.sort(np.unique(np.column_stack([X, y]), axis=0, return_index=True)[1])
    if len(once) == len(y):
        return None
    unseen_variance = exact(kernel, noise.at(once), X[once], y[once]).leave_one_out()[1]
    return once if np.median(unseen_variance) > 3 * noise.average_variance else None
