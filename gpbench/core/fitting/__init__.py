"""Hyperparameters: their priors, the objective, where a search starts, the search, and the table of methods."""

from gpbench.core.fitting.objective import Objective, WarmStarted
from gpbench.core.fitting.search import Tuned, tune

__all__ = ["Objective", "Tuned", "WarmStarted", "tune"]
