"""What can be run and stored by name: the experiments, and `compare`."""

from collections.abc import Callable
from dataclasses import dataclass

from gpbench import experiments
from gpbench.experiments.base import Parameters, Result

COMPARE = "compare"


@dataclass(frozen=True)
class Runnable:
    """A description, a class of settings, and the function `run(settings, workers)`."""

    about: str
    settings: type[Parameters]
    run: Callable[..., Result]


def find(name: str) -> Runnable:
    """Import what has this name, or suggest the nearest name."""
    if name == COMPARE:
        from gpbench.running import stored_comparison
        from gpbench.tables.options import CompareOptions

        return Runnable(stored_comparison.ABOUT, CompareOptions, stored_comparison.run)
    module = experiments.module(name)
    return Runnable(module.__doc__ or "", module.Settings, module.run)
