"""Concrete's standard splits, beside the results that Ortega published (Deep Variational Implicit Process, 2022).

RMSE is in MPa, and ± is a standard error over splits. The published figures are means over all 20 splits, with errors
of about 0.12 and 0.01. The default run is short; the study file experiments/concrete-splits.toml runs everything.
"""

from functools import partial
from typing import Literal, get_args

import numpy as np
from matplotlib.figure import Figure

from gpbench import plots, scores
from gpbench.estimators.regressor import Regressor
from gpbench.estimators.variational import DeepGPRegressor, ImplicitProcessRegressor
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import Scores, Split, concrete_split, textbook_gp
from gpbench.workers import Workers

Name = Literal["gp", "sparse", "deep", "deep_5", "implicit"]
Summary = dict[str, float | None]

PUBLISHED = {  # in the paper's table 4
    "sparse": {"published_rmse": 5.84, "published_nlpd": 3.16},
    "deep": {"published_rmse": 5.86, "published_nlpd": 3.17},
    "deep_5": {"published_rmse": 5.52, "published_nlpd": 3.12},
    "implicit": {"published_rmse": 7.75, "published_nlpd": 3.45},
}
LABELS = {"rmse": "RMSE (MPa)", "nlpd": "negative log density (nats)"}


class Settings(Parameters):
    """Which splits and models to run."""

    SMOKE = {"splits": 2, "model": ["gp"]}

    splits: int = option(3, "How many of the 20 splits to run.", 2, 20)
    model: list[Name] = option(["gp", "sparse", "implicit"], f"Repeatable: {', '.join(get_args(Name))}.", min_length=1)


def run(settings: Settings, workers: Workers) -> Result:
    """Score each model on each split, and set the means beside the published ones."""
    names = list(dict.fromkeys(settings.model))
    tasks = [(name, split) for name in names for split in range(settings.splits)]
    found = dict(zip(tasks, workers.gather("fits", partial(_score, settings.seed), tasks)))
    models: dict[str, Summary] = {}
    for name in names:
        rows = [found[name, split] for split in range(settings.splits)]
        converged = all(row["converged"] for row in rows)
        models[name] = {
            **scores.over_folds(rows),
            **PUBLISHED.get(name, {}),
            "converged": converged,
            "converged_se": None,
        }
    return Result({"models": models}, {"splits": _figure(models, settings.splits)})


def _model(name: Name, data: Split) -> Regressor:
    models = {
        "gp": textbook_gp(data),
        "sparse": textbook_gp(data).set_params(method="vfe", n_inducing=100),
        "deep": DeepGPRegressor(),
        "deep_5": DeepGPRegressor(n_layers=5),
        "implicit": ImplicitProcessRegressor(),
    }
    return models[name]


def _score(seed: int, task: tuple[Name, int]) -> Scores:
    name, split = task
    data = concrete_split(split)
    model = _model(name, data).set_params(random_state=seed)
    return data.score(data.fit(model))


def _figure(models: dict[str, Summary], splits: int) -> Figure:
    places = range(len(models))
    figure, axes = plots.panels(1, 2, size=(4, 2.6), sharey=True)
    for panel, (metric, label) in zip(axes, LABELS.items()):
        ours = [row[metric] for row in models.values()]
        errors = [row[f"{metric}_se"] for row in models.values()]
        published = [row.get(f"published_{metric}", np.nan) for row in models.values()]
        panel.errorbar(ours, places, xerr=errors, fmt="o", label=f"gpbench, {splits} splits, ± 1 se")
        panel.scatter(published, places, color=plots.ORANGE, marker="x", label="published, 20 splits")
        panel.set(xlabel=label, yticks=places, yticklabels=list(models), ylim=(len(models) - 0.5, -0.5))
    return plots.legend(figure)
