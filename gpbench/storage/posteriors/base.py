"""What the record of every posterior has."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from gpbench.core.inference.posterior import Posterior
from gpbench.core.numerics.convergence import Convergence
from gpbench.storage.archive import Tree
from gpbench.storage.records import Record

P = TypeVar("P", bound=Posterior)


class PosteriorRecord(Record, Generic[P]):
    """A subclass names its `kind`, which never changes, lists its fields, and converts them in both directions."""

    kind: ClassVar[str]
    log_evidence: float = np.nan
    converged: bool = True

    @classmethod
    @abstractmethod
    def of(cls, posterior: P) -> Self:
        """The record of the posterior's mathematics. `record_of` adds its evidence and whether it converged."""

    @abstractmethod
    def build(self) -> P:
        """The posterior that those mathematics define."""

    def restore(self) -> P:
        """The posterior, with its evidence and whether it converged."""
        return replace(self.build(), log_evidence=self.log_evidence, convergence=Convergence(self.converged))

    def tree(self) -> dict[str, Tree]:
        """The record as a file holds it."""
        return {"kind": self.kind, **super().tree()}
