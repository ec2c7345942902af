"""Variational implicit processes: a prior given only as a sampler, here a Bayesian network.

The sampled functions' mean and covariance make a GP, and the network's parameters are learned through it. As a check,
the last panel gives it a GP's own sampler: with more draws, its predictions near that GP's.
"""

from functools import partial
from typing import Any

import numpy as np

from gpbench import GPRegressor, ImplicitProcessRegressor, plots
from gpbench.core.parameters import Fixed
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import concrete_split, with_a_gap
from gpbench.workers import Workers

DRAWS, NOISE = (10, 30, 100, 300, 1000), Fixed(0.15**2)


class Settings(Parameters):
    SMOKE = {"steps": 20}

    draws: int = option(100, "Sampled networks.", 2, 2000)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


def se_draw(rng: np.random.Generator) -> Any:
    """A random function of one input whose covariance is SE with ℓ = 1 and variance 1 (Rahimi and Recht, 2007)."""
    frequencies, phases = rng.standard_normal(50), rng.uniform(0, 2 * np.pi, 50)
    return lambda X: np.cos(X * frequencies + phases).sum(axis=1) / 5


def run(settings: Settings, workers: Workers) -> Result:
    gap, grid = with_a_gap(200, np.random.default_rng(settings.seed)), np.linspace(-4, 4, 300)[:, None]
    implicit = partial(ImplicitProcessRegressor, random_state=settings.seed, max_steps=settings.steps)
    cases, fits = {}, {}
    for case, data in (("concrete", concrete_split(0)), ("gap", gap)):
        fits = {"gp": data.fit(GPRegressor()), "implicit": data.fit(implicit(n_draws=settings.draws))}
        cases[case] = {"models": {key: data.score(model) for key, model in fits.items()}}
    figure, (prior, posterior, limit) = plots.panels(1, 3)
    model = fits["implicit"]
    draws = model.posterior_.mapping.sampler.draws((grid - model.x_offset_) / model.x_scale_)[0]
    prior.plot(grid, model.y_offset_ + model.y_scale_ * draws[:20].T, "-", color=plots.GREY, linewidth=0.7)
    prior.set(title="Draws from the learned prior", xlabel="x", ylabel="f(x)")
    gap.draw(posterior, "Implicit process", grid, model.predict_summary(grid))

    target = gap.fit(GPRegressor("se(1, 1)", NOISE, "zero", optimize=False)).predict(grid, return_std=True)
    gaps = {}
    for count in DRAWS:
        found = gap.fit(implicit(se_draw, count, noise_variance=NOISE)).predict(grid, return_std=True)
        gaps[f"draws={count}"] = dict(zip(("mean_gap", "sd_gap"), np.abs(np.subtract(found, target)).mean(axis=1)))
    for key, colour in (("mean", plots.ORANGE), ("sd", plots.GREEN)):
        limit.loglog(
            DRAWS, [row[f"{key}_gap"] for row in gaps.values()], color=colour, marker=".", label=f"gap in the {key}"
        )
    limit.set(title="With a GP's sampler", xlabel="draws S", ylabel="mean distance from that GP")
    return Result(
        {"cases": cases | {"a GP's sampler": {"models": gaps}}}, {"implicit-process": plots.legend(figure, 5)}
    )
