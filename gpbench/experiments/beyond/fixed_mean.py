"""Error bars for a model that is already trained, without changing its predictions.

A small network alone has only its residuals' size to offer. Hamiltonian Monte Carlo over its weights widens the band
where there are no data, and so does the fixed-mean GP. Boosted trees nearly memorise their training
rows, so error bars fitted to those residuals are much too narrow; by default, they come from refits on other folds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import GradientBoostingRegressor

from gpbench import plots, scores
from gpbench.core.likelihoods.distributions import Distribution, Normal
from gpbench.core.numerics.hamiltonian import hamiltonian
from gpbench.core.numerics.linalg import Array
from gpbench.core.numerics.optimise import maximise
from gpbench.core.variational.network import network, sources
from gpbench.estimators.fixed_mean import FixedMeanRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import Split, concrete_split, with_a_gap
from gpbench.workers import Workers

WIDTHS = (1, 12)  # the network's input and hidden layer
PRIOR_SD = 2.0
NOISE_SD = 0.15
CHAINS = 16
LEAPS = 100
TITLES = {"network": "The network alone", "hmc": "Hamiltonian Monte Carlo", "fixed_mean": "Fixed-mean GP"}


class Settings(Parameters):
    """The effort given to the sampler, the trees and the GP."""

    SMOKE = {"steps": 20, "draws": 5, "trees": 10}

    draws: int = option(150, f"Draws from each of {CHAINS} chains.", 2, 10**5)
    trees: int = option(300, "Boosted trees.", 1, 10**4)
    steps: int = option(20_000, "The most training steps.", 1, 10**6)


@dataclass
class Network:
    """A trained network, with the `predict` that FixedMeanRegressor asks of a model."""

    weights: Array

    def predict(self, X: Array) -> Array:
        """The output at each row."""
        outputs, _ = network(self.weights[None], WIDTHS, X)
        return outputs[0]


def run(settings: Settings, workers: Workers) -> Result:
    """Give error bars to a network on one input, and to boosted trees on Concrete."""
    network_case, network_figure = _network_case(settings)
    boosting_case, boosting_figure = _boosting_case(settings)
    cases = {"network": network_case, "boosting": boosting_case}
    return Result({"cases": cases}, {"network": network_figure, "boosting": boosting_figure})


def _error_bars(settings: Settings, model: Network | GradientBoostingRegressor, held_out: bool) -> FixedMeanRegressor:
    return FixedMeanRegressor(model, held_out=held_out, random_state=settings.seed, max_steps=settings.steps)


def _log_posterior(data: Split, weights: Array) -> tuple[Array, Array]:
    """Up to a constant, and its gradient, for each row of weights (chains, P)."""
    outputs, backward = network(weights, WIDTHS, data.X)
    errors = (data.y - outputs) / NOISE_SD
    scaled = weights / PRIOR_SD
    value = -0.5 * (np.sum(errors**2, axis=1) + np.sum(scaled**2, axis=1))
    return value, backward(errors / NOISE_SD) - scaled / PRIOR_SD


def _mode(data: Split, start: Array) -> Array:
    """The weights at the peak that is reached from `start` (P,)."""

    def objective(weights: Array) -> tuple[float, Array]:
        values, gradients = _log_posterior(data, weights[None])
        return values[0], gradients[0]

    bounds = np.tile([-50, 50], (len(start), 1))
    return maximise(objective, start, bounds, len(data.y), 1e-7).theta


def _from_residuals(trained: Network, data: Split, X: Array) -> Distribution:
    residual_variance = np.mean((data.y - trained.predict(data.X)) ** 2)
    return Normal(trained.predict(X), np.full(len(X), residual_variance))


def _from_draws(draws: Array, X: Array) -> Distribution:
    """The normal with the moments of the sampled networks, whose weights are (draws, chains, P)."""
    thinned = draws[:: len(draws) // 50 + 1]
    outputs = np.vstack([network(weights, WIDTHS, X)[0] for weights in thinned])
    return Normal(outputs.mean(axis=0), outputs.var(axis=0) + NOISE_SD**2)


def _network_case(settings: Settings) -> tuple[dict[str, object], Figure]:
    rng = np.random.default_rng(settings.seed)
    data = with_a_gap(100, rng)
    spare = with_a_gap(100, rng)
    starts = rng.standard_normal((CHAINS, len(sources(WIDTHS))))
    modes = np.array([_mode(data, start) for start in starts])
    trained = Network(modes[0])
    draws, accepted = hamiltonian(partial(_log_posterior, data), modes, settings.draws, LEAPS, rng)
    predictors: dict[str, Callable[[Array], Distribution]] = {
        "network": partial(_from_residuals, trained, data),
        "hmc": partial(_from_draws, draws),
        "fixed_mean": spare.fit(_error_bars(settings, trained, held_out=True)).predict_distribution,
    }

    grid = np.linspace(-4.5, 4.5, 300)[:, None]
    models = {}
    figure, axes = plots.panels(1, 3, sharey=True)
    for panel, (key, predict) in zip(axes, predictors.items()):
        in_the_gap = predict(np.zeros((1, 1)))
        models[key] = scores.regression(data.y_test, predict(data.X_test)) | {"sd_in_the_gap": in_the_gap.std()[0]}
        data.draw(panel, TITLES[key], grid, predict(grid))
    notes = [f"HMC accepted {accepted:.0%} of its proposals. The fixed-mean GP learned from 100 further rows."]
    return {"models": models, "notes": notes}, plots.legend(figure)


def _boosting_case(settings: Settings) -> tuple[dict[str, object], Figure]:
    data = concrete_split(0)
    trees = GradientBoostingRegressor(n_estimators=settings.trees, max_depth=5, random_state=settings.seed)
    trees.fit(data.X, data.y)
    fits = {
        "training_residuals": data.fit(_error_bars(settings, trees, held_out=True)),  # though the trees saw these rows
        "fixed_mean": data.fit(_error_bars(settings, trees, held_out=False)),
    }
    models = {key: data.score(model) for key, model in fits.items()}

    figure, axes = plots.panels(1, 2, size=(4.2, 3.2), sharey=True)
    for panel, (key, model), title in zip(axes, fits.items(), ("From training residuals", "From other folds")):
        predicted = model.predict_distribution(data.X_test)
        mean = predicted.mean()
        lower, upper = predicted.interval(0.95)
        panel.vlines(mean, lower - mean, upper - mean, color=plots.SKY, label="95% interval")
        plots.points(panel, mean, data.y_test - mean, "held-out rows")
        covered = models[key]["coverage_95"]
        panel.set(title=f"{title}: {covered:.0%} covered", xlabel="predicted strength (MPa)", ylabel="error (MPa)")
    return {"models": models}, plots.legend(figure)
