"""Error bars for a model that is already trained, without changing its predictions.

A small network alone has only its residuals' size to offer. Hamiltonian Monte Carlo over its weights widens the band
where there are no data, and so does the fixed-mean GP. Boosted trees nearly memorise their training
rows, so error bars fitted to those residuals are much too narrow; by default, they come from refits on other folds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor

from gpbench import FixedMeanRegressor, plots, scores
from gpbench.core.numerics.hamiltonian import hamiltonian
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import maximise
from gpbench.core.variational.network import network, sources
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import Split, concrete_split, with_a_gap
from gpbench.workers import Workers

WIDTHS, PRIOR_SD, NOISE_SD, CHAINS, LEAPS = (1, 12), 2.0, 0.15, 16, 100


class Settings(Parameters):
    SMOKE = {"steps": 20, "draws": 5, "trees": 10}

    draws: int = option(150, "Draws from each of 16 chains.", 2, 10**5)
    trees: int = option(300, "Boosted trees.", 1, 10**4)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


@dataclass
class Network:
    weights: Array

    def predict(self, X: Array) -> Array:
        return network(self.weights[None], WIDTHS, X)[0][0]


def _network_case(settings: Settings, wrap: Any) -> tuple[dict[str, Any], Any]:
    rng, grid = np.random.default_rng(settings.seed), np.linspace(-4.5, 4.5, 300)[:, None]
    data, spare = with_a_gap(100, rng), with_a_gap(100, rng)

    def log_posterior(weights: Array) -> tuple[Array, Array]:
        f, backward = network(weights, WIDTHS, data.X)
        errors, scaled = (data.y - f) / NOISE_SD, weights / PRIOR_SD
        value = -0.5 * (np.sum(errors**2, axis=1) + np.sum(scaled**2, axis=1))
        return value, backward(errors / NOISE_SD) - scaled / PRIOR_SD

    def mode(start: Array) -> Array:
        bounds = np.tile([-50, 50], (len(start), 1))
        return maximise(lambda w: tuple(part[0] for part in log_posterior(w[None])), start, bounds, 100, 1e-7).theta

    modes = np.array([mode(start) for start in rng.standard_normal((CHAINS, len(sources(WIDTHS))))])
    trained, (draws, accepted) = Network(modes[0]), hamiltonian(log_posterior, modes, settings.draws, LEAPS, rng)
    residual = np.mean((data.y - trained.predict(data.X)) ** 2)
    wrapped = spare.fit(wrap(trained, held_out=True))

    def sampled(X: Array) -> tuple[Array, Array]:
        f = np.vstack([network(weights, WIDTHS, X)[0] for weights in draws[:: len(draws) // 50 + 1]])
        return f.mean(axis=0), np.sqrt(f.var(axis=0) + NOISE_SD**2)

    moments = {
        ("network", "The network alone"): lambda X: (trained.predict(X), np.full(len(X), residual**0.5)),
        ("hmc", "Hamiltonian Monte Carlo"): sampled,
        ("fixed_mean", "Fixed-mean GP"): lambda X: wrapped.predict(X, return_std=True),
    }
    models, (figure, axes) = {}, plots.panels(1, 3, sharey=True)
    for panel, ((key, title), predict) in zip(axes, moments.items()):
        mean, sd = predict(data.X_test)
        models[key] = scores.regression(data.y_test, mean, sd**2) | {"sd_in_the_gap": predict(np.zeros((1, 1)))[1][0]}
        data.draw(panel, title, grid, scores.normal_summary(*predict(grid)))
    notes = [f"HMC accepted {accepted:.0%} of its proposals. The fixed-mean GP learned from 100 further rows."]
    return {"models": models, "notes": notes}, plots.legend(figure)


def _boosting_case(settings: Settings, data: Split, wrap: Any) -> tuple[dict[str, Any], Any]:
    trees = GradientBoostingRegressor(n_estimators=settings.trees, max_depth=5, random_state=settings.seed)
    trees.fit(data.X, data.y)
    fits = {"training_residuals": data.fit(wrap(trees, held_out=True)), "fixed_mean": data.fit(wrap(trees))}
    models, (figure, axes) = (
        {key: data.score(model) for key, model in fits.items()},
        plots.panels(1, 2, (4.2, 3.2), sharey=True),
    )
    for panel, (key, model), title in zip(axes, fits.items(), ("From training residuals", "From other folds")):
        mean, _, lower, upper = model.predict_summary(data.X_test)
        panel.vlines(mean, lower - mean, upper - mean, color=plots.SKY, label="95% interval")
        plots.points(panel, mean, data.y_test - mean, "held-out rows")
        covered = models[key]["coverage_95"]
        panel.set(title=f"{title}: {covered:.0%} covered", xlabel="predicted strength (MPa)", ylabel="error (MPa)")
    return {"models": models}, plots.legend(figure)


def run(settings: Settings, workers: Workers) -> Result:
    def wrap(model: Any, **options: Any) -> FixedMeanRegressor:
        return FixedMeanRegressor(model, random_state=settings.seed, max_steps=settings.steps, **options)

    (small, panels), (boosted, bars) = _network_case(settings, wrap), _boosting_case(settings, concrete_split(0), wrap)
    return Result({"cases": {"network": small, "boosting": boosted}}, {"network": panels, "boosting": bars})
