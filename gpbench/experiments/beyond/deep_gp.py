"""GP layers composed like a network, against one stationary GP.

A stationary GP needs a short length-scale for the step, and so wiggles and rings on the flats. The deep GP's hidden
layer stretches the input at the step and squeezes it elsewhere. Its prediction is a mixture, and is scored as one.
On Concrete, one split's 103 test rows can't rank the models: concrete-splits runs all 20.
"""

import numpy as np

from gpbench import DeepGPRegressor, GPRegressor, plots
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import concrete_split, simulate
from gpbench.workers import Workers


class Settings(Parameters):
    SMOKE = {"steps": 20}

    layers: int = option(2, "GP layers.", 1, 10)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


def run(settings: Settings, workers: Workers) -> Result:
    rng, grid = np.random.default_rng(settings.seed), np.linspace(-1.3, 1.3, 400)[:, None]
    step = simulate(np.sign, lambda n: rng.uniform(-1, 1, n), 200, 0.05, rng)
    cases, (figure, axes) = {}, plots.panels(1, 2, size=(4.4, 3), sharey=True)
    for case, data, inducing in (("step", step, 25), ("concrete", concrete_split(0), 100)):
        deep = DeepGPRegressor(settings.layers, inducing, random_state=settings.seed, max_steps=settings.steps)
        fits = {"gp": data.fit(GPRegressor()), "deep": data.fit(deep)}
        cases[case] = {"models": {key: data.score(model) for key, model in fits.items()}}
        for panel, (key, model) in zip(axes, fits.items() if data is step else ()):
            data.draw(panel, plots.name(key), grid, model.predict_summary(grid))
    return Result({"cases": cases}, {"step": plots.legend(figure)})
