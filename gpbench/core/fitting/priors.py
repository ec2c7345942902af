"""Priors over `theta`, the logs of a model's free hyperparameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Likelihood, normal_log_density
from gpbench.core.likelihoods.distributions import student_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import LogNormal

DEGREES = 4.0  # of every default's Student's t, whose tails let the data overrule it
SCALE_ROWS = 2000  # enough to find the inputs' scales


class Belief(NamedTuple):
    """A default prior on a hyperparameter's logarithm, relative to the size that the data's scales suggest."""

    shift: float
    scale: float


BELIEFS = {
    "lengthscale": Belief(0.5, 0.9),
    "variance": Belief(0.0, 1.5),
    "noise_variance": Belief(np.log(0.15), 1.5),  # relative to the target's variance
}
VAGUE = Belief(0.0, 2.0)
OWN_SCALE = 0.7  # of one input's log length-scale round the value that all share
SHARED_VALUES = np.arange(-14.0, 10.0, 0.2)  # the grid on which that value is integrated out


class Prior(Protocol):
    """A density over `theta`."""

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """Its logarithm, and that logarithm's gradient."""


def _student(distance: Array, scale: Array | float) -> tuple[Array, Array]:
    """A t's log density, and its slope."""
    slope = -(DEGREES + 1) * distance / (DEGREES * scale**2 + distance**2)
    return student_log_density(distance, DEGREES, scale**2), slope


@dataclass(frozen=True, eq=False)
class Independent:
    """Normal priors on some entries of `theta`, and flat ones on the rest."""

    entries: Array
    means: Array
    sds: Array

    @classmethod
    def of(cls, priors: Sequence[LogNormal | None]) -> Self:
        """From each entry's own prior, where it has one."""
        given = {entry: prior for entry, prior in enumerate(priors) if prior is not None}
        medians = [prior.median for prior in given.values()]
        return cls(np.array(list(given), int), np.log(medians), np.array([prior.sd for prior in given.values()]))

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """The log density, and its gradient."""
        gradient = np.zeros(len(theta))
        if not len(self.entries):
            return 0.0, gradient
        gradient[self.entries] = (self.means - theta[self.entries]) / self.sds**2
        return float(normal_log_density(theta[self.entries], self.means, self.sds**2).sum()), gradient


@dataclass(frozen=True, eq=False)
class HeavyTailed:
    """Student's t on each of some entries of `theta`."""

    entries: Array
    centres: Array
    scales: Array

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """The log density, and its gradient."""
        gradient = np.zeros(len(theta))
        values, gradient[self.entries] = _student(theta[self.entries] - self.centres, self.scales)
        return float(values.sum()), gradient


@dataclass(frozen=True, eq=False)
class Hierarchical:
    """Entries that each have a value in common plus one of their own, such as every input's length-scale.

    Few rows leave them nearly equal, and more rows let them part, so nothing has to choose between one and many. The
    heavy tail lets a few inputs matter far more than the rest (Eriksson and Jankowiak, 2021).
    """

    entries: Array
    centres: Array
    shared_scale: float

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """The log density with the shared value integrated out, and its gradient."""
        own, slopes = _student(theta[self.entries] - self.centres - SHARED_VALUES[:, None], OWN_SCALE)
        joint = _student(SHARED_VALUES, self.shared_scale)[0] + own.sum(axis=1)
        masses = np.exp(joint - joint.max())
        gradient = np.zeros(len(theta))
        gradient[self.entries] = masses @ slopes / masses.sum()
        return float(joint.max() + np.log(masses.sum() * (SHARED_VALUES[1] - SHARED_VALUES[0]))), gradient


@dataclass(frozen=True, eq=False)
class Joint:
    """The product of priors on different entries."""

    parts: Sequence[Prior]

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """The log density, and its gradient."""
        values, gradients = zip(*(part.log_density(theta) for part in self.parts))
        return sum(values), np.sum(gradients, axis=0)


def default_prior(kernel: Kernel, likelihood: Likelihood, X: Array, variance: float) -> Prior:
    """The priors that were given, and defaults in the data's own scales on the rest. A period has none.

    `variance` is the latent function's rough size.
    """
    given = kernel.priors() + likelihood.priors()
    owners = [*kernel.leaves(), likelihood]
    names = [(owner, name) for owner, each in enumerate(owners) for name in each.theta_names()]
    own_sizes = [variance if name == "noise_variance" else np.nan for name in likelihood.theta_names()]
    usual = np.concatenate([kernel.usual_theta(X[:: len(X) // SCALE_ROWS + 1], variance), np.log(own_sizes)])
    parts: list[Prior] = [Independent.of(given)]
    singles = []
    for key in dict.fromkeys(names):
        entries = np.array([entry for entry, each in enumerate(names) if each == key])
        shift, scale = BELIEFS.get(key[1], VAGUE)
        if given[entries[0]] or key[1] == "period" or np.isnan(usual[entries[0]]):
            continue
        if len(entries) > 1:
            parts.append(Hierarchical(entries, usual[entries] + shift, scale))
        else:
            singles.append((entries[0], usual[entries[0]] + shift, scale))
    if singles:
        parts.append(HeavyTailed(*map(np.array, zip(*singles))))
    return Joint(parts)
