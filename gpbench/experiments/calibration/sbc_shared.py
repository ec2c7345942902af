"""The options and outputs that `sbc-gpr` and `sbc-gpc` share."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from gpbench.calibration.sbc.diagnosis import Calibration, rank_figure
from gpbench.calibration.sbc.methods import Method, find_method, is_batched
from gpbench.calibration.sbc.model import GenerativeModel, choose_kernel
from gpbench.calibration.sbc.problem import Problem, grid
from gpbench.core.likelihoods import Likelihood
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option, scale

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
METHOD_HELP = "Repeatable: {}, vecchia, svgp, ess, or your own as package.module:function."


def named_methods(values: Mapping[str, object]) -> list[object]:
    """The methods among options that have yet to be checked."""
    methods = values.get("method")
    return methods if isinstance(methods, list) else []


def _implied_defaults(methods: Sequence[object]) -> dict[str, int | bool]:
    """Slow methods get fewer replications, and those that fit one data set at a time get the fuller check."""
    if not all(map(is_batched, methods)):
        return {"replications": 1000, "log_likelihood": True}
    if "ess" in methods:
        return {"replications": 1000}
    return {}


class SbcSettings(Parameters):
    """The design and the sizes. A subclass adds the likelihood."""

    SMOKE = {"replications": 200}
    FREE = {"replications", "method", "seed", "log_likelihood"}

    range: float = scale(2.0, "The training inputs span [-range, range].")
    lengthscale: float = scale(1.0, "The kernel's ℓ.")
    variance: float = scale(1.0, "The prior variance.")
    kernel: str = option("se", 'An expression, such as "matern32 + periodic(period=2)".')
    points: int = option(25, "Training inputs.", 1, 2000)
    dimensions: int = option(1, "Input dimensions. Above 1, the inputs follow Halton's sequence.", 1, 100)
    test_input: list[Coordinate] = option(
        [0.0], "Repeatable: where to rank the latent value. t means (t, …, t).", min_length=1, max_length=100
    )
    draws: int = option(50, "Posterior draws L, so that ranks lie in 0..L.", 1, 1000)
    replications: int = option(
        100_000, "Data sets. The default is 1,000 for ess, vecchia, svgp and your own.", 2, 10**8
    )
    method: list[str] = []
    log_likelihood: bool = option(
        False, "Also rank the data's log-likelihood. On by default for vecchia, svgp and your own method."
    )

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_slow_methods(cls, values: dict[str, object]) -> dict[str, object]:
        return {**_implied_defaults(named_methods(values)), **values}

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.method or len(set(self.method)) < len(self.method):
            raise ValueError("Give each --method once")
        if self.replications * (len(self.test_input) + 1) * len(self.method) > 10**9:
            raise ValueError("That is over a billion ranks. Lower --replications")
        # Building these refuses a bad name or expression before anything runs.
        self.methods()
        self.problem()
        return self

    def changed(self, smoke: bool = False) -> dict[str, object]:
        """The parameters that differ from the defaults, or from those that the methods imply."""
        values = self.model_dump()
        implied = _implied_defaults(self.method)
        overridden = {name: values[name] for name in implied if values[name] != implied[name]}
        return {**super().changed(smoke), **overridden}

    @abstractmethod
    def chosen_likelihood(self) -> Likelihood:
        """The likelihood that the options describe."""

    def methods(self) -> list[Method]:
        """The methods to test."""
        return [find_method(name) for name in self.method]

    def problem(self) -> Problem:
        """What to simulate."""
        X = grid(self.range, self.points, self.dimensions)
        X_test = np.outer(self.test_input, np.ones(self.dimensions))
        kernel = choose_kernel(self.kernel, X, self.lengthscale, self.variance)
        model = GenerativeModel(kernel, self.chosen_likelihood())
        return Problem(model, X, X_test, self.draws, self.log_likelihood, self.seed)


def as_result(calibrations: Sequence[Calibration], figure_name: str) -> Result:
    """Each method's verdict and ranks, and one figure of them all."""
    metrics = {"models": {each.name: each.metrics() for each in calibrations}}
    return Result(metrics, {figure_name: rank_figure(calibrations)}, _rank_arrays(calibrations))


def _rank_arrays(calibrations: Sequence[Calibration]) -> dict[str, Array]:
    """The ranks, under distinct names that are safe for files."""
    stems = [re.sub(r"[^\w.-]+", "_", each.name)[:100].lower() for each in calibrations]
    arrays = {}
    for index, (calibration, stem) in enumerate(zip(calibrations, stems)):
        prefix = f"ranks_{stem}" if stems.count(stem) == 1 else f"ranks_{stem}_{index}"
        for quantity, ranks in calibration.ranks.items():
            name = prefix if quantity == "latent" else f"{prefix}_{quantity}"
            arrays[name] = ranks
    return arrays
