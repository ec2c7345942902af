"""Any likelihood through a solver for normal noise.

A site exp(ν f - τ f² / 2) is a pseudo-target ν / τ with the noise variance 1 / τ, and that pseudo-target's
leave-one-out prediction is EP's cavity. So whatever can leave one out can run EP.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpbench.core.fitting.solvers import Solver
from gpbench.core.inference.ep import cavity, ep_sites
from gpbench.core.inference.sites import Solution
from gpbench.core.likelihoods import Gaussian, Likelihood, Sites, normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import maximise

LEAST_PRECISION = 1e-7  # in the likelihood's unit. Below it, a pseudo-target's noise would swamp its cavity's digits
TUNING_ROWS = 2000


class Cavities(NamedTuple):
    """Each row's latent mean and variance given the other rows."""

    mean: Array
    variance: Array


class PseudoTargets(NamedTuple):
    """Sites, as targets with normal noise."""

    y: Array
    noise: Gaussian

    @classmethod
    def of(cls, sites: Sites, unit: float) -> "PseudoTargets":
        """From the sites of one problem."""
        precision = np.maximum(sites.precision.ravel(), LEAST_PRECISION / unit**2)
        return cls(sites.shift.ravel() / precision, Gaussian(0.0, known=1 / precision))

    def cavities(self, solver: Solver) -> Cavities:
        """A cavity's variance is the observed one less the noise."""
        mean, observed = solver.leave_one_out(self.y, self.noise)
        return Cavities(mean, np.maximum(observed - self.noise.variances, 1e-14 * observed))

    def evidence_gap(self, likelihood: Likelihood, y: Array, cavities: Cavities) -> float:
        """EP's log evidence less the pseudo-targets' (R&W 3.65)."""
        own = normal_log_density(self.y, cavities.mean, cavities.variance + self.noise.variances)
        return float(np.sum(likelihood.tilted(y, *cavities).value - own))


class _Marginals(NamedTuple):
    mean: Array
    variance: Array


@dataclass
class _Prior:
    """What EP takes for a prior. It remembers the last cavities, which would cost a sweep to find again."""

    solver: Solver
    unit: float
    last: Cavities | None = None

    def condition(self, sites: Sites) -> _Marginals:
        self.last = PseudoTargets.of(sites, self.unit).cavities(self.solver)
        without = Sites(-sites.precision, -sites.shift)
        return _Marginals(*cavity(without, *self.last))  # taking a site's inverse out puts the site in


def propagate(
    solver: Solver, likelihood: Likelihood, y: Array, start: Sites, slack: float, max_sweeps: int
) -> tuple[Solution, Cavities]:
    """EP from `start` (1, n), and the cavities of its last sweep."""
    prior = _Prior(solver, likelihood.unit)
    solution = ep_sites(prior, likelihood, y[None], start, slack, max_sweeps)
    assert prior.last is not None
    return solution, prior.last


def tune_likelihood(likelihood: Likelihood, y: Array, cavities: Cavities, variance: float) -> Likelihood:
    """The hyperparameters that maximise EP's evidence while the cavities stay as they are."""
    if not len(likelihood.theta):
        return likelihood
    rows = np.random.default_rng(0).permutation(len(y))[:TUNING_ROWS]

    def total(candidate: Likelihood) -> float:
        return candidate.tilted(y[rows], cavities.mean[rows], cavities.variance[rows]).value.sum()

    def objective(theta: Array) -> tuple[float, Array]:
        candidate = likelihood.with_theta(theta)
        return total(candidate), candidate.gradient(total)

    found = maximise(objective, likelihood.theta, likelihood.bounds(variance), len(rows), tolerance=1e-5)
    return likelihood.with_theta(found.theta)
