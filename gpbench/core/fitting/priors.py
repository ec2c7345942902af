"""Priors over `theta`, the logs of a model's free hyperparameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from gpbench.core.kernels import Kernel
from gpbench.core.likelihoods import Likelihood, normal_log_density
from gpbench.core.likelihoods.distributions import student_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import LogNormal

DEGREES = 4.0  # of every default's Student's t, whose tails let the data overrule it
SCALE_ROWS = 2000  # enough to find the inputs' scales


class Belief(NamedTuple):
    """A default prior on some hyperparameters' logarithms, relative to the sizes that the data's scales suggest."""

    shift: float
    shared_scale: float  # of the value that they have in common
    own_scale: float


LENGTHSCALES = Belief(0.5, 0.9, 0.7)
VARIANCES = Belief(0.0, 1.5, 1.2)  # all of a model's, so that the prior is mostly about their ratios
OTHERS = Belief(0.0, 2.0, 0.7)
VARIANCE_NAMES = ("variance", "bias", "noise_variance")
# The noise's own value is a mixture of two normals: most tables are noisy, and a few have next to no noise.
NOISE_WEIGHTS = np.array([0.8, 0.2])
NOISE_MEANS = np.log([0.4, 1e-4])
NOISE_SDS = np.array([1.2, 4.0])
GAP = 3.0  # between rows along one input, in its extent divided by the rows
UNRESOLVED_COST = 6.0  # nats
SHARED_VALUES = np.arange(-14.0, 10.0, 0.2)  # the grid on which a shared value is integrated out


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


def _noisy_or_not(distance: Array) -> tuple[Array, Array]:
    """The noise's log density, and its slope."""
    distances = distance[:, None] - NOISE_MEANS
    values = np.log(NOISE_WEIGHTS) + normal_log_density(distances, 0.0, NOISE_SDS**2)
    total = np.logaddexp(*values.T)
    return total, -np.sum(np.exp(values - total[:, None]) * distances / NOISE_SDS**2, axis=1)


@dataclass(frozen=True, eq=False)
class Hierarchical:
    """Entries that each have a value in common plus one of their own, such as every input's length-scale.

    Few rows leave them nearly equal, and more rows let them part, so nothing has to choose between one and many. The
    heavy tail lets a few inputs matter far more than the rest (Eriksson and Jankowiak, 2021).
    """

    entries: Array
    centres: Array
    belief: Belief
    ends_with_noise: bool = False

    @cached_property
    def _shared(self) -> Array:
        """The log weight of each shared value."""
        step = SHARED_VALUES[1] - SHARED_VALUES[0]
        return _student(SHARED_VALUES - self.belief.shift, self.belief.shared_scale)[0] + np.log(step)

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """The log density with the shared value integrated out, and its gradient."""
        distances = theta[self.entries] - self.centres - SHARED_VALUES[:, None]
        own, slopes = _student(distances, self.belief.own_scale)
        if self.ends_with_noise:
            own[:, -1], slopes[:, -1] = _noisy_or_not(distances[:, -1])
        joint = self._shared + own.sum(axis=1)
        masses = np.exp(joint - joint.max())
        gradient = np.zeros(len(theta))
        gradient[self.entries] = masses @ slopes / masses.sum()
        return float(joint.max() + np.log(masses.sum())), gradient


@dataclass(frozen=True, eq=False)
class Resolvable:
    """Odds against length-scales below the gaps between rows, where a function can't be told from noise."""

    entries: Array
    gaps: Array  # on logs

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """A smooth step down, which is not normalised, and its gradient."""
        below = special.expit(2 * (self.gaps - theta[self.entries]))
        gradient = np.zeros(len(theta))
        gradient[self.entries] = 2 * UNRESOLVED_COST * below * (1 - below)
        return -UNRESOLVED_COST * float(below.sum()), gradient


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
    usual = kernel.usual_theta(X[:: len(X) // SCALE_ROWS + 1], variance)
    usual = np.concatenate([usual, np.full(len(likelihood.theta), np.log(variance))])
    names = [(leaf, name) for leaf, each in enumerate(kernel.leaves()) for name in each.theta_names()]
    # A likelihood's shape is held by its bounds alone.
    names += [(-1, name if name == "noise_variance" else "") for name in likelihood.theta_names()]
    groups: dict[tuple[int, str], list[int]] = {}
    for entry, (leaf, name) in enumerate(names):
        if not given[entry] and name not in ("", "period"):
            groups.setdefault((-1, "variance") if name in VARIANCE_NAMES else (leaf, name), []).append(entry)
    parts: list[Prior] = [Independent.of(given)]
    for (_, name), entries in groups.items():
        belief = {"lengthscale": LENGTHSCALES, "variance": VARIANCES}.get(name, OTHERS)
        parts.append(Hierarchical(np.array(entries), usual[entries], belief, names[entries[-1]][1] == "noise_variance"))
        if name == "lengthscale":
            parts.append(Resolvable(np.array(entries), usual[entries] + np.log(GAP / len(X))))
    return Joint(parts)
