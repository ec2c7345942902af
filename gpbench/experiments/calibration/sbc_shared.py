"""The options and outputs that `sbc-gpr` and `sbc-gpc` share."""

import re
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from gpbench.calibration.figures import diagnostics
from gpbench.calibration.sbc import api
from gpbench.calibration.sbc.diagnosis import Calibration
from gpbench.calibration.sbc.problem import Prior, Problem, grid
from gpbench.core.kernels.expressions import parse_kernel
from gpbench.experiments.base import Parameters, Result, option, scale
from gpbench.workers import Workers

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
METHOD_HELP = "Repeatable: {}, ess, or your own as package.module:function."


class SbcSettings(Parameters):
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
    replications: int = option(100_000, "Data sets. With ess or your own method, the default is 1,000.", 2, 10**8)
    method: list[str] = []
    log_likelihood: bool = option(False, "Also rank the data's log-likelihood. On by default for your own method.")

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_slow_methods(cls, values: dict[str, Any]) -> dict[str, Any]:
        return cls._implied(values.get("method", [])) | values

    @staticmethod
    def _implied(methods: list[Any]) -> dict[str, Any]:
        if any(":" in str(method) for method in methods):
            return {"replications": 1000, "log_likelihood": True}
        return {"replications": 1000} if "ess" in methods else {}

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if len(set(self.method)) < len(self.method) or not self.method:
            raise ValueError("Give each --method once")
        if self.replications * (len(self.test_input) + 1) * len(self.method) > 10**9:
            raise ValueError("That is over a billion ranks. Lower --replications")
        for method in self.method:
            api.find_method(method)
        self.problem()
        return self

    def changed(self, smoke: bool = False) -> dict[str, Any]:
        implied = {
            name: getattr(self, name)
            for name, value in self._implied(self.method).items()
            if getattr(self, name) != value
        }
        return super().changed(smoke) | implied

    def problem(self, **observation: Any) -> Problem:
        X = grid(self.range, self.points, self.dimensions)
        kernel = api.with_unit_defaults(
            parse_kernel(self.kernel), X, lengthscale=self.lengthscale, variance=self.variance
        )
        X_test = np.outer(self.test_input, np.ones(self.dimensions))
        return Problem(Prior(kernel, **observation), X, X_test, self.draws, self.log_likelihood, self.seed)


def calibrate(
    settings: SbcSettings, problem: Problem, workers: Workers, figure: str, methods: list[Any] | None = None
) -> tuple[Result, dict[str, Calibration]]:
    found = api.run(problem, methods or settings.method, settings.replications, workers)
    arrays: dict[str, Any] = {}
    for index, each in enumerate(found):
        stems = [re.sub(r"[^\w.-]+", "_", other.name)[:100].lower() for other in found]
        stem = stems[index] + (f"_{index}" if stems.count(stems[index]) > 1 else "")
        arrays |= {
            f"ranks_{stem}" + ("" if name == "latent" else f"_{name}"): ranks for name, ranks in each.ranks.items()
        }
    metrics = {"models": {each.name: each.metrics() for each in found}}
    return Result(metrics, {figure: diagnostics(found)}, arrays), {each.name: each for each in found}
