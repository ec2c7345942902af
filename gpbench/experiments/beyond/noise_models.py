"""The textbook GP beside the default, where the noise is not constant and normal.

The motorcycle's noise varies with time (Silverman, 1985), a simulated curve has wild values, and the coal mines'
disasters are counts (Jarrett, 1979). Scores are of held-out rows. On the counts, both models are scored on the
probability within a half of the count, and coverage is that of a randomised rank.
"""

from functools import partial
from itertools import product
from typing import Literal

import numpy as np
from matplotlib.figure import Figure

from gpbench import datasets, plots, scores
from gpbench.core.likelihoods.distributions import Distribution
from gpbench.core.numerics.linalg import Array
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import CONTENDERS, Scores, Split, contender
from gpbench.workers import Workers

Name = Literal["motorcycle", "outliers", "coal"]

LABELS: dict[Name, tuple[str, str]] = {
    "motorcycle": ("time (ms)", "acceleration (g)"),
    "outliers": ("x", "y"),
    "coal": ("year", "disasters in four months"),
}
OUTLIER_ROWS = 150
WILD_SHARE = 0.06


class Settings(Parameters):
    """The options of `noise-models`."""

    SMOKE = {"folds": 2, "table": ["outliers"]}

    folds: int = option(5, "Folds of cross-validation.", 2, 20)
    table: list[Name] = option(list(LABELS), f"Repeatable: {', '.join(LABELS)}.", min_length=1)


def run(settings: Settings, workers: Workers) -> Result:
    """Cross-validate both models on each data set, and draw their fits to all its rows."""
    names = list(dict.fromkeys(settings.table))
    tasks = list(product(names, CONTENDERS))
    found = dict(zip(tasks, workers.gather("models", partial(_cross_validate, settings), tasks)))
    cases = {name: {"models": {model: found[name, model] for model in CONTENDERS}} for name in names}
    return Result({"cases": cases}, {"fits": _figure(settings.seed, found)})


def _load(name: Name, seed: int) -> tuple[Array, Array]:
    if name != "outliers":
        return datasets.arrays(datasets.load(name))
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, OUTLIER_ROWS)
    sd = np.where(rng.random(OUTLIER_ROWS) < WILD_SHARE, 3.0, 0.15)
    return x[:, None], np.sin(x) + sd * rng.standard_normal(OUTLIER_ROWS)


def count_scores(y: Array, predicted: Distribution) -> Scores:
    """Scores that are fair between a continuous distribution and a discrete one, since both are rounded."""
    below = predicted.cdf(y - 0.5)
    through = np.maximum(predicted.cdf(y + 0.5), below + 1e-15)
    central = through.clip(0.025, 0.975) - below.clip(0.025, 0.975)
    return {
        "rmse": float(scores.rmse(y - predicted.mean())),
        "nlpd": -np.log(through - below).mean(),
        "coverage_95": np.mean(central / (through - below)),
    }


def _cross_validate(settings: Settings, task: tuple[Name, str]) -> Scores:
    name, model = task
    X, y = _load(name, settings.seed)
    folds = np.random.default_rng([settings.seed, 1]).permutation(len(y)) % settings.folds
    score = count_scores if name == "coal" else scores.regression
    rows = []
    for fold in range(settings.folds):
        held = folds == fold
        data = Split(X[~held], y[~held], X[held], y[held])
        rows.append(score(data.y_test, data.fit(contender(model, data)).predict_distribution(data.X_test)))
    return scores.over_folds(rows)


def _figure(seed: int, found: dict[tuple[Name, str], Scores]) -> Figure:
    figure, axes = plots.panels(len(found) // len(CONTENDERS), len(CONTENDERS), size=(4.2, 2.5), sharey="row")
    for panel, ((name, model), row) in zip(axes, found.items()):
        X, y = _load(name, seed)
        data = Split(X, y, X[:0], y[:0])
        grid = np.linspace(X.min(), X.max(), 300)[:, None]
        predicted = data.fit(contender(model, data)).predict_distribution(grid)
        data.draw(panel, f"{CONTENDERS[model]}, {name}: NLPD {row['nlpd']:.2f}", grid, predicted)
        panel.set(xlabel=LABELS[name][0], ylabel=LABELS[name][1])
    return plots.legend(figure)
