"""Variational implicit processes: a prior given only as a sampler, here a Bayesian network.

The sampled functions' mean and covariance make a GP, and the network's parameters are learned through it. As a check,
the last panel gives it a GP's own sampler: with more draws, its predictions near that GP's.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from gpbench import plots
from gpbench.core.numerics.linalg import Array
from gpbench.core.parameters import Fixed
from gpbench.core.variational.implicit import ImplicitPosterior
from gpbench.estimators.gp_regressor import GPRegressor
from gpbench.estimators.variational import ImplicitProcessRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import Scores, Split, concrete_split, textbook_gp, with_a_gap
from gpbench.workers import Workers

DRAWS = (10, 30, 100, 300, 1000)
NOISE = Fixed(0.15**2)
GRID = np.linspace(-4, 4, 300)[:, None]


class Settings(Parameters):
    """The number of sampled functions, and the training budget."""

    SMOKE = {"steps": 20}

    draws: int = option(100, "Sampled networks.", 2, 2000)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


def run(settings: Settings, workers: Workers) -> Result:
    """Score the process beside a GP on two data sets, then give it a GP's own sampler."""
    gap = with_a_gap(200, np.random.default_rng(settings.seed))
    _, on_concrete = _beside_a_gp(settings, concrete_split(0))
    model, on_gap = _beside_a_gp(settings, gap)
    distances = _distances_from_the_gp(settings, gap)
    cases = {"concrete": {"models": on_concrete}, "gap": {"models": on_gap}, "a GP's sampler": {"models": distances}}

    figure, (prior, posterior, limit) = plots.panels(1, 3)
    _draw_prior(prior, model)
    gap.draw(posterior, "Implicit process", GRID, model.predict_distribution(GRID))
    _draw_distances(limit, distances)
    return Result({"cases": cases}, {"implicit-process": plots.legend(figure, 5)})


def se_draw(rng: np.random.Generator) -> Callable[[Array], Array]:
    """A random function of one input whose covariance is SE with ℓ = 1 and variance 1 (Rahimi and Recht, 2007)."""
    waves = 50
    frequencies = rng.standard_normal(waves)
    phases = rng.uniform(0, 2 * np.pi, waves)
    return lambda X: np.cos(X * frequencies + phases).sum(axis=1) / np.sqrt(waves / 2)


def _beside_a_gp(settings: Settings, data: Split) -> tuple[ImplicitProcessRegressor, dict[str, Scores]]:
    """The fitted process, and its scores with a GP's."""
    gp = data.fit(textbook_gp(data))
    model = ImplicitProcessRegressor(n_draws=settings.draws, random_state=settings.seed, max_steps=settings.steps)
    data.fit(model)
    return model, {"gp": data.score(gp), "implicit": data.score(model)}


def _distances_from_the_gp(settings: Settings, data: Split) -> dict[str, Scores]:
    """At each number of draws from `se_draw`, how far the predictions are from those of the GP that it samples."""
    gp = GPRegressor("se(1, 1)", NOISE, "zero", optimize=False, likelihood="gaussian", hyperparameters="evidence")
    target = data.fit(gp).predict_distribution(GRID)
    distances = {}
    for count in DRAWS:
        model = ImplicitProcessRegressor(
            se_draw, count, noise_variance=NOISE, random_state=settings.seed, max_steps=settings.steps
        )
        predicted = data.fit(model).predict_distribution(GRID)
        distances[f"draws={count}"] = {
            "mean_gap": np.abs(predicted.mean() - target.mean()).mean(),
            "sd_gap": np.abs(predicted.std() - target.std()).mean(),
        }
    return distances


def _draw_prior(panel: Axes, model: ImplicitProcessRegressor) -> None:
    posterior = model.posterior_
    assert isinstance(posterior, ImplicitPosterior)
    draws, _ = posterior.mapping.sampler.draws((GRID - model.x_offset_) / model.x_scale_)
    panel.plot(GRID, model.y_offset_ + model.y_scale_ * draws[:20].T, "-", color=plots.GREY, linewidth=0.7)
    panel.set(title="Draws from the learned prior", xlabel="x", ylabel="f(x)")


def _draw_distances(panel: Axes, distances: dict[str, Scores]) -> None:
    for moment, colour in (("mean", plots.ORANGE), ("sd", plots.GREEN)):
        gaps = [row[f"{moment}_gap"] for row in distances.values()]
        panel.loglog(DRAWS, gaps, color=colour, marker=".", label=f"gap in the {moment}")
    panel.set(title="With a GP's sampler", xlabel="draws S", ylabel="mean distance from that GP")
