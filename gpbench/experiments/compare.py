"""Cross-validate linear baselines and GPs on a table.

The leaderboard gives held-out scores with standard errors over folds. Models are ranked by the probability that
they gave to held-out values (nlpd or log_loss, lower is better), which rewards accuracy and honest uncertainty alike.
A name ending in _log models the target's logarithm, and is scored in the original units.
"""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from gpbench import scores
from gpbench.errors import RunError, unknown
from gpbench.experiments.base import Result, option
from gpbench.experiments.table_options import TableOptions
from gpbench.tables import candidates, conclusion, dataset, figures, validation
from gpbench.tables.model import TableModel
from gpbench.workers import Workers

FEW_ROWS, MANY_ROWS = 400, 5000


class Settings(TableOptions):
    SMOKE = {"folds": 2}

    group: str | None = option(None, "Keep rows that share this column's value in one fold.")
    time: str | None = option(None, "Test only on rows that are later in this column.")
    models: list[str] = option([], "Compare only these. docs/your-data.md lists them.")
    positive: str | None = option(None, "The class of interest. By default, the rarest.")
    folds: int | None = option(None, "Folds. By default 5, or 3 above 5,000 rows.", 2, 100)

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        if self.group and self.time:
            raise ValueError("Use --group or --time, not both")
        return self


def _positive(name: str | None, classes: list[str], y: Any) -> int:
    if name is None:
        return len(classes) - 1 - int(np.bincount(y)[::-1].argmin()) if classes else 0
    folded = [each.casefold() for each in classes]
    if name.casefold() not in folded:
        raise unknown("class", name, classes or ["(none, since this is regression)"])
    return folded.index(name.casefold())


def run(settings: Settings, workers: Workers) -> Result:
    data = dataset.load(settings)
    positive, notes = _positive(settings.positive, data.classes, data.y), data.notes
    names = candidates.checked(settings.models, data) or candidates.default_field(data, settings.kernel)
    folds = validation.make_folds(data, settings.folds or (3 if len(data.y) > MANY_ROWS else 5), settings.seed)
    tasks = [(name, fold, len(data.kinds) > 1) for name in reversed(names) for fold in folds]  # the slowest first
    if len(data.y) <= FEW_ROWS and len(data.classes) <= 2 and not settings.models:
        workers = replace(workers, jobs=workers.jobs or 1)  # these fits take less time than starting workers does
    done = workers.gather("fits", partial(validation.run_fold, data, settings.kernel, settings.seed), tasks)
    results = {name: [found for task, found in zip(tasks, done) if task[0] == name] for name in names}
    for name in names:
        if errors := [found for found in results[name] if isinstance(found, Exception)]:
            notes.append(f"{name} failed, and is left out: {errors[0]}")
            del results[name]
        elif unfinished := sum(not found.converged for found in results[name]):
            notes.append(f"{name} didn't converge in {unfinished} folds.")
    if not results:
        raise RunError(notes[-1])

    loss = "log_loss" if data.classes else "nlpd"
    results = dict(sorted(results.items(), key=lambda item: np.mean([found.metrics[loss] for found in item[1]])))
    best, tested = next(iter(results)), np.concatenate([test for _, test in folds])
    predictions = {name: np.concatenate([found.predictions for found in each]) for name, each in results.items()}
    losses = {name: np.array([found.metrics[loss] for found in each]) for name, each in results.items()}
    blind = np.array([validation.blind_loss(data, fold) for fold in folds])
    y = data.y[tested]
    sentences = conclusion.ranking(losses, blind, "log loss" if data.classes else "negative log density")
    if data.classes:
        sentences.append(conclusion.trust_in_probabilities(y, predictions[best], np.random.default_rng(settings.seed)))
        drawn = {"predictions": figures.classification(y, predictions, data.classes, positive)}
    else:
        sentences.append(
            conclusion.trust_in_intervals(np.array([f.metrics["coverage_95"] for f in results[best]]), len(y))
        )
        drawn = {"predictions": figures.regression(y, predictions, data.target)}
    if len(data.kinds) > 1:
        drawn["relevance"] = figures.relevance(best, np.array([found.relevance for found in results[best]]), data)
    elif "text" not in data.kinds.values():
        drawn["curve"] = figures.curve(TableModel.fit(best, data, settings.kernel, settings.seed), data, positive)
    models = {name: scores.over_folds([found.metrics for found in each]) for name, each in results.items()}
    metrics = {
        "task": "classification" if data.classes else "regression",
        "rows": len(data.y),
        "features": list(data.kinds),
        "models": {name: models[name] | validation.pooled(y, predictions[name], bool(data.classes)) for name in models},
        "best": best,
        "conclusion": sentences,
        "notes": notes,
    }
    return Result(metrics, drawn, data_hash=data.fingerprint())
