"""Priors over `theta`, the logs of a model's free hyperparameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from gpbench.core.likelihoods import normal_log_density
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import LogNormal


class Prior(Protocol):
    """A density over `theta`."""

    def log_density(self, theta: Array) -> tuple[float, Array]:
        """Its logarithm, and that logarithm's gradient."""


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
        gradient[self.entries] = (self.means - theta[self.entries]) / self.sds**2
        return float(normal_log_density(theta[self.entries], self.means, self.sds**2).sum()), gradient
