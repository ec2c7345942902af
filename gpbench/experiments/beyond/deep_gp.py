"""GP layers composed like a network, against one stationary GP.

A stationary GP needs a short length-scale for the step, and so wiggles and rings on the flats. The deep GP's hidden
layer stretches the input at the step and squeezes it elsewhere. Its prediction is a mixture, and is scored as one.
On Concrete, one split's 103 test rows can't rank the models: concrete-splits runs all 20.
"""

import numpy as np

from gpbench import plots
from gpbench.estimators.regressor import Regressor
from gpbench.estimators.variational import DeepGPRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import Split, concrete_split, simulate, textbook_gp
from gpbench.workers import Workers


class Settings(Parameters):
    """The deep GP's depth and training budget."""

    SMOKE = {"steps": 20}

    layers: int = option(2, "GP layers.", 1, 10)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


def run(settings: Settings, workers: Workers) -> Result:
    """Score both models on a step and on Concrete, and draw the step."""
    rng = np.random.default_rng(settings.seed)
    step = simulate(np.sign, lambda n: rng.uniform(-1, 1, n), 200, 0.05, rng)
    concrete = concrete_split(0)
    on_step = _fits(settings, step, inducing=25)
    on_concrete = _fits(settings, concrete, inducing=100)
    cases = {
        "step": {"models": {key: step.score(model) for key, model in on_step.items()}},
        "concrete": {"models": {key: concrete.score(model) for key, model in on_concrete.items()}},
    }

    grid = np.linspace(-1.3, 1.3, 400)[:, None]
    figure, axes = plots.panels(1, 2, size=(4.4, 3), sharey=True)
    for panel, (key, model) in zip(axes, on_step.items()):
        step.draw(panel, plots.name(key), grid, model.predict_distribution(grid))
    return Result({"cases": cases}, {"step": plots.legend(figure)})


def _fits(settings: Settings, data: Split, inducing: int) -> dict[str, Regressor]:
    deep = DeepGPRegressor(settings.layers, inducing, random_state=settings.seed, max_steps=settings.steps)
    return {"gp": data.fit(textbook_gp(data)), "deep": data.fit(deep)}
