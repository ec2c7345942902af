"""Concrete's standard splits, beside the results that Ortega published (Deep Variational Implicit Process, 2022).

RMSE is in MPa, and ± is a standard error over splits. The published figures are means over all 20 splits, with errors
of about 0.12 and 0.01. The default run is short; the study file experiments/concrete-splits.toml runs everything.
"""

from functools import partial
from typing import Any, Literal

import numpy as np

from gpbench import DeepGPRegressor, GPRegressor, ImplicitProcessRegressor, plots, scores
from gpbench.experiments.base import Parameters, Result, option
from gpbench.experiments.beyond.held_out import concrete_split
from gpbench.workers import Workers

MODELS = {
    "gp": GPRegressor,
    "sparse": partial(GPRegressor, method="vfe", n_inducing=100),
    "deep": DeepGPRegressor,
    "deep_5": partial(DeepGPRegressor, 5),
    "implicit": ImplicitProcessRegressor,
}
PUBLISHED = {"sparse": (5.84, 3.16), "deep": (5.86, 3.17), "deep_5": (5.52, 3.12), "implicit": (7.75, 3.45)}  # table 4
Name = Literal["gp", "sparse", "deep", "deep_5", "implicit"]


class Settings(Parameters):
    SMOKE = {"splits": 2, "model": ["gp"]}

    splits: int = option(3, "How many of the 20 splits to run.", 2, 20)
    model: list[Name] = option(["gp", "sparse", "implicit"], f"Repeatable: {', '.join(MODELS)}.", min_length=1)


def _score(seed: int, task: tuple[str, int]) -> dict[str, Any]:
    data = concrete_split(task[1])
    return data.score(data.fit(MODELS[task[0]](random_state=seed)))


def run(settings: Settings, workers: Workers) -> Result:
    names = list(dict.fromkeys(settings.model))
    tasks = [(name, split) for name in names for split in range(settings.splits)]
    found, models = workers.gather("fits", partial(_score, settings.seed), tasks), {}
    for name in names:
        rows = [row for task, row in zip(tasks, found) if task[0] == name]
        converged = {"converged": all(row["converged"] for row in rows), "converged_se": None}
        published = dict(zip(("published_rmse", "published_nlpd"), PUBLISHED.get(name, ())))
        models[name] = scores.over_folds(rows) | published | converged
    figure, axes = plots.panels(1, 2, size=(4, 2.6), sharey=True)
    places = range(len(names))
    for panel, metric, label in zip(axes, ("rmse", "nlpd"), ("RMSE (MPa)", "negative log density (nats)")):
        ours, errors, theirs = (
            [row.get(key, np.nan) for row in models.values()] for key in (metric, f"{metric}_se", f"published_{metric}")
        )
        panel.errorbar(ours, places, xerr=errors, fmt="o", label=f"gpbench, {settings.splits} splits, ± 1 se")
        panel.scatter(theirs, places, color=plots.ORANGE, marker="x", label="published, 20 splits")
        panel.set(xlabel=label, yticks=places, yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    return Result({"models": models}, {"splits": plots.legend(figure)})
